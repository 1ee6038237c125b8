"""The JSON Schema of a Python type, through Pydantic.

Pydantic's own schemas take some texts that its validation then rejects. Those are narrowed here.
"""

import re
from decimal import Decimal
from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from .._errors import GrammarError

_BOUNDS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
}
# Any number. A bounded one is written without an exponent, so it cannot overflow to infinity.
_FINITE = {"anyOf": [{"minimum": 0}, {"maximum": 0}]}
# A string that holds a number, which satisfies this keyword's schema.
_NUMERAL = "x-maskwright-numeral"

_LABEL = "[A-Za-z0-9]+(-[A-Za-z0-9]+)*"
_HOST = rf"({_LABEL}\.)*[A-Za-z][A-Za-z0-9]*(-[A-Za-z0-9]+)*"
_PORT = r"[1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?"
_DAY = (
    r"(?!0000)(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    r"|(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)"
)
_SPAN = r"\d{1,6}"
_DURATION_TIME = rf"T(?=\d)({_SPAN}H)?({_SPAN}M)?({_SPAN}(\.\d{{1,6}})?S)?"

# What takes the place of a format that is Pydantic's own, or that it reads in its own way.
_FORMATS: dict[str, JsonSchemaValue] = {
    **{
        f"uuid{version}": {"format": "uuid", "pattern": f"^.{{14}}{version}.{{4}}[89abAB]"}
        for version in range(1, 9)
    },
    "email": {"format": "email", "pattern": rf"^[^\"]+@({_LABEL}\.)+[A-Za-z]{{2,}}$", "maxLength": 64},
    "ipvanyaddress": {"anyOf": [{"format": "ipv4"}, {"format": "ipv6"}]},
    "base64": {"pattern": "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"},
    "duration": {"pattern": rf"^-?P(?=.)({_SPAN}W|({_SPAN}Y)?({_SPAN}M)?({_SPAN}D)?({_DURATION_TIME})?)$"},
    "binary": {},
    "password": {},
    "path": {},
}


def adapter_of(python_type: Any) -> pydantic.TypeAdapter[Any]:
    return python_type if isinstance(python_type, pydantic.TypeAdapter) else pydantic.TypeAdapter(python_type)


def schema_of_type(python_type: Any) -> dict[str, Any]:
    if isinstance(python_type, pydantic.BaseModel):
        raise TypeError(f"pass the model {type(python_type).__name__} itself, not an instance of it")
    try:
        schema: dict[str, Any] = adapter_of(python_type).json_schema(schema_generator=_Generator)
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
        raise GrammarError(f"{python_type!r} has no JSON Schema: {error.message}") from error
    return schema


class _Generator(GenerateJsonSchema):
    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        generated = super().generate_inner(schema)
        name = generated.get("format")
        if isinstance(name, str) and name in _FORMATS and _FORMATS[name] not in generated.get("allOf", ()):
            del generated["format"]
            generated["allOf"] = [*generated.get("allOf", ()), _FORMATS[name]]
        return generated

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        generated = super().float_schema(schema)
        return generated if schema.get("allow_inf_nan", True) else generated | _FINITE

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        number = {keyword: schema[key] for key, keyword in _BOUNDS.items() if schema.get(key) is not None}
        digits, places = schema.get("max_digits"), schema.get("decimal_places")
        if digits is not None:
            choices = range(digits + 1) if places is None else [min(places, digits)]
            number["anyOf"] = [_fixed_point(digits, places) for places in choices]
        elif places is not None:
            number["allOf"] = [{"multipleOf": Decimal(1).scaleb(-places)}]
        number = number or _FINITE
        return {"anyOf": [{"type": "number", **number}, {"type": "string", _NUMERAL: number}]}

    def datetime_schema(self, schema: Any) -> JsonSchemaValue:
        if schema.get("tz_constraint") == "naive":
            return {"type": "string", "pattern": f"^{_DAY}T{_CLOCK}$"}
        return super().datetime_schema(schema)

    def time_schema(self, schema: Any) -> JsonSchemaValue:
        if schema.get("tz_constraint") == "naive":
            return {"type": "string", "pattern": f"^{_CLOCK}$"}
        return super().time_schema(schema)

    def url_schema(self, schema: Any) -> JsonSchemaValue:
        schemes = "|".join(map(re.escape, schema.get("allowed_schemes") or ())) or "[a-z][a-z0-9+.-]*"
        address = rf"([^/?#@]+@)?{_HOST}(:({_PORT}))?"
        if schema.get("allowed_schemes") == ["file"]:
            address = ""
        return super().url_schema(schema) | {"pattern": f"^({schemes})://{address}([/?#]|$)"}

    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        generated = super().dict_schema(schema)
        keys = self.generate_inner(schema["keys_schema"]) if "keys_schema" in schema else {}
        described = self.resolve_ref_schema(keys)
        if described.get("type") in ("integer", "number"):
            generated["propertyNames"] = {_NUMERAL: {"allOf": [keys, _FINITE]}}
        elif described.get("type") == "boolean":
            generated["propertyNames"] = {"enum": ["true", "false"]}
        elif "patternProperties" in generated:
            generated["additionalProperties"] = False
        return generated

    def tagged_union_schema(self, schema: Any) -> JsonSchemaValue:
        # The tag is needed to choose a member, even where that member gives it a default.
        generated = super().tagged_union_schema(schema)
        if "discriminator" in generated:
            generated["required"] = [generated["discriminator"]["propertyName"]]
        return generated


def _fixed_point(digits: int, places: int) -> JsonSchemaValue:
    limit = 10 ** (digits - places)
    return {"multipleOf": Decimal(1).scaleb(-places), "exclusiveMinimum": -limit, "exclusiveMaximum": limit}
