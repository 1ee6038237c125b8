"""The graph of a composed grammar as a flat table, which is what is compiled and what is pickled."""

from typing import TYPE_CHECKING

from . import _native
from ._errors import GrammarError

if TYPE_CHECKING:
    from ._grammar import Grammar

Table = list[tuple["Grammar", tuple[int, ...]]]

# Every other kind is a notation, and names a constructor of `Recipe`.
_LEAVES = ("gen", "literal", "marker", "special", "substring", "text")
_COMBINATORS = frozenset((*_LEAVES, "capture", "choice", "repeat", "rule", "sequence"))


def flatten(whole: "Grammar") -> Table:
    """Each part once, with the indices of those that it holds. They come before it, unless it is a rule."""
    indices: dict[Grammar, int] = {}
    # A rule's body may hold the parts that wait for the rule, so it is a root of its own.
    roots = [whole]
    while roots:
        unvisited = [roots.pop()]
        while unvisited:
            part = unvisited.pop()
            missing = [inner for inner in part._parts if inner not in indices]
            if part._kind == "rule":
                if not part._parts:
                    raise GrammarError(f"the rule {part._arguments[0]}() is used inside its own definition")
                roots += missing if part not in indices else []
            elif missing:
                unvisited += [part, *reversed(missing)]
                continue
            indices.setdefault(part, len(indices))
    return [(part, tuple(map(indices.__getitem__, part._parts))) for part in indices]


def index_of(wanted: "Grammar", table: Table) -> int:
    return next(index for index, (part, _) in enumerate(table) if part is wanted)


def compile_grammar(whole: "Grammar") -> _native.Grammar:
    """A composition is compiled as one, with each notation in it read again from its source."""
    if whole._kind not in _COMBINATORS:
        return _native.Grammar(_recipe_of_notation(whole))
    table = flatten(whole)
    entries = [
        (part._kind, part._arguments, inner)
        if part._kind in _COMBINATORS
        else ("notation", (_recipe_of_notation(part),), ())
        for part, inner in table
    ]
    return _native.Grammar(_native.Recipe.composed([*entries, ("sequence", (), (index_of(whole, table),))]))


def _recipe_of_notation(part: "Grammar") -> _native.Recipe:
    try:
        recipe: _native.Recipe = getattr(_native.Recipe, part._kind)(*part._arguments)
    except UnicodeEncodeError as error:
        raise GrammarError(f"the grammar has a lone surrogate at index {error.start}") from None
    return recipe
