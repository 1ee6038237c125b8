"""Translates arguments from a `Spelling` to JSON, without a look at their schema."""

import json
import re
from collections.abc import Callable, Collection

from .._errors import LimitError, with_facts
from .._grammars.structural_tag import KINDS, Spelling
from .scanner import WHITESPACE, Scanner, Waits
from .spellings import before_value, closer

Piece = str | tuple[str, ...]
"""Some JSON text, or the readings of a text that can mean several things, the likeliest first."""

_KEYWORDS = {"True": "true", "False": "false", "None": "null"}
_WORD = re.compile(r"[-+.\w]*")
_UNESCAPED = {quote: re.compile(rf"[^{quote}\\]*") for quote in "'\""}
# The other escapes that a grammar allows are JSON's too. The digits of `\x` follow as plain text.
_PYTHON_ESCAPES = {"'": "'", "x": r"\u00"}
_EMPTY_CONTAINERS = {"array": "[]", "object": "{}"}
# A bare text that starts otherwise can only be a string, and is passed on as it arrives.
_VALUE_START = re.compile(r"[\[{\d-]|(?:true|false|null|none)(?!\w)", re.IGNORECASE)
_LONGEST_KEYWORD = len("false")


def escaped(text: str) -> str:
    """`text` as it stands inside a JSON string."""
    return json.dumps(text, ensure_ascii=False)[1:-1]


