"""The Triton kernels that mask logits on CUDA."""

from typing import Any

import torch
import triton
import triton.language as tl

# The logits of one program of `_forbid`.
_BLOCK_COLUMNS = tl.constexpr(2048)
# `_lift_bans` has one program for a whole row, so it takes larger steps with more threads.
_SEARCH_COLUMNS = tl.constexpr(16384)
_SEARCH_WARPS = 16
_VECTOR_BYTES = 16

# By all that Triton may specialize on. Its own look-up takes as long as the launch.
_compiled: dict[tuple[Any, ...], Any] = {}
# A program has a few layouts of logits, but those of whole prompts can have a stride for each length.
_MAX_LAYOUTS = 1024


def apply_with_triton(logits: torch.Tensor, words: torch.Tensor, lifts_bans: bool) -> None:
    """Mask 2-D logits with the int32 rows `words`, which their device can read."""
    rows, columns = logits.shape
    if not (rows and columns):
        return
    sizes = (columns, words.shape[1], *logits.stride(), *words.stride())
    offsets = (logits.data_ptr() % _VECTOR_BYTES, words.data_ptr() % _VECTOR_BYTES)
    layout, arguments = (logits.get_device(), logits.dtype, offsets, sizes), (logits, words, *sizes)
    if lifts_bans:
        _launch(_lift_bans, rows, layout, arguments, num_warps=_SEARCH_WARPS)
    _launch(_forbid, rows * -(-columns // _BLOCK_COLUMNS.value), layout, arguments)


def _launch(kernel: Any, programs: int, layout: object, arguments: tuple[Any, ...], **options: int) -> None:
    key, grid = (kernel.fn, layout), (programs, 1, 1)
    # Triton's interpreter compiles nothing, and so comes to the second case each time.
    if (compiled := _compiled.get(key)) is not None:
        compiled[grid](*arguments)
    else:
        if len(_compiled) >= _MAX_LAYOUTS:
            _compiled.clear()
        _compiled[key] = kernel[grid](*arguments, **options)


# Triton reads annotations as the types of its own language, so only constants have one.
@triton.jit  # type: ignore[untyped-decorator]
def _forbid(  # type: ignore[no-untyped-def]
    logits, words, columns, word_count, row_stride, column_stride, mask_row_stride, word_stride
):
    # The logits in one vector.
    lanes: tl.constexpr = 128 // logits.dtype.element_ty.primitive_bitwidth
    blocks_in_row = tl.cdiv(columns, _BLOCK_COLUMNS)
    # Offsets have 64 bits, since the logits of a long prompt have more than 2**31 elements.
    row = (tl.program_id(0) // blocks_in_row).to(tl.int64)
    first = tl.program_id(0) % blocks_in_row * _BLOCK_COLUMNS + lanes * tl.arange(0, _BLOCK_COLUMNS // lanes)
    index = first >> 5
    word = tl.load(words + row * mask_row_stride + index.to(tl.int64) * word_stride, index < word_count, 0)
    all_lanes = (1 << lanes) - 1
    bits = (word >> (first & 31) & all_lanes)[:, None]

    # Whole vectors are moved, which is far quicker than single logits. One that is wholly allowed is left
    # alone, and one that is wholly forbidden is not read.
    lane = tl.arange(0, lanes)[None, :]
    column = first[:, None] + lane
    pointers = logits + row * row_stride + column.to(tl.int64) * column_stride
    changes = (column < columns) & (bits != all_lanes)
    before = tl.load(pointers, changes & (bits != 0))

    # Bits are blended, not chosen with `tl.where`: ptxas 12.8 can overwrite a live predicate when it makes
    # many of them from bits, and then masks the wrong logits. A test looks for that instruction.
    forbidden = _forbidden_like(before)
    kept = (bits << (31 - lane) >> 31).to(forbidden.dtype)
    after = before.to(forbidden.dtype, bitcast=True) & kept | forbidden & ~kept
    tl.store(pointers, after.to(before.dtype, bitcast=True), changes)


@triton.jit  # type: ignore[untyped-decorator]
def _lift_bans(  # type: ignore[no-untyped-def]
    logits, words, columns, word_count, row_stride, column_stride, mask_row_stride, word_stride
):
    """Zeroes each row whose allowed tokens are all banned. Mostly the first block shows one that is not."""
    row = tl.program_id(0).to(tl.int64)
    start = tl.full((), 0, tl.int64)
    has_choice = tl.full((), 0, tl.int32)
    while (start < columns) & (has_choice == 0):
        column = start + tl.arange(0, _SEARCH_COLUMNS)
        index = column >> 5
        is_covered = (column < columns) & (index < word_count)
        word = tl.load(words + row * mask_row_stride + index * word_stride, is_covered, 0)
        scores = tl.load(logits + row * row_stride + column * column_stride, column < columns)
        forbidden = _forbidden_like(scores)
        bits = scores.to(forbidden.dtype, bitcast=True)
        # Some processors ban with the lowest finite number, whose bits are one less.
        is_choice = (bits != forbidden) & (bits != forbidden - 1)
        has_choice = tl.max(word >> (column & 31).to(tl.int32) & is_choice.to(tl.int32))
        start += _SEARCH_COLUMNS
    while (start > 0) & (has_choice == 0):
        start -= _SEARCH_COLUMNS
        column = start + tl.arange(0, _SEARCH_COLUMNS)
        zeros = tl.zeros(column.shape, tl.float32).to(logits.dtype.element_ty)
        tl.store(logits + row * row_stride + column * column_stride, zeros, column < columns)


@triton.jit  # type: ignore[untyped-decorator]
def _forbidden_like(scores):  # type: ignore[no-untyped-def]
    """The bits of `-inf`, as integers of the shape and width of `scores`."""
    width: tl.constexpr = scores.dtype.primitive_bitwidth
    integer: tl.constexpr = tl.int16 if width == 16 else tl.int32 if width == 32 else tl.int64
    return tl.full(scores.shape, float("-inf"), tl.float32).to(scores.dtype).to(integer, bitcast=True)
