"""Whole masks against the oracle, on generated grammars and vocabularies."""

import itertools
import re
from random import Random

import pytest
from hypothesis import assume, given, note, reject
from hypothesis import strategies as st

import maskwright as mw
from support import generators
from support.generators import EOS
from support.harness import allowed_by, cache_budgets, examples, limits, randoms, seeds
from support.oracle import FINISHED, Oracle
from support.syntax import Call, Chars, Choice, Repeat, Sequence, Text, ignoring, to_gbnf, to_lark, to_regex

STEPS = 14
# The most ambiguous grammars pass this, and are set aside: the oracle would take minutes on them.
STEP_WORK = 200_000


def walk(matcher, vocabulary, oracle, random):
    """Drive `matcher` and its forks at random, and compare all that they say with the oracle."""
    branches = [(matcher, [], [oracle.start])]
    for _ in range(STEPS):
        matcher, written, states = random.choice(branches)
        where = f"after {[(token, oracle.tokens[token]) for token in written]}"
        allowed, expected = allowed_by(matcher, vocabulary), oracle.allowed(states[-1])
        # A finished row accepts nothing more, but its mask keeps EOS so that a host can still sample it.
        wrong = allowed ^ (set(EOS) if states[-1] is FINISHED else expected)
        assert not wrong, f"{where}: {[(t, oracle.tokens[t], t in expected) for t in sorted(wrong)[:5]]}"
        assert matcher.can_end == oracle.can_end(states[-1]), where
        assert matcher.finished == (states[-1] is FINISHED), where
        for token in range(len(vocabulary)):
            assert matcher.validate([token]) == (token in expected), f"{where}: {token}"
            assert token in expected or not matcher.accept(token), f"{where}: {token}"

        # Single bytes come last in a vocabulary and would otherwise drown the other tokens.
        choices = sorted(expected - set(EOS) if random.random() < 0.9 else expected)
        choices = choices or sorted(expected) or EOS
        token = random.choice(choices[: random.choice([10, 30, None])])
        draft = [token, *random.choices(choices, k=3)]
        drafted = itertools.accumulate(draft, oracle.after, initial=states[-1])
        assert matcher.validate(draft) == len(list(itertools.takewhile(bool, drafted))) - 1, (
            f"{where}: {draft}"
        )

        weights = [14 if expected else 0, 2, 1, 0.5]
        match random.choices(["accept", "rollback", "fork", "reset"], weights)[0]:
            case "accept":
                assert matcher.accept(token), f"{where}: {token}"
                written.append(token)
                states.append(oracle.after(states[-1], token))
            case "rollback":
                kept = random.randint(0, len(written))
                matcher.rollback(len(written) - kept)
                del written[kept:], states[kept + 1 :]
            case "fork":
                branches.append((matcher.fork(), written.copy(), states.copy()))
            case "reset":
                matcher.reset()
                del written[:], states[1:]


def check(notation, source, rules, seed, budgets, *, every_byte=True):
    note(source)
    random = Random(seed)
    tokens = generators.tokens(random, count=40 if every_byte else 12, every_byte=every_byte)
    note(repr(tokens[:44]))
    oracle = Oracle(rules, tokens, EOS)
    with limits({**budgets, "step_work": STEP_WORK}):
        if oracle.is_empty():
            with pytest.raises(mw.GrammarError, match="nothing"):
                notation(source)
            return
        grammar, vocabulary = notation(source), mw.Vocabulary(tokens, eos=EOS)
        if not oracle.is_spellable():
            with pytest.raises(mw.VocabularyError):
                mw.Matcher(grammar, vocabulary)
            return
        walk(mw.Matcher(grammar, vocabulary), vocabulary, oracle, random)


@examples(40)
@given(randoms, seeds, cache_budgets)
def test_regex(random, seed, budgets):
    tree = generators.regular(random)
    check(mw.Grammar.regex, to_regex(tree), [tree], seed, budgets)


@examples(40)
@given(randoms, seeds, cache_budgets)
def test_gbnf(random, seed, budgets):
    rules = generators.context_free(random, token_forms=True)
    check(mw.Grammar.gbnf, to_gbnf(rules), rules, seed, budgets)


