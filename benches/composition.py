"""What composed grammars cost on Llama 3's vocabulary, beside llguidance where it has the same feature.

python benches/composition.py
"""

import json
import pydoc_data.topics
import re
import statistics
import time

import llguidance
import llguidance.numpy
import llguidance.tiktoken
from common import ENCODING, EOS

import maskwright as mw

ROUNDS = 7
VOCABULARY = mw.Vocabulary.from_tiktoken(ENCODING, eos=[EOS])
PEER_TOKENIZER = llguidance.tiktoken.lltokenizer_from_encoding(ENCODING, eos_token=EOS)
# Its defaults refuse a source of 100 KB.
PEER_LIMITS = llguidance.LLParserLimits(initial_lexer_fuel=10**9, max_lexer_states=10**7)
MASK = mw.new_mask(1, VOCABULARY)

# Python's own manual, as prose that a JSON string holds unchanged.
PROSE = re.sub(r'[\s"\\]+', " ", " ".join(pydoc_data.topics.topics.values()))
LETTER = mw.select(["A", "B", "C", "D"])


def ours(grammar, **options):
    """The functions that fill a mask and that accept a token."""
    matcher = mw.Matcher(grammar, VOCABULARY, **options)
    return lambda: matcher.fill_mask(MASK), matcher.accept


def peer(lark):
    grammar = llguidance.LLMatcher.grammar_from_lark(lark)
    matcher = llguidance.LLMatcher(PEER_TOKENIZER, grammar, limits=PEER_LIMITS)
    assert not matcher.is_error(), matcher.get_error()
    return lambda: llguidance.numpy.fill_next_token_bitmask(matcher, MASK), matcher.consume_token


def median_seconds(work):
    def once():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(ROUNDS))


def step_microseconds(start, text):
    """The mean time of a mask and a token, in a request that also compiles its grammar."""
    tokens = ENCODING.encode(text)

    def request():
        fill, accept = start()
        for token in tokens:
            fill()
            assert accept(token)

    return 1e6 * median_seconds(request) / len(tokens)


def first_mask_milliseconds(start):
    return 1e3 * median_seconds(lambda: start()[0]())


def report_steps():
    prose = PROSE[:8000]
    until = 'start: work /[A-D]/\nwork[suffix="FINAL_ANSWER: "]: /(.|\\n)*/'
    starts = {
        "a JSON string": (lambda: ours(mw.Grammar.json_schema({"type": "string"})), '"' + prose),
        "text(until=...)": (lambda: ours(mw.text(until="FINAL_ANSWER: ") + LETTER), prose),
        "  with max_tokens": (lambda: ours(mw.text(until="FINAL_ANSWER: ", max_tokens=5000) + LETTER), prose),
        "  in llguidance": (lambda: peer(until), prose),
        "reasoning(...)": (lambda: ours(mw.reasoning(LETTER)), "<think>" + prose),
        "prose beside tools": (lambda: ours(mw.tool_calls(tools(3), format="hermes")), prose),
    }
    print("A step inside free text, µs")
    for name, (start, text) in starts.items():
        print(f"  {name:24}{step_microseconds(start, text):8.1f}")


def tools(count):
    def parameters(number):
        properties = {
            "query": {"type": "string"},
            f"limit_{number}": {"type": "integer", "minimum": 1, "maximum": 100},
            "unit": {"$ref": "#/$defs/unit"},
        }
        definitions = {"unit": {"enum": ["metric", f"other_{number}"]}}
        return {"type": "object", "properties": properties, "required": ["query"], "$defs": definitions}

    return [{"name": f"tool_{number}", "parameters": parameters(number)} for number in range(count)]


def report_compiles():
    many = tools(200)
    calls = [f'"{tool["name"]}[ARGS]" %json {json.dumps(tool["parameters"])}' for tool in many]
    quote = "start: QUOTE\nQUOTE: %regex "
    starts = {
        "200 tools, hermes": lambda: ours(mw.tool_calls(many, format="hermes")),
        "200 tools, llama3": lambda: ours(mw.tool_calls(many, format="llama3")),
        "  those in llguidance": lambda: peer("start: " + " | ".join(calls)),
        "substring of 100 KB": lambda: ours(mw.substring(PROSE[:100_000])),
        "  that in llguidance": lambda: peer(quote + json.dumps({"substring_chars": PROSE[:100_000]})),
        "substring of 400 KB": lambda: ours(mw.substring(PROSE[:400_000])),
    }
    print("From the arguments to the first mask, ms")
    for name, start in starts.items():
        print(f"  {name:24}{first_mask_milliseconds(start):8.1f}")


def report_captures():
    grammar = mw.zero_or_more(mw.gen("word", stop=" ", list_append=True))
    print("Reading the captures of a list of words, ms")
    for size in (1000, 100_000):
        matcher = mw.Matcher(grammar, VOCABULARY, prefix=PROSE[:size])
        print(f"  {f'{size:,} characters':24}{1e3 * median_seconds(lambda m=matcher: m.captures):8.1f}")


if __name__ == "__main__":
    report_steps()
    report_compiles()
    report_captures()
