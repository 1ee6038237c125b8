"""Tools that are Python functions or classes: their schemas, descriptions and arguments."""

import functools
import inspect
import json
import types
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import docstring_parser
import pydantic
import pydantic_core
from pydantic.fields import FieldInfo

from .._errors import GrammarError
from .._grammars.schema_types import shown_schema

# Pydantic takes a millisecond or so for each tool, and an agent gives the same tools at every turn.
_REMEMBERED = 1024


@functools.lru_cache(maxsize=_REMEMBERED)
def adapter(tool: Callable[..., Any]) -> pydantic.TypeAdapter[Any]:
    """The type of all the arguments of `tool` together."""
    try:
        made = pydantic.TypeAdapter[Any](tool if inspect.isclass(tool) else _model_of(tool))
    except (pydantic.PydanticUserError, NameError, ValueError) as error:
        raise GrammarError(f"{_unbound(tool).__name__} has no JSON Schema: {error}") from error
    if inspect.isclass(tool) and shown_schema(made).get("type", "object") != "object":
        raise GrammarError(f"{tool.__name__} is not read from an object, but a call's arguments are one")
    return made


def _unbound(tool: Callable[..., Any]) -> Callable[..., Any]:
    return tool.func if isinstance(tool, functools.partial) else tool


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """By the name of the model's field for each. Its own name may be one that Pydantic keeps for itself."""
    # What a partial has bound, such as a user's id, is not the model's to change.
    bound = function.keywords if isinstance(function, functools.partial) else {}
    listed = inspect.signature(function).parameters.values()
    named = (each for each in listed if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))
    return {f"field_{index}": each for index, each in enumerate(named) if each.name not in bound}


def _model_of(function: Callable[..., Any]) -> type[pydantic.BaseModel]:
    fields: dict[str, Any] = {}
    for field, parameter in _parameters(function).items():
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise GrammarError(f"{parameter.name} is positional-only, but a call gives its arguments by name")
        hint = _hint(parameter, function)
        # Agent frameworks describe a parameter as `Annotated[int, "How many"]`.
        texts = [{"description": each} for each in getattr(hint, "__metadata__", ()) if isinstance(each, str)]
        named = Annotated[hint, pydantic.Field(alias=parameter.name, **(texts[0] if texts else {}))]  # type: ignore[valid-type]
        fields[field] = (named, ... if parameter.default is parameter.empty else parameter.default)
    return pydantic.create_model(_unbound(function).__name__, __config__={"extra": "forbid"}, **fields)


def _hint(parameter: inspect.Parameter, function: Callable[..., Any]) -> Any:
    """Resolved alone, since the function's other annotations may name what only a type checker imports."""
    if parameter.annotation is parameter.empty:
        return Any
    names = getattr(inspect.unwrap(_unbound(function)), "__globals__", {})
    holder = types.SimpleNamespace(__annotations__={"hint": parameter.annotation})
    return typing.get_type_hints(holder, names, include_extras=True)["hint"]


def described(tool: Callable[..., Any]) -> tuple[str, dict[str, Any]]:
    """What a model is told: the description of `tool`, and its schema with those of its parameters."""
    schema = shown_schema(adapter(tool), by_template=True)
    # For a class, Pydantic knows which docstrings are inherited or made up.
    text = schema.pop("description", "") if inspect.isclass(tool) else inspect.getdoc(_unbound(tool))
    docstring = docstring_parser.parse(text or "")
    properties = schema.get("properties", {})
    for parameter in docstring.params:
        if parameter.description and parameter.arg_name in properties:
            properties[parameter.arg_name] = properties[parameter.arg_name] | {
                "description": parameter.description
            }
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
