"""What every reader returns."""

import dataclasses
import functools
from collections.abc import Callable, Collection
from typing import Any

from .._errors import VocabularyError

Encode = Callable[[str], list[int]]

# Far above the largest real vocabularies. One damaged id must not cost gigabytes of holes.
_MAX_IDS = 1 << 24

# Control tokens that end the assistant's turn. Many files name only the end of the document.
_END_OF_TURN = (
    "<|eot_id|>",
    "<|eom_id|>",
    "<|eot|>",
    "<|eom|>",
    "<|im_end|>",
    "<|end|>",
    "<|return|>",
    "<|call|>",
    "<end_of_turn>",
    "<turn|>",
    "<|tool_response>",
    "<end_of_utterance>",
    "<|END_OF_TURN_TOKEN|>",
    "<|EOT|>",
)
END_OF_TEXT = ("</s>", "<|endoftext|>", "<|end_of_text|>", "<eos>", "<｜end▁of▁sentence｜>")


@dataclasses.dataclass
class Table:
    """A tokenizer's tokens. `eos` holds only the ids that its source names."""

    tokens: list[bytes | None]
    special: dict[str, int] = dataclasses.field(default_factory=dict)
    eos: list[int] = dataclasses.field(default_factory=list)
    encode: Encode | None = None
    is_partial: bool = False
    """Whether the source leaves out the control tokens, which have the ids after its last."""

    @classmethod
    def of_size(cls, ids: Collection[int]) -> "Table":
        """A table of holes, with room for each of `ids`."""
        _check_id(min(ids, default=0))
        _check_id(last := max(ids, default=0))
        return cls([None] * (last + 1))

    def set_text(self, token: int, text: bytes | None) -> None:
        """Gives an id its bytes. Ids skipped on the way there become holes."""
        _check_id(token)
        self.tokens.extend([None] * (token + 1 - len(self.tokens)))
        self.tokens[token] = text

    def set_control(self, token: int, name: str) -> None:
        self.set_text(token, None)
        self.special[name] = token

    def resize(self, width: int) -> None:
        """Makes one id for each column of a model's logits."""
        self.tokens = self.tokens[:width] + [None] * (width - len(self.tokens))
        self.special = {name: token for name, token in self.special.items() if token < width}
        self.eos = [token for token in self.eos if token < width]

    def check_types(self) -> None:
        """A file can hold a value of any type in any place."""
        for token in (*self.eos, *self.special.values()):
            if type(token) is not int:
                raise TypeError(f"{token!r:.40} stands for a token id")
        for name in self.special:
            name.encode()
        if not set(map(type, self.tokens)) <= {bytes, type(None)}:
            raise TypeError("some token is no text")

    def likely_eos(self) -> list[int]:
        """The named ids, or failing those the usual ends of a document; then the usual ends of a turn."""
        named = self.eos or [self.special[name] for name in END_OF_TEXT if name in self.special]
        return list(dict.fromkeys(named + self.ends_of_turn()))

    def ends_of_turn(self) -> list[int]:
        spellings = list(_END_OF_TURN)
        if "<|return|>" in self.special:
            spellings.remove("<|end|>")  # In the harmony format it ends only one message of a turn.
        return self.find(spellings)

    def names_of_markers(self, ids: Collection[int]) -> dict[str, int]:
        """Those of `ids` that the source has as text such as `<|im_end|>`. As EOS they keep only a name."""
        texts = {token: self.tokens[token] or b"" for token in ids if 0 <= token < len(self.tokens)}
        markers = {token: text for token, text in texts.items() if (text[:1], text[-1:]) == (b"<", b">")}
        return {text.decode(errors="replace"): token for token, text in markers.items()}

    def find(self, spellings: Collection[str]) -> list[int]:
        """The ids with these spellings. Many files mark their control tokens as text, so those count too."""
        texts = {spelling.encode() for spelling in spellings}.intersection(self.tokens)
        controls = [self.special[spelling] for spelling in spellings if spelling in self.special]
        return sorted(controls + [self.tokens.index(text) for text in texts])


def _check_id(token: int) -> None:
    if not 0 <= token < _MAX_IDS:
        raise VocabularyError(f"the token id {token} is not between 0 and {_MAX_IDS - 1}")


class LazyEncoder:
    """The text-to-ids function `build(*arguments)`, built on first use.

    Most users never encode, and building takes as long as loading the tokenizer did.
    """

    def __init__(self, build: Callable[..., Encode], *arguments: Any) -> None:
        self.build = build
        self.arguments = arguments

    @functools.cached_property
    def _encode(self) -> Encode:
        return self.build(*self.arguments)

    def __call__(self, text: str) -> list[int]:
        return self._encode(text)
