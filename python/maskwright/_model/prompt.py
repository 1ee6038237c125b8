"""What a model has been given so far."""

import dataclasses
import operator
from collections.abc import Iterable, Mapping, Sized
from typing import Any

from .._chat import conversation
from .._chat.marks import GUARD, Marked, without_marks
from .._chat.messages import Messages, as_text, checked
from .._chat.tokenizer import Tokenizer
from .._errors import PromptError, warn
from .._grammars.grammar import checked_text
from .options import Options

_WORD_JOINER = "\u2060"


@dataclasses.dataclass(frozen=True)
class Prompt:
    """Ids that are settled, then text that is tokenized anew as it grows.

    So the ids do not depend on the pieces in which the text came, nor on how the model split its own.
    """

    tokenizer: Tokenizer
    settled: tuple[int, ...] = ()
    # The conversation that it began with, if any, and that as the template wrote it.
    messages: tuple[dict[str, Any], ...] = ()
    rendered: str = ""
    # The text of the rest of `settled`. Like `rendered` it holds marks.
    settled_text: str = ""
    tail: str = ""

    @classmethod
    def of(cls, source: Any, tokenizer: Tokenizer, options: Options) -> "Prompt":
        """From text, messages or ids."""
        if isinstance(source, str):
            return cls(tokenizer).add_text(checked_text(source, "the prompt"))
        if isinstance(source, bytes | Mapping) or not isinstance(source, Iterable):
            raise TypeError(
                f"the prompt must be text, a list of messages or a list of ids, not {type(source).__name__}"
            )
        items = list(source)
        if items and all(hasattr(item, "__index__") for item in items):
            tokens = tuple(map(operator.index, items))
            if not all(0 <= token < len(tokenizer.vocabulary) for token in tokens):
                raise PromptError(f"the prompt has an id outside the {len(tokenizer.vocabulary)} tokens")
            return cls(tokenizer, tokens, settled_text=tokenizer.spell(tokens))
        return cls(tokenizer).add_messages(items, options)

    def add_messages(self, messages: Messages, options: Options) -> "Prompt":
        """What has been written since the last messages becomes the assistant's, and all is rendered anew."""
        if str(self) and not self.messages:
            raise PromptError("messages can only begin a program, or go on with one that began with messages")
        variables = options.chat_variables or {}
        joined = [*self._with_reply(variables), *checked(messages)]
        ids, text = conversation.encode(joined, options.chat_template, self.tokenizer, variables)
        return Prompt(self.tokenizer, tuple(ids), tuple(joined), text)

    def add_text(self, text: str) -> "Prompt":
        if not str(self) and len(pieces := self.tokenizer.controls.split(text)) > 1 and not pieces[0]:
            warn(
                f"the prompt begins with {pieces[1]}, which stays text and is not the control token; "
                "pass the messages themselves, their ids, or special(...) in a program"
            )
        return dataclasses.replace(self, tail=self.tail + text)

    def add_token(self, token: int) -> "Prompt":
        is_the_start = not str(self) and [token] == self.tokenizer.start
        tokens = (token,) if is_the_start else (*self._tokens(), token)
        text = self._marked_text() + self.tokenizer.spell([token])
        return dataclasses.replace(self, settled=tokens, settled_text=text, tail="")

    def add_tokens(self, tokens: Iterable[int], overlap: int = 0) -> "Prompt":
        """`overlap` is the number of their first bytes that the prompt has already."""
        prompt, text = self, b""
        for token in tokens:
            if piece := self.tokenizer.vocabulary[token]:
                text, overlap = text + piece[overlap:], 0
            else:
                prompt, text = prompt._extended(text).add_token(token), b""
        return prompt._extended(text)

    def tokens(self) -> list[int]:
        """Never empty, since a model cannot begin from nothing."""
        tokenizer = self.tokenizer
        return self._tokens() or [tokenizer.controls.ids.get(tokenizer.bos, tokenizer.vocabulary.eos[0])]

    def for_server(self) -> str:
        """A server adds BOS itself, and finds control tokens in the text unless something breaks them up."""
        text = without_marks(self.rendered + self._marked_text(), guard=_WORD_JOINER)
        return text.removeprefix(self.tokenizer.bos) if self.tokenizer.adds_bos else text

    def for_chat_server(self) -> tuple[list[dict[str, Any]], str]:
        """The messages, and what follows them."""
        return self.for_chat_template(self.messages), without_marks(self._marked_text(), guard=_WORD_JOINER)

    def for_chat_template(self, data: Any) -> Any:
        """`data` for a server's template, in which no spelling will be taken for its control token."""
        return conversation.guarded(data, self.tokenizer, _WORD_JOINER)

    def __str__(self) -> str:
        return without_marks(self.rendered + self.settled_text) + self.tail

    def _with_reply(self, variables: Mapping[str, Any]) -> list[dict[str, Any]]:
        reply = self._marked_text()
        for token in self.tokenizer.vocabulary.eos:
            reply = reply.removesuffix(self.tokenizer.spell([token]))
        if not reply:
            return list(self.messages)
        *earlier, last = self.messages
        if variables.get("continue_final_message"):
            begun = self.tokenizer.controls.interrupt(as_text(last)["content"], GUARD)
            return [*earlier, last | {"content": Marked(begun + reply)}]
        return [*earlier, last, {"role": "assistant", "content": Marked(reply)}]

    def _extended(self, text: bytes) -> "Prompt":
        return dataclasses.replace(self, tail=self.tail + text.decode(errors="replace"))

    def _tokens(self) -> list[int]:
        if self.settled:
            return [*self.settled, *self.tokenizer.encode_text(self.tail)]
        space = self.tokenizer.space_after("") if self.tail and not self.tail.startswith(" ") else ""
        return self.tokenizer.start + self.tokenizer.encode_text(space + self.tail)

    def _marked_text(self) -> str:
        return self.settled_text + self.tokenizer.controls.interrupt(self.tail, GUARD)


def room_after(tokens: Sized, context_length: int) -> int:
    if len(tokens) >= context_length:
        raise PromptError(
            f"the prompt has {len(tokens)} tokens, and the model's context only {context_length}"
        )
    return context_length - len(tokens)
