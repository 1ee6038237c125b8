"""The ways in which model families write a call's arguments, where that is not JSON."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from .._errors import GrammarError
from .._grammars.structural_tag import KINDS, Spelling

GAP = "{gap}"
MINIMAX_NAMESPACE = "]<]minimax[>["

PYTHON = {"after_key": "=", "separator": ",", "quotes": (), "values": "python"}
MINIMAX_M3 = {
    "before_key": MINIMAX_NAMESPACE + "<",
    "after_key": ">",
    "after_value": MINIMAX_NAMESPACE + "</{key}>",
    "values": "same",
    "before_item": MINIMAX_NAMESPACE + "<item>",
}
COHERE = {
    "before_key": '<cofl:value name="',
    "after_key": '"',
    "before_value": tuple(f' type="{name}">' for name in ("json", "json", "json", "raw", "list", "dict")),
    "after_value": "</cofl:value>",
    "values": "same",
    "before_item": "<cofl:value",
}


def braced(quote: str, unquote: str) -> dict[str, Any]:
    """Gemma's way: JSON's brackets, bare keys, and strings without escapes between two marks."""
    brackets = {"open": "{", "close": "}", "open_array": "[", "close_array": "]"}
    rest = {"quotes": ((quote, unquote),), "values": "same", "python_keywords": True}
    return {**brackets, "separator": ",", "after_key": ":", **rest}


def checked_spelling(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of some fields of a `Spelling`, with tuples for lists."""
    if not isinstance(fields, Mapping):
        raise TypeError(f"arguments must be a dict, or None for JSON, not {type(fields).__name__}")
    known = [field.name for field in dataclasses.fields(Spelling)]
    if unknown := [name for name in fields if name not in known]:
        raise GrammarError(f"arguments has no field {unknown[0]!r}; its fields are {', '.join(known)}")
    if not fields.get("after_key"):
        raise GrammarError('arguments needs an "after_key", the text that ends a key')
    return {name: _frozen(value) for name, value in fields.items()}


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def before_value(spelling: Spelling, kind: str) -> str:
    texts = spelling.before_value
    return texts if isinstance(texts, str) else texts[KINDS.index(kind)]


def closer(spelling: Spelling) -> str:
    """What ends a member whatever its key, and so what no string can hold."""
    return spelling.after_value.partition("{key}")[0]


def around_string(spelling: Spelling | None, key: str) -> tuple[str, str]:
    """The texts around the string in an object of one member, with `{gap}` for optional whitespace."""
    if spelling is None:
        return GAP.join(["{", json.dumps(key), ":", '"']), '"' + GAP + "}"
    quote, unquote = spelling.quotes[0] if spelling.quotes else ('"', '"')
    member = spelling.before_key + key + spelling.after_key + before_value(spelling, "string")
    ending = spelling.after_value.replace("{key}", key)
    return (
        spelling.open + GAP + member + (quote or spelling.padding),
        (unquote or spelling.padding) + ending + GAP + spelling.close,
    )
