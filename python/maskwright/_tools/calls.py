"""OpenAI-style tools as a grammar, and the way back from its texts to calls."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .._errors import GrammarError, LimitError, reworded
from .._grammars.combinators import capture, optional, select, zero_or_more
from .._grammars.free_text import marker
from .._grammars.grammar import Grammar, grammar_of, node_of
from .._grammars.graph import compile_node
from .._grammars.json_schema import schema_node
from .._grammars.nodes import Text
from .._native import Matcher
from .._vocabularies.vocabulary import Vocabulary
from .formats import FORMATS, ToolFormat, tags, untagged_openings

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_MANY_TOOLS = 25_000
_NO_PARAMETERS = {"type": "object", "properties": {}, "additionalProperties": False}
_TRAILING_ENDS = re.compile(r"(<\|\w+\|>|</s>)(?:<\|\w+\|>|</s>)*+\Z")


@dataclasses.dataclass(frozen=True)
class ToolCall:
    """One call that a model wrote. `id` is `None` unless the format has ids and the model wrote one."""

    __module__ = "maskwright"

    name: str
    arguments: dict[str, Any]
    id: str | None = None


@dataclasses.dataclass(frozen=True)
class ToolReply:
    """A model's calls, with its direct answer or what it wrote before them, and its thought."""

    __module__ = "maskwright"

    calls: list[ToolCall]
    content: str = ""
    thought: str = ""


def tool_calls(
    tools: Iterable[Mapping[str, Any]],
    *,
    format: str | ToolFormat,
    tool_choice: str | Mapping[str, Any] = "auto",
    parallel: bool = True,
    answer: Any = None,
    **schema_options: Any,
) -> Grammar:
    """A reply that calls tools in a model family's own syntax. `parse_tool_calls` reads it back.

    Args:
        tools: As in OpenAI's API: `{"type": "function", "function": {"name": ..., "parameters": ...}}`.
        format: "hermes" (Qwen too), "llama3", "mistral", "mistral-v11", "harmony", or a `ToolFormat`.
        tool_choice: "auto", "required", "none", or the one tool to call, by name or as OpenAI names it.
        parallel: Allows several calls in a reply, where the format can write them.
        answer: A grammar or a JSON Schema for a reply without calls, which is otherwise free text.
        schema_options: `key_order`, `whitespace` and `extra_keys`, as in `Grammar.json_schema`.
    """
    format = _format(format)
    functions = _functions(tools)
    Grammar.json_schema(True, **schema_options)  # A wrong option is no tool's fault.
    if tool_choice not in ("auto", "required", "none"):
        name = _chosen_name(tool_choice, functions)
        functions, tool_choice, parallel = {name: functions[name]}, "required", False
    if tool_choice == "required" and not functions:
        raise GrammarError('tool_choice="required" needs at least one tool')

    replies = []
    if tool_choice != "none" and functions:
        calls = _calls(format, _checked_arguments(functions, schema_options), parallel)
        if tool_choice == "auto" and answer is None and format.preamble:
            calls = optional(_around(format.preamble, _prose(format, "content"))) + calls
        replies.append(calls)
    if tool_choice != "required":
        if answer is not None and not isinstance(answer, Grammar):
            with _blaming("answer"):
                answer = Grammar.json_schema(answer, **schema_options)
        content = _prose(format, "content") if answer is None else capture(answer, "content")
        replies.append(_around(format.answer, content))
    if format.thought:
        return optional(_around(format.thought, _prose(format, "thought"))) + select(replies)
    return select(replies)


