"""One request to an OpenAI-compatible server: for a completion, which resumes exactly, or else for a chat."""

import json
from collections.abc import Generator
from typing import Any

try:
    import openai
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "Model.from_openai needs openai: pip install 'maskwright[openai]'", name=error.name
    ) from error

from .._grammars import nodes
from .._grammars.grammar import Grammar, node_of
from .._grammars.json_schema import JsonSchema
from .prompt import Prompt

Fields = dict[str, Any]

# The statuses with which a server refuses a field or its value.
_REFUSALS = (400, 422)
_NO_ROUTE = (404, 405)


class Refused(Exception):
    """The request failed, after the client's own retries."""


class Dropped(Exception):
    """The stream broke off."""


class Endpoint:
    def __init__(self, base_url: str, model: str, client_options: dict[str, Any]) -> None:
        if not isinstance(base_url, str) or not base_url.startswith(("http://", "https://")):
            raise ValueError(f"base_url must begin with http:// or https://, not {base_url!r}")
        # Without a key the client would send $OPENAI_API_KEY to whichever server this is.
        api_key = client_options.pop("api_key", None) or "none"
        self._client = openai.OpenAI(base_url=base_url, api_key=api_key, **client_options)
        self._model = model
        self._lacks_completions = False

    def complete(
        self, prompt: Prompt, request: Fields, constraints: list[Fields]
    ) -> Generator[str, None, str]:
        """Yields the text as it comes, and returns the server's reason for ending it."""
        reason = None
        with self._open(prompt, request, [*constraints, {}]) as stream:
            try:
                for chunk in stream:
                    for choice in chunk.get("choices") or ():
                        yield str(choice.get("text") or (choice.get("delta") or {}).get("content") or "")
                        reason = choice.get("finish_reason") or reason
            except Exception as error:  # The client passes on whatever its transport or parser raises.
                raise Dropped(f"the stream broke off: {error!r}") from error
        if reason is None:
            raise Dropped("the stream ended without a finish_reason")
        return str(reason)

    def _open(self, prompt: Prompt, request: Fields, extras: list[Fields]) -> Any:
        """With the first of `extras` that the server does not refuse."""
        is_chat = self._lacks_completions and bool(prompt.messages)
        body = {"model": self._model, "stream": True, **request, **extras[0]}
        body |= _chat_fields(prompt) if is_chat else {"prompt": prompt.for_server()}
        try:
            route = "/chat/completions" if is_chat else "/completions"
            return self._client.post(
                route, body=body, cast_to=object, stream=True, stream_cls=openai.Stream[object]
            )
        except openai.OpenAIError as error:
            status = getattr(error, "status_code", None)
            if status in _NO_ROUTE and prompt.messages and not is_chat:
                self._lacks_completions = True
                return self._open(prompt, request, extras)
            if status in _REFUSALS and extras[1:]:
                return self._open(prompt, request, extras[1:])
            raise Refused(f"the request failed: {error}") from error


def _chat_fields(prompt: Prompt) -> Fields:
    """Text that is already written goes into a last message, for the server to continue."""
    messages, begun = prompt.for_chat_server()
    if not begun:
        return {"messages": messages}
    messages.append({"role": "assistant", "content": begun})
    return {"messages": messages, "continue_final_message": True, "add_generation_prompt": False}


def constraint_fields(grammar: Grammar) -> list[Fields]:
    """The grammar under the names that llama.cpp, vLLM and SGLang have for it. Each ignores the others'.

    Where they disagree about a name, there is a second set of fields to fall back on.
    """
    match nodes.uncaptured(node_of(grammar)):
        case JsonSchema(text):
            schema = json.loads(text)
            form = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
            return [{"response_format": form, "json_schema": schema}, {"response_format": form}]
        case nodes.Regex(pattern):
            return [{"regex": pattern, "structured_outputs": {"regex": pattern}}]
        case nodes.Gbnf(text):
            return _gbnf_fields(text)
        case nodes.Choice(parts=parts):
            options = [_quoted(part.text) for part in parts if isinstance(part, nodes.Literal)]
            if len(options) == len(parts):
                return _gbnf_fields("root ::= " + " | ".join(options))
    return []


def _gbnf_fields(source: str) -> list[Fields]:
    return [{"grammar": source, "ebnf": source, "structured_outputs": {"grammar": source}}]


def _quoted(text: str) -> str:
    return (
        '"' + "".join(f"\\x{ord(each):02x}" if each < " " or each in '"\\' else each for each in text) + '"'
    )
