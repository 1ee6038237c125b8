"""The four back ends of transformers: tokenizers, mistral-common, SentencePiece and plain Python."""

import copy
import functools
from collections.abc import Callable, Hashable
from typing import Any

from .._errors import VocabularyError
from . import ranks, sentencepiece_model, spelling, tokenizers_json
from .table import Encode, LazyEncoder, Table

# Spaces, a line break and multi-byte characters: each way of spelling writes these differently.
_PROBE = "Is it so, naïve friend?\nPay €5"


def revision(tokenizer: Any) -> Hashable:
    """A cheap value that changes when tokens are added or the EOS token is replaced."""
    if not hasattr(tokenizer, "convert_ids_to_tokens"):
        raise TypeError(f"expected a transformers tokenizer, not {type(tokenizer).__name__}")
    if _mistral_tokenizer(tokenizer):
        return None
    added = tuple(
        (token, each.content, each.special) for token, each in tokenizer.added_tokens_decoder.items()
    )
    return added, tokenizer.eos_token


def read_tokenizer(tokenizer: Any) -> Table:
    if mistral := _mistral_tokenizer(tokenizer):
        if hasattr(mistral, "id_to_byte_piece"):
            table = ranks.read_tekkenizer(mistral)
        else:
            table = sentencepiece_model.read_model(mistral._model.serialized_model_proto())
    elif hasattr(tokenizer, "backend_tokenizer"):
        table = tokenizers_json.read_tokenizer(tokenizer.backend_tokenizer, tokenizer.unk_token)
        _mark_controls(tokenizer, table)
    else:
        table = _read_python_tokenizer(tokenizer)
        _mark_controls(tokenizer, table)

    table.eos = [] if tokenizer.eos_token_id is None else [tokenizer.eos_token_id]
    return table


def logits_width(model: Any) -> int:
    # The output layer is right where the configuration is stale, as it can be after resizing.
    width = getattr(model.get_output_embeddings(), "out_features", None)
    return int(width or model.config.get_text_config(decoder=True).vocab_size)


def _mark_controls(tokenizer: Any, table: Table) -> None:
    """Each of the two lists of special tokens can lack some of the other's."""
    listed = set(tokenizer.all_special_tokens)
    for token, added in tokenizer.added_tokens_decoder.items():
        # A single character is still text where it has been borrowed for padding, as "!" often is.
        if added.special or (added.content in listed and len(added.content) > 1):
            table.set_control(token, added.content)


def _mistral_tokenizer(tokenizer: Any) -> Any:
    instruct = getattr(getattr(tokenizer, "tokenizer", None), "instruct_tokenizer", None)
    return instruct.tokenizer if instruct else None


def _read_python_tokenizer(tokenizer: Any) -> Table:
    """Goes by the tokenizer's ids, which some classes shift against those of their SentencePiece model."""
    if hasattr(tokenizer, "wordpiece_tokenizer"):
        raise VocabularyError(spelling.WORDPIECE_REFUSAL)
    pieces = tokenizer.get_vocab()
    table = Table.of_size(pieces.values())
    spell: Callable[[Any], bytes | None]
    if processor := getattr(tokenizer, "sp_model", None):
        spell = functools.partial(_sentencepiece_bytes, processor)
        table.encode = LazyEncoder(sentencepiece_encoder, processor.serialized_model_proto(), pieces)
    else:
        spell = _find_spelling(tokenizer)
        # A copy, so that a cached vocabulary does not keep the tokenizer that is its key alive.
        table.encode = LazyEncoder(python_encoder, copy.copy(tokenizer))

    added = tokenizer.added_tokens_decoder
    for piece, token in pieces.items():
        table.tokens[token] = added[token].content.encode() if token in added else spell(piece)
        if table.tokens[token] is None or piece == tokenizer.unk_token:
            table.set_control(token, piece)
    return table


def _sentencepiece_bytes(processor: Any, piece: str) -> bytes | None:
    return sentencepiece_model.piece_bytes(processor, processor.piece_to_id(piece))


def sentencepiece_encoder(source: bytes, ids: dict[str, int]) -> Encode:
    split: Any = sentencepiece_model.encoder(source)
    return lambda text: [ids[piece] for piece in split(text, out_type=str) if piece in ids]


def _find_spelling(tokenizer: Any) -> Callable[[Any], bytes]:
    """A Python tokenizer declares no decoder, so find the spelling that decodes a probe as it does."""
    pieces = [piece for piece in tokenizer.tokenize(_PROBE) if piece != tokenizer.unk_token]
    expected = tokenizer.convert_tokens_to_string(pieces).encode().lstrip(b" ")
    spellings: list[Callable[[Any], bytes]] = [bytes, spelling.byte_level, _sentencepiece_style]
    if " " in pieces:  # Spaces are written as they are, so a character stands for itself or for a byte.
        spellings = [_latin_1, str.encode]
    for spell in spellings:
        try:
            if b"".join(map(spell, pieces)).lstrip(b" ") == expected:
                return spell
        except (TypeError, UnicodeEncodeError):
            continue
    raise VocabularyError(
        f"{type(tokenizer).__name__} does not decode by joining its tokens, so they have no exact bytes"
    )


def _latin_1(piece: str) -> bytes:
    return piece.encode("latin-1")


def _sentencepiece_style(piece: str) -> bytes:
    return spelling.fallback_byte(piece) or spelling.marked_spaces(piece)


def python_encoder(tokenizer: Any) -> Encode:
    return lambda text: list(tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True))
