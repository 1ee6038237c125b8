"""Logits on a device. Without a GPU, Triton's interpreter runs the kernel and `meta` stands for a device."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from test_masks import TORCH_FLOATS, VIEWS, forbidden_columns, pack, random_allowed, random_logits

import maskwright as mw
from maskwright._masks import devices

IS_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
KERNEL_DEVICE = "cuda" if torch.cuda.is_available() and not IS_INTERPRETED else "cpu"
needs_triton = pytest.mark.skipif(sys.platform != "linux", reason="Triton is made for Linux")
needs_gpu = pytest.mark.skipif(KERNEL_DEVICE != "cuda", reason="needs a GPU")

if IS_INTERPRETED or KERNEL_DEVICE == "cuda":

    @needs_triton
    @pytest.mark.parametrize(("tokens", "columns"), [(1, 1), (333, 333), (2048, 2048), (4100, 6200)])
    @pytest.mark.parametrize("view", VIEWS)
    @pytest.mark.parametrize("dtype", TORCH_FLOATS)
    def test_kernel(dtype, view, tokens, columns):
        from maskwright._masks.triton_kernel import apply_with_triton

        allowed = random_allowed(tokens)
        base = torch.tensor(random_logits(3, 2 * columns), dtype=dtype)
        expected = base.clone()
        VIEWS[view](expected)[torch.from_numpy(forbidden_columns(allowed, columns))] = -torch.inf
        base = base.to(KERNEL_DEVICE)
        logits = VIEWS[view](base)
        apply_with_triton(logits, devices.mask_beside(logits, pack(allowed)))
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
@pytest.mark.parametrize(("element", "lanes"), [("fp16", 8), ("bf16", 8), ("fp32", 4)])
def test_the_kernel_compiles_for_a_gpu(element, lanes):
    import triton
    from triton.backends.compiler import GPUTarget

    from maskwright._masks.triton_kernel import _BLOCK_COLUMNS, _forbid

    signature = dict.fromkeys(_forbid.arg_names, "i32")
    signature |= {
        "logits": f"*{element}",
        "words": "*i32",
        "block_columns": "constexpr",
        "lanes": "constexpr",
    }
    source = triton.compiler.ASTSource(_forbid, signature, {"block_columns": _BLOCK_COLUMNS, "lanes": lanes})
    machine_code = triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["sass"]
    assert "STG" in machine_code
    # The instruction with which ptxas 12.8 has overwritten a live predicate.
    assert "R2P" not in machine_code


@needs_gpu
@pytest.mark.filterwarnings("error")
def test_a_mask_can_be_refilled_at_once_on_cuda():
    allowed = random_allowed(128_256)
    logits = torch.zeros(50, 3, 128_256, device="cuda")
    for step in logits:
        mask = pack(allowed)
        mw.apply_mask(step, mask)
        mask[:] = 0
    assert (logits.isfinite().cpu().numpy() == allowed).all()


@needs_gpu
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("place", ["host", "pinned", "cuda"])
def test_masking_never_waits_for_the_gpu(place):
    allowed = random_allowed(128_256)
    mask = torch.from_numpy(pack(allowed))
    mask = {"host": mask.numpy, "pinned": mask.pin_memory, "cuda": mask.cuda}[place]()
    logits = torch.zeros(3, 128_256, device="cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        mw.apply_mask(logits, mask)
        devices.apply_over_bans(logits, mask)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert (logits.isfinite().cpu().numpy() == allowed).all()


@needs_gpu
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("tokens", [50_257, 128_256, 262_144])
@pytest.mark.parametrize("dtype", TORCH_FLOATS)
def test_torch_operations_agree_with_the_kernel_on_cuda(dtype, tokens, monkeypatch):
    mask = pack(random_allowed(tokens))
    by_kernel = torch.tensor(random_logits(3, tokens), dtype=dtype, device="cuda")
    by_torch = by_kernel.clone()
    mw.apply_mask(by_kernel, mask)
    monkeypatch.setattr(devices, "_has_triton", False)
    mw.apply_mask(by_torch, mask)
    assert torch.equal(by_kernel, by_torch)


@needs_gpu
def test_more_logits_than_32_bits_can_count():
    allowed = random_allowed(128_256)
    logits = torch.zeros(3 * 5600, 128_256, dtype=torch.float16, device="cuda")
    mw.apply_mask(logits, np.tile(pack(allowed), (5600, 1)))
    assert (logits[-3:].isfinite().cpu().numpy() == allowed).all()


@needs_gpu
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("options", [{"do_sample": True}, {"num_beams": 3}], ids=["sampling", "beams"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_generate_on_cuda(dtype, options, smollm2_tokenizer):
    from support.tiny_model import TinyModel

    tiny = TinyModel(smollm2_tokenizer)
    network, pattern = tiny.network.to("cuda", dtype), "[A-C]{2}-[0-9]{2}"
    processor = mw.transformers.LogitsProcessor(mw.Grammar.regex(pattern), smollm2_tokenizer, network)
    inputs = smollm2_tokenizer(["Code:", "The next code is"], return_tensors="pt", padding=True).to("cuda")
    output = network.generate(**inputs, logits_processor=[processor], max_new_tokens=8, **options)
    texts = smollm2_tokenizer.batch_decode(
        output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True
    )
    assert all(re.fullmatch(pattern, text) for text in texts), texts
    assert processor.complete(output) == [True, True]
    assert re.fullmatch(pattern, tiny.model.generate("Code:", mw.Grammar.regex(pattern)).text)


@needs_triton
@pytest.mark.skipif(IS_INTERPRETED, reason="the interpreter takes CPU tensors")
def test_a_kernel_that_cannot_run_is_reported_once(monkeypatch, recwarn):
    monkeypatch.setattr(devices, "_has_triton", True)
    for _ in range(2):
        assert not devices._try_triton(torch.zeros(1, 32), torch.zeros(1, 1, dtype=torch.int32))
    assert sum("torch operations apply the masks" in str(warning.message) for warning in recwarn) == 1


@pytest.mark.filterwarnings("error")
def test_a_mask_of_any_layout_is_copied_for_the_device():
    mask, logits = pack(random_allowed(100)), torch.zeros(3, 100)
    for view in (mask, mask[::-1], np.broadcast_to(mask[0], mask.shape), mask.view(np.uint32)):
        sent = devices.mask_beside(logits, view).numpy()
        assert (sent == view.view(np.int32)).all()
        assert not np.shares_memory(sent, mask)
    assert (devices.mask_beside(logits[:1], mask[:1][::-1]).numpy() == mask[0]).all()


def test_bans_are_lifted_only_where_they_leave_no_choice():
    lowest = torch.finfo(torch.float32).min
    logits = torch.tensor([[1, -torch.inf, 3, 4], [lowest, -torch.inf, 3, 4]])
    devices.apply_over_bans(logits, np.array([[0b0011], [0b0011]], np.int32))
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
