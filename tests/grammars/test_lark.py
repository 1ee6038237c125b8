"""Lark's notation, against Lark itself."""

import importlib.resources
import random
import re

import lark
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import maskwright as mw
from support.texts import BYTES, accepted, all_texts, allowed, random_walk, unless_refused

ARITHMETIC = """
?start: sum
?sum: product (("+" | "-") product)*
?product: atom (("*" | "/") atom)*
?atom: NUMBER | "-" atom | "(" sum ")"
%import common.NUMBER
"""
BUNDLED = importlib.resources.files("lark") / "grammars"

# Lark tries shorter matches without their context, so those that look around have one length here.
TERMINALS = ['"a"', '"ab"', '" "', '"#"', "/a+/", "/[a ]+/", "/#.*?b/", r"/a\b/", r"/\bb/", "/(?<!a)b(?!ab)/"]
IGNORED = [
    "",
    '%ignore " "',
    "%ignore / +/\n%ignore /#a*/",
    "%ignore /#(ab)?/",
    "%ignore /#.*?#/",
    "%ignore /(?<=a) +/",
]
BODIES = st.recursive(
    st.sampled_from([*TERMINALS, "start", "x"]),
    lambda inner: st.one_of(
        st.builds("{} {}".format, inner, inner),
        st.builds("({} | {})".format, inner, inner),
        st.builds("({}){}".format, inner, st.sampled_from(["?", "*", "+", "~2", "~0..2", "~1..4"])),
    ),
    max_leaves=5,
)


def parses(parser, text):
    try:
        parser.parse(text)
    except lark.UnexpectedInput:
        return False
    except RuntimeError as error:
        # Lark gives up on some texts that it has parsed in several ways.
        if "multiple start symbol items" not in str(error):
            raise
    return True


def lark_parser(text, **options):
    return lark.Lark(text, lexer="dynamic_complete", ambiguity="forest", **options)


def check_against_lark(text, texts, **options):
    parser = lark_parser(text, **options)
    expected = [text for text in texts if parses(parser, text)]
    assert expected not in ([], texts)
    assert accepted(mw.Grammar.lark(text, **options), texts) == expected


@settings(max_examples=150, derandomize=True, deadline=None)
@given(BODIES, BODIES, st.sampled_from(IGNORED))
def test_generated_grammars_agree_with_lark(start, x, ignored):
    text = f"start: {start}\nx: {x}\n{ignored}"
    try:
        parser = lark_parser(text)
    except lark.GrammarError:
        assume(False)
    texts = all_texts("ab #", 4)
    expected = [text for text in texts if parses(parser, text)]
    grammar = unless_refused(mw.Grammar.lark, text)
    assert accepted(grammar, texts) == expected
    for seed in range(3 if grammar else 0):
        walk = random_walk(grammar, BYTES, random.Random(seed), steps=10)
        assert walk is None or parses(parser, walk)


