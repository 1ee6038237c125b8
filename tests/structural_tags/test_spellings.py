"""Spellings beyond the styles of a tag, which tool formats use. Python's own parser judges Python's."""

import ast
import json
import pickle

import lark
import numpy as np
import pytest

import maskwright as mw
from maskwright._grammars import nodes
from maskwright._grammars.grammar import grammar_of, node_of
from maskwright._grammars.json_schema import schema_node
from maskwright._grammars.structural_tag import EscapedLark, Spelling, spelt
from support import tags
from support.composition_oracle import fed, vocabulary_of
from support.schema_oracle import judge
from support.texts import all_texts

CALL = Spelling(after_key="=", separator=",", quotes=(), values="python")
TAGGED = {"before_key": "<p=", "after_key": ">", "after_value": "</p>"}
SCHEMA = {
    "properties": {
        "s": {"type": "string", "pattern": "^[^x]*$", "maxLength": 3},
        "e": {"enum": ["it's", 'a "b"', None, True]},
        "l": {"type": "array", "uniqueItems": True, "items": {"enum": ["a", "'", 1, False, {"k": [None]}]}},
        "m": {"type": "object", "additionalProperties": {"type": "string"}},
    },
    "required": ["e"],
}


def grammar_in(spelling, schema=SCHEMA, **options):
    return grammar_of(spelt(schema_node(schema, key_order="any", **options), spelling))


@pytest.mark.parametrize("write", [repr, json.dumps])
def test_a_python_call_takes_the_valid_values(write):
    grammar, is_valid = grammar_in(CALL), judge(SCHEMA)
    for rest in [
        *({"e": value} for value in ("it's", 'a "b"', None, True, False, "its")),
        *({"s": value} for value in ("é'", "abcd", "x", 1)),
        *(
            {"l": value}
            for value in (["a", "'", 1], ["'", 1, "'"], [{"k": [None]}, False], [{"k": [None]}] * 2)
        ),
        {"m": {"a": "'\"\\\n\x01", "b c": ""}, "other": [1.5]},
        {"m": {"a": 1}},
    ]:
        value = {"e": None} | rest
        text = ", ".join(f"{key}={write(inner)}" for key, inner in value.items())
        assert grammar.matches(text) == is_valid(json.dumps(value)), text


def test_two_spellings_of_one_python_value_are_one():
    grammar = grammar_in(CALL)
    for rest in ("l=['a', \"a\"]", "l=[false, False]", "m={'a': '', \"a\": ''}", "k=1, k=2", "e=None"):
        assert not grammar.matches(f"e=None, {rest}")


def test_walks_of_a_python_call_parse_in_python():
    grammar = grammar_in(CALL, whitespace="spaced", escapes="needed", extra_keys=False)
    vocabulary, is_valid = vocabulary_of("None", "True", "', '", "\\'", "\\x", "a"), judge(SCHEMA)
    json_words = {"null": None, "true": True, "false": False, "__builtins__": {}}
    for seed in range(30):
        matcher = mw.Matcher(grammar, vocabulary, max_tokens=60)
        text = tags.walk(matcher, vocabulary, np.random.default_rng(seed), [*b"'\",lm", *range(256, 262)])
        # Templates leave control characters raw.
        source = "".join(f"\\x{ord(c):02x}" if c < " " else c for c in text)
        keywords = ast.parse(f"f({source})", mode="eval").body.keywords
        value = {word.arg: eval(ast.unparse(word.value), json_words) for word in keywords}
        assert len(value) == len(keywords)
        assert is_valid(json.dumps(value)), text


def test_a_second_way_to_write_a_string_and_pythons_keywords():
    spelling = Spelling(**TAGGED, quotes=(("", ""), ("<![CDATA[", "]]>")), python_keywords=True)
    grammar = pickle.loads(pickle.dumps(grammar_in(spelling)))
    assert grammar.matches("<p=e>True</p>\n<p=s><![CDATA[<&>]]></p>")
    assert grammar.matches("<p=e>it's</p><p=l>[false]</p>")
    assert not grammar.matches("<p=e>None</p><p=s><![CDATA[abcd]]></p>")
    assert not grammar.matches("<p=e>None</p><p=l>[False]</p>")


def test_a_string_is_not_closed_early_by_a_quote_that_overlaps_itself():
    grammar = grammar_in(Spelling(after_key="=", separator=",", quotes=(("''", "''"),)), True)
    assert grammar.matches("a=''x'y''")
    assert not grammar.matches("a=''x'''")


@pytest.mark.parametrize(
    "fields",
    [
        {"after_key": "x"},
        {"before_key": "p"},
        {"after_value": ""},
        {"quotes": (("'", ""),)},
        {"values": "same"},
    ],
)
def test_a_spelling_that_cannot_be_read_back_is_refused(fields):
    with pytest.raises(mw.GrammarError):
        grammar_in(Spelling(**TAGGED | fields)).matches("")


def test_a_capture_can_keep_its_control_tokens():
    vocabulary = vocabulary_of(controls=["</p>"])
    arguments = node_of(grammar_in(Spelling(**TAGGED)))
    for spelled, text in [(True, "<p=e>null</p>"), (False, "<p=e>null")]:
        grammar = grammar_of(nodes.Capture("all", spelled=spelled, parts=(arguments,)))
        assert fed(grammar, [*b"<p=e>null", 256], vocabulary).captures == {"all": text}


def test_a_lark_grammar_inside_a_json_string():
    source = 'start: ("(" start ")" | /[a"]+\\n/ | /[\\x00-\\x1f]/ "\\\\")*'
    grammar, parser = grammar_of(EscapedLark(source)), lark.Lark(source, lexer="dynamic_complete")

    def parses(text):
        try:
            return bool(parser.parse(text))
        except lark.LarkError:
            return False

    for text in [*all_texts('()"\n\x01\\', 3), '(a"\n\t\\)']:
        assert grammar.matches(json.dumps(text)[1:-1]) == parses(text), text
    assert not any(map(grammar.matches, ['"\\n', "a\n", "a\\u000a"]))
    with pytest.raises(mw.GrammarError):
        grammar_of(EscapedLark("start: %json {}")).matches("1")
