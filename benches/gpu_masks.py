"""Times `apply_mask` beside XGrammar's Triton kernel, on 128k logits on a CUDA GPU.

Run it on a release build: `python benches/gpu_masks.py`. It needs `torch` and `xgrammar`. Each cell has
maskwright's median time and then XGrammar's, in microseconds:

- kernel: the GPU's time alone, from the replay of a CUDA graph;
- call: one call among many in a row, until the GPU has finished, with the mask already there;
- from the host: the same, with the mask in ordinary memory, and in pinned memory.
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
CALLS = 48
# Calls take turns at this many sets of logits, so that large ones come from memory and not from the cache.
BATCHES = 3


def xgrammar_kernel(logits, mask):
    xgrammar.apply_token_bitmask_inplace(logits, mask.to(logits.device, non_blocking=True))


def time_calls(kernel, batches, mask):
    torch.cuda.synchronize()
    began = time.perf_counter()
    for call in range(CALLS):
        kernel(batches[call % BATCHES], mask)
    torch.cuda.synchronize()
    return (time.perf_counter() - began) / CALLS * 1e6


def time_graph(kernel, batches, mask):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in range(CALLS):
            kernel(batches[call % BATCHES], mask)
    graph.replay()
    began, ended = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    began.record()
    graph.replay()
    ended.record()
    ended.synchronize()
    return began.elapsed_time(ended) / CALLS * 1e3


def compare(timer, rounds, batches, mask):
    """Both kernels' median times, once they are seen to agree."""
    kernels = (mw.apply_mask, xgrammar_kernel)
    logits = torch.randn_like(batches[0])
    results = [logits.clone() for _ in kernels]
    for kernel, result in zip(kernels, results, strict=True):
        kernel(result, mask)
    assert torch.equal(*results)
    times = [[timer(kernel, batches, mask) for kernel in kernels] for _ in range(rounds)]
    return " / ".join(f"{statistics.median(each):.1f}" for each in zip(*times, strict=True))


def main():
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a CUDA GPU.")
    print(torch.cuda.get_device_name(), "\n")
    print("| rows | logits | allowed | kernel | call | from the host | from pinned memory |")
    print("|--:|---|--:|--:|--:|--:|--:|")
    dtypes = (torch.float32, torch.float16, torch.bfloat16)
    for rows, dtype, density in itertools.product((1, 32, 256), dtypes, (0.001, 0.5, 0.95)):
        allowed = np.random.default_rng(0).random((rows, TOKENS)) < density
        mask = torch.from_numpy(np.packbits(allowed, axis=1, bitorder="little").view("<i4"))
        batches = torch.randn(BATCHES, rows, TOKENS, dtype=dtype, device="cuda").unbind()
        cells = [compare(time_graph, 3, batches, mask.cuda())]
        cells += [compare(time_calls, 9, batches, each) for each in (mask.cuda(), mask, mask.pin_memory())]
        print(f"| {rows} | {str(dtype).removeprefix('torch.')} | {density:.1%} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
