"""The follower and the masker, beside fresh matchers."""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import maskwright as mw
from maskwright.hosts import Follower, Masker, shared_length
from support import costly

VOCABULARY = mw.Vocabulary([None, b"(", b")", b"x"], eos=0)
GRAMMAR = mw.Grammar.gbnf('root ::= "(" root* ")" | "x"')
PAIRS = [bytes([a, b]) for a in range(32, 127) for b in range(32, 127)]
BYTES = mw.Vocabulary([None, *PAIRS, *(bytes([byte]) for byte in range(256))], eos=0)
TOKENS = st.lists(st.sampled_from([0, 1, 1, 1, 2, 3, 3, -1, 4]), max_size=6)


def follower_of(*tokens):
    follower = Follower(mw.Matcher(GRAMMAR, VOCABULARY))
    follower.extend(tokens)
    return follower


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 6), TOKENS), max_size=8))
def test_a_follower_is_where_a_fresh_matcher_would_be(edits):
    follower, tokens = follower_of(), []
    for start, added in edits:
        start = min(start, len(tokens))
        tokens[start:] = added
        fresh, accepted = mw.Matcher(GRAMMAR, VOCABULARY), 0
        while accepted < len(tokens) and 0 <= tokens[accepted] < 4 and fresh.accept(tokens[accepted]):
            accepted += 1
        before = follower.fork()
        assert follower.follow(added, start) == before.follow(tokens) == (accepted == len(tokens))
        for each in (follower, before):
            assert (each.tokens, each.accepted) == (tokens, accepted)
            assert each.is_open == (accepted == len(tokens) and not fresh.finished)
            assert [each.matcher.validate([t]) for t in range(4)] == [fresh.validate([t]) for t in range(4)]


@settings(derandomize=True, deadline=None)
@given(TOKENS, TOKENS)
def test_shared_length_takes_any_sequence(first, second):
    expected = len(os.path.commonprefix([first, second]))  # noqa: RUF071  (it takes lists too)
    strided = np.repeat(np.array(first, np.int64), 2)[::2]
    for form in (tuple(first), iter(first), strided, np.array(first, np.int32), np.array(first, np.int8)):
        assert shared_length(form, second) == expected
    assert shared_length(follower_of(*first), second) == expected


def test_wrong_arguments_change_nothing():
    follower = follower_of(1)
    with pytest.raises(ValueError, match="start is 2"):
        follower.follow([], 2)
    with pytest.raises(ValueError, match="cannot roll back 2"):
        follower.rollback(2)
    with pytest.raises(TypeError):
        follower.extend([3, "x"])
    with pytest.raises(ValueError, match="on_error"):
        Masker(VOCABULARY, "ignore")
    assert follower.tokens == [1]


def test_closed_rows_may_only_end_and_rows_without_a_grammar_are_left_alone():
    logits = np.ones((5, 6), np.float32)
    Masker(VOCABULARY).apply([follower_of(), follower_of(3, 0), None, follower_of(2), follower_of(3)], logits)
    assert [row.nonzero()[0].tolist() for row in logits == 1] == [[1, 3], [0], [0, 1, 2, 3, 4, 5], [0], [0]]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("step", [1, 2, -1])
def test_the_grammar_wins_only_where_bans_leave_it_nothing(dtype, step):
    logits = np.zeros((2, 4 * abs(step)), dtype)[:, ::step]
    logits[:] = [[5, -np.inf, 5, np.finfo(dtype).min], [5, -np.inf, 5, -7]]
    with pytest.warns(RuntimeWarning, match="the grammar wins"):
        Masker(VOCABULARY).apply([follower_of(), follower_of()], logits)
    assert logits.tolist() == [[-np.inf, 0, -np.inf, 0], [-np.inf, -np.inf, -np.inf, -7]]


@pytest.mark.parametrize("drafts", [None, [[5, 6], []]])
def test_a_failure_is_raised_or_ends_its_own_row(drafts):
    with costly.too_little_work(BYTES):
        failing = Follower(mw.Matcher(mw.Grammar.regex(costly.PATTERN), BYTES))
    rows = [failing, Follower(mw.Matcher(mw.Grammar.regex("ab"), BYTES))]
    logits = np.ones((4 if drafts else 2, len(BYTES)))
    with pytest.raises(mw.LimitError):
        Masker(BYTES).apply(rows, logits, drafts)
    assert (logits == 1).all()

    Masker(BYTES, on_error="end").apply(rows, logits, drafts)
    assert failing.error.limit == "step_work"
    assert [BYTES[token] for token in logits.argmax(1)] == [None] * (len(logits) - 1) + [b"ab"]
    assert np.isfinite(logits).sum(1).tolist() == [1] * (len(logits) - 1) + [2]
    assert not failing.extend([0])
    failing.rollback(1)
    assert failing.is_open
