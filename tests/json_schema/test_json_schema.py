"""JSON Schema on fixed cases: keywords, options, refusals and limits."""

import json
import random
import re
import threading
from decimal import Decimal

import pytest

import maskwright as mw
from support.schema_oracle import VOCABULARY, judge, walk
from support.texts import BYTES, allowed

DRAFT4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
DRAFT2019 = {"$schema": "https://json-schema.org/draft/2019-09/schema"}
INTEGER, STRING = {"type": "integer"}, {"type": "string"}
AB = {"type": "object", "properties": {"a": INTEGER, "b": STRING}}


def tagged(tag, **properties):
    return {"properties": {"kind": {"const": tag}, **properties}, "required": ["kind"]}


# A schema, texts that it takes, and texts that it does not. Texts are separated by spaces.
CASES = {
    "one of": ({"oneOf": [INTEGER, {"type": "number", "minimum": 2}]}, "1 -7 2.5", "3 3.0 1.5"),
    "not integer": ({"type": "number", "not": INTEGER}, "0.5 -1.01", "1 1.0 1e2"),
    "not const": ({"type": "number", "not": {"const": 10}}, "1 100 10.5", "10 10.00 1e1"),
    "not string": ({**STRING, "not": {"enum": ["a"]}}, '"b" "aa"', r'"a" "\u0061"'),
    "not format": ({**STRING, "not": {"format": "date"}}, '"soon"', '"2020-01-01"'),
    "condition": (
        {"if": tagged("n"), "then": {"required": ["n"]}, "else": {"maxProperties": 1}},
        '{"kind":"n","n":1} {"kind":"m"} {}',
        '{"kind":"n"} {"kind":"m","n":1}',
    ),
    "tagged union": (
        {"type": "object", "oneOf": [tagged("x", a=INTEGER, b=STRING), tagged("y", b=INTEGER, a=STRING)]},
        '{"kind":"x","a":1,"b":""} {"kind":"y","b":1,"a":""}',
        '{"kind":"x","a":""} {"kind":"z"} {}',
    ),
    "overlapping patterns": (
        {"patternProperties": {"^a": INTEGER, "b$": {"minimum": 5}}, "additionalProperties": False},
        '{"ab":5,"a":1,"b":"x"}',
        '{"ab":4} {"ab":5.5} {"c":1}',
    ),
    "repeated keys": (AB, '{"a":1,"x":1,"y":1}', r'{"a":1,"a":1} {"x":1,"\u0078":2} {"a":1,"\u0061":1}'),
    "few keys": (
        {"type": "object", "propertyNames": {"pattern": "^[ab]$"}, "minProperties": 2},
        '{"a":1,"b":1} {"b":1,"a":1}',
        '{"a":1} {"a":1,"a":1}',
    ),
    "some value must fail": (
        {"type": "object", "propertyNames": {"pattern": "^[a-z]$"}, "not": {"additionalProperties": INTEGER}},
        '{"a":1,"z":""}',
        '{} {"a":1}',
    ),
    "dependencies": (
        {**DRAFT7, **AB, "dependencies": {"b": ["a"], "c": {"required": ["b"]}}},
        '{"a":1,"b":""} {"a":1,"b":"","c":0}',
        '{"b":""} {"a":1,"c":0}',
    ),
    "unevaluated keys": (
        {
            "anyOf": [{"properties": {"a": INTEGER}}, {"properties": {"b": INTEGER}}],
            "unevaluatedProperties": False,
        },
        '{"a":1} {"a":1,"b":2}',
        '{"a":1,"b":""} {"c":1}',
    ),
    "old tuple": ({**DRAFT7, "items": [INTEGER], "additionalItems": STRING}, '[] [1,""]', '[""] [1,1]'),
    "contains": ({"contains": INTEGER, "minContains": 2, "maxContains": 3}, '[1,"",2]', "[1] [1,2,3,4]"),
    "unevaluated items": (
        {"prefixItems": [True], "contains": STRING, "unevaluatedItems": False},
        '[1,""]',
        '["",1]',
    ),
    "unique": (
        {"type": "array", "uniqueItems": True},
        r'[1,true,"1",[1],{"a":1},{"a":1,"b":1}] ["\\","\"","\\\""]',
        r'[1,1.0] [100,1e2] [1e2,100] [0,-0] ["a","\u0061"] [{"a":1,"b":[]},{"b":[],"a":1.0}] [[],[]]',
    ),
    "scarce unique": (
        {"type": "array", "prefixItems": [STRING, {"const": "a"}], "minItems": 2, "uniqueItems": True},
        '["b","a"]',
        '["a","a"]',
    ),
    "length in code points": (
        {"minLength": 2, "maxLength": 2},
        r'"😀é" "\ud83d\ude00\n"',
        r'"\ud83d\ude00" "abc"',
    ),
    "pattern with format": (
        {"format": "date", "pattern": "-29"},
        '"2024-02-29"',
        '"2023-02-29" "2024-02-28"',
    ),
    "large bounds": (
        {**INTEGER, "minimum": -(2**63), "exclusiveMaximum": 2**64},
        "-9223372036854775808 18446744073709551615",
        "-9223372036854775809 18446744073709551616",
    ),
    "fractional multiples": ({"multipleOf": 0.07, "minimum": -1}, "0.21 -0.98 7 0.070", "0.1 -1.05 0.071"),
    "whole multiples": ({**INTEGER, "multipleOf": 0.35}, "0 -7 14", "1 0.7"),
    "long step in a range": (
        {**INTEGER, "multipleOf": 86400, "minimum": 10**9, "maximum": 10**11},
        "1000080000 99999964800",
        "999993600 1000080001 100000051200",
    ),
    "few multiples": (
        {
            "type": "number",
            "allOf": [{"multipleOf": 6.75}, {"multipleOf": 9.5}],
            "minimum": -600,
            "maximum": 513,
        },
        "-513 0 256.5 513",
        "-769.5 6.75 769.5",
    ),
    "draft 4 bounds": ({**DRAFT4, "minimum": 1, "exclusiveMinimum": True}, "1.01", "1 1.0"),
    "siblings of a reference": (
        {"$ref": "#/$defs/a~1b", "minimum": 2, "$defs": {"a/b": INTEGER}},
        "2",
        "1 2.5",
    ),
    "ignored siblings": (
        {**DRAFT7, "$ref": "#/definitions/n", "minimum": 2, "definitions": {"n": INTEGER}},
        "1",
        "2.5",
    ),
    "identifiers": (
        {
            "$id": "urn:a",
            "$ref": "urn:b#n",
            "$defs": {"b": {"$id": "urn:b", "$defs": {"n": {"$anchor": "n", **INTEGER}}}},
        },
        "1",
        '""',
    ),
    "recursive reference": (
        {**DRAFT2019, "$recursiveAnchor": True, "type": "array", "items": {"$recursiveRef": "#"}},
        "[[],[[]]]",
        "[[1]]",
    ),
}


