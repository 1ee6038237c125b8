"""A call's arguments as JSON, whichever way they are spelled, and piece by piece as they arrive.

Some spellings do not say what a value is. `<parameter=zip>12345</parameter>` is translated to the pieces

    '{"zip": ', ('12345', '"12345"'), '}'

and the tool's schema, as a grammar of plain JSON, decides between the readings of the second. So a reading
always satisfies the whole schema, with no second implementation of `$ref`, `anyOf` or `minimum` here.
"""

import dataclasses
import weakref

from .._errors import GrammarError, LimitError
from .._grammars.grammar import Grammar, grammar_of
from .._grammars.json_schema import JsonSchema
from .._grammars.nodes import Node
from .._grammars.structural_tag import EscapedLark, Spelling, SpeltSchema
from .._native import Matcher
from .._vocabularies.vocabulary import single_bytes
from .definitions import INPUT
from .translator import Piece, Translator, escaped

# Only a schema that ties many members' types to each other needs more than a few; each takes microseconds.
_MAX_RETRIES = 100_000


class ArgumentReader:
    """Turns one call's arguments into JSON text. The results of `feed` and `finish` join to the whole."""

    def __init__(self, node: Node) -> None:
        spelling = node.spelling if isinstance(node, SpeltSchema) else None
        self._node = node
        self._translator = None if spelling is None else Translator(Spelling(**spelling))
        # A custom tool's input comes without its object.
        self._is_input = not isinstance(node, JsonSchema)
        self._opening = f'{{"{INPUT}": "' if self._is_input else ""
        self._judge: Matcher | None = None
        self._unjudged: list[str] = []
        # From the first piece that has several valid readings on, since what follows may yet refute one.
        self._undecided: list[Piece] = []

    def feed(self, text: str) -> str:
        if self._translator is not None:
            return self._decide(self._translator.feed(text))
        opening, self._opening = self._opening, ""
        return opening + (
            escaped(text) if self._is_input and not isinstance(self._node, EscapedLark) else text
        )

    def finish(self) -> str:
        if self._translator is not None:
            return self._decide(self._translator.finish()) + self._search()
        return self._opening + ('"}' if self._is_input else "")

    def _decide(self, pieces: list[Piece]) -> str:
        decided = []
        for piece in pieces:
            if not self._undecided and isinstance(piece, tuple):
                judge = self._caught_up()
                valid = tuple(reading for reading in piece if _can_follow(judge, reading))
                piece = valid[0] if len(valid) == 1 else valid
            if self._undecided or isinstance(piece, tuple):
                self._undecided.append(piece)
            else:
                decided.append(piece)
                self._unjudged.append(piece)
        return "".join(decided)

    def _caught_up(self) -> Matcher:
        self._judge = self._judge or Matcher(_as_json(self._node), single_bytes())
        if not _takes(self._judge, "".join(self._unjudged)):
            raise _unreadable()
        self._unjudged.clear()
        return self._judge

    def _search(self) -> str:
        """The first reading of the undecided pieces that the schema allows, depth first."""
        if not self._undecided:
            return ""
        chosen: list[str] = []
        # Readings yet to be tried: the index of their piece, and the judge before it.
        untried: list[tuple[int, str, Matcher]] = []
        judge, retries = self._caught_up(), 0
        while (index := len(chosen)) < len(self._undecided):
            piece = self._undecided[index]
            if isinstance(piece, str) and _takes(judge, piece):
                chosen.append(piece)
                continue
            if isinstance(piece, tuple):
                untried += [(index, reading, judge) for reading in piece[::-1] if _can_follow(judge, reading)]
            if not untried:
                raise _unreadable()
            retries += untried[-1][0] < index
            if retries > _MAX_RETRIES:
                raise LimitError("the arguments have too many readings to find one that their schema allows")
            index, reading, judge = untried.pop()
            judge = judge.fork()
            _takes(judge, reading)
            chosen[index:] = [reading]
        return "".join(chosen)


def _takes(judge: Matcher, text: str) -> bool:
    return all(map(judge.accept, text.encode()))


def _can_follow(judge: Matcher, reading: str) -> bool:
    # The space ends a number, which could otherwise pass as the start of a greater one.
    ended = (reading.rstrip() + " ").encode()
    return judge.validate(ended) == len(ended)


def _unreadable() -> GrammarError:
    return GrammarError("the arguments have no reading that their schema allows")


_json_grammars: weakref.WeakKeyDictionary[Node, Grammar] = weakref.WeakKeyDictionary()


def _as_json(node: Node) -> Grammar:
    """The same schema, spelled as JSON with any whitespace and escapes."""
    if node not in _json_grammars:
        fields = {
            field.name: getattr(node, field.name) for field in dataclasses.fields(JsonSchema) if field.init
        }
        fields |= {"whitespace": "flexible", "escapes": "any"}
        _json_grammars[node] = grammar_of(JsonSchema(**fields))
    return _json_grammars[node]
