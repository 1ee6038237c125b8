"""Combinators: grammars made of other grammars, in which a `str` stands for itself."""

import enum
import functools
import inspect
import operator
import threading
import typing
from collections.abc import Callable, Iterable
from typing import Any

from .._errors import GrammarError, LimitError, with_facts
from .._limits import default_limits
from . import nodes
from .grammar import Grammar, checked_text, grammar_of, node_of
from .schema_text import warn_if_schema

# The core counts in 32 bits, and keeps the highest value for "no bound".
_MAX_COUNT = 2**32 - 2
# Defining a rule takes about as long as this many units of `compile_work`.
_WORK_PER_RULE = 160


def select(options: Iterable[Grammar | str] | type[enum.Enum] | Any, name: str | None = None) -> Grammar:
    """One of `options`: grammars and texts, or the values of an `Enum` or a `Literal`.

    With `name`, its text is captured.

    >>> mw.select(["red", "green"]).matches("red")
    True
    """
    if isinstance(options, enum.EnumType) or typing.get_origin(options) is typing.Literal:
        values = typing.get_args(options) or list(options)
        options = [str(value.value if isinstance(value, enum.Enum) else value) for value in values]
    if isinstance(options, str | Grammar):
        raise TypeError(f"select takes a list of options, as in select([{options!r}, ...])")
    parts = tuple(map(node_of, options))
    if not parts:
        raise GrammarError("select has no options, so it matches nothing")
    choice = grammar_of(nodes.Choice(parts=parts))
    return choice if name is None else capture(choice, name)


def optional(g: Grammar | str) -> Grammar:
    """`g`, or nothing."""
    return repeat(g, 0, 1)


def zero_or_more(g: Grammar | str) -> Grammar:
    """`g`, any number of times."""
    return repeat(g, 0)


def one_or_more(g: Grammar | str) -> Grammar:
    """`g`, at least once."""
    return repeat(g, 1)


def repeat(g: Grammar | str, min: int, max: int | None = None) -> Grammar:
    """`g`, from `min` to `max` times. Without `max` there is no upper bound."""
    warn_if_schema(g)
    fewest = checked_count(min, "min")
    most = None if max is None else checked_count(max, "max")
    if most is not None and most < fewest:
        raise GrammarError(f"repeat has max={most} below min={fewest}, so it matches nothing")
    return grammar_of(nodes.Repeat(fewest, most, parts=(node_of(g),)))


def capture(g: Grammar | str, name: str, *, append: bool = False) -> Grammar:
    """`g`, with its last text in `Matcher.captures[name]`, or with `append` a list of all its texts."""
    warn_if_schema(g)
    return grammar_of(nodes.Capture(checked_text(name, "name"), bool(append), parts=(node_of(g),)))


def special(name_or_id: str | int) -> Grammar:
    """One whole token, by its name or id in the vocabulary. A control token's spelling does not match it."""
    if isinstance(name_or_id, str):
        return grammar_of(nodes.Special(checked_phrase(name_or_id, "a token's name")))
    return grammar_of(nodes.Special(checked_count(name_or_id, "a token's id")))


def substring(source: str) -> Grammar:
    """A verbatim quote: any text for which `text in source` holds, the empty one too."""
    return grammar_of(nodes.Substring(checked_text(source, "source")))


def rule(function: Callable[[], Grammar | str]) -> Callable[[], Grammar]:
    """Make a function without arguments a rule, which may call itself and other rules.

    The function runs once, when the rule is first called. Left recursion and ambiguity are both allowed.
    """
    name = getattr(function, "__name__", "rule")
    signature = inspect.signature(function)
    try:
        signature.bind()
    except TypeError:
        raise TypeError(f"@rule needs a function without arguments, not {name}{signature}") from None
    definition = _Definition(function, nodes.Rule(name))

    @functools.wraps(function)
    def call() -> Grammar:
        if not definition.is_done:
            if _defining.queue is None:
                _define(definition)
            else:
                _defining.queue.append(definition)
        return definition.grammar

    return call


class _Definition:
    def __init__(self, function: Callable[[], Grammar | str], node: nodes.Rule) -> None:
        self.function = function
        self.node = node
        self.grammar = grammar_of(node)
        # It has its body, and so has every rule that it reaches.
        self.is_done = False

    def body(self) -> nodes.Node:
        body = self.function()
        if not isinstance(body, Grammar | str):
            name = self.node.name
            raise TypeError(f"the rule {name}() must return a Grammar or a str, not {type(body).__name__}")
        return node_of(body)


class _Defining(threading.local):
    """The rules that have been called while this thread defines one. Queueing them spares recursion."""

    queue: list[_Definition] | None = None


_defining = _Defining()


def _define(first: _Definition) -> None:
    """Gives bodies to `first` and all the rules that it reaches, or on an error to none."""
    limit = default_limits().compile_work
    bodies: dict[_Definition, nodes.Node] = {}
    queue = _defining.queue = [first]
    try:
        while queue:
            if (definition := queue.pop()) not in bodies:
                bodies[definition] = definition.body()
            if len(bodies) * _WORK_PER_RULE > limit:
                error = LimitError(
                    f"the rules that {first.node.name}() calls pass the limit "
                    f"compile_work = {limit}; maskwright.set_limits can raise it"
                )
                raise with_facts(error, limit="compile_work")
    finally:
        _defining.queue = None
    for definition, body in bodies.items():
        definition.node.parts = definition.node.parts or (body,)
    for definition in bodies:
        definition.is_done = True


def checked_count(value: int, what: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{what} must be a whole number, not {type(value).__name__}")
    if not 0 <= (count := operator.index(value)) <= _MAX_COUNT:
        raise GrammarError(f"{what} must be from 0 to {_MAX_COUNT}, not {count}")
    return count


def checked_phrase(phrase: str, what: str) -> str:
    if not (phrase := checked_text(phrase, what)):
        raise GrammarError(f"{what} cannot be the empty text")
    return phrase
