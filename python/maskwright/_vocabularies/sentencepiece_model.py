"""SentencePiece models, BPE and Unigram, read with the `sentencepiece` library."""

import re
from typing import Any

from .._errors import VocabularyError
from .._extras import importing
from . import spelling
from .table import Encode, LazyEncoder, Table

# The protobuf for `normalizer_spec { add_dummy_prefix: false remove_extra_whitespaces: false }`.
# Appended to a model, it overrides those two fields.
_KEEP_SPACES = b"\x1a\x04\x18\x00\x20\x00"
# What follows a piece's text: its score, and perhaps its type.
_END_OF_PIECE = rb"(?s:\x15.{4}(\x18.)?)"
_DAMAGED = "it starts like a SentencePiece model, but is truncated or damaged"


def read_model(source: bytes) -> Table:
    """Reads the contents of a `.model` file."""
    try:
        processor = _load(source)
    except RuntimeError as error:
        raise VocabularyError(_DAMAGED) from error
    # The model's settings follow its pieces. A file cut between two pieces loads, as a smaller model.
    last_piece = processor.id_to_piece(processor.get_piece_size() - 1).encode()
    if re.search(re.escape(last_piece) + _END_OF_PIECE + rb"\Z", source):
        raise VocabularyError(_DAMAGED)
    table = Table([piece_bytes(processor, token) for token in range(processor.get_piece_size())])
    table.special = {
        processor.id_to_piece(token): token for token, text in enumerate(table.tokens) if text is None
    }
    table.eos = [processor.eos_id()] if processor.eos_id() >= 0 else []
    table.encode = LazyEncoder(encoder, source)
    return table


def piece_bytes(processor: Any, token: int) -> bytes | None:
    if processor.is_control(token) or processor.is_unknown(token) or processor.is_unused(token):
        return None
    piece = processor.id_to_piece(token)
    return spelling.fallback_byte(piece) if processor.is_byte(token) else spelling.marked_spaces(piece)


def encoder(source: bytes) -> Encode:
    encode: Encode = _load(source + _KEEP_SPACES).encode
    return encode


def _load(source: bytes) -> Any:
    with importing("reading a SentencePiece model", extra="sentencepiece"):
        from sentencepiece import SentencePieceProcessor
    return SentencePieceProcessor(model_proto=source)