def parse_tool_calls(grammar: Grammar, output: Any, vocabulary: Vocabulary | None = None) -> ToolReply:
    """The calls in what a model wrote under `grammar`, which is or holds one made by `tool_calls`.

    Args:
        grammar: The grammar that the model wrote under.
        output: The new token ids; or their text, with control tokens spelled out; or a `Matcher` or a
            `Model`'s result.
        vocabulary: Needed for token ids.

    Raises:
        GrammarError: If the output is cut short or breaks the grammar.
    """
    if not isinstance(grammar, Grammar):
        raise TypeError(f"grammar must be the Grammar that tool_calls made, not {type(grammar).__name__}")
    if isinstance(output, str):
        captures = _captures_of_text(grammar, output)
    else:
        if not isinstance(output, Matcher) and not hasattr(output, "captures"):
            output = _replay(grammar, output, vocabulary)
        if isinstance(output, Matcher) and not (output.finished or output.can_end):
            raise GrammarError("the output stops in the middle of the grammar; give the matcher max_tokens")
        captures = output.captures
    parts = (captures.get(part, []) for part in ("tool_name", "tool_arguments", "tool_id"))
    calls = [ToolCall(name, json.loads(text), id or None) for name, text, id in zip(*parts, strict=True)]
    content = captures.get("content", "")
    return ToolReply(calls, content.rstrip() if calls else content, captures.get("thought", ""))


def _format(format: str | ToolFormat) -> ToolFormat:
    if isinstance(format, ToolFormat):
        return format
    if isinstance(format, str) and format in FORMATS:
        return FORMATS[format]
    raise GrammarError(f"there is no format {format!r}; give a ToolFormat or one of {', '.join(FORMATS)}")


def _functions(tools: Iterable[Mapping[str, Any]]) -> dict[str, Mapping[str, Any]]:
    """Each tool's function, by name."""
    if isinstance(tools, str | Mapping):
        raise TypeError(f"tools must be a list of tools, not a {type(tools).__name__}")
    functions: dict[str, Mapping[str, Any]] = {}
    for index, tool in enumerate(tools):
        function = tool.get("function", tool) if isinstance(tool, Mapping) else tool
        if not isinstance(function, Mapping):
            raise TypeError(
                f"tools[{index}] must be a dict as in OpenAI's API, not {type(function).__name__}"
            )
        if tool.get("type", "function") != "function":
            raise GrammarError(f'tools[{index}] has the type {tool["type"]!r}; only "function" is supported')
        name = function.get("name")
        if not isinstance(name, str) or not name.isprintable() or not re.fullmatch(r'[^"\\]+', name):
            raise GrammarError(f"tools[{index}] needs a name without quotes or backslashes, not {name!r}")
        if name in functions:
            raise GrammarError(f"tools[{index}] has the name {name!r}, as an earlier tool does")
        functions[name] = function
    return functions


def _chosen_name(tool_choice: str | Mapping[str, Any], names: Iterable[str]) -> str:
    function = tool_choice.get("function", tool_choice) if isinstance(tool_choice, Mapping) else tool_choice
    name = function.get("name") if isinstance(function, Mapping) else function
    if not isinstance(name, str) or name not in names:
        raise GrammarError(
            f'tool_choice must be "auto", "required", "none" or one of the tools {list(names)}, '
            f"not {tool_choice!r}"
        )
    return name


def _checked_arguments(
    functions: dict[str, Mapping[str, Any]], options: dict[str, Any]
) -> dict[str, Grammar]:
    arguments: dict[str, Grammar] = {}
    next_check = _MANY_TOOLS
    for name, function in functions.items():
        # A list that is far past the limits is refused before all of it is read.
        if len(arguments) == next_check:
            _check_together(arguments)
            next_check *= 2
        arguments[name] = _arguments(function, options)
    _check_together(arguments)
    return arguments


def _check_together(arguments: dict[str, Grammar]) -> None:
    """The schemas are compiled as one, so that the limits hold for the whole list of tools."""
    try:
        compile_node(node_of(select(arguments.values())))
    except (GrammarError, LimitError) as error:
        if isinstance(error, LimitError) and error.limit == "compile_work":
            raise reworded(error, f"the parameters of the tools: {error}") from None
        # Those before the one at fault have just been compiled within the limits.
        for name, schema in arguments.items():
            with _blaming(_subject(name)):
                compile_node(node_of(schema))
        raise


def _subject(name: str) -> str:
    return f"the parameters of the tool {name!r}"


