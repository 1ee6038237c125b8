"""Chat prompts: a conversation in the form on which a model was trained."""

from typing import Any

from ._chat import conversation as _conversation
from ._chat import marks as _marks
from ._chat import messages as _messages
from ._chat import tokenizer as _tokenizer

__all__ = ["encode", "render"]


def encode(messages: _messages.Messages, template: str | None, tokenizer: Any, **variables: Any) -> list[int]:
    """The ids of the prompt, with BOS once, ready for the assistant's turn.

    A control token's spelling inside a message stays text.

    Args:
        messages: Dicts with a `"role"` and a `"content"`.
        template: Jinja text, `None` for the tokenizer's own, or a name: `chatml`, `gemma`, `llama2`,
            `llama3`, `mistral`, `mistral-v3`, `mistral-v7`, `mistral-tekken` or `phi3`.
        tokenizer: A transformers tokenizer, a `llama_cpp.Llama`, a `tiktoken.Encoding` or a `Vocabulary`.
        variables: More for a Jinja template, such as `tools` or `enable_thinking`. With
            `continue_final_message=True` the prompt ends inside the last message.
    """
    return _conversation.encode(messages, template, _tokenizer.read(tokenizer), variables)[0]


def render(messages: _messages.Messages, template: str, **variables: Any) -> str:
    """The prompt for reading, without its first BOS. Only `encode` tells a control token from its spelling.

    BOS and EOS are shown as `<s>` and `</s>`, unless `bos_token` and `eos_token` are given.
    """
    bos, eos = variables.pop("bos_token", "<s>"), variables.pop("eos_token", "</s>")
    rendered = _conversation.render(_messages.checked(messages), template, bos, eos, variables)
    first = next((name for name in (bos, *_tokenizer.BEGIN_OF_TEXT) if rendered.startswith(name)), "")
    return _marks.without_marks(rendered.removeprefix(first))
