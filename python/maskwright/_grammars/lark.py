"""The node of a grammar in Lark's notation."""

from collections.abc import Sequence
from typing import Literal, Protocol

from .nodes import Node

Lexer = Literal["dynamic_complete", "basic", "contextual"]

# The newline, indent and dedent terminals, those that open and that close brackets, and the width of a tab.
Indentation = tuple[str, str, str, tuple[str, ...], tuple[str, ...], int]


class Indenter(Protocol):
    """The settings of a `lark.indenter.Indenter`."""

    @property
    def NL_type(self) -> str: ...
    @property
    def INDENT_type(self) -> str: ...
    @property
    def DEDENT_type(self) -> str: ...
    @property
    def OPEN_PAREN_types(self) -> Sequence[str]: ...
    @property
    def CLOSE_PAREN_types(self) -> Sequence[str]: ...
    @property
    def tab_len(self) -> int: ...


class Lark(Node, kind="lark"):
    text: str
    start: str = "start"
    # The path and the text of each file that it imports.
    imports: tuple[tuple[str, str], ...] = ()
    lexer: str = "dynamic_complete"
    indentation: Indentation | None = None


def indentation_of(indenter: Indenter | None) -> Indentation | None:
    """The indenter's settings as plain data, which a pickle can hold."""
    if indenter is None:
        return None
    try:
        brackets = tuple(indenter.OPEN_PAREN_types), tuple(indenter.CLOSE_PAREN_types)
        return indenter.NL_type, indenter.INDENT_type, indenter.DEDENT_type, *brackets, indenter.tab_len
    except AttributeError as error:
        raise TypeError(f"indenter must have the attributes of a lark.indenter.Indenter: {error}") from None
