"""The batch calls against `Matcher`'s own, and what threads and processes may share."""

import concurrent.futures
import contextlib
import multiprocessing
import os
import random
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

import maskwright as mw
from support import assets, costly

DIGITS = mw.Vocabulary([b"%d" % digit for digit in range(10)] + [b"x"] * 29 + [None], eos=[39])
EOS = 39
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def digits(pattern, **options):
    return mw.Matcher(mw.Grammar.regex(pattern), DIGITS, **options)


def allowed(row):
    return np.flatnonzero(np.unpackbits(row.view(np.uint8), bitorder="little")).tolist()


def costly_grammars(count, seed):
    """Each has its own class of characters, so that no cache holds its masks."""
    choose = random.Random(seed).sample
    classes = ["".join(choose("abcdefghijklmnopqrstuvwxyz ", 18)) for _ in range(count)]
    return [mw.Grammar.regex(f"([{letters}]{{1,9}}[,.]){{3,}}") for letters in classes]


def walk(grammars, vocabulary, *, batched, steps=3):
    """The masks along one seeded path for each grammar."""
    matchers = [mw.Matcher(grammar, vocabulary) for grammar in grammars]
    masks = mw.new_mask(steps * len(matchers), vocabulary).reshape(steps, len(matchers), -1)
    choose = random.Random(0).choice
    for mask in masks:
        if batched:
            mw.fill_masks(matchers, mask)
            assert all(mw.accept_tokens(matchers, [choose(allowed(row)) for row in mask]))
        else:
            for matcher, row in zip(matchers, mask, strict=True):
                matcher.fill_mask(row)
                assert matcher.accept(choose(allowed(row)))
    return masks


@pytest.fixture(scope="module")
def vocabulary(hub_folder):
    return mw.Vocabulary.from_file(hub_folder(assets.SMOLLM2))


def test_fill_masks_writes_one_row_each_and_no_more():
    mask = np.full((4, 3), 7, np.int32)
    mw.fill_masks([digits("[12]"), None, digits("3?")], mask)
    assert [allowed(row) for row in mask[:3]] == [[1, 2], list(range(40)), [3, EOS]]
    assert (mask[3] == 7).all()


def test_batches_without_a_matcher():
    mask = np.zeros((1, 2), np.int32)
    mw.fill_masks([], mask)
    assert not mask.any()
    mw.fill_masks([None], mask)
    assert (mask == -1).all()
    assert mw.accept_tokens([], []) == []


@pytest.mark.parametrize("rows", [np.s_[::2], np.s_[:1:-1]])
def test_fill_masks_takes_strided_rows(rows):
    mask = mw.new_mask(4, DIGITS)[rows]
    mw.fill_masks(iter([digits("1"), digits("2")]), mask)
    assert [allowed(row) for row in mask[:2]] == [[1], [2]]


def test_accept_tokens_gives_each_verdict():
    matchers = [digits("1"), digits("1"), None]
    assert mw.accept_tokens(matchers, np.array([1, 2, 5])) == [True, False, True]
    assert [matcher.can_end for matcher in matchers[:2]] == [True, False]


def test_draft_masks_cover_each_position_and_move_nothing():
    matchers = [digits("1[23]4?"), None, digits("1[23]4?"), digits("5"), digits("5")]
    drafts = [[1, 3], [7], [1, 9, 4], [], np.array([-1])]
    mask = mw.new_mask(12, DIGITS)
    assert mw.fill_draft_masks(matchers, drafts, mask) == [2, 1, 1, 0, 0]
    assert [allowed(row) for row in mask] == [
        *([1], [2, 3], [4, EOS]),
        *[list(range(40))] * 2,
        *([1], [2, 3], [EOS], [EOS]),
        [5],
        *([5], [EOS]),
    ]
    assert matchers[0].validate([1, 2]) == 2


def test_draft_masks_keep_to_the_budget():
    mask = mw.new_mask(4, DIGITS)
    assert mw.fill_draft_masks([digits("1+", max_tokens=3)], [[1, 1, 1]], mask) == [2]
    assert [allowed(row) for row in mask] == [[1], [1, EOS], [EOS], [EOS]]


@pytest.mark.parametrize("token", [-1, 40, 2**40])
def test_a_wrong_token_fails_its_row_alone(token):
    matchers = [digits("1"), digits("1"), digits("1")]
    with pytest.raises(ValueError, match=f"row 1: token {token} is outside") as raised:
        mw.accept_tokens(matchers, [1, token, 1])
    assert [type(result) for result in raised.value.results] == [bool, ValueError, bool]
    assert [matcher.can_end for matcher in matchers] == [True, False, True]


