"""A graph of nodes as a flat table, which is what is compiled and what is pickled."""

from collections.abc import Iterator

from .. import _native
from .._errors import GrammarError
from .._limits import Limits, highest
from .nodes import Node, Rule, Sequence

Table = list[tuple[Node, tuple[int, ...]]]


def flatten(whole: Node) -> Table:
    """Each node once, with the indices of those that it holds. They come before it, unless it is a rule."""
    indices: dict[Node, int] = {}
    # A rule's body may hold the nodes that wait for the rule, so it is a root of its own.
    roots = [whole]
    while roots:
        # The nodes that are being gone through, each with the rest of its parts.
        path: list[tuple[Node | None, Iterator[Node]]] = [(None, iter([roots.pop()]))]
        while path:
            holder, rest = path[-1]
            for node in rest:
                if node in indices:
                    continue
                if isinstance(node, Rule):
                    if not node.parts:
                        raise GrammarError(f"the rule {node.name}() is used inside its own definition")
                    roots += node.parts
                elif node.parts:
                    path.append((node, iter(node.parts)))
                    break
                indices[node] = len(indices)
            else:
                path.pop()
                if holder is not None:
                    indices[holder] = len(indices)
    return [(node, tuple(map(indices.__getitem__, node.parts))) for node in indices]


def index_of(wanted: Node, table: Table) -> int:
    return next(index for index, (node, _) in enumerate(table) if node is wanted)


def limits_of(whole: Node, table: Table) -> Limits:
    """A composition is compiled as one, so it has the highest of the limits that its parts were given."""
    given = [node.limits for node, _ in table if node.limits is not None]
    return highest(given) if given else whole.default_limits


def compile_node(whole: Node) -> _native.Grammar:
    """Each notation in a composition is read again from its source."""
    if whole.parts or isinstance(whole, Rule):
        table = flatten(whole)
        table.append((Sequence(), (index_of(whole, table),)))
        limits = limits_of(whole, table)
    else:
        table, limits = [(whole, ())], whole.limits or whole.default_limits
    try:
        return _native.Grammar(table, limits)
    except UnicodeEncodeError as error:
        raise GrammarError(f"the grammar has a lone surrogate at index {error.start}") from None


def compiled(node: Node) -> _native.Grammar:
    # Threads that race each compile it, to the same effect.
    native: _native.Grammar = node.compiled or compile_node(node)
    node.compiled = native
    return native
