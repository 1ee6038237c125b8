"""Follows a grammar's graph byte by byte, to learn where its captures lie as early as that is certain.

There is a *thread* for each way in which the text so far can be read, with the *marks* at which that reading
opened and closed captures. After `Hi <tool` one thread is still in the content, and another has closed the
content at 3 and is inside `<tool_call>`. They agree that the content has at least `Hi `.

Threads are kept in the order in which `Matcher.captures` prefers readings, and of two that reach the same
place the first wins. So both find the same captures, but here no byte is read twice.
"""

import dataclasses
from collections.abc import Collection
from typing import NamedTuple

from .._errors import GrammarError
from .._grammars import nodes
from .._grammars.grammar import grammar_of
from .._native import Matcher
from .._vocabularies.vocabulary import single_bytes


class Mark(NamedTuple):
    position: int
    name: str
    # What the capture that opens here holds. `None` closes it.
    body: nodes.Node | None

    def agrees_with(self, other: "Mark") -> bool:
        return self[:2] == other[:2] and (self.body is None) == (other.body is None)


@dataclasses.dataclass(eq=False)
class _Place:
    """What is left to read: `node`, and then `rest`. The end has neither."""

    node: nodes.Node | None = None
    # How many rounds of a repetition, parts of a sequence or halves of a capture lie behind.
    done: int = 0
    rest: "_Place | None" = None
    # The ways to go on from here, in order of preference, once they have been worked out.
    ways: "list[_Way] | None" = None


class _Way(NamedTuple):
    # The captures that open or close first.
    edges: tuple[tuple[str, nodes.Node | None], ...]
    # Fixed text, or a matcher for a part that holds no others. `None` is the end.
    leaf: bytes | Matcher | None
    then: _Place


class _Thread(NamedTuple):
    # The rest of the part that is being read. `None` between two parts.
    leaf: bytes | Matcher | None
    then: _Place
    marks: tuple[Mark, ...]


