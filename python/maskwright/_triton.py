"""The Triton kernel behind `apply_mask` on CUDA."""

import torch
import triton
import triton.language as tl

_BLOCK_WORDS = 64


def apply_with_triton(logits: torch.Tensor, words: torch.Tensor) -> None:
    """Mask 2-D logits with the int32 rows `words`, which are on the same device."""
    rows, columns = logits.shape
    blocks_in_row = -(-columns // (32 * _BLOCK_WORDS))
    if rows and columns:
        _forbid[(rows * blocks_in_row,)](
            logits, words, columns, words.shape[1], *logits.stride(), *words.stride(), _BLOCK_WORDS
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
    block_words: tl.constexpr,
):
    # Offsets have 64 bits, since the logits of a long prompt have more than 2**31 elements.
    program = tl.program_id(0).to(tl.int64)
    blocks_in_row = tl.cdiv(columns, 32 * block_words)
    row = program // blocks_in_row
    column = program % blocks_in_row * (32 * block_words) + tl.arange(0, 32 * block_words)
    index = column >> 5
    word = tl.load(words + row * mask_row_stride + index * word_stride, mask=index < word_count, other=0)
    is_forbidden = (word >> (column & 31).to(tl.int32)) & 1 == 0
    # The logits are never read, and those that are allowed are never written.
    tl.store(
        logits + row * row_stride + column * column_stride, float("-inf"), is_forbidden & (column < columns)
    )
