"""Generated Pydantic types, with the type's own validation as the judge in both directions."""

import datetime
import enum
import itertools
import json
import os
import random
import re
import uuid
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

import pydantic
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, TypeAdapter

import maskwright as mw
from maskwright._model.typed import schema_grammar
from support.schema_oracle import VOCABULARY, walk
from support.walks import walk as hostile_walk

EXAMPLES = int(os.environ.get("SCHEMA_EXAMPLES", "100"))


class Case(NamedTuple):
    """A type, and a strategy for values that may or may not satisfy its constraints."""

    annotation: Any
    values: st.SearchStrategy


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 20


def same(value):
    return value


def constrained(annotation, values, **constraints):
    """The type with some of `constraints`, which Pydantic applies in another way after a validator."""
    validators = st.sampled_from([(), (), (BeforeValidator(same),), (AfterValidator(same),)])
    return st.builds(
        lambda before, chosen: Case(Annotated[annotation, *before, Field(**chosen)], values),
        validators,
        st.fixed_dictionaries(
            {}, optional={name: st.sampled_from(each) for name, each in constraints.items()}
        ),
    )


FLOATS = st.floats(allow_nan=False, allow_infinity=False) | st.floats(-3, 3)
INTEGERS = st.integers() | st.integers(-20, 20)
DECIMALS = st.builds(
    lambda digits, power: Decimal(digits).scaleb(power), st.integers(-999, 999), st.integers(-4, 2)
)
TEXTS = st.text('abcxyzAÉé٣_ 7\n\a🐙"\\', max_size=4)
ZONES = st.none() | st.sampled_from([datetime.UTC, datetime.timezone(datetime.timedelta(minutes=-330))])
BOUNDS = {"ge": [-2, 0], "gt": [-3, 0], "le": [3, 10**6], "lt": [2, 100]}
LENGTHS = {"min_length": [1, 2], "max_length": [2, 5]}
PATTERNS = [
    *(r"^[[:alpha:]]+$", r"^[a-z&&[^aeiou]]+$", r"^\pL+$", r"\a", r"\U0001F419", r"^\w+$", r"\W", r"^\d"),
    *(r"(?i)^é", r"\b{start}a", r"(?m)^a$", r"\Bb", r"^.+$", re.compile(r"^a(?!b)", re.IGNORECASE)),
]

KEYS = st.one_of(
    constrained(int, INTEGERS, **BOUNDS),
    constrained(str, TEXTS, pattern=PATTERNS, **LENGTHS),
    st.sampled_from(
        [
            Case(bool, st.booleans()),
            Case(Level, st.sampled_from(Level)),
            Case(Literal["süß", "a/b"], st.sampled_from(["süß", "a/b"])),
            Case(Decimal, DECIMALS),
            Case(Annotated[float, Field(gt=0, lt=1)], FLOATS),
            Case(uuid.UUID, st.uuids()),
        ]
    ),
)
SCALARS = st.one_of(
    KEYS,
    constrained(int, INTEGERS, multiple_of=[3, 1000], **BOUNDS),
    constrained(float, FLOATS, allow_inf_nan=[False], **BOUNDS),
    constrained(
        float, st.integers(-999, 999).map(lambda count: count / 4), multiple_of=[0.25, 0.01], **BOUNDS
    ),
    constrained(int | float, INTEGERS | FLOATS, **BOUNDS),
    constrained(Decimal, DECIMALS, max_digits=[2, 5], decimal_places=[0, 2], **BOUNDS),
    constrained(datetime.date, st.dates(), ge=[datetime.date(2020, 2, 29)], lt=[datetime.date(2109, 10, 1)]),
    constrained(bytes, st.text("ab", max_size=4).map(str.encode), max_length=[2, 5]),
    st.sampled_from(
        [
            Case(datetime.datetime, st.datetimes(timezones=ZONES)),
            Case(pydantic.AwareDatetime, st.datetimes(timezones=ZONES)),
            Case(pydantic.NaiveDatetime, st.datetimes(timezones=ZONES)),
            Case(datetime.time, st.times(timezones=ZONES)),
            Case(complex, st.complex_numbers(allow_nan=False, allow_infinity=False)),
            Case(Literal[1, None, 1e-7], st.sampled_from([1, None, 1e-7])),
            Case(Annotated[str, pydantic.StringConstraints(strip_whitespace=True, min_length=2)], TEXTS),
            Case(Any, st.recursive(FLOATS | TEXTS, lambda inner: st.lists(inner, max_size=2), max_leaves=3)),
        ]
    ),
)


