"""The way back from a whole reply to its calls."""

import contextlib
import dataclasses
import functools
import json
import os
import re
import weakref
from collections.abc import Iterable
from typing import Any

from .._errors import GrammarError
from .._grammars import nodes
from .._grammars.grammar import Grammar, grammar_of, node_of
from .._grammars.graph import flatten
from .._native import Matcher
from .._vocabularies.vocabulary import Vocabulary
from .arguments import ArgumentReader
from .definitions import typed
from .grammar import ARGUMENTS, CONTENT, ID, NAME, THOUGHT

_END = r"(?:<\|\w+\|>|<｜\S{1,40}?｜>|</s>|<eos>)"
_TRAILING_ENDS = re.compile(rf"({_END}){_END}*+\n?\Z")
# Mistral's templates refuse an id of any other length, and no other template minds it.
_ID_LENGTH = 9


@dataclasses.dataclass(frozen=True)
class ToolCall:
    """One call that a model wrote.

    Attributes:
        name: The tool's name.
        arguments: JSON's values; for a function or a Pydantic model, values of its parameters' types.
        id: `None` unless the format has ids and the model wrote one.
        steered: The token budget acted before the call was complete. It is valid, but it may not be what the
            model meant, so do not run it unchecked.
        arguments_json: The arguments as JSON text, whichever way the model spelled them.
    """

    __module__ = "maskwright"

    name: str
    arguments: dict[str, Any]
    id: str | None = None
    # These two tell how the call was written. They are no fields, so `==` and `asdict` see only the call.
    steered = False

    @functools.cached_property
    def arguments_json(self) -> str:
        return _json_text(self.arguments)

    @functools.cached_property
    def _message_id(self) -> str:
        return self.id or os.urandom(_ID_LENGTH).hex()[:_ID_LENGTH]

    def result_message(self, result: Any) -> dict[str, Any]:
        """The message that tells the model what this call gave. A `result` that is no `str` becomes JSON."""
        content = result if isinstance(result, str) else _json_text(result)
        return {"role": "tool", "tool_call_id": self._message_id, "name": self.name, "content": content}


def _json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=lambda other: typed().jsonable(other))


