"""Pickles that a release has written must open, whole, in every later one.

`stored/format-N.pickle` holds `objects()` as format N wrote them. Never rewrite such a file; when the format
changes, add one with `python tests/test_stored.py`.
"""

import copy
import pickle
from pathlib import Path

import pytest

import maskwright as mw
from maskwright._grammars.grammar import node_of

FOLDER = Path(__file__).with_name("stored")
WEATHER = {"name": "weather", "parameters": {"properties": {"city": {"type": "string"}}}}


@mw.rule
def nested():
    return mw.select(["x", "(" + nested() + ")"])


# Each grammar with a text that it matches, and one that it does not.
GRAMMARS = {
    "regex": (lambda: mw.Grammar.regex("a+b"), "aab", "b"),
    "gbnf": (lambda: mw.Grammar.gbnf('root ::= "a" root? "b"'), "aabb", "aab"),
    "lark": (lambda: mw.Grammar.lark('top: "a"+', "top"), "aa", ""),
    "schema": (
        lambda: mw.Grammar.json_schema(
            {"properties": {"a": {"$ref": "one"}, "b": {}}},
            key_order="any",
            whitespace="compact",
            documents={"one": {"const": 1}},
        ),
        '{"b":0,"a":1}',
        '{"b":0, "a":1}',
    ),
    "type": (lambda: mw.Grammar.json_schema(tuple[int, int]), "[1, 2]", "[1]"),
    "rule": (lambda: mw.capture(mw.repeat(nested(), 2, 3), "all"), "x((x))", "x"),
    "quote": (lambda: mw.substring("abc") + mw.optional(mw.special(0)), "bc", "ac"),
    "text": (lambda: mw.text(until=";", without="no"), "yes;", "no;"),
    "gen": (lambda: mw.gen("g", stop="!", max_tokens=9, tools=[mw.Tool("f()", copy.copy)]), "a!", "a!!"),
    "reasoning": (lambda: mw.reasoning("a"), "<think>b</think>a", "a"),
    "tools": (
        lambda: mw.tool_calls([WEATHER], format="llama3", tool_choice="required"),
        '{"name": "weather", "parameters": {}}',
        '{"name": "time", "parameters": {}}',
    ),
}
# Those that format 1 could not hold.
SINCE_FORMAT_2 = {
    "ebnf": (lambda: mw.Grammar.ebnf('root ::= Regex("[0-9]+")'), "12", "a"),
    "lexer": (lambda: mw.Grammar.lark('start: "let" /[a-z]+/\n%ignore " "', lexer="basic"), "let x", "letx"),
    "imports": (lambda: mw.Grammar.lark("start: A\n%import .a.A", imports={"a.lark": 'A: "a"'}), "a", "b"),
    "options": (
        lambda: mw.Grammar.json_schema({"type": "string"}, escapes="needed", limits=mw.Limits(nesting=7)),
        '"a"',
        '"\\u0061"',
    ),
    "tag": (
        lambda: mw.Grammar.structural_tag(
            {"structures": [{"begin": "<f>", "schema": {"const": 1}, "end": "</f>"}], "triggers": ["<f"]}
        ),
        "So <f>1</f>",
        "So <f>2</f>",
    ),
    "reserve": (lambda: mw.reasoning("a", reserve=9), "<think>b</think>\n\na", "a"),
    "spelling": (
        lambda: mw.tool_calls([WEATHER], format="qwen3-coder", tool_choice="required"),
        "<tool_call>\n<function=weather>\n<parameter=city>\nOslo\n</parameter>\n</function>\n</tool_call>",
        "<tool_call>\n<function=time>\n</function>\n</tool_call>",
    ),
}
VOCABULARIES = ["function", "tiktoken", "tokenizers", "sentencepiece"]


def objects(folder):
    import sentencepiece
    import tiktoken
    import tokenizers

    ranks = {b"a": 0, b"b": 1, b"ab": 2}
    encoding = tiktoken.Encoding("ab", pat_str=".+", mergeable_ranks=ranks, special_tokens={"</s>": 3})
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")]))
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(["</s>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    with (folder / "tokenizer.model").open("wb") as file:
        options = {"vocab_size": 6, "normalization_rule_name": "identity", "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["ab ba"]), model_writer=file, **options
        )
    single_bytes = [*(bytes([byte]) for byte in range(128)), None]
    return {name: make() for name, (make, _, _) in (GRAMMARS | SINCE_FORMAT_2).items()}, {
        "function": mw.Vocabulary(single_bytes, eos=128, special={"</s>": 128}, encode=str.encode),
        "tiktoken": mw.Vocabulary.from_tiktoken(encoding, eos=3),
        "tokenizers": mw.Vocabulary.from_file(folder / "tokenizer.json"),
        "sentencepiece": mw.Vocabulary.from_file(folder / "tokenizer.model"),
    }


@pytest.fixture(params=sorted(FOLDER.glob("format-*.pickle")), ids=lambda path: path.stem)
def stored(request):
    return pickle.loads(request.param.read_bytes())


@pytest.mark.parametrize("name", GRAMMARS)
def test_a_stored_grammar_has_its_texts(stored, name):
    _, valid, invalid = GRAMMARS[name]
    assert (stored[0][name].matches(valid), stored[0][name].matches(invalid)) == (True, False)


def test_format_2_keeps_the_newer_notations_and_options():
    grammars, _ = pickle.loads((FOLDER / "format-2.pickle").read_bytes())
    for name, (_, valid, invalid) in SINCE_FORMAT_2.items():
        assert (grammars[name].matches(valid), grammars[name].matches(invalid)) == (True, False), name
    assert grammars["options"].limits.nesting == 7
    reply = mw.parse_tool_calls(grammars["spelling"], SINCE_FORMAT_2["spelling"][1])
    assert reply.calls == [mw.ToolCall("weather", {"city": "Oslo"})]


def test_stored_grammars_keep_captures_types_and_tools(stored):
    grammars, vocabularies = stored
    assert mw.Matcher(grammars["rule"], vocabularies["function"], prefix="xx").captures == {"all": "xx"}
    assert node_of(grammars["type"]).python_type == tuple[int, int]
    assert [tool.function for tool in node_of(grammars["gen"]).tools] == [copy.copy]
    assert mw.parse_tool_calls(grammars["tools"], GRAMMARS["tools"][1]).calls == [mw.ToolCall("weather", {})]


@pytest.mark.parametrize("name", VOCABULARIES)
def test_a_stored_vocabulary_has_its_tokens_and_its_encoder(stored, name):
    vocabulary = stored[1][name]
    assert vocabulary.eos == [vocabulary._special["</s>"]]
    assert vocabulary.decode(vocabulary._encode("abba")) == "abba"


def test_the_current_format_has_a_file_and_names_only_what_is_public(tmp_path):
    grammars, vocabularies = objects(tmp_path)
    for each in (grammars["regex"], vocabularies["function"]):
        assert (FOLDER / f"format-{each.__getstate__()['format']}.pickle").exists()
    assert b"maskwright._" not in pickle.dumps((grammars, vocabularies))


if __name__ == "__main__":
    import tempfile

    with tempfile.TemporaryDirectory() as scratch:
        everything = objects(Path(scratch))
    version = max(next(iter(each.values())).__getstate__()["format"] for each in everything)
    with (FOLDER / f"format-{version}.pickle").open("xb") as new_file:
        pickle.dump(everything, new_file)