def _arguments(function: Mapping[str, Any], options: dict[str, Any]) -> Grammar:
    subject = _subject(function["name"])
    schema = next((function[key] for key in _SCHEMA_KEYS if function.get(key) is not None), None)
    if schema is None:
        if unknown := function.keys() - {"type", "name", "description", "strict", "return", *_SCHEMA_KEYS}:
            raise GrammarError(f'{subject} must be under "parameters", not under {sorted(unknown)}')
        schema = _NO_PARAMETERS
    if isinstance(schema, Mapping):
        schema = {"type": "object", **schema}
    if function.get("strict"):
        options = {"extra_keys": False, **options}
    with _blaming(subject):
        return grammar_of(schema_node(schema, **options))


@contextlib.contextmanager
def _blaming(subject: str) -> Iterator[None]:
    try:
        yield
    except (GrammarError, LimitError) as error:
        raise reworded(error, f"{subject}: {error}") from None


def _calls(format: ToolFormat, arguments: dict[str, Grammar], parallel: bool) -> Grammar:
    tools = [
        (capture(name, "tool_name", append=True), capture(schema, "tool_arguments", append=True))
        for name, schema in arguments.items()
    ]
    # Only the middle of a call is written out for each tool, and spellings share it where they can.
    middles_by_frame: dict[tuple[str, str, bool], list[str]] = {}
    for spelling in format.call:
        before, middle, after = re.split(r"\{name\}|\{arguments\}", spelling)
        middles_by_frame.setdefault((before, after, "{id}" in spelling), []).append(middle)
    cores: dict[tuple[str, ...], Grammar] = {}
    spellings = []
    for (before, after, has_id), middles in middles_by_frame.items():
        if (key := tuple(middles)) not in cores:
            between = _spelt(middles)
            cores[key] = select(name + between + schema for name, schema in tools)
        spelling_grammar = _spelt([before]) + cores[key] + _spelt([after])
        spellings.append(spelling_grammar if has_id else spelling_grammar + _id(""))

    call = select(spellings)
    if parallel and format.separator:
        call += zero_or_more(_spelt(format.separator) + call)
    return _spelt(format.begin) + call + _spelt(format.end)


def _id(grammar: Grammar | str) -> Grammar:
    return capture(grammar, "tool_id", append=True)


def _spelt(spellings: Sequence[str]) -> Grammar:
    options = []
    for spelling in spellings:
        before, hole, after = spelling.partition("{id}")
        option = marker(before)
        options.append(option + _id(Grammar.regex("[A-Za-z0-9]{9}")) + marker(after) if hole else option)
    return select(options)


def _around(spellings: Sequence[str], inner: Grammar) -> Grammar:
    sides = (spelling.partition("{text}") for spelling in spellings)
    return select(marker(before) + inner + marker(after) for before, _, after in sides)


def _prose(format: ToolFormat, name: str) -> Grammar:
    """Free text that cannot pass for a call, which would then escape its schema."""
    openings = tuple(dict.fromkeys(untagged_openings(format)))
    if format.preamble or not openings:
        return grammar_of(Text(name=name, reserved=tags(format), without=openings))
    # Calls can only come first, so the rest of the text is free to look like one.
    regex = rf"(?s)(?!\s*(?:{'|'.join(map(re.escape, openings))})).*"
    return grammar_of(Text(name=name, reserved=tags(format), regex=regex))


def _captures_of_text(grammar: Grammar, text: str) -> dict[str, Any]:
    # The token that ended generation is spelled out too, and only some formats name it.
    ends = _TRAILING_ENDS.search(text)
    for candidate in (text[: ends.start()], text[: ends.end(1)], text) if ends else (text,):
        if grammar.matches(candidate):
            return grammar._native.captures(candidate)
    raise GrammarError(
        "the text does not match the grammar: it is cut short, or was decoded without its control tokens; "
        "token ids with their vocabulary are read exactly"
    )


def _replay(grammar: Grammar, tokens: Iterable[int], vocabulary: Vocabulary | None) -> Matcher:
    if vocabulary is None:
        raise TypeError("token ids need their vocabulary: parse_tool_calls(grammar, ids, vocabulary)")
    matcher = Matcher(grammar, vocabulary)
    for index, token in enumerate(tokens):
        if matcher.finished:
            break
        if not matcher.accept(token):
            raise GrammarError(f"the output leaves the grammar at index {index}, with token {int(token)}")
    return matcher
