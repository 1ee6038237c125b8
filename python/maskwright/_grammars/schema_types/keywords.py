"""The keywords of our own in which a type's schema says what JSON Schema cannot."""

from collections.abc import Mapping
from typing import Any

Schema = dict[str, Any]
CoreSchema = Mapping[str, Any]

NUMERAL = "x-maskwright-numeral"
"""The string holds a number, which satisfies this keyword's schema."""

DIALECT = "x-maskwright-dialect"
"""The patterns beside it are "rust" or "python"."""

UNENFORCED = "x-maskwright-unenforced"
"""Names a constraint that is not enforced, for a warning."""

REFUSED = "x-maskwright-refused"
"""Says why the type cannot be enforced, for an error that has its pointer."""


def narrowed(schema: Schema, *more: Schema) -> Schema:
    """The values of `schema` that satisfy `more` too."""
    parts = [*schema.get("allOf", ()), *filter(None, more)]
    return schema | {"allOf": parts} if parts else schema


def unenforced(constraints: CoreSchema, *names: str) -> Schema:
    """A warning of those `names` that are among the `constraints`, if any is."""
    given = [f"{name}={constraints[name]}" for name in names if constraints.get(name) is not None]
    return {UNENFORCED: ", ".join(given)} if given else {}
