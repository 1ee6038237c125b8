"""Whatever a back end has cached, its logits are those of a pass without a cache."""

import copy
import random

import numpy as np
import pytest

from maskwright._model.backends import Query, Row

WIDTH = 64
SIZES = {
    "vocab_size": WIDTH,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.2,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
MAMBA2 = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 8, "mamba_chunk_size": 8}
LONG_ROPE = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
# By model type: whether it can batch and draft, and its settings.
KINDS = {
    "llama": (True, {}),
    "gpt2": (True, {}),
    "bloom": (True, {}),
    "mistral": (True, {"sliding_window": 5}),
    "gemma2": (True, {"sliding_window": 5, "head_dim": 8}),
    "phi3": (True, {"original_max_position_embeddings": 24, "rope_parameters": LONG_ROPE}),
    "mamba": (False, {}),
    "falcon_mamba": (False, {}),
    "jamba": (
        False,
        {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1, "use_mamba_kernels": False},
    ),
    "bamba": (False, {"attn_layer_indices": [1], **MAMBA2}),
    "lfm2": (False, {"layer_types": ["conv", "full_attention", "conv"]}),
    "recurrent_gemma": (False, {"lru_width": 32, "attention_window_size": 64}),
}


def check_against(uncached, backend, tolerance, steps=40, most_rows=5):
    """Rows come, share beginnings, grow, take back drafts, and go."""
    draw = random.Random(0)

    def some(least, most):
        return [draw.randrange(3, WIDTH) for _ in range(draw.randint(least, most))]

    beginning, rows, checked = some(12, 12), {}, 0
    for _ in range(steps):
        while len(rows) < most_rows and (not rows or draw.random() < 0.4):
            rows[Row()] = beginning[: draw.choice([0, 7, 12, 12])] + some(1, 6)
        has_drafts = backend.can_rewind and draw.random() < 0.5
        queries = [Query(row, list(tokens), some(0, 4 * has_drafts)) for row, tokens in rows.items()]
        answers = backend.logits(queries)
        assert queries[0].row in answers
        for row, tokens, draft in queries:
            for length, logits in enumerate(answers.get(row, ())):
                np.testing.assert_allclose(logits, uncached(tokens + draft[:length]), atol=tolerance)
                checked += 1
            if row in answers:
                rows[row] += draft[: draw.randint(0, len(draft))] + some(1, 1)
                if draw.random() < 0.1:
                    rows[row] = rows[row][: -draw.randint(1, 9)] + some(1, 3)
                if draw.random() < 0.1 or len(rows[row]) > 40:
                    del rows[row]
                    backend.release(row)
    assert checked >= steps


def check_transformers(network, **options):
    import torch

    from maskwright._model.backends.transformers import backend_for

    @torch.inference_mode()
    def uncached(tokens):
        positions = (
            {} if network.config.model_type == "bloom" else {"position_ids": torch.arange(len(tokens))[None]}
        )
        return reference(input_ids=torch.tensor([tokens]), use_cache=False, **positions).logits[0, -1].numpy()

    # A copy, since some models keep their state in their modules.
    reference, backend = copy.deepcopy(network), backend_for(network)
    check_against(uncached, backend, 2e-3, **options)
    return backend


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_cache_in_transformers(skip_if_missing, kind):
    with skip_if_missing():
        import torch
        from transformers import AutoConfig, AutoModelForCausalLM

    can_rewind, settings = KINDS[kind]
    torch.manual_seed(0)
    network = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **SIZES | settings)).eval()
    assert check_transformers(network, steps=20, most_rows=3 + 2 * (kind == "llama")).can_rewind == can_rewind


def test_an_image_that_the_model_saw_earlier_does_not_move_positions(skip_if_missing):
    with skip_if_missing():
        import torch
        from transformers import Qwen2VLConfig, Qwen2VLForConditionalGeneration

    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
    vision = {"depth": 1, "embed_dim": 8, "hidden_size": 32, "num_heads": 1}
    config = Qwen2VLConfig(text_config=SIZES | {"rope_parameters": rope}, vision_config=vision)
    network = Qwen2VLForConditionalGeneration(config).eval()
    network.model.rope_deltas = torch.tensor([[-7]])  # What `generate` leaves after an image.
    check_transformers(network, steps=8, most_rows=2)


def test_a_pass_that_fails_leaves_the_cache_right(skip_if_missing):
    with skip_if_missing():
        from transformers import AutoConfig, AutoModelForCausalLM

        from maskwright._model.backends.transformers import backend_for

    def interrupt(*_):
        raise KeyboardInterrupt

    network = AutoModelForCausalLM.from_config(AutoConfig.for_model("llama", **SIZES)).eval()
    backend, row = backend_for(network), Row()
    (expected,) = backend.logits([Query(row, [5, 6, 7, 8], [])])[row]
    with network.model.layers[1].register_forward_hook(interrupt), pytest.raises(KeyboardInterrupt):
        backend.logits([Query(row, [5, 9, 9, 9, 9], [])])
    np.testing.assert_allclose(backend.logits([Query(row, [5, 6, 7, 8], [])])[row][0], expected, atol=1e-4)


