"""Text that arrives in pieces, for a parser that is written as a generator.

A method that needs more text yields, and goes on when the parser is resumed. So a parser reads
`key = yield from scanner.until("=")` as if all of the text were there, and no text is looked at twice.
"""

import re
from collections.abc import Callable, Generator, Iterable
from typing import NoReturn, TypeVar

from .._errors import GrammarError
from .spellings import GAP

_T = TypeVar("_T")
Waits = Generator[None, None, _T]

WHITESPACE = " \t\r\n"
_GAP = re.compile(f"[{WHITESPACE}]*")


class Scanner:
    def __init__(self) -> None:
        self._text = ""
        self._at = 0
        self.is_closed = False

    def push(self, text: str) -> None:
        self._text, self._at = self._text[self._at :] + text, 0

    def fail(self) -> NoReturn:
        raise GrammarError(f"the arguments cannot be read at {self._text[self._at : self._at + 40]!r}")

    def peek(self, count: int = 1) -> Waits[str]:
        """The next `count` characters, or as many as there are before the end."""
        while len(self._text) - self._at < count and not self.is_closed:
            yield
        return self._text[self._at : self._at + count]

    def read(self, count: int = 1) -> Waits[str]:
        text = yield from self.peek(count)
        if len(text) < count:
            self.fail()
        self._at += count
        return text

    def sees(self, text: str) -> Waits[bool]:
        """Whether `text` comes next. The empty text never does."""
        while not self.is_closed and len(self._text) - self._at < len(text):
            if not text.startswith(self._text[self._at :]):
                return False
            yield
        return bool(text) and self._text.startswith(text, self._at)

    def skips(self, text: str) -> Waits[bool]:
        """Whether `text` came next, and has been read."""
        is_next = yield from self.sees(text)
        self._at += len(text) if is_next else 0
        return is_next

    def span(self, characters: re.Pattern[str], sink: Callable[[str], object]) -> Waits[None]:
        """Reads a run of one class of characters, and hands on each piece of it as it arrives."""
        while True:
            run = characters.match(self._text, self._at)
            assert run is not None, "a run may be empty"
            self._at = run.end()
            sink(run[0])
            if self._at < len(self._text) or self.is_closed:
                return
            yield

    def run(self, characters: re.Pattern[str]) -> Waits[str]:
        pieces: list[str] = []
        yield from self.span(characters, pieces.append)
        return "".join(pieces)

    def gap(self) -> Waits[str]:
        return self.run(_GAP)

    def pieces_until(self, stop: str, sink: Callable[[str], object], *, tail: str = "") -> Waits[None]:
        """Reads up to `stop`, and hands on the text as it arrives, without a `tail` right before `stop`."""
        while (end := self._text.find(stop, self._at)) < 0:
            if self.is_closed:
                self.fail()
            safe = max(self._at, len(self._text) - len(tail + stop) + 1)
            sink(self._text[self._at : safe])
            self._at = safe
            yield
        sink(self._text[self._at : end].removesuffix(tail))
        self._at = end

    def until(self, stop: str) -> Waits[str]:
        pieces: list[str] = []
        yield from self.pieces_until(stop, pieces.append)
        return "".join(pieces)

    def one_of(self, options: Iterable[str]) -> Waits[str]:
        """Reads the first of `options` to end, and returns it. Each may have `{gap}`s."""
        rests = {option: option for option in options}
        while True:
            for option, rest in rests.items():
                if rest in ("", GAP):
                    return option
            character = yield from self.read()
            if character not in WHITESPACE:
                rests = {option: rest.removeprefix(GAP) for option, rest in rests.items()}
            rests = {
                option: rest if rest.startswith(GAP) else rest[1:]
                for option, rest in rests.items()
                if rest.startswith(character) or (rest.startswith(GAP) and character in WHITESPACE)
            }
            if not rests:
                self.fail()

    def expect(self, text: str) -> Waits[None]:
        if not (yield from self.skips(text)):
            yield from self.one_of([text])
