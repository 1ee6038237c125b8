"""Reads and writes text byte by byte, without a tokenizer."""

import numpy as np

from .._masks.arrays import allowed_by
from .._native import Matcher
from .._vocabularies.vocabulary import BYTES_EOS, single_bytes

END = BYTES_EOS
BYTES = single_bytes()


def allowed_bytes(matcher: Matcher) -> list[int]:
    """The bytes that may come next, in order, and `END` if the text may end."""
    allowed: list[int] = np.flatnonzero(allowed_by(matcher, BYTES)).tolist()
    return allowed
