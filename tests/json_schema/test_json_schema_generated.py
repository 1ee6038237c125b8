"""Generated schemas, against `jsonschema`: what is accepted, and what the masks lead to."""

import json
import os
import random

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import maskwright as mw
from support.schema_oracle import judge, walk

EXAMPLES = int(os.environ.get("SCHEMA_EXAMPLES", "250"))

KEYS = st.sampled_from("abc")
COUNTS = st.integers(0, 3)
NUMBERS = st.sampled_from([-2, -0.5, 0, 1, 1.5, 2, 3, 10, 12.25])
PATTERNS = st.sampled_from(["^a", "b$", "^[ab]$", "^[a-c]{0,2}$", "c", "^(ab)*$", "^(?!a)"])
TYPES = st.sampled_from(["null", "boolean", "integer", "number", "string", "array", "object"])
VALUES = st.recursive(
    st.sampled_from([None, True, False, "", "a", "b", "ab", "é\n"]) | NUMBERS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS | st.just("ab"), inner, max_size=3),
    max_leaves=5,
)


def keywords(**strategies):
    return st.one_of([st.fixed_dictionaries({name: values}) for name, values in strategies.items()])


def merged(parts):
    return {name: value for part in parts for name, value in part.items()}


def typed(name, parts):
    return st.builds(
        lambda chosen, is_typed: merged([*chosen, {"type": name} if is_typed else {}]),
        st.lists(parts, min_size=1, max_size=4),
        st.booleans(),
    )


SCALARS = st.one_of(
    st.booleans(),
    keywords(type=TYPES | st.lists(TYPES, min_size=1, unique=True), const=VALUES),
    keywords(enum=st.lists(VALUES, min_size=1, max_size=4)),
    typed("string", keywords(minLength=COUNTS, maxLength=COUNTS, pattern=PATTERNS)),
    *(
        typed(
            name,
            keywords(minimum=NUMBERS, maximum=NUMBERS, exclusiveMinimum=NUMBERS, exclusiveMaximum=NUMBERS)
            | keywords(multipleOf=st.sampled_from([0.25, 1, 1.5, 2, 3])),
        )
        for name in ["integer", "number"]
    ),
)


def compound(inner):
    child = inner | st.just({"$ref": "#"})
    several = st.lists(inner, min_size=1, max_size=3)
    names = st.lists(KEYS, max_size=2, unique=True)
    logic = keywords(allOf=several, anyOf=several, oneOf=several, **{"not": inner}) | st.fixed_dictionaries(
        {"if": inner}, optional={"then": inner, "else": inner}
    )
    of_objects = keywords(
        properties=st.dictionaries(KEYS, child),
        required=names,
        patternProperties=st.dictionaries(PATTERNS, child, max_size=2),
        additionalProperties=child,
        unevaluatedProperties=child,
        propertyNames=SCALARS,
        minProperties=COUNTS,
        maxProperties=COUNTS,
        dependentRequired=st.dictionaries(KEYS, names),
        dependentSchemas=st.dictionaries(KEYS, inner, max_size=2),
    )
    of_arrays = keywords(
        items=child,
        prefixItems=several,
        unevaluatedItems=child,
        contains=child,
        minContains=COUNTS,
        maxContains=COUNTS,
        minItems=COUNTS,
        maxItems=COUNTS,
        uniqueItems=st.just(True),
    )
    return logic | typed("object", of_objects | logic) | typed("array", of_arrays | logic)


SCHEMAS = st.recursive(SCALARS, compound, max_leaves=8)


def check(schema, values, seed):
    """Gives the text of each walk, or None for one that did not end."""
    walks = []
    is_valid = judge(schema)
    # An array that is valid only because it repeats an item is never written.
    is_complete = "uniqueItems" not in json.dumps(schema)
    texts = [json.dumps(value, ensure_ascii=False) for value in values]
    for key_order in ["any", "relaxed", "declared"]:
        try:
            grammar = mw.Grammar.json_schema(schema, key_order=key_order, whitespace="spaced")
        except mw.GrammarError:
            assert not is_complete or not any(map(is_valid, texts))
            return []
        for text in texts:
            if grammar.matches(text):
                assert is_valid(text), text
            elif is_complete and key_order == "any":
                assert not is_valid(text), text
        choices = random.Random(seed)
        for _ in range(3):
            walks.append(text := walk(grammar, choices, steps=80))
            assert text is None or is_valid(text), text
    return walks


def test_generated_schemas_agree_with_jsonschema():
    walks = []

    @settings(max_examples=EXAMPLES, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(SCHEMAS, st.lists(VALUES, min_size=6, max_size=6), st.integers(0, 9))
    def check_each(schema, values, seed):
        walks.extend(check(schema, values, seed))

    check_each()
    assert len(walks) > 6 * EXAMPLES
    assert walks.count(None) < len(walks) / 10
