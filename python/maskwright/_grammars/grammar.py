"""`Grammar`, the public face of a graph of nodes."""

import os
from collections.abc import Mapping
from types import FunctionType
from typing import Any, Literal, Self

from .._errors import FormatError, GrammarError, reworded
from .._limits import Limits, checked_limits
from .._native import Grammar as NativeGrammar
from . import graph, nodes, stored
from .files import notation_of, source_of
from .json_schema import schema_node
from .lark import Indenter, Lark, Lexer, indentation_of
from .lark_imports import files_beside, imports_of
from .schema_text import warn_if_schema
from .structural_tag import tag_node


class GrammarWarning(UserWarning):
    """Something in a grammar that is allowed but probably not meant. `str()` gives its place and the fix."""

    __module__ = "maskwright"


class Grammar:
    """A set of texts. It is immutable and independent of any vocabulary, and threads can share it.

    `a + b` is a sequence and `a | b` a choice, in which a `str` stands for itself.
    """

    __module__ = "maskwright"
    __slots__ = ("_node",)

    _node: nodes.Node

    def __init__(self) -> None:
        raise TypeError("make a grammar with Grammar.json_schema, .regex, .gbnf, .ebnf, .lark or .from_file")

    @classmethod
    def regex(cls, pattern: str, *, limits: Limits | None = None) -> Self:
        """The texts that `re.fullmatch(pattern, text)` matches."""
        return cls._compiling(nodes.Regex(pattern, limits=checked_limits(limits)))

    @classmethod
    def gbnf(cls, text: str, *, limits: Limits | None = None) -> Self:
        """The texts of the rule `root`, in llama.cpp's notation."""
        return cls._compiling(nodes.Gbnf(text, limits=checked_limits(limits)))

    @classmethod
    def ebnf(cls, text: str, *, limits: Limits | None = None) -> Self:
        """The texts of the rule `root`, in XGrammar's notation, which clients of vLLM and SGLang send.

        >>> mw.Grammar.ebnf('root ::= Regex("[0-9]+") ("," root)?').matches("1,23")
        True
        """
        return cls._compiling(nodes.Ebnf(text, limits=checked_limits(limits)))

    @classmethod
    def lark(
        cls,
        text: str,
        start: str = "start",
        *,
        lexer: Lexer = "dynamic_complete",
        indenter: Indenter | None = None,
        imports: Mapping[str, str] | None = None,
        limits: Limits | None = None,
    ) -> Self:
        """The texts of the rule `start`, in Lark's notation, which may have llguidance's extensions.

        Args:
            text: The grammar.
            start: The rule whose texts are the grammar's.
            lexer: `"basic"` and `"contextual"` give the language of `Lark(text, parser="lalr", lexer=lexer)`.
                The default has no lexer: a terminal may end wherever it matches.
            indenter: A `lark.indenter.Indenter`, or any object with its six settings. Without one, a grammar
                that declares `_INDENT` and `_DEDENT` is indented as Python is.
            imports: The texts of the files that `%import` names, by paths such as `"shapes.lark"`.
                `from_file` reads them from the grammar's folder.
            limits: In place of the default limits.

        Examples:
            >>> source = 'start: "let" /[a-z]+/ \\n %ignore " "'
            >>> mw.Grammar.lark(source).matches("letx")
            True
            >>> mw.Grammar.lark(source, lexer="basic").matches("letx")
            False
        """
        node = Lark(
            text,
            start,
            lexer=lexer,
            indentation=indentation_of(indenter),
            imports=imports_of(checked_text(text, "the grammar"), imports),
            limits=checked_limits(limits),
        )
        return cls._compiling(node)

    @classmethod
    def json_schema(
        cls,
        schema: Any,
        *,
        key_order: Literal["declared", "relaxed", "any"] = "declared",
        whitespace: Literal["flexible", "compact", "spaced"] = "flexible",
        escapes: Literal["any", "needed"] = "any",
        extra_keys: bool | None = None,
        bounded: bool | None = None,
        documents: Mapping[str, Any] | None = None,
        limits: Limits | None = None,
    ) -> Self:
        """The JSON texts that satisfy `schema`.

        >>> grammar = mw.Grammar.json_schema({"type": "number", "minimum": 0})
        >>> grammar.matches("1e-05"), grammar.matches("-1")
        (True, False)

        Args:
            schema: JSON text, a dict, a bool, a Pydantic model or another type.
            key_order: `"declared"` keeps the order of `properties`. `"relaxed"` keeps it for the required
                keys, and lets each other key come anywhere. `"any"` takes every order.
            whitespace: `"flexible"` takes any usual layout, `"compact"` no whitespace, and `"spaced"` one
                space after each comma and colon.
            escapes: `"needed"` lets a string escape only quotes, backslashes and control characters.
            extra_keys: `False`, the default for types, closes each object that lists `properties` and says
                nothing of other keys.
            bounded: `True`, the default for types, keeps numbers and nesting to what Python's parsers can
                hold, and makes a bound hold for a number once it is rounded to a float.
            documents: The other schemas that `$ref` may name, by URI.
            limits: In place of the default limits.
        """
        node = schema_node(
            schema,
            key_order=key_order,
            whitespace=whitespace,
            escapes=escapes,
            extra_keys=extra_keys,
            bounded=bounded,
            documents=documents,
            limits=limits,
        )
        return cls._compiling(node)

    @classmethod
    def structural_tag(
        cls,
        tag: str | Mapping[str, Any],
        *,
        key_order: Literal["declared", "relaxed", "any"] | None = None,
        whitespace: Literal["flexible", "compact", "spaced"] = "flexible",
        escapes: Literal["any", "needed"] = "any",
        extra_keys: bool = False,
        limits: Limits | None = None,
    ) -> Self:
        """The replies that a structural tag describes, as vLLM and SGLang send one for tool calls.

        >>> call = {"begin": "<f=sqrt>", "schema": {"type": "number"}, "end": "</f>"}
        >>> grammar = mw.Grammar.structural_tag({"structures": [call], "triggers": ["<f="]})
        >>> grammar.matches("Let me see. <f=sqrt>2</f>"), grammar.matches("<f=sqrt>two</f>")
        (True, False)

        Args:
            tag: A dict or JSON text, with a `format` or with the older `structures`.
            key_order: As in `json_schema`, in place of what each schema's `any_order` says.
            whitespace: As in `json_schema`.
            escapes: As in `json_schema`.
            extra_keys: Whether an object that lists `properties`, and says nothing of other keys, takes them.
            limits: In place of the default limits.
        """
        node = tag_node(
            tag,
            key_order=key_order,
            whitespace=whitespace,
            escapes=escapes,
            extra_keys=extra_keys,
            limits=limits,
        )
        return cls._compiling(node)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], *, limits: Limits | None = None, **options: Any) -> Self:
        """Reads a `.gbnf`, an `.ebnf` or a `.lark` file, or a JSON Schema in `.json`, `.yaml` or `.yml`.

        `options` are keywords of that notation's constructor, such as `lexer="contextual"`.
        """
        notation = notation_of(path)
        with open(path, "rb") as file:
            content = file.read()
        try:
            text = source_of(path, content)
            if notation == "lark":
                options["imports"] = {**files_beside(path, text), **(options.get("imports") or {})}
            grammar: Self = getattr(cls, notation)(text, limits=limits, **options)
        except GrammarError as error:
            raise reworded(error, f"{os.fspath(path)}: {error}") from None
        return grammar

    @classmethod
    def _compiling(cls, node: nodes.Node) -> Self:
        """Compiles at once, so that an error comes from the call that made the grammar."""
        graph.compiled(node)
        grammar = cls.__new__(cls)
        grammar._node = node
        return grammar

    @property
    def _native(self) -> NativeGrammar:
        return graph.compiled(self._node)

    @property
    def limits(self) -> Limits:
        """The limits that it was made with. A composition has the highest that its parts were given."""
        return graph.limits_of(self._node, graph.flatten(self._node))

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
        return _join(nodes.Sequence, self, other)

    def __radd__(self, other: str) -> "Grammar":
        return _join(nodes.Sequence, other, self)

    def __or__(self, other: "Grammar | str") -> "Grammar":
        return _join(nodes.Choice, self, other)

    def __ror__(self, other: str) -> "Grammar":
        return _join(nodes.Choice, other, self)

    def __repr__(self) -> str:
        kind, subject = self._node.kind, next(iter(self._node.own_fields().values()), None)
        has_subject = isinstance(subject, str) and not isinstance(self._node, nodes.Text)
        return f"<Grammar {kind} {str(subject)[:60]!r}>" if has_subject else f"<Grammar {kind}>"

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
        return stored.store(self._node)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._node = stored.restore(state)


