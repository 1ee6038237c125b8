"""llama.cpp's notation."""

import itertools
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import maskwright as mw
from support.texts import BYTES, accepted, all_texts, allowed, random_walk, unless_refused

RULES = ["root", "x", "y"]
LONGEST = 4
SHORT_TEXTS = all_texts("ab ", LONGEST)
# Wide classes and spacing are folded differently from the rest.
LEAVES = {
    '"a"': {"a"},
    '"b"': {"b"},
    '"aba"': {"aba"},
    '""': {""},
    '" "': {" "},
    "[a-z]": {"a", "b"},
    "[^a]": {"b", " "},
}
COUNTS = {"?": (0, 1), "*": (0, 5), "+": (1, 5), "{2}": (2, 2), "{1,3}": (1, 3), "{2,}": (2, 5)}
BODIES = st.recursive(
    st.sampled_from([*LEAVES, *RULES]),
    lambda inner: (
        st.tuples(inner, st.sampled_from("||  "), inner) | st.tuples(inner, st.sampled_from([*COUNTS]))
    ),
    max_leaves=8,
)


def spell(body):
    match body:
        case (left, operator, right):
            return f"({spell(left)}{operator}{spell(right)})"
        case (inner, count):
            return spell(inner) + count
    return body


def concatenate(heads, tails):
    return {head + tail for head in heads for tail in tails if len(head + tail) <= LONGEST}


def short_texts_of(body, known):
    match body:
        case (left, "|", right):
            return short_texts_of(left, known) | short_texts_of(right, known)
        case (left, " ", right):
            return concatenate(short_texts_of(left, known), short_texts_of(right, known))
        case (inner, count):
            least, most = COUNTS[count]
            powers = itertools.accumulate([short_texts_of(inner, known)] * most, concatenate, initial={""})
            return set().union(*list(powers)[least:])
    return known[body]


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.tuples(BODIES, BODIES, BODIES))
def test_generated_grammars_match_their_least_fixed_point(bodies):
    rules = dict(zip(RULES, bodies, strict=True))
    known, grown = None, LEAVES | {name: set() for name in RULES}
    while known != grown:
        known, grown = grown, LEAVES | {name: short_texts_of(body, grown) for name, body in rules.items()}
    text = "\n".join(f"{name} ::= {spell(body)}" for name, body in rules.items())
    assert set(accepted(unless_refused(mw.Grammar.gbnf, text), SHORT_TEXTS)) == known["root"]


@pytest.mark.parametrize(
    ("text", "good", "bad"),
    [
        (r'root ::= "\x41\u00e9\U0001F600\t\"\\\[\]"', 'Aé😀\t"\\[]', "A"),
        (r"root ::= [-+] [a\-z] [a-] [\]^]", "+--^", "+b-^"),
        ("root ::= . [^] .", "\n😀\0", "ab"),
        ('root ::= my_rule-2\nmy_rule-2 ::= "a"', "a", ""),
        ('root ::= "a" # one\n  # two\n  | "b" |\n  "c"', "c", ""),
        ('root ::=\n  "a" (\n"b" # "c"\n)+', "abb", "abc"),
        ('root ::= "#" ws "a"\nws ::= | " "', "#a", "#  a"),
        ('root ::= x "b"\nx ::= "a" |\ny ::= "c"', "b", "cb"),
        ('root ::= "ab"{ 2 , 3 }?', "abab", "ab"),
        ('root ::= "a"{0} "b"', "b", "ab"),
        ('root ::= "a"\r\nroot ::= "b"\r\n', "b", "a"),
        ('root ::= ("(" root ")" | "x"){1,100000}', "(xx)" * 1000, "()"),
        ("root ::= [a-z]{3000,250000}", "a" * 3000, "a" * 2999),
        ('root ::= ("-" [a-z]+){2,3}', "-a-bc", "-a-b-c-d"),
        ('root ::= [^<] root | "<" lt | ""\nlt ::= [^/<] root | "<" lt | ""', "a<<b/", "a<</"),
    ],
    ids=lambda value: value[:30],
)
def test_syntax(text, good, bad):
    assert accepted(mw.Grammar.gbnf(text), [good, bad]) == [good]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("root ::= <[1]>", [1]),
        ("root ::= <[4,0-2,1]>", [0, 1, 2, 4]),
        ("root ::= <think>", [3]),
        ("root ::= <|tool|>", [4]),
        ("root ::= !<think>", [0, 1, 2]),
        ("root ::= !<[0,2-3]>*", [1, 5]),
    ],
)
def test_token_forms(text, expected):
    tokens = [b"a", b"b", b"<", b"<think>", None, None]
    vocabulary = mw.Vocabulary(tokens, eos=[5], special={"<|tool|>": 4})
    assert allowed(mw.Matcher(mw.Grammar.gbnf(text), vocabulary), vocabulary) == expected


