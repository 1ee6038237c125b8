"""Reads a schema that is written in YAML.

PyYAML parses the document, but its values follow YAML 1.1, in which `enum: [no, 12:30, 2025-01-01]` holds a
bool, an int and a date. OpenAPI and JSON Schema use YAML 1.2, where all three are strings. So the parsed
nodes are written out here by the rules of 1.2, which also keeps numbers exact and every key a string.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal

import yaml

from .._errors import GrammarError, LimitError, with_facts
from .._limits import default_limits

_TAG = "tag:yaml.org,2002:"
# The tag that an unquoted scalar gets by its spelling. The first that fits counts.
_SPELLINGS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]+|0o[0-7]{1,999}|0x[0-9a-fA-F]{1,999}",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,9})?|[-+]?\.(inf|Inf|INF|nan|NaN|NAN)",
    "merge": r"<<",
}


class _Loader(yaml.BaseLoader):
    pass


for _name, _spelling in _SPELLINGS.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(rf"({_spelling})\Z"), None)


def json_text(text: str) -> str:
    """The JSON text of the one YAML document in `text`."""
    limit = default_limits().source_size
    pieces, size = [], 0
    try:
        root = yaml.compose(text, _Loader)
        if root is None:
            raise GrammarError("the schema is empty")
        # Aliases let a short document stand for an enormous one.
        for piece in _pieces(root):
            pieces.append(piece)
            if (size := size + len(piece)) > limit:
                message = f"as JSON, the schema passes the limit source_size={limit}"
                raise with_facts(LimitError(message), limit="source_size")
    except yaml.MarkedYAMLError as error:
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise _refusal(error.problem_mark, cause) from None
    except yaml.reader.ReaderError as error:
        line = 1 + text.count("\n", 0, error.position)
        message = f"the schema is not valid YAML at line {line}: {error.reason}"
        raise with_facts(GrammarError(message), line=line) from None
    except RecursionError:
        message = "the schema's nesting passes Python's recursion limit; for recursion use $ref, not an alias"
        raise with_facts(LimitError(message), limit="nesting") from None
    return "".join(pieces)


def _pieces(node: yaml.Node) -> Iterator[str]:
    if node.tag == _TAG + "map" and isinstance(node, yaml.MappingNode):
        yield "{"
        for index, (key, value) in enumerate(_members(node, {}).items()):
            yield f"{', ' if index else ''}{json.dumps(key, ensure_ascii=False)}: "
            yield from _pieces(value)
        yield "}"
    elif node.tag == _TAG + "seq" and isinstance(node, yaml.SequenceNode):
        yield "["
        for index, item in enumerate(node.value):
            yield ", " if index else ""
            yield from _pieces(item)
        yield "]"
    else:
        yield _scalar(node)


def _members(mapping: yaml.Node, merged: dict[yaml.Node, dict[str, yaml.Node]]) -> dict[str, yaml.Node]:
    """The values of a mapping by key, with those that `<<` merges in. `merged` has those met so far."""
    if not isinstance(mapping, yaml.MappingNode):
        raise _refusal(mapping.start_mark, "`<<` takes a mapping or a list of mappings")
    if mapping not in merged:
        members: dict[str, yaml.Node] = {}
        for key, value in mapping.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _refusal(key.start_mark, "a key must be a string")
            if key.tag != _TAG + "merge":
                members[key.value] = value
                continue
            for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                for name, inherited in _members(other, merged).items():
                    members.setdefault(name, inherited)
        merged[mapping] = members
    return merged[mapping]


def _scalar(node: yaml.Node) -> str:
    kind, text = node.tag.removeprefix(_TAG), node.value
    if isinstance(text, str) and kind in ("str", "merge"):
        return json.dumps(text, ensure_ascii=False)
    if not (isinstance(text, str) and kind in _SPELLINGS and re.fullmatch(_SPELLINGS[kind], text)):
        raise _refusal(node.start_mark, f"JSON has no such value as this {kind}")
    if kind in ("null", "bool"):
        return "null" if kind == "null" else text.lower()
    if text.lower().endswith(("inf", "nan")):
        raise _refusal(node.start_mark, "JSON has no NaN or Infinity")
    return str(Decimal(int(text, 0) if text.startswith(("0o", "0x")) else text))


def _refusal(mark: yaml.Mark | None, cause: str) -> GrammarError:
    line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
    error = GrammarError(f"the schema is not valid YAML at line {line}, column {column}: {cause}")
    return with_facts(error, line=line, column=column)
