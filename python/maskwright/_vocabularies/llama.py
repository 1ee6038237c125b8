"""A model loaded by llama-cpp-python, read through llama.cpp's C API."""

import ctypes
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
    import llama_cpp
    from llama_cpp._internals import LlamaModel

    switched_off = [b"tokenizer.ggml.add_space_prefix", b"tokenizer.ggml.remove_extra_whitespaces"]
    overrides = (llama_cpp.llama_model_kv_override * (len(switched_off) + 1))()  # An empty key ends them.
    for override, key in zip(overrides, switched_off, strict=False):
        override.key, override.tag = key, llama_cpp.LLAMA_KV_OVERRIDE_TYPE_BOOL
    parameters = llama_cpp.llama_model_default_params()
    parameters.vocab_only, parameters.kv_overrides = True, overrides
    model = LlamaModel(path_model=path, params=parameters, verbose=False)
    return lambda text: model.tokenize(text.encode(), add_bos=False, special=False)
