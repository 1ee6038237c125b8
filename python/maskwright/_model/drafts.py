"""Guesses what a model will write next, so that the same forward pass can check it.

A guess never changes the text: each token is still chosen from its own logits, and the guess only supplies
those logits early. In JSON much is likely without being forced. After `{"city": "Lis`, with Lisbon in the
prompt, the draft is the rest of that word, a quote, a comma with the layout used before, the next declared
key, a colon and the opening of its value: `bon", "country": "`. Each piece is tried against the grammar.
"""

import collections
import functools
import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .._chat.tokenizer import Tokenizer
from .._grammars.grammar import Grammar, node_of
from .._grammars.graph import flatten
from .._grammars.json_schema import JsonSchema
from .._native import Matcher, shared_length
from .json_reader import Container, Expect, JsonReader
from .output import Output

# Rough chances that a piece is right. They decide only how much of a draft is worth a longer pass.
_SURE, _LIKELY, _EVEN, _UNLIKELY = 0.97, 0.75, 0.5, 0.1
# A value of more words than this is prose, which ends with its clause if at all.
_WORDS_OF_A_NAME = 3
# Each try tokenizes the draft again.
_MAX_KEYS_TRIED = 8
# Of nested values that open or close in one draft.
_MAX_STEPS = 12
# What may open a value, with its chance. A number has no likely beginning.
_OPENINGS = (('"', _SURE), ("{", _SURE), ("[", _SURE), ("true", _EVEN), ("", _SURE))
_REST_OF_WORD = r"(?:[\w@.:/-]*\w)?"
_REST_OF_CLAUSE = r'[^.,;"\\\n]{0,80}'
_REST_OF_NUMBER = r"(?:[\d.]*\d)?"


class Draft(NamedTuple):
    """Speculated tokens, each with its chance of being written if those before it are."""

    tokens: list[int]
    chances: list[float]

    @classmethod
    def certain(cls, tokens: Iterable[int]) -> "Draft":
        tokens = list(tokens)
        return cls(tokens, [1.0] * len(tokens))


