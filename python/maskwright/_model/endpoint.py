"""One request to an OpenAI-compatible server: for a completion, which resumes exactly, or else for a chat."""

from collections.abc import Generator
from typing import Any, NamedTuple

from .._extras import importing

with importing("Model.from_openai", extra="openai"):
    import openai

from .._errors import PromptError, warn
from .constraints import Fields
from .options import Options
from .prompt import Prompt

# The statuses with which a server refuses a field or its value.
_REFUSALS = (400, 422)
_NO_ROUTE = (404, 405)
# The reasons for which the model itself has ended a text. Any other, such as `abort`, leaves it unfinished.
_ENDINGS = ("stop", "eos", "eos_token", "stop_sequence")
# Variables of a template that are fields of the request.
_CHAT_FIELDS = ("add_generation_prompt", "continue_final_message")


class Failed(Exception):
    """The request failed, after the client's own retries."""


class NoRoute(Failed):
    pass


class Refused(Failed):
    """The server did not take the request's fields."""


class Dropped(Exception):
    """The stream broke off. `is_reported` if the server said so itself."""

    def __init__(self, message: str, *, is_reported: bool = False) -> None:
        super().__init__(message)
        self.is_reported = is_reported


class Chunk(NamedTuple):
    text: str
    is_thought: bool


class _Client(openai.OpenAI):
    """The stock client sends a key, an organisation and custom headers from the environment to any server."""

    def __init__(self, base_url: str, options: dict[str, Any]) -> None:
        named = {"OpenAI-Organization": options.get("organization"), "OpenAI-Project": options.get("project")}
        self._given_headers = {name: value for name, value in named.items() if value}
        self._given_headers |= options.get("default_headers") or {}
        keywords: dict[str, Any] = {**options, "api_key": options.get("api_key") or "none"}
        super().__init__(base_url=base_url, **keywords)

    @property
    def default_headers(self) -> dict[str, Any]:
        plain = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": self.user_agent,
        }
        return plain | self.auth_headers | self._given_headers


class Endpoint:
    def __init__(self, base_url: str, model: str, route: str, client_options: dict[str, Any]) -> None:
        if not isinstance(base_url, str) or not base_url.startswith(("http://", "https://")):
            raise ValueError(f"base_url must begin with http:// or https://, not {base_url!r}")
        if route not in ("auto", "completions", "chat"):
            raise ValueError(f'route must be "auto", "completions" or "chat", not {route!r}')
        self.route = route
        self._client = _Client(base_url, client_options)
        self._model = model

    def complete(self, fields: Fields) -> Generator[Chunk, None, bool]:
        """Yields the text as it comes. Returns whether the model ended it, and not the limit of tokens."""
        reason = None
        with self._open(fields) as stream:
            try:
                for event in stream:
                    for choice in event.get("choices") or ():
                        delta = choice.get("delta") or {}
                        if thought := delta.get("reasoning_content") or delta.get("reasoning"):
                            yield Chunk(str(thought), is_thought=True)
                        if text := choice.get("text") or delta.get("content"):
                            yield Chunk(str(text), is_thought=False)
                        reason = choice.get("finish_reason") or reason
            except Exception as error:  # The client passes on whatever its transport or parser raises.
                is_event = type(error) is openai.APIError
                raise Dropped(f"the stream broke off: {error!r}", is_reported=is_event) from error
        if reason == "content_filter":
            raise Failed("the server's content filter stopped the text")
        if reason is None:
            raise Dropped("the stream ended without a finish_reason")
        if reason not in (*_ENDINGS, "length"):
            raise Dropped(f"the server gave up with the finish_reason {reason!r}", is_reported=True)
        return bool(reason != "length")

    def _open(self, fields: Fields) -> Any:
        route = "/chat/completions" if "messages" in fields else "/completions"
        body = {"model": self._model, "stream": True, **fields}
        try:
            return self._client.post(
                route, body=body, cast_to=object, stream=True, stream_cls=openai.Stream[object]
            )
        except openai.OpenAIError as error:
            status = getattr(error, "status_code", None)
            kind = NoRoute if status in _NO_ROUTE else Refused if status in _REFUSALS else Failed
            raise kind(f"the request failed: {error}") from error


def chat_fields(prompt: Prompt, options: Options) -> Fields:
    """Text that is already written goes into a last message, for the server to continue."""
    if not prompt.messages:
        raise PromptError('with route="chat" the prompt must be a list of messages')
    if options.chat_template is not None:
        warn("on the chat route the server uses its own template, and not chat_template")
    messages, begun = prompt.for_chat_server()
    variables = prompt.for_chat_template(options.chat_variables or {})
    fields: Fields = {name: variables.pop(name) for name in _CHAT_FIELDS if name in variables}
    if fields.get("continue_final_message") and isinstance(messages[-1].get("content"), str):
        messages[-1]["content"] += begun
    elif begun:
        messages.append({"role": "assistant", "content": begun})
    if begun or fields.get("continue_final_message"):
        fields |= {"continue_final_message": True, "add_generation_prompt": False}
    return fields | {"messages": messages} | ({"chat_template_kwargs": variables} if variables else {})
