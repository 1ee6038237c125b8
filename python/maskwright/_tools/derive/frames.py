"""Finds a format in a chat template, from renderings that differ in one thing.

A reply with one call and a reply with two are rendered, and the made-up words in them become holes:

    <calls>[{"name": "{name}", "args": {arguments}}]</calls>
    <calls>[{"name": "{name}", "args": {arguments}}, {"name": "{name}", "args": {arguments}}]</calls>

What stands before both `{arguments}`, and what follows both, is the call. The rest is `begin`, `separator`
and `end`. Replies with content and with a thought give the other fields.
"""

import re
from typing import Any

from ..._errors import GrammarError
from ..syntax import TAG, Syntax
from .atoms import common_prefix, common_suffix, with_counter_as_id
from .members import find_spelling
from .probes import CONTENT, NAME, NAMED_ID
from .turn import ONE_CALL, Turn, endings

_ANY_ID = "[A-Za-z0-9_.:-]{1,64}"


def find_syntax(turn: Turn) -> Syntax:
    arguments, pattern = find_spelling(turn)

    def with_holes(text: str | None) -> list[str]:
        """The text before, between and after the arguments of the calls."""
        text = pattern.sub("{arguments}", text or "")
        if NAME not in turn.template.id_of(NAME, 0):
            text = text.replace(turn.template.id_of(NAME, 0), "{id}").replace(
                turn.template.id_of(NAME, 1), "{id}"
            )
        return text.replace(NAME, "{name}").split("{arguments}")

    singles = [with_holes(turn.body(turn.template.reply(ONE_CALL, content))) for content in turn.no_contents]
    if any(len(single) != 2 or "{name}" not in single[0] for single in singles):
        raise GrammarError("it does not write a call's name, and then its arguments once")
    fields = _calls(turn, singles, with_holes(turn.calls(ONE_CALL * 2)))
    fields |= _texts(turn, singles[0][0], with_holes(turn.calls(ONE_CALL, CONTENT))[0])
    if (named_id := NAMED_ID.format(name="{name}", index="{id}")) in fields["call"]:
        fields["id_span"] = named_id
    return Syntax(**fields, arguments=arguments, key_order="any", padded=True)


def _calls(turn: Turn, singles: list[list[str]], double: list[str]) -> dict[str, Any]:
    tails = endings(singles[0][1], turn.ender)
    head = singles[0][0]
    has_id = "{id}" in head + tails[0]
    if len(double) == 3:
        head, middle = (double[0], double[1]) if has_id else with_counter_as_id(double[0], double[1])
        tails = list(dict.fromkeys([*tails, *endings(double[2], turn.ender)]))
        before = common_suffix(head, middle)
        after = common_prefix(middle.removesuffix(before), *tails)
        separator = [middle.removesuffix(before).removeprefix(after)]
    else:
        before, after, separator = head.lstrip(), common_prefix(*tails), []
    if "{name}" not in before:
        raise GrammarError("it writes a second call in another way than the first")

    begin = head.removesuffix(before)
    # With an empty content, a template may write more before the calls than with none.
    extras = (
        single[0].removesuffix(singles[0][0]) for single in singles if single[0].endswith(singles[0][0])
    )
    begins = [*(extra + begin for extra in extras), begin.lstrip(" ")]
    return {
        "call": before + "{arguments}" + after,
        "begin": list(dict.fromkeys(begins)),
        "separator": separator,
        "end": [tail.removeprefix(after) for tail in tails],
        **({"id_pattern": _ANY_ID if has_id else "[0-9]+"} if "{id}" in before + after else {}),
    }


def _texts(turn: Turn, head: str, head_after_content: str) -> dict[str, Any]:
    """The answer, the preamble and the thought. `head` is all that precedes the first call's arguments."""
    before, _, after = (turn.body(turn.template.reply(content=CONTENT)) or "").partition(CONTENT)
    before = before if before.strip() else ""
    ends = endings(after, turn.answer_ender)
    # Where nothing opens the answer, the tags that follow it only end the turn.
    if not before and not TAG.sub("", ends[0]).strip():
        ends = list(dict.fromkeys([*ends, ""]))
    fields: dict[str, Any] = {"answer": [before + "{text}" + end for end in ends]}
    closers = []
    if turn.closer:
        fields |= {"thought": turn.opener + "{text}" + turn.closer, "in_thought": turn.in_thought}
        closers.append(turn.closer)

    opener, found, rest = head_after_content.partition(CONTENT)
    closer = rest.removesuffix(head.lstrip()).strip()
    # A template may also put the content into a thought, or into a turn of its own.
    is_elsewhere = closer and (
        (closer == turn.closer and not opener.strip()) or (turn.ender and turn.ender in closer)
    )
    if found and rest.endswith(head.lstrip()) and not is_elsewhere:
        fields["preamble"] = (opener if opener.strip() else "") + "{text}" + closer
        closers.append(closer)
    elif not before and TAG.search(re.split(r"\{name\}|\{id\}", head)[0]):
        # Models write words before their calls even where the template then drops them.
        fields["preamble"] = "{text}"
    return fields | {"reserved": [closer for closer in closers if closer and not TAG.search(closer)]}
