"""The nodes of a structural tag, and of a call's arguments in a model's own spelling."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from .._limits import Limits, checked_limits
from .json_schema import JsonSchema
from .lark import Lark
from .nodes import Node
from .schema_text import schema_text

KINDS = ("null", "boolean", "number", "string", "array", "object")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spelling:
    """How a model writes the arguments of a call.

    An object is `open`, its members with `separator` between them, and `close`. A member is `before_key`,
    the key, `after_key`, `before_value`, the value and `after_value`. Whitespace may stand around members and
    around any value but a bare string, so the texts leave it out there. In `after_key` and `before_value`,
    `{gap}` stands for more of it. The spelling of a control token stands for that token.
    """

    open: str = ""
    close: str = ""
    separator: str = ""
    before_key: str = ""
    after_key: str
    # One text, or one for each of KINDS.
    before_value: str | tuple[str, ...] = ""
    # `{key}` stands for the member's key.
    after_value: str = ""
    # The texts around a string that has no escapes; ("", "") leaves it bare. With none, `values` decides.
    quotes: tuple[tuple[str, str], ...] = (("", ""),)
    # A reader drops this once from each end of a bare string, if it is there.
    padding: str = ""
    # How a value is written inside a member: as JSON, as Python or JSON, or in this same spelling.
    values: Literal["json", "python", "same"] = "json"
    # Whether a member's own value may also be True, False or None, where `values` is not "python".
    python_keywords: bool = False
    # Where `values` is "same", an array is `open_array`, its items with `separator` between them, and
    # `close_array`. An item is `before_item`, `before_value`, the value and `after_value` with `item_key`.
    open_array: str = ""
    close_array: str = ""
    before_item: str = ""
    item_key: str = "item"


class SpeltSchema(JsonSchema, kind="spelt_schema"):
    # The fields of a `Spelling`, with a `before_value` for each kind. None is JSON.
    spelling: dict[str, Any] | None = None
    # Phrases that no string or key holds.
    excludes: tuple[str, ...] = ()


class EscapedLark(Lark, kind="escaped_lark"):
    """The texts of a Lark grammar as the inside of a JSON string, with only the escapes that JSON needs."""


class StructuralTag(Node, kind="structural_tag"):
    text: str
    # None leaves it to each schema's `any_order`.
    key_order: str | None = None
    whitespace: str = "flexible"
    extra_keys: bool = False
    escapes: str = "any"


def spelt(schema: JsonSchema, spelling: Spelling | None, excludes: Iterable[str] = ()) -> SpeltSchema:
    """The objects that satisfy `schema`, in `spelling`, and with none of `excludes` in a string or a key."""
    fields = None
    if spelling is not None:
        fields = dict(vars(spelling))
        if isinstance(spelling.before_value, str):
            fields["before_value"] = (spelling.before_value,) * len(KINDS)
    return SpeltSchema(**schema.own_fields(), spelling=fields, excludes=tuple(excludes), limits=schema.limits)


def tag_node(
    tag: Any, *, key_order: str | None, whitespace: str, escapes: str, extra_keys: bool, limits: Limits | None
) -> StructuralTag:
    """What `Grammar.structural_tag` makes, but not yet compiled."""
    if not isinstance(tag, str | bytes | bytearray | Mapping):
        raise TypeError(f"a structural tag must be a dict or JSON text, not {type(tag).__name__}")
    if extra_keys not in (True, False):
        raise TypeError(f"extra_keys must be True or False, not {extra_keys!r}")
    return StructuralTag(
        schema_text(tag), key_order, whitespace, bool(extra_keys), escapes, limits=checked_limits(limits)
    )
