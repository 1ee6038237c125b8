"""Times `apply_mask` beside XGrammar's Triton kernel, on 128k logits on a CUDA GPU.

Run it on a release build: `python benches/gpu_masks.py`. It needs `torch` and `xgrammar`. A time is that of
one call among many in a row, until the GPU has finished, so it covers both the launch and the kernel.
"""

import itertools
import statistics
import sys
import time

import numpy as np
import torch
import xgrammar

import maskwright as mw

TOKENS = 128_256
ROUNDS = 15
CALLS = 50


def xgrammar_kernel(logits, mask):
    xgrammar.apply_token_bitmask_inplace(logits, mask.to(logits.device, non_blocking=True))


def microseconds(kernel, logits, mask):
    torch.cuda.synchronize()
    began = time.perf_counter()
    for _ in range(CALLS):
        kernel(logits, mask)
    torch.cuda.synchronize()
    return (time.perf_counter() - began) / CALLS * 1e6


def compare(logits, mask):
    """Return the median times of maskwright and XGrammar, having checked that they agree."""
    kernels = (mw.apply_mask, xgrammar_kernel)
    results = [logits.clone() for _ in kernels]
    for kernel, result in zip(kernels, results, strict=True):
        kernel(result, mask)
    assert torch.equal(*results)
    rounds = [[microseconds(kernel, logits, mask) for kernel in kernels] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main():
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a CUDA GPU.")
    print(torch.cuda.get_device_name(), "\n")
    print("| rows | logits | allowed | mask on | maskwright, µs | XGrammar, µs | times faster |")
    print("|---|---|---|---|---|---|---|")
    dtypes = (torch.float32, torch.float16, torch.bfloat16)
    for rows, dtype, density in itertools.product((1, 32, 256), dtypes, (0.001, 0.95)):
        allowed = np.random.default_rng(0).random((rows, TOKENS)) < density
        mask = torch.from_numpy(np.packbits(allowed, axis=1, bitorder="little").view("<i4"))
        logits = torch.randn(rows, TOKENS, dtype=dtype, device="cuda")
        name = str(dtype).removeprefix("torch.")
        for place, placed in (("GPU", mask.cuda()), ("host", mask.pin_memory())):
            ours, theirs = compare(logits, placed)
            times = f"{ours:.1f} | {theirs:.1f} | {theirs / ours:.2f}"
            print(f"| {rows} | {name} | {density:.1%} | {place} | {times} |")


if __name__ == "__main__":
    main()