def test_a_failed_row_allows_nothing_and_spoils_no_other(vocabulary):
    with costly.too_little_work(vocabulary):
        failing = mw.Grammar.regex(costly.PATTERN)
    matchers = [mw.Matcher(grammar, vocabulary) for grammar in (mw.Grammar.regex("yes|no"), failing)]
    matchers.append(matchers[0].fork())
    mask, expected = mw.new_mask(3, vocabulary), mw.new_mask(1, vocabulary)
    with pytest.raises(mw.LimitError, match=r"row 1: .*step_work") as raised:
        mw.fill_masks(matchers, mask)
    assert [type(result) for result in raised.value.results] == [type(None), mw.LimitError, type(None)]
    matchers[0].fill_mask(expected)
    assert (mask[[0, 2]] == expected).all()
    assert not mask[1].any()


def test_wrong_arguments_change_nothing():
    matcher, mask = digits("1"), np.full((2, 2), 7, np.int32)
    for call, error, message in [
        (lambda: mw.fill_masks([matcher, matcher], mask), ValueError, "rows 0 and 1 have the same matcher"),
        (lambda: mw.accept_tokens([matcher, None, matcher], [1] * 3), ValueError, "rows 0 and 2"),
        (lambda: mw.fill_masks([matcher, "1"], mask), TypeError, r"matchers\[1\] must be a Matcher"),
        (lambda: mw.fill_masks([matcher, None, None], mask), ValueError, "2 row.*needs 3"),
        (lambda: mw.fill_draft_masks([matcher], [[1, 1]], mask), ValueError, "2 row.*needs 3"),
        (lambda: mw.fill_masks([matcher], mask[:, :1]), ValueError, "vocabulary needs 2"),
        (lambda: mw.fill_masks([matcher], np.broadcast_to(mask, (2, 2))), ValueError, "read-only"),
        (lambda: mw.fill_masks([matcher], mask, threads=0), ValueError, "threads must be 1 or more"),
        (lambda: mw.accept_tokens([matcher], [1, 1]), ValueError, "2 tokens for 1 matchers"),
        (lambda: mw.fill_draft_masks([matcher], [], mask), ValueError, "0 drafts for 1 matchers"),
        (lambda: mw.accept_tokens([matcher, None], [1, 1.0]), TypeError, "float"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert (mask == 7).all()
    assert matcher.accept(1)


def test_threads_share_grammars_and_get_identical_masks(vocabulary):
    grammars = costly_grammars(12, seed=1) * 2
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        walks = list(pool.map(lambda thread: walk(grammars, vocabulary, batched=thread != 2), range(4)))
    expected = walk(costly_grammars(12, seed=1) * 2, vocabulary, batched=False)
    for masks in walks:
        np.testing.assert_array_equal(masks, expected)


@contextlib.contextmanager
def in_background(work):
    """Calls `work` over and over on another thread."""
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            work()

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield running
        finally:
            stop.set()
        running.result()


def test_a_matcher_in_another_threads_batch_is_refused():
    """This can happen only because the batch has released the GIL."""
    matcher, mask = digits("1*"), mw.new_mask(5001, DIGITS)

    def use_until_refused(use, running):
        while not running.done():
            use()

    with in_background(lambda: mw.fill_draft_masks([matcher], [[1] * 5000], mask)) as running:
        for use in (matcher.fork, matcher.reset, lambda: matcher.accept(2), lambda: matcher.can_end):
            with pytest.raises(RuntimeError, match="in use by another thread"):
                use_until_refused(use, running)
    assert matcher.accept(1)


def exit_code_of_child(check):
    """Forks, and runs `check` in the child. One that hangs is ended by its alarm."""
    if (child := os.fork()) == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(60)
        try:
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="counts threads as on Linux")
def test_a_child_starts_its_own_helpers(vocabulary):
    walk(costly_grammars(32, seed=2), vocabulary, batched=True, steps=1)

    def check():
        masks = walk(costly_grammars(32, seed=3), vocabulary, batched=True, steps=1)
        has_helpers = len(list(Path("/proc/self/task").iterdir())) > 1
        expected = walk(costly_grammars(32, seed=3), vocabulary, batched=False, steps=1)
        return (masks == expected).all() and has_helpers == (len(os.sched_getaffinity(0)) > 1)

    assert exit_code_of_child(check) == 0


@needs_fork
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_fork_while_another_thread_is_in_a_batch():
    grammar = mw.Grammar.regex("1*")
    busy, mask = mw.Matcher(grammar, DIGITS), mw.new_mask(20_001, DIGITS)
    draft = [1] * 20_000
    with in_background(lambda: mw.fill_draft_masks([busy], [draft], mask)):
        for _ in range(20):
            assert exit_code_of_child(lambda: mw.accept_tokens([mw.Matcher(grammar, DIGITS)], [1])[0]) == 0


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_multiprocessing_workers(method, vocabulary):
    grammars = costly_grammars(4, seed=4)
    expected = walk(grammars, vocabulary, batched=True)
    with multiprocessing.get_context(method).Pool(1) as pool:
        masks = pool.apply_async(walk, (grammars, vocabulary), {"batched": True}).get(timeout=120)
    np.testing.assert_array_equal(masks, expected)
