"""A budget holds where values must differ, though the first of them may be far shorter than the others."""

import json
from random import Random

import jsonschema
import numpy as np
import pytest
from hypothesis import assume, given, note

import maskwright as mw
from support.harness import examples, seeds
from support.walks import fewest_tokens, walk

EOS = 256
PIECES = (
    r"""{" ": "," "} },{" }] [{ [] {} ], ],[ ":" ":[ ":{" "] [" 0, 0} 10 11 aa ab a" a", null true "": "a"""
)
VOCABULARY = mw.Vocabulary(
    [*(bytes([byte]) for byte in range(256)), None, *PIECES.encode().split()], eos=[EOS]
)
LONG = "a-word-that-takes-many-tokens"
INTEGER = {"type": "integer"}
LOPSIDED = "^(a|b[a-c]{29})$"
SCALARS = [
    INTEGER,
    {"type": "string"},
    {"type": "boolean"},
    {"type": "null"},
    {"type": "string", "pattern": LOPSIDED},
    {"enum": ["a", LONG]},
    {"enum": ["a", *(f"{LONG}{number}" for number in range(20))]},
    {"anyOf": [{"const": 0}, {**INTEGER, "minimum": 10**25}]},
]


def some_schema(random, depth):
    kind = random.randrange(6) if depth else 0
    if kind == 1:
        return {"anyOf": [some_schema(random, depth - 1) for _ in range(2)]}
    if kind == 2:
        sizes = random.choice([{}, {"minItems": 1}, {"minItems": 2}, {"maxItems": 2}])
        items = some_schema(random, depth - 1)
        return {"type": "array", "items": items, "uniqueItems": random.random() < 0.5, **sizes}
    if kind == 3:
        names = random.choice([{}, {"propertyNames": {"pattern": LOPSIDED}}])
        sizes = random.choice([{}, {"minProperties": 2}, {"maxProperties": 1}])
        return {"type": "object", "additionalProperties": some_schema(random, depth - 1), **names, **sizes}
    if kind > 3:
        keys = random.sample(["a", "b", LONG], random.randint(1, 3))
        conditions = [{"minProperties": 1}, {"maxProperties": 2}, {"dependentRequired": {keys[0]: keys[1:]}}]
        return {
            "type": "object",
            "properties": {key: some_schema(random, depth - 1) for key in keys},
            "required": [key for key in keys if random.random() < 0.5],
            "additionalProperties": random.random() < 0.5,
            **random.choice([{}, {}, *conditions]),
        }
    return random.choice(SCALARS)


def repetitive(random):
    """A sampler with a few favourites, which writes the values that an ending wants for itself."""
    favourites = [*b'"a0,:{}[tn', *range(EOS + 1, len(VOCABULARY))]
    favourites = np.array(random.sample(favourites, len(favourites) * 3 // 4))

    def choose(options):
        liked = options[np.isin(options, favourites)]
        return random.choice(liked if len(liked) and random.random() < 0.97 else options)

    return choose


@examples(300)
@given(seed=seeds)
def test_any_sampler_finishes_a_unique_array(seed):
    random = Random(seed)
    least = random.choice([0, 2, 3, 4])
    schema = {"type": "array", "items": some_schema(random, 2), "uniqueItems": True, "minItems": least}
    note(json.dumps(schema))
    try:
        order = random.choice(["declared", "any"])
        grammar = mw.Grammar.json_schema(schema, key_order=order, whitespace="compact")
    except mw.GrammarError:
        assume(False)
    budget = fewest_tokens(grammar, VOCABULARY) + random.choice([0, 3, 20, 100, 250])
    tokens = walk(
        mw.Matcher(grammar, VOCABULARY, max_tokens=budget), VOCABULARY, repetitive(random), most=budget
    )
    jsonschema.validate(json.loads(VOCABULARY.decode(tokens)), schema)


@pytest.mark.parametrize(
    ("item", "value"),
    [
        (
            {"type": "object", "properties": {"id": INTEGER}, "required": ["id"]},
            lambda number: {"id": number},
        ),
        (
            {"type": "object", "properties": {"id": INTEGER}, "minProperties": 1},
            lambda number: {"id": number},
        ),
        ({"type": "object"}, lambda number: {"a": number}),
    ],
)
def test_objects_differ_by_a_value_before_they_take_more_members(llama3, llama3_encoding, item, value):
    grammar = mw.Grammar.json_schema({"type": "array", "items": item, "uniqueItems": True, "minItems": 30})
    text = json.dumps([value(number) for number in range(30)], separators=(",", ":"))
    assert fewest_tokens(grammar, llama3) <= len(llama3_encoding.encode(text)) + 1


def test_a_budget_that_only_the_shortest_value_fits_is_refused():
    schema = {
        "type": "array",
        "items": {"type": "string", "pattern": LOPSIDED},
        "uniqueItems": True,
        "minItems": 10,
    }
    with pytest.raises(mw.BudgetError):
        mw.Matcher(mw.Grammar.json_schema(schema), VOCABULARY, max_tokens=120)
