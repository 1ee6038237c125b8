"""The ways in which tokenizers spell bytes as the text of a piece."""

import codecs
import itertools
import re
from collections.abc import Callable

SPACE_MARK = "▁"
WORDPIECE_REFUSAL = (
    "WordPiece tokens have no exact bytes: the tokenizer drops the spaces between words, and its "
    "decoder guesses where they were"
)

_BYTE_PIECE = re.compile("<0x([0-9A-Fa-f]{2})>")


def _byte_level_alphabet() -> str:
    """Visible Latin-1 characters stand for themselves; the other bytes take U+0100 onwards, in order."""
    stand_ins = map(chr, itertools.count(0x100))
    latin_1 = map(chr, range(256))
    return "".join(each if each.isprintable() and each != " " else next(stand_ins) for each in latin_1)


_ALPHABET = _byte_level_alphabet()
# Python builds its fast kind of map only where NUL stands for itself.
_BYTE_LEVEL = codecs.charmap_build("\0" + _ALPHABET[1:])
_NUL_STAND_IN = _ALPHABET[0]


def byte_level(piece: str) -> bytes:
    """GPT-2's spelling, one character for each byte. A piece outside that alphabet is plain text."""
    try:
        return codecs.charmap_encode(piece.replace(_NUL_STAND_IN, "\0"), "strict", _BYTE_LEVEL)[0]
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
