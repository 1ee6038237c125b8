"""Renders messages with a template and encodes the result, keeping the two apart all the way."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .._errors import PromptError, warn
from . import named
from .marks import CUT, GUARD, SPACE, without_marks
from .tokenizer import Tokenizer

Messages = Iterable[Mapping[str, Any]]

_SURROGATE = re.compile("[\ud800-\udfff]")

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
        tokens = tokenizer.encode_chat(messages, **variables)
        return tokens, tokenizer.spell(tokens)
    if template is None:
        template = _own_template(tokenizer, has_tools=bool(variables.get("tools")))
        if template is None:
            raise PromptError(f"the model has no chat template; name one of {', '.join(named.FORMATS)}")
    elif isinstance(template, str) and template in named.FORMATS:
        _warn_if_foreign(template, tokenizer)

    def guard(value: Any) -> Any:
        return plain_data(value, lambda text: tokenizer.controls.interrupt(text, GUARD))

    variables = tokenizer.variables | guard(variables)
    rendered = render(guard(messages), template, tokenizer.bos, tokenizer.eos, variables)
    if tokenizer.start and not rendered.startswith(tokenizer.bos):
        return tokenizer.start + _encode_marked(rendered, tokenizer), rendered
    return _encode_marked(rendered, tokenizer), rendered


def render(
    messages: list[dict[str, Any]], template: str, bos: str, eos: str, variables: Mapping[str, Any]
) -> str:
    if not isinstance(template, str):
        raise TypeError(f"the chat template must be a str, not {type(template).__name__}")
    if template in named.FORMATS:
        if variables.get("tools"):
            raise PromptError(f"the template {template!r} has no place for tools; use the model's own")
        return named.FORMATS[template].write(named.turns(messages, template), bos, eos)
    if "{{" not in template and "{%" not in template:
        raise PromptError(
            f"there is no chat template named {template[:60]!r}; "
            f"give Jinja text or one of {', '.join(named.FORMATS)}"
        )
    from . import jinja

    defaults = {"add_generation_prompt": True, "tools": None, "documents": None}
    rendered = jinja.render(
        template, {**defaults, **variables, "messages": messages, "bos_token": bos, "eos_token": eos}
    )
    # A template that prints a whole list or dict has written the guards in it as escapes.
    is_guarded = ascii(GUARD)[1:-1] in ascii([messages, variables])
    return rendered.replace(ascii(GUARD)[1:-1], GUARD) if is_guarded else rendered


def checked(messages: Messages) -> list[dict[str, Any]]:
    """A copy as plain data, with each content as one text."""
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise TypeError(f"messages must be a list of dicts, not {type(messages).__name__}")
    result = []
    for index, message in enumerate(plain_data(list(messages), str)):
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            raise PromptError(f'messages[{index}] must be a dict with a "role" and a "content"')
        if message.get("content") is not None or not message.get("tool_calls"):
            message["content"] = _text_of(message.get("content"), index)
        result.append({key: value for key, value in message.items() if value is not None})
    if not result:
        raise PromptError("there are no messages")
    return result


def _text_of(content: Any, index: int) -> str:
    parts = content if isinstance(content, list) else [{"text": content}]
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in parts):
        raise PromptError(f'the "content" of messages[{index}] must be text, or a list of text parts')
    return "".join(part["text"] for part in parts)


def plain_data(value: Any, change: Callable[[str], str]) -> Any:
    """JSON's types only, with `change` made to each text. The sandbox would let a template call methods."""
    if isinstance(value, str):
        if found := _SURROGATE.search(value):
            raise PromptError(f"the text {value[:40]!r} has a lone surrogate at index {found.start()}")
        return change(str.__str__(value))
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, Mapping):
        return {plain_data(key, change): plain_data(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_data(item, change) for item in value]
    if hasattr(value, "model_dump"):
        return plain_data(value.model_dump(), change)
    raise PromptError(f"a chat template takes text, numbers, lists and dicts, not {type(value).__name__}")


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


def _own_template(tokenizer: Tokenizer, *, has_tools: bool = False) -> str | None:
    templates = tokenizer.chat_template
    if not isinstance(templates, dict):
        return templates or None
    return templates.get("tool_use" if has_tools and "tool_use" in templates else "default")


def _warn_if_foreign(name: str, tokenizer: Tokenizer) -> None:
    missing = [control for control in named.FORMATS[name].controls if control not in tokenizer.controls.ids]
    own = _own_template(tokenizer)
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
