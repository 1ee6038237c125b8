"""A tokenizer's tokens as exact bytes.

Each reader is imported when it is used: together they would add half to the time of `import maskwright`.
"""

from __future__ import annotations

import functools
import operator
import os
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, SupportsIndex

from .. import _native
from .._errors import VocabularyError
from .._limits import Limits, checked_limits, default_limits
from .._pickling import check_format
from .table import Encode, Table

_PICKLE_FORMAT = 1

BYTES_EOS = 256


class Vocabulary:
    """The bytes of every token id. It is immutable, and threads can share it.

    Args:
        tokens: For each id its bytes, or `None` if it never matches text.
        eos: Every id that ends generation.
        special: The ids of control tokens, by name.
        encode: The tokenizer's text-to-ids function, which must add nothing to the text. Without
            one, `Matcher.forced_tokens()` is empty.
        limits: Of these, `vocabulary_cache` applies. A pickle does not keep it.
    """

    __module__ = "maskwright"
    __slots__ = ("__weakref__", "_encode", "_native", "_special")

    def __init__(
        self,
        tokens: Iterable[bytes | None],
        *,
        eos: int | Iterable[int],
        special: Mapping[str, int] | None = None,
        encode: Encode | None = None,
        limits: Limits | None = None,
    ) -> None:
        tokens = list(tokens)
        for token, text in enumerate(tokens):
            if text is not None and not isinstance(text, bytes):
                raise TypeError(f"tokens[{token}] must be bytes or None, not {type(text).__name__}")
        self._special = dict(special or {})
        self._native = _native.Vocabulary(
            tokens, list(_id_tuple(eos)), self._special, checked_limits(limits) or default_limits()
        )
        self._encode = encode

    @classmethod
    def from_transformers(
        cls, tokenizer: Any, model: Any = None, *, eos: int | Iterable[int] | None = None
    ) -> Vocabulary:
        """Reads a transformers tokenizer, once, and again if tokens have been added to it.

        With `model`, the vocabulary is as wide as its logits and ends where its generation config does.
        """
        return cls._from_transformers(tokenizer, model, eos, ends_turns=False)

    @classmethod
    def _from_transformers(
        cls, tokenizer: Any, model: Any, eos: int | Iterable[int] | None, *, ends_turns: bool
    ) -> Vocabulary:
        """`ends_turns` adds the ids that end a chat turn, which a generation config may leave out."""
        from . import transformers_backends

        revision = transformers_backends.revision(tokenizer)
        width = None if model is None else transformers_backends.logits_width(model)
        if eos is None:
            eos = getattr(getattr(model, "generation_config", None), "eos_token_id", None)
        eos_ids = None if eos is None else _id_tuple(eos)

        def load() -> Vocabulary:
            table = transformers_backends.read_tokenizer(tokenizer)
            if width is not None:
                table.resize(width)
            if ends_turns and eos_ids:
                is_for_chat = getattr(tokenizer, "chat_template", None)
                more = table.likely_eos() if is_for_chat else table.ends_of_turn()
                return cls._from_table(table, _id_tuple([*eos_ids, *more]))
            return cls._from_table(table, eos_ids)

        return _load_once(tokenizer, revision, (width, eos_ids, ends_turns and bool(eos_ids)), load)

    @classmethod
    def from_llama_cpp(cls, llm: Any) -> Vocabulary:
        """Reads a `llama_cpp.Llama`, once. It ends at every id at which llama.cpp does."""
        from . import llama

        def load() -> Vocabulary:
            table = llama.read_model(llm)
            return cls._from_table(table, table.eos or None)

        llama.check_model(llm)
        return _load_once(llm, None, None, load)

    @classmethod
    def from_tiktoken(cls, encoding: Any, *, eos: int | Iterable[int]) -> Vocabulary:
        """Reads a `tiktoken.Encoding`, once."""
        from . import ranks

        if not hasattr(encoding, "_mergeable_ranks"):
            raise TypeError(f"expected a tiktoken.Encoding, not {type(encoding).__name__}")
        eos_ids = _id_tuple(eos)
        return _load_once(
            encoding, None, eos_ids, lambda: cls._from_table(ranks.read_encoding(encoding), eos_ids)
        )

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], *, eos: int | Iterable[int] | None = None) -> Vocabulary:
        """Reads a `tokenizer.json` or its folder, or a GGUF, SentencePiece, Tekken or tiktoken file."""
        from pathlib import Path

        from . import files

        table = files.read_path(Path(path).expanduser())
        if table.is_partial and eos is not None:
            eos = _id_tuple(eos)
            for token in eos:
                table.set_text(token, None)
        return cls._from_table(table, eos)

    @classmethod
    def _from_table(cls, table: Table, eos: int | Iterable[int] | None) -> Vocabulary:
        if eos is None and not (eos := table.likely_eos()):
            raise VocabularyError(
                "the tokenizer names no token that ends generation; pass its id as eos=[...]"
            )
        special = table.names_of_markers(_id_tuple(eos)) | table.special
        return cls(table.tokens, eos=eos, special=special, encode=table.encode)

    @property
    def eos(self) -> list[int]:
        """Every id that ends generation."""
        return list(self._native.eos)

    def decode(self, ids: Iterable[SupportsIndex]) -> str:
        """The text that a grammar constrains: the ids' bytes, joined.

        Control tokens and padding add nothing, and an unfinished character becomes U+FFFD.
        """
        return b"".join(self[token] or b"" for token in ids).decode(errors="replace")

    def __len__(self) -> int:
        return len(self._native)

    def __getitem__(self, token: SupportsIndex) -> bytes | None:
        index = operator.index(token)
        if not 0 <= index < len(self._native):
            raise IndexError(f"token id {index} is outside a vocabulary of {len(self)}")
        return self._native[index]

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self)} tokens, eos={self.eos}>"

    def __getstate__(self) -> dict[str, Any]:
        from . import stored_encoders

        return {
            "format": _PICKLE_FORMAT,
            "tokens": [self._native[token] for token in range(len(self))],
            "eos": self.eos,
            "special": self._special,
            "encode": stored_encoders.store(self._encode),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        from . import stored_encoders

        check_format(state, _PICKLE_FORMAT, "vocabulary", VocabularyError)
        encode = stored_encoders.restore(*state["encode"])
        Vocabulary.__init__(self, state["tokens"], eos=state["eos"], special=state["special"], encode=encode)


@functools.cache
def single_bytes() -> Vocabulary:
    """Each id is that byte, so a matcher can read and write text without a tokenizer."""
    return Vocabulary([*(bytes([byte]) for byte in range(BYTES_EOS)), None], eos=BYTES_EOS)


def _id_tuple(ids: Any) -> tuple[int, ...]:
    """One id or several, from Python, NumPy or torch, without repeats."""
    if hasattr(ids, "tolist"):
        ids = ids.tolist()
    return tuple(dict.fromkeys(map(operator.index, ids if isinstance(ids, Iterable) else [ids])))


# For each living tokenizer, its revision and the vocabularies that were made from that revision.
_loaded: weakref.WeakKeyDictionary[Any, tuple[Hashable, dict[Hashable, Vocabulary]]]
_loaded = weakref.WeakKeyDictionary()


def _load_once(
    tokenizer: Any, revision: Hashable, options: Hashable, load: Callable[[], Vocabulary]
) -> Vocabulary:
    # No lock, which a `fork` could leave held: threads that race both load, and then agree on one result.
    loaded_revision, by_options = _loaded.setdefault(tokenizer, (revision, {}))
    if loaded_revision != revision:
        by_options = {}
        _loaded[tokenizer] = (revision, by_options)
    return by_options[options] if options in by_options else by_options.setdefault(options, load())
