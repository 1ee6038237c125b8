import copy
from random import Random

import numpy as np
import pytest

import maskwright as mw
from support.walks import allowed, at_random, walk

A, B, AB, C, STOP, EOS, OTHER_EOS = range(7)


@pytest.fixture
def toy():
    tokens = [b"a", b"b", b"ab", b"c", None, None, None]
    return mw.Vocabulary(tokens, eos=[EOS, OTHER_EOS], special={"<stop>": STOP})


def test_a_finished_matcher_offers_only_eos_and_takes_nothing(toy):
    matcher = mw.Matcher(mw.Grammar.regex("a+"), toy)
    assert (matcher.accept(EOS), matcher.accept(A), matcher.can_end) == (False, True, True)
    assert (matcher.accept(EOS), matcher.finished, matcher.can_end) == (True, True, False)
    assert allowed(matcher, toy).tolist() == [EOS, OTHER_EOS]
    assert not matcher.accept(A)
    matcher.rollback(1)
    assert allowed(matcher, toy).tolist() == [A, EOS, OTHER_EOS]


def test_copies_are_independent(toy):
    matcher = mw.Matcher(mw.Grammar.regex("ab|c"), toy)
    for other in (matcher.fork(), copy.copy(matcher), copy.deepcopy(matcher)):
        assert other.accept(C)
        assert matcher.validate([A, B, EOS]) == 3


def test_forks_and_rollbacks_of_long_texts_keep_their_own_tokens(toy):
    random = Random(0)
    branches = [(mw.Matcher(mw.capture(mw.Grammar.regex("(ab|c)*"), "text"), toy), [])]
    for _ in range(1000):
        matcher, written = random.choice(branches)
        match random.choice(["accept", "rollback", "fork"]):
            case "accept":
                for _ in range(random.choice([1, 3, 40])):
                    written.append(B if written[-1:] == [A] else random.choice([A, AB, C]))
                    assert matcher.accept(written[-1])
            case "rollback":
                kept = max(0, len(written) - random.choice([1, 2, 35]))
                matcher.rollback(len(written) - kept)
                del written[kept:]
            case "fork":
                branches = [*branches[-3:], (matcher.fork(), written.copy())]
        for matcher, written in branches:
            assert matcher.can_end == (written[-1:] != [A])
            if matcher.can_end:
                assert matcher.captures == {"text": toy.decode(written)}


def test_a_prefix_is_text_already_written(toy):
    grammar = mw.Grammar.regex("é(ab)+c")
    matcher = mw.Matcher(grammar, toy, prefix="éa")
    assert matcher.validate([B, AB, C, EOS]) == 4
    matcher.accept(B)
    matcher.reset()
    assert allowed(matcher, toy).tolist() == [B]
    with pytest.raises(mw.GrammarError, match="at index 2, with 'c'"):
        mw.Matcher(grammar, toy, prefix="éac")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m.accept(7), ValueError, "token 7 is outside the vocabulary of 7"),
        (lambda m: m.accept(-1), ValueError, "token -1 is outside"),
        (lambda m: m.accept(2**70), ValueError, "is outside"),
        (lambda m: m.accept("a"), TypeError, "integer"),
        (lambda m: m.validate([B, 99]), ValueError, "token 99 is outside"),
        (lambda m: m.rollback(2), ValueError, "only 1 were accepted"),
        (lambda m: m.rollback(-1), ValueError, "cannot roll back -1"),
    ],
)
def test_a_wrong_argument_changes_nothing(toy, call, error, message):
    matcher = mw.Matcher(mw.Grammar.regex("abc"), toy)
    matcher.accept(np.int64(A))
    with pytest.raises(error, match=message):
        call(matcher)
    assert allowed(matcher, toy).tolist() == [B]


def test_arguments_of_the_wrong_type_are_named(toy):
    with pytest.raises(TypeError, match=r"grammar must be a maskwright\.Grammar, not str"):
        mw.Matcher("a", toy)
    with pytest.raises(TypeError, match=r"vocabulary must be a maskwright\.Vocabulary, not list"):
        mw.Matcher(mw.Grammar.regex("a"), [b"a"])


def test_a_named_eos_is_the_only_ending(toy):
    matcher = mw.Matcher(mw.Grammar.gbnf(f'root ::= "a" <stop> <[{OTHER_EOS}]>'), toy, max_tokens=3)
    assert walk(matcher, toy, at_random(0)) == [A, STOP, OTHER_EOS]
    matcher.rollback(1)
    assert matcher.can_end
    assert not matcher.accept(EOS)


@pytest.mark.parametrize(
    ("source", "message"),
    [("<other>", "does not have"), ("<[7]>", "does not have"), (f'<[{EOS}]> "a"', "ends generation")],
)
def test_a_named_token_that_cannot_serve_is_refused(toy, source, message):
    with pytest.raises(mw.VocabularyError, match=message):
        mw.Matcher(mw.Grammar.gbnf(f"root ::= {source}"), toy)


def test_tokens_that_would_strand_the_text_are_masked():
    vocabulary = mw.Vocabulary([b"ab", b"c", b"a", b"bcd", None], eos=[4])
    assert allowed(mw.Matcher(mw.Grammar.regex("abcd|ad"), vocabulary), vocabulary).tolist() == [2]
    with pytest.raises(mw.VocabularyError, match="no token for 'b'"):
        mw.Matcher(mw.Grammar.regex("b"), vocabulary)


@pytest.mark.parametrize(
    ("pattern", "written", "forced"),
    [
        (r"The answer is [0-9]", "", ["The", " answer", " is", " "]),
        (r"The order(Id)? is", "", ["The"]),
        (r"see http:(//)?x", "", ["see", " http"]),
        (r"(Hello|Hi) there, 海", "Hello", [" there", ",", " 海"]),
        (r"yes|no", "", []),
        (r"done!?", "done", []),
    ],
)
def test_forced_tokens_hold_back_what_a_longer_token_could_span(
    llama3, llama3_encoding, pattern, written, forced
):
    matcher = mw.Matcher(mw.Grammar.regex(pattern), llama3)
    assert all(map(matcher.accept, llama3_encoding.encode(written)))
    assert [llama3.decode([token]) for token in matcher.forced_tokens()] == forced


def test_no_token_is_forced_without_a_tokenizer(toy):
    assert mw.Matcher(mw.Grammar.regex("abc"), toy).forced_tokens() == []


def test_a_long_history_is_dropped_without_recursion(toy):
    matcher = mw.Matcher(mw.Grammar.gbnf('root ::= "a" root | "b"'), toy)
    assert matcher.validate([A] * 300_000) == 300_000
