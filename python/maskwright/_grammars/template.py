"""Text with holes."""

import string
from typing import Any

from .._errors import GrammarError
from .grammar import Grammar, checked_text, grammar_of, node_of
from .nodes import Sequence

_BRACES = 'a hole is a name in braces, as in "{age}", and a brace that is text is doubled, as in "{{"'


def template(text: str, /, **holes: Any) -> Grammar:
    """`text` with each `{name}` filled by the grammar of that name, in the syntax of `str.format`.

    A value that is no grammar is formatted, and stands for itself.
    """
    formatter = string.Formatter()
    try:
        pieces = list(formatter.parse(checked_text(text, "the template")))
    except ValueError as error:
        raise GrammarError(f"the template cannot be read ({error}); {_BRACES}") from None
    parts = []
    for literal, name, spec, conversion in pieces:
        parts.append(node_of(literal))
        if name is None:
            continue
        if name not in holes:
            advice = f"pass {name}=..." if name.isidentifier() else _BRACES
            raise GrammarError(f"the template has nothing for the hole {{{name}}}; {advice}")
        value = holes[name]
        if not (isinstance(value, Grammar) or callable(value)):
            value = format(formatter.convert_field(value, conversion), spec or "")
        elif spec or conversion:
            raise GrammarError(f"the hole {{{name}}} holds a grammar, so it takes no format")
        parts.append(node_of(value))
    if unused := sorted(holes.keys() - {piece[1] for piece in pieces}):
        raise GrammarError(f"the template has no hole {{{unused[0]}}}")
    return grammar_of(Sequence(parts=tuple(parts)))
