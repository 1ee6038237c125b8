"""The state of a pickled grammar. It names no class, so that the package's private names are free to move."""

from typing import Any

from .._errors import GrammarError
from .._pickling import check_format, dumps_or_none, loads_or_none
from .graph import flatten, index_of
from .nodes import CLASSES, Node

_FORMAT = 2
# A field of this name holds Python types. They may be local, or in a module that only the sender has.
_TYPES = "python_type"


def store(whole: Node) -> dict[str, Any]:
    table = flatten(whole)
    entries = []
    for node, inner in table:
        fields = node.own_fields()
        if _TYPES in fields:
            fields[_TYPES] = dumps_or_none(fields[_TYPES])
        entries.append((node.kind, {**fields, "limits": node.limits}, inner))
    return {"format": _FORMAT, "nodes": entries, "whole": index_of(whole, table)}


def restore(state: dict[str, Any]) -> Node:
    check_format(state, _FORMAT, "grammar", GrammarError)
    entries = _entries_of_format_1(state) if state["format"] == 1 else state["nodes"]
    nodes = []
    for kind, fields, _ in entries:
        types = {_TYPES: loads_or_none(fields[_TYPES])} if _TYPES in fields else {}
        nodes.append(CLASSES[kind](**(fields | types)))
    for node, (_, _, inner) in zip(nodes, entries, strict=True):
        node.parts = tuple(nodes[index] for index in inner)
    whole: Node = nodes[state["whole"]]
    return whole


def _entries_of_format_1(state: dict[str, Any]) -> list[tuple[str, dict[str, Any], tuple[int, ...]]]:
    """Format 1 has a node's first fields by position, and its type and tools in tables of their own."""
    entries = []
    for index, (kind, arguments, inner) in enumerate(state["parts"]):
        is_free_text = kind in ("text", "gen")
        fields = dict(
            arguments[0] if is_free_text else zip(CLASSES[kind].__match_args__, arguments, strict=False)
        )
        if index in state["types"]:
            fields[_TYPES] = state["types"][index]
        if index in state["tools"]:
            fields["tools"] = state["tools"][index]
        entries.append((kind, fields, inner))
    return entries
