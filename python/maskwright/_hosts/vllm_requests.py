"""A vLLM request's grammar, read from its extra arguments, and its progress through it."""

import functools
import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from .._errors import BudgetError, GrammarError
from .._grammars.free_text import reasoning
from .._grammars.grammar import Grammar
from .._native import Matcher
from .._vocabularies.vocabulary import Vocabulary

_PREFIX = "maskwright_"
_NOTATIONS = ("json_schema", "regex", "gbnf", "lark")
_SCHEMA_OPTIONS = ("key_order", "whitespace", "extra_keys")
_ARGUMENTS = (*_NOTATIONS, *_SCHEMA_OPTIONS, "reasoning_end")
_CACHED_GRAMMARS = 256
# How many tokens that were seen before are compared again, to notice that the output was rewritten.
_LOOKBACK = 8

# Under vLLM's logger, which has the server's handlers.
_logger = logging.getLogger("vllm.maskwright")


def grammar_of(extra_args: Mapping[str, Any] | None) -> Grammar | None:
    """The grammar that a request asks for, if any. Every fault is a `ValueError`, as vLLM expects."""
    arguments = {}
    for key, value in (extra_args or {}).items():
        # A misspelt key must not pass for a request without a grammar.
        if str(key).lower().startswith("maskwright"):
            if key not in [_PREFIX + name for name in _ARGUMENTS]:
                raise GrammarError(f"there is no argument {key!r}; there are {_keys(_ARGUMENTS)}")
            arguments[key.removeprefix(_PREFIX)] = value
    if not arguments:
        return None
    try:
        if isinstance(arguments.get("json_schema"), dict | bool):
            arguments["json_schema"] = json.dumps(arguments["json_schema"])
        for name, value in arguments.items():
            if name != "extra_keys" and not isinstance(value, str):
                raise GrammarError(f"{_PREFIX}{name} must be a string, not {type(value).__name__}")
        return _compile(**arguments)
    except (TypeError, RecursionError) as error:
        raise GrammarError(f"the maskwright arguments cannot be read: {error}") from None


@functools.lru_cache(_CACHED_GRAMMARS)
def _compile(reasoning_end: str | None = None, **arguments: Any) -> Grammar:
    notations = [name for name in _NOTATIONS if name in arguments]
    if len(notations) != 1:
        raise GrammarError(f"give exactly one of {_keys(_NOTATIONS)}")
    source = arguments.pop(notations[0])
    if arguments and notations != ["json_schema"]:
        raise GrammarError(f"only a JSON Schema takes {_keys(list(arguments))}")
    # vLLM's HTTP server turns booleans into numbers.
    if arguments.get("extra_keys") in (0, 1):
        arguments["extra_keys"] = bool(arguments["extra_keys"])
    grammar: Grammar = getattr(Grammar, notations[0])(source, **arguments)
    return grammar if reasoning_end is None else reasoning(grammar, open=None, close=reasoning_end)


def _keys(names: Sequence[str]) -> str:
    return ", ".join(_PREFIX + name for name in names)


class Request:
    """Follows one request's output. It never raises, since that would stop the engine for all requests."""

    def __init__(self, matcher: Matcher | None) -> None:
        self.matcher = matcher
        """`None` once the request has failed."""
        self._tokens: list[int] = []

    @classmethod
    def start(cls, extra_args: Any, vocabulary: Vocabulary, max_tokens: int) -> "Request | None":
        """`None` for a request without a grammar."""
        try:
            if (grammar := grammar_of(extra_args)) is None:
                return None
            try:
                return cls(Matcher(grammar, vocabulary, max_tokens=max_tokens))
            except BudgetError:
                # Too late to refuse. The text is cut short, and its finish reason says so.
                return cls(Matcher(grammar, vocabulary))
        except ValueError as error:
            request = cls(None)
            request.fail(error)
            return request

    def first_unsettled(self, length: int) -> int:
        """The index from which `follow` needs an output of this length."""
        return max(0, min(length, len(self._tokens)) - _LOOKBACK)

    def follow(self, start: int, tokens: Sequence[int]) -> None:
        """Moves to the end of an output that has `tokens` from the index `start` on."""
        if self.matcher is None:
            return
        kept = start
        for seen, token in zip(self._tokens[start:], tokens, strict=False):
            if seen != token:
                break
            kept += 1
        self.matcher.rollback(len(self._tokens) - kept)
        del self._tokens[kept:]
        try:
            for token in tokens[kept - start :]:
                # A negative id holds the place of a token that is still being sampled.
                if token < 0 or self.matcher.finished:
                    break
                if not self.matcher.accept(token):
                    raise ValueError(f"token {token} was forced against the grammar")
                self._tokens.append(token)
        except ValueError as error:
            self.fail(error)

    def fail(self, error: Exception) -> None:
        self.matcher = None
        _logger.error("A request is ended before its text matches its grammar: %s", error)
