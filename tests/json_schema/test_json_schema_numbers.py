"""Bounds and steps against exact arithmetic, in every spelling; and the option `bounded`."""

import json
import math
import random
import sys
from decimal import Decimal
from fractions import Fraction

import pytest

import maskwright as mw
from support.schema_oracle import walk
from support.texts import BYTES, allowed

BOUNDS = ["0", "1", "-1", "0.025", "300", "-7.5", "1e-7", "9.99e11", "-1e20", "12345.678", "1e-60"]
STEPS = ["1", "0.01", "0.25", "3", "7e-9", "1000", "0.0625", "86400000", "1024", "0.123456789"]
HOLDS = {
    "minimum": lambda value, bound: value >= bound,
    "maximum": lambda value, bound: value <= bound,
    "exclusiveMinimum": lambda value, bound: value > bound,
    "exclusiveMaximum": lambda value, bound: value < bound,
    "multipleOf": lambda value, step: value % step == 0,
}


def random_keywords(choices):
    names = choices.sample(list(HOLDS), choices.randint(1, 3))
    return {name: Decimal(choices.choice(STEPS if name == "multipleOf" else BOUNDS)) for name in names}


def satisfies(text, keywords):
    return all(HOLDS[name](Fraction(text), Fraction(given)) for name, given in keywords.items())


def values_near(keywords, choices):
    for given in [*keywords.values(), *map(Decimal, choices.sample(BOUNDS + STEPS, 4))]:
        for factor in ["1", "-1", "10", "0.1", "3", "1.000001", "0.999999", "1e20", "0.5"]:
            yield (given * Decimal(factor)).normalize() + 0


@pytest.mark.parametrize("kind", ["number", "integer"])
def test_ranges_agree_with_exact_arithmetic(kind):
    choices, taken = random.Random(0), 0
    for _ in range(50):
        keywords = random_keywords(choices)
        values = [
            value for value in values_near(keywords, choices) if kind == "number" or value == int(value)
        ]
        texts = [f"{value:f}" for value in values]
        if kind == "number":
            texts += [f"{value.normalize():{form}}" for value in values if value for form in "eE"]
        try:
            grammar = mw.Grammar.json_schema({"type": kind, **keywords})
        except mw.GrammarError:
            assert not any(satisfies(text, keywords) for text in texts), keywords
            continue
        for text in texts:
            assert grammar.matches(text) == satisfies(text, keywords), (keywords, text)
            taken += grammar.matches(text)
        text = walk(grammar, choices, steps=70, max_tokens=70)
        # Only a number whose sign decides may have an exponent too long to work out.
        assert len(text.lower().partition("e")[2]) > 5 or satisfies(text, keywords), (keywords, text)
    assert taken > 200


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"minimum": 0}, "1e-05 0e0 1234.5e99999", "-1e-05 -0"),
        ({"exclusiveMinimum": 0}, "200e9 0.5e-3 1E+005", "0e5 0.0e1"),
        ({"minimum": 1000}, "25e6 1e3", "25e1 0.5e3 9.99e2"),
        ({"multipleOf": 7, "maximum": 1e40}, f"7e39 {7 * 10**39} -14", f"7e40 {14 * 10**39} 1e39"),
        ({"enum": [0.001, 1e16, 1e-7]}, "1e-3 1e-03 0.001 1e+16 1e16 1e-7 1e-07", "1e-4"),
        ({"not": {"const": 2.5e-5}}, "2.6e-05 2.5e-04", "2.5e-05 2.50E-5 25e-6 0.000025"),
        ({"not": {"type": "integer"}}, "1e-05 1.5", "1e5 10e-1"),
        ({"not": {"multipleOf": 0.5}}, "0.25", "1.5 -0 1e3"),
        ({"type": "array", "uniqueItems": True}, "[1,1e-05,2e-05]", "[1e-05,0.00001] [0.00001,1.0e-5]"),
    ],
)
def test_exponents(schema, valid, invalid):
    grammar = mw.Grammar.json_schema(schema)
    assert [text for text in f"{valid} {invalid}".split() if grammar.matches(text)] == valid.split()


@pytest.mark.parametrize("kind", ["integer", "number"])
@pytest.mark.parametrize("bounds", [{}, {"minimum": 1}, {"minimum": 10**12, "maximum": 10**15}])
def test_a_budget_finishes_a_large_step_with_little_work(kind, bounds):
    schema = {"type": kind, "multipleOf": 86400000, **bounds}
    grammar = mw.Grammar.json_schema(schema, limits=mw.Limits(step_work=1_000_000))
    choices = random.Random(0)
    for max_tokens in (16, 4096):
        matcher = mw.Matcher(grammar, BYTES, max_tokens=max_tokens)
        assert all(allowed(matcher, BYTES) and matcher.accept(byte) for byte in b"1728000000000")
    for _ in range(5):
        assert Fraction(walk(grammar, choices, steps=16, max_tokens=16)) % 86400000 == 0


def test_bounded_numbers_are_those_that_python_holds():
    number, integer = (mw.Grammar.json_schema({"type": kind}, bounded=True) for kind in ["number", "integer"])
    floats = [sys.float_info.max, -sys.float_info.max, 5e-324, -0.0, 0.1 + 0.2, 1.2345678901234567e-4]
    assert all(number.matches(text) for text in [*map(json.dumps, floats), "9" * 308, "200e9", "0.0e+00"])
    too_long = ["9" * 400, "9e999", "1.8e308", "-1.8e308", "18e307", "0." + "3" * 400]
    assert not any(map(number.matches, too_long))
    assert all(map(mw.Grammar.json_schema({"type": "number"}).matches, too_long))
    assert integer.matches("-" + "9" * 4300)
    assert not integer.matches("9" * 4301)


def test_bounded_numbers_keep_to_their_bounds_as_floats():
    schema = {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}
    exact, bounded = (mw.Grammar.json_schema(schema, bounded=flag) for flag in (False, True))
    for text in ["0.99999999999999999", "9.9999999999999999e-1", "1e-400"]:
        assert (exact.matches(text), bounded.matches(text)) == (True, False)
    assert all(bounded.matches(repr(value)) for value in [math.nextafter(1, 0), 5e-324])


@pytest.mark.parametrize(("opener", "closer"), [("[", "]"), ('{"a":', "}")])
def test_bounded_nesting(opener, closer):
    grammar = mw.Grammar.json_schema(True, bounded=True)
    assert grammar.matches(opener * 200 + "1" + closer * 200)
    assert not grammar.matches(opener * 201 + "1" + closer * 201)


def test_bounded_nesting_leaves_room_for_what_is_required():
    leaf = {"type": "array", "items": {"type": "array"}, "minItems": 1}
    schema = {
        "type": "object",
        "properties": {"next": {"$ref": "#"}, "leaf": leaf},
        "required": ["leaf"],
        "additionalProperties": False,
    }
    grammar = mw.Grammar.json_schema(schema, bounded=True)
    for depth, letters in [(196, b"ln"), (197, b"l")]:
        assert bytes(allowed(mw.Matcher(grammar, BYTES, prefix='{"next":' * depth + '{"'), BYTES)) == letters
