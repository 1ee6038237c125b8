"""Grammars: those in each notation, and the nodes that compose them."""

import os
from collections.abc import Iterator, Mapping
from types import FunctionType
from typing import Any, Literal, Self

from . import _graph
from ._errors import FormatError, GrammarError
from ._grammar_files import notation_of, read_text
from ._native import Grammar as NativeGrammar
from ._pickling import check_format, dumps_or_none, loads_or_none
from ._schema import is_python_type, schema_text

_PICKLE_FORMAT = 1


class GrammarWarning(UserWarning):
    """Something in a grammar that is allowed but probably not meant. `str()` gives its place and the fix."""

    __module__ = "maskwright"


class Grammar:
    """A set of texts. It is immutable and independent of any vocabulary, and threads can share it.

    `a + b` is a sequence and `a | b` a choice, in which a `str` stands for itself.
    """

    __module__ = "maskwright"
    __slots__ = ("_arguments", "_compiled", "_kind", "_parts", "_tools", "_type")

    # A notation or a combinator, with its arguments as plain data.
    _kind: str
    _arguments: tuple[Any, ...]
    _parts: tuple["Grammar", ...]
    _compiled: NativeGrammar | None
    # The Python type that a JSON Schema was made from, and the tools of a `gen`.
    _type: Any
    _tools: tuple[Any, ...]

    def __init__(self) -> None:
        raise TypeError("make a grammar with Grammar.json_schema, .regex, .gbnf, .lark or .from_file")

    @classmethod
    def regex(cls, pattern: str) -> Self:
        """The texts that `re.fullmatch(pattern, text)` matches."""
        return cls._node("regex", (pattern,))._compile()

    @classmethod
    def gbnf(cls, text: str) -> Self:
        """The texts of the rule `root`, in llama.cpp's notation."""
        return cls._node("gbnf", (text,))._compile()

    @classmethod
    def lark(cls, text: str, start: str = "start") -> Self:
        """The texts of the rule `start`, in Lark's notation."""
        return cls._node("lark", (text, start))._compile()

    @classmethod
    def json_schema(
        cls,
        schema: Any,
        *,
        key_order: Literal["declared", "any"] = "declared",
        whitespace: Literal["flexible", "compact", "spaced"] = "flexible",
        extra_keys: bool | None = None,
        documents: Mapping[str, Any] | None = None,
    ) -> Self:
        """The JSON texts that satisfy `schema`: JSON text, a dict, a bool, a Pydantic model or another type.

        `extra_keys=False`, the default for types, closes each object that lists `properties` and says nothing
        of other keys. `documents` maps URIs to the other schemas that `$ref` may name.
        """
        return cls._schema_node(
            schema, key_order=key_order, whitespace=whitespace, extra_keys=extra_keys, documents=documents
        )._compile()

    @classmethod
    def _schema_node(
        cls,
        schema: Any,
        *,
        key_order: str = "declared",
        whitespace: str = "flexible",
        extra_keys: bool | None = None,
        documents: Mapping[str, Any] | None = None,
    ) -> Self:
        if extra_keys not in (None, True, False):
            raise TypeError(f"extra_keys must be True, False or None, not {extra_keys!r}")
        is_type = is_python_type(schema)
        others = tuple((uri, schema_text(other)) for uri, other in documents.items()) if documents else ()
        is_open = not is_type if extra_keys is None else bool(extra_keys)
        grammar = cls._node("json_schema", (schema_text(schema), key_order, whitespace, is_open, others))
        if is_type:
            grammar._type = schema
        return grammar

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
    def _node(cls, kind: str, arguments: tuple[Any, ...], parts: tuple["Grammar", ...] = ()) -> Self:
        """A grammar that is compiled when first used. The arguments are plain data, which is pickled."""
        grammar = cls.__new__(cls)
        grammar._fill(kind, arguments, parts)
        return grammar

    def _fill(self, kind: str, arguments: tuple[Any, ...], parts: tuple["Grammar", ...]) -> None:
        self._kind, self._arguments, self._parts = kind, arguments, parts
        self._compiled, self._type, self._tools = None, None, ()

    def _compile(self) -> Self:
        self._compiled = _graph.compile_grammar(self)
        return self

    def _checked(self) -> Self:
        """Raises any error now, from the call that made it. A part seldom runs alone, so nothing is kept."""
        _graph.compile_grammar(self)
        return self

    @property
    def _native(self) -> NativeGrammar:
        # Threads that race each compile it, to the same effect.
        if self._compiled is None:
            self._compiled = _graph.compile_grammar(self)
        return self._compiled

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

    def __add__(self, other: "Grammar | str") -> "Grammar":
        return _join("sequence", self, other)

    def __radd__(self, other: str) -> "Grammar":
        return _join("sequence", other, self)

    def __or__(self, other: "Grammar | str") -> "Grammar":
        return _join("choice", self, other)

    def __ror__(self, other: str) -> "Grammar":
        return _join("choice", other, self)

    def _sequence(self) -> Iterator["Grammar"]:
        """The parts that `+` has joined into this grammar, in order."""
        unvisited = [self]
        while unvisited:
            part = unvisited.pop()
            if part._kind == "sequence":
                unvisited.extend(reversed(part._parts))
            else:
                yield part

    def __repr__(self) -> str:
        subject = next((argument for argument in self._arguments if isinstance(argument, str)), None)
        return f"<Grammar {self._kind}>" if subject is None else f"<Grammar {self._kind} {subject[:60]!r}>"

    def __format__(self, format_spec: str) -> str:
        raise FormatError(
            "a grammar cannot go inside an f-string, where it would turn into plain text; write "
            'template("Age: {age}", age=grammar) or "Age: " + grammar, or use !r to show it'
        )

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        table = _graph.flatten(self)
        return {
            "format": _PICKLE_FORMAT,
            "parts": [(part._kind, part._arguments, inner) for part, inner in table],
            "types": {
                index: dumps_or_none(part._type)
                for index, (part, _) in enumerate(table)
                if part._type is not None
            },
            "tools": {index: part._tools for index, (part, _) in enumerate(table) if part._tools},
            "whole": _graph.index_of(self, table),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(state, _PICKLE_FORMAT, "grammar", GrammarError)
        parts = [Grammar.__new__(Grammar) for _ in state["parts"]]
        parts[state["whole"]] = self
        for index, (kind, arguments, inner) in enumerate(state["parts"]):
            parts[index]._fill(kind, arguments, tuple(parts[place] for place in inner))
        for index, pickled in state["types"].items():
            parts[index]._type = loads_or_none(pickled)
        for index, tools in state["tools"].items():
            parts[index]._tools = tools


def as_grammar(part: Grammar | str) -> Grammar:
    """`part` itself, or the grammar of exactly its text."""
    if isinstance(part, Grammar):
        return part
    if isinstance(part, str):
        return Grammar._node("literal", (checked_text(part, "a part"),))
    advice = (
        f"; call it, as in {getattr(part, '__name__', 'rule')}()" if isinstance(part, FunctionType) else ""
    )
    raise TypeError(f"a part must be a Grammar or a str, not {type(part).__name__}{advice}")


def checked_text(text: str, what: str) -> str:
    """`text` as a plain `str` that UTF-8 can write."""
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a str, not {type(text).__name__}")
    try:
        return text.encode().decode()
    except UnicodeEncodeError as error:
        raise GrammarError(f"{what} has a lone surrogate at index {error.start}") from None


def _join(kind: str, left: Grammar | str, right: Grammar | str) -> Grammar:
    if not all(isinstance(side, Grammar | str | FunctionType) for side in (left, right)):
        return NotImplemented  # type: ignore[no-any-return]
    return Grammar._node(kind, (), (as_grammar(left), as_grammar(right)))
