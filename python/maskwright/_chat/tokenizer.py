"""What a prompt needs of a tokenizer, whichever library it comes from."""

import dataclasses
import functools
import re
import sys
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from .._errors import VocabularyError
from .._vocabularies.table import END_OF_TEXT, Encode
from .._vocabularies.vocabulary import Vocabulary
from .marks import CUT

BEGIN_OF_TEXT = ("<s>", "<|begin_of_text|>", "<bos>", "<｜begin▁of▁sentence｜>")

# Many tokenizers have their turn markers as added tokens that are not flagged as special.
_TURN_MARKER = re.compile(r"<(\||｜)\S+\1>|<(start|end)_of_turn>".encode())


class Controls:
    """A vocabulary's control tokens, by spelling."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        texts = ((token, vocabulary[token] or b"") for token in range(len(vocabulary)))
        markers = {
            text.decode(errors="replace"): token for token, text in texts if _TURN_MARKER.fullmatch(text)
        }
        self.ids = {name: token for name, token in (markers | vocabulary._special).items() if len(name) > 1}
        self.names = {token: name for name, token in self.ids.items()}
        any_name = "|".join(map(re.escape, sorted(self.ids, key=len, reverse=True))) or "(?!)"
        self._any_name = re.compile(f"({any_name})")
        self._first_character = re.compile(f"(?={any_name}).", re.DOTALL)

    def split(self, text: str) -> list[str]:
        """Text and spellings in turn, with text first and last."""
        return self._any_name.split(text)

    def parse(self, markup: str, encode: Encode) -> list[int]:
        """The id for each spelling, and `encode`'s ids for the text between."""
        tokens = []
        for index, piece in enumerate(self.split(markup)):
            tokens += [self.ids[piece]] if index % 2 else encode(piece)
        return tokens

    def interrupt(self, text: str, mark: str) -> str:
        """`text` with `mark` inside every spelling, so that no tokenizer finds one."""
        return self._first_character.sub(lambda match: match[0] + mark, text)


_controls: weakref.WeakKeyDictionary[Vocabulary, Controls] = weakref.WeakKeyDictionary()


@dataclasses.dataclass
class Tokenizer:
    vocabulary: Vocabulary
    bos: str = ""
    eos: str = ""
    # Whether every text begins with `bos`, and not only those whose template says so.
    adds_bos: bool = False
    chat_template: str | dict[str, str] | None = None
    # More special tokens that a template may use, such as `pad_token`.
    variables: dict[str, Any] = dataclasses.field(default_factory=dict)
    # The library's own encoding, which finds control tokens and may add or strip spaces around them.
    parse: Encode | None = None
    # The encoder of whole conversations, in a tokenizer that has that and no template.
    encode_chat: Callable[..., list[int]] | None = None
    # A transformers tokenizer itself, which may describe the form of its replies.
    source: Any = None

    @functools.cached_property
    def controls(self) -> Controls:
        return _controls.get(self.vocabulary) or _controls.setdefault(
            self.vocabulary, Controls(self.vocabulary)
        )

    @functools.cached_property
    def quotes(self) -> list[int]:
        """The ids that begin with a double quote."""
        vocabulary = self.vocabulary
        return [token for token in range(len(vocabulary)) if (vocabulary[token] or b"").startswith(b'"')]

    @property
    def start(self) -> list[int]:
        """The ids before the first text of a prompt."""
        return [self.controls.ids[self.bos]] if self.adds_bos and self.bos in self.controls.ids else []

    def space_after(self, control: str) -> str:
        """The space that SentencePiece puts before text that follows `control`, or that comes first."""
        is_added = self.parse and self.vocabulary.decode(self.parse(control + "a")).endswith(" a")
        return " " if is_added else ""

    def encode_text(self, text: str) -> list[int]:
        """Exactly `text`: no space is added, and no spelling becomes a control token."""
        encode = self.vocabulary._encode
        if encode is None:
            raise VocabularyError("the vocabulary was made without `encode`, so it cannot tokenize a prompt")
        tokens = list(encode(text)) if text else []
        if self.controls.names.keys().isdisjoint(tokens):
            return tokens
        pieces = self.controls.interrupt(text, CUT).split(CUT)
        return [token for piece in pieces for token in encode(piece)]

    def encode_markup(self, markup: str) -> list[int]:
        """A template's own text, in which a spelling stands for its control token."""
        return self.parse(markup) if self.parse else self.controls.parse(markup, self.encode_text)

    def spell(self, tokens: Iterable[int]) -> str:
        """The text of `tokens`, with control tokens by name."""
        pieces = (self.vocabulary[token] or self.controls.names.get(token, "").encode() for token in tokens)
        return b"".join(pieces).decode(errors="replace")


