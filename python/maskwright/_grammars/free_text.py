"""Text that the model writes freely, up to a marker."""

import dataclasses
import os
import pickle
import sys
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

from .._errors import GrammarError, PicklingError
from .._pickling import UNPICKLABLE
from . import nodes
from .combinators import checked_count, checked_phrase
from .grammar import Grammar, as_grammar, checked_grammar_of, checked_text, grammar_of, node_of


@dataclasses.dataclass(frozen=True)
class Tool:
    """A Python function that a program runs when the model has written a call, in `gen(tools=...)`.

    Args:
        call_grammar: The text of a call. What it captures is in the state that `function` gets.
        function: Takes the state after the call, and returns the state to go on from.
    """

    __module__ = "maskwright"

    call_grammar: Grammar
    function: Callable[[Any], Any]

    def __post_init__(self) -> None:
        object.__setattr__(self, "call_grammar", as_grammar(self.call_grammar))
        if not callable(self.function):
            raise TypeError(f"a tool's function must be callable, not {type(self.function).__name__}")

    def __getstate__(self) -> dict[str, Any]:
        try:
            pickle.dumps(self.function)
        except UNPICKLABLE as error:
            name = getattr(self.function, "__qualname__", repr(self.function))
            raise PicklingError(
                f"the Tool with the function {name} cannot be pickled; define it at the top of a module"
            ) from error
        return self.__dict__


def text(
    *,
    until: str | Iterable[str] | None = None,
    without: str | Iterable[str] = (),
    max_tokens: int | None = None,
) -> Grammar:
    """Free text, through the first of the `until` markers.

    Args:
        until: The marker, or several. It is part of the text.
        without: Phrases that the text before the marker may not hold.
        max_tokens: How many tokens may begin before the marker. At the limit only the marker is allowed.
    """
    stops = _phrases(until, "until")
    place = _place(f"text(until={stops[0]!r})" if stops else "text()")
    banned = _phrases(without, "without")
    return checked_grammar_of(
        nodes.Text(stops=stops, without=banned, max_tokens=_limit(max_tokens), place=place)
    )


def gen(
    name: str | None = None,
    *,
    regex: str | None = None,
    stop: str | Iterable[str] | None = None,
    stop_regex: str | None = None,
    max_tokens: int | None = None,
    list_append: bool = False,
    tools: Iterable[Tool] = (),
) -> Grammar:
    """Generated text, up to its first stop.

    Args:
        name: Captures the text, without the stop.
        regex: A pattern that the text before the stop matches.
        stop: The stop, or several. Under a `Matcher` it stays in the text; a program drops it.
        stop_regex: A pattern for more stops.
        max_tokens: How many tokens may begin before the stop. `regex` is satisfied within them.
        list_append: Adds the text to a list of captures.
        tools: Calls that a program answers while the text is written. A `Matcher` ignores them.
    """
    if list_append and name is None:
        raise GrammarError("gen(list_append=True) needs a name for the list")
    tools = (tools,) if isinstance(tools, Tool) else tuple(tools)
    for tool in tools:
        if not isinstance(tool, Tool):
            raise TypeError(
                f"tools must be made with Tool(call_grammar, function), not {type(tool).__name__}"
            )
    node = nodes.Gen(
        name=None if name is None else checked_text(name, "name"),
        regex=None if regex is None else checked_text(regex, "regex"),
        stops=_phrases(stop, "stop"),
        stop_regex=None if stop_regex is None else checked_text(stop_regex, "stop_regex"),
        max_tokens=_limit(max_tokens),
        append=bool(list_append),
        place=_place("gen()" if name is None else f"gen({name!r})"),
        tools=tools,
    )
    return checked_grammar_of(node)


def reasoning(
    answer: Any,
    *,
    open: str | None = "<think>",
    close: str = "</think>",
    max_tokens: int | None = None,
    reserve: int | None = None,
) -> Grammar:
    r"""Free thought between two markers, then `answer`.

    A marker is the vocabulary's control token if it has one of that spelling, and text otherwise. Up to
    two line feeds may follow `close`, since many models write a blank line there.

    >>> mw.reasoning(mw.select(["yes", "no"])).matches("<think>Is it?</think>\n\nyes")
    True

    Args:
        answer: What follows `close`: a grammar, a text, or a Python type or dict for `Grammar.json_schema`.
        open: The first marker, or `None` where the prompt has written it.
        close: The marker that ends the thought.
        max_tokens: How many tokens the thought may take. At the limit only `close` is allowed.
        reserve: How many tokens of a matcher's budget the thought must leave for `close` and the answer.
            Without it a long thought leaves room only for the shortest answer. `Model` chooses one itself.
    """
    thought = nodes.Text(
        markers=(checked_phrase(close, "close"),),
        max_tokens=_limit(max_tokens),
        reserve=None if reserve is None else checked_count(reserve, "reserve"),
        place=_place("reasoning(...)"),
    )
    opening = () if open is None else (nodes.Marker(checked_text(open, "open")),)
    if not isinstance(answer, Grammar | str | FunctionType):
        answer = Grammar.json_schema(answer)
    line_feeds = nodes.Repeat(0, 2, parts=(nodes.Literal("\n"),))
    return grammar_of(nodes.Sequence(parts=(*opening, thought, line_feeds, node_of(answer))))


def marker(spelling: str) -> Grammar:
    """Text in which the spelling of a control token stands for that token."""
    return grammar_of(nodes.Marker(spelling))


def _phrases(phrases: str | Iterable[str] | None, what: str) -> tuple[str, ...]:
    if phrases is None:
        return ()
    if isinstance(phrases, str | bytes) or not isinstance(phrases, Iterable):
        return (checked_phrase(phrases, what),)
    return tuple(checked_phrase(phrase, what) for phrase in phrases)


def _limit(max_tokens: int | None) -> int | None:
    return None if max_tokens is None else checked_count(max_tokens, "max_tokens")


def _place(call: str) -> str:
    """`call`, with the file and line from which the public function was called."""
    caller = sys._getframe(1).f_back
    return (
        f"{os.path.basename(caller.f_code.co_filename)}, line {caller.f_lineno}: {call}" if caller else call
    )
