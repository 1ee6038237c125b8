"""Finds how a template spells a call's arguments."""

import re
from collections.abc import Iterator
from typing import Any

from ..._errors import GrammarError
from ..._grammars.structural_tag import KINDS, Spelling
from .. import spellings
from ..spellings import GAP
from ..syntax import TAG
from .atoms import between, common_prefix, common_suffix
from .probes import KEY, NAME, OTHER_KEY, OTHER_VALUE, VALUE
from .turn import Turn

_NUMBER = 97531
# For each kind but the string, a value and a pattern for it in JSON and in Python.
_SAMPLES: dict[str, tuple[Any, str]] = {
    "number": (_NUMBER, str(_NUMBER)),
    "null": (None, "null|None"),
    "boolean": (True, "true|True"),
    "array": ([VALUE], rf"""\[\s*["']{VALUE}["']\s*\]"""),
    "object": ({OTHER_KEY: VALUE}, rf"""\{{\s*["']{OTHER_KEY}["']:\s*["']{VALUE}["']\s*\}}"""),
}
_NEEDS_QUOTES = f"<{VALUE}&\n{OTHER_VALUE}>"


def find_spelling(turn: Turn) -> tuple[dict[str, Any] | None, re.Pattern[str]]:
    """The `arguments` of the format, and a pattern for the text of `{KEY: VALUE}` in that spelling."""
    text = _call(turn, {KEY: VALUE})
    for fields in _candidates(turn, text):
        if (pattern := _pattern(fields)).search(text):
            return fields, pattern
    raise GrammarError(f"its arguments are neither JSON, nor Python, nor between tags: {text!r}")


def _call(turn: Turn, arguments: dict[str, Any]) -> str:
    return turn.calls([(NAME, arguments)]) or ""


def _candidates(turn: Turn, text: str) -> Iterator[dict[str, Any] | None]:
    yield None
    if quotes := re.search(rf"\{{{KEY}:({TAG.pattern}){VALUE}({TAG.pattern})\}}", text):
        yield spellings.braced(*quotes.groups())
    yield from (spellings.MINIMAX_M3, spellings.COHERE, spellings.PYTHON)
    if tagged := _tagged(turn):
        yield tagged


def _pattern(fields: dict[str, Any] | None) -> re.Pattern[str]:
    spelling = None if fields is None else Spelling(**fields)
    text = VALUE.join(spellings.around_string(spelling, KEY))
    pattern = r"\s*".join(map(re.escape, text.split(GAP)))
    return re.compile(pattern.replace('"', "[\"']") if spelling and not spelling.quotes else pattern)


def _tagged(turn: Turn) -> dict[str, Any] | None:
    """Members such as `<parameter=KEY>VALUE</parameter>`, from a call that has two."""
    text = _call(turn, {KEY: VALUE, OTHER_KEY: OTHER_VALUE})
    if not re.search(f"(?s){KEY}.+{VALUE}.+{OTHER_KEY}.+{OTHER_VALUE}", text):
        return None
    lead = text.partition(KEY)[0].rpartition(NAME)[2]
    join = between(text, VALUE, OTHER_KEY).replace(KEY, "{key}")
    trail = text.partition(OTHER_VALUE)[2].replace(OTHER_KEY, "{key}")
    middle = between(text, KEY, VALUE)
    quote, unquote = _around_strings(turn, middle, join)
    middle, join, trail = middle.removesuffix(quote), join.removeprefix(unquote), trail.removeprefix(unquote)
    ending = common_prefix(join, trail)
    before_key = common_suffix(lead, join.removeprefix(ending))
    closer = ending.strip()
    if not closer:
        return None

    padding = "\n" if middle.endswith("\n") and ending.startswith("\n") else ""
    fields = {"before_key": before_key.lstrip(), **_by_kind(turn, middle, closer.replace("{key}", KEY))}
    fields |= {"after_value": closer, "separator": join.removeprefix(ending).removesuffix(before_key).strip()}
    fields = {name: value for name, value in (fields | {"padding": padding}).items() if value}
    if quote:
        return fields | {"quotes": () if quote == '"' else ((quote, unquote),)}
    # A template may quote only the strings that need it.
    quoted = between(_call(turn, {KEY: _NEEDS_QUOTES}), KEY + middle, ending.replace("{key}", KEY))
    quote, found, unquote = quoted.partition(_NEEDS_QUOTES)
    return fields | ({"quotes": (("", ""), (quote, unquote))} if found and quote else {})


def _around_strings(turn: Turn, middle: str, join: str) -> tuple[str, str]:
    """What stands around every string and around no number. `middle` and `join` are before and after one."""
    text = _call(turn, {KEY: _NUMBER, OTHER_KEY: OTHER_VALUE})
    if middle.endswith('"') and join.startswith('"') and f'"{_NUMBER}' not in text:
        return '"', '"'
    before, after = between(text, KEY, str(_NUMBER)), between(text, str(_NUMBER), OTHER_KEY)
    quote, unquote = middle.removeprefix(before), join.removesuffix(after.replace(KEY, "{key}"))
    is_quoted = quote.strip() and unquote.strip() and quote != middle and unquote != join
    return (quote, unquote) if is_quoted else ("", "")


def _by_kind(turn: Turn, string_middle: str, closer: str) -> dict[str, Any]:
    """What stands between a key and a value of each kind, and whether values are JSON or Python."""
    middles, values = {"string": string_middle}, ""
    for kind, (value, pattern) in _SAMPLES.items():
        found = re.search(rf"(?s){KEY}(.*?)({pattern})\s*{re.escape(closer)}", _call(turn, {KEY: value}))
        # A template may leave out a member that is null.
        middles[kind] = found[1] if found else middles.get("number", string_middle)
        values += found[2] if found else ""
    after_key = common_prefix(*middles.values()).partition("\n")[0].rstrip()
    rests = tuple(re.sub(r"\n\s*", GAP, middles[kind].removeprefix(after_key).rstrip("\n")) for kind in KINDS)
    return {
        "after_key": after_key,
        "before_value": rests[0] if len(set(rests)) == 1 else rests,
        "values": "python" if "'" in values else None,
        "python_keywords": "True" in values or "None" in values,
    }
