"""Notices where free text turns into the call of a tool."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from .._errors import GrammarError, VocabularyError
from .._grammars import nodes
from .._grammars.combinators import capture, select
from .._grammars.free_text import Tool
from .._grammars.grammar import Grammar, as_grammar, node_of
from .._native import Matcher
from .._vocabularies.vocabulary import single_bytes
from .output import Task

# Followed by a tool's index, the name of the capture that tells which tool was called.
_CALLED = "\0tool "


@dataclasses.dataclass(frozen=True)
class Sighting:
    """A call's opening, or a whole call of a tool that has none. The offsets are in bytes."""

    start: int
    end: int
    is_whole: bool
    # The calls that it can be.
    grammar: Grammar


class Watcher:
    """Follows one growing text, with a matcher for each place at which something may have begun."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        self._openings = [_opening(tool.call_grammar) for tool in tools]
        watched = (
            as_grammar(text or tool.call_grammar) for text, tool in zip(self._openings, tools, strict=True)
        )
        try:
            self._starts = [Matcher(grammar, single_bytes()) for grammar in watched]
        except VocabularyError:
            raise GrammarError(
                "a tool's call that holds a special token must begin with fixed text"
            ) from None
        if any(matcher.can_end for matcher in self._starts):
            raise GrammarError("a tool's call cannot be the empty text")
        self._begun: list[tuple[int, int, Matcher]] = []
        self._read = 0
        self._found: Sighting | None = None

    def watching(self, task: Task) -> Task:
        """`task`, ended early by the first sighting."""
        return dataclasses.replace(
            task, is_done=lambda output: bool(self.find(output.data)) or task.is_done(output)
        )

    def find(self, text: bytes) -> Sighting | None:
        """The first sighting in `text`, which extends the text of the last call."""
        while self._found is None and self._read < len(text):
            offset = self._read
            self._begun += [(offset, index, matcher.fork()) for index, matcher in enumerate(self._starts)]
            self._begun = [each for each in self._begun if each[2].accept(text[offset])]
            self._read += 1
            ended = (self._sighting(start, index) for start, index, matcher in self._begun if matcher.can_end)
            self._found = next(ended, None)
        return self._found

    def _sighting(self, start: int, index: int) -> Sighting:
        opening = self._openings[index]
        sharing = [other for other, text in enumerate(self._openings) if text.startswith(opening)]
        calls = [
            capture(self._tools[other].call_grammar, f"{_CALLED}{other}")
            for other in (sharing if opening else [index])
        ]
        return Sighting(start, self._read, not opening, select(calls))


def called_tool(tools: Sequence[Tool], captures: dict[str, Any]) -> tuple[Tool, dict[str, Any]]:
    """The tool whose call a sighting's grammar has matched, and the user's own captures."""
    called = next(name for name in captures if name.startswith(_CALLED))
    others = {name: value for name, value in captures.items() if name != called}
    return tools[int(called.removeprefix(_CALLED))], others


def _opening(call: Grammar) -> str:
    """The text that the author put first."""
    opening = ""
    for leaf in _leaves(node_of(call), set()):
        if not isinstance(leaf, nodes.Literal):
            break
        opening += leaf.text
    return opening


def _leaves(node: nodes.Node, entered: set[nodes.Node]) -> Iterator[nodes.Node]:
    for part in nodes.joined(node):
        if isinstance(part, nodes.Capture | nodes.Rule) and part not in entered:
            yield from _leaves(part.parts[0], entered | {part})
        else:
            yield part
