"""SentencePiece models, BPE and Unigram, read with the `sentencepiece` library."""

from typing import Any

from .._errors import VocabularyError
from . import spelling
from .table import Encode, LazyEncoder, Table


def read_model(source: bytes) -> Table:
    """Reads the contents of a `.model` file."""
    try:
        processor = _load(source)
    except RuntimeError as error:
        raise VocabularyError("it starts like a SentencePiece model, but is truncated or damaged") from error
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
    processor = _load(source)
    processor.override_normalizer_spec(add_dummy_prefix=False, remove_extra_whitespaces=False)
    encode: Encode = processor.encode
    return encode


def _load(source: bytes) -> Any:
    try:
        from sentencepiece import SentencePieceProcessor
    except ImportError as error:
        raise ImportError("reading a SentencePiece model needs: pip install sentencepiece") from error
    return SentencePieceProcessor(model_proto=source)
