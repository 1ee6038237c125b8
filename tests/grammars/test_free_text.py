"""`text`, `gen` and `reasoning`."""

import random
import re

import pytest

import maskwright as mw
from support.composition_oracle import BYTES, allowed, body_before_first_stop, fed, texts, vocabulary_of

LETTER = mw.select(["A", "B", "C", "D"])


def phrases(rng, most):
    return ["".join(rng.choices("ab", k=rng.randint(1, 4))) for _ in range(rng.randint(1, most))]


def test_text_ends_at_its_first_marker():
    rng = random.Random(0)
    for _ in range(60):
        markers, banned = phrases(rng, 3), phrases(rng, 2)[1:]
        grammar = mw.text(until=markers, without=banned)
        for text in texts("abé", 6):
            body = body_before_first_stop(text, "|".join(markers))
            expected = body is not None and not any(phrase in body for phrase in banned)
            assert grammar.matches(text) == expected, (markers, banned, text)


@pytest.mark.parametrize("regex", [None, "c*a?", "[ab]{2,3}c?", "(ca|cb)*"])
@pytest.mark.parametrize("stop_regex", ["aa", "a+b", "ab?a", "b|aab", "a[bc]*a", "(ab)+c", "[ab]{3}"])
def test_gen_captures_what_comes_before_its_first_stop(regex, stop_regex):
    grammar = mw.gen("body", regex=regex, stop="cbc", stop_regex=stop_regex)
    for text in texts("abc", 6):
        body = body_before_first_stop(text, f"{stop_regex}|cbc")
        expected = body is not None and bool(re.fullmatch(regex or ".*", body))
        assert grammar.matches(text) == expected, text
        if expected:
            assert fed(grammar, text).captures == {"body": body}


def test_text_without_a_marker_only_avoids_its_phrases():
    grammar = mw.text(without=["aba", "bb"])
    assert all(grammar.matches(text) == ("aba" not in text and "bb" not in text) for text in texts("ab", 7))


@pytest.mark.parametrize("written", ["", "So FINAL", "FINAL FINAL_ANSWER", "x FINAL_ANSWER:"])
def test_masks_end_at_the_marker_however_tokens_split_it(written, llama3, llama3_encoding):
    marker = b"FINAL_ANSWER: "

    def is_viable(text):
        body, found, rest = text.partition(marker)
        try:
            body.decode()
        except UnicodeDecodeError as error:
            return error.reason == "unexpected end of data"
        return not found or rest in (b"", b"A", b"B", b"C", b"D")

    matcher = fed(
        mw.text(until=marker.decode(), max_tokens=200) + LETTER, llama3_encoding.encode(written), llama3
    )
    spellings = ((token, llama3[token]) for token in range(len(llama3)))
    expected = {token for token, spelling in spellings if spelling and is_viable(written.encode() + spelling)}
    assert allowed(matcher, llama3) == expected


def walk(grammar, vocabulary, rng, most=60):
    """A matcher after random allowed tokens, and those tokens."""
    matcher, tokens = mw.Matcher(grammar, vocabulary), []
    while not matcher.finished:
        assert len(tokens) < most
        tokens.append(rng.choice(sorted(allowed(matcher, vocabulary))))
        assert matcher.accept(tokens[-1])
    return matcher, tokens


@pytest.mark.parametrize("limit", [0, 1, 5])
def test_text_steers_to_its_marker_at_its_limit(limit, llama3):
    grammar = mw.text(until="FINAL_ANSWER: ", max_tokens=limit) + LETTER
    rng = random.Random(limit)
    for _ in range(4):
        _, tokens = walk(grammar, llama3, rng)
        body = re.fullmatch("(?s)(.*)FINAL_ANSWER: [A-D]", llama3.decode(tokens))[1]
        assert "FINAL_ANSWER: " not in body
        assert llama3.decode(tokens[:limit]).startswith(body)


def test_gen_satisfies_its_regex_within_its_limit():
    vocabulary = vocabulary_of("12", "345", "-6", "7,")
    grammar = mw.gen("code", regex=r"\d+-\d+", stop=",", max_tokens=4)
    rng = random.Random(0)
    for _ in range(100):
        matcher, tokens = walk(grammar, vocabulary, rng)
        assert re.fullmatch(r"\d+-\d+", matcher.captures["code"])
        assert vocabulary.decode(tokens[:4]).startswith(matcher.captures["code"])


def test_matches_and_prefix_ignore_a_limit():
    grammar = mw.gen("x", stop=".", max_tokens=1)
    assert grammar.matches("many tokens.")
    matcher = mw.Matcher(grammar, BYTES, prefix="many token")
    assert matcher.validate(b"ss.") == 1
    assert matcher.validate(b"s.") == 2


