"""Random texts of a grammar, written byte by byte."""

import random
import string
from collections.abc import Iterator

from .._errors import BudgetError, GrammarError
from .._grammars.grammar import Grammar
from .._native import Matcher
from .byte_level import BYTES, END, allowed_bytes

_BUDGETS = [256 << doublings for doublings in range(13)]
_ATTEMPTS = 100
_LETTERS = string.ascii_lowercase.encode()
# Readable texts: mostly small letters, with strings and lists that end soon. Every byte keeps some chance.
_WEIGHTS = {
    **dict.fromkeys(range(END), 0.0002),
    **dict.fromkeys((string.ascii_uppercase + string.punctuation).encode(), 0.05),
    **dict.fromkeys(b" \n", 0.2),
    **dict.fromkeys(b"([{+-*", 0.3),
    **dict.fromkeys(string.digits.encode(), 0.3),
    **dict.fromkeys(_LETTERS, 1.0),
    **dict.fromkeys(b")]};", 0.5),
    **dict.fromkeys(b",", 1.5),
    **dict.fromkeys(b'"', 5.0),
    **dict.fromkeys(b"\\", 0.002),
    END: 2.0,
}
# A letter is this much less likely for each letter just before it, up to the length of a long word.
_FATIGUE, _LONG_WORD = 0.6, 16


def samples(grammar: Grammar, seed: int | None, max_bytes: int | None) -> Iterator[str]:
    start = _start(grammar, _roomy_budget(grammar) if max_bytes is None else max_bytes)
    generator = random.Random(seed)
    while True:
        texts = (_write(start.fork(), generator) for _ in range(_ATTEMPTS))
        # A grammar that names tokens by id takes those ids for bytes here.
        if (text := next(filter(grammar.matches, texts), None)) is None:
            raise GrammarError("the grammar asks for tokens by id, which only a model's vocabulary has")
        yield text


def _start(grammar: Grammar, max_bytes: int) -> Matcher:
    try:
        return Matcher(grammar, BYTES, max_tokens=min(max_bytes + 1, 2**32 - 1))
    except BudgetError:
        raise BudgetError(f"no text of the grammar fits in {max_bytes} bytes; raise --max-bytes") from None


def _roomy_budget(grammar: Grammar) -> int:
    """At least twice what the shortest text needs."""
    for budget in _BUDGETS:
        try:
            _start(grammar, budget // 2)
        except BudgetError:
            continue
        break
    return budget


def _write(matcher: Matcher, generator: random.Random) -> str:
    text = bytearray()
    while True:
        allowed = allowed_bytes(matcher)
        recent = text[-_LONG_WORD:]
        fatigue = _FATIGUE ** (len(recent) - len(recent.rstrip(_LETTERS)))
        weights = [_WEIGHTS[each] * (fatigue if each != END and each in _LETTERS else 1) for each in allowed]
        (byte,) = generator.choices(allowed, weights)
        if byte == END:
            return text.decode(errors="replace")
        matcher.accept(byte)
        text.append(byte)
