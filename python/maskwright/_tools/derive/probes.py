"""Renders made-up replies with a chat template. Their words are ones that no template holds."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

from ..._errors import PromptError

QUESTION, CONTENT, THOUGHT = "Zquestion", "Zcontent", "Zthought"
NAME, OTHER_NAME = "zname", "zother"
KEY, OTHER_KEY, VALUE, OTHER_VALUE = "zkeya", "zkeyb", "Zvaluea", "Zvalueb"
# Stands for the end-of-text token where no tokenizer says what it is.
UNKNOWN_EOS = "<|Zeos|>"
# Kimi's ids hold the tool's name, and some of its templates write nothing else of it.
NAMED_ID = "functions.{name}:{index}"

Call = tuple[str, Mapping[str, Any]]

_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
# Templates that print a Python signature fail without these.
_INNER_TYPES = {
    "array": {"items": {"type": "string"}},
    "object": {"additionalProperties": {"type": "string"}},
}


def _tool(name: str, types: Mapping[str, str]) -> dict[str, Any]:
    properties = {
        key: {"type": kind, "description": "A value.", **_INNER_TYPES.get(kind, {})}
        for key, kind in types.items()
    }
    parameters = {"type": "object", "properties": properties, "required": []}
    return {
        "type": "function",
        "function": {"name": name, "description": "A tool.", "parameters": parameters},
    }


def tools_for(calls: Sequence[Call]) -> list[dict[str, Any]]:
    """Tools whose parameters have the types of these arguments. Some templates look them up."""
    types: dict[str, dict[str, str]] = {NAME: {}, OTHER_NAME: {}}
    for name, arguments in calls:
        types[name] |= {key: _TYPES.get(type(value), "null") for key, value in arguments.items()}
    return [_tool(name, each) for name, each in types.items()]


@dataclasses.dataclass
class Template:
    """A chat template, with the shape in which it is given an assistant's message."""

    source: str
    variables: Mapping[str, Any]
    # Older templates take a call's arguments as JSON text, as OpenAI's API gives them.
    takes_text: bool = False
    id_shape: str = "Zid{index:06}"
    # Why the last rendering failed, if it did.
    error: PromptError | None = None

    def id_of(self, name: str, index: int) -> str:
        return self.id_shape.format(name=name, index=index)

    def prompt(self) -> str | None:
        return self._render([], (), add_generation_prompt=True)

    def reply(
        self,
        calls: Sequence[Call] = (),
        content: str | None = None,
        thought: str = "",
        *,
        is_last: bool = True,
    ) -> str | None:
        """All that follows the question when the assistant has replied, or `None` if the template refuses."""
        message: dict[str, Any] = {"role": "assistant", "content": content, "reasoning_content": thought}
        if thought:
            message |= {"thinking": thought, "reasoning": thought}
        if calls:
            message["tool_calls"] = [self._entry(call, index) for index, call in enumerate(calls)]
        following = [] if is_last else [{"role": "user", "content": "More."}]
        return self._render([message, *following], calls, add_generation_prompt=False)

    def _entry(self, call: Call, index: int) -> dict[str, Any]:
        name, arguments = call
        given = json.dumps(arguments, ensure_ascii=False) if self.takes_text else arguments
        return {
            "id": self.id_of(name, index),
            "type": "function",
            "function": {"name": name, "arguments": given},
        }

    def _render(self, messages: list[dict[str, Any]], calls: Sequence[Call], **settings: Any) -> str | None:
        from ..._chat import jinja  # Jinja is an optional dependency.

        variables = {
            "bos_token": "",
            "eos_token": UNKNOWN_EOS,
            "documents": None,
            **self.variables,
            **settings,
        }
        variables |= {
            "tools": tools_for(calls),
            "messages": [{"role": "user", "content": QUESTION}, *messages],
        }
        self.error = None
        try:
            rendered = jinja.render(self.source, variables)
        except PromptError as error:
            self.error = error
            return None
        return rendered.rpartition(QUESTION)[2] if QUESTION in rendered else None
