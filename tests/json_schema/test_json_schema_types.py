"""Python types as schemas: what the masks lead to passes the type's own validation."""

import dataclasses
import datetime
import enum
import ipaddress
import pickle
import random
import uuid
from decimal import Decimal
from typing import Annotated, Literal

import pydantic
import pytest
from pydantic import BaseModel, Field, TypeAdapter
from typing_extensions import TypedDict

import maskwright as mw
from support.schema_oracle import walk


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    colour: Colour = Field(alias="coat")


class Tree(BaseModel):
    label: str = Field(max_length=3)
    children: list["Tree"] = []


@dataclasses.dataclass
class Point:
    x: float
    y: float | None = None


class Movie(TypedDict):
    title: str
    released: datetime.date


# Each type, with a value of it.
TYPES = [
    (Annotated[Cat | Dog, Field(discriminator="kind")], Dog(coat=Colour.RED)),
    (Tree, Tree(label="a", children=[Tree(label="b")])),
    (Point, Point(1.5)),
    (Movie, {"title": "Up", "released": datetime.date(2009, 5, 29)}),
    (int | None, None),
    (Literal["a", 1], 1),
    (tuple[int, str], (1, "a")),
    (Annotated[set[Colour], Field(min_length=2)], set(Colour)),
    (Annotated[frozenset[int], Field(min_length=3)], frozenset({1, 2, 3})),
    (dict[int, bool], {-3: True}),
    (dict[Colour, int], {Colour.RED: 1}),
    (Decimal, Decimal("-12.50")),
    (Annotated[Decimal, Field(gt=0, max_digits=4, decimal_places=2)], Decimal("12.50")),
    (Annotated[Decimal, Field(max_digits=2)], Decimal("1.5")),
    (pydantic.FiniteFloat, 2.5),
    (datetime.datetime, datetime.datetime(2024, 2, 29, tzinfo=datetime.UTC)),
    (pydantic.NaiveDatetime, datetime.datetime(2024, 2, 29)),
    (datetime.time, datetime.time(8, tzinfo=datetime.UTC)),
    (datetime.timedelta, datetime.timedelta(days=400, seconds=3601.5)),
    (pydantic.UUID4, uuid.UUID("0a1b2c3d-1111-4222-8333-abcdefabcdef")),
    (pydantic.HttpUrl, pydantic.HttpUrl("https://example.org/a?b")),
    (pydantic.EmailStr, "a.b@example.org"),
    (pydantic.IPvAnyAddress, ipaddress.ip_address("::1")),
    (pydantic.Base64Bytes, b"abcd"),
]


@pytest.mark.parametrize(("python_type", "value"), TYPES, ids=range(len(TYPES)))
def test_what_is_generated_validates(python_type, value):
    adapter, grammar = TypeAdapter(python_type), mw.Grammar.json_schema(python_type)
    assert not grammar.warnings
    assert grammar.matches(adapter.dump_json(value, by_alias=True).decode())
    choices = random.Random(0)
    for _ in range(20):
        adapter.validate_json(walk(grammar, choices, steps=70, max_tokens=70))


def test_types_are_closed_unless_they_or_the_caller_say_otherwise():
    class Open(Cat, extra="allow"):
        pass

    text = '{"lives": 9, "name": "Tom"}'
    assert not mw.Grammar.json_schema(Cat).matches(text)
    assert mw.Grammar.json_schema(Cat, extra_keys=True).matches(text)
    assert mw.Grammar.json_schema(Open).matches(text)


def test_a_pickled_grammar_keeps_its_options():
    grammar = pickle.loads(pickle.dumps(mw.Grammar.json_schema(Cat, whitespace="compact")))
    assert grammar.matches('{"lives":9}')
    assert not grammar.matches('{"lives": 9}')


def test_what_is_no_type_is_refused():
    with pytest.raises(TypeError, match="not an instance"):
        mw.Grammar.json_schema(Cat(lives=1))
    with pytest.raises(TypeError, match="not NoneType"):
        mw.Grammar.json_schema(None)
    with pytest.raises(mw.GrammarError, match="has no JSON Schema"):
        mw.Grammar.json_schema(random.Random)