class Drafter:
    """Follows one output. It takes any bracket for the start of JSON, until that proves wrong."""

    def __init__(self, grammar: Grammar, tokenizer: Tokenizer, context: list[int]) -> None:
        self._grammar = grammar
        self._tokenizer = tokenizer
        self._context = context
        self._reader: JsonReader | None = JsonReader() if isinstance(node_of(grammar), JsonSchema) else None
        self._read = 0
        # Where in the prompt the latest value was found. Records tend to follow the order of their source.
        self._copied_from: int | None = None

    def draft(self, output: Output, forced: list[int]) -> Draft:
        """It begins with the `forced` tokens."""
        if reader := self._follow(output):
            guess = _Guess(output.matcher, self._tokenizer)
            self._go_on(reader, guess)
            if len(guess.tokens) > len(forced) == shared_length(forced, guess.tokens):
                return Draft(guess.tokens, [1.0] * len(forced) + guess.chances()[len(forced) :])
        return Draft.certain(forced)

    def _follow(self, output: Output) -> JsonReader | None:
        data = output.data_from(self._read)
        self._read += len(data)
        if self._reader is None and (bracket := re.search(rb"[\[{]", data)):
            self._reader, data = JsonReader(), data[bracket.start() :]
        if self._reader is not None:
            try:
                self._reader.feed(data)
            except ValueError:
                self._reader = None
        if self._reader is not None and self._reader.expects is Expect.NOTHING:
            self._reader = None
        return self._reader

    def _go_on(self, reader: JsonReader, guess: "_Guess") -> None:
        """Adds pieces up to the next value that cannot be guessed."""
        open_, expects = list(reader.open), reader.expects
        layout = _Layout(reader)
        if reader.string is not None and expects is Expect.KEY:
            keys = (key.removeprefix(reader.string) for key in self._keys(open_[-1], reader.string))
            expects = Expect.COLON if guess.add_first((f'{key}"' for key in keys), _SURE) else Expect.NOTHING
        elif reader.string is not None or reader.unread:
            expects = Expect.COMMA if self._end_value(reader, guess) else Expect.NOTHING

        for _ in range(_MAX_STEPS):
            written = "" if guess.text else reader.gap
            if expects is Expect.COLON and guess.add(":", _SURE):
                expects = Expect.VALUE
            elif expects is Expect.VALUE:
                opening = _open_value(guess, layout.before_value(open_), written)
                if opening not in ("{", "["):
                    return
                open_.append(Container({} if opening == "{" else [], "", 0))
                expects = Expect.KEY if opening == "{" else Expect.VALUE
            elif expects in (Expect.KEY, Expect.COMMA) and open_:
                comma = "," if expects is Expect.COMMA else ""
                if (comma and written) or not self._open_member(guess, open_, layout, comma, written):
                    closer = "}" if open_[-1].is_object else "]"
                    if not guess.add_spaced(layout.before_closer(open_), closer, _LIKELY, written):
                        return
                    open_.pop()
                    expects = Expect.COMMA
                else:
                    expects = Expect.COLON if open_[-1].is_object else Expect.VALUE
            else:
                return

    def _open_member(
        self, guess: "_Guess", open_: list[Container], layout: "_Layout", comma: str, written: str
    ) -> bool:
        """The comma, and in an object the next key."""
        if not open_[-1].is_object:
            return guess.add(comma, _EVEN)
        gaps = layout.before_member(open_, is_first=not comma and not open_[-1].members)
        return any(guess.add_spaced(gaps, f'"{key}"', _SURE, written, comma) for key in self._keys(open_[-1]))

    def _end_value(self, reader: JsonReader, guess: "_Guess") -> bool:
        if reader.string is None:
            word = reader.unread.decode()
            if not word[-1].isdigit():
                literals = (
                    each.removeprefix(word) for each in ("true", "false", "null") if each.startswith(word)
                )
                return guess.add_first(literals, _SURE)
            rest = self._rest_in_prompt(word, _REST_OF_NUMBER)
            return guess.add(rest or "", _EVEN if rest is None else _SURE)
        if not reader.string or reader.unread:
            return False
        # The tail is enough to find the place, and keeps the cost of a step the same in a long string.
        tail = reader.string[-64:]
        is_prose = len(tail.split()) > _WORDS_OF_A_NAME
        rest = self._rest_in_prompt(tail, _REST_OF_CLAUSE if is_prose else _REST_OF_WORD)
        if rest is not None and guess.add(rest, _SURE):
            return guess.add('"', _LIKELY)
        return guess.add('"', _UNLIKELY if is_prose else _EVEN)

    def _rest_in_prompt(self, value: str, rest: str) -> str | None:
        prompt, places = self._prompt_text, []
        at = prompt.find(value)
        while at >= 0:
            places += [at] if not prompt[max(at - 1, 0) : at].isalnum() else []
            at = prompt.find(value, at + 1)
        if not places:
            return None
        later = (place for place in places if self._copied_from is not None and place >= self._copied_from)
        self._copied_from = next(later, places[-1])
        found = re.compile(rest).match(prompt, self._copied_from + len(value))
        return found[0] if found else ""

    def _keys(self, container: Container, begun: str = "") -> Iterator[str]:
        """Declared keys that the object lacks, those after its last key first."""
        used, last = container.members, container.key if container.members or container.key else None
        lists = [keys for keys in self._declared_keys if last is None or last in keys]
        if last is None:
            candidates: Iterable[str] = (key for rank in itertools.zip_longest(*lists) for key in rank if key)
        else:
            candidates = (key for keys in lists for key in keys[keys.index(last) + 1 :] + keys)
        fitting = (key for key in candidates if key not in used and key != last and key.startswith(begun))
        return itertools.islice(fitting, _MAX_KEYS_TRIED)

    @functools.cached_property
    def _prompt_text(self) -> str:
        return self._tokenizer.vocabulary.decode(self._context)

    @functools.cached_property
    def _declared_keys(self) -> list[list[str]]:
        nodes = (node for node, _ in flatten(node_of(self._grammar)))
        return [keys for node in nodes if isinstance(node, JsonSchema) for keys in _declared_keys(node.text)]


