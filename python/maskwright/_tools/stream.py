"""Reads a reply while it is written."""

import codecs
import dataclasses
import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, SupportsIndex

from .._grammars.grammar import Grammar, node_of
from .._vocabularies.vocabulary import Vocabulary
from .arguments import ArgumentReader
from .grammar import ARGUMENTS, CONTENT, ID, NAME, THOUGHT
from .replies import check_grammar
from .threads import Mark, Threads

Kind = Literal["content", "thought", "name", "id", "arguments"]
_KINDS: dict[str, Kind] = {
    CONTENT: "content",
    THOUGHT: "thought",
    NAME: "name",
    ID: "id",
    ARGUMENTS: "arguments",
}


@dataclasses.dataclass(frozen=True)
class ToolDelta:
    """A new piece of a reply.

    Attributes:
        kind: "content", "thought", or a call's "name", "id" or "arguments". A name and an id come whole.
        text: The piece. Those of a call's arguments join to JSON, whichever way the model spelled them.
        index: The number of the call, from 0; `None` for content and thought.
    """

    __module__ = "maskwright"

    kind: Kind
    text: str
    index: int | None = None


class _Part:
    """A capture that is open, and how far it has been reported."""

    def __init__(self, mark: Mark, index: int | None) -> None:
        self.kind = _KINDS[mark.name]
        self.index = index
        self.reported = mark.position
        self.decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self.arguments = ArgumentReader(mark.body) if mark.name == ARGUMENTS and mark.body else None


class ToolReader:
    """Turns a reply into deltas as it arrives, in time that is linear in its length.

    Args:
        grammar: The grammar that the model writes under, which is or holds one made by `tool_calls`.
        vocabulary: Needed to feed token ids.

    Examples:
        >>> reader = mw.ToolReader(mw.tool_calls([{"name": "stop"}], format="hermes"))
        >>> [delta.text for delta in reader.feed('Well. <tool_call>{"name": "stop", "arguments": {')]
        ['Well.', 'stop', '{']
    """

    __module__ = "maskwright"

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary | None = None) -> None:
        check_grammar(grammar)
        self._vocabulary = vocabulary
        self._threads = Threads(node_of(grammar), _KINDS)
        self._text = bytearray()
        self._open: dict[str, _Part] = {}
        self._counts = Counter[str]()
        # Whitespace at the end of the content so far. Before a call it is no part of the content.
        self._blanks: list[str] = []
        self._has_ended = False

    def feed(self, piece: str | Iterable[SupportsIndex]) -> list[ToolDelta]:
        """What `piece` settles: the next token ids, or their text with control tokens spelled out.

        Raises:
            GrammarError: If the reply breaks the grammar. The reader is then of no more use.
        """
        for data in [piece.encode()] if isinstance(piece, str) else self._spelled(piece):
            self._threads.advance(data)
            self._text += data
        return self._report()

    def finish(self) -> list[ToolDelta]:
        """The deltas that only the end of the reply settles.

        Raises:
            GrammarError: If the reply is cut short.
        """
        self._threads.end()
        deltas = self._report()
        blanks, self._blanks = "".join(self._blanks), []
        return [*deltas, ToolDelta("content", blanks)] if blanks and not self._counts[NAME] else deltas

    @functools.cached_property
    def _control_names(self) -> dict[int, str]:
        return {token: name for name, token in self._vocabulary._special.items()} if self._vocabulary else {}

    def _spelled(self, tokens: Iterable[SupportsIndex]) -> Iterator[bytes]:
        if self._vocabulary is None:
            raise TypeError("token ids need their vocabulary: ToolReader(grammar, vocabulary)")
        ends = self._vocabulary.eos
        for token in map(int, tokens):
            if self._has_ended:
                return
            self._has_ended = token in ends
            # Only some formats name the token that ends generation.
            if not (self._has_ended and self._threads.can_end):
                yield self._vocabulary[token] or self._control_names.get(token, "").encode()

    def _report(self) -> list[ToolDelta]:
        marks, settled = self._threads.take_agreed()
        deltas = []
        for mark in marks:
            if mark.body is not None:
                is_of_call = mark.name not in (CONTENT, THOUGHT)
                self._open[mark.name] = _Part(mark, self._counts[mark.name] if is_of_call else None)
                self._counts[mark.name] += 1
            else:
                deltas.append(self._delta(self._open.pop(mark.name), mark.position, is_last=True))
        growing = (part for part in self._open.values() if part.kind not in ("name", "id"))
        deltas += [self._delta(part, settled, is_last=False) for part in growing]
        return [delta for delta in deltas if delta.text]

    def _delta(self, part: _Part, end: int, *, is_last: bool) -> ToolDelta:
        text = part.decoder.decode(self._text[part.reported : end], final=is_last)
        part.reported = end
        if part.arguments:
            text = part.arguments.feed(text) + (part.arguments.finish() if is_last else "")
        elif part.kind == "content":
            words = text.rstrip()
            blanks = text[len(words) :]
            text = "".join([*self._blanks, words]) if words else ""
            if words:
                self._blanks.clear()
            self._blanks.append(blanks)
        return ToolDelta(part.kind, text, part.index)
