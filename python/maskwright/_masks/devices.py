"""Masks logits where torch keeps them. Only the packed mask crosses to a device, and nothing comes back."""

import functools
import importlib.util
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .. import _native
from .arrays import apply_mask

_WORD_BITS = 32

_has_triton = importlib.util.find_spec("triton") is not None


def apply_on_device(logits: torch.Tensor, mask: Any) -> None:
    """Mask logits that only torch can reach, or whose changes autograd must see."""
    _check_logits(logits)
    grid = logits if logits.ndim == 2 else logits[None]
    words = mask_beside(grid, mask)
    if not (grid.is_cuda and not grid.requires_grad and _try_triton(grid, words)):
        _apply_with_torch(grid, words)


def apply_over_bans(logits: torch.Tensor, mask: Any) -> None:
    """Mask 2-D logits. Where all allowed tokens are banned, make them all equally likely."""
    words = mask_beside(logits, mask)
    apply_mask(logits, words)
    # Done to every row, since asking whether any needs it would wait for the device.
    logits.masked_fill_(logits.amax(dim=1, keepdim=True) <= torch.finfo(logits.dtype).min, 0)
    apply_mask(logits, words)


def mask_beside(logits: torch.Tensor, mask: Any) -> torch.Tensor:
    """Return the mask, still packed, as int32 rows on the device of the 2-D `logits`."""
    rows, columns = logits.shape
    if not isinstance(mask, torch.Tensor) or mask.is_cpu:
        array = mask.numpy() if isinstance(mask, torch.Tensor) else mask
        _native.check_mask(array, rows, columns)
        return _send(np.atleast_2d(array).view(np.int32), logits.device)
    if mask.dtype is not torch.int32 and mask.dtype is not torch.uint32:
        raise TypeError(f"the mask tensor must hold int32, not {mask.dtype}")
    grid = mask[None] if mask.ndim == 1 else mask
    if grid.ndim != 2 or grid.shape[0] != rows:
        raise ValueError(f"the mask has shape {tuple(mask.shape)}, but the logits have {rows} row(s)")
    if grid.dtype is not torch.int32:
        grid = grid.view(torch.int32)
    return grid if grid.device == logits.device else grid.to(logits.device)


def _send(words: NDArray[np.int32], device: torch.device) -> torch.Tensor:
    # A copy, so that the caller may refill its mask while this one is on its way. torch keeps a pool of
    # pinned blocks, and reuses one only when the transfer has ended.
    is_pinned = device.type in ("cuda", "xpu")
    staged = torch.empty(words.shape, dtype=torch.int32, device="cpu", pin_memory=is_pinned)
    # torch copies on all its threads, but takes no array that is read-only or reversed.
    is_plain = words.flags.writeable and min(words.strides) >= 0
    staged.copy_(torch.from_numpy(words if is_plain else words.copy()))
    return staged.to(device, non_blocking=is_pinned)


def _try_triton(logits: torch.Tensor, words: torch.Tensor) -> bool:
    global _has_triton
    if _has_triton:
        # Triton builds with a C compiler and the driver's headers, which many containers lack.
        try:
            _kernel()(logits, words)
        except Exception as error:
            _has_triton = False
            message = f"the Triton kernel cannot run, so slower torch operations apply the masks: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=5)
    return _has_triton


@functools.cache
def _kernel() -> Callable[[torch.Tensor, torch.Tensor], None]:
    from .triton_kernel import apply_on_their_gpu

    return apply_on_their_gpu


def _apply_with_torch(logits: torch.Tensor, words: torch.Tensor) -> None:
    columns = logits.shape[1]
    bits = 1 << torch.arange(_WORD_BITS, dtype=torch.int32, device=logits.device)
    forbidden = ((words[:, :, None] & bits) == 0).flatten(1)[:, :columns]
    covered = forbidden.shape[1]
    logits[:, :covered].masked_fill_(forbidden, -torch.inf)
    if covered < columns:
        logits[:, covered:].fill_(-torch.inf)


def _check_logits(logits: torch.Tensor) -> None:
    if logits.dtype not in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
        raise TypeError(
            f"the logits tensor must hold float16, bfloat16, float32 or float64, not {logits.dtype}"
        )
    if logits.ndim not in (1, 2):
        raise ValueError(f"the logits tensor must have 1 or 2 dimensions, not {logits.ndim}")
    if logits.requires_grad and logits.is_leaf and torch.is_grad_enabled():
        raise ValueError("the logits are a leaf tensor that requires grad, so they cannot change in place")
    if logits.is_contiguous():
        return
    reach = 0
    for stride, length in sorted(zip(logits.stride(), logits.shape, strict=True)):
        if length > 1 and stride <= reach and logits.numel():
            raise ValueError(
                "the elements of the logits tensor overlap in memory, as after expand(); copy it first"
            )
        reach += stride * (length - 1)
