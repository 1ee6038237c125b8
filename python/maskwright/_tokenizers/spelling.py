"""The ways in which tokenizers spell bytes as the text of a piece."""

import codecs
import re
from collections.abc import Callable

SPACE_MARK = "▁"
WORDPIECE_REFUSAL = (
    "WordPiece tokens have no exact bytes: the tokenizer drops the spaces between words, and its "
    "decoder guesses where they were"
)

_BYTE_PIECE = re.compile("<0x([0-9A-Fa-f]{2})>")


def _byte_level_alphabet() -> dict[int, int]:
    """Visible Latin-1 characters stand for themselves; the other bytes take U+0100 onwards, in order."""
    visible = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
    others = [byte for byte in range(256) if byte not in visible]
    return {byte: byte for byte in visible} | dict(enumerate(others, start=0x100))


_BYTE_LEVEL = _byte_level_alphabet()


def byte_level(piece: str) -> bytes:
    """GPT-2's spelling, one character for each byte. A piece outside that alphabet is plain text."""
    try:
        return codecs.charmap_encode(piece, "strict", _BYTE_LEVEL)[0]
    except UnicodeEncodeError:
        return piece.encode()


def fallback_byte(piece: str) -> bytes | None:
    """The byte of a piece such as `<0x0A>`."""
    match = _BYTE_PIECE.fullmatch(piece)
    return bytes.fromhex(match[1]) if match else None


def marked_spaces(piece: str) -> bytes:
    """SentencePiece's spelling of text."""
    return piece.replace(SPACE_MARK, " ").encode()


def added_text(content: str, spell: Callable[[str], bytes]) -> bytes:
    """The bytes of an added token, which is whole text even where the decoder would take `é` for one byte."""
    spelled = spell(content)
    try:
        spelled.decode()
    except UnicodeDecodeError:
        return content.encode()
    return spelled
