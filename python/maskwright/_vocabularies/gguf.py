"""The tokenizer in a GGUF file's metadata.

The `gguf` package makes NumPy arrays for each string that it reads, which takes many seconds for a
vocabulary, so the header is read here.
"""

import enum
import importlib.util
import mmap
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._errors import VocabularyError
from . import llama, spelling
from .table import END_OF_TEXT, LazyEncoder, Table

MAGIC = b"GGUF"

_STRING, _ARRAY = 8, 9
# The `struct` codes of the other value types.
_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}

_SPELLINGS: dict[str, Callable[[str], bytes]] = {
    "gpt2": spelling.byte_level,
    "llama": spelling.marked_spaces,
    "t5": spelling.marked_spaces,
    "gemma4": spelling.marked_spaces,
}


class _TokenType(enum.IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


def read_file(path: Path) -> Table:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            fields = _Header(data).tokenizer_fields()
        except (struct.error, OverflowError) as error:
            raise VocabularyError(f"it is a GGUF file that is truncated after {len(data)} bytes") from error
    table = _read_tokens(fields)
    if importlib.util.find_spec("llama_cpp"):
        table.encode = LazyEncoder(llama.encoder, str(path.resolve()))
    return table


def _read_tokens(fields: dict[str, Any]) -> Table:
    if "tokens" not in fields:
        raise VocabularyError("it is a GGUF file without a tokenizer, such as an adapter or a later shard")
    model = fields["model"].decode()
    if model == "bert":
        raise VocabularyError(spelling.WORDPIECE_REFUSAL)
    if model not in _SPELLINGS:
        raise VocabularyError(
            f"its GGUF tokenizer model is {model!r}; use Vocabulary.from_llama_cpp for that"
        )
    spell = _SPELLINGS[model]
    pieces = fields["tokens"]
    types = fields.get("token_type") or [_TokenType.NORMAL] * len(pieces)

    table = Table([None] * len(pieces))
    for token, (piece, token_type) in enumerate(zip(pieces, types, strict=True)):
        match token_type:
            case _TokenType.NORMAL:
                table.tokens[token] = spell(piece.decode())
            case _TokenType.USER_DEFINED:
                table.tokens[token] = piece
            case _TokenType.BYTE:
                table.tokens[token] = spelling.fallback_byte(piece.decode())
            case _TokenType.CONTROL | _TokenType.UNKNOWN:
                table.special[piece.decode()] = token
    # Whatever a file names, llama.cpp also ends at these spellings. Beside Gemma's <eos>, </s> is HTML.
    ends = table.find(["<eos>"] if "<eos>" in table.special else END_OF_TEXT)
    named = (fields.get(f"{name}_token_id", -1) for name in ("eos", "eot", "eom"))
    table.eos = [token for token in named if 0 <= token < len(pieces)] + ends
    return table


class _Header:
    """A cursor over the key-value pairs at the start of the file."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._offset = len(MAGIC)

    def tokenizer_fields(self) -> dict[str, Any]:
        version, _tensor_count, pair_count = self._unpack("IQQ")
        if version not in (2, 3):
            raise VocabularyError(
                f"it is GGUF version {version}; only little-endian versions 2 and 3 are read"
            )
        fields = {}
        for _ in range(pair_count):
            key = self._values(_STRING, 1)[0].decode()
            (value_type,) = self._unpack("I")
            value = (
                self._values(*self._unpack("IQ")) if value_type == _ARRAY else self._values(value_type, 1)[0]
            )
            if key.startswith("tokenizer.ggml."):
                fields[key.removeprefix("tokenizer.ggml.")] = value
        return fields

    def _values(self, value_type: int, count: int) -> list[Any]:
        if value_type == _STRING:
            return self._strings(count)
        if value_type not in _NUMBERS:
            raise VocabularyError(
                f"it is a damaged GGUF file: value type {value_type} at byte {self._offset}"
            )
        return list(self._unpack(f"{count}{_NUMBERS[value_type]}"))

    def _strings(self, count: int) -> list[bytes]:
        data, end, read_length = self._data, self._offset, struct.Struct("<Q").unpack_from
        strings = []
        for _ in range(count):
            start = end + 8
            end = start + read_length(data, end)[0]
            if end > len(data):
                raise struct.error("a string runs past the end of the file")
            strings.append(data[start:end])
        self._offset = end
        return strings

    def _unpack(self, codes: str) -> tuple[Any, ...]:
        layout = struct.Struct(f"<{codes}")
        values = layout.unpack_from(self._data, self._offset)
        self._offset += layout.size
        return values
