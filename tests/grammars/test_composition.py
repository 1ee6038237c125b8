"""Sequences, choices, repeats, rules, quotes and special tokens."""

import copy
import enum
import itertools
import pickle
import random
import threading

import pytest

import maskwright as mw
from maskwright._grammars.grammar import node_of
from maskwright._grammars.nodes import joined
from support.composition_oracle import allowed, build, fed, language, random_tree, texts, vocabulary_of

DIGITS = mw.Grammar.regex("[0-9]+")


@mw.rule
def total():
    return mw.select([DIGITS, total() + "+" + total(), "(" + total() + ")"])


@pytest.mark.parametrize("seed", range(6))
def test_random_compositions_have_their_least_fixed_point(seed):
    rng = random.Random(seed)
    for _ in range(100):
        count = rng.randint(0, 2)
        tree, *rules = (random_tree(rng, 3, count) for _ in range(count + 1))
        grammar = pickle.loads(pickle.dumps(build(tree, rules)))
        try:
            found = set(filter(grammar.matches, texts("ab", 5)))
        except mw.GrammarError:
            found = set()
        assert found == language(tree, rules, 5), (tree, rules)


def test_masks_of_a_finite_composition_are_the_prefixes_of_its_texts():
    vocabulary = vocabulary_of("ab", "b,", ",a", "abab", "é!", "a,b")
    options = ["a", "ab", "b", "é"]
    grammar = mw.select(options) + mw.repeat("," + mw.select(options), 0, 2) + mw.optional("!")
    lists = (items for count in (1, 2, 3) for items in itertools.product(options, repeat=count))
    sentences = {(",".join(items) + end).encode() for items in lists for end in ("", "!")}
    prefixes = {sentence[:length] for sentence in sentences for length in range(len(sentence) + 1)}
    for prefix in prefixes:
        expected = {token for token in range(len(vocabulary) - 1) if prefix + vocabulary[token] in prefixes}
        expected.update(vocabulary.eos if prefix in sentences else ())
        assert allowed(fed(grammar, prefix, vocabulary), vocabulary) == expected


def test_operators_take_text_on_either_side():
    grammar = "<" + ("none" | DIGITS | "all") + ">"
    assert all(map(grammar.matches, ["<none>", "<12>", "<all>"]))
    assert not any(map(grammar.matches, ["<>", "<12", "<none|all>"]))


def test_an_option_may_be_a_member_of_a_string_enum():
    colour = enum.Enum("Colour", {"RED": "red", "BLUE": "blue"}, type=str)
    assert pickle.loads(pickle.dumps(mw.select(colour))).matches("blue")


def test_a_rule_may_be_left_recursive_and_ambiguous():
    assert total().matches("+".join(["(1+22)"] * 200))
    assert not total().matches("1++2")


def test_large_counts_cost_little():
    grammar = mw.repeat(total() + ";", 3, 1_000_000_000)
    assert [grammar.matches("1;" * count) for count in (2, 3, 50)] == [False, True, True]


def test_substring_takes_exactly_the_runs_of_its_source():
    rng = random.Random(0)
    for _ in range(60):
        source = "".join(rng.choices("aé😀", [4, 3, 1], k=rng.randint(0, 14)))
        grammar = mw.substring(source)
        assert all(grammar.matches(text) == (text in source) for text in texts("aé😀", 5)), source


def test_masks_inside_a_quote_of_a_long_source(llama3, llama3_encoding):
    rng = random.Random(0)
    source = " ".join(rng.choices(["the", "quick", "brown", "fox", "naïve", "jumps.", "42"], k=20_000))
    quote = source[source.index("the", 70_000) :][:300]
    matcher = fed(mw.substring(source), llama3_encoding.encode(quote), llama3)
    written, data = quote.encode(), source.encode()
    rest = data[data.index(written) + len(written) :]
    expected = {token for token in range(len(llama3)) if llama3[token] and rest.startswith(llama3[token])}
    assert allowed(matcher, llama3) == expected | set(llama3.eos)


