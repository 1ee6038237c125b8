"""A grammar as the fields of a request to a server."""

import json
import re
from typing import Any

from .._chat.tokenizer import Controls
from .._grammars import nodes
from .._grammars.grammar import Grammar, grammar_of, node_of
from .._grammars.graph import flatten
from .._grammars.json_schema import JsonSchema

Fields = dict[str, Any]

_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|.)", re.DOTALL)


def constraint_fields(grammar: Grammar) -> list[Fields]:
    """The grammar under the names that llama.cpp, vLLM and SGLang have for it. Each ignores the others'.

    Where they disagree about a name, there is a second set of fields to fall back on.
    """
    match nodes.uncaptured(node_of(grammar)):
        case JsonSchema(text):
            schema = json.loads(text)
            form = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
            return [{"response_format": form, "json_schema": schema}, {"response_format": form}]
        case nodes.Regex(pattern):
            pattern = _without_short_escapes(pattern)
            return [{"regex": pattern, "structured_outputs": {"regex": pattern}}]
        case nodes.Gbnf(text) | nodes.Ebnf(text):
            return _gbnf_fields(_without_short_escapes(text))
        case nodes.Choice(parts=parts):
            options = [_quoted(part.text) for part in parts if isinstance(part, nodes.Literal)]
            if len(options) == len(parts):
                return _gbnf_fields("root ::= " + " | ".join(options))
    return []


def named_controls(grammar: Grammar, controls: Controls) -> list[str]:
    """The spellings of the control tokens that the grammar may ask for."""
    spellings = []
    for node, _ in flatten(node_of(grammar)):
        if isinstance(node, nodes.Special) and isinstance(node.token, int):
            spellings.append(controls.names.get(node.token, ""))
        elif not isinstance(node, nodes.Literal | nodes.Regex | nodes.Substring | JsonSchema):
            spellings += controls.split(str(node.own_fields()))[1::2]
    return list(dict.fromkeys(filter(None, spellings)))


def thought_markers(grammar: Grammar) -> tuple[str, str] | None:
    """What opens and closes the thought with which the grammar begins, if it does."""
    match list(nodes.joined(nodes.uncaptured(node_of(grammar))))[:2]:
        case [nodes.Capture(parts=(inner,)), *_]:
            return thought_markers(grammar_of(inner))
        case [nodes.Marker(opening), nodes.Text(markers=(closing,))]:
            return opening, closing
        case [nodes.Text(markers=(closing,)), *_]:
            return "", closing
    return None


def _gbnf_fields(source: str) -> list[Fields]:
    return [{"grammar": source, "ebnf": source, "structured_outputs": {"grammar": source}}]


def _quoted(text: str) -> str:
    escaped = (f"\\u{ord(each):04x}" if each < " " or each in '"\\' else each for each in text)
    return f'"{"".join(escaped)}"'


def _without_short_escapes(source: str) -> str:
    """XGrammar reads every hex digit that follows an `x` escape, and not only two."""
    return _ESCAPE.sub(lambda escape: f"\\u00{escape[1]}" if escape[1] else escape[0], source)
