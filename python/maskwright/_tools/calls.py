"""`tool_calls`: tools as a grammar."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .._grammars.grammar import Grammar
from .definitions import choice, definitions
from .families import named
from .formats import ToolFormat
from .grammar import reply_grammar


def tool_calls(
    tools: Iterable[Mapping[str, Any] | Callable[..., Any]],
    *,
    format: str | ToolFormat,
    tool_choice: str | Mapping[str, Any] | Callable[..., Any] | None = "auto",
    parallel: bool = True,
    answer: Any = None,
    in_thought: bool | None = None,
    **schema_options: Any,
) -> Grammar:
    """A reply that calls tools in a model family's own syntax. `parse_tool_calls` reads it back.

    Args:
        tools: Typed functions, Pydantic models, or dicts as OpenAI, Anthropic or MCP write them.
        format: A name such as "hermes" or "qwen3-coder", or a `ToolFormat`.
        tool_choice: "auto" or `None`, "required", "none", the one tool to call, or OpenAI's `allowed_tools`.
        parallel: Allows several calls in a reply, where the format can write them.
        answer: A grammar or a JSON Schema for a reply without calls, which is otherwise free text.
        in_thought: Whether the prompt has opened a thought. `None` leaves it to the format.
        schema_options: `key_order`, `whitespace` and the other options of `Grammar.json_schema`.

    Examples:
        >>> def add(a: int, b: int) -> int: ...
        >>> grammar = mw.tool_calls([add], format="llama-python")
        >>> mw.parse_tool_calls(grammar, "[add(a=1, b=2)]").calls
        [ToolCall(name='add', arguments={'a': 1, 'b': 2}, id=None)]
    """
    syntax = format if isinstance(format, ToolFormat) else named(format)
    if in_thought is not None:
        syntax = dataclasses.replace(syntax, in_thought=in_thought)
    chosen = choice(tool_choice, definitions(tools))
    if not parallel:
        chosen = dataclasses.replace(chosen, is_one_call=True)
    return reply_grammar(syntax, chosen, answer, schema_options)
