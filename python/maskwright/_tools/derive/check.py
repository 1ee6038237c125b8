"""Checks a format against replies that played no part in finding it."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..._errors import GrammarError
from ..._grammars.grammar import Grammar
from ..definitions import choice, definitions
from ..grammar import reply_grammar
from ..replies import parse_tool_calls
from ..spellings import PYTHON
from ..syntax import Syntax
from .probes import CONTENT, NAME, OTHER_NAME, THOUGHT, Call
from .turn import Turn, endings

_SCALARS = {
    "text": "naïve 東京\nnext, line: (1)",
    "digits": "12",
    "empty": "",
    "count": -3,
    "ratio": 0.5,
    "flag": False,
}
_NESTED = {"words": ["a", "b c"], "record": {"b": [1, 2], "a": {"c": "d", "e": True}}}
_QUOTED = {"code": """say("it's") \\n <b>&"""}

_STRING, _NUMBER = {"type": "string"}, {"type": "number"}
_INNER = {"type": "object", "properties": {"c": _STRING, "e": {"type": "boolean"}}}
_PROPERTIES = {
    **dict.fromkeys(["code", "digits", "empty", "text"], _STRING),
    **dict.fromkeys(["ratio", "count"], _NUMBER),
    "flag": {"type": "boolean"},
    "words": {"type": "array", "items": _STRING},
    "record": {"type": "object", "properties": {"a": _INNER, "b": {"type": "array", "items": _NUMBER}}},
}
_TOOLS = [{"name": name, "parameters": {"properties": _PROPERTIES}} for name in (NAME, OTHER_NAME)]


def check(syntax: Syntax, turn: Turn) -> None:
    """Raises a `GrammarError` unless each reply passes the format's grammar and reads back the same."""
    grammar = reply_grammar(syntax, choice("auto", definitions(_TOOLS)), None, {})
    # The prompt's thought has to be closed first.
    start = turn.closer if turn.in_thought else ""
    for calls in _lists_of_calls(syntax):
        if (text := turn.calls(calls)) is None:
            raise GrammarError(f"it cannot write the calls {calls} ({turn.template.error})")
        head, name, tail = text.rpartition(calls[-1][0])
        # One template ends the turn after the second call, so that no model could write a third.
        if len(calls) < 3 or not turn.ender or turn.ender not in head:
            _expect(grammar, start + head + name + endings(tail, turn.ender)[0], calls)

    head, _, tail = (turn.body(turn.template.reply(content=CONTENT)) or "").partition(CONTENT)
    _expect(grammar, start + head + CONTENT + endings(tail, turn.answer_ender)[0], [], CONTENT)
    calls = [(NAME, _NESTED)]
    _, thought, rest = (turn.template.reply(calls, turn.no_contents[0], THOUGHT) or "").partition(THOUGHT)
    if thought and NAME in rest:
        head, name, tail = rest.rpartition(NAME)
        text = ("" if turn.in_thought else turn.opener) + THOUGHT + head + name + endings(tail, turn.ender)[0]
        _expect(grammar, text, calls, thought=THOUGHT)


def _lists_of_calls(syntax: Syntax) -> Iterator[list[Call]]:
    yield [(OTHER_NAME, _SCALARS)]
    yield [(NAME, _NESTED)]
    yield [(NAME, {})]
    # Templates for Python's calls do not escape their strings, so there they write what no reader could read.
    if syntax.arguments != PYTHON:
        yield [(NAME, _QUOTED)]
    if syntax.separator:
        yield [(NAME, {"count": 1}), (OTHER_NAME, {})]
        yield [(OTHER_NAME, {}), (NAME, _NESTED), (NAME, _SCALARS)]


def _expect(grammar: Grammar, text: str, calls: Sequence[Call], content: str = "", thought: str = "") -> None:
    try:
        reply = parse_tool_calls(grammar, text)
    except GrammarError:
        raise GrammarError(f"the format that its simplest calls suggest refuses its reply {text!r}") from None
    read: list[Any] = [(call.name, call.arguments) for call in reply.calls]
    if (read, reply.content.strip(), reply.thought.strip()) != (list(calls), content, thought):
        raise GrammarError(f"the format that its simplest calls suggest misreads its reply {text!r}")
