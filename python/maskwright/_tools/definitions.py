"""Tools and choices of tools, in the shapes that OpenAI, Anthropic, MCP and Python give them."""

import dataclasses
import functools
import json
import re
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any

from .._errors import GrammarError
from .._extras import importing
from .._grammars.schema_text import schema_text

INPUT = "input"
"""The one argument of a custom tool."""

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_OTHER_KEYS = {
    *("type", "name", "description", "strict", "return"),
    *("cache_control", "defer_loading", "input_examples", "allowed_callers"),  # Anthropic's
    *("title", "annotations", "outputSchema", "icons", "_meta"),  # MCP's
}
_NO_PARAMETERS = {"type": "object", "properties": {}, "additionalProperties": False}
_ANTHROPIC_MODES = {"auto": "auto", "any": "required", "none": "none"}


@dataclasses.dataclass(frozen=True)
class Definition:
    """One tool, whatever shape it came in."""

    name: str
    # The function as the user gave it: a dict, or a Python function or class.
    source: Any
    # The language of a custom tool's input, as "text", "regex" or "lark", with its grammar.
    input: tuple[str, str] | None = None

    @property
    def is_typed(self) -> bool:
        return not isinstance(self.source, Mapping)

    @property
    def subject(self) -> str:
        return f"the {'input' if self.input else 'parameters'} of the tool {self.name!r}"

    def schema(self) -> Any:
        """The parameters of a tool that was given as a dict."""
        if self.input:
            syntax, grammar = self.input
            string = {"type": "string", **({"pattern": f"^(?:{grammar})$"} if syntax == "regex" else {})}
            return {**_NO_PARAMETERS, "properties": {INPUT: string}, "required": [INPUT]}
        schema = next((self.source[key] for key in _SCHEMA_KEYS if self.source.get(key) is not None), None)
        if schema is None:
            if unknown := self.source.keys() - {*_OTHER_KEYS, *_SCHEMA_KEYS}:
                raise GrammarError(f'{self.subject} must be under "parameters", not under {sorted(unknown)}')
            return _NO_PARAMETERS
        return {"type": "object", **schema} if isinstance(schema, Mapping) else schema


def typed() -> ModuleType:
    """The module for tools that are Python functions or classes."""
    with importing("a function or a class as a tool", extra="pydantic"):
        from . import signatures
    return signatures


def definitions(tools: Iterable[Any]) -> dict[str, Definition]:
    """Each tool, by name."""
    if isinstance(tools, str | Mapping) or not isinstance(tools, Iterable):
        raise TypeError(f"tools must be a list of tools, not a {type(tools).__name__}")
    by_name: dict[str, Definition] = {}
    for index, tool in enumerate(tools):
        definition = _definition(tool, f"tools[{index}]")
        name = definition.name
        if not isinstance(name, str) or not name.isprintable() or not re.fullmatch(r'[^"\\]+', name):
            raise GrammarError(f"tools[{index}] needs a name without quotes or backslashes, not {name!r}")
        if name in by_name:
            raise GrammarError(f"tools[{index}] has the name {name!r}, as an earlier tool does")
        by_name[name] = definition
    return by_name


def _definition(tool: Any, place: str) -> Definition:
    if callable(tool) and (name := _name_of(tool)):
        if name == "<lambda>":
            raise GrammarError(f"{place} is a lambda, which has no name to call it by; define it with def")
        return Definition(name, tool)
    if hasattr(tool, "model_dump"):  # The SDKs of MCP and OpenAI hand out their dicts as Pydantic objects.
        tool = tool.model_dump(by_alias=True, exclude_none=True)
    function = _inner(tool)
    if not isinstance(function, Mapping):
        raise TypeError(
            f"{place} must be a dict as in OpenAI's API, a function or a Pydantic model, "
            f"not {type(function).__name__}"
        )
    kind, name = tool.get("type") or "function", function.get("name")
    if kind not in ("function", "custom"):
        raise GrammarError(f'{place} has the type {kind!r}; only "function" and "custom" are supported')
    # Anthropic's ordinary tools have the type "custom" too.
    is_custom = kind == "custom" and function.keys().isdisjoint(_SCHEMA_KEYS)
    return Definition(name, function, _input(function, place) if is_custom else None)  # type: ignore[arg-type]


