"""Making masks, and applying them to logits."""

from __future__ import annotations

import operator
import sys
from collections.abc import Sized
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from . import _native

if TYPE_CHECKING:
    import torch
    from numpy.typing import NDArray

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
    if _is_tensor(logits):
        _apply_to_tensor(logits, mask)
    else:
        _native.apply_mask(logits, mask)


def _is_tensor(value: object) -> TypeGuard[torch.Tensor]:
    # No tensor exists before torch is imported, and importing it takes seconds.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _apply_to_tensor(logits: torch.Tensor, mask: Any) -> None:
    import torch

    if not logits.is_cpu or logits.requires_grad:
        _apply_with_torch(logits, mask)
    elif logits.dtype is torch.bfloat16:
        _native.apply_mask(logits.view(torch.float16), mask, bfloat16=True)
    else:
        _native.apply_mask(logits, mask)


def _apply_with_torch(logits: torch.Tensor, mask: Any) -> None:
    """Mask logits that only torch can reach, or whose changes autograd must see."""
    import torch

    _check_tensor_logits(logits)
    grid = logits if logits.ndim == 2 else logits[None]
    rows, columns = grid.shape
    words = _mask_on_device(mask, rows, columns, logits.device)
    bits = 1 << torch.arange(_WORD_BITS, dtype=torch.int32, device=logits.device)
    forbidden = ((words[:, :, None] & bits) == 0).flatten(1)[:, :columns]
    covered = forbidden.shape[1]
    grid[:, :covered].masked_fill_(forbidden, -torch.inf)
    if covered < columns:
        grid[:, covered:].fill_(-torch.inf)


def _check_tensor_logits(logits: torch.Tensor) -> None:
    import torch

    if logits.dtype not in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
        raise TypeError(
            f"the logits tensor must hold float16, bfloat16, float32 or float64, not {logits.dtype}"
        )
    if logits.ndim not in (1, 2):
        raise ValueError(f"the logits tensor must have 1 or 2 dimensions, not {logits.ndim}")
    if logits.requires_grad and logits.is_leaf and torch.is_grad_enabled():
        raise ValueError("the logits are a leaf tensor that requires grad, so they cannot change in place")
    reach = 0
    for stride, length in sorted(zip(logits.stride(), logits.shape, strict=True)):
        if length > 1 and stride <= reach and logits.numel():
            raise ValueError(
                "the elements of the logits tensor overlap in memory, as after expand(); copy it first"
            )
        reach += stride * (length - 1)


def _mask_on_device(mask: Any, rows: int, columns: int, device: torch.device) -> torch.Tensor:
    """Return the mask, still packed, as int32 rows on `device`."""
    import torch

    if not _is_tensor(mask) or mask.is_cpu:
        _native.check_mask(mask, rows, columns)
        words = np.atleast_2d(mask.numpy() if _is_tensor(mask) else mask).view(np.int32)
        # A copy, since torch takes neither read-only arrays nor negative strides.
        return torch.from_numpy(words.copy()).to(device)
    if mask.dtype not in (torch.int32, torch.uint32):
        raise TypeError(f"the mask tensor must hold int32, not {mask.dtype}")
    grid: torch.Tensor = mask[None] if mask.ndim == 1 else mask
    if grid.ndim != 2 or len(grid) != rows:
        raise ValueError(f"the mask has shape {tuple(mask.shape)}, but the logits have {rows} row(s)")
    return grid.view(torch.int32).to(device)
