"""What one call returns."""

import dataclasses
import functools
import json
from typing import Any, Generic, Literal, TypeVar, cast

from .._tools.replies import ToolCall, ToolReply
from .trace import Trace
from .values import Values

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Usage:
    """What a result cost.

    Attributes:
        prompt_tokens: The length of the prompt, with the schema's description and the chat template.
        completion_tokens: The length of the text, without EOS.
        forward_passes: The passes that it took part in, some perhaps shared with others. 0 on a server.
    """

    __module__ = "maskwright"

    prompt_tokens: int = 0
    completion_tokens: int = 0
    forward_passes: int = 0


@dataclasses.dataclass(frozen=True)
class Result(Generic[T]):
    """A complete text of the grammar.

    Attributes:
        text: The text, without the prompt and without control tokens.
        captures: What the grammar's captures hold.
        finish_reason: `"stop"`, or `"budget"` if `max_tokens` changed what the model wrote.
        tokens: The ids that were written, without EOS. After token healing the first overlaps the prompt.
        trace: What the mask did at each token, if `trace=True` was given.
        usage: Its tokens and forward passes.
    """

    __module__ = "maskwright"

    text: str
    captures: dict[str, Any]
    finish_reason: Literal["stop", "budget"]
    tokens: list[int] = dataclasses.field(repr=False)
    trace: Trace | None = dataclasses.field(repr=False)
    _json: str | None = dataclasses.field(repr=False)
    _type: Any = dataclasses.field(repr=False)
    # Older pickles lack these, and find the defaults on the class.
    usage: Usage = dataclasses.field(default=Usage(), repr=False, compare=False)
    _values: Values | None = dataclasses.field(default=None, repr=False, compare=False)
    _reply: ToolReply | ValueError | None = dataclasses.field(default=None, repr=False, compare=False)

    @functools.cached_property
    def value(self) -> T:
        """Under a JSON Schema the parsed JSON, as the Python type if the schema came from one; else the text.

        It is made on first use, so a type's own validator can fail without the text being lost.
        """
        if self._json is None:
            return cast(T, self.text)
        if self._type is None:
            return cast(T, json.loads(self._json))
        from .._grammars.schema_types import adapter_of

        return cast(T, adapter_of(self._type).validate_json(self._json))

    @functools.cached_property
    def confidence(self) -> dict[str, float]:
        """The model's own probability of each value, before the mask, by JSON pointer or capture name.

        It is the product over the value's tokens, so a long text scores low. An object or an array that has
        members is not listed itself. It is empty for a served model, which gives no logits.
        """
        return self._values.confidence() if self._values else {}

    @functools.cached_property
    def steered(self) -> list[str]:
        """The JSON pointers or capture names whose values the budget cut short or made up."""
        return self._values.steered() if self._values else []

    @property
    def calls(self) -> list[ToolCall]:
        """After `tools=`, the calls that the model wrote. One that the budget closed is marked `steered`."""
        return self._tool_reply().calls

    @property
    def message(self) -> dict[str, Any]:
        """The assistant's message, with any calls, to append to the conversation."""
        return self._tool_reply().message

    def _tool_reply(self) -> ToolReply:
        if isinstance(self._reply, ValueError):
            raise self._reply
        return self._reply or ToolReply([], self.text)

    def __str__(self) -> str:
        return self.text
