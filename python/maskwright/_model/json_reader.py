"""Reads JSON as it is written, in time linear in its length."""

import codecs
import dataclasses
import enum
import json
import re
from typing import Any, NamedTuple

_GAP = re.compile(rb"[ \t\r\n]*")
_WORD = re.compile(rb"[-+.\w]*")
# Whole escapes only. The two halves of a surrogate pair stay together.
_CONTENT = re.compile(rb'(?:[^"\\]+|\\[^u]|\\u(?![dD][89abAB]..(?:\\(?:u.{0,3})?)?\Z)....)*+', re.DOTALL)


class Expect(enum.Enum):
    VALUE = enum.auto()
    KEY = enum.auto()
    COLON = enum.auto()
    COMMA = enum.auto()
    NOTHING = enum.auto()


class Span(NamedTuple):
    """Where a value stands, in bytes. A leaf holds no other value."""

    pointer: str
    start: int
    end: int
    is_leaf: bool


@dataclasses.dataclass
class Container:
    """An object or an array that is still open, with the members that are complete."""

    members: Any
    pointer: str
    start: int
    key: str = ""
    # The whitespace before the latest member.
    indent: str | None = None

    @property
    def is_object(self) -> bool:
        return isinstance(self.members, dict)


class JsonReader:
    """After `{"a": [1, "x`, `value` is `{"a": [1, "x"]}`. A number joins it only once it has ended.

    `feed` raises `ValueError` where the text cannot be JSON, but does not find every such fault.
    """

    def __init__(self, offset: int = 0) -> None:
        """`offset` is that of the first byte, for the spans."""
        self.expects = Expect.VALUE
        self.open: list[Container] = []
        self.spans: list[Span] = []
        # The string or key that has begun, and the whitespace since the last thing that was read.
        self.string: str | None = None
        self.gap = ""
        # The whitespace after the latest colon.
        self.gap_after_colon: str | None = None
        # A number, a literal or an escape that may go on.
        self.unread = b""
        # It grows whenever `value` changes, and is 0 until there is one.
        self.revision = 0
        self._offset = self._start = offset
        self._whole: Any = None
        self._decoder = codecs.getincrementaldecoder("utf-8")()

    @property
    def value(self) -> Any:
        """Later reading leaves it as it is. What is complete is shared with other such values."""
        if self.expects is Expect.NOTHING:
            return self._whole
        inner = [self.string] if self.string is not None and self.expects is Expect.VALUE else []
        for each in reversed(self.open):
            if each.is_object:
                inner = [each.members | ({each.key: inner[0]} if inner else {})]
            else:
                inner = [each.members + inner]
        return inner[0] if inner else None

    def feed(self, data: bytes, *, is_last: bool = False) -> None:
        """Whatever follows the whole value is ignored."""
        data, at = self.unread + data, 0
        while at < len(data) and self.expects is not Expect.NOTHING:
            end = self._read(data, at, is_last) if self.string is None else self._read_string(data, at)
            if end == at:
                break
            at = end
        self.unread, self._offset = b"" if self.expects is Expect.NOTHING else data[at:], self._offset + at

    def _read(self, data: bytes, at: int, is_last: bool) -> int:
        if (end := _end_of(_GAP, data, at)) > at:
            self.gap += data[at:end].decode()
            return end
        byte, end = data[at : at + 1], at + 1
        if byte in b"]}" and self.open:
            closed = self.open.pop()
            self._start = closed.start
            self._complete(closed.members, end, is_leaf=not closed.members)
        elif (byte, self.expects) == (b",", Expect.COMMA):
            self.expects = Expect.KEY if self.open[-1].is_object else Expect.VALUE
        elif (byte, self.expects) == (b":", Expect.COLON):
            self.expects = Expect.VALUE
        elif self.expects is Expect.VALUE or (byte, self.expects) == (b'"', Expect.KEY):
            return self._begin(data, at, is_last)
        else:
            raise ValueError(f"{byte!r} is out of place")
        self.gap = ""
        return end

    def _begin(self, data: bytes, at: int, is_last: bool) -> int:
        byte, end = data[at : at + 1], at + 1
        if byte not in b'"[{' and (end := _end_of(_WORD, data, at)) == len(data) and not is_last:
            return at
        if self.open and self.open[-1].is_object and self.expects is Expect.VALUE:
            self.gap_after_colon = self.gap
        elif self.open:
            self.open[-1].indent = self.gap
        self.gap, self._start = "", self._offset + at
        self.revision += self.expects is Expect.VALUE
        if byte == b'"':
            self.string = ""
        elif byte in b"[{":
            self.open.append(Container({} if byte == b"{" else [], self._pointer(), self._start))
            self.expects = Expect.KEY if byte == b"{" else Expect.VALUE
        else:
            self._complete(json.loads(data[at:end]), end)
        return end

    def _read_string(self, data: bytes, at: int) -> int:
        end = _end_of(_CONTENT, data, at)
        more: str = json.loads(f'"{self._decoder.decode(data[at:end])}"', strict=False)
        self.string = string = f"{self.string}{more}"
        self.revision += bool(more) and self.expects is Expect.VALUE
        if data[end : end + 1] != b'"':
            return end
        self.string = None
        if self.expects is Expect.KEY:
            self.open[-1].key, self.expects = string, Expect.COLON
        else:
            self._complete(string, end + 1)
        return end + 1

    def _complete(self, value: Any, end: int, *, is_leaf: bool = True) -> None:
        self.spans.append(Span(self._pointer(), self._start, self._offset + end, is_leaf))
        self.expects = Expect.COMMA if self.open else Expect.NOTHING
        if not self.open:
            self._whole = value
        elif (container := self.open[-1]).is_object:
            container.members[container.key] = value
        else:
            container.members.append(value)

    def _pointer(self) -> str:
        """Of the value that comes next in the innermost container."""
        if not self.open:
            return ""
        inner = self.open[-1]
        step = inner.key.replace("~", "~0").replace("/", "~1") if inner.is_object else len(inner.members)
        return f"{inner.pointer}/{step}"


def _end_of(pattern: re.Pattern[bytes], data: bytes, at: int) -> int:
    match = pattern.match(data, at)
    return match.end() if match else at
