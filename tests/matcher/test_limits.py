"""Absurd input works, or costs one error that names a limit."""

import contextlib
import dataclasses
import functools
import itertools
import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import maskwright as mw
from support.harness import allowed_by
from support.hostile import CASES, CUBIC, VOCABULARY_CASES, gbnf, lark, schema
from support.texts import BYTES

# Less than any platform gives a thread. musl's default is the smallest.
SMALL_STACK = 128 << 10
ENDLESS = "[ab]*a[ab]{200}(?<=ab)"
BRANCHES = [
    {"type": "object", "patternProperties": {"^a": {"multipleOf": 3}}, "minProperties": 2},
    {"type": "array", "items": {"enum": ["a", 1e30, 2]}, "uniqueItems": True, "minItems": 2},
    {"type": "string", "pattern": "b", "not": {"const": "b"}, "maxLength": 5},
]
SUMS = 'start: atom ("+" atom)*\natom: /[a-z]+/ | "(" start ")" | "if" atom\n%ignore " "'
INTERRUPTED = [
    *(schema(branch) for branch in [*BRANCHES, {"oneOf": BRANCHES}]),
    gbnf('root ::= ("(" root ")" | !<[0-96]> | [0-9]{2,3})+'),
    lark('start: (NAME | "[" start "]")+\nNAME: /[a-z]+\\b/\n%ignore " "'),
    lambda: mw.Grammar.lark(SUMS, lexer="contextual"),
    schema({"type": "array", "items": {"$ref": "#"}, "uniqueItems": True, "minItems": 0, "maxItems": 3}),
    schema({"anyOf": [{"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]}, *BRANCHES]}),
]
PAIRS = [bytes(pair) for pair in itertools.product(b'a1 ,"[]()', repeat=2)]
PIECES = mw.Vocabulary([*(bytes([byte]) for byte in range(256)), None, *PAIRS], eos=[256])
GAPPY = mw.Vocabulary(
    [None, *(bytes([byte]) for byte in range(32, 127) if byte not in b"cu"), *PAIRS], eos=[0]
)


def on_a_small_stack(function):
    previous = threading.stack_size(SMALL_STACK)
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function).result()
    finally:
        threading.stack_size(previous)


@contextlib.contextmanager
def changed_limits(**changes):
    previous = mw.set_limits(**changes)
    try:
        yield
    finally:
        mw.set_limits(**previous)


def passing(limit):
    return pytest.raises(mw.LimitError, check=lambda error: error.limit == limit)


def outcome_of(case):
    return passing(case.limit) if case.limit else contextlib.nullcontext()


@pytest.mark.parametrize("name", CASES)
def test_a_hostile_case_works_or_names_its_limit(name):
    case = CASES[name]
    with outcome_of(case):
        assert on_a_small_stack(lambda: list(case.steps(BYTES, str.encode)))
    assert mw.Matcher(mw.Grammar.regex("ab?"), BYTES).validate(b"abb") == 2


@pytest.mark.parametrize("name", VOCABULARY_CASES)
def test_the_work_on_the_vocabulary_counts_against_a_step(name, llama3, llama3_encoding):
    case = VOCABULARY_CASES[name]
    with outcome_of(case):
        assert list(case.steps(llama3, llama3_encoding.encode))
    allowed = allowed_by(mw.Matcher(mw.Grammar.regex("ab?"), llama3), llama3)
    assert {llama3[token] for token in allowed} == {b"a", b"ab"}


def test_what_a_vocabulary_prepares_is_kept_outside_its_cache_budget(llama3, llama3_encoding):
    with changed_limits(vocabulary_cache=0):
        uncached = mw.Vocabulary.from_tiktoken(llama3_encoding, eos=llama3.eos)
    # Too little to walk the vocabulary, and enough to derive the mask from that of any string.
    with changed_limits(step_work=1000):
        grammar = mw.Grammar.json_schema({"type": "string", "minLength": 3})
    masks = [allowed_by(mw.Matcher(grammar, each, prefix='"'), each) for each in (uncached, llama3)]
    assert masks[0] == masks[1]


@pytest.mark.parametrize(
    ("limit", "value"), [("source_size", 10), ("nesting", 2), ("compile_work", 5), ("step_work", 0)]
)
def test_a_limit_holds_for_the_grammars_made_under_it(limit, value):
    source = 'root ::= ((("a" root "b")))?'
    earlier = mw.Grammar.gbnf(source)
    with changed_limits(**{limit: value}):
        with passing(limit):
            mw.Grammar.gbnf(source).matches("ab")
        assert earlier.matches("ab")
    assert mw.Grammar.gbnf(source).matches("ab")


def masks_along(make, max_tokens, masks):
    matcher = mw.Matcher(make(), BYTES, max_tokens=max_tokens)
    for step in range(12):
        masks.append(allowed := sorted(allowed_by(matcher, BYTES)))
        matcher.accept(allowed[step * 37 % len(allowed)])


@pytest.mark.parametrize("limit", ["compile_work", "step_work"])
@pytest.mark.parametrize("max_tokens", [None, 60])
@pytest.mark.parametrize("make", INTERRUPTED)
def test_wherever_the_work_runs_out_no_mask_is_wrong(make, max_tokens, limit):
    masks_along(make, max_tokens, expected := [])
    lengths = set()
    for value in sorted({round(1.1**power) + start for power in range(110) for start in (0, 1000)} | {10**6}):
        masks = []
        with changed_limits(**{limit: value}), contextlib.suppress(mw.LimitError):
            masks_along(make, max_tokens, masks)
        assert masks == expected[: len(masks)], value
        lengths.add(len(masks))
    assert {0, len(expected)} <= lengths


def until_it_works(call, failures):
    """A step keeps what it finished before its limit, so trying again mostly gets it further."""
    for _ in range(300):
        try:
            return call()
        except mw.LimitError:
            failures.append(call)
    return call()


@pytest.mark.parametrize("make", INTERRUPTED)
def test_a_step_that_passed_its_limit_leaves_nothing_wrong_behind(make):
    def walk(grammar, vocabulary, max_tokens, masks, failures):
        matcher = until_it_works(lambda: mw.Matcher(grammar, vocabulary, max_tokens=max_tokens), failures)
        for step in range(40):
            masks.append(allowed := sorted(until_it_works(lambda: allowed_by(matcher, vocabulary), failures)))
            assert until_it_works(
                functools.partial(matcher.accept, allowed[step * 37 % len(allowed)]), failures
            )
            if matcher.finished:
                matcher.reset()

    recoveries = 0
    for setting in [(BYTES, None), (PIECES, None), (PIECES, 60), (PIECES, 1000), (GAPPY, 60)]:
        walk(make(), *setting, expected := [], [])
        for value in sorted({round(1.2**power) for power in range(12, 50)}):
            masks, failures = [], []
            with changed_limits(step_work=value), contextlib.suppress(mw.LimitError):
                walk(make(), *setting, masks, failures)
            assert masks == expected[: len(masks)], value
            recoveries += bool(masks and failures)
    assert recoveries


def test_one_matchers_error_makes_no_other_read_its_text_again():
    grammar = mw.Grammar.gbnf(CUBIC, limits=mw.Limits(step_work=5000))
    offender, sibling = mw.Matcher(grammar, BYTES), None
    with passing("step_work"):
        while offender.accept(ord("a")):
            sibling = offender.fork()
    # A replay of this text would pass the allowance of one call.
    sibling.rollback(1)
    assert sibling.accept(ord("a"))


def test_given_limits_stay_with_a_grammar_and_its_compositions():
    limits = mw.Limits(nesting=2000)
    assert limits == pickle.loads(pickle.dumps(limits)) != mw.Limits()
    with pytest.raises(dataclasses.FrozenInstanceError):
        limits.nesting = 1
    deep = "(" * 1500 + "a" + ")" * 1500
    with passing("nesting"):
        mw.Grammar.regex(deep)
    composed = pickle.loads(pickle.dumps(mw.Grammar.regex(deep, limits=limits) + "b"))
    assert (composed.limits, composed.matches("ab")) == (limits, True)


def test_a_composition_has_the_limits_of_its_making():
    with changed_limits(source_size=3):
        composed = mw.select(["long enough"])
    with passing("source_size"):
        composed.matches("")


def test_a_call_of_many_steps_is_bounded_as_a_whole():
    with changed_limits(step_work=5000):
        grammar, fresh = mw.Grammar.gbnf(CUBIC), mw.Grammar.gbnf(CUBIC)
    matcher, accepted = mw.Matcher(grammar, BYTES), 0
    with contextlib.suppress(mw.LimitError):
        while matcher.accept(ord("a")):
            accepted += 1
    # Each of these steps has kept within the limit.
    text = "a" * (accepted - 1)
    for call in (grammar.matches, lambda text: mw.Matcher(fresh, BYTES, prefix=text)):
        with passing("step_work"):
            call(text)
    matcher.rollback(accepted - 5)
    assert matcher.validate(b"bbbbb") == 4


@pytest.mark.parametrize(
    ("changes", "error"),
    [({"states": 1}, TypeError), ({"step_work": -1}, ValueError), ({"step_work": 1.5}, ValueError)],
)
def test_a_wrong_limit_changes_none(changes, error):
    before = mw.set_limits()
    with pytest.raises(error, match=next(iter(changes))):
        mw.set_limits(nesting=3, **changes)
    assert mw.set_limits() == before


@pytest.mark.parametrize("token", [-1, 257, 2**32, 2**70])
def test_a_token_outside_the_vocabulary_changes_nothing(token):
    matcher = mw.Matcher(mw.Grammar.regex("ab"), BYTES)
    with pytest.raises(ValueError, match="outside the vocabulary"):
        matcher.accept(token)
    with pytest.raises(ValueError, match="outside the vocabulary"):
        matcher.validate([ord("a"), token])
    assert matcher.validate([*b"ab", 256]) == 3


def compile_until_a_signal(handler):
    """Unless the handler stops it, the compile ends much later, with a `LimitError`."""
    previous = signal.signal(signal.SIGVTALRM, handler)
    try:
        with changed_limits(compile_work=200_000_000):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            mw.Grammar.regex(ENDLESS)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@pytest.mark.skipif(os.name == "nt", reason="needs setitimer")
def test_ctrl_c_stops_a_compile():
    with pytest.raises(KeyboardInterrupt) as raised:
        compile_until_a_signal(signal.default_int_handler)
    assert raised.value.__context__ is None
    assert mw.Grammar.regex("[ab]*a[ab]{8}(?<=ab)").matches("a" * 8 + "b")


@pytest.mark.skipif(os.name == "nt", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_signal_handler_may_compile_and_fork_during_a_compile():
    def handler(_signal, _frame):
        if not (child := os.fork()):
            os._exit(7 if mw.Grammar.regex("a+").matches("aa") else 1)
        raise TimeoutError(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

    with pytest.raises(TimeoutError, match="7"):
        compile_until_a_signal(handler)
