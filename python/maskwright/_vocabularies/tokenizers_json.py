"""Hugging Face's `tokenizers` library and its `tokenizer.json`. The decoder says how pieces spell bytes."""

import functools
import importlib.util
import json
from collections.abc import Callable, Iterable
from typing import Any

from .._errors import VocabularyError
from . import spelling
from .table import Encode, LazyEncoder, Table

Json = dict[str, Any]


def read_document(document: Json, source: bytes) -> Table:
    """Reads a parsed `tokenizer.json`, whose text is `source`."""
    model = document["model"]
    pieces, unknown = model["vocab"], model.get("unk_token")
    if isinstance(pieces, list):  # Unigram lists [piece, score] pairs.
        if model.get("unk_id") is not None:
            unknown = pieces[model["unk_id"]][0]
        pieces = {piece: token for token, (piece, _) in enumerate(pieces)}
    added = [(each["id"], each["content"], each["special"]) for each in document.get("added_tokens", [])]
    table = _read(pieces, added, unknown, document.get("decoder"), model.get("end_of_word_suffix"))
    if importlib.util.find_spec("tokenizers"):
        table.encode = LazyEncoder(encoder_from_json, source)
    return table


def read_tokenizer(tokenizer: Any, unknown: str | None) -> Table:
    """Reads a `tokenizers.Tokenizer` without serialising its merges, which would take most of the time."""
    decoder = json.loads(tokenizer.decoder.__getstate__()) if tokenizer.decoder else None
    added = [
        (token, each.content, each.special) for token, each in tokenizer.get_added_tokens_decoder().items()
    ]
    pieces = tokenizer.get_vocab(with_added_tokens=False)
    table = _read(pieces, added, unknown, decoder, getattr(tokenizer.model, "end_of_word_suffix", None))
    table.encode = LazyEncoder(encoder_from_tokenizer, tokenizer)
    return table


def _read(
    pieces: dict[str, int],
    added: Iterable[tuple[int, str, bool]],
    unknown: str | None,
    decoder: Json | None,
    word_suffix: str | None,
) -> Table:
    if word_suffix:
        raise VocabularyError(f"tokens that end a word with {word_suffix!r} have no exact bytes")
    spell = _spelling(decoder)
    table = Table.of_size(pieces.values())
    for piece, token in pieces.items():
        table.tokens[token] = spell(piece)
    for token, content, is_control in added:
        if is_control:
            table.set_control(token, content)
        elif content not in pieces:
            table.set_text(token, spelling.added_text(content, spell))
    if unknown in pieces:
        table.set_control(pieces[unknown], unknown)
    return table


def _spelling(decoder: Json | None) -> Callable[[str], bytes]:
    """What the decoder makes of a piece in the middle of a text."""
    if decoder is None:
        raise VocabularyError(
            "the tokenizer has no decoder, so its tokens have no exact bytes; "
            "give them yourself with Vocabulary(tokens, eos=...)"
        )
    replacements: list[tuple[str, str]] = []
    finish: Callable[[str], bytes] = str.encode
    byte_fallback = fused = False
    for step in _steps(decoder):
        match step:
            case {"type": "ByteLevel"}:
                finish, fused = spelling.byte_level, True
            case {"type": "Metaspace"}:
                replacements.append((step["replacement"], " "))
            case {"type": "Replace", "pattern": {"String": pattern}}:
                replacements.append((pattern, step["content"]))
            case {"type": "ByteFallback"}:
                byte_fallback = True
            case {"type": "Fuse"}:
                fused = True
            case {"type": "Strip"} if fused:
                pass  # It trims the ends of the whole text, not of a token.
            case {"type": "WordPiece"}:
                raise VocabularyError(spelling.WORDPIECE_REFUSAL)
            case _:
                raise VocabularyError(f"the decoder step {json.dumps(step)} gives tokens no exact bytes")

    def spell(piece: str) -> bytes:
        if byte_fallback and (byte := spelling.fallback_byte(piece)):
            return byte
        for old, new in replacements:
            piece = piece.replace(old, new)
        return finish(piece)

    return spell if byte_fallback or replacements else finish


def _steps(decoder: Json) -> list[Json]:
    if decoder["type"] == "Sequence":
        return [step for inner in decoder["decoders"] for step in _steps(inner)]
    return [decoder]


def encoder_from_tokenizer(tokenizer: Any) -> Encode:
    return encoder_from_json(tokenizer.to_str())


def encoder_from_json(source: str | bytes) -> Encode:
    """A private copy of the tokenizer that adds nothing to a text and trims nothing from it."""
    from tokenizers import Tokenizer

    document = json.loads(source)
    document.update(
        normalizer=_verbatim(document.get("normalizer")),
        pre_tokenizer=_verbatim(document.get("pre_tokenizer")),
        post_processor=None,
        padding=None,
        truncation=None,
    )
    tokenizer = Tokenizer.from_str(json.dumps(document))
    tokenizer.encode_special_tokens = True
    return functools.partial(_encode, tokenizer)


def _encode(tokenizer: Any, text: str) -> list[int]:
    return list(tokenizer.encode(text, add_special_tokens=False).ids)


def _verbatim(step: Any) -> Any:
    """A normalizer or pre-tokenizer, less whatever adds or removes spaces."""
    match step:
        case {"type": "Sequence"}:
            key = "normalizers" if "normalizers" in step else "pretokenizers"
            return {**step, key: [kept for inner in step[key] if (kept := _verbatim(inner))]}
        case {"type": "Prepend" | "Strip" | "WhitespaceSplit"} | {"type": "Replace", "pattern": {"Regex": _}}:
            return None
        case {"type": "Metaspace"}:
            kept = {key: value for key, value in step.items() if key != "add_prefix_space"}
            return {**kept, "prepend_scheme": "never"}
        case {"type": "ByteLevel", "add_prefix_space": True}:
            return {**step, "add_prefix_space": False}
    return step
