"""Where a text leaves a grammar, and what could have come there."""

import itertools
import unicodedata
from collections.abc import Iterator

from .._grammars.grammar import Grammar
from .._native import Matcher
from .byte_level import BYTES, END, allowed_bytes
from .terminal import visible

# Characters shown on each side of the place, and of a continuation that the grammar forces.
_CONTEXT = 40
_LISTED_BEYOND_ASCII = 12


def explain(grammar: Grammar, text: str) -> str:
    matcher = Matcher(grammar, BYTES)
    encoded = text.encode()
    read = encoded[: matcher.validate(encoded)].decode(errors="ignore")
    for byte in read.encode():
        matcher.accept(byte)
    before, after = read.rpartition("\n")[2], text[len(read) :]
    line, column = read.count("\n") + 1, len(before) + 1
    fault = f"leaves the grammar with {after[0]!r}" if after else "ends too early"
    shown = ("..." if len(before) > _CONTEXT else "") + visible(before[-_CONTEXT:])
    rest = visible(after.partition("\n")[0][:_CONTEXT])
    return (
        f"line {line}, column {column}: the text {fault}\n"
        f"  {shown}{rest}\n"
        f"  {' ' * _width(shown)}^\n"
        f"expected {_expected(matcher)}"
    )


def _width(text: str) -> int:
    spacing = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in spacing)


def _expected(matcher: Matcher) -> str:
    characters = list(itertools.islice(_next_characters(matcher), 128 + _LISTED_BEYOND_ASCII + 1))
    has_many = sum(not each.isascii() for each in characters) > _LISTED_BEYOND_ASCII
    codes = [ord(each) for each in characters if each.isascii() or not has_many]
    options = []
    for _, group in itertools.groupby(enumerate(codes), lambda pair: pair[1] - pair[0]):
        run = [chr(code) for _, code in group]
        if len(run) > 3:
            options.append(f"{run[0]!r} to {run[-1]!r}")
        else:
            options += [repr(_with_forced(matcher, each)) for each in run]
    if has_many:
        options.append("one of many characters beyond ASCII")
    if matcher.can_end:
        options.append("the end of the text")
    return " or ".join(filter(None, [", ".join(options[:-1]), *options[-1:]])) or "a special token"


def _next_characters(matcher: Matcher, begun: bytes = b"") -> Iterator[str]:
    """In the order of their code points."""
    for byte in allowed_bytes(matcher):
        if byte == END:
            continue
        spelling = begun + bytes([byte])
        if character := spelling.decode(errors="ignore"):
            yield character
        elif len(spelling) < 4:
            ahead = matcher.fork()
            ahead.accept(byte)
            yield from _next_characters(ahead, spelling)


def _with_forced(matcher: Matcher, character: str) -> str:
    """`character`, and what must follow it."""
    ahead, text = matcher.fork(), ""
    following = [character]
    while len(following) == 1 and len(text) < _CONTEXT:
        text += following[0]
        for byte in following[0].encode():
            ahead.accept(byte)
        following = [] if ahead.can_end else list(itertools.islice(_next_characters(ahead), 2))
    return text
