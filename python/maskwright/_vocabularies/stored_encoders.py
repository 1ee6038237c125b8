"""A vocabulary's `encode` as it is pickled. Stored files outlive private names, so they hold none."""

from collections.abc import Callable

from .._pickling import dumps_or_none, loads_or_none
from . import llama, ranks, sentencepiece_model, tokenizers_json, transformers_backends
from .table import Encode, LazyEncoder

# These names, and the arguments that go with each, are part of the pickle format.
_BUILDERS: dict[str, Callable[..., Encode]] = {
    "llama.cpp": llama.encoder,
    "sentencepiece": sentencepiece_model.encoder,
    "sentencepiece with ids": transformers_backends.sentencepiece_encoder,
    "tiktoken": ranks.encoder,
    "tokenizers": tokenizers_json.encoder_from_json,
    "transformers": transformers_backends.python_encoder,
}
_USERS_OWN = "function"


def store(encode: Encode | None) -> tuple[str, bytes]:
    if not isinstance(encode, LazyEncoder):
        return _USERS_OWN, dumps_or_none(encode)
    if encode.build is tokenizers_json.encoder_from_tokenizer:
        encode = LazyEncoder(tokenizers_json.encoder_from_json, encode.arguments[0].to_str())
    kind = next(kind for kind, build in _BUILDERS.items() if build is encode.build)
    return kind, dumps_or_none(encode.arguments)


def restore(kind: str, pickled: bytes) -> Encode | None:
    content = loads_or_none(pickled)
    encode: Encode | None = (
        content if kind == _USERS_OWN or content is None else LazyEncoder(_BUILDERS[kind], *content)
    )
    return encode
