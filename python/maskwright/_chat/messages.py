"""Messages as plain data, in the form that a template takes."""

import contextlib
import copy
import dataclasses
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .._errors import PromptError
from .marks import Marked

Messages = Iterable[Mapping[str, Any]]
Message = dict[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")
# What servers and templates call an assistant's thought. The first that a message has counts.
_THOUGHTS = ("reasoning_content", "thinking", "reasoning")
_MEDIA = ("image", "audio", "input_audio", "video", "file")
_PROBE = "PROBE0OF0CONTENT"


def checked(messages: Messages) -> list[Message]:
    """A copy as plain data, without the fields that are `None`."""
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise TypeError(f"messages must be a list of dicts, not {type(messages).__name__}")
    result = []
    for index, message in enumerate(plain_data(list(messages), lambda text: text)):
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            raise PromptError(f'messages[{index}] must be a dict with a "role" and a "content"')
        if message.get("content") == [] and message["role"] != "tool":
            message["content"] = ""
        if not _has_usable_content(message):
            raise PromptError(f'the "content" of messages[{index}] must be text, or a list of text parts')
        result.append({key: value for key, value in message.items() if value is not None})
    if not result:
        raise PromptError("there are no messages")
    return result


def plain_data(value: Any, change: Callable[[str], str]) -> Any:
    """JSON's types only, with `change` made to each text. The sandbox would let a template call methods."""
    if isinstance(value, Marked):
        return change(value)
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
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return plain_data(dataclasses.asdict(value), change)
    raise PromptError(f"a chat template takes text, numbers, lists and dicts, not {type(value).__name__}")


def as_text(message: Message) -> Message:
    """With its parts joined, or a tool's result as JSON."""
    content = message.get("content", "")
    if isinstance(content, str):
        return message
    text = "".join(part["text"] for part in content) if _is_parts(content) else None
    return message | {"content": json.dumps(content, ensure_ascii=False) if text is None else text}


def with_one_thought(message: Message) -> Message:
    """Its thought under each name that templates read."""
    thought = next((message[name] for name in _THOUGHTS if name in message), None)
    return message if thought is None else {"thinking": thought, **message, "reasoning_content": thought}


def with_ending(message: Message, field: str, ending: str) -> Message:
    value = message.get(field)
    if isinstance(value, list) and _is_parts(value):
        return message | {field: [*value[:-1], value[-1] | {"text": value[-1]["text"] + ending}]}
    if not isinstance(value, str):
        raise PromptError(f'the last message has no "{field}" to continue')
    names = [name for name in _THOUGHTS if message.get(name) == value] if field in _THOUGHTS else [field]
    return message | dict.fromkeys(names, value + ending)


def render_in_a_fitting_form(messages: list[Message], render: Callable[[list[Message]], str]) -> str:
    """Contents stay as they are given, unless the template would lose them in that form.

    Some templates read only text, and print a list of parts as Python does, or drop it. Some read only parts.
    """
    as_texts = [as_text(message) for message in messages]

    def shows(role: str, content: Any) -> bool:
        probe = [each | {"content": content} if each["role"] == role else each for each in as_texts]
        with contextlib.suppress(PromptError):
            rendered = render(probe)
            return _PROBE in rendered and f"'text': '{_PROBE}'" not in rendered
        return False

    parts = [{"type": "text", "text": _PROBE}]
    roles_with_parts = {message["role"] for message in messages if _is_parts(message.get("content"))}
    reads_only_text = {role for role in roles_with_parts if not shows(role, parts)}
    fitted = [
        text if message["role"] in reads_only_text else message
        for message, text in zip(messages, as_texts, strict=True)
    ]
    fitted, rendered = _first_that_renders(fitted, render)

    texts = [message for message in fitted if isinstance(message.get("content"), str)]
    missing = {message["role"] for message in texts if message["content"].strip() not in rendered}
    reads_only_parts = {role for role in missing if not shows(role, _PROBE) and shows(role, parts)}
    if not reads_only_parts:
        return rendered
    return render([_as_parts(each) if each["role"] in reads_only_parts else each for each in fitted])


def _first_that_renders(
    messages: list[Message], render: Callable[[list[Message]], str]
) -> tuple[list[Message], str]:
    """Templates disagree on the form of a tool's result and of a call, and fail on the other one."""
    try:
        return messages, render(messages)
    except PromptError:
        for change in (as_text, _with_other_arguments, _with_a_thought):
            changed = [change(as_text(message)) for message in messages]
            with contextlib.suppress(PromptError):
                if changed != messages:
                    return changed, render(changed)
        raise


def _with_other_arguments(message: Message) -> Message:
    """Each call's arguments as JSON text if they are a dict, and the other way round."""
    message = copy.deepcopy(message)
    for call in message.get("tool_calls") or ():
        match call:
            case {"function": {"arguments": dict(arguments)} as function}:
                function["arguments"] = json.dumps(arguments, ensure_ascii=False)
            case {"function": {"arguments": str(text)} as function}:
                with contextlib.suppress(ValueError, RecursionError):
                    function["arguments"] = json.loads(text)
    return message


def _with_a_thought(message: Message) -> Message:
    return {"reasoning_content": "", **message} if message["role"] == "assistant" else message


def _as_parts(message: Message) -> Message:
    content = message.get("content")
    return message | {"content": [{"type": "text", "text": content}]} if isinstance(content, str) else message


def _is_parts(content: Any) -> bool:
    is_list = isinstance(content, list) and bool(content)
    return is_list and all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content)


def _has_usable_content(message: Message) -> bool:
    content = message.get("content")
    if content is None:
        return any(message.get(name) for name in ("tool_calls", *_THOUGHTS))
    if isinstance(content, str) or _is_parts(content):
        return True
    parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
    return message["role"] == "tool" and not any(str(part.get("type")).startswith(_MEDIA) for part in parts)
