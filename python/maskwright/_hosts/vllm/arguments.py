"""The grammar that a request gives the logits processor, in its extra arguments."""

import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any

from ..._errors import GrammarError
from ..._grammars.free_text import reasoning
from ..._grammars.grammar import Grammar

_PREFIX = "maskwright_"
_NOTATIONS = ("json_schema", "regex", "gbnf", "lark")
_SCHEMA_OPTIONS = ("key_order", "whitespace", "extra_keys")
_ARGUMENTS = (*_NOTATIONS, *_SCHEMA_OPTIONS, "reasoning_end")
_CACHED_GRAMMARS = 256


def has_grammar(extra_args: Mapping[str, Any] | None) -> bool:
    return any(map(_is_ours, extra_args or ()))


def grammar_of(extra_args: Mapping[str, Any] | None) -> Grammar | None:
    """The grammar that a request asks for, if any. Every fault is a `ValueError`, as vLLM expects."""
    arguments = {}
    for key, value in (extra_args or {}).items():
        if _is_ours(key):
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


def _is_ours(key: object) -> bool:
    """A misspelt key must not pass for a request without a grammar."""
    return str(key).lower().startswith("maskwright")
