"""Tells tokenizer files apart by their content."""

import json
import re
from pathlib import Path
from typing import Any

from .._errors import VocabularyError
from . import gguf, ranks, sentencepiece_model, tokenizers_json
from .table import Table

# In order of preference.
_FOLDER_FILES = ("tokenizer.json", "tekken.json", "tokenizer.model*", "*.model", "*.gguf")
_HEAD_SIZE = 4096
_RANK_LINE = re.compile(rb"[A-Za-z0-9+/]+=* [0-9]+\s")
# A protobuf whose first field is a piece, whose first field is its text.
_SENTENCEPIECE = re.compile(rb"\n.\n", re.DOTALL)
# The list of merges, as strings or as pairs of them. Parsing it would take most of the time and memory.
_STRINGS = rb'(?:[\s,]*+"[^"\\]*+(?:\\.[^"\\]*+)*+")++'
_MERGES = re.compile(rb'"merges"\s*:\s*\[(?:%b|(?:[\s,]*+\[%b\s*+\])++)\s*+\]' % (_STRINGS, _STRINGS))
_FOREIGN = {
    rb"\Z": "empty",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the file itself with `git lfs pull`",
    rb"(?i)\s*<(!doctype|html)": "an HTML page, perhaps from a failed download",
    rb"PK\x03\x04": "a zip archive or a PyTorch checkpoint",
    rb"\x1f\x8b": "compressed with gzip",
    rb'(?s).{4}\x00{4}\{"': "a safetensors file, which holds only weights",
    rb"lmgg|fmgg|tjgg": "a GGML file, the format before GGUF",
    rb"\[PAD\]\r?\n": "a WordPiece vocabulary, whose tokens have no exact bytes",
    rb"#version": "a list of BPE merges; use the tokenizer.json that goes with it",
}


def read_path(path: Path) -> Table:
    if path.is_dir():
        path = _file_in(path)
    try:
        table = _read_file(path)
        table.check_types()
        return table
    except VocabularyError as error:
        raise VocabularyError(f"cannot read a vocabulary from {path}: {error}") from error.__cause__
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise VocabularyError(f"cannot read a vocabulary from {path}: it is damaged ({error!r})") from error


def _file_in(folder: Path) -> Path:
    for pattern in _FOLDER_FILES:
        match sorted(folder.glob(pattern)):
            case [path]:
                return path
            case [_, _, *_] as paths:
                raise VocabularyError(f"{folder} holds {', '.join(path.name for path in paths)}; name one")
    raise VocabularyError(f"{folder} holds none of {', '.join(_FOLDER_FILES)}")


def _read_file(path: Path) -> Table:
    with path.open("rb") as file:
        head = file.read(_HEAD_SIZE)
    if head.startswith(gguf.MAGIC):
        return gguf.read_file(path)
    for pattern, description in _FOREIGN.items():
        if re.match(pattern, head):
            raise VocabularyError(f"it is {description}")
    if head.decode(json.detect_encoding(head), errors="replace").lstrip().startswith("{"):
        return _read_json(path)
    if _RANK_LINE.match(head):
        return ranks.read_rank_file(path.read_bytes())
    if _SENTENCEPIECE.match(head):
        return sentencepiece_model.read_model(path.read_bytes())
    raise VocabularyError(
        f"it is no tokenizer.json, GGUF, SentencePiece, Tekken or tiktoken file: {head[:24]!r}..."
    )


def _read_json(path: Path) -> Table:
    source = path.read_bytes()
    document = _parse_json(_MERGES.sub(b'"merges": []', source, count=1), "it")
    match document:
        case {"model": {"vocab": _}}:
            table = tokenizers_json.read_document(document, source)
            _read_configuration(path.parent, table)
            return table
        case {"config": _, "vocab": _}:
            return ranks.read_tekken_document(document)
    raise VocabularyError(
        f"it is JSON, but no tokenizer.json or Tekken file: its first keys are {list(document)[:4]}"
    )


def _read_configuration(folder: Path, table: Table) -> None:
    """A `tokenizer.json` names no EOS token. The files that transformers saves beside it do."""
    named = _optional_json(folder / "generation_config.json").get("eos_token_id")
    if named is not None:
        table.eos += named if isinstance(named, list) else [named]
    for name in ("tokenizer_config.json", "special_tokens_map.json"):
        match _optional_json(folder / name).get("eos_token"):
            case str(text) | {"content": str(text)}:
                table.eos += table.find([text])
                break


def _optional_json(path: Path) -> Any:
    return _parse_json(path.read_bytes(), path.name) if path.is_file() else {}


def _parse_json(source: bytes, subject: str) -> Any:
    try:
        return json.loads(source)
    except ValueError as error:
        raise VocabularyError(f"{subject} is truncated or malformed JSON: {error}") from error