def read(source: Any, model: Any = None) -> Tokenizer:
    """`model` is the transformers model that goes with a transformers tokenizer."""
    llama_cpp = sys.modules.get("llama_cpp")
    if isinstance(source, Vocabulary):
        return _from_vocabulary(source)
    if llama_cpp and isinstance(source, llama_cpp.Llama):
        return _from_llama_cpp(source)
    if hasattr(source, "convert_ids_to_tokens"):
        return _from_transformers(source, model)
    if hasattr(source, "_mergeable_ranks"):
        names = [name for name in END_OF_TEXT if name in source.special_tokens_set]
        eos = [source.encode_single_token(name) for name in names or sorted(source.special_tokens_set)]
        return _from_vocabulary(Vocabulary.from_tiktoken(source, eos=eos))
    raise TypeError(
        "the tokenizer must be a transformers tokenizer, a llama_cpp.Llama, a tiktoken.Encoding or a "
        f"Vocabulary (see Vocabulary.from_file), not {type(source).__name__}"
    )


def _from_vocabulary(vocabulary: Vocabulary) -> Tokenizer:
    def first_known(names: Iterable[str]) -> str:
        return next((name for name in names if name in vocabulary._special), "")

    ending = [name for name, token in vocabulary._special.items() if token in vocabulary.eos]
    bos = first_known(BEGIN_OF_TEXT)
    return Tokenizer(vocabulary, bos, first_known([*END_OF_TEXT, *ending]), adds_bos=bool(bos))


def _from_llama_cpp(llm: Any) -> Tokenizer:
    def name(token: int) -> str:
        return str(llm._model.token_get_text(token)) if token >= 0 else ""

    templates = {
        key.removeprefix("tokenizer.chat_template").lstrip(".") or "default": template
        for key, template in llm.metadata.items()
        if key.split(".")[:2] == ["tokenizer", "chat_template"]
    }
    return Tokenizer(
        Vocabulary.from_llama_cpp(llm),
        bos=name(llm.token_bos()),
        eos=name(llm.token_eos()),
        adds_bos=llm._model.add_bos_token(),
        chat_template=templates,
        parse=lambda text: llm.tokenize(text.encode(), add_bos=False, special=True),
    )


def _from_transformers(tokenizer: Any, model: Any) -> Tokenizer:
    result = Tokenizer(
        Vocabulary._from_transformers(tokenizer, model, None, ends_turns=True),
        bos=tokenizer.bos_token or "",
        eos=tokenizer.eos_token or "",
        adds_bos=tokenizer.encode("a")[:1] == [tokenizer.bos_token_id],
        source=tokenizer,
    )
    encode = functools.partial(tokenizer.encode, add_special_tokens=False)
    if hasattr(getattr(tokenizer, "tokenizer", None), "instruct_tokenizer"):
        # mistral-common has no template, and never finds a control token in text.
        result.encode_chat = functools.partial(tokenizer.apply_chat_template, return_dict=False)
        result.parse = functools.partial(result.controls.parse, encode=encode)
    else:
        result.chat_template, result.variables = tokenizer.chat_template, dict(tokenizer.special_tokens_map)
        result.parse = functools.partial(encode, split_special_tokens=False)
    return result