@dataclasses.dataclass(frozen=True)
class ToolReply:
    """A model's calls, with its direct answer or what it wrote before them, and its thought."""

    __module__ = "maskwright"

    calls: list[ToolCall]
    content: str = ""
    thought: str = ""

    @property
    def message(self) -> dict[str, Any]:
        """The reply as an assistant message, for a chat template. A call that has no id is given one."""
        message: dict[str, Any] = {"role": "assistant", "content": self.content}
        if self.thought:
            message["reasoning_content"] = self.thought
        for call in self.calls:
            function = {"name": call.name, "arguments": json.loads(call.arguments_json)}
            entry = {"id": call._message_id, "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(entry)
        return message


def parse_tool_calls(
    grammar: Grammar, output: Any, vocabulary: Vocabulary | None = None, *, steered_from: int | None = None
) -> ToolReply:
    """The calls in what a model wrote under `grammar`, which is or holds one made by `tool_calls`.

    Args:
        grammar: The grammar that the model wrote under.
        output: The new token ids; or their text, with control tokens spelled out; or a `Matcher` or a
            `Model`'s result.
        vocabulary: Needed for token ids.
        steered_from: With token ids, the index of the first that a budget chose. Calls that were not complete
            by then are marked `steered`. A `Matcher` and a result know this themselves.

    Raises:
        GrammarError: If the output is cut short or breaks the grammar.
        pydantic.ValidationError: If a typed tool's own validator refuses an argument.
    """
    check_grammar(grammar)
    captures, unsteered = _captures(grammar, output, vocabulary, steered_from)
    parts = zip(*(captures.get(part, []) for part in (NAME, ARGUMENTS, ID)), strict=True)
    calls = [
        _call(grammar, name, text, id or None, steered=unsteered is not None and index >= unsteered)
        for index, (name, text, id) in enumerate(parts)
    ]
    content = captures.get(CONTENT, "")
    return ToolReply(calls, content.rstrip() if calls else content, captures.get(THOUGHT, ""))


def check_grammar(grammar: Grammar) -> None:
    if not isinstance(grammar, Grammar):
        raise TypeError(f"grammar must be the Grammar that tool_calls made, not {type(grammar).__name__}")


def _captures(
    grammar: Grammar, output: Any, vocabulary: Vocabulary | None, steered_from: int | None
) -> tuple[dict[str, Any], int | None]:
    """The captures, and how many calls were complete before a budget acted, if one did."""
    if isinstance(output, str):
        return _captures_of_text(grammar, output), None
    if not isinstance(output, Matcher) and hasattr(output, "captures"):
        # A budget leaves no room to begin another call, so it has closed the last one.
        is_steered = getattr(output, "finish_reason", None) == "budget"
        return output.captures, _count_calls(output) - 1 if is_steered else None
    unsteered = None
    if not isinstance(output, Matcher):
        output, unsteered = _replay(grammar, output, vocabulary, steered_from)
    elif output.steered:
        earlier = output.fork()
        # If the very first mask was narrowed, the tokens run out first.
        with contextlib.suppress(ValueError):
            while earlier.steered:
                earlier.rollback(1)
        unsteered = _count_calls(earlier)
    if not (output.finished or output.can_end):
        raise GrammarError("the output stops in the middle of the grammar; give the matcher max_tokens")
    return output.captures, unsteered


def _count_calls(holder: Any) -> int:
    return len(holder.captures.get(ARGUMENTS, ()))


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


def _replay(
    grammar: Grammar, tokens: Iterable[int], vocabulary: Vocabulary | None, steered_from: int | None
) -> tuple[Matcher, int | None]:
    if vocabulary is None:
        raise TypeError("token ids need their vocabulary: parse_tool_calls(grammar, ids, vocabulary)")
    matcher, unsteered = Matcher(grammar, vocabulary), None
    for index, token in enumerate(tokens):
        if matcher.finished:
            break
        if index == steered_from:
            unsteered = _count_calls(matcher)
        if not matcher.accept(token):
            raise GrammarError(f"the output leaves the grammar at index {index}, with token {int(token)}")
    return matcher, unsteered


def _call(grammar: Grammar, name: str, text: str, id: str | None, *, steered: bool) -> ToolCall:
    # A composition may hold tools of one name in several formats.
    candidates = _argument_nodes(node_of(grammar)).get(name, [])
    node = next(
        (each for each in candidates if each is candidates[-1] or grammar_of(each).matches(text)), None
    )
    if node is not None:
        reader = ArgumentReader(node)
        text = reader.feed(text) + reader.finish()
    match getattr(node, "python_type", None):
        case {"tool": tool}:
            arguments = typed().values(tool, text)
        case _:
            arguments = json.loads(text)
    call = ToolCall(name, arguments, id)
    vars(call).update(steered=steered, arguments_json=text)
    return call


_by_whole: weakref.WeakKeyDictionary[nodes.Node, dict[str, list[nodes.Node]]] = weakref.WeakKeyDictionary()


def _argument_nodes(whole: nodes.Node) -> dict[str, list[nodes.Node]]:
    """The grammar of each tool's arguments, by its name. It is in the graph, so a pickle has it too."""
    if whole not in _by_whole:
        found: dict[str, list[nodes.Node]] = {}
        # For each node, the name or the arguments that it holds without the other.
        unpaired: list[dict[str, nodes.Node]] = []
        for node, inner in flatten(whole):
            held = (
                {} if isinstance(node, nodes.Rule) else {k: v for i in inner for k, v in unpaired[i].items()}
            )
            if isinstance(node, nodes.Capture) and node.name in (NAME, ARGUMENTS):
                held = {node.name: node.parts[0]}
            if len(held) == 2:
                name, arguments = held.pop(NAME), held.pop(ARGUMENTS)
                if isinstance(name, nodes.Literal) and arguments not in found.setdefault(name.text, []):
                    found[name.text].append(arguments)
            unpaired.append(held)
        _by_whole[whole] = found
    return _by_whole[whole]
