"""Compares renderings in whole tags and words, so that no control token is cut in two."""

import re
from collections.abc import Iterable

from ..syntax import TAG

_ATOM = re.compile(
    rf"{TAG.pattern}|\[/[A-Z_]+\]|</?\{{name\}}>|\{{(?:name|id|key|arguments)\}}|\w+|.", re.DOTALL
)


def atoms(text: str) -> list[str]:
    return _ATOM.findall(text)


def common_prefix(*texts: str) -> str:
    return "".join(_common(map(atoms, texts)))


def common_suffix(*texts: str) -> str:
    return "".join(_common(atoms(text)[::-1] for text in texts)[::-1])


def _common(rows: Iterable[list[str]]) -> list[str]:
    shared = []
    for first, *others in zip(*rows, strict=False):
        if any(other != first for other in others):
            break
        shared.append(first)
    return shared


def with_counter_as_id(first: str, second: str) -> tuple[str, str]:
    """Two texts that end alike but for a number, with `{id}` in the place of that number."""
    left, right = atoms(first), atoms(second)
    for index in range(-1, -min(len(left), len(right)) - 1, -1):
        if left[index] != right[index]:
            if left[index].isdigit() and right[index].isdigit():
                left[index] = right[index] = "{id}"
            break
    return "".join(left), "".join(right)


def between(text: str, start: str, end: str) -> str:
    """What stands between the first `start` and the next `end`."""
    return text.partition(start)[2].partition(end)[0]