def write_gguf(path, architecture):
    """A random model of three layers: Gemma 2 with a window of 5 tokens, Llama, or Mamba."""
    import gguf

    writer, draw = gguf.GGUFWriter(path, architecture), np.random.default_rng(0)
    writer.add_context_length(4096)
    writer.add_embedding_length(32)
    writer.add_block_count(3)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(["<unk>", "<s>", "</s>", "<0x0A>", *map(chr, range(65, 61 + WIDTH))])
    writer.add_token_scores([0.0] * WIDTH)
    writer.add_token_types([2, 3, 3, 6, *[1] * (WIDTH - 4)])
    is_mamba = architecture == "mamba"
    writer.add_feed_forward_length(0 if is_mamba else 32)
    writer.add_head_count(0 if is_mamba else 2)
    layer = {"attn_norm.weight": (32,)}
    if is_mamba:
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_inner_size(64)
        writer.add_ssm_state_size(16)
        writer.add_ssm_time_step_rank(2)
        layer |= {"ssm_in.weight": (128, 32), "ssm_conv1d.weight": (64, 4), "ssm_conv1d.bias": (64,)}
        layer |= {"ssm_x.weight": (34, 64), "ssm_dt.weight": (64, 2), "ssm_dt.bias": (64,), "ssm_a": (64, 16)}
        layer |= {"ssm_d": (64,), "ssm_out.weight": (32, 64)}
    else:
        matrices = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
        layer |= {f"{name}.weight": (32, 32) for name in matrices} | {"ffn_norm.weight": (32,)}
    if architecture == "gemma2":
        writer.add_sliding_window(5)
        layer |= {"post_attention_norm.weight": (32,), "post_ffw_norm.weight": (32,)}
    shapes = {"token_embd.weight": (WIDTH, 32), "output_norm.weight": (32,)}
    shapes |= {f"blk.{index}.{name}": shape for index in range(3) for name, shape in layer.items()}
    for name, shape in shapes.items():
        weights = draw.normal(1.0 if "norm" in name else -1.0 if name.endswith("ssm_a") else 0.0, 0.2, shape)
        writer.add_tensor(name, weights.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def llamas(skip_if_missing, tmp_path):
    """A function that gives a back end, and the uncached logits of the same tiny model."""
    with skip_if_missing():
        from llama_cpp import Llama

        from maskwright._model.backends.llama import LlamaBackend

    def load(architecture, **options):
        path = str(tmp_path / "tiny.gguf")
        write_gguf(path, architecture)
        common = {"n_threads": 1, "n_threads_batch": 1, "verbose": False, "n_ctx": 1024}
        reference = Llama(path, logits_all=True, **common)

        def uncached(tokens):
            reference.reset()
            reference.eval(tokens)
            return reference.scores[len(tokens) - 1]

        return uncached, LlamaBackend(Llama(path, **common | options))

    return load


@pytest.mark.parametrize("architecture", ["llama", "gemma2", "mamba"])
@pytest.mark.parametrize("most_rows", [1, 5])
def test_each_kind_of_cache_in_llama_cpp(llamas, architecture, most_rows):
    check_against(*llamas(architecture, n_batch=16, swa_full=False), 0.03, most_rows=most_rows)


def test_llama_cpp_cannot_go_back_behind_its_window(llamas):
    uncached, backend = llamas("gemma2", n_batch=16, swa_full=False)
    tokens, row = [random.Random(index).randrange(3, WIDTH) for index in range(700)], Row()
    for length in (700, 100):
        (logits,) = backend.logits([Query(row, tokens[:length], [])])[row]
        np.testing.assert_allclose(logits, uncached(tokens[:length]), atol=0.03)


def test_rows_that_do_not_fit_in_llama_cpp_wait(llamas):
    uncached, backend = llamas("llama")
    queries = [Query(Row(), [3 + index, *[9] * 900], []) for index in range(6)]
    waiting = [query for query in queries if query.row not in backend.logits(queries)]
    assert waiting == queries[4:]
    for query in queries[:4]:
        backend.release(query.row)
    for query, (logits,) in zip(waiting, backend.logits(waiting).values(), strict=True):
        np.testing.assert_allclose(logits, uncached(query.tokens), atol=0.03)


def test_a_llama_that_keeps_all_logits_gets_them(llamas):
    uncached, backend = llamas("llama", logits_all=True)
    backend.logits([Query(Row(), [5, 6, 7], [8])])
    np.testing.assert_allclose(backend._llm.scores[1], uncached([5, 6]), atol=0.03)
