"""What a `Grammar` is made of: a graph of nodes, with a class for each notation and combinator.

The core reads a node's `kind` and its fields by name, and a pickle stores them by name. So a field keeps its
name for good, and a new one needs a default that means what older pickles meant.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar, dataclass_transform

from .._limits import Limits, default_limits

CLASSES: dict[str, type["Node"]] = {}
"""Each class of node, by its kind."""


@dataclass_transform(eq_default=False, field_specifiers=(dataclasses.field,))
@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class Node:
    """Nodes compare by identity. None changes once it is made, but for a rule, which gets its body later."""

    kind: ClassVar[str]

    parts: tuple["Node", ...] = ()
    # The caller's `limits=`. Where no node of a grammar has any, the default of its making holds.
    limits: Limits | None = None
    default_limits: Limits = dataclasses.field(default_factory=default_limits, init=False)
    # The native grammar, once this node has been used as a whole.
    compiled: Any = dataclasses.field(default=None, init=False)

    def __init_subclass__(cls, *, kind: str) -> None:
        cls.kind = kind
        CLASSES[kind] = dataclasses.dataclass(cls, eq=False, repr=False)

    def own_fields(self) -> dict[str, Any]:
        """The fields that its class adds to those of every node."""
        names: tuple[str, ...] = self.__match_args__
        return {name: getattr(self, name) for name in names}


class Regex(Node, kind="regex"):
    pattern: str


class Gbnf(Node, kind="gbnf"):
    text: str


class Ebnf(Node, kind="ebnf"):
    text: str


class Literal(Node, kind="literal"):
    text: str


class Marker(Node, kind="marker"):
    """Text in which the spelling of a control token stands for that token."""

    text: str


class Special(Node, kind="special"):
    token: str | int


class Substring(Node, kind="substring"):
    source: str


class Text(Node, kind="text"):
    """Text that the model writes freely, through its first stop."""

    regex: str | None = None
    without: tuple[str, ...] = ()
    stops: tuple[str, ...] = ()
    stop_regex: str | None = None
    # More stops, in which the spelling of a control token stands for that token.
    markers: tuple[str, ...] = ()
    # Markers that come later, and that the text does not spell.
    reserved: tuple[str, ...] = ()
    max_tokens: int | None = None
    name: str | None = None
    append: bool = False
    # The user's call, for messages.
    place: str = ""
    # How many tokens of a budget it leaves for its stop and all that follows.
    reserve: int | None = None


class Gen(Text, kind="gen"):
    """Free text from which a program drops the stop, and in which it answers the calls of `Tool`s."""

    tools: tuple[Any, ...] = ()


class Sequence(Node, kind="sequence"):
    pass


class Choice(Node, kind="choice"):
    pass


class Repeat(Node, kind="repeat"):
    min: int
    max: int | None


class Capture(Node, kind="capture"):
    name: str
    append: bool = False
    # Whether the texts of this name have control tokens spelled out, in place of left out.
    spelled: bool = False


class Rule(Node, kind="rule"):
    name: str


def joined(node: Node) -> Iterator[Node]:
    """The parts that `+` has joined into `node`, in order."""
    unvisited = [node]
    while unvisited:
        part = unvisited.pop()
        if isinstance(part, Sequence):
            unvisited.extend(reversed(part.parts))
        else:
            yield part


def uncaptured(node: Node) -> Node:
    while isinstance(node, Capture):
        (node,) = node.parts
    return node