class Translator:
    """Reads one object of arguments, which its grammar has already accepted."""

    def __init__(self, spelling: Spelling) -> None:
        self._spelling = spelling
        self._closer = closer(spelling)
        self._kinds_after: dict[str, list[str]] = {}
        for kind in KINDS:
            self._kinds_after.setdefault(before_value(spelling, kind), []).append(kind)
        self._text = Scanner()
        self._pieces: list[Piece] = []
        self._parser = self._arguments()

    def feed(self, text: str) -> list[Piece]:
        self._text.push(text)
        try:
            next(self._parser, None)
        except RecursionError:
            error = LimitError("the arguments' nesting passes Python's recursion limit")
            raise with_facts(error, limit="nesting") from None
        pieces = self._pieces.copy()
        self._pieces.clear()
        return pieces

    def finish(self) -> list[Piece]:
        self._text.is_closed = True
        return self.feed("")

    def _arguments(self) -> Waits[None]:
        yield from self._text.gap()
        yield from self._text.expect(self._spelling.open)
        yield from self._container(["object"], self._spelling.close)
        yield from self._text.gap()
        if (yield from self._text.peek()):
            self._text.fail()

    def _container(self, kinds: Collection[str], close: str) -> Waits[None]:
        """Members or items. Where `kinds` allows both, an item looks like a member with the key for items."""
        spelling, text = self._spelling, self._text
        is_first = True
        while (yield from self._goes_on(close)):
            if not is_first:
                yield from text.expect(spelling.separator)
                yield from text.gap()
            readings = []
            if "object" in kinds:
                yield from text.expect(spelling.before_key)
                key = yield from text.until(spelling.after_key[0])
                yield from text.expect(spelling.after_key)
                readings.append(("{" if is_first else ", ") + f'"{escaped(key)}": ')
            else:
                yield from text.expect(spelling.before_item)
                key = spelling.item_key
            if "array" in kinds and key == spelling.item_key:
                readings.insert(0, "[" if is_first else ", ")
            self._emit(readings)
            yield from self._value(self._kinds_after[(yield from text.one_of(self._kinds_after))])
            yield from text.gap()
            yield from text.expect(spelling.after_value.replace("{key}", key))
            is_first = False
        yield from text.expect(close)
        brackets = [pair for kind, pair in _EMPTY_CONTAINERS.items() if kind in kinds]
        self._emit([pair if is_first else pair[1] for pair in brackets])

    def _goes_on(self, close: str) -> Waits[bool]:
        yield from self._text.gap()
        if not (yield from self._text.peek()):
            return False
        return not (yield from self._text.sees(close or self._closer))

    def _value(self, kinds: list[str]) -> Waits[None]:
        spelling, text = self._spelling, self._text
        # Whitespace is part of a bare string, and of nothing else.
        lead = yield from text.gap()
        for quote, unquote in spelling.quotes if "string" in kinds else ():
            if (yield from text.skips(quote)):
                yield from self._string("", unquote)
                yield from text.expect(unquote)
                return
        if spelling.values == "same" and (yield from self._nested(kinds)):
            return
        if "string" in kinds and ("", "") in spelling.quotes:
            yield from self._bare(lead, kinds)
        else:
            yield from _literal(text, self._pieces.append)

    def _nested(self, kinds: list[str]) -> Waits[bool]:
        """Reads a container in the spelling of the arguments themselves, if one comes next."""
        spelling, text = self._spelling, self._text
        containers = [kind for kind in kinds if kind in _EMPTY_CONTAINERS]
        if (yield from text.skips(spelling.open)):
            yield from self._container(["object"], spelling.close)
        elif (yield from text.skips(spelling.open_array)):
            yield from self._container(["array"], spelling.close_array)
        elif containers == kinds or (
            containers and (yield from text.sees(spelling.before_key)) and (yield from self._goes_on(""))
        ):
            yield from self._container(containers, "")
        else:
            return False
        return True

    def _string(self, start: str, stop: str, padding: str = "") -> Waits[None]:
        self._pieces.append('"' + escaped(start))
        yield from self._text.pieces_until(
            stop, lambda piece: self._pieces.append(escaped(piece)), tail=padding
        )
        self._pieces.append('"')

    def _bare(self, lead: str, kinds: list[str]) -> Waits[None]:
        """A string without quotes, or a value of another kind that is written in the same place."""
        text, padding = self._text, self._spelling.padding
        is_blank = yield from text.sees(self._closer)
        start = yield from text.peek(_LONGEST_KEYWORD + 1)
        if not is_blank and (kinds == ["string"] or not _VALUE_START.match(start)):
            yield from self._string(lead.removeprefix(padding), self._closer, padding)
            return
        whole = lead + (yield from text.until(self._closer))
        string = f'"{escaped(whole.removeprefix(padding).removesuffix(padding))}"'
        if is_blank and self._spelling.values == "same":
            self._emit([string, *(pair for kind, pair in _EMPTY_CONTAINERS.items() if kind in kinds)])
        else:
            other = None if kinds == ["string"] else self._as_other_kind(whole.strip(WHITESPACE))
            # Even one reading is put to the schema, since the text may only be too deep for `json`.
            self._pieces.append((string,) if other is None else (other, string))

    def _as_other_kind(self, text: str) -> str | None:
        """The JSON of `text`, if this spelling can write a value so."""
        spelling = self._spelling
        try:
            if spelling.values == "python":
                text = _literal_json(text)
            elif spelling.python_keywords:
                text = _KEYWORDS.get(text, text)
            # Numbers stay text, since Python refuses to convert very long ones.
            value = json.loads(text, parse_int=str)
        except (ValueError, RecursionError):
            return None
        return None if spelling.values == "same" and isinstance(value, list | dict) else text

    def _emit(self, readings: list[str]) -> None:
        self._pieces.append(readings[0] if len(readings) == 1 else tuple(readings))


def _literal(text: Scanner, sink: Callable[[str], object]) -> Waits[None]:
    """One value, in JSON or in Python."""
    depth = 0
    while True:
        sink((yield from text.gap()))
        if word := (yield from text.run(_WORD)):
            sink(_KEYWORDS.get(word, word))
        elif (character := (yield from text.read())) in _UNESCAPED:
            yield from _quoted(text, character, sink)
        else:
            depth += (character in "[{") - (character in "]}")
            sink(character)
        if depth <= 0:
            return


def _quoted(text: Scanner, quote: str, sink: Callable[[str], object]) -> Waits[None]:
    sink('"')
    while True:
        yield from text.span(_UNESCAPED[quote], lambda piece: sink(escaped(piece)))
        if (yield from text.read()) == quote:
            break
        letter = yield from text.read()
        sink(_PYTHON_ESCAPES.get(letter, "\\" + letter))
    sink('"')


def _literal_json(whole: str) -> str:
    text, pieces = Scanner(), list[str]()
    text.push(whole)
    text.is_closed = True

    def parse() -> Waits[None]:
        yield from _literal(text, pieces.append)
        if (yield from text.peek()):
            text.fail()

    next(parse(), None)
    return "".join(pieces)
