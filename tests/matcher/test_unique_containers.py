"""Unique items that are containers, judged by listing all the values that an item can have."""

import itertools
import json
from random import Random

import jsonschema
import pytest

import maskwright as mw

BYTES = mw.Vocabulary([*(bytes([byte]) for byte in range(256)), None], eos=[256])


def dumps(value):
    return json.dumps(value, separators=(",", ":"))


def one_of(*values):
    return {"enum": list(values)}, list(values)


def record(required, **members):
    schema = {
        "type": "object",
        "properties": {key: member[0] for key, member in members.items()},
        "required": list(required),
        "additionalProperties": False,
    }
    options = [
        [{key: value} for value in values] + [{}] * (key not in required)
        for key, (_, values) in members.items()
    ]
    merged = [
        {key: value for part in parts for key, value in part.items()} for parts in itertools.product(*options)
    ]
    return schema, merged


def row(item, least, most):
    schema = {"type": "array", "items": item[0], "minItems": least, "maxItems": most}
    sizes = range(least, most + 1)
    return schema, [list(items) for size in sizes for items in itertools.product(item[1], repeat=size)]


def distinct(item, least, most):
    schema, values = row(item, least, most)
    return {**schema, "uniqueItems": True}, [
        items for items in values if len(set(map(dumps, items))) == len(items)
    ]


def where(item, **conditions):
    schema = {**item[0], **conditions}
    return schema, list(filter(jsonschema.Draft202012Validator(schema).is_valid, item[1]))


def either(*options):
    values = {dumps(value): value for _, listed in options for value in listed}
    return {"anyOf": [schema for schema, _ in options]}, list(values.values())


BIT, DIGIT, WORD = one_of(True, False), one_of(*range(6)), one_of("x", "xy", "y")
OPTIONAL = record("", a=WORD, b=BIT, c=DIGIT)
ITEMS = {
    "flags after a number": record("ab", a=DIGIT, b=BIT, c=BIT),
    "optional members": OPTIONAL,
    "at least two members": where(OPTIONAL, minProperties=2),
    "at most two members": where(OPTIONAL, maxProperties=2),
    "a dependent member": where(OPTIONAL, dependentRequired={"c": ["a"]}),
    "one member or the other": where(OPTIONAL, oneOf=[{"required": ["a"]}, {"required": ["b"]}]),
    "a condition on a value": where(
        OPTIONAL,
        **{"if": {"properties": {"a": {"const": "x"}}}, "then": {"properties": {"c": {"maximum": 1}}}},
    ),
    "sets": distinct(one_of(*range(4)), 0, 4),
    "sets of words": distinct(WORD, 1, 3),
    "pairs that differ": distinct(DIGIT, 2, 2),
    "sets of records": distinct(record("a", a=WORD, b=BIT), 1, 2),
    "sets of sets": distinct(distinct(BIT, 0, 2), 0, 3),
    "a nested record": record("a", a=record("bc", b=DIGIT, c=DIGIT)),
    "a nested row": record("ab", a=BIT, b=row(WORD, 0, 3)),
    "pairs": row(DIGIT, 2, 2),
    "rows": row(WORD, 0, 4),
    "rows of rows": row(row(BIT, 0, 2), 1, 2),
    "rows of records": row(record("a", a=WORD, b=BIT), 1, 2),
    "two layouts": either(record("ab", a=BIT, b=DIGIT, c=WORD), record("a", a=BIT, b=one_of(0, "x"))),
    "mixed kinds": either(DIGIT, record("", a=DIGIT, b=DIGIT), row(DIGIT, 0, 2)),
}


def next_bytes(matcher):
    mask = mw.new_mask(1, BYTES)
    matcher.fill_mask(mask)
    return {byte for byte in b'{}[],:"abcexytrufls012345' if mask[0, byte >> 5] >> (byte & 31) & 1}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ITEMS)
def test_just_the_unused_values_can_follow(name, seed):
    schema, values = ITEMS[name]
    texts = [dumps(value).encode() for value in values]
    # Items in order share the most with those before them.
    random = Random(seed)
    texts.sort(key=(lambda text: text) if seed < 2 else (lambda _: random.random()), reverse=seed % 2)
    array = {"type": "array", "items": schema, "uniqueItems": True}
    matcher = mw.Matcher(mw.Grammar.json_schema(array, whitespace="compact"), BYTES, prefix="[")
    for count, text in enumerate(texts):
        unused = texts[count:]
        for probe in [text, *random.sample(texts, 6)] if count else []:
            ahead = matcher.fork()
            for end, byte in enumerate(probe):
                expected = {other[end] for other in unused if other[:end] == probe[:end] and other[end:]}
                assert next_bytes(ahead) == expected, f"{probe[:end]} after {texts[:count]}"
                if not ahead.accept(byte):
                    break
        assert all(map(matcher.accept, text))
        assert matcher.accept(ord(",")) == (len(unused) > 1)


@pytest.mark.parametrize("name", ["sets", "sets of words", "sets of sets", "at least two members"])
def test_an_array_can_need_every_value(name):
    schema, values = ITEMS[name]
    array = {"type": "array", "items": schema, "uniqueItems": True, "minItems": len(values)}
    assert mw.Grammar.json_schema(array).matches(dumps(values))
    with pytest.raises(mw.GrammarError):
        mw.Grammar.json_schema({**array, "minItems": len(values) + 1})


@pytest.mark.parametrize(
    ("item", "value"),
    [
        ({"type": "array", "items": {"type": "integer"}, "maxItems": 2}, lambda number: [7, number]),
        ({"type": "array"}, lambda number: [7, [7, number], 7]),
        (
            {"properties": {"kind": {}, "id": {}}, "additionalProperties": False},
            lambda n: {"kind": 7, "id": n},
        ),
        (record("a", a=record("b", b=({"type": "integer"}, [])))[0], lambda number: {"a": {"b": number}}),
        ({"items": {"type": "integer"}, "uniqueItems": True}, lambda number: [-7, number]),
        ({"properties": {"kind": {}, "id": {}}, "maxProperties": 2}, lambda n: {"kind": 7, "id": n}),
        ({"maxProperties": 1}, lambda number: {"id": number}),
        ({"dependentRequired": {"kind": ["id"]}}, lambda number: {"kind": 7, "id": number}),
        ({}, lambda number: {"id": number}),
    ],
)
def test_items_that_begin_alike_take_little_work_at_every_step(item, value):
    schema = {"type": "array", "items": item, "uniqueItems": True}
    grammar = mw.Grammar.json_schema(schema, limits=mw.Limits(step_work=30_000))
    text = dumps([*map(value, range(2000)), value(500)]).encode()
    assert len(text) - 7 <= mw.Matcher(grammar, BYTES).validate(text) < len(text) - 1