@examples(40)
@given(randoms, st.sampled_from([None, " ", "a"]), seeds, cache_budgets)
def test_lark(random, ignored, seed, budgets):
    rules = generators.context_free(random)
    meaning = ignoring(rules, ignored) if ignored else rules
    check(mw.Grammar.lark, to_lark(rules, ignored), meaning, seed, budgets)


@examples(40)
@given(randoms, seeds, cache_budgets)
def test_vocabularies_that_lack_bytes(random, seed, budgets):
    rules = generators.context_free(random, token_forms=True)
    check(mw.Grammar.gbnf, to_gbnf(rules), rules, seed, budgets, every_byte=False)


def walk_within(max_tokens, grammars, vocabulary, oracle, random):
    """Walk to the end, with one matcher for each of `grammars`. They differ only in their caches."""
    matchers = [mw.Matcher(grammar, vocabulary, max_tokens=max_tokens) for grammar in grammars]
    generous = mw.Matcher(grammars[0], vocabulary, max_tokens=10**6)
    state, written = oracle.start, []
    while state is not FINISHED:
        assert len(written) < max_tokens, written
        allowed, expected = allowed_by(matchers[0], vocabulary), oracle.allowed(state)
        assert allowed, written
        assert allowed <= expected, written
        assert allowed_by(generous, vocabulary) == expected, written
        assert allowed_by(matchers[1], vocabulary) == allowed, written
        assert {token for token in range(len(vocabulary)) if matchers[0].validate([token])} == allowed, (
            written
        )
        token = random.choice(sorted(allowed - set(EOS))[:30] or sorted(allowed))
        assert all(matcher.accept(token) for matcher in [*matchers, generous]), written
        written.append(token)
        state = oracle.after(state, token)


@examples(40)
@given(randoms, st.booleans(), st.integers(1, 10), seeds, cache_budgets)
def test_a_token_budget_only_narrows_and_always_ends_in_time(random, every_byte, max_tokens, seed, budgets):
    rules = generators.context_free(random, token_forms=True)
    note(source := to_gbnf(rules))
    random = Random(seed)
    tokens = generators.tokens(random, count=12, every_byte=every_byte)
    oracle = Oracle(rules, tokens, EOS)
    assume(oracle.is_spellable())
    with limits({"step_work": STEP_WORK}):
        grammar = mw.Grammar.gbnf(source)
        with limits(budgets):
            forgetful, vocabulary = mw.Grammar.gbnf(source), mw.Vocabulary(tokens, eos=EOS)
        try:
            mw.Matcher(grammar, vocabulary, max_tokens=max_tokens)
        except mw.BudgetError:
            reject()
        walk_within(max_tokens, [grammar, forgetful], vocabulary, oracle, random)


@examples(100)
@given(randoms)
def test_the_oracle_reads_patterns_as_re_does(random):
    tree = generators.regular(random)
    oracle = Oracle([tree], [None, *(bytes([byte]) for byte in range(256))], [0])
    for length in range(4):
        for text in map("".join, itertools.product('ab"€', repeat=length)):
            state = oracle.start
            for byte in text.encode():
                state = state and oracle.after(state, byte + 1)
            assert bool(state and state.is_sentence) == bool(re.fullmatch(to_regex(tree), text)), text


def test_the_oracle_sees_dead_ends_that_only_tokens_make():
    """No token holds a lone ")", so brackets can only close in pairs."""
    rules = [Choice((Text("x"), Sequence((Text("("), Call(0), Text(")")))))]
    oracle = Oracle(rules, [None, b"(", b"x", b"))"], [0])
    once = oracle.after(oracle.start, 1)
    assert oracle.allowed(oracle.start) == {1, 2}
    assert oracle.allowed(once) == {1}
    assert oracle.allowed(oracle.after(once, 1)) == {1, 2}


def test_the_oracle_takes_only_valid_utf8():
    tokens = [None, b"\xc1", b"\xe0\x9f", b"\xed\xa0", b"\xf4\x90", b"\x80", b"\xed\x9f", b"\xf4\x8f"]
    oracle = Oracle([Repeat(Chars((), negated=True), 1, None)], tokens, [0])
    assert oracle.allowed(oracle.start) == {6, 7}
