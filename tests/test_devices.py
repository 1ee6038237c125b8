"""Logits on a device. Without a GPU, Triton's interpreter runs the kernel and `meta` stands for a device."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import maskwright as mw
from maskwright import _devices
from test_masks import TORCH_FLOATS, VIEWS, forbidden_columns, pack, random_allowed, random_logits

IS_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
KERNEL_DEVICE = "cuda" if torch.cuda.is_available() and not IS_INTERPRETED else "cpu"
needs_triton = pytest.mark.skipif(sys.platform != "linux", reason="Triton is made for Linux")

if IS_INTERPRETED or KERNEL_DEVICE == "cuda":

    @needs_triton
    @pytest.mark.parametrize(("tokens", "columns"), [(1, 1), (333, 333), (2048, 2048), (4100, 6200)])
    @pytest.mark.parametrize("view", VIEWS)
    @pytest.mark.parametrize("dtype", TORCH_FLOATS)
    def test_kernel(dtype, view, tokens, columns):
        from maskwright._triton import apply_with_triton

        allowed = random_allowed(tokens)
        base = torch.tensor(random_logits(3, 2 * columns), dtype=dtype)
        expected = base.clone()
        VIEWS[view](expected)[torch.from_numpy(forbidden_columns(allowed, columns))] = -torch.inf
        base = base.to(KERNEL_DEVICE)
        logits = VIEWS[view](base)
        apply_with_triton(logits, _devices.mask_beside(logits, pack(allowed)))
        assert torch.equal(base.cpu(), expected)


@needs_triton
def test_the_interpreter_runs_the_kernel():
    """Triton chooses its interpreter when it is imported, so that takes a new process."""
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_kernel"]
    run = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
    assert "64 passed" in run.stdout


@needs_triton
@pytest.mark.skipif(IS_INTERPRETED, reason="the interpreter does not compile")
@pytest.mark.parametrize("element", ["fp16", "bf16", "fp32"])
def test_the_kernel_compiles_for_a_gpu(element):
    import triton
    from triton.backends.compiler import GPUTarget

    from maskwright._triton import _BLOCK_WORDS, _forbid

    signature = dict.fromkeys(_forbid.arg_names, "i32")
    signature |= {"logits": f"*{element}", "words": "*i32", "block_words": "constexpr"}
    source = triton.compiler.ASTSource(_forbid, signature, {"block_words": _BLOCK_WORDS})
    assert triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.filterwarnings("error")
def test_a_mask_can_be_refilled_at_once_on_cuda():
    allowed = random_allowed(128_256)
    logits = torch.zeros(50, 3, 128_256, device="cuda")
    for step in logits:
        mask = pack(allowed)
        mw.apply_mask(step, mask)
        mask[:] = 0
    assert (logits.isfinite().cpu().numpy() == allowed).all()


@needs_triton
@pytest.mark.skipif(IS_INTERPRETED, reason="the interpreter takes CPU tensors")
def test_a_kernel_that_cannot_run_is_reported_once(monkeypatch, recwarn):
    monkeypatch.setattr(_devices, "_has_triton", True)
    for _ in range(2):
        assert not _devices._try_triton(torch.zeros(1, 32), torch.zeros(1, 1, dtype=torch.int32))
    assert sum("torch operations apply the masks" in str(warning.message) for warning in recwarn) == 1


def test_bans_are_lifted_only_where_they_leave_no_choice():
    lowest = torch.finfo(torch.float32).min
    logits = torch.tensor([[1, -torch.inf, 3, 4], [lowest, -torch.inf, 3, 4]])
    _devices.apply_over_bans(logits, np.array([[0b0011], [0b0011]], np.int32), lowest)
    assert logits.tolist() == [[1, -np.inf, -np.inf, -np.inf], [0, 0, -np.inf, -np.inf]]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_the_processor_reads_nothing_back(dtype):
    """The meta device holds no data, so reading anything from it would raise."""
    vocabulary = mw.Vocabulary([b"a", b"b", None], eos=[2])
    processor = mw.transformers.LogitsProcessor(mw.Grammar.regex("ab"), vocabulary)
    for length in range(1, 5):
        input_ids = torch.tensor([[1, 0, 1, 2][:length]] * 2)
        masked = processor(input_ids, torch.empty(2, 40, dtype=dtype, device="meta"))
        assert (masked.device.type, masked.dtype, masked.shape) == ("meta", dtype, (2, 40))