@pytest.mark.parametrize("key_order", ["declared", "any"])
@pytest.mark.parametrize(("schema", "valid", "invalid"), CASES.values(), ids=CASES)
def test_keywords(schema, valid, invalid, key_order):
    grammar = mw.Grammar.json_schema(schema, key_order=key_order)
    assert [text for text in f"{valid} {invalid}".split() if grammar.matches(text)] == valid.split()
    is_valid, choices = judge(schema), random.Random(0)
    for _ in range(5):
        assert is_valid(walk(grammar, choices, steps=60, max_tokens=60))


FORMATS = {
    "date-time": ("2024-02-29T23:59:59.5+01:00", "2023-02-29T00:00:00Z"),
    "date": ("2000-02-29", "1900-02-29"),
    "time": ("08:30:06Z", "24:00:00Z"),
    "duration": ("P1Y2M3DT4H", "P1Y3D"),
    "email": ("a.b+c@example.org", "a..b@example.org"),
    "idn-email": ("é@bücher.example", "é"),
    "hostname": ("a-1.example", "-a.example"),
    "idn-hostname": ("a.example", "a..example"),
    "ipv4": ("10.0.0.255", "10.0.0.256"),
    "ipv6": ("1::ffff:10.0.0.1", "1::2::3"),
    "uri": ("https://u@[::1]:80/a?b#c", "/a"),
    "uri-reference": ("../a?b", "a b"),
    "iri": ("https://bücher.example/é", "é"),
    "iri-reference": ("é#ü", "\\"),
    "uri-template": ("/a{?b,c:3}", "/a{b"),
    "uuid": ("0a1b2c3d-1111-4222-8333-ABCDEFabcdef", "0a1b2c3d"),
    "json-pointer": ("/a~1b/0", "/a~"),
    "relative-json-pointer": ("1/a", "01"),
    "regex": (r"^(?:[a-z]+|\d{1,3})$", "(a"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats(name):
    grammar = mw.Grammar.json_schema({**STRING, "format": name})
    assert [grammar.matches(json.dumps(text)) for text in FORMATS[name]] == [True, False]
    assert not grammar.warnings


def test_warnings_name_what_is_not_enforced():
    def warning(schema):
        [only] = mw.Grammar.json_schema(schema).warnings
        return str(only)

    assert warning({"items": {"format": "colour"}}).startswith('#/items/format: the format "colour"')
    assert warning({**DRAFT4, "type": "null", "const": 1}).startswith("#/const: const has no effect")
    assert "takes every JSON value" in warning({"name": "string"})


def test_key_order():
    texts = ['{"a":1,"b":"","x":0}', '{"b":"","a":1}', '{"x":0,"a":1}']
    assert [*map(mw.Grammar.json_schema(AB).matches, texts)] == [True, False, False]
    assert all(map(mw.Grammar.json_schema(AB, key_order="any").matches, texts))


def test_any_order_takes_many_optional_keys():
    names = [f"key{number}" for number in range(200)]
    schema = {"properties": dict.fromkeys(names, INTEGER), "required": ["key7"]}
    grammar = mw.Grammar.json_schema(schema, key_order="any")
    random.Random(0).shuffle(names)
    assert grammar.matches(json.dumps(dict.fromkeys(names, 1)))
    assert not grammar.matches(json.dumps({name: 1 for name in names if name != "key7"}))


@pytest.mark.parametrize(
    ("whitespace", "expected"),
    [("flexible", [1, 1, 1, 0, 0]), ("compact", [1, 0, 0, 0, 0]), ("spaced", [0, 1, 0, 0, 0])],
)
def test_whitespace(whitespace, expected):
    value = {"a": [1, {}], "b": []}
    texts = [json.dumps(value, separators=(",", ":")), json.dumps(value), json.dumps(value, indent=4)]
    texts += [" {}", "[" + " " * 100 + "]"]
    assert [*map(mw.Grammar.json_schema(True, whitespace=whitespace).matches, texts)] == expected


def test_closing_an_object_keeps_the_keys_of_all_its_parts():
    schema = {
        "$defs": {"base": AB},
        "allOf": [{"$ref": "#/$defs/base"}, {"properties": {"map": {"type": "object"}}}],
        "if": {"required": ["a"]},
        "then": {"properties": {"d": INTEGER}},
    }
    grammar = mw.Grammar.json_schema(schema, extra_keys=False)
    assert grammar.matches('{"a":1,"b":"","map":{"x":1},"d":1}')
    assert not grammar.matches('{"a":1,"x":1}')
    assert mw.Grammar.json_schema({**AB, "additionalProperties": True}, extra_keys=False).matches('{"x":1}')


def test_an_optional_part_that_matches_nothing_is_not_offered():
    never = {**INTEGER, "minimum": 2, "maximum": 1}
    schema = {"type": "object", "properties": {"a": never}, "additionalProperties": False}
    matcher = mw.Matcher(mw.Grammar.json_schema(schema, whitespace="compact"), BYTES, prefix="{")
    assert allowed(matcher, BYTES) == [ord("}")]


def test_a_repeat_inside_one_token_is_masked():
    grammar = mw.Grammar.json_schema({"type": "array", "uniqueItems": True})
    offered = {
        VOCABULARY[token] for token in allowed(mw.Matcher(grammar, VOCABULARY, prefix="["), VOCABULARY)
    }
    assert b"1,1" in offered
    assert not offered & {b'"a","a"', b"null,null"}


def test_other_documents_come_from_the_caller():
    documents = {
        "https://example.org/s/age.json": {"$ref": "n.json"},
        "https://example.org/s/n.json": INTEGER,
    }
    grammar = mw.Grammar.json_schema(
        {"$id": "https://example.org/s/", "$ref": "age.json"}, documents=documents
    )
    assert grammar.matches("1")
    assert not grammar.matches('""')


def test_decimals_in_a_dict_stay_exact():
    grammar = mw.Grammar.json_schema({"maximum": Decimal("0.10000000000000000001")})
    assert grammar.matches("0.10000000000000000001")
    assert not grammar.matches("0.10000000000000000002")


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (False, "#: the schema matches nothing"),
        (
            {**AB, "properties": {"a": {**STRING, "enum": [1]}}, "required": ["a"]},
            "#/properties/a: the schema",
        ),
        ({"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]}, "requires itself"),
        ({"type": "array", "items": {"type": "boolean"}, "minItems": 3, "uniqueItems": True}, "uniqueItems"),
        ({"allOf": [{"$ref": "#"}]}, "#: $ref leads back"),
        ({"items": {"$ref": "https://example.org/a"}}, "#/items/$ref: cannot resolve"),
        ({"properties": {"a/b": {"pattern": r"(a)\1"}}}, "#/properties/a~1b/pattern: a back-reference"),
        ({"type": "str"}, "#/type: expected null, boolean"),
        ({"properties": {"a": "string"}}, "#/properties/a: expected a schema"),
        ({"properties": {"a": {"required": True}}}, "#/properties/a/required: expected a list of keys"),
        ({"minLength": -1}, "#/minLength: expected a whole number"),
        ({"multipleOf": 0}, "#/multipleOf: expected a number above zero"),
        ({"$schema": "http://json-schema.org/draft-03/schema#"}, "drafts before 4"),
        ({"enum": {1, 2}}, "cannot be written as JSON"),
        ('{\n  // age\n  "type": "integer"}', "line 2, column 3: JSON has no comments"),
        ('{"type": "integer",}', "trailing comma"),
        ("{“type”: “integer”}", "curly quotes"),
        ("", "it is empty"),
        (json.dumps(json.dumps(INTEGER)), "encoded twice"),
        ({"type": "json_schema", "json_schema": {"name": "n", "schema": AB}}, "#/json_schema/schema"),
        ({"name": "n", "strict": True, "schema": AB}, "pass the part at #/schema"),
        ({"type": "function", "function": {"name": "n", "parameters": AB}}, "#/function/parameters"),
        ({"name": "n", "description": "d", "input_schema": AB}, "#/input_schema"),
        ({"type": "json_object"}, "response_format"),
        ([{"type": "function"}], "tool_calls"),
    ],
)
def test_refusals_name_cause_and_place(schema, message):
    with pytest.raises(mw.GrammarError, match=re.escape(message)):
        mw.Grammar.json_schema(schema)


def test_wrong_options_are_named():
    with pytest.raises(ValueError, match="key_order must be"):
        mw.Grammar.json_schema(True, key_order="sorted")
    with pytest.raises(ValueError, match="whitespace must be"):
        mw.Grammar.json_schema(True, whitespace="none")


def chain(length, link):
    definitions = {str(number): link({"$ref": f"#/$defs/{number + 1}"}) for number in range(length)}
    return {"$ref": "#/$defs/0", "$defs": {**definitions, str(length): INTEGER}}


def choices_of_keys(count):
    either = [{"oneOf": [{"required": [f"a{n}"]}, {"required": [f"b{n}"]}]} for n in range(count)]
    return {"type": "object", "allOf": either}


LARGE = {
    "chain of references": lambda: (chain(100_000, lambda link: link), 1, ""),
    "doubling references": lambda: (
        chain(2000, lambda link: {"oneOf": [{"allOf": [link, link]}, False]}),
        1,
        "",
    ),
    "enum": lambda: ({"enum": [f"v{n}" for n in range(200_000)]}, "v199999", "v200000"),
    "one of constants": lambda: ({"oneOf": [{"const": f"v{n}"} for n in range(20_000)]}, "v7", "v"),
    "tagged union": lambda: ({"oneOf": [tagged(f"v{n}") for n in range(2000)]}, {"kind": "v7"}, {"kind": ""}),
    "product of one of": lambda: (choices_of_keys(40), {f"a{n}": 0 for n in range(40)}, {"a0": 0}),
    "long step": lambda: ({**INTEGER, "multipleOf": 0.123456789}, 123456789, 123456788),
    "enum of arrays": lambda: ({"enum": [[n, n] for n in range(5000)]}, [7, 7], [7, 8]),
    "count": lambda: ({"minItems": 10**9}, 1, [1]),
    "undeclared keys": lambda: (AB, {f"k{n}": 0 for n in range(5000)}, []),
    "unique numbers": lambda: ({"uniqueItems": True}, [*range(1000)], [*range(1000), 500]),
    "unique objects": lambda: (
        {"items": AB, "uniqueItems": True},
        [{"a": n, "b": str(n)} for n in range(200)],
        [{"a": n % 199} for n in range(200)],
    ),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_schemas_and_texts(name):
    schema, valid, invalid = LARGE[name]()
    grammar = mw.Grammar.json_schema(schema)
    assert grammar.matches(json.dumps(valid))
    assert not grammar.matches(json.dumps(invalid))


def test_nesting_is_limited():
    with pytest.raises(mw.LimitError, match="nesting"):
        mw.Grammar.json_schema('{"items":' * 200_000 + "true" + "}" * 200_000)
    deep = True
    for _ in range(200_000):
        deep = {"items": deep}
    with pytest.raises(mw.LimitError, match="nesting"):
        mw.Grammar.json_schema(deep)


def test_deep_schemas_need_little_stack():
    results = []

    def compile_and_drop():
        needs = chain(5000, lambda link: {"type": "object", "properties": {"a": link}, "required": ["a"]})
        results.append(mw.Grammar.json_schema(needs).matches('{"a":' * 5000 + "1" + "}" * 5000))
        results.append(
            mw.Grammar.json_schema('{"not":' * 990 + '{"type":"null"}' + "}" * 990).matches("null")
        )

    before = threading.stack_size(256 << 10)
    try:
        thread = threading.Thread(target=compile_and_drop)
        thread.start()
        thread.join()
    finally:
        threading.stack_size(before)
    assert results == [True, True]
