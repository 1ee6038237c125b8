"""The node of a JSON Schema."""

from collections.abc import Mapping
from typing import Any

from .._limits import Limits, checked_limits
from .nodes import Node
from .schema_text import is_python_type, schema_text


class JsonSchema(Node, kind="json_schema"):
    text: str
    key_order: str
    whitespace: str
    extra_keys: bool
    # The URIs and texts of the other schemas that `$ref` may name.
    documents: tuple[tuple[str, str], ...]
    # The Python type that the schema was made from, if any.
    python_type: Any = None
    escapes: str = "any"
    bounded: bool = False


def schema_node(
    schema: Any,
    *,
    key_order: str = "declared",
    whitespace: str = "flexible",
    escapes: str = "any",
    extra_keys: bool | None = None,
    bounded: bool | None = None,
    documents: Mapping[str, Any] | None = None,
    limits: Limits | None = None,
    quoted_numbers: bool = False,
) -> JsonSchema:
    """What `Grammar.json_schema` makes, but not yet compiled. `quoted_numbers` is for the typed call."""
    is_type = is_python_type(schema)
    bounded = _flag("bounded", bounded, default=is_type)
    return JsonSchema(
        schema_text(schema, bounded=bounded, quoted_numbers=quoted_numbers),
        key_order,
        whitespace,
        extra_keys=_flag("extra_keys", extra_keys, default=not is_type),
        documents=tuple((uri, schema_text(other)) for uri, other in documents.items()) if documents else (),
        python_type=schema if is_type else None,
        escapes=escapes,
        bounded=bounded,
        limits=checked_limits(limits),
    )


def _flag(name: str, given: bool | None, *, default: bool) -> bool:
    if given not in (None, True, False):
        raise TypeError(f"{name} must be True, False or None, not {given!r}")
    return default if given is None else bool(given)