class Threads:
    def __init__(self, whole: nodes.Node, captures: Collection[str]) -> None:
        self._captures = captures
        self._end = _Place()
        self._places: dict[tuple[nodes.Node, int, _Place], _Place] = {}
        self._leaves: dict[nodes.Node, bytes | Matcher] = {}
        self._position = 0
        self._threads = [_Thread(None, self._place(whole, 0, self._end), ())]

    def advance(self, data: bytes) -> None:
        for byte in data:
            threads: list[_Thread] = []
            # The parts that have been entered at this byte, and the places that have been reached by it.
            seen: set[object] = set()
            for leaf, then, marks in self._threads:
                if leaf is not None:
                    _step(leaf, then, marks, byte, threads, seen)
                    continue
                for edges, first, after in self._ways(then):
                    if first is None or (id(first), after) in seen:
                        continue
                    if first[0] == byte if isinstance(first, bytes) else first.validate([byte]):
                        seen.add((id(first), after))
                        entered = first if isinstance(first, bytes) else first.fork()
                        _step(entered, after, self._marked(marks, edges), byte, threads, seen)
            self._threads = threads
            if not threads:
                raise GrammarError(f"the output leaves the grammar at byte {self._position}")
            self._position += 1

    @property
    def can_end(self) -> bool:
        return self._ended() is not None

    def end(self) -> None:
        """Keeps the best reading of the text as a whole."""
        if (marks := self._ended()) is None:
            raise GrammarError("the output stops in the middle of the grammar")
        self._threads = [_Thread(None, self._end, marks)]

    def take_agreed(self) -> tuple[tuple[Mark, ...], int]:
        """The new marks that all threads have, and the position before which there will be no other."""
        if not self._threads:
            raise GrammarError("the output has left the grammar")
        count = 0
        for first, *others in zip(*(thread.marks for thread in self._threads), strict=False):
            if not all(map(first.agrees_with, others)):
                break
            count += 1
        agreed = self._threads[0].marks[:count]
        if count:
            self._threads = [thread._replace(marks=thread.marks[count:]) for thread in self._threads]
        disputed = (thread.marks[0].position for thread in self._threads if thread.marks)
        return agreed, min(disputed, default=self._position)

    def _ended(self) -> tuple[Mark, ...] | None:
        for leaf, then, marks in self._threads:
            for way in self._ways(then) if leaf is None else ():
                if way.leaf is None:
                    return self._marked(marks, way.edges)
        return None

    def _marked(
        self, marks: tuple[Mark, ...], edges: tuple[tuple[str, nodes.Node | None], ...]
    ) -> tuple[Mark, ...]:
        return (*marks, *(Mark(self._position, *edge) for edge in edges)) if edges else marks

    def _place(self, node: nodes.Node, done: int, rest: _Place) -> _Place:
        return self._places.setdefault((node, done, rest), _Place(node, done, rest))

    def _ways(self, start: _Place) -> list[_Way]:
        if start.ways is not None:
            return start.ways
        start.ways, seen = [], set()
        unvisited: list[tuple[_Place, tuple[tuple[str, nodes.Node | None], ...]]] = [(start, ())]
        while unvisited:
            place, edges = unvisited.pop()
            if place in seen:
                continue
            seen.add(place)
            if place.node is None or place.rest is None:
                start.ways.append(_Way(edges, None, place))
                continue
            node, done, rest = place.node, place.done, place.rest
            if (name := self._capture_name(node)) and done != 1:
                edges += ((name, None if done else (*node.parts, node)[0]),)
                following = [rest if done else self._place(node, 1, self._place(node, 2, rest))]
            elif isinstance(node, nodes.Sequence | nodes.Choice | nodes.Repeat | nodes.Capture):
                following = self._inside(node, done, rest)
            else:
                leaf = self._leaf(node)
                start.ways += [_Way(edges, leaf, rest)] if leaf != b"" else []
                following = [rest] if (not leaf if isinstance(leaf, bytes) else leaf.can_end) else []
            unvisited += [(each, edges) for each in reversed(following)]
        return start.ways

    def _capture_name(self, node: nodes.Node) -> str | None:
        is_named = isinstance(node, nodes.Capture | nodes.Text) and node.name in self._captures
        return node.name if is_named else None  # type: ignore[attr-defined]

    def _inside(self, node: nodes.Node, done: int, rest: _Place) -> list[_Place]:
        """Where a combinator leads without a byte being read, in order of preference."""
        if isinstance(node, nodes.Sequence):
            if done == len(node.parts):
                return [rest]
            return [self._place(node.parts[done], 0, self._place(node, done + 1, rest))]
        if not isinstance(node, nodes.Repeat):
            return [self._place(part, 0, rest) for part in node.parts]
        # Rounds past the least are alike where there is no most.
        count = min(done + 1, node.min) if node.max is None else done + 1
        again = [self._place(node.parts[0], 0, self._place(node, count, rest))] if done != node.max else []
        return [*again, rest] if done >= node.min else again

    def _leaf(self, node: nodes.Node) -> bytes | Matcher:
        if node not in self._leaves:
            if isinstance(node, nodes.Literal | nodes.Marker):
                self._leaves[node] = node.text.encode()
            elif isinstance(node, nodes.Special) and isinstance(node.token, str):
                self._leaves[node] = node.token.encode()
            else:
                # The matcher's tokens are bytes, so a limit in tokens would not mean the same.
                is_limited = isinstance(node, nodes.Text) and node.max_tokens is not None
                part = dataclasses.replace(node, max_tokens=None) if is_limited else node  # type: ignore[call-arg]
                self._leaves[node] = Matcher(grammar_of(part), single_bytes())
        return self._leaves[node]


def _step(
    leaf: bytes | Matcher,
    then: _Place,
    marks: tuple[Mark, ...],
    byte: int,
    threads: list[_Thread],
    seen: set[object],
) -> None:
    """Adds what becomes of a thread by `byte`: it stays in its part, or has read all of it, or both."""
    if isinstance(leaf, bytes):
        if leaf[0] != byte:
            return
        is_read = len(leaf) == 1
        threads += [] if is_read else [_Thread(leaf[1:], then, marks)]
    elif leaf.accept(byte):
        is_read = leaf.can_end
        threads.append(_Thread(leaf, then, marks))
    else:
        return
    if is_read and then not in seen:
        seen.add(then)
        threads.append(_Thread(None, then, marks))