def _name_of(function: Any) -> Any:
    inner = function.func if isinstance(function, functools.partial) else None
    return getattr(function, "__name__", None) or getattr(inner, "__name__", None)


def _inner(tool: Any) -> Any:
    """OpenAI's Chat Completions nest what its Responses API writes flat."""
    return tool.get("function", tool.get("custom", tool)) if isinstance(tool, Mapping) else tool


def _input(tool: Mapping[str, Any], place: str) -> tuple[str, str]:
    match tool.get("format"):
        case None | {"type": "text"}:
            return "text", ""
        case {"grammar": {"syntax": "lark" | "regex" as syntax, "definition": str(grammar)}}:
            return syntax, grammar
        case {"syntax": "lark" | "regex" as syntax, "definition": str(grammar)}:
            return syntax, grammar
    raise GrammarError(
        f'the format of {place} must be text, or a grammar with the syntax "lark" or "regex" and a definition'
    )


def template_tools(tools: Iterable[Any]) -> list[dict[str, Any]]:
    """The tools as a chat template wants them: `{"type": "function", "function": {...}}`."""
    return [{"type": "function", "function": _shown(tool)} for tool in definitions(tools).values()]


def _shown(tool: Definition) -> dict[str, Any]:
    if tool.is_typed:
        description, schema = typed().described(tool.source)
    else:
        description, schema = tool.source.get("description") or "", tool.schema()
    if tool.input:
        syntax, grammar = tool.input
        advice = f"Text that matches this {syntax} grammar:\n{grammar}" if grammar else "Free text."
        schema["properties"] = {INPUT: {"type": "string", "description": advice}}
    if not isinstance(schema, Mapping):
        schema = json.loads(schema_text(schema))
    # Templates loop over the properties, and join the description to other text, without a test.
    schema = {"type": "object", "properties": {}, **(schema if isinstance(schema, Mapping) else {})}
    shown = {"name": tool.name, "description": description, "parameters": schema}
    return (
        shown if tool.is_typed or "return" not in tool.source else {**shown, "return": tool.source["return"]}
    )


@dataclasses.dataclass(frozen=True)
class Choice:
    """What a `tool_choice` allows."""

    # "auto", "required" or "none".
    mode: str
    tools: list[Definition]
    is_one_call: bool = False


def choice(tool_choice: Any, tools: dict[str, Definition]) -> Choice:
    def tool(reference: Any) -> Definition:
        function = _inner(reference)
        name = function.get("name") if isinstance(function, Mapping) else _name_of(function) or function
        if not isinstance(name, str) or name not in tools:
            raise GrammarError(
                f'tool_choice must be "auto", "required", "none" or one of the tools {list(tools)}, '
                f"not {reference!r}"
            )
        return tools[name]

    match tool_choice:
        case None:
            return Choice("auto", list(tools.values()))
        case "auto" | "required" | "none":
            return Choice(tool_choice, list(tools.values()))
        case {"type": "auto" | "any" | "none" as mode}:
            is_one_call = bool(tool_choice.get("disable_parallel_tool_use"))
            return Choice(_ANTHROPIC_MODES[mode], list(tools.values()), is_one_call)
        case {"type": "allowed_tools"}:
            match tool_choice.get("allowed_tools", tool_choice):
                case {"mode": "auto" | "required" as mode, "tools": [*references]}:
                    return Choice(mode, list({each.name: each for each in map(tool, references)}.values()))
            raise GrammarError('allowed_tools needs a "mode" of "auto" or "required", and a list of "tools"')
    return Choice("required", [tool(tool_choice)], is_one_call=True)
