"""The description of a model family's replies, from which both their grammar and their reader are made."""

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._errors import GrammarError
from .._grammars.combinators import checked_phrase
from .._grammars.grammar import checked_text
from .spellings import checked_spelling

# What the spelling of a control token looks like.
TAG = re.compile(r"<[^<>{}\s]+>|\[[A-Z_]+\]")

# For each field, the holes that each of its spellings has.
_HOLES = {
    "call": ["{name}", "{arguments}"],
    "begin": [],
    "separator": [],
    "end": [],
    "answer": ["{text}"],
    "preamble": ["{text}"],
    "thought": ["{text}"],
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Syntax:
    """The fields of `ToolFormat`, which documents them. An older pickle lacks those after `thought`."""

    call: str | Sequence[str]
    begin: str | Sequence[str] = ""
    separator: str | Sequence[str] = ()
    end: str | Sequence[str] = ""
    answer: str | Sequence[str] = "{text}"
    preamble: str | Sequence[str] = ()
    thought: str | Sequence[str] = ()
    in_thought: bool | None = False
    arguments: Mapping[str, Any] | None = dataclasses.field(default=None, hash=False)
    key_order: str = "declared"
    id_pattern: str = "[A-Za-z0-9]{9}"
    id_span: str = "{id}"
    padded: bool = False
    reserved: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        for field, holes in _HOLES.items():
            spellings = _several(getattr(self, field))
            for spelling in spellings:
                _check_holes(checked_text(spelling, field), field, holes)
            if not spellings and field in ("call", "begin", "end", "answer"):
                raise GrammarError(f"{field} needs at least one spelling")
            object.__setattr__(self, field, spellings)
        reserved = tuple(checked_phrase(phrase, "reserved") for phrase in _several(self.reserved))
        object.__setattr__(self, "reserved", reserved)
        if self.arguments is not None:
            object.__setattr__(self, "arguments", checked_spelling(self.arguments))
        if self.in_thought not in (True, False, None):
            raise TypeError(f"in_thought must be True, False or None, not {self.in_thought!r}")
        if self.in_thought and not self.thought:
            raise GrammarError("in_thought=True needs a format that has a thought")
        if self.id_span.count("{id}") != 1 or "{arguments}" in self.id_span:
            raise GrammarError(f"id_span must have one {{id}} and no {{arguments}}, not {self.id_span!r}")
        for call in self.call:
            if "{id}" in call and self.id_span not in call:
                raise GrammarError(f"the call {call!r} has an id, but not the id_span {self.id_span!r}")


def _several(given: Any) -> tuple[str, ...]:
    return tuple(given) if isinstance(given, list | tuple) else (given,)


def _check_holes(spelling: str, field: str, holes: list[str]) -> None:
    found = re.findall(r"\{(?:name|arguments|text)\}", spelling)
    if found[:1] == ["{name}"]:  # It may be repeated anywhere.
        found[1:] = [hole for hole in found[1:] if hole != "{name}"]
    if found != holes or spelling.count("{id}") > (field == "call"):
        raise GrammarError(
            f"{field} must have {' and then '.join(holes) or 'no holes'}, but it is {spelling!r}"
        )


def tags(syntax: Syntax) -> tuple[str, ...]:
    """The tags that the format spells anywhere, and what else its free text cannot hold."""
    spellings = (spelling for field in _HOLES for spelling in getattr(syntax, field))
    found = (tag for spelling in spellings for tag in TAG.findall(spelling))
    return tuple(dict.fromkeys([*found, *syntax.reserved]))


def untagged_openings(syntax: Syntax) -> Iterator[str]:
    """The first word of each way to begin the calls that has no tag to announce it."""
    for begin in syntax.begin:
        for call in syntax.call:
            opening = begin + re.split(r"\{name\}|\{id\}", call)[0]
            if not TAG.search(opening):
                yield from opening.split()[:1]
