"""Grammars in each notation."""

import os
from typing import Any, Self

from . import _native
from ._errors import GrammarError
from ._grammar_files import notation_of, read_text

_PICKLE_FORMAT = 1


class GrammarWarning(UserWarning):
    """Something in a grammar that is allowed but probably not meant. `str()` gives its place and the fix."""

    __module__ = "maskwright"


class Grammar:
    """A set of texts. It is immutable and independent of any vocabulary, and threads can share it."""

    __module__ = "maskwright"
    __slots__ = ("_arguments", "_native", "_notation")

    _notation: str
    _arguments: tuple[Any, ...]
    _native: _native.Grammar

    def __init__(self) -> None:
        raise TypeError("make a grammar with Grammar.json_schema, .regex, .gbnf, .lark or .from_file")

    @classmethod
    def regex(cls, pattern: str) -> Self:
        """The texts that `re.fullmatch(pattern, text)` matches."""
        return cls._compile("regex", pattern)

    @classmethod
    def gbnf(cls, text: str) -> Self:
        """The texts of the rule `root`, in llama.cpp's notation."""
        return cls._compile("gbnf", text)

    @classmethod
    def lark(cls, text: str, start: str = "start") -> Self:
        """The texts of the rule `start`, in Lark's notation."""
        return cls._compile("lark", text, start)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a `.gbnf`, a `.lark` or a `.json` (JSON Schema) file."""
        constructor = getattr(cls, notation_of(path))
        with open(path, "rb") as file:
            content = file.read()
        try:
            grammar: Self = constructor(read_text(content))
        except GrammarError as error:
            raise GrammarError(f"{os.fspath(path)}: {error}") from None
        return grammar

    @classmethod
    def _compile(cls, notation: str, *arguments: Any) -> Self:
        """`notation` names a native constructor. The arguments are plain data, and are what is pickled."""
        grammar = cls.__new__(cls)
        grammar._load(notation, arguments)
        return grammar

    def _load(self, notation: str, arguments: tuple[Any, ...]) -> None:
        self._notation, self._arguments = notation, arguments
        try:
            self._native = getattr(_native.Grammar, notation)(*arguments)
        except UnicodeEncodeError as error:
            raise GrammarError(f"the grammar has a lone surrogate at index {error.start}") from None

    def matches(self, text: str) -> bool:
        """Whether the whole of `text` is a sentence of the grammar."""
        try:
            return self._native.matches(text)
        except UnicodeEncodeError:
            return False

    @property
    def warnings(self) -> list[GrammarWarning]:
        """What in the source is probably not meant."""
        return [GrammarWarning(message) for message in self._native.warnings]

    def __repr__(self) -> str:
        return f"<Grammar {self._notation} {self._arguments[0][:60]!r}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"format": _PICKLE_FORMAT, "notation": self._notation, "arguments": self._arguments}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] != _PICKLE_FORMAT:
            raise GrammarError(
                f"the grammar was pickled in format {state['format']}, and this version of maskwright "
                f"reads format {_PICKLE_FORMAT}"
            )
        self._load(state["notation"], state["arguments"])
