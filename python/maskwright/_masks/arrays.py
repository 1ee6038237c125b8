"""Making masks, and applying them to logits."""

from __future__ import annotations

import functools
import importlib
import operator
import sys
from collections.abc import Callable, Sized
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeGuard, TypeVar

import numpy as np

from .. import _native

if TYPE_CHECKING:
    import torch
    from numpy.typing import NDArray

    from .._vocabularies.vocabulary import Vocabulary

_T = TypeVar("_T")

_WORD_BITS = 32
_WORD_BYTES = 4
_CACHE_LINE_BYTES = 64


def new_mask(rows: int, vocabulary: Sized) -> NDArray[np.int32]:
    """Return a mask of `rows` rows, each of which allows every token until it is filled.

    Token `t` is bit `t & 31` of word `t >> 5`, and 1 means allowed.
    """
    rows = operator.index(rows)
    if rows < 0:
        raise ValueError(f"rows must be 0 or more, not {rows}")
    if not isinstance(vocabulary, Sized):
        raise TypeError(f"vocabulary must be a Vocabulary, not {type(vocabulary).__name__}")
    words, last_bits = -(-len(vocabulary) // _WORD_BITS), len(vocabulary) % _WORD_BITS
    # NumPy aligns to 16 bytes, which would make every other vector store straddle two cache lines.
    memory = np.full(rows * words + _CACHE_LINE_BYTES // _WORD_BYTES, -1, dtype=np.int32)
    start = -memory.ctypes.data % _CACHE_LINE_BYTES // _WORD_BYTES
    mask = memory[start : start + rows * words].reshape(rows, words)
    if last_bits:
        mask[:, -1] = (1 << last_bits) - 1
    return mask


def apply_mask(logits: NDArray[Any] | torch.Tensor, mask: NDArray[Any] | torch.Tensor) -> None:
    """Set the logit of each token that `mask` forbids to `-inf`, in place.

    `logits` is a NumPy array or a torch tensor on any device, of any float type and any strides. It has one
    row for each row of `mask`; a 1-D array is one row. Columns past the vocabulary are forbidden.
    """
    if _needs_torch(logits):
        _device_module().apply_on_device(logits, mask)
    else:
        _call_kernel(_native.apply_mask, logits, mask)


def apply_over_bans(logits: Any, mask: NDArray[np.int32] | torch.Tensor) -> list[int]:
    """Like `apply_mask` for 2-D logits, but where all allowed tokens are banned they become equally likely.

    Returns those rows, as far as it can tell without waiting for a device.
    """
    if _needs_torch(logits):
        _device_module().apply_over_bans(logits, mask)
        return []
    return _call_kernel(_native.apply_over_bans, logits, mask)


def allowed_by(matcher: _native.Matcher, vocabulary: Vocabulary) -> NDArray[np.bool_]:
    """For each token, whether it may come next."""
    mask = new_mask(1, vocabulary)
    matcher.fill_mask(mask)
    bits = np.unpackbits(mask.astype("<i4").view(np.uint8), count=len(vocabulary), bitorder="little")
    return bits.view(np.bool_)


def eos_mask(vocabulary: Vocabulary) -> NDArray[np.int32]:
    """The row of a sequence that has ended or failed. An empty row would stop the host's sampler."""
    mask = new_mask(1, vocabulary)
    words = mask[0].view(np.uint32)
    words[:] = 0
    for token in vocabulary.eos:
        words[token >> 5] |= np.uint32(1 << (token & 31))
    return mask


def _is_tensor(value: object) -> TypeGuard[torch.Tensor]:
    # No tensor exists before torch is imported, and importing it takes seconds.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _needs_torch(logits: object) -> bool:
    return _is_tensor(logits) and (not logits.is_cpu or logits.requires_grad)


def _call_kernel(kernel: Callable[..., _T], logits: Any, mask: Any) -> _T:
    # NumPy, through which the memory is lent, has no bfloat16.
    if _is_tensor(logits) and logits.dtype is (torch := sys.modules["torch"]).bfloat16:
        return kernel(logits.view(torch.float16), mask, bfloat16=True)
    return kernel(logits, mask)


@functools.cache
def _device_module() -> ModuleType:
    """An import statement at each call would cost a tenth of a kernel's launch."""
    return importlib.import_module(".devices", __package__)
