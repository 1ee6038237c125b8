"""How model families write a call of a tool."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

from .._errors import GrammarError
from .._grammars.grammar import checked_text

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
class ToolFormat:
    """A model family's syntax for tool calls.

    Each field is one spelling or several. Braces are plain text, but for the holes named below. The spelling
    of a control token stands for that token in a vocabulary that has it.

    Args:
        call: One call, with `{name}` and then `{arguments}`. An `{id}` is nine letters or digits.
        begin: What comes before the first call.
        separator: What comes between two calls. With none, a reply has at most one call.
        end: What comes after the last call.
        answer: A reply without calls, around `{text}`.
        preamble: Free `{text}` that may come before the calls.
        thought: Free `{text}` that may come before all else.
    """

    __module__ = "maskwright"

    call: str | Sequence[str]
    begin: str | Sequence[str] = ""
    separator: str | Sequence[str] = ()
    end: str | Sequence[str] = ""
    answer: str | Sequence[str] = "{text}"
    preamble: str | Sequence[str] = ()
    thought: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        for field, holes in _HOLES.items():
            given = getattr(self, field)
            spellings = tuple(given) if isinstance(given, list | tuple) else (given,)
            for spelling in spellings:
                found = re.findall(r"\{(?:name|arguments|text)\}", checked_text(spelling, field))
                if found != holes or spelling.count("{id}") > (field == "call"):
                    wanted = " and then ".join(holes) or "no holes"
                    raise GrammarError(f"{field} must have {wanted}, but it is {spelling!r}")
            if not spellings and field in ("call", "begin", "end", "answer"):
                raise GrammarError(f"{field} needs at least one spelling")
            object.__setattr__(self, field, spellings)


def tags(format: ToolFormat) -> tuple[str, ...]:
    """The tags that the format spells anywhere."""
    spellings = (spelling for field in _HOLES for spelling in getattr(format, field))
    return tuple(dict.fromkeys(tag for spelling in spellings for tag in TAG.findall(spelling)))


def untagged_openings(format: ToolFormat) -> Iterator[str]:
    """The first word of each way to begin the calls that has no tag to announce it."""
    for begin in format.begin:
        for call in format.call:
            opening = begin + call.partition("{name}")[0]
            if not TAG.search(opening):
                yield from opening.split()[:1]


def _json(*spellings: str) -> list[str]:
    """Each spelling, as `json.dumps` spaces it and without spaces."""
    return [*spellings, *(spelling.replace(": ", ":").replace(", ", ",") for spelling in spellings)]


_HARMONY_TYPES = ("", " json", " <|constrain|>json", "<|constrain|>json")
_HARMONY_NEXT = "<|end|><|start|>assistant"

FORMATS = {
    "hermes": ToolFormat(
        call=[
            f"<tool_call>{gap}{call}{gap}</tool_call>"
            for call in _json('{"name": "{name}", "arguments": {arguments}}')
            for gap in ("\n", "")
        ],
        separator=["\n", ""],
        end=["", "\n"],
        preamble="{text}",
    ),
    "llama3": ToolFormat(
        call=_json(
            '{"name": "{name}", "parameters": {arguments}}',
            '{"type": "function", "name": "{name}", "parameters": {arguments}}',
        ),
        begin=["", "<|python_tag|>"],
        separator=["", "; ", "\n"],
    ),
    "mistral": ToolFormat(
        call=_json(
            '{"name": "{name}", "arguments": {arguments}}',
            '{"name": "{name}", "arguments": {arguments}, "id": "{id}"}',
        ),
        # SentencePiece writes a space after a control token, and Tekken does not.
        begin=["[TOOL_CALLS][", "[TOOL_CALLS] ["],
        separator=[", ", ","],
        end="]",
        preamble="{text}",
    ),
    "mistral-v11": ToolFormat(
        call=["[TOOL_CALLS]{name}[ARGS]{arguments}", "[TOOL_CALLS]{name}[CALL_ID]{id}[ARGS]{arguments}"],
        separator="",
        preamble="{text}",
    ),
    "harmony": ToolFormat(
        call=[
            header + content_type + "<|message|>{arguments}<|call|>"
            for header in (
                "<|channel|>commentary to=functions.{name}",
                " to=functions.{name}<|channel|>commentary",
            )
            for content_type in _HARMONY_TYPES
        ],
        answer="<|channel|>final<|message|>{text}<|return|>",
        preamble="<|channel|>commentary<|message|>{text}" + _HARMONY_NEXT,
        thought="<|channel|>analysis<|message|>{text}" + _HARMONY_NEXT,
    ),
}
