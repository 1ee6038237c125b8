"""Tools that are Python functions or classes: their schemas, descriptions and arguments."""

import functools
import inspect
import json
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import docstring_parser
import pydantic
import pydantic_core
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from .._errors import GrammarError

# Pydantic takes a millisecond or so for each tool, and an agent gives the same tools at every turn.
_REMEMBERED = 1024


@functools.lru_cache(maxsize=_REMEMBERED)
def adapter(tool: Callable[..., Any]) -> pydantic.TypeAdapter[Any]:
    """The type of all the arguments of `tool` together."""
    try:
        return pydantic.TypeAdapter(tool if inspect.isclass(tool) else _model_of(tool))
    except (pydantic.PydanticUserError, NameError) as error:
        raise GrammarError(f"{tool.__name__} has no JSON Schema: {error}") from error


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """By the name of the model's field for each. Its own name may be one that Pydantic keeps for itself."""
    listed = inspect.signature(function).parameters.values()
    named = (each for each in listed if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))
    return {f"field_{index}": parameter for index, parameter in enumerate(named)}


def _model_of(function: Callable[..., Any]) -> type[pydantic.BaseModel]:
    hints = typing.get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for field, parameter in _parameters(function).items():
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise GrammarError(f"{parameter.name} is positional-only, but a call gives its arguments by name")
        hint = Annotated[hints.get(parameter.name, Any), pydantic.Field(alias=parameter.name)]  # type: ignore[valid-type]
        fields[field] = (hint, ... if parameter.default is parameter.empty else parameter.default)
    return pydantic.create_model(function.__name__, __config__={"extra": "forbid"}, **fields)


class _WithoutTitles(GenerateJsonSchema):
    """A field's title only repeats its name, and would lengthen the prompt."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def described(tool: Callable[..., Any]) -> tuple[str, dict[str, Any]]:
    """What a model is told: the description of `tool`, and its schema with those of its parameters."""
    try:
        schema = adapter(tool).json_schema(schema_generator=_WithoutTitles)
    except pydantic.PydanticUserError as error:
        raise GrammarError(f"{tool.__name__} has no JSON Schema: {error.message}") from error
    if "$ref" in schema:  # A recursive model is one of its own definitions.
        schema = {**schema["$defs"][schema["$ref"].rpartition("/")[2]], "$defs": schema["$defs"]}
    schema.pop("title", None)
    # For a class, Pydantic knows which docstrings are inherited or made up.
    text = schema.pop("description", "") if inspect.isclass(tool) else inspect.getdoc(tool)
    docstring = docstring_parser.parse(text or "")
    for parameter in docstring.params:
        if parameter.description and parameter.arg_name in schema.get("properties", ()):
            schema["properties"][parameter.arg_name].setdefault("description", parameter.description)
    return (docstring.description or "").strip(), schema


def values(tool: Callable[..., Any], text: str) -> dict[str, Any]:
    """The arguments in the JSON `text` as their types, such that `tool(**values)` is the call."""
    validated = adapter(tool).validate_json(text)
    if not inspect.isclass(tool):
        # Python would pass a `Field(...)` itself as the default, and not what it stands for.
        return {
            parameter.name: getattr(validated, field)
            for field, parameter in _parameters(tool).items()
            if field in validated.model_fields_set or isinstance(parameter.default, FieldInfo)
        }
    if isinstance(validated, Mapping):
        return dict(validated)
    fields = getattr(tool, "__pydantic_fields__", {})
    names = {
        each.validation_alias: name for name, each in fields.items() if isinstance(each.validation_alias, str)
    }
    return {key: getattr(validated, names.get(key, key), value) for key, value in json.loads(text).items()}


def jsonable(value: Any) -> Any:
    """`value` in JSON's types, or its `str` where Pydantic knows no better."""
    return pydantic_core.to_jsonable_python(value, fallback=str)
