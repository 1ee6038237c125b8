"""Times `apply_mask` beside XGrammar's CPU kernel, on one row of 128k logits and one thread.

Run it on a release build: `python benches/apply_mask.py`. It needs `torch` and `xgrammar`.
"""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
import xgrammar

import maskwright as mw

TOKENS = 128_256
ROUNDS = 15
# A mask that came round at once would be learnt by the branch predictor, as it never is in generation.
MASKS = 32
# The share of tokens allowed. Inside a JSON string it is about 0.95.
DENSITIES = {"sparse": [0.001, 0.01], "mixed": [0.3, 0.7], "dense": [0.95, 0.99, 0.999, 1.0]}

Kernel = Callable[[torch.Tensor, torch.Tensor], None]


def random_masks(density: float) -> list[torch.Tensor]:
    allowed = np.random.default_rng(0).random((MASKS, 1, TOKENS)) < density
    return list(torch.from_numpy(np.packbits(allowed, axis=2, bitorder="little").view("<i4")))


def microseconds(kernel: Kernel, logits: torch.Tensor, masks: list[torch.Tensor]) -> float:
    began = time.perf_counter()
    for mask in masks:
        kernel(logits, mask)
    return (time.perf_counter() - began) / len(masks) * 1e6


def compare(dtype: torch.dtype, density: float) -> tuple[float, float]:
    """Return the median times of maskwright and XGrammar, having checked that they agree."""
    masks = random_masks(density)
    logits = torch.randn(1, TOKENS).to(dtype)
    ours, theirs = logits.clone(), logits.clone()
    mw.apply_mask(ours, masks[0])
    xgrammar.apply_token_bitmask_inplace(theirs, masks[0])
    assert torch.equal(ours, theirs)
    kernels = (mw.apply_mask, xgrammar.apply_token_bitmask_inplace)
    rounds = [[microseconds(kernel, logits, masks) for kernel in kernels] for _ in range(ROUNDS)]
    our_times, their_times = zip(*rounds, strict=True)
    return statistics.median(our_times), statistics.median(their_times)


def main() -> None:
    torch.set_num_threads(1)
    print("| logits | mask | allowed | maskwright, µs | XGrammar, µs | times faster |")
    print("|---|---|---|---|---|---|")
    for dtype in (torch.float32, torch.bfloat16):
        name = str(dtype).removeprefix("torch.")
        for kind, densities in DENSITIES.items():
            for density in densities:
                ours, theirs = compare(dtype, density)
                print(
                    f"| {name} | {kind} | {density:.1%} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f} |"
                )


if __name__ == "__main__":
    main()
