"""Slips that would silently allow anything, and schemas in YAML."""

import warnings

import pytest

import maskwright as mw

STRING = {"type": "string"}


def nested(schema):
    return {"type": "object", "properties": {"a": schema}}


@pytest.mark.parametrize(
    ("schema", "pointer", "fix"),
    [
        ({**nested(STRING), "require": ["a"]}, "/require", "write required"),
        (nested({**STRING, "maxlength": 3}), "/properties/a/maxlength", "write maxLength"),
        (nested({**STRING, "max_length": 3}), "/properties/a/max_length", "write maxLength"),
        (nested({"oneof": [STRING]}), "/properties/a/oneof", "write oneOf"),
        (nested({"Type": "string"}), "/properties/a/Type", "write type"),
        ({"type": "integer", "min": 0}, "/min", "write minimum"),
        ({"type": "array", "max": 3}, "/max", "write maxItems"),
        (
            {**nested(STRING), "additonalProperties": False},
            "/additonalProperties",
            "write additionalProperties",
        ),
        ({"type": "object", "name": STRING, "age": {"type": "integer"}}, "/name", '"properties"'),
        (nested({"city": "string"}), "/properties/a/city", '"properties"'),
        ({"$defs": {"City": STRING}}, "", '"$ref": "#/$defs/City"'),
        (nested({**STRING, "nullable": True}), "/properties/a/nullable", '{"type": "null"}'),
        (nested({"type": "integer", "minimum": 2, "maximum": 1}), "/properties/a", "never written"),
        (nested(nested({**STRING, "enum": [1]})), "/properties/a/properties/a", "never written"),
        (
            {"allOf": [{"additionalProperties": False}, nested(STRING)]},
            "/allOf/1/properties/a",
            "never written",
        ),
    ],
)
def test_a_slip_is_warned_of_with_its_pointer_and_fix(schema, pointer, fix):
    grammar = mw.Grammar.json_schema(schema)
    for whole in (grammar, "Answer: " + grammar):
        [warning] = map(str, whole.warnings)
        assert warning.startswith(f"#{pointer}: ")
        assert fix in warning


@pytest.mark.parametrize(
    "schema",
    [
        {
            "x-min": 1,
            "_minimum": 1,
            "x-field": STRING,
            "title": "T",
            "example": {"type": "string"},
            "default": "string",
        },
        {**STRING, "note": "n", "unique": "id", "min": "soon", "kind": "string", "form": 1},
        {**STRING, "unique": True},
        {"type": ["string", "null"], "nullable": True},
        {**STRING, "nullable": False, "maxLength": 3, "maxlength": 3},
        {"properties": {"min": STRING, "require": STRING, "gone": False, "never": {"not": {}}}},
        {"$ref": "#/$defs/a", "additionalProperties": False, "$defs": {"a": nested(STRING)}},
        {"$ref": "#/$defs/a", "$defs": {"a": STRING, "unused": {"require": []}}},
    ],
)
def test_what_may_be_meant_gets_no_warning(schema):
    assert not mw.Grammar.json_schema(schema).warnings


def test_a_str_that_is_a_schema_is_warned_of_where_a_grammar_is_wanted():
    for use in (lambda text: mw.capture(text, "x"), mw.optional, lambda text: mw.Grammar.regex("a") + text):
        with pytest.warns(UserWarning, match=r"Grammar\.json_schema"):
            use('{"type": "object", "properties": {}}')
        with warnings.catch_warnings(action="error"):
            for text in ['{"type": "cat"}', '{"type": [{}]}', '{"name": ', "{}", "type"]:
                use(text)


def from_yaml(tmp_path, text):
    (tmp_path / "schema.yaml").write_text(text)
    return mw.Grammar.from_file(tmp_path / "schema.yaml")


def test_yaml_has_the_values_of_version_1_2(tmp_path):
    grammar = from_yaml(
        tmp_path,
        """
        x-shared: &small {type: number, maximum: 1e3}
        properties:
          on: {enum: [no, 12:30, 2025-01-01, '7', ~, true, 0x10, .5]}  # a comment
          200: {<<: *small, minimum: 0.10000000000000000001}
        """,
    )
    values = ['"no"', '"12:30"', '"2025-01-01"', '"7"', "null", "true", "16", "0.5"]
    assert all(grammar.matches(f'{{"on": {value}, "200": 1000}}') for value in values)
    assert not any(map(grammar.matches, ['{"on": false}', '{"on": 7}', '{"200": 1001}', '{"200": 0.1}']))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("type: object\n\tproperties: {}", 2),
        ("type: string\n---\ntype: number", 2),
        ("\nmaximum: .inf", 2),
        ("const: !!python/name:os.getcwd", 1),
        ("a: 1\n[b]: 2", 2),
        ("a: 1\nb: \x07", 2),
        ("# nothing", None),
    ],
)
def test_wrong_yaml_is_refused_with_its_line(tmp_path, text, line):
    with pytest.raises(mw.GrammarError) as refusal:
        from_yaml(tmp_path, text)
    assert refusal.value.line == line


def test_yaml_aliases_cannot_grow_without_end(tmp_path):
    with pytest.raises(mw.LimitError) as refusal:
        from_yaml(tmp_path, "&whole {items: *whole}")
    assert refusal.value.limit == "nesting"
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    with pytest.raises(mw.LimitError) as refusal:
        from_yaml(tmp_path, f"a0: &a0 {'x' * 2000}\n{doubling}")
    assert refusal.value.limit == "source_size"