@st.composite
def models(draw, inner):
    by_name = draw(st.booleans())
    fields, values = {}, {}
    for name in draw(st.lists(st.sampled_from(["a", "b", "größe"]), min_size=1, unique=True)):
        case, alias = draw(inner), draw(st.sampled_from([None, f"{name}Alias"]))
        if draw(st.booleans()):
            fields[name] = (case.annotation, Field(alias=alias))
        else:
            fields[name] = (case.annotation | None, Field(None, alias=alias))
        values[alias or name] = case.values
    config = ConfigDict(extra=draw(st.sampled_from(["ignore", "forbid"])), populate_by_name=by_name)
    return Case(
        pydantic.create_model("Generated", __config__=config, **fields), st.fixed_dictionaries(values)
    )


def compound(inner):
    return st.one_of(
        models(inner),
        inner.flatmap(
            lambda item: constrained(list[item.annotation], st.lists(item.values, max_size=3), **LENGTHS)
        ),
        constrained(set[int], st.sets(INTEGERS, max_size=3), **LENGTHS),
        st.builds(
            lambda a, b: Case(tuple[a.annotation, b.annotation], st.tuples(a.values, b.values)), inner, inner
        ),
        st.builds(lambda a, b: Case(a.annotation | b.annotation, a.values | b.values), inner, inner),
        st.builds(
            lambda key, value: Case(
                dict[key.annotation, value.annotation], st.dictionaries(key.values, value.values, max_size=2)
            ),
            KEYS,
            inner,
        ),
    )


def preferring(favourites):
    """A sampler that writes the first of `favourites` that it may, for as long as it may."""
    return lambda options: next((byte for byte in favourites if byte in options), options[-1])


def is_valid(adapter, text):
    try:
        adapter.validate_json(text)
    except pydantic.ValidationError:
        return False
    return True


def spellings(adapter, value):
    """The texts of `value` that the type takes, if it takes the value."""
    try:
        value = adapter.validate_python(value)
    except pydantic.ValidationError:
        return []
    texts = [adapter.dump_json(value, by_alias=True, warnings=False).decode()]
    texts.append(json.dumps(json.loads(texts[0])))
    return [text for text in texts if is_valid(adapter, text)]


@pytest.mark.parametrize("make", [mw.Grammar.json_schema, schema_grammar], ids=["grammar", "typed call"])
def test_generated_types_agree_with_their_own_validation(make):
    accepted, finished = [], []

    @settings(max_examples=EXAMPLES, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.recursive(SCALARS, compound, max_leaves=4), st.data())
    def check(case, data):
        adapter = TypeAdapter(case.annotation)
        texts = [text for _ in range(5) for text in spellings(adapter, data.draw(case.values))]
        try:
            grammar = make(adapter)
        except mw.GrammarError:
            assert not texts
            return
        # The typed call takes no needless escapes, such as `json.dumps` writes.
        for text in texts if make is not schema_grammar else [text for text in texts if "\\u" not in text]:
            assert grammar.matches(text), text
        # A constraint that is not enforced must have been warned of.
        if any("is not enforced" in str(warning) for warning in grammar.warnings):
            return
        choices = random.Random(data.draw(st.integers(0, 9)))
        written = [walk(grammar, choices, steps=150, max_tokens=150) for _ in range(2)]
        for favourites in [b"9", b"e.09", b"-.0", b" \\u"]:
            matcher = mw.Matcher(grammar, VOCABULARY, max_tokens=150)
            written.append(VOCABULARY.decode(hostile_walk(matcher, VOCABULARY, preferring(favourites))[:-1]))
        for text in written:
            adapter.validate_json(text)
        accepted.extend(texts)
        finished.extend(written)

    check()
    assert len(accepted) > 3 * EXAMPLES
    assert len(finished) > 5 * EXAMPLES


def test_the_typed_call_takes_an_optional_number_in_quotes_where_its_type_does():
    class Trip(pydantic.BaseModel):
        platform: int | None = pydantic.Field(None, ge=1)
        fare: float | None = pydantic.Field(None, lt=10)
        coach: pydantic.StrictInt | None = None

    class StrictTrip(Trip, strict=True):
        pass

    for python_type, key in itertools.product([Trip, StrictTrip], Trip.model_fields):
        grammar, adapter = schema_grammar(python_type), TypeAdapter(python_type)
        for value in [7, "7", "0", "2.5", "10", "", "seven", None]:
            text = json.dumps({key: value})
            assert grammar.matches(text) == is_valid(adapter, text), text
    assert not mw.Grammar.json_schema(Trip).matches('{"platform": "7"}')
