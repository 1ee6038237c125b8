"""The chat formats that have names. Each is ready for the assistant's turn."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .._errors import PromptError
from .marks import CUT, SPACE


class Turn(NamedTuple):
    role: str
    content: str


@dataclasses.dataclass(frozen=True)
class Format:
    # Takes the turns and the spellings of BOS and EOS.
    write: Callable[[list[Turn], str, str], str]
    # What the tokenizer must have as control tokens.
    controls: tuple[str, ...]
    roles: tuple[str, ...] = ("system", "user", "assistant")


def turns(messages: list[dict[str, Any]], name: str) -> list[Turn]:
    roles = FORMATS[name].roles
    for index, message in enumerate(messages):
        if message["role"] not in roles or message.get("tool_calls") or "content" not in message:
            raise PromptError(
                f"messages[{index}] does not fit the template {name!r}, which takes text from the roles "
                f"{', '.join(roles)}; for more, use the model's own template"
            )
    return [Turn(message["role"], message["content"]) for message in messages]


def _chatml(turns: list[Turn], bos: str, eos: str) -> str:
    written = "".join(f"<|im_start|>{role}\n{content}<|im_end|>\n" for role, content in turns)
    return f"{written}<|im_start|>assistant\n"


def _phi3(turns: list[Turn], bos: str, eos: str) -> str:
    return "".join(f"<|{role}|>\n{content}<|end|>\n" for role, content in turns) + "<|assistant|>\n"


def _gemma(turns: list[Turn], bos: str, eos: str) -> str:
    written = "".join(
        f"<start_of_turn>{'user' if role == 'user' else 'model'}\n{content.strip()}<end_of_turn>\n"
        for role, content in _without_system(turns, "{}\n\n")
    )
    return f"{bos}{written}<start_of_turn>model\n"


def _llama2(turns: list[Turn], bos: str, eos: str) -> str:
    return "".join(
        f"{bos}{CUT}{SPACE}[INST] {content.strip()} [/INST]"
        if role == "user"
        else f" {content.strip()} {eos}"
        for role, content in _without_system(turns, "<<SYS>>\n{}\n<</SYS>>\n\n")
    )


def _llama3(turns: list[Turn], bos: str, eos: str) -> str:
    def header(role: str) -> str:
        return f"<|start_header_id|>{'ipython' if role == 'tool' else role}<|end_header_id|>\n\n{CUT}"

    written = "".join(f"{header(role)}{content}<|eot_id|>" for role, content in turns)
    return f"{bos}{written}{header('assistant')}"


def _mistral_v1(turns: list[Turn], bos: str, eos: str) -> str:
    written = "".join(
        f"{CUT}{' ' if index else SPACE}[INST] {content} [/INST]" if role == "user" else f" {content}{eos}"
        for index, (role, content) in enumerate(_without_system(turns, "{}\n\n"))
    )
    return bos + written


def _mistral(turns: list[Turn], bos: str, eos: str, *, space: str, has_system: bool) -> str:
    """The later versions, in which `[INST]` is a control token."""
    around = {
        "system": ("[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"),
        "user": ("[INST]", "[/INST]"),
        "assistant": ("", eos),
    }
    written = bos
    for role, content in _merged(turns) if has_system else _without_system(turns, "{}\n\n", in_last=True):
        text = content.rstrip(" ") if role == "assistant" else content
        written += f"{around[role][0]}{CUT}{space if text else ''}{text}{around[role][1]}"
    return written


def _merged(turns: list[Turn]) -> list[Turn]:
    """Makes one turn of a user's or the assistant's messages in a row."""
    merged = []
    for role, group in itertools.groupby(turns, key=lambda turn: turn.role):
        run = list(group)
        merged += run if role == "system" else [Turn(role, _joined(run))]
    return merged


def _without_system(turns: list[Turn], frame: str, *, in_last: bool = False) -> list[Turn]:
    """Moves the system messages, set in `frame`, to the start of the user's first or last turn."""
    system = _joined(turn for turn in turns if turn.role == "system")
    others = [turn for turn in _merged(turns) if turn.role != "system"]
    if not others or others[0].role != "user":
        others.insert(0, Turn("user", ""))
    if system:
        index = [index for index, turn in enumerate(others) if turn.role == "user"][-1 if in_last else 0]
        others[index] = Turn("user", frame.format(system) + others[index].content)
    return others


def _joined(turns: Iterable[Turn]) -> str:
    return "\n\n".join(turn.content for turn in turns if turn.content)


FORMATS = {
    "chatml": Format(_chatml, ("<|im_start|>", "<|im_end|>"), ("system", "user", "assistant", "tool")),
    "gemma": Format(_gemma, ("<start_of_turn>", "<end_of_turn>")),
    "llama2": Format(_llama2, ()),
    "llama3": Format(_llama3, ("<|start_header_id|>", "<|eot_id|>"), ("system", "user", "assistant", "tool")),
    "mistral": Format(_mistral_v1, ()),
    "mistral-tekken": Format(functools.partial(_mistral, space="", has_system=False), ("[INST]",)),
    "mistral-v3": Format(functools.partial(_mistral, space=" ", has_system=False), ("[INST]",)),
    "mistral-v7": Format(functools.partial(_mistral, space=" ", has_system=True), ("[SYSTEM_PROMPT]",)),
    "phi3": Format(_phi3, ("<|user|>", "<|assistant|>", "<|end|>")),
}