def test_a_range_of_tokens_must_lie_in_the_vocabulary():
    with pytest.raises(mw.VocabularyError, match="4000000000"):
        mw.Matcher(mw.Grammar.gbnf("root ::= <[1-4000000000]>"), BYTES)


@pytest.mark.parametrize("negation", ["", "!"])
def test_token_ranges_that_meet_overlap_and_cross_the_words_of_a_mask(negation):
    edges = [0, 1, 30, 31, 32, 33, 63, 64, 95, 200, 254, 255]
    spans = list(itertools.combinations_with_replacement(edges, 2))
    for pair in random.Random(0).sample(list(itertools.product(spans, spans)), 300):
        named = {token for first, last in pair for token in range(first, last + 1)}
        expected = set(range(256)) - named if negation else named
        ranges = ",".join(f"{first}-{last}" for first, last in pair)
        matcher = mw.Matcher(mw.Grammar.gbnf(f"root ::= ({negation}<[{ranges}]>)?"), BYTES)
        assert set(allowed(matcher, BYTES)) == expected | {256}, ranges
        assert {token for token in range(256) if matcher.validate([token])} == expected, ranges


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("arithmetic", "x1 +(2*y)= 3\n"),
        ("c", "int f(int a){/* b */return  g(a)*2;}"),
        ("chess", "1. e4 e5\n2. Nf3 O-O#\n"),
        ("english", "It's 5 o'clock."),
        ("japanese", "日本語 です。"),
        ("json", '{"a": [1.5e3, "\\u00e9", null]}'),
        ("json_arr", '[\n{"a": 1},\n2]'),
        ("list", "- one\n- two\n"),
    ],
)
def test_the_grammars_of_llama_cpp(llama_cpp_source, name, sentence):
    grammar = mw.Grammar.from_file(llama_cpp_source / "grammars" / f"{name}.gbnf")
    assert accepted(grammar, [sentence, "\0" + sentence]) == [sentence]
    assert not grammar.warnings
    for seed in range(10):
        text = random_walk(grammar, BYTES, random.Random(seed), steps=60)
        if text is not None and name.startswith("json"):
            json.loads(text)


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ('root ::= "a"\nitem = "b"', "line 2, column 6", "expected `::=`"),
        (
            'root ::= "a" itme\nitem ::= "b"',
            "line 1, column 14",
            "`itme` is not defined; did you mean `item`",
        ),
        ('start ::= "a"', "line 1, column 1", "no rule `root`"),
        ("", "line 1, column 1", "no rule `root`"),
        ('root ::= x\r\nx ::= "a" x', "line 2, column 1", "matches nothing: `x` can never finish"),
        ('root ::= "é" "b', "line 1, column 14", "never closed"),
        ('root ::= ("a"\nx ::= "b"', "line 1, column 10", "never closed"),
        ('root ::= "a"\n  "b"', "line 2, column 3", "needs parentheses"),
        (r"root ::= [\d]", "line 1, column 11", r"no escape `\\d`"),
        ('root ::= "a"{3,2}', "line 1, column 13", "least count"),
        ('root ::= "a"{99999999999}', "line 1, column 14", "less than"),
        ("root ::= 'a'", "line 1, column 10", "double quotes"),
        ("root ::= *", "line 1, column 10", "nothing to repeat"),
        ("root ::= <[3-1]>", "line 1, column 12", "backwards"),
    ],
)
def test_errors_show_the_cause_and_the_line(text, place, cause):
    with pytest.raises(mw.GrammarError, match=f"^{place}: .*{cause}") as caught:
        mw.Grammar.gbnf(text)
    line = int(place.split()[1].rstrip(","))
    assert text.split("\n")[line - 1].strip() in str(caught.value)
