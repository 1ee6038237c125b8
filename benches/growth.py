"""How maskwright's costs grow, and what its options cost.

    python benches/growth.py [length] [compile] [vocabulary] [budget] [--cases FILE]

length      the step after 1,000, 10,000 and 100,000 tokens of three kinds of list
compile     the time to the first mask as a schema or an enum grows
vocabulary  the step on 32k, 128k and 262k tokens, beside a plain copy of one mask row
budget      the step with a budget that does not bind and with one that does (needs --cases)
"""

import argparse
import functools
import json
import time
from pathlib import Path

import numpy as np
from common import CASES_HELP, ENCODING, EOS, read_cases, time_steps, token_bytes, tokens_of

import maskwright as mw

ITEM = {"type": "object", "properties": {"id": {"type": "integer"}, "name": {"type": "string"}}}


@functools.cache
def llama3():
    return mw.Vocabulary(token_bytes(), eos=[EOS])


def steps(grammar, tokens, vocabulary=None, **options):
    vocabulary = vocabulary or llama3()
    matcher = mw.Matcher(grammar, vocabulary, **options)
    return time_steps(
        functools.partial(matcher.fill_mask, mw.new_mask(1, vocabulary)), matcher.accept, tokens
    )


def records(count):
    return json.dumps([{"id": number, "name": f"item {number}"} for number in range(count)])


def length(_):
    lists = {
        "JSON array": (mw.Grammar.json_schema({"type": "array", "items": ITEM}), records(8000)),
        "left-recursive": (
            mw.Grammar.gbnf('root ::= root "," item | item\nitem ::= [a-z]+ | "(" root ")"'),
            None,
        ),
        "right-recursive": (
            mw.Grammar.gbnf('root ::= item "," root | item\nitem ::= [a-z]+ | "(" root ")"'),
            None,
        ),
    }
    print("mean step in µs over the 500 tokens before 1,000, 10,000 and 100,000")
    for name, (grammar, text) in lists.items():
        times = steps(grammar, tokens_of(text or ",".join(["one", "(two,three)"] * 30_000))[:100_000])
        print(f"  {name:16}", *(f"{np.mean(times[end - 500 : end]):7.2f}" for end in (1000, 10_000, 100_000)))


def first_mask_ms(source):
    mask, times = mw.new_mask(1, llama3()), []
    for _ in range(3):
        start = time.perf_counter()
        mw.Matcher(mw.Grammar.json_schema(source), llama3()).fill_mask(mask)
        times.append((time.perf_counter() - start) * 1000)
    return min(times)


def compile_time(_):
    def wide(count):
        fields = {f"field{number}": {**ITEM, "required": ["id"]} for number in range(count)}
        return {"type": "object", "properties": fields, "required": list(fields)[::2]}

    print("first mask")
    for name, make in (
        ("properties", wide),
        ("enum values", lambda n: {"enum": [f"v{i}" for i in range(n)]}),
    ):
        for count in (1000, 10_000, 100_000):
            source = json.dumps(make(count))
            took = first_mask_ms(source)
            size = len(source) / 1e6
            print(f"  {count:7,} {name:12}{size:6.2f} MB{took:9.1f} ms{took / size:7.1f} ms/MB")


def vocabulary_size(_):
    """All three vocabularies hold the text's tokens. The largest adds new words to Llama 3's."""
    tokens = ENCODING.encode_ordinary(records(1000))
    grammar = mw.Grammar.json_schema({"type": "array", "items": ITEM})
    plain = [text for text in token_bytes() if text]
    pool = plain + [text + suffix for suffix in (b"qz", b"zq") for text in plain if text.strip().isalpha()]
    print("mean step in µs, and a copy of one row from Python")
    for size in (32_000, 128_000, 262_000):
        chosen = list(dict.fromkeys([*(plain[token] for token in tokens), *pool]))[: size - 1]
        ids = {text: id for id, text in enumerate(chosen)}
        vocabulary = mw.Vocabulary([*chosen, None], eos=[len(chosen)])
        times = steps(grammar, [ids[plain[token]] for token in tokens], vocabulary)
        source, target = mw.new_mask(2, vocabulary)
        copies = time_steps(functools.partial(np.copyto, target, source), bool, [1] * 10_000)
        print(f"  {len(vocabulary):7,} tokens {np.mean(times):6.2f} {np.mean(copies):6.2f}")


def budget(arguments):
    times = {name: [] for name in ("new, plain", "new, ample", "used, plain", "used, ample", "binding")}
    for case in read_cases(arguments.cases, every=16):
        tokens = tokens_of(case["accept"][0])
        compile_case = functools.partial(getattr(mw.Grammar, case["kind"]), case["grammar"])
        try:
            # This also warms the vocabulary's cache, for both sides alike.
            if not steps(compile_case(), tokens):
                continue
        except mw.GrammarError:
            continue
        for name, max_tokens in (("plain", None), ("ample", 1_000_000)):
            grammar = compile_case()
            times[f"new, {name}"] += steps(grammar, tokens, max_tokens=max_tokens)
            times[f"used, {name}"] += steps(grammar, tokens, max_tokens=max_tokens)
        times["binding"] += (steps(grammar, tokens, max_tokens=len(tokens) + 3) or [])[-10:]
    print("step in µs, mean and median, on a grammar that is new or has been used")
    for name, found in times.items():
        print(f"  {name:12}{np.mean(found):9.2f}{np.median(found):9.2f}")


PARTS = {
    "length": length,
    "compile": compile_time,
    "vocabulary": vocabulary_size,
    "budget": budget,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--cases", type=Path, help=CASES_HELP)
    arguments = parser.parse_args()
    runnable = [name for name in PARTS if name != "budget" or arguments.cases]
    for name in arguments.parts or runnable:
        if name not in runnable:
            parser.error(f"choose from {', '.join(PARTS)}; budget needs --cases")
        PARTS[name](arguments)


if __name__ == "__main__":
    main()
