"""Python types as schemas: what the masks lead to passes the type's own validation."""

import dataclasses
import datetime
import enum
import ipaddress
import pickle
import random
import re
import uuid
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Literal

import pydantic
import pytest
from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter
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


class Paths(BaseModel, extra="forbid"):
    first: str = Field(validation_alias=AliasPath("names", 0))
    last: str = Field(validation_alias=AliasPath("names", 1))
    zip: int = Field(0, validation_alias=AliasChoices(AliasPath("home", "zip"), AliasPath("work", "zip")))


class Camel(BaseModel, populate_by_name=True, extra="forbid"):
    first_name: str = Field(alias="firstName")
    age: int


class Backtracking(BaseModel, regex_engine="python-re"):
    code: str = Field(pattern=r"^(?!0)\d$")


class Unbounded(BaseModel, json_schema_mode_override="serialization"):
    most: float = float("inf")
    least: int = Field(validation_alias="least", serialization_alias="minimum")


def kind_of(pet):
    return "old" if "name" in pet else "young"


ByFunction = Annotated[
    Annotated[dict[str, int], pydantic.Tag("old")] | Annotated[dict[str, float], pydantic.Tag("young")],
    pydantic.Discriminator(kind_of),
]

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
    (pydantic.Base64UrlBytes, b"abcd"),
    (Fraction, Fraction(-1, 3)),
    (set[Any], {1, "a"}),
    (Camel, Camel(firstName="a", age=1)),
]


@pytest.mark.parametrize(("python_type", "value"), TYPES, ids=range(len(TYPES)))
def test_what_is_generated_validates(python_type, value):
    adapter, grammar = TypeAdapter(python_type), mw.Grammar.json_schema(python_type)
    assert not grammar.warnings
    assert grammar.matches(adapter.dump_json(value, by_alias=True).decode())
    choices = random.Random(0)
    for _ in range(20):
        adapter.validate_json(walk(grammar, choices, steps=70, max_tokens=70))


def late(annotation, **constraints):
    return Annotated[annotation, BeforeValidator(lambda value: value), Field(**constraints)]


@pytest.mark.parametrize(
    ("python_type", "valid", "invalid"),
    [
        (
            datetime.datetime,
            ['"2025-05-04T14:30"', '"2025-05-04 14:30:01.5"', '"2025-05-04T14:30+0530"', '"2025-05-04"'],
            ['"2025-02-29T14:30"', '"2025-05-04T14"', '"0000-01-01T00:00"'],
        ),
        (Annotated[datetime.datetime, Field(strict=True)], ['"2025-05-04T14:30"'], ['"2025-05-04"']),
        (pydantic.AwareDatetime, ['"2025-05-04T14:30Z"'], ['"2025-05-04T14:30:00"', '"2025-05-04"']),
        (pydantic.NaiveDatetime, ['"2025-05-04T14:30"'], ['"2025-05-04T14:30:00Z"']),
        (datetime.time, ['"14:30"', '"14:30:00Z"'], ['"24:00"']),
        (Annotated[datetime.date, Field(gt=datetime.date(2020, 5, 9))], ['"2020-05-10"'], ['"2020-05-09"']),
        (Annotated[int | float, Field(ge=0, le=1)], ["0", "1e-05"], ["2", "-0.5"]),
        (late(int, gt=0), ["1"], ["0"]),
        (late(set[int], max_length=1), ["[1]"], ["[1,2]"]),
        (late(dict[str, int], min_length=1), ['{"a":1}'], ["{}"]),
        (late(str, pattern=r"^\pL$"), ['"é"'], ['"1"']),
        (late(Decimal, le=5), ['"5.0"'], ['"6"', "6"]),
        (Annotated[float, Field(lt=1)], ["0.9999999999999999"], ["0.99999999999999999"]),
        (Annotated[float, Field(le=float("inf"))], ["1"], ["null"]),
        (Annotated[float, Field(multiple_of=0.01)], ["19.99", "1e10"], ["0.001", "41234567890.02"]),
        (Annotated[Decimal, Field(lt=1)], ['"0.99999999999999999999"'], ["0.99999999999999999999"]),
        (Annotated[Decimal, Field(max_digits=2, decimal_places=2)], ["0.25", '"0.00"'], ["0", "0.0", '"0"']),
        (Annotated[bytes, Field(max_length=2)], ['"ab"', '"é"'], ['"éé"']),
        (complex, ['"1-2e-3j"', "1.5"], ['"a"']),
        (dict[Decimal, int], ['{"1.5":1}'], ['{"a":1}']),
        (dict[Literal["a", 1], int], ['{"a":1}'], ['{"1":1}']),
        (dict[late(Literal[1, 2]) | int, int], ['{"3":1}'], ['{"a":1}']),
        (Paths, ['{"names":["a","b"],"home":{"zip":1}}'], ['{"names":["a"]}', '{"first":"a","last":"b"}']),
        (Camel, ['{"firstName":"a","age":1}', '{"first_name":"a","age":1}'], ['{"age":1}']),
        (Backtracking, ['{"code":"٣"}'], ['{"code":"0"}']),
        (Annotated[str, Field(pattern=re.compile("^a$", re.I))], ['"A"', r'"a\n"'], ['"b"']),
        (TypeAdapter(str, config=ConfigDict(str_strip_whitespace=True, str_min_length=1)), ['"a"'], ['" "']),
        (Unbounded, ['{"least":1}'], ['{"minimum":1}']),
        (ByFunction, ['{"name":1}', '{"a":1}'], ['{"a":"b"}']),
        (int, ["9" * 4300], ["9" * 4301]),
        (Any, ["[" * 200 + "1" + "]" * 200], ["[" * 201 + "1" + "]" * 201]),
    ],
    ids=lambda value: "" if isinstance(value, list) else repr(value)[:40],
)
def test_the_grammar_agrees_with_the_type(python_type, valid, invalid):
    adapter = python_type if isinstance(python_type, TypeAdapter) else TypeAdapter(python_type)
    grammar = mw.Grammar.json_schema(python_type)
    assert not grammar.warnings
    for text in valid:
        adapter.validate_json(text)
        assert grammar.matches(text), text
    for text in invalid:
        with pytest.raises(pydantic.ValidationError):
            adapter.validate_json(text)
        assert not grammar.matches(text), text