@functools.lru_cache(maxsize=64)
def _declared_keys(schema: str) -> list[list[str]]:
    """The `properties` of each object in a schema, the outermost first."""
    found = []
    try:
        unvisited: collections.deque[Any] = collections.deque([json.loads(schema)])
    except (ValueError, RecursionError):
        return []
    while unvisited:
        value = unvisited.popleft()
        if isinstance(value, dict) and isinstance(value.get("properties"), dict):
            found.append(list(value["properties"]))
        if isinstance(value, dict | list):
            unvisited.extend(value.values() if isinstance(value, dict) else value)
    return found


def _open_value(guess: "_Guess", gaps: list[tuple[str, float]], written: str) -> str | None:
    openings = (text for text, chance in _OPENINGS if guess.add_spaced(gaps, text, chance, written))
    return next(openings, None)


class _Layout:
    """The whitespace to try in each place, with its chance: as the model has written it so far."""

    def __init__(self, reader: JsonReader) -> None:
        self._after_colon = reader.gap_after_colon
        self._outermost = reader.open[0].indent if reader.open else None

    def before_value(self, open_: list[Container]) -> list[tuple[str, float]]:
        if not open_:
            return [("", 1.0)]
        if not open_[-1].is_object:
            return self.before_member(open_, is_first=open_[-1].indent is None)
        return _or_else(" " if self._after_colon is None else self._after_colon)

    def before_member(self, open_: list[Container], *, is_first: bool) -> list[tuple[str, float]]:
        if indent := open_[-1].indent:
            return _or_else(indent)
        if open_[-1].indent is None and self._outermost is None:
            return _or_else("\n  ", _EVEN)
        if open_[-1].indent is None and (line := self._line(len(open_))):
            return _or_else(line, _LIKELY)
        return _or_else("" if is_first or self._after_colon == "" else " ")

    def before_closer(self, open_: list[Container]) -> list[tuple[str, float]]:
        return _or_else(self._line(len(open_) - 1) if "\n" in (open_[-1].indent or "") else "")

    def _line(self, depth: int) -> str:
        """A new line for this depth, if the text has lines."""
        _, line_break, unit = (self._outermost or "").rpartition("\n")
        return line_break and line_break + unit * depth


def _or_else(gap: str, chance: float = 1.0) -> list[tuple[str, float]]:
    """A grammar that refuses `gap` has one fixed layout."""
    return [(gap, chance), *((other, 1.0) for other in (" ", "") if other != gap)]


class _Guess:
    """A text that the grammar allows next, as the tokenizer would split it."""

    def __init__(self, matcher: Matcher, tokenizer: Tokenizer) -> None:
        self.text = ""
        self.tokens: list[int] = []
        self._matcher = matcher
        self._tokenizer = tokenizer
        # The offset in bytes at which each piece begins, and its chance.
        self._pieces: list[tuple[int, float]] = []

    def add(self, piece: str, chance: float) -> bool:
        tokens = self._tokenizer.encode_text(self.text + piece) if piece else self.tokens
        if self._matcher.validate(tokens) < len(tokens):
            return False
        self._pieces.append((len(self.text.encode()), chance))
        self.text, self.tokens = self.text + piece, tokens
        return True

    def add_first(self, pieces: Iterable[str], chance: float) -> bool:
        return any(self.add(piece, chance) for piece in pieces)

    def add_spaced(
        self, gaps: list[tuple[str, float]], piece: str, chance: float, written: str, before: str = ""
    ) -> bool:
        """`piece` after the first of `gaps` that fits, of which the model has `written` a part."""
        return any(
            self.add(
                before + (gap[len(written) :] if gap.startswith(written) else "") + piece, chance * share
            )
            for gap, share in gaps
        )

    def chances(self) -> list[float]:
        vocabulary = self._tokenizer.vocabulary
        ends = itertools.accumulate(len(vocabulary[token] or b"") for token in self.tokens)
        return [
            math.prod(chance for offset, chance in self._pieces if start <= offset < end)
            for start, end in itertools.pairwise([0, *ends])
        ]
