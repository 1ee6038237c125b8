"""Python's dialect, against `re` itself."""

import random
import re
import sys

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import maskwright as mw
from support.texts import BYTES, accepted, all_texts, random_walk, unless_refused

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

LEAVES = ["", "a", "b", "ab", " ", ".", "[^a]", r"\w", r"\W", r"\n", "^", "$", r"\b", r"\Z"]
QUANTIFIERS = [
    count + mood for count in ["*", "+", "?", "{2}", "{,2}", "{2,}"] for mood in ["", "", "?", "+"]
]
GROUPS = ["?=", "?!", "?<=", "?<!", "?>", "?m:", "?s:"]
PATTERNS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds("{}{}{}".format, inner, inner, inner),
        st.builds("(?:{}|{})".format, inner, inner),
        st.builds("(?:{}){}".format, inner, st.sampled_from(QUANTIFIERS)),
        st.builds("({}{})".format, st.sampled_from(GROUPS), inner),
    ),
    max_leaves=12,
)
SHORT_TEXTS = all_texts("ab \n", 4)


def check_against_re(pattern, texts):
    try:
        expected = list(filter(re.compile(pattern).fullmatch, texts))
    except re.error:
        with pytest.raises(mw.GrammarError):
            mw.Grammar.regex(pattern)
        return None
    grammar = unless_refused(mw.Grammar.regex, pattern)
    if grammar is None and expected:
        with pytest.raises(mw.GrammarError, match="not supported"):
            mw.Grammar.regex(pattern)
        assume(False)
    assert accepted(grammar, texts) == expected
    return grammar


@settings(max_examples=500, derandomize=True, deadline=None)
@given(PATTERNS)
def test_generated_patterns_agree_with_re(pattern):
    if grammar := check_against_re(pattern, SHORT_TEXTS):
        text = random_walk(grammar, BYTES, random.Random(0), steps=12)
        assert text is None or re.fullmatch(pattern, text)


@settings(max_examples=1000, derandomize=True, deadline=None)
@given(st.text(r"a\[]{}()?*+-^,0127x<>=!#:i|", max_size=8))
def test_punctuation_is_read_as_re_reads_it(pattern):
    check_against_re(pattern, [*all_texts("aA{},-]\\^1\0", 2), pattern])


@pytest.mark.parametrize(
    ("pattern", "texts"),
    [
        ("a$\n?", ["a", "a\n", "a\n\n"]),
        (r"a\Z\n?", ["a", "a\n"]),
        ("(?m)^a$\n^b$", ["a\nb", "ab"]),
        ("a{,2}b{}c{1,x}", ["aab{}c{1,x}", "b{}c{1,x}", "aaab{}c{1,x}"]),
        (r"\101\0[\7-\11]\x41\u00e9\U0001F600", ["A\0\bAé😀", "A0\bAé😀"]),
        (r"\N{EM DASH}\N{greek small letter alpha}", ["—α", "-a"]),
        ("(?x) a b + # a comment\n [ ] \\# ", ["abb #", "a b #"]),
        ("a(?#comment)+", ["aa", ""]),
        ("(?i)a(?-i:b)(?s:.)", ["Ab\n", "AB\n"]),
        (r"(?a)\w(?u:\w)", ["aé", "éa"]),
        (r"(?P<year>\d{4})", ["2024", "٢٠٢٤", "202"]),
        (r"\bé\B\w+\b \b.", ["éa b", "é b", "éa ."]),
        (r"(?=.*\d)(?=.*[a-z])(?!.*aa).{4,64}", ["ab1c", "aa1c", "abcd", "a1"]),
        (r"(?:(?!END).)*END", ["xEND", "ENDEND", "ENEND"]),
        (r"\w+(?<!ing)(?<=\w{3})", ["sing", "sang", "at"]),
        (r"(?>a|ab)c|\d++1", ["ac", "abc", "11"]),
        ("[]a][^]a]", ["]b", "a]"]),
        ("x{250000}", ["x" * 250000, "x" * 249999]),
    ],
)
def test_syntax(pattern, texts):
    assert accepted(check_against_re(pattern, texts), texts) not in ([], texts)


@pytest.mark.parametrize("category", [r"\w", r"\d", r"\s", r"(?a:\s)", r"(?i:[^\Wk])"])
def test_categories_hold_the_characters_that_re_gives_them(category):
    everything = "".join(chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000)
    assert mw.Grammar.regex(f"{category}*").matches("".join(re.findall(category, everything)))
    assert mw.Grammar.regex(f"(?:(?!{category})(?s:.))*").matches(re.sub(category, "", everything))


@pytest.mark.parametrize("letter", "iIİıkKſsßẞσςΣµǆǅΐθϑ")
def test_case_is_folded_as_in_re(letter):
    letters = [chr(code) for code in range(0x2200) if chr(code).isalpha()]
    for pattern in [f"(?i){letter}", f"(?i)[^{letter}0]", f"(?ia){letter}"]:
        assert check_against_re(pattern, letters)


@pytest.mark.parametrize(
    ("pattern", "cause", "column"),
    [
        (r"(a)\1", "back-reference", 4),
        ("(?P<x>a)(?P=x)", "back-reference", 9),
        ("(a)?(?(1)b|c)", "conditional", 5),
        ("b(?>(a?)*)", "atomic group", 2),
        ("(?:a?)*+", "possessive quantifier", 1),
        ("é(?<=a+)", "fixed width", 2),
        ("ab(c", "never closed", 3),
        ("a[z-a]", "backwards", 3),
        ("a**", "cannot follow another", 3),
        ("a{3,2}", "least count", 2),
        (r"\p{Nope}", "a Unicode property", 1),
        (r"\N{NO SUCH NAME}", "name of a character", 1),
        ("a(?i)b", "at its start", 2),
        (r"a\bb", "matches nothing", 1),
    ],
)
def test_refusals_name_the_cause_and_the_place(pattern, cause, column):
    with pytest.raises(mw.GrammarError, match=f"^line 1, column {column}: .*{cause}") as caught:
        mw.Grammar.regex(pattern)
    assert f"1 | {pattern}\n  | {' ' * (column - 1)}^" in str(caught.value)


def test_a_long_line_is_cut_around_the_place():
    with pytest.raises(mw.GrammarError, match="column 5001") as caught:
        mw.Grammar.regex("x" * 5000 + ")" + "y" * 5000)
    _, _, line, carets = str(caught.value).splitlines()
    assert len(line) < 150
    assert line[carets.index("^")] == ")"
