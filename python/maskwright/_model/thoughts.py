"""Keeps a long thought from leaving its answer only the shortest text of the grammar."""

import dataclasses

from .._grammars import nodes
from .._grammars.grammar import Grammar, grammar_of, node_of
from .options import Options

# The answer is kept half of the budget, but a large budget is mostly meant for the thought.
_MAX_RESERVE = 1024


def with_room_for_the_answer(grammar: Grammar, options: Options) -> Grammar:
    """Gives a `reserve` to each `reasoning` among the top-level parts that has none."""
    if options.on_budget == "raise":
        # Nothing is steered then, and a reserve would only refuse a long thought whose answer fits.
        return grammar
    return grammar_of(_reserving(node_of(grammar), min(options.budget // 2, _MAX_RESERVE)))


def _reserving(node: nodes.Node, reserve: int) -> nodes.Node:
    """A node that holds no thought stays the same one, which may be compiled already."""
    if isinstance(node, nodes.Text) and node.markers and node.name is None and node.reserve is None:
        return dataclasses.replace(node, reserve=reserve)
    if not isinstance(node, nodes.Sequence | nodes.Capture):
        return node
    parts = tuple(nodes.joined(node)) if isinstance(node, nodes.Sequence) else node.parts
    changed = tuple(_reserving(part, reserve) for part in parts)
    return node if changed == parts else dataclasses.replace(node, parts=changed)
