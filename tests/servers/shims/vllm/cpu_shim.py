"""Lets vLLM's CUDA wheel serve on its own CPU platform: `--worker-cls cpu_shim.Worker`.

The wheel lacks the C++ CPU kernels. Paged attention, NUMA binding and one argmax are replaced here. The
scheduler, the model runner and the samplers are vLLM's own, and their kernels run in Triton's interpreter.
"""

import importlib

import torch
import vllm.v1.worker.cpu.shm  # noqa: F401  (vLLM wants this first)
from vllm.model_executor.layers import utils as layer_utils
from vllm.triton_utils import dispatcher
from vllm.v1.attention.backends.cpu_attn import ops as _cpu_ops
from vllm.v1.sample.ops import topk_topp_sampler
from vllm.v1.worker.cpu_worker import CPUWorker


def write_cache(key, value, key_cache, value_cache, slots, *args, **kwargs):
    size = key_cache.shape[2]
    rows = (slots >= 0).nonzero()[:, 0]
    blocks, offsets = slots[rows] // size, slots[rows] % size
    key_cache[blocks, :, offsets], value_cache[blocks, :, offsets] = key[rows], value[rows]


def attend(query, key_cache, value_cache, output, query_start_loc, seq_lens, scale, block_table, **kwargs):
    size, starts = key_cache.shape[2], query_start_loc.tolist()
    for row, (start, end, length) in enumerate(zip(starts, starts[1:], seq_lens.tolist(), strict=False)):
        if start == end:
            continue
        blocks = block_table[row, : -(-length // size)].long()
        k, v = (
            cache[blocks].transpose(0, 1).flatten(1, 2)[None, :, :length]
            for cache in (key_cache, value_cache)
        )
        mask = None
        if end - start > 1:
            mask = torch.arange(length) <= torch.arange(length - end + start, length)[:, None]
        output[start:end] = torch.nn.functional.scaled_dot_product_attention(
            query[start:end].transpose(0, 1)[None], k, v, mask, scale=scale, enable_gqa=True
        )[0].transpose(0, 1)


_cpu_ops.cpu_attn_reshape_and_cache = write_cache
_cpu_ops.cpu_attention_with_kv_cache = attend
_cpu_ops.cpu_attn_get_scheduler_metadata = lambda **kwargs: None
layer_utils.check_cpu_sgl_kernel = lambda *args: False  # so linear layers take vLLM's torch fallback
topk_topp_sampler.HAS_TRITON = False  # the interpreter fails on this kernel, and vLLM has a torch fallback
topk_topp_sampler.apply_top_k_top_p_cpu = topk_topp_sampler.apply_top_k_top_p_pytorch
torch.ops._C.init_cpu_memory_env = lambda nodes: None
torch.ops._C.greedy_argmax = lambda logits: logits.argmax(
    -1
)  # 0.33's runner V1, which also needs --use-fp64-gumbel


def widen(module, name):
    """The interpreter pays by the block, so give a launcher one block for the whole vocabulary."""
    function = getattr(importlib.import_module("vllm.v1.worker.gpu." + module), name)
    constants = tuple(
        65536 if type(c) is int and c in (1024, 8192) else c for c in function.__code__.co_consts
    )
    function.__code__ = function.__code__.replace(co_consts=constants)


widen("sample.gumbel", "gumbel_sample")
widen("sample.gumbel", "apply_temperature")
widen("spec_decode.rejection_sampler_utils", "rejection_sample")
if hasattr(dispatcher, "override_kernel_heuristics"):  # 0.35
    dispatcher.override_kernel_heuristics(
        {
            "vllm.v1.worker.gpu.sample.penalties._penalties_kernel": {"BLOCK_SIZE": 65536},
            "vllm.v1.worker.gpu.structured_outputs._apply_grammar_bitmask_kernel": {"BLOCK_SIZE": 65536},
        }
    )


class Worker(CPUWorker):
    pass
