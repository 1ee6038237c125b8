"""XGrammar's notation, with XGrammar as the judge."""

import importlib
import json
import pickle
import random

import pytest

import maskwright as mw
from support.texts import BYTES, accepted, all_texts, allowed, random_walk

TOKENS = mw.Vocabulary([b"a", b"b", b"ab", None, None, None], eos=[5])


@pytest.fixture(scope="module")
def xgrammar(skip_if_missing):
    with skip_if_missing():
        return importlib.import_module("xgrammar")


@pytest.fixture(scope="module")
def judge(xgrammar):
    """A function from a grammar and some texts to those that XGrammar accepts."""
    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]), max_threads=1)

    def accepted_there(grammar, texts):
        matcher = xgrammar.GrammarMatcher(
            compiler.compile_grammar(grammar), terminate_without_stop_token=True
        )
        copies = ((text, matcher.fork()) for text in texts)
        return [text for text, copy in copies if copy.accept_string(text) and copy.is_terminated()]

    return accepted_there


@pytest.mark.parametrize(
    ("text", "alphabet"),
    [
        (r'root ::= "\a\b" | "\f\v\e" | "\?\'\/"', "\a\b\f\v\x1b?'/"),
        (r"root ::= [^\0-\x1f]+", "\x01\x1f a"),
        (r'root ::= [\x4e00-\x9fff]+ "\x1F600"?', "中e0😀"),
        ('root ::=\n  "a"\n  "b"* |\n  x.y-z\n  # a comment\n  "a"\nx.y-z\n  ::= "c" | ()', "abc"),
        ('root ::= x "b" (= "c")\nx ::= "a"{1, -1} (=("b" [^]*))', "abc"),
        ('root ::= TagDispatch(("<a", x), ("b", y))\nx ::= "a"\ny ::= "<" | ""', "<ab"),
        ('root ::= TagDispatch(("<a", x), loop_after_dispatch=false) "c"\nx ::= "b"', "<abc"),
        ('root ::= TagDispatch(\n ("aa", x),\n excludes=("bb", "ab",)\n) "b"\nx ::= "bb" | "c"', "abc"),
        ('root ::= TagDispatch(("ab", x), ("b", y), ("b", x))\nx ::= "1"\ny ::= "2"', "ab12"),
        ('root ::= TagDispatch(("ab", x), excludes=("b"))\nx ::= "1"', "ab1"),
        ('root ::= TagDispatch(excludes=("aba"))', "ab"),
        (r'root ::= "a" Regex("^\\d+.$")', "a1٣\n"),
        (r'root ::= Regex("a.", flags="i") | Regex("(?i)b.")', "aAB\n"),
        ('root ::= Regex("a[^b]*", json_string=true)', 'ab"\\\né'),
        ('root ::= Substring("ab", "c", "a")', "abc"),
        ('root ::= x "c"\nx[lazy] ::= y "b"\ny ::= [ab] y | ""', "abc"),
        ('root ::= x "c"\nx[max_chars=2, capture] ::= [ab]*', "abc"),
    ],
)
def test_short_texts_agree_with_xgrammar(text, alphabet, xgrammar, judge):
    texts = all_texts(alphabet, 3 if len(alphabet) > 5 else 5)
    expected = judge(text, texts)
    assert 0 < len(expected) < len(texts)
    assert accepted(mw.Grammar.ebnf(text), texts) == expected
    assert accepted(mw.Grammar.ebnf(str(xgrammar.Grammar.from_ebnf(text))), texts) == expected


SCHEMA = {
    "type": "object",
    "properties": {
        "code": {"type": "string", "pattern": "^[a-c]+.$"},
        "day": {"type": "string", "format": "date"},
        "sizes": {"type": "array", "items": {"type": "integer", "minimum": -3}, "maxItems": 200},
        "é": {"enum": ["😀", None]},
    },
    "required": ["code"],
}
CALL = {"begin": "<f=x>", "content": {"type": "json_schema", "json_schema": SCHEMA}, "end": "</f>"}
THOUGHT = {"type": "tag", "begin": "<t>", "content": {"type": "any_text"}, "end": "</t>"}
CALLS = {"type": "triggered_tags", "triggers": ["<f"], "tags": [CALL]}
VALUE = json.dumps({"code": "abé", "day": "1969-07-20", "sizes": [1, -3], "é": "😀"}, ensure_ascii=False)


