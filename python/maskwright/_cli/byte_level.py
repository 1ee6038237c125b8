"""A vocabulary of single bytes, with which a matcher reads and writes text without a tokenizer."""

import numpy as np

from .._masks import new_mask
from .._native import Matcher
from .._vocabulary import Vocabulary

END = 256
BYTES = Vocabulary([*(bytes([byte]) for byte in range(END)), None], eos=END)


def allowed_bytes(matcher: Matcher) -> list[int]:
    """The bytes that may come next, in order, and `END` if the text may end."""
    mask = new_mask(1, BYTES)
    matcher.fill_mask(mask)
    bits = np.unpackbits(mask.astype("<i4").view(np.uint8), bitorder="little")
    allowed: list[int] = np.flatnonzero(bits).tolist()
    return allowed