AS_CONTROLS = vocabulary_of(controls=["<think>", "</think>"])
AS_WORDS = vocabulary_of("<think>", "</think>")


@pytest.mark.parametrize("vocabulary", [AS_CONTROLS, AS_WORDS])
def test_a_draft_may_cross_the_end_of_reasoning(vocabulary):
    matcher = mw.Matcher(mw.reasoning(mw.capture(LETTER, "letter")), vocabulary)
    assert matcher.validate([256, *b"hm", 257, *b"E"]) == 4
    draft = [256, *b"hm", 257, *b"B", *vocabulary.eos]
    assert all(map(matcher.accept, draft))
    assert matcher.captures == {"letter": "B"}
    matcher.rollback(3)
    assert matcher.validate(b"Either") == 6


def test_one_grammar_resolves_its_markers_for_each_vocabulary():
    grammar = mw.reasoning(LETTER)
    spelt = b"<think>hm</think>A"
    assert mw.Matcher(grammar, AS_CONTROLS).validate(spelt) == 0
    assert mw.Matcher(grammar, BYTES).validate(spelt) == len(spelt)
    assert grammar.matches(spelt.decode())
    assert allowed(mw.Matcher(grammar, AS_CONTROLS), AS_CONTROLS) == {256}


def test_thought_does_not_spell_a_marker_that_is_a_control_token():
    matcher = fed(mw.reasoning(LETTER, open=None), "hm</think", AS_CONTROLS)
    assert {ord(">"), 256, 257} & allowed(matcher, AS_CONTROLS) == {257}


def test_a_marker_may_mix_text_and_control_tokens():
    grammar = mw.reasoning(LETTER, open="<think>\n", close="\n</think>\n\n")
    assert fed(grammar, [256, *b"\nhm\n\n", 257, *b"\n\nA"], AS_CONTROLS).can_end
    assert 257 not in allowed(fed(grammar, [256, *b"\nhm"], AS_CONTROLS), AS_CONTROLS)


def test_reasoning_steers_to_its_control_token():
    matcher = fed(mw.reasoning(LETTER, max_tokens=2), [256, *b"hm"], AS_CONTROLS)
    assert allowed(matcher, AS_CONTROLS) == {257}


@pytest.mark.parametrize("vocabulary", [AS_CONTROLS, AS_WORDS])
def test_a_prefix_may_hold_markers(vocabulary):
    matcher = mw.Matcher(mw.reasoning(mw.gen("answer")), vocabulary, prefix="<think>é</think>Yes</think>")
    assert matcher.accept(ord("!"))
    assert matcher.captures == {"answer": "Yes</think>!"}
    with pytest.raises(mw.GrammarError, match="index 16, with 'E'"):
        mw.Matcher(mw.reasoning(LETTER), vocabulary, prefix="<think>é</think>E")


def test_unbounded_free_text_before_a_required_part_gets_a_warning():
    (warning,) = (mw.capture(mw.text(until="ANSWER:"), "work") + mw.optional(" ") + LETTER).warnings
    assert re.match(
        r"test_free_text.py, line \d+: text\(until='ANSWER:'\): unbounded.*max_tokens", str(warning)
    )
    assert len(mw.reasoning(LETTER).warnings) == 1


@pytest.mark.parametrize(
    "grammar",
    [
        mw.text(until="ANSWER:", max_tokens=50) + LETTER,
        mw.reasoning(mw.text(), max_tokens=50),
        LETTER + mw.gen(stop="\n"),
        mw.gen(stop="\n") + mw.optional(LETTER) + "",
        mw.gen(regex="[0-9]+", stop=",") + LETTER,
    ],
)
def test_other_free_text_gets_none(grammar):
    assert grammar.warnings == []


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: mw.text(until=""), mw.GrammarError, "until cannot be the empty text"),
        (lambda: mw.text(until=LETTER), TypeError, "until must be a str"),
        (lambda: mw.text(max_tokens=-1), mw.GrammarError, "max_tokens must be from 0"),
        (lambda: mw.gen(regex="("), mw.GrammarError, "column 1"),
        (lambda: mw.gen(stop_regex=r"\n*"), mw.GrammarError, "stop_regex matches the empty text"),
        (lambda: mw.gen(regex="a,b", stop=","), mw.GrammarError, "matches nothing"),
        (lambda: mw.gen(list_append=True), mw.GrammarError, "needs a name"),
        (lambda: mw.gen(tools=[print]), TypeError, "made with Tool"),
        (lambda: mw.Tool("call", "print"), TypeError, "callable"),
        (lambda: mw.reasoning(LETTER, close=""), mw.GrammarError, "close cannot be the empty text"),
    ],
)
def test_a_wrong_argument_fails_at_its_call(call, error, words):
    with pytest.raises(error, match=words):
        call()