@pytest.mark.parametrize(
    ("text", "texts"),
    [
        (
            '?start: _a -> one\n  // note\n  | b -> two\n_a.2: "a"\n!b: B # note\nB.-99999999999: "b"',
            ["a", "b", "ab"],
        ),
        ('start: ["a"] "b"~2 "c" ~ 1..2', ["abbc", "bbcc", "bc", "bbccc"]),
        ('start: A\nA: ("a".."c" | "_")+ B~2\nB: "0" .. "9"', ["a_12", "d12", "a1"]),
        ('start: "select"i /a.b/si /c d/x', ["SeLeCtA\nbcd", "selecta.bc d"]),
        (r'start: "\x41\n\"\\\d" /\/\d/', ['A\n"\\\\d/1', "A"]),
        ('start: "a" \\\n  "b"', ["ab", "a"]),
        ('start: list{pair{"a", B}, ","}\nlist{x, by}: x (by x)*\npair{l, r}: l r\nB: "b"', ["ab,ab", "ab,"]),
        ('start: apply{twice}\napply{f}: f{"a"}\ntwice{x}: x x', ["aa", "a"]),
        ('start: a B\na: "a"\nB: "b"\n%extend a: "x"\n%override B: "y"', ["ay", "xy", "ab"]),
        (
            "start: N W\n%import common.INT -> N\n%import common (WORD, WS)\nW: WORD\n%ignore WS",
            [" 1 a ", "1 1"],
        ),
        ('start: INT\n%extend INT: "x"\n%import common.INT', ["12", "x", "1x"]),
        ('start: N ".." N\nN: /[0-9]+(\\.[0-9]+)?/', ["1..5", "1.5..2", "1...5"]),
        ('start: "a" "b"\n%ignore /#[^\\n]*/\n%ignore "\\n"', ["a#x\nb#y", "a#xb", "a#b\n"]),
        ('start: /if\\b/ /[a-z]+/\n%ignore " "', ["if a", "ifa"]),
        ('start: W /\\bin\\b/ W\nW: /[a-z()]+/\n%ignore " "', ["a in b", "(a)in(b)", "ain b", "a inb"]),
        ('start: C+\nC: "<" /.*?/s ">" /[0-9]*/', ["<a>12<\n>", "<a>b>"]),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_syntax(text, texts):
    check_against_lark(text, texts)


def test_another_start():
    check_against_lark('start: "a"\nother: "b"', ["a", "b"], start="other")


def test_look_ahead_holds_for_every_match_of_a_terminal():
    grammar = mw.Grammar.lark('start: NAME NAME\nNAME: /[a-z]+(?![a-z0-9])/\n%ignore " "')
    assert accepted(grammar, ["ab c", "abc"]) == ["ab c"]


def test_a_condition_that_nothing_can_meet_leaves_no_dead_end():
    grammar = mw.Grammar.lark(r'start: /a\b/ "b" | "c"')
    assert allowed(mw.Matcher(grammar, BYTES), BYTES) == [ord("c")]


@pytest.mark.parametrize("module", ["common", "unicode"])
def test_imported_terminals_mean_what_they_do_in_lark(module):
    names = re.findall(r"^([A-Z]\w*) *:", (BUNDLED / f"{module}.lark").read_text(), re.MULTILINE)
    assert names
    alphabets = ["1.e-+", '"\\a\n', "/*a\n", "#-/\n", "_aZ1F", " \t\f\r\n\xa0"]
    texts = [text for alphabet in alphabets for text in all_texts(alphabet, 9 - len(alphabet))]
    for name in names:
        text = f"start: {name}\n%import {module}.{name}"
        pattern = re.compile(lark_parser(text).get_terminal(name).pattern.to_regexp())
        expected = [text for text in texts if (found := pattern.match(text)) and found.end() == len(text)]
        assert expected
        assert accepted(mw.Grammar.lark(text), texts) == expected, name


def test_only_digits_follow_an_unfinished_exponent(llama3, llama3_encoding):
    matcher = mw.Matcher(mw.Grammar.lark(ARITHMETIC), llama3)
    assert all(matcher.accept(token) for token in llama3_encoding.encode("98*0.5*2.22e-"))
    options = [llama3[token] for token in allowed(matcher, llama3)]
    assert b"7" in options
    assert all(option.isdigit() for option in options)


def test_finished_walks_parse_in_lark():
    grammar, parser = mw.Grammar.lark(ARITHMETIC), lark.Lark(ARITHMETIC)
    walks = [random_walk(grammar, BYTES, random.Random(seed), steps=40) for seed in range(100)]
    finished = [text for text in walks if text is not None]
    assert len(finished) > 50
    assert all(parses(parser, text) for text in finished)


def test_the_grammar_of_lark_matches_itself():
    text = (BUNDLED / "lark.lark").read_text()
    assert accepted(mw.Grammar.lark(text), [text, "start: (\n"]) == [text]


def test_the_grammar_of_python_with_braces_for_indents():
    text = (BUNDLED / "python.lark").read_text()
    with pytest.raises(mw.GrammarError, match="`%declare` is not supported"):
        mw.Grammar.lark(text, start="file_input")
    text = text.replace("%declare _INDENT _DEDENT", '_INDENT: "{"\n_DEDENT: "}"')
    good = 'def f(a, *b):\n{return r"x\\"y" + """a"b""" if a else 0x1F # done\n}'
    grammar = mw.Grammar.lark(text, start="file_input")
    assert accepted(grammar, [good, 'x = "a"b"\n', "x = (1\n"]) == [good]


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ('start: "a"\nitem "b"', "line 2, column 6", "expected `:`"),
        ('start ::= "a"', "line 1, column 7", "GBNF"),
        ('start: "a"\nunused: missing', "line 2, column 9", "`missing` is not defined"),
        ("start: NUMBER", "line 1, column 8", "add `%import common.NUMBER`"),
        ('begin: "a"', "line 1, column 1", "no rule `start`"),
        ('start: "a" start', "line 1, column 1", "matches nothing"),
        (r'start: /a\b/ "b"', "line 1, column 1", "matches nothing"),
        ('start: "a"\nstart: "b"', "line 2, column 1", "defined twice"),
        ('start: A\nA: "a" A?', "line 2, column 8", "contains itself"),
        ('start: A\nA: b\nb: "b"', "line 2, column 4", "is a rule"),
        ('start: "a"\nB: /x(a)\\1/', "line 2, column 9", "back-reference"),
        ('start: t{"a", "b"}\nt{x}: x', "line 1, column 8", "takes 1 argument"),
        ("start: Name", "line 1, column 8", "lower case"),
        ('start: ("a"\nb: "b"', "line 1, column 8", "never closed"),
        ("start: /a\nb: /b/", "line 1, column 8", "not closed"),
        ("start: A\n%declare A", "line 2, column 1", "`%declare` is not supported"),
        ("start: A\n%import .mine.A", "line 2, column 9", "`%import .mine.A` is not supported"),
        ("start: A\n%import common.A", "line 2, column 16", "no terminal `A`"),
    ],
)
def test_errors_show_the_cause_and_the_place(text, place, cause):
    with pytest.raises(mw.GrammarError, match=f"^{place}: .*{cause}"):
        mw.Grammar.lark(text)
