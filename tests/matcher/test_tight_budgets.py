"""A budget takes nothing from a text that fits, and still makes any sampler finish."""

import itertools
import json

import jsonschema
import numpy as np
import pytest

import maskwright as mw
from support.texts import BYTES
from support.walks import allowed, at_random, by_length, fewest_tokens, walk

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
WORDS = [
    f"{a}{b}" for a, b in itertools.product(["sun", "moon", "star", "rain", "snow"], ["set", "fall", "light"])
]
NAMES = [f"{word}{number}" for number in range(7) for word in WORDS]


def unique(items, least=0):
    return {"type": "array", "items": items, "uniqueItems": True, "minItems": least}


def record(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


# Each schema with a value of it.
CASES = {
    "a required key last": (
        {"properties": {"name": STRING, "city": STRING}, "required": ["name"]},
        {"city": "Oslo", "name": "Ann"},
    ),
    "an undeclared key first": (
        {"type": "object", "required": ["name", "age"]},
        {"x": 1, "age": 2, "name": 3},
    ),
    "unique strings": (unique(STRING, 10), list("abcdefghij")),
    "unique integers": (unique(INTEGER, 12), list(range(12))),
    "unique pairs": (unique({"type": "array", "items": INTEGER, "minItems": 2}, 3), [[0, 0], [0, 1], [1, 0]]),
    "unique records": (
        unique(record(id=INTEGER, name=STRING), 3),
        [{"id": 1, "name": name} for name in "abc"],
    ),
    "unique lists": (unique(unique(STRING, 2), 3), [["a", "b"], ["b", "a"], ["a", "c"]]),
    "unique records that end in a list": (
        unique(
            record(id=INTEGER, parts={"type": "array", "items": record(**dict.fromkeys(WORDS[:4], STRING))}),
            3,
        ),
        [{"id": number, "parts": []} for number in range(4)],
    ),
    "look-aheads": (
        {**STRING, "pattern": "".join(f"(?=.*{word})" for word in WORDS[:8])},
        ", ".join(WORDS[:8]),
    ),
    "look-aheads before a fixed start": (
        {**STRING, "pattern": r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*!)\d{3}-"},
        "the code is 123-a, or B!",
    ),
    "a map": ({"type": "object", "minProperties": 5}, dict.fromkeys("abcde", 1)),
    "ten of many properties": (
        {
            "type": "object",
            "properties": dict.fromkeys(NAMES, STRING),
            "minProperties": 10,
            "additionalProperties": False,
        },
        dict.fromkeys(NAMES[40:50], "x"),
    ),
    "mentions": ({**STRING, "allOf": [{"pattern": word} for word in WORDS[:10]]}, ", ".join(WORDS[:10])),
    "contains": ({"type": "array", "allOf": [{"contains": {"const": word}} for word in WORDS]}, WORDS),
    "a long step": ({**INTEGER, "multipleOf": 86_400_000, "minimum": 1}, 172_800_000),
    "a long minimum": ({**STRING, "minLength": 140}, "so it goes, " * 12),
    "a minimum of more bytes than the budget has tokens": (
        {**STRING, "minLength": 1000},
        "so it goes, " * 84,
    ),
    "a long minimum of letters": ({**STRING, "pattern": "^[é-ü]{200,}$"}, "é" * 200),
}


def grammar_of(name):
    return mw.Grammar.json_schema(CASES[name][0], key_order="any")


def mostly_short(vocabulary, seed):
    """Short tokens make the short values, which an ending wants for itself."""
    random, lengths = (
        np.random.default_rng(seed),
        np.array([len(vocabulary[t] or b"") for t in range(len(vocabulary))]),
    )
    return lambda options: random.choice(
        options[lengths[options] <= max(random.integers(4), lengths[options].min())]
    )


@pytest.mark.parametrize("spare", [0, 4096])
@pytest.mark.parametrize("name", CASES)
def test_a_text_that_fits_is_left_alone(llama3, llama3_encoding, name, spare):
    tokens = [*llama3_encoding.encode(json.dumps(CASES[name][1])), *llama3.eos]
    matcher = mw.Matcher(grammar_of(name), llama3, max_tokens=len(tokens) + spare)
    assert matcher.validate(tokens) == len(tokens)


@pytest.mark.parametrize("name", CASES)
def test_hostile_samplers_finish(llama3, name):
    grammar = grammar_of(name)
    needed = fewest_tokens(grammar, llama3)
    samplers = [at_random(0), mostly_short(llama3, 1), by_length(llama3, np.argmin)]
    for spare, choose in zip([0, 2, 5], samplers, strict=True):
        budget = needed + spare
        tokens = walk(mw.Matcher(grammar, llama3, max_tokens=budget), llama3, choose, most=budget)
        jsonschema.validate(json.loads(llama3.decode(tokens)), CASES[name][0])


@pytest.mark.parametrize("budget", range(2, 14))
@pytest.mark.parametrize("pattern", [r'"([a-c]|\\u00[0-9]{2})*"', "(ab|c){2,}é", "a{3}(bc)+|c{9}"])
def test_the_mask_is_that_of_a_search_over_all_tokens(pattern, budget):
    vocabulary = mw.Vocabulary([*(bytes([byte]) for byte in range(256)), None], eos=256)
    grammar = mw.Grammar.regex(pattern)

    def can_finish(matcher, left):
        return matcher.can_end or (
            left > 0 and any(can_finish(each, left - 1) for each in onward(matcher).values())
        )

    def onward(matcher):
        forks = {
            token: matcher.fork() for token in allowed(matcher, vocabulary) if token in [*b'ac"\\u0b\xc3\xa9']
        }
        return {token: fork for token, fork in forks.items() if fork.accept(token)}

    plain, random = mw.Matcher(grammar, vocabulary), np.random.default_rng(budget)
    if not can_finish(plain, min(budget - 1, 6)):
        with pytest.raises(mw.BudgetError):
            mw.Matcher(grammar, vocabulary, max_tokens=budget)
        return
    steered = mw.Matcher(grammar, vocabulary, max_tokens=budget)
    for left in range(budget - 2, -1, -1):
        # No state of these patterns is more than six bytes from an end, but for those in `c{9}`.
        fitting = [token for token, after in onward(plain).items() if can_finish(after, min(left, 8))]
        assert [token for token in allowed(steered, vocabulary) if token in onward(plain)] == fitting
        if not fitting:
            break
        token = random.choice(fitting)
        assert (plain.accept(token), steered.accept(token)) == (True, True)
    assert steered.can_end


@pytest.mark.parametrize(("reserve", "left"), [(None, 8), (30, 30), (500, 59)])
def test_a_thought_leaves_the_reserve_to_the_answer(reserve, left):
    grammar = mw.reasoning(mw.Grammar.regex("[0-9]*"), open=None, reserve=reserve)
    matcher = mw.Matcher(grammar, BYTES, max_tokens=60)
    thought = matcher.validate(b"x" * 60)
    assert 59 - thought == left
    assert matcher.validate(b"x" * thought + b"</think>" + b"1" * 60) == 59