@pytest.mark.parametrize(
    ("maker", "source", "good"),
    [
        ("from_json_schema", json.dumps(SCHEMA), VALUE),
        ("from_regex", r"\d+é[^\w]\s(ab){2,}", "12é- abab"),
        ("from_lark", 'start: a "!"+\na[suffix=";"]: /[a-z;]*/', "abc;!!"),
        (
            "from_structural_tag",
            {"type": "structural_tag", "format": {"type": "sequence", "elements": [THOUGHT, CALLS]}},
            f"<t>so <f</t>then <f=x>{VALUE}</f> done",
        ),
    ],
)
def test_the_grammars_that_xgrammar_prints(maker, source, good, xgrammar, judge):
    theirs = getattr(xgrammar.Grammar, maker)(source)
    ours = mw.Grammar.ebnf(str(theirs))
    cuts = [
        good[:at] + other + good[at + 1 :] for at in range(len(good)) for other in ("", ";", good[at] * 2)
    ]
    assert ours.matches(good)
    assert accepted(ours, cuts) == judge(theirs, cuts)
    assert not [warning for warning in ours.warnings if "basic_" in str(warning)]
    for seed in range(5):
        random_walk(ours, BYTES, random.Random(seed), 40)


def masks_along(text, tokens):
    matcher = mw.Matcher(mw.Grammar.ebnf(text), TOKENS)
    masks = [allowed(matcher, TOKENS)]
    for token in tokens:
        assert matcher.accept(token)
        masks.append(allowed(matcher, TOKENS))
    return masks


def test_macros_for_tokens():
    assert masks_along('root ::= Token(3, 4) ExcludeToken(0) "a"', [4, 2, 0]) == [[3, 4], [1, 2], [0], [5]]
    dispatch = 'root ::= TokenTagDispatch((3, call), excludes=(1,))\ncall ::= "b" Token(4)'
    free = [0, 2, 3, 5]
    assert masks_along(dispatch, [0, 3, 1, 4]) == [free, free, [1], [4], free]
    assert masks_along("root ::= TokenTagDispatch()", []) == [[0, 1, 2, 5]]


def test_a_tag_may_be_a_control_token():
    vocabulary = mw.Vocabulary([b"a", b"b", None, None], eos=[3], special={"<call>": 2})
    matcher = mw.Matcher(mw.Grammar.ebnf('root ::= TagDispatch(("<call>", x))\nx ::= "b"'), vocabulary)
    assert matcher.accept(2)
    assert allowed(matcher, vocabulary) == [1]


def test_a_rule_captures_and_limits_its_text():
    text = 'root ::= "(" root ")" | word "!"\nword[capture="inner", max_tokens=2] ::= [a-z]+'
    matcher = mw.Matcher(mw.Grammar.ebnf(text), BYTES)
    assert all(matcher.accept(byte) for byte in b"(ab")
    assert allowed(matcher, BYTES) == [ord("!")]
    assert matcher.accept(ord("!"))
    assert matcher.captures == {"inner": "ab"}


def test_it_pickles_and_composes():
    grammar = pickle.loads(pickle.dumps("<" + mw.Grammar.ebnf(r"root ::= [\x4e00-\x9fff]+")))
    assert accepted(grammar, ["<中", "<e"]) == ["<中"]


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        (r"root ::= [\d]", 11, r"no escape `\\d`"),
        (r'root ::= "\x110000"', 11, "must name a character"),
        ('root ::= "a\n"', 10, "never closed"),
        ('root ::= "a" (= "b") "c"', 22, "the end of the rule"),
        ('root ::= Repeat("a", 3)', 10, "the macro `Repeat` is not supported"),
        ("root ::= TagDispatch(stop_eos=false)", 22, "`stop_eos` of `TagDispatch` is not supported"),
        ('root ::= TagDispatch(("", root))', 23, "not empty"),
        ('root ::= TagDispatch(("a", missing))', 28, "`missing` is not defined"),
        ('root ::= Regex("(a")', 16, "never closed"),
        ("root ::= Token()", 10, "at least one"),
        ('root[temperature=0.5] ::= "a"', 6, "`temperature` is not supported"),
        ('root[lazy] ::= "(" root ")" | "a"', 1, "`lazy`.* not supported on a rule that nests"),
    ],
)
def test_errors_show_the_cause_and_the_place(text, column, cause):
    with pytest.raises(mw.GrammarError, match=cause) as caught:
        mw.Grammar.ebnf(text)
    assert (caught.value.line, caught.value.column) == (1, column)


def test_gbnf_keeps_two_digits_to_an_escape_and_warns():
    grammar = mw.Grammar.gbnf(r"root ::= [\x4e00-\x9fff]+")
    assert accepted(grammar, ["中", "abc"]) == ["abc"]
    (warning,) = grammar.warnings
    assert r"\u4e00-\u9fff" in str(warning)
    assert "Grammar.ebnf" in str(warning)
    assert not mw.Grammar.gbnf(r"root ::= [\x20-\x7ea-f] [\x200-9]").warnings
