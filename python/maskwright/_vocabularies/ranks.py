"""Formats that list raw bytes by rank: tiktoken, and Mistral's Tekken, which is built on it."""

import binascii
import importlib.util
from collections.abc import Sequence
from typing import Any

from .._errors import VocabularyError
from .table import Encode, LazyEncoder, Table

# Tekken files up to version 7 do not list their control tokens, which have these fixed ids.
_TEKKEN_V7_CONTROLS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]"),
    *("[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
)


def read_encoding(encoding: Any) -> Table:
    """Reads a `tiktoken.Encoding`, through the attributes that tiktoken documents for extending one."""
    table = _from_ranks(encoding._mergeable_ranks)
    table.encode = LazyEncoder(encoder, encoding._pat_str, list(table.tokens))
    for name, token in encoding._special_tokens.items():
        table.set_control(token, name)
    return table


def read_rank_file(source: bytes) -> Table:
    """Reads tiktoken's lines of base64 and rank. They name no control token and no way to split text."""
    lines = (line.split() for line in source.splitlines() if line.strip())
    table = _from_ranks({_from_base64(text): int(rank) for text, rank in lines})
    table.is_partial = True
    return table


def read_tekken_document(document: dict[str, Any]) -> Table:
    """Reads a parsed Tekken file, which lists more entries than the vocabulary uses."""
    config = document["config"]
    control_count = config["default_num_special_tokens"]
    text_count = config["default_vocab_size"] - control_count
    if not 0 < text_count <= len(document["vocab"]):
        raise VocabularyError(f"it is a Tekken file with {len(document['vocab'])} tokens of {text_count}")
    texts = [_from_base64(entry["token_bytes"]) for entry in document["vocab"][:text_count]]
    names = {entry["rank"]: entry["token_str"] for entry in document.get("special_tokens") or []}
    names = names or dict(enumerate(_TEKKEN_V7_CONTROLS))
    controls = [names.get(token, f"<SPECIAL_{token}>") for token in range(control_count)]
    return _tekken(controls, texts, config["pattern"])


def read_tekkenizer(tekkenizer: Any) -> Table:
    """Reads mistral-common's `Tekkenizer`."""
    controls = [tekkenizer.id_to_piece(token) for token in range(tekkenizer.num_special_tokens)]
    encoding = tekkenizer._model
    return _tekken(controls, _from_ranks(encoding._mergeable_ranks).tokens, encoding._pat_str)


def _tekken(controls: list[str], texts: Sequence[bytes | None], pattern: str) -> Table:
    table = Table([*[None] * len(controls), *texts], {name: token for token, name in enumerate(controls)})
    if importlib.util.find_spec("tiktoken"):
        table.encode = LazyEncoder(encoder, pattern, list(table.tokens))
    return table


def _from_ranks(ranks: dict[bytes, int]) -> Table:
    table = Table.of_size(ranks.values())
    for text, token in ranks.items():
        table.tokens[token] = text
    return table


def _from_base64(text: str | bytes) -> bytes:
    return binascii.a2b_base64(text, strict_mode=True)


def encoder(pattern: str, tokens: list[bytes | None]) -> Encode:
    import tiktoken

    ranks = {text: token for token, text in enumerate(tokens) if text}
    encoding = tiktoken.Encoding("maskwright", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return encoding.encode_ordinary
