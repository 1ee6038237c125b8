"""The format in which a chat template writes calls."""

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any

from ..._errors import GrammarError
from ..families import FORMATS
from ..syntax import Syntax, tags
from .check import check
from .frames import find_syntax
from .probes import NAMED_ID, UNKNOWN_EOS, Template
from .turn import NoCallsError, Turn

# The shapes in which a template may want a call: see `Template`.
_SHAPES: list[dict[str, Any]] = [{}, {"takes_text": True}, {"id_shape": NAMED_ID}]
# Models of these families also write calls in ways that their templates never show: gpt-oss puts the channel
# first, Llama adds <|python_tag|>, and Mistral leaves out the ids.
_WIDER_THAN_THEIR_TEMPLATES = ("harmony", "llama3", "mistral", "mistral-v11")


def from_chat_template(
    source: str, variables: Mapping[str, Any], thought_markers: tuple[str, str] | None = None
) -> Syntax:
    """`thought_markers` serve a template that renders no thoughts."""
    errors = []
    for shape in _SHAPES:
        try:
            turn = Turn(Template(source, variables, **shape), thought_markers)
            syntax = find_syntax(turn)
            check(syntax, turn)
            return _widened(syntax, turn)
        except GrammarError as error:
            errors.append(error)
    if causes := [each for each in errors if not isinstance(each, NoCallsError)]:
        raise GrammarError(f"no format can be derived from the chat template: {causes[0]}")
    raise GrammarError(str(errors[0]))


def _widened(syntax: Syntax, turn: Turn) -> Syntax:
    """With a known family's other spellings, if the template writes its first call as that family does."""
    opening = syntax.begin[0] + syntax.call[0].partition("{arguments}")[0]
    for family in map(FORMATS.__getitem__, _WIDER_THAN_THEIR_TEMPLATES):
        openings = (
            begin + call.partition("{arguments}")[0] for begin in family.begin for call in family.call
        )
        if syntax.arguments is not None or opening not in openings:
            continue
        enders = [""] if turn.ender in (*tags(family), UNKNOWN_EOS) else ["", turn.ender]
        wider = dataclasses.replace(
            syntax,
            call=family.call,
            begin=family.begin,
            separator=syntax.separator and family.separator,
            end=list(dict.fromkeys(end + ender for end in family.end for ender in enders)),
            preamble=family.preamble,
            id_pattern=family.id_pattern,
        )
        with contextlib.suppress(GrammarError):
            check(wider, turn)
            return wider
    return syntax
