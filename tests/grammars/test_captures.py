"""`Matcher.captures`."""

import functools
import random

import pytest

import maskwright as mw
from support.composition_oracle import BYTES, build, fed, language, random_tree, texts, vocabulary_of

WORD = mw.Grammar.regex("[a-z]+")
NUMBER = mw.Grammar.regex("[0-9]+")


def greedy_captures(tree, text):
    """The captures when each part in turn takes as much as it can, found by trying every split."""
    matching = functools.cache(lambda tree: language(tree, (), len(text)))

    def members(tree):
        return [leaf for part in tree[1:] for leaf in members(part)] if tree[0] == "sequence" else [tree]

    def split(first, rest, text, shortest):
        cuts = range(len(text), shortest - 1, -1)
        cut = next(cut for cut in cuts if text[:cut] in matching(first) and text[cut:] in matching(rest))
        return parse(first, text[:cut]) + parse(rest, text[cut:])

    def parse(tree, text):
        match tree:
            case ("sequence", _, _):
                first, *rest = members(tree)
                return split(first, functools.reduce(lambda a, b: ("sequence", a, b), rest), text, 0)
            case ("choice", left, right):
                return parse(left if text in matching(left) else right, text)
            case ("repeat", ("sequence", _, _) as body, 0, None):
                return parse(("sequence", body, tree), text) if text else []
            case ("repeat", body, 0, None):
                return split(body, tree, text, 1) if text else []
            case ("capture", body, name):
                return [*parse(body, text), (name, text)]
        return []

    by_name = {}
    for name, captured in parse(tree, text):
        by_name.setdefault(name, []).append(captured)
    return by_name


def with_plain_loops(tree):
    """`tree` with only the repeats and options whose order of preference is documented."""
    match tree:
        case ("repeat", body, _, _):
            return ("repeat", with_plain_loops(body), 0, None)
        case ("literal", text):
            return ("regex", text)
    return tuple(with_plain_loops(part) if isinstance(part, tuple) else part for part in tree)


@pytest.mark.parametrize("seed", range(4))
def test_earlier_parts_take_as_much_as_they_can(seed):
    rng = random.Random(seed)
    for _ in range(150):
        tree = with_plain_loops(random_tree(rng, 4))
        grammar = build(tree)
        for text in sorted(language(tree, (), 4))[::2]:
            assert fed(grammar, text).captures == greedy_captures(tree, text), (tree, text)


def test_captures_of_cyclic_rules_are_texts_of_their_bodies():
    rng = random.Random(0)
    for _ in range(200):
        body = random_tree(rng, 3, rules=1)
        rules = [("choice", ("capture", body, "rule"), ("literal", "a"))]
        grammar = build(("capture", ("call", 0), "whole"), rules)
        bodies = language(body, rules, 4)
        for text in filter(grammar.matches, texts("ab", 4)):
            captures = fed(grammar, text).captures
            assert captures["whole"] == [text]
            assert set(captures.get("rule", [])) <= bodies
            assert text == "a" or captures["rule"][-1] == text


def test_an_unfinished_text_has_the_captures_that_have_closed():
    grammar = mw.capture(mw.capture(WORD, "key") + "=" + mw.gen("value", stop="END"), "pair") + "!"
    seen = {text: fed(grammar, text).captures for text in ("", "ab", "ab=", "ab=1EN", "ab=1END")}
    assert seen == {
        "": {},
        "ab": {},
        "ab=": {"key": "ab"},
        "ab=1EN": {"key": "ab"},
        "ab=1END": {"key": "ab", "value": "1", "pair": "ab=1END"},
    }


def test_a_capture_on_a_parse_that_died_is_forgotten():
    grammar = (mw.capture(WORD, "label") + ":!") | (mw.capture(WORD, "scheme") + "://")
    assert fed(grammar, "http:/").captures == {"scheme": "http"}


def test_the_last_text_of_a_name_stands():
    assert fed(mw.one_or_more(mw.capture(WORD, "word") + " "), "a bc ").captures == {"word": "bc"}


def test_captures_follow_rollback_fork_and_reset():
    matcher = fed(mw.zero_or_more(mw.capture(NUMBER, "n", append=True) + ","), "1,22,")
    fork = matcher.fork()
    assert matcher.accept(BYTES.eos[0])
    assert matcher.captures == {"n": ["1", "22"]}
    matcher.rollback(3)
    assert matcher.validate(b"5,") == 2
    assert matcher.captures == {"n": ["1"]}
    matcher.reset()
    assert (matcher.captures, fork.captures) == ({}, {"n": ["1", "22"]})


def test_a_capture_may_begin_in_the_prefix_and_end_inside_a_token():
    vocabulary = vocabulary_of("é;1")
    grammar = mw.gen("name", stop=";") + mw.capture(NUMBER, "n")
    matcher = mw.Matcher(grammar, vocabulary, prefix="caf")
    assert matcher.accept(256)
    assert matcher.captures == {"name": "café", "n": "1"}


def test_captures_around_token_symbols():
    vocabulary = vocabulary_of("<b>", controls=["<sep>"])
    inner = WORD + mw.special("<sep>") + WORD + mw.special("<b>")
    grammar = mw.capture(inner, "all") + mw.capture(mw.special("<b>"), "tag") + mw.special("</s>")
    assert fed(grammar, [97, 257, 98, 256, 256, 258], vocabulary).captures == {"all": "ab<b>", "tag": "<b>"}
    grammar = mw.capture(WORD + mw.special("</s>"), "word")
    assert fed(grammar, [97, 258], vocabulary).captures == {"word": "a"}


def test_a_limit_in_tokens_decides_where_a_capture_ends():
    grammar = mw.gen("first", max_tokens=2) + mw.gen("second", max_tokens=5)
    assert fed(grammar, [256, 99, 256], vocabulary_of("ab")).captures == {"first": "abc", "second": "ab"}


ITEM = mw.capture(NUMBER, "n", append=True)


@mw.rule
def leaning_left():
    return mw.optional(leaning_left() + ",") + ITEM


@mw.rule
def leaning_right():
    return ITEM + mw.optional("," + leaning_right())


@pytest.mark.parametrize("items", [ITEM + mw.zero_or_more("," + ITEM), leaning_left(), leaning_right()])
def test_a_long_list_stays_within_the_linear_allowance(items):
    numbers = [str(number) for number in range(20_000)]
    assert fed(items + ".", ",".join(numbers) + ".").captures == {"n": numbers}


def test_free_text_that_could_begin_at_many_places_stays_within_it_too():
    words = "ab cd " * 5000
    line = mw.gen("first") + " " + mw.gen("last", stop="\n") + mw.gen("rest")
    assert fed(line, words + "e\nf").captures == {"first": words[:-1], "last": "e", "rest": "f"}
    assert fed(mw.zero_or_more(mw.gen("all") + " "), words).captures == {"all": words[:-1]}


def test_a_parse_that_is_too_costly_is_an_error_that_harms_nothing():
    @mw.rule
    def pairs():
        return mw.capture("a", "leaf") | pairs() + pairs()

    matcher = fed(pairs(), "a" * 3000)
    with pytest.raises(mw.LimitError, match="step_work"):
        matcher.captures  # noqa: B018
    matcher.rollback(2997)
    assert matcher.captures == {"leaf": "a"}


def test_a_name_is_a_list_or_a_text_but_not_both():
    with pytest.raises(mw.GrammarError, match="both as a list and as one text"):
        (mw.capture("a", "x") + mw.capture("b", "x", append=True)).matches("ab")
