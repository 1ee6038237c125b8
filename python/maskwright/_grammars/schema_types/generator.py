"""Pydantic's generator of schemas, with a correction for each kind of core schema that needs one."""

import contextlib
import functools
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pydantic_core import PydanticOmit, SchemaValidator, ValidationError, core_schema

from . import late, numbers, strings
from .aliases import fields_of, with_aliases
from .base import InputGenerator
from .keywords import NUMERAL, REFUSED, UNENFORCED, CoreSchema, Schema, narrowed, unenforced

_JSON_IN_STRING = "Json[...] holds JSON inside a string, which is not supported; use the type inside it"
_UNREADABLE_KEYS = (
    "Pydantic cannot read this type of key from JSON, where keys are strings; use str, int, or an Enum that "
    "derives from one of them"
)


class Generator(InputGenerator):
    """Each correction takes a core schema and what Pydantic made of it."""

    is_bounded = False
    _core_definitions: tuple[Any, ...] = ()

    def build_schema_type_to_method(self) -> dict[Any, Callable[[Any], Schema]]:
        corrections: dict[str, Callable[[CoreSchema, Schema], Schema]] = {
            "int": self._int,
            "float": self._float,
            "decimal": lambda core, _: numbers.decimal(core),
            "fraction": self._fraction,
            "complex": self._complex,
            "str": self._str,
            "bytes": lambda core, _: strings.byte_string(core, self._config.val_json_bytes),
            "date": lambda core, made: made | strings.day_bounds(core) | unenforced(core, "now_op"),
            "timedelta": lambda core, made: made | unenforced(core, *numbers.BOUNDS),
            "url": lambda core, made: made | strings.url(core),
            "json": lambda *_: {REFUSED: _JSON_IN_STRING},
            "tagged-union": self._tagged_union,
            "function-after": self._late_constraint,
            "chain": self._chain,
            **dict.fromkeys(["enum", "literal"], self._listed),
            **dict.fromkeys(["datetime", "time"], self._moment),
            **dict.fromkeys(["set", "frozenset"], self._set),
            **dict.fromkeys(["dict", "frozendict", "ordered-dict", "counter"], self._dict),
            **dict.fromkeys(["model-fields", "typed-dict", "dataclass-args"], self._fields),
        }

        def corrected(method: Callable[[Any], Schema], core: Any) -> Schema:
            return corrections[core["type"]](core, method(core))

        methods = super().build_schema_type_to_method()
        return methods | {
            kind: functools.partial(corrected, method)
            for kind, method in methods.items()
            if kind in corrections
        }

    def definitions_schema(self, schema: Any) -> Schema:
        self._core_definitions += tuple(schema["definitions"])
        return super().definitions_schema(schema)

    def default_schema(self, schema: Any) -> Schema:
        """Without the default, which constrains nothing, and may be infinite or differ from run to run."""
        return self.generate_inner(schema["schema"])

    def generate_inner(self, schema: Any) -> Schema:
        """Corrects what annotations add after a kind's own method."""
        made = super().generate_inner(schema)
        for keyword in late.constraints_of(schema):
            made.pop(keyword, None)
        name = made.get("format")
        if (
            isinstance(name, str)
            and name in strings.FORMATS
            and strings.FORMATS[name] not in made.get("allOf", ())
        ):
            del made["format"]
            made.update(narrowed(made, strings.FORMATS[name]))
            if name.startswith("base64") and schema.get("schema", {}).get("type") == "str":
                made[UNENFORCED] = "that the decoded bytes are UTF-8"
        return made

    def _alternatives(self, made: Schema) -> Iterator[Schema]:
        """The members of a union, through references; or else the schema itself."""
        target = made
        # A definition that is still being made cannot be looked into.
        with contextlib.suppress(KeyError, RuntimeError):
            target = self.resolve_ref_schema(made)
        if target is not made:
            target = narrowed(target, *made.get("allOf", ()))
        options = None if "type" in target else target.get("anyOf", target.get("oneOf"))
        if options is None:
            yield target
        for option in options or ():
            yield from self._alternatives(narrowed(option, *target.get("allOf", ())))

    def _is_strict(self, core: CoreSchema) -> bool:
        return bool(core.get("strict", self._config.strict))

    def _int(self, core: CoreSchema, made: Schema) -> Schema:
        return {"type": "integer"} | numbers.number_keywords(core)

    def _float(self, core: CoreSchema, made: Schema) -> Schema:
        made = {"type": "number"} | numbers.number_keywords(core)
        if "multipleOf" in made:
            return narrowed(made, numbers.exact_float_multiples(made["multipleOf"]))
        takes_infinity = core.get("allow_inf_nan", self._config.allow_inf_nan)
        return made if takes_infinity or self.is_bounded else numbers.FINITE | made

    def _fraction(self, core: CoreSchema, made: Schema) -> Schema:
        number = {"type": "number"} | numbers.number_keywords(core)
        return {"anyOf": [number, strings.FRACTION | unenforced(core, *numbers.BOUNDS)]}

    def _complex(self, core: CoreSchema, made: Schema) -> Schema:
        return (
            {**strings.COMPLEX}
            if self._is_strict(core)
            else {"anyOf": [{"type": "number"}, {**strings.COMPLEX}]}
        )

    def _moment(self, core: CoreSchema, made: Schema) -> Schema:
        return strings.moment(core, is_strict=self._is_strict(core))

    def _str(self, core: CoreSchema, made: Schema) -> Schema:
        if "pattern" in core:
            made |= strings.pattern(core["pattern"], core.get("regex_engine", self._config.regex_engine))
        is_stripped = core.get("strip_whitespace", self._config.str_strip_whitespace)
        if is_stripped and ("pattern" in made or made.get("minLength")):
            made = narrowed(made, strings.STRIPPED)
        return narrowed(made, strings.ASCII) if core.get("ascii_only") else made

    def _tagged_union(self, core: CoreSchema, made: Schema) -> Schema:
        # The tag is needed to choose a member, even where that member gives it a default.
        if "discriminator" in made:
            made["required"] = [made["discriminator"]["propertyName"]]
        elif "oneOf" in made:
            # A function chooses the member, so a value may fit several.
            made["anyOf"] = made.pop("oneOf")
        return made

    def _late_constraint(self, core: CoreSchema, made: Schema) -> Schema:
        constraints = late.constraints_of(core)
        if constraints and late.validated_kind(core) == "bytes":
            made = narrowed(made, strings.byte_string(constraints, self._config.val_json_bytes))
        return late.enforced(made, constraints, list(self._alternatives(made))) if constraints else made

    def _chain(self, core: CoreSchema, made: Schema) -> Schema:
        return narrowed(made, *map(self.generate_inner, late.string_checks_of(core)))

    def _set(self, core: CoreSchema, made: Schema) -> Schema:
        items = made.get("items", {})
        if not items:
            # Lists and dicts cannot be hashed.
            made["items"] = {"type": ["null", "boolean", "number", "string"]}
        return made | self._distinct_in_python(core, items)

    def _distinct_in_python(self, core: CoreSchema, values: Schema) -> Schema:
        """A warning if values that differ in JSON may be equal in Python, and so be too few."""
        least = core.get("min_length", 0)
        if least < 2 or all(map(_has_one_spelling, self._alternatives(values))):
            return {}
        return {UNENFORCED: f"min_length={least}, where one value has two spellings,"}

    def _dict(self, core: CoreSchema, made: Schema) -> Schema:
        if "keys_schema" not in core:
            return made
        keys = self.generate_inner(core["keys_schema"])
        options = [
            option for each in self._alternatives(keys) for option in self._as_keys(each, core["keys_schema"])
        ]
        if not options:
            return {REFUSED: _UNREADABLE_KEYS}
        for values in made.pop("patternProperties", {}).values():
            made["additionalProperties"] = values
        made.pop("propertyNames", None)
        if not any(option in ({}, {"type": "string"}) for option in options):
            made["propertyNames"] = options[0] if len(options) == 1 else {"anyOf": options}
        return made | self._distinct_in_python(core, keys)

    def _as_keys(self, made: Schema, core: Any) -> list[Schema]:
        """The strings from which a key of this type is read."""
        if values := _listed_values(made):
            keys = [value for value in values if isinstance(value, str)]
            spelled = [json.dumps(value) for value in values if not isinstance(value, str)]
            keys += [key for key in spelled if self._reads(core_schema.dict_schema(core), {key: None})]
            return [{"enum": keys}] if keys else []
        match made.get("type"):
            case "integer" | "number":
                return [self._numerals(made)]
            case "boolean":
                return [{"enum": ["true", "false"]}]
            case "string" | None:
                return [made]
        return []

    def _numerals(self, number: Schema) -> Schema:
        """The keywords of the strings from which such a number is read."""
        if number.get("type") == "number":
            return {NUMERAL: narrowed(number, numbers.float_keys(number))}
        return strings.INTEGER if number == {"type": "integer"} else strings.INTEGER | {NUMERAL: number}

    def _reads(self, core: Any, value: Any) -> bool:
        """Which listed values Pydantic reads from JSON depends on its version, so it is asked."""
        whole = core_schema.definitions_schema(core, list(self._core_definitions))
        try:
            SchemaValidator(whole).validate_json(json.dumps(value))
        except ValidationError:
            return False
        return True

    def _listed(self, core: CoreSchema, made: Schema) -> Schema:
        """An `Enum` of tuples or dates has a schema, but cannot be read. A validator may yet convert it."""
        given = core.get("expected") or [member.value for member in core["members"]]
        if all(value is None or type(value) in (str, int, float, bool) for value in given):
            return made
        unread = [
            value for value in _listed_values(made) if not self._reads({**core, "ref": "listed"}, value)
        ]
        return (
            made | {UNENFORCED: f"that Pydantic reads {json.dumps(unread[0])} from JSON"} if unread else made
        )

    def _fields(self, core: CoreSchema, made: Schema) -> Schema:
        fields: Iterable[Any] = fields_of(core).values()
        needed = [field for field in fields if self.field_is_required(field, core.get("total", True))]
        if len(needed) > len(made.get("required", ())) and any(map(self._is_hidden, needed)):
            made[UNENFORCED] = "a required field that is hidden from the schema"
        return with_aliases(made, core, self._config)

    def _is_hidden(self, field: Any) -> bool:
        try:
            self.generate_inner(field)
        except PydanticOmit:
            return True
        return False


class BoundedGenerator(Generator):
    is_bounded = True


class QuotingGenerator(BoundedGenerator):
    """A number that may be `None` may stand in quotes too, from which Pydantic reads it unless it is strict.

    A model that wants `"7"` and cannot have the quote is apt to write `null`, and the value is lost.
    """

    def nullable_schema(self, schema: Any) -> Schema:
        made, number = super().nullable_schema(schema), schema["schema"]
        if number["type"] not in ("int", "float") or self._is_strict(number):
            return made
        numerals = self._numerals(self.generate_inner(number))
        return {"anyOf": [*made["anyOf"], {"type": "string"} | numerals]}


def _has_one_spelling(made: Schema) -> bool:
    is_plain = made.get("type") in ("string", "integer", "null") and not made.keys() & {"format", NUMERAL}
    return is_plain or bool(_listed_values(made))


def _listed_values(made: Schema) -> list[Any]:
    return [made["const"]] if "const" in made else made.get("enum", [])
