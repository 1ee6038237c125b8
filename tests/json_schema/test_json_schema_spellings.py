"""The options that choose among the spellings of one value, and the dialects of patterns."""

import itertools
import json
import pickle
import random

import pytest

import maskwright as mw
from support.schema_oracle import walk
from support.texts import BYTES, allowed


def test_relaxed_order_binds_only_the_required_keys():
    schema = {"properties": {name: {"type": "integer"} for name in "abcd"}, "required": ["d", "b"]}
    grammar = mw.Grammar.json_schema(schema, key_order="relaxed")
    for keys in itertools.chain.from_iterable(itertools.permutations("abcdx", count) for count in range(6)):
        is_in_order = [key for key in keys if key in "bd"] == ["b", "d"]
        assert grammar.matches(json.dumps(dict.fromkeys(keys, 1))) == is_in_order, keys
    assert not grammar.matches('{"a": 1, "b": 1, "a": 1, "d": 1}')


def test_needed_escapes():
    grammar = mw.Grammar.json_schema({"type": ["string", "object"]}, escapes="needed")
    every_kind = "".join(map(chr, range(0x100))) + "😀"
    assert grammar.matches(json.dumps({every_kind: every_kind}, ensure_ascii=False))
    assert grammar.matches(r'"\u001F"')
    needless = [r"\u0041", r"\/", r"\u00e9", r"\ud83d\ude00", r"\u0022", r"\u0020"]
    assert not any(
        grammar.matches(f'"{escape}"') or grammar.matches(f'{{"{escape}":1}}') for escape in needless
    )


def test_no_backslash_is_offered_where_no_escape_is_needed():
    grammar = mw.Grammar.json_schema({"type": "string", "format": "date"}, escapes="needed")
    assert bytes(allowed(mw.Matcher(grammar, BYTES, prefix='"29'), BYTES)) == b"0123456789"


def test_needed_escapes_leave_no_dead_end_in_a_vocabulary_of_ascii():
    ascii_only = mw.Vocabulary([*(bytes([byte]) for byte in range(128)), None], eos=[128])
    schema = {"type": "string", "pattern": "^(aé|b)$"}
    for escapes, firsts in [("any", b"\\ab"), ("needed", b"b")]:
        matcher = mw.Matcher(mw.Grammar.json_schema(schema, escapes=escapes), ascii_only, prefix='"')
        assert bytes(allowed(matcher, ascii_only)) == firsts


def test_listed_strings_and_keys_are_taken_as_json_dumps_writes_them():
    schema, value = (
        {"properties": {"größe": {"enum": ["süß😀\x7f"]}}, "required": ["größe"]},
        {"größe": "süß😀\x7f"},
    )
    texts = [json.dumps(value, ensure_ascii=False), json.dumps(value)]
    assert all(map(mw.Grammar.json_schema(schema).matches, texts))
    assert [*map(mw.Grammar.json_schema(schema, escapes="needed").matches, texts)] == [True, False]


def test_a_pickle_keeps_the_options():
    made = mw.Grammar.json_schema(True, escapes="needed", bounded=True)
    grammar = pickle.loads(pickle.dumps(made))
    assert [*map(grammar.matches, ['"a"', r'"\u0061"', "9e999"])] == [True, False, False]
    json.loads(walk(grammar, random.Random(0), steps=40, max_tokens=40))


@pytest.mark.parametrize(("option", "error"), [("escapes", ValueError), ("bounded", TypeError)])
def test_a_wrong_option_is_named(option, error):
    with pytest.raises(error, match=f"{option} must be"):
        mw.Grammar.json_schema(True, **{option: "few"})


@pytest.mark.parametrize(
    ("pattern", "found", "absent"),
    [
        (r"^[\U0001F400-\U0001F4FF]$", "🐙", "A"),
        (r"^\a\e$", "\a\x1b", "ae"),
        (r"^\pL\PL$", "é1", "pLPL"),
        (r"^\N{EM DASH}$", "—", "N{EM DASH}"),
        ("^[[:alpha:]_]+[^[:^digit:]]$", "x_1", "a]1"),
    ],
)
def test_a_foreign_form_with_one_meaning_has_it(pattern, found, absent):
    grammar = mw.Grammar.json_schema({"type": "string", "pattern": pattern})
    assert [grammar.matches(json.dumps(text)) for text in (found, absent)] == [True, False]


@pytest.mark.parametrize("pattern", [r"\h", r"\R", r"\Qa.b\E", r"[\i]", r"\u12", r"\p", "[a-z&&[^aeiou]]"])
def test_other_foreign_forms_are_refused(pattern):
    with pytest.raises(mw.GrammarError) as refusal:
        mw.Grammar.json_schema({"pattern": pattern})
    assert refusal.value.pointer == "/pattern"


@pytest.mark.parametrize(
    "pattern",
    [r"\p{Lu}", r"[^\p{Han}]", r"\pN", r"\P{L}", r"\p{^Greek}", r"[\p{Script=Latin}\d]", r"(?i)\p{Greek}"],
)
def test_a_regex_takes_unicode_properties(pattern):
    import regex

    grammar = mw.Grammar.regex(pattern)
    for character in "aZéΩω漢か7٣ _😀":
        assert grammar.matches(character) == bool(regex.fullmatch(pattern, character)), character
