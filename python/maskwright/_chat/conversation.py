"""Renders messages with a template and encodes the result, keeping the two apart all the way."""

from collections.abc import Mapping
from typing import Any

from .._errors import PromptError, warn
from . import named
from .marks import CUT, GUARD, SPACE, Marked, without_marks
from .messages import (
    Messages,
    as_text,
    checked,
    plain_data,
    render_in_a_fitting_form,
    with_ending,
    with_one_thought,
)
from .tokenizer import Tokenizer

# Shows where a message that is to be continued ends. If its space is gone, the template strips messages.
_END_OF_MESSAGE = "END0OF0FINAL0MESSAGE "

# Conversations on which a named template is compared with the model's own.
_PROBES = (
    [("user", "First"), ("assistant", "Second"), ("user", "Third")],
    [("system", "First"), ("user", "Second")],
)


def encode(
    messages: Messages, template: str | None, tokenizer: Tokenizer, variables: Mapping[str, Any]
) -> tuple[list[int], str]:
    """The prompt's ids, and its text with marks."""
    messages = checked(messages)
    if template is None and tokenizer.encode_chat:
        tokens = tokenizer.encode_chat(plain_data(list(map(as_text, messages)), without_marks), **variables)
        return tokens, tokenizer.spell(tokens)
    if template is None:
        template = own_template(tokenizer, has_tools=bool(variables.get("tools")))
        if template is None:
            raise PromptError(f"the model has no chat template; name one of {', '.join(named.FORMATS)}")
    elif isinstance(template, str) and template in named.FORMATS:
        _warn_if_foreign(template, tokenizer)

    variables = tokenizer.variables | guarded(variables, tokenizer, GUARD)
    rendered = render(guarded(messages, tokenizer, GUARD), template, tokenizer.bos, tokenizer.eos, variables)
    if tokenizer.start and not rendered.startswith(tokenizer.bos):
        return tokenizer.start + _encode_marked(rendered, tokenizer), rendered
    return _encode_marked(rendered, tokenizer), rendered


def render(
    messages: list[dict[str, Any]], template: str, bos: str, eos: str, variables: Mapping[str, Any]
) -> str:
    if not isinstance(template, str):
        raise TypeError(f"the chat template must be a str, not {type(template).__name__}")
    messages = [with_one_thought(message) for message in messages]
    if not (field := variables.get("continue_final_message")):
        return _render(messages, template, bos, eos, variables)
    if variables.get("add_generation_prompt"):
        raise PromptError("continue_final_message and add_generation_prompt exclude each other")
    last = with_ending(messages[-1], field if isinstance(field, str) else "content", _END_OF_MESSAGE)
    rendered = _render(
        [*messages[:-1], last], template, bos, eos, {**variables, "add_generation_prompt": False}
    )
    begun, found, rest = rendered.rpartition(_END_OF_MESSAGE.strip())
    if not found:
        raise PromptError(
            "the chat template leaves out the text that continue_final_message would go on with"
        )
    return begun if rest.startswith(" ") else begun.rstrip()


def _render(
    messages: list[dict[str, Any]], template: str, bos: str, eos: str, variables: Mapping[str, Any]
) -> str:
    if template in named.FORMATS:
        if variables.get("tools"):
            raise PromptError(f"the template {template!r} has no place for tools; use the model's own")
        return named.FORMATS[template].write(named.turns(list(map(as_text, messages)), template), bos, eos)
    if "{{" not in template and "{%" not in template:
        raise PromptError(
            f"there is no chat template named {template[:60]!r}; "
            f"give Jinja text or one of {', '.join(named.FORMATS)}"
        )
    from . import jinja

    defaults = {"add_generation_prompt": True, "tools": None, "documents": None}
    known = {**defaults, **variables, "bos_token": bos, "eos_token": eos}
    rendered = render_in_a_fitting_form(
        messages, lambda form: jinja.render(template, known | {"messages": form})
    )
    # A template that prints a whole list or dict has written the guards in it as escapes.
    is_guarded = ascii(GUARD)[1:-1] in ascii([messages, variables])
    return rendered.replace(ascii(GUARD)[1:-1], GUARD) if is_guarded else rendered


def guarded(value: Any, tokenizer: Tokenizer, mark: str) -> Any:
    """`value` as plain data, with `mark` inside each spelling of a control token."""

    def guard(text: str) -> str:
        if isinstance(text, Marked):
            return text.replace(GUARD, mark)
        return tokenizer.controls.interrupt(text, mark)

    return plain_data(value, guard)


def _encode_marked(rendered: str, tokenizer: Tokenizer) -> list[int]:
    """Text without marks goes to the tokenizer whole, so that it splits as it did in training."""
    tokens: list[int] = []
    markup = ""
    pieces = tokenizer.controls.split(rendered)
    for index, piece in enumerate(pieces):
        if without_marks(piece) == piece:
            markup += piece
            continue
        if CUT not in piece and not piece.startswith(" "):
            piece = tokenizer.space_after(pieces[index - 1] if index else "") + piece
        tokens += tokenizer.encode_markup(markup)
        markup = ""
        for text in piece.replace(GUARD, "").replace(SPACE, " ").split(CUT):
            tokens += tokenizer.encode_text(text)
    return tokens + tokenizer.encode_markup(markup)


def own_template(tokenizer: Tokenizer, *, has_tools: bool = False) -> str | None:
    templates = tokenizer.chat_template
    if not isinstance(templates, dict):
        return templates or None
    return templates.get("tool_use" if has_tools and "tool_use" in templates else "default")


def _warn_if_foreign(name: str, tokenizer: Tokenizer) -> None:
    missing = [control for control in named.FORMATS[name].controls if control not in tokenizer.controls.ids]
    own = own_template(tokenizer)
    if own and (difference := _difference(name, own, tokenizer)):
        warn(
            f"the chat template {name!r} disagrees with the model's own: "
            f"it writes {difference[0]!r} where the model's has {difference[1]!r}"
        )
    elif missing:
        warn(f"the chat template {name!r} is not this model's: it has no control token {missing[0]}")


def _difference(name: str, own: str, tokenizer: Tokenizer) -> tuple[str, str] | None:
    for probe in _PROBES:
        messages = [{"role": role, "content": content} for role, content in probe]
        try:
            both = [render(messages, each, tokenizer.bos, tokenizer.eos, {}) for each in (name, own)]
        except PromptError:
            continue  # Some templates refuse a system message.
        # What comes before the first message may hold a default system message, or the date.
        ours, theirs = ("".join(without_marks(text).partition("First")[1:]) for text in both)
        if theirs and ours != theirs:
            return ours, theirs
    return None
