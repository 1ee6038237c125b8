"""Masks under schemas that no context-free grammar can express, on tokens cut from JSON at random.

The Earley oracle cannot judge these. Instead a token must be allowed exactly when its bytes are, one by one;
no walk may reach a dead end; and `jsonschema` must accept every finished text.
"""

import json
from random import Random

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

import maskwright as mw
from support.harness import allowed_by, cache_budgets, examples, limits, seeds

EOS = 256
STEPS = 30
SHORT_STRING = {"type": "string", "maxLength": 1}


def unique(items, **more):
    return {"type": "array", "items": items, "uniqueItems": True, **more}


SCHEMAS = [
    {"type": "object"},
    {"type": "object", "properties": {"a": {"const": 1}, "ab": SHORT_STRING}, "required": ["ab"]},
    {"type": "object", "additionalProperties": {"const": 1}, "propertyNames": {"pattern": "^[ab]{1,2}$"}},
    {"type": "object", "propertyNames": {"enum": ["a", "b", "ab"]}, "minProperties": 2},
    {"type": "object", "patternProperties": {"^a": {"type": "integer"}}, "dependentRequired": {"a": ["b"]}},
    unique({"type": "string"}),
    unique(SHORT_STRING, minItems=2),
    unique({"type": "string", "pattern": "^[ab]{0,2}$"}),
    unique({"type": "integer"}),
    unique({"type": "integer", "minimum": 0, "maximum": 11}),
    unique({"type": "number"}),
    unique({"type": "array", "items": {"type": "integer"}, "maxItems": 2}, minItems=2),
    unique({"enum": ["a", "ab", 1, 10, None]}),
    unique({}),
    unique({"type": "object", "maxProperties": 1}),
    unique({"type": "object", "properties": {"a": {"enum": [0, 1]}}, "required": ["a"]}),
    unique({"type": "object", "dependentRequired": {"a": ["b"]}, "minProperties": 1}),
    unique(unique({"enum": [0, 1, 10, None]})),
    unique({"type": "string"}, contains={"const": "ab"}),
    unique({"type": "object", "additionalProperties": {"type": "string"}}),
    unique({"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": 2}),
    unique({"type": "array", "items": unique({"type": "string"})}),
    {"type": "array", "items": {"type": "string", "minLength": 2, "maxLength": 3, "pattern": "a"}},
    {"type": "array", "contains": {"const": "a"}, "maxContains": 1, "maxItems": 3},
]


def fragments(random):
    """Single bytes, EOS, and pieces of JSON texts that repeat their keys and items."""
    strings = ['"a"', '"a"', '"b"', '"ab"', '""', '"é"', '"\\u0061"']
    values = [*strings, "1", "1", "10", "0", "null", "[]", "{}", "[1]", "[1,1]"]
    texts = []
    for _ in range(30):
        texts.append("[" + ",".join(random.choices(values, k=3)) + "]")
        pairs = [f"{random.choice(strings)}:{random.choice(values)}" for _ in range(3)]
        texts.append("{" + random.choice([",", ", "]).join(pairs) + "}")
    pieces = []
    for text in map(str.encode, random.choices(texts, k=400)):
        start = random.randrange(len(text))
        pieces.append(text[start : start + random.choice([1, 2, 2, 3, 4, 6, 12])])
    return [*(bytes([byte]) for byte in range(256)), None, *pieces]


def without_repeated_keys(pairs):
    assert len(dict(pairs)) == len(pairs), pairs
    return dict(pairs)


@pytest.mark.parametrize("schema", SCHEMAS, ids=json.dumps)
@examples(6)
@given(
    key_order=st.sampled_from(["declared", "any"]), seed=seeds, budgets=cache_budgets, is_large=st.booleans()
)
def test_masks_follow_the_bytes(schema, key_order, seed, budgets, is_large):
    random = Random(seed)
    tokens = fragments(random)
    with limits(budgets):
        # Only a large vocabulary has JSON's terminals prepared, and holes count towards that.
        vocabulary = mw.Vocabulary(tokens + [None] * (10_000 * is_large), eos=[EOS])
        matcher = mw.Matcher(mw.Grammar.json_schema(schema, key_order=key_order), vocabulary)
    bytewise = mw.Matcher(mw.Grammar.json_schema(schema, key_order=key_order), vocabulary)
    written = b""
    for _ in range(STEPS):
        allowed = allowed_by(matcher, vocabulary)
        assert allowed, f"a dead end after {written}"
        for token, spelling in enumerate(tokens):
            expected = bytewise.validate(spelling) == len(spelling) if spelling else bytewise.can_end
            assert (token in allowed) == expected == bytewise.validate([token]), f"{spelling} after {written}"
        if EOS in allowed:
            jsonschema.validate(json.loads(written, object_pairs_hook=without_repeated_keys), schema)
            break
        token = random.choice([token for token in sorted(allowed) if token > EOS] or sorted(allowed))
        assert matcher.accept(token)
        assert all(map(bytewise.accept, tokens[token]))
        written += tokens[token]
