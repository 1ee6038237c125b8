"""A model loaded by llama-cpp-python, read through llama.cpp's C API."""

import ctypes
import functools
import os
from typing import Any

from .._errors import VocabularyError
from . import spelling
from .table import Encode, LazyEncoder, Table


def check_model(llm: Any) -> None:
    import llama_cpp

    if not isinstance(llm, llama_cpp.Llama):
        raise TypeError(f"expected a llama_cpp.Llama, not {type(llm).__name__}")
    if llm.model is None:
        raise VocabularyError("the llama.cpp model has been closed")


def read_model(llm: Any) -> Table:
    import llama_cpp

    vocab: Any = llama_cpp.llama_model_get_vocab(llm.model)
    match llama_cpp.llama_vocab_type(vocab):
        case llama_cpp.LLAMA_VOCAB_TYPE_NONE:
            raise VocabularyError("the llama.cpp model has no tokenizer")
        case llama_cpp.LLAMA_VOCAB_TYPE_WPM:
            raise VocabularyError(spelling.WORDPIECE_REFUSAL)

    table = Table([], encode=LazyEncoder(encoder, os.path.abspath(llm.model_path)))
    buffer = ctypes.create_string_buffer(256)
    for token in range(llama_cpp.llama_vocab_n_tokens(vocab)):
        # `Llama.detokenize` loses a piece of more than 32 bytes. Here a negative size asks for more room.
        while (size := llama_cpp.llama_token_to_piece(vocab, token, buffer, len(buffer), 0, False)) < 0:
            buffer = ctypes.create_string_buffer(-size)
        table.tokens.append(buffer.raw[:size] or None)
        if size == 0:
            table.special[llama_cpp.llama_vocab_get_text(vocab, token).decode(errors="replace")] = token
        if llama_cpp.llama_vocab_is_eog(vocab, token):
            table.eos.append(token)
    return table


def encoder(path: str) -> Encode:
    """Loads the file's tokenizer alone. It adds no leading space, and outlives the user's model."""
    from llama_cpp import Llama

    overrides: dict[str, Any] = {
        "tokenizer.ggml.add_space_prefix": False,
        "tokenizer.ggml.remove_extra_whitespaces": False,
    }
    return functools.partial(_encode, Llama(path, vocab_only=True, kv_overrides=overrides, verbose=False))


def _encode(llm: Any, text: str) -> list[int]:
    return list(llm.tokenize(text.encode(), add_bos=False, special=False))