def grammar_of(node: nodes.Node) -> Grammar:
    """The grammar of `node`, which is compiled when it is first used."""
    grammar = Grammar.__new__(Grammar)
    grammar._node = node
    return grammar


def checked_grammar_of(node: nodes.Node) -> Grammar:
    """Raises any error now, from the call that made it. A part seldom runs alone, so nothing is kept."""
    graph.compile_node(node)
    return grammar_of(node)


def as_grammar(part: Grammar | str) -> Grammar:
    """`part` itself, or the grammar of exactly its text."""
    warn_if_schema(part)
    return part if isinstance(part, Grammar) else grammar_of(node_of(part))


def node_of(part: Grammar | str) -> nodes.Node:
    """The node of a grammar, or of exactly a text."""
    if isinstance(part, Grammar):
        return part._node
    if isinstance(part, str):
        return nodes.Literal(checked_text(part, "a part"))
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


def _join(combinator: type[nodes.Node], left: Grammar | str, right: Grammar | str) -> Grammar:
    if not all(isinstance(side, Grammar | str | FunctionType) for side in (left, right)):
        return NotImplemented  # type: ignore[no-any-return]
    warn_if_schema(left)
    warn_if_schema(right)
    return grammar_of(combinator(parts=(node_of(left), node_of(right))))
