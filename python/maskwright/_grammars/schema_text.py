"""Turns whatever stands for a JSON Schema into its text."""

import json
import os
import re
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from typing import Any

from .._errors import GrammarError, LimitError, warn, with_facts
from .._extras import importing
from .files import read_text

_TYPE_NAMES = ("null", "boolean", "integer", "number", "string", "array", "object")
_NOT_TYPES = (str, bytes, bytearray, bool, Mapping, list)
# Keywords that mark a schema when they hold this kind of value, and that data seldom has.
_TELLING_KEYWORDS = {
    **dict.fromkeys(["$schema", "$ref"], str),
    **dict.fromkeys(["enum", "anyOf", "oneOf", "allOf"], list),
    **dict.fromkeys(["properties", "$defs"], dict),
}


def is_python_type(schema: object) -> bool:
    """Whether `schema` is a class or an annotation, as opposed to a schema or its text."""
    return not isinstance(schema, _NOT_TYPES)


def schema_text(schema: Any, *, bounded: bool = False, quoted_numbers: bool = False) -> str:
    """`bounded` says that the text will be compiled with that option."""
    if isinstance(schema, str):
        return schema
    if isinstance(schema, bytes | bytearray):
        return read_text(bytes(schema))
    if not is_python_type(schema):
        return _dumps(schema)
    if schema is None or isinstance(schema, int | float | tuple):
        raise TypeError(f"a schema must be JSON text, a dict, a bool or a type, not {type(schema).__name__}")
    return _dumps(_schema_of_type(schema, bounded=bounded, quoted_numbers=quoted_numbers))


def warn_if_schema(part: object) -> None:
    """Where a grammar is wanted a `str` stands for itself, so the model would recite a schema's text."""
    if not (isinstance(part, str) and part.lstrip().startswith("{")):
        return
    try:
        keywords = json.loads(part)
    except (ValueError, RecursionError):
        return
    types = keywords.get("type")
    names_type = any(name in _TYPE_NAMES for name in (types if isinstance(types, list) else [types]))
    if names_type or any(isinstance(keywords.get(name), kind) for name, kind in _TELLING_KEYWORDS.items()):
        warn(
            f"the str {part[:40]!r} looks like a JSON Schema, but a str stands for exactly its own text; "
            "for the texts that satisfy the schema, pass Grammar.json_schema(text)"
        )


def _schema_of_type(python_type: Any, **options: bool) -> dict[str, Any]:
    with importing(f"a schema from {python_type!r}", extra="pydantic"):
        from .schema_types import schema_of_type
    return schema_of_type(python_type, **options)


def _dumps(schema: Any) -> str:
    # `json` cannot write a Decimal as a number, so it goes through as a marked string.
    mark = ""

    def to_plain(value: Any) -> Any:
        nonlocal mark
        if isinstance(value, Decimal):
            mark = mark or os.urandom(16).hex()
            return f"{mark}{value}"
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, Enum):
            return value.value
        raise TypeError(f"it holds {value!r:.80}, which is not JSON")

    try:
        text = json.dumps(schema, ensure_ascii=False, default=to_plain)
    except RecursionError:
        raise with_facts(
            LimitError("the schema's nesting passes Python's recursion limit"), limit="nesting"
        ) from None
    except (TypeError, ValueError) as error:
        raise GrammarError(f"the schema cannot be written as JSON: {error}") from None
    return re.sub(f'"{mark}([^"]*)"', r"\1", text) if mark else text