@pytest.mark.parametrize(
    ("annotation", "name"),
    [
        (pydantic.Json[list[int]], "Json"),
        (dict[Literal[1, 2], str], "type of key"),
        (dict[tuple[int, int], str], "type of key"),
        (Annotated[int, Field(validation_alias=AliasPath("x", -1))], "AliasPath"),
    ],
)
def test_what_cannot_be_enforced_is_refused_by_name(annotation, name):
    with pytest.raises(mw.GrammarError, match=name) as refusal:
        mw.Grammar.json_schema(pydantic.create_model("Holder", x=(annotation, ...)))
    assert refusal.value.pointer == "/properties/x"


@pytest.mark.parametrize(
    "python_type",
    [
        pydantic.PastDate,
        Annotated[datetime.timedelta, Field(gt=datetime.timedelta())],
        Annotated[str, Field(gt="m")],
        pydantic.Base64Str,
        Literal[b"bytes"],
        enum.Enum("Size", {"A4": (210, 297)}),
        pydantic.create_model("Hidden", secret=(pydantic.json_schema.SkipJsonSchema[int], ...)),
    ],
)
def test_a_constraint_that_is_not_enforced_is_warned_of(python_type):
    [warning] = mw.Grammar.json_schema(list[python_type]).warnings
    assert str(warning).startswith(("#/items", "#/$defs/"))


def test_a_late_constraint_leaves_out_the_members_that_it_cannot_check():
    grammar = mw.Grammar.json_schema(late(int | str | None, ge=0))
    assert [*map(grammar.matches, ["1", '"a"', "null"])] == [True, False, False]


def test_a_finite_float_stays_finite_without_the_option():
    assert not mw.Grammar.json_schema(pydantic.FiniteFloat, bounded=False).matches("9e999")
    assert mw.Grammar.json_schema(float, bounded=False).matches("9e999")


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


def test_the_length_of_bytes_counts_bytes_after_a_validator_too():
    grammar = mw.Grammar.json_schema(
        Annotated[bytes, BeforeValidator(lambda value: value), Field(max_length=2)]
    )
    assert [grammar.matches(text) for text in ('"ab"', '"é"', '"aé"')] == [True, True, False]
