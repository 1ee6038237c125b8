"""The Triton kernel behind `apply_mask` on CUDA."""

import torch
import triton
import triton.language as tl

_BLOCK_COLUMNS = 2048
_VECTOR_BYTES = 16


def apply_on_their_gpu(logits: torch.Tensor, words: torch.Tensor) -> None:
    """Triton launches on the current GPU. Choosing one takes as long as the kernel, so only where needed."""
    if logits.get_device() == torch.cuda.current_device():
        apply_with_triton(logits, words)
    else:
        with torch.cuda.device(logits.device):
            apply_with_triton(logits, words)


def apply_with_triton(logits: torch.Tensor, words: torch.Tensor) -> None:
    """Mask 2-D logits with the int32 rows `words`, which are on the same device."""
    rows, columns = logits.shape
    if rows and columns:
        blocks, lanes = rows * -(-columns // _BLOCK_COLUMNS), _VECTOR_BYTES // logits.element_size()
        _forbid[(blocks,)](
            logits, words, columns, words.shape[1], *logits.stride(), *words.stride(), _BLOCK_COLUMNS, lanes
        )


# Triton reads annotations as the types of its own language, so only constants have one.
@triton.jit  # type: ignore[untyped-decorator]
def _forbid(  # type: ignore[no-untyped-def]
    logits,
    words,
    columns,
    word_count,
    row_stride,
    column_stride,
    mask_row_stride,
    word_stride,
    block_columns: tl.constexpr,
    lanes: tl.constexpr,
):
    blocks_in_row = tl.cdiv(columns, block_columns)
    # Offsets have 64 bits, since the logits of a long prompt have more than 2**31 elements.
    row = (tl.program_id(0) // blocks_in_row).to(tl.int64)
    first = tl.program_id(0) % blocks_in_row * block_columns + lanes * tl.arange(0, block_columns // lanes)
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
    integer: tl.constexpr = tl.int16 if lanes == 8 else tl.int32 if lanes == 4 else tl.int64
    kept = (bits << (31 - lane) >> 31).to(integer)
    forbidden = tl.full(before.shape, float("-inf"), tl.float32).to(before.dtype).to(integer, bitcast=True)
    after = before.to(integer, bitcast=True) & kept | forbidden & ~kept
    tl.store(pointers, after.to(before.dtype, bitcast=True), changes)