def test_a_special_token_never_matches_by_its_spelling():
    vocabulary = vocabulary_of(controls=["<sep>"])
    for separator in ("<sep>", 256):
        grammar = "a" + mw.special(separator) + "b"
        assert allowed(fed(grammar, "a", vocabulary), vocabulary) == {256}
        assert fed(grammar, [97, 256, 98], vocabulary).can_end
        assert not grammar.matches("a<sep>b")
        with pytest.raises(mw.GrammarError, match="index 1"):
            mw.Matcher(grammar, vocabulary, prefix="a<sep>")
    with pytest.raises(mw.VocabularyError, match="<missing>"):
        mw.Matcher(mw.special("<missing>"), vocabulary)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: mw.select([]), mw.GrammarError, "no options"),
        (lambda: mw.select("yes"), TypeError, "list of options"),
        (lambda: mw.select([1, 2]), TypeError, "not int"),
        (lambda: mw.repeat("a", 3, 2), mw.GrammarError, "below min"),
        (lambda: mw.repeat("a", -1), mw.GrammarError, "min must be from 0"),
        (lambda: mw.repeat("a", 0, 2**40), mw.GrammarError, "max must be from 0"),
        (lambda: mw.repeat("a", 1.5), TypeError, "whole number"),
        (lambda: mw.capture("a", None), TypeError, "name must be a str"),
        (lambda: mw.special(""), mw.GrammarError, "empty"),
        (lambda: mw.substring(b"a"), TypeError, "source must be a str"),
        (lambda: DIGITS + 1, TypeError, "unsupported operand"),
        (lambda: DIGITS + "\ud800", mw.GrammarError, "lone surrogate"),
        (lambda: DIGITS + total, TypeError, r"call it, as in total\(\)"),
        (lambda: mw.rule(lambda depth: "a"), TypeError, "without arguments"),
        (mw.rule(lambda: None), TypeError, "must return a Grammar"),
        (lambda: f"Age: {DIGITS}", mw.Error, r"template\("),
    ],
)
def test_a_wrong_argument_fails_at_its_call(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_rule_that_can_never_finish_is_named():
    @mw.rule
    def endless():
        return "a" + endless()

    (warning,) = (endless() | "b").warnings
    assert "endless() can never finish" in str(warning)
    with pytest.raises(mw.GrammarError, match=r"matches nothing.*endless\(\)"):
        endless().matches("a")


def test_a_rule_whose_definition_failed_is_defined_on_the_next_call():
    options = []
    inner = mw.rule(lambda: mw.select(options))
    outer = mw.rule(lambda: "<" + inner())
    with pytest.raises(mw.GrammarError, match="no options"):
        outer()
    options.append("a")
    assert outer().matches("<a")


def test_rules_that_make_new_rules_for_ever_meet_a_limit():
    def fresh():
        return mw.rule(lambda: "a" + fresh())()

    previous = mw.set_limits(compile_work=100_000)
    try:
        with pytest.raises(mw.LimitError, match="compile_work"):
            fresh()
    finally:
        mw.set_limits(**previous)


def joined_on_the_right():
    grammar = DIGITS
    for _ in range(50_000):
        grammar += "a"
    return grammar, "1" + "a" * 50_000


def joined_on_the_left():
    grammar = DIGITS
    for _ in range(50_000):
        grammar = "a" + grammar
    return grammar, "a" * 50_000 + "1"


def nested(depth=600):
    grammar = DIGITS
    for level in range(depth):
        grammar = mw.optional(grammar) if level % 2 else grammar | "b"
    return grammar, "b"


def chain_of_rules():
    rules = [mw.rule(lambda index=index: "a" + rules[index + 1]()) for index in range(20_000)]
    rules.append(lambda: "b")
    return rules[0](), "a" * 20_000 + "b"


def doubled():
    grammar = mw.optional(total() + ";")
    for _ in range(200):
        grammar += grammar
    return grammar, "1;2;"


@pytest.mark.parametrize("make", [joined_on_the_right, joined_on_the_left, nested, chain_of_rules, doubled])
def test_a_huge_composition_compiles_pickles_and_drops_on_a_small_stack(make):
    verdicts = []

    def work():
        grammar, text = make()
        restored = pickle.loads(pickle.dumps(copy.deepcopy(grammar)))
        verdicts.extend([restored.matches(text), restored.matches(text + "?")])

    previous = threading.stack_size(512 << 10)
    try:
        thread = threading.Thread(target=work)
        thread.start()
    finally:
        threading.stack_size(previous)
    thread.join()
    assert verdicts == [True, False]


def test_nesting_past_the_limit_is_an_error():
    grammar, text = nested(200_000)
    with pytest.raises(mw.LimitError, match="nesting"):
        pickle.loads(pickle.dumps(grammar)).matches(text)


def answer(state):
    return state


def test_a_pickle_holds_resolved_rules_and_tools():
    grammar = mw.gen("x", stop=".", tools=[mw.Tool("add(" + total() + ")", answer)]) + total()
    restored = pickle.loads(pickle.dumps(grammar))
    assert fed(restored, "so.1+2").captures == {"x": "so"}
    (tool,) = next(joined(node_of(restored))).tools
    assert tool.function is answer
    assert tool.call_grammar.matches("add(1+2)")
    assert b"test_composition" not in pickle.dumps(total())


def test_a_tool_that_cannot_be_pickled_is_refused_by_name():
    def local_calculator(state):
        return state

    with pytest.raises(mw.Error, match=r"Tool.*local_calculator"):
        pickle.dumps("a" + mw.gen(tools=[mw.Tool("call", local_calculator)]))
