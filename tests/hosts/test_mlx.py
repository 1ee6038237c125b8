"""The processor in mlx-lm's own generation loops, on tiny random models with SmolLM2's tokenizer."""

import re

import pytest

import maskwright as mw

PATTERN = r"[A-C]{2}-[0-9]{2}( yes| no){2,3}!"


@pytest.fixture(scope="module")
def mlx_lm(skip_if_missing):
    with skip_if_missing():
        import mlx_lm
    return mlx_lm


@pytest.fixture(scope="module")
def tokenizer(mlx_lm, smollm2_tokenizer):
    return mlx_lm.tokenizer_utils.TokenizerWrapper(smollm2_tokenizer)


def make_model(seed, dtype="float32"):
    import mlx.core as mx
    from mlx_lm.models import llama

    mx.random.seed(seed)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    # The logits are wider than the tokenizer, as in many real models.
    model = llama.Model(llama.ModelArgs("llama", vocab_size=49216, rms_norm_eps=1e-5, **sizes))
    model.set_dtype(getattr(mx, dtype))
    return model


@pytest.fixture
def generate(mlx_lm, tokenizer):
    def run(processor, prompt="Your code is", model=None, **options):
        options = {"max_tokens": 24, "logits_processors": [processor], **options}
        steps = list(mlx_lm.stream_generate(model or make_model(0), tokenizer, prompt, **options))
        assert steps[-1].finish_reason == "stop"
        return [step.token for step in steps]

    return run


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_one_processor_for_many_calls(dtype, generate, tokenizer, mlx_lm):
    processor, model = mw.mlx.LogitsProcessor(mw.Grammar.regex(PATTERN), tokenizer), make_model(0, dtype)
    sampler = mlx_lm.sample_utils.make_sampler(temp=1)
    for prompt in ("Your code is", "Your code is", "Another"):
        assert re.fullmatch(
            PATTERN, processor.vocabulary.decode(generate(processor, prompt, model, sampler=sampler))
        )


@pytest.mark.parametrize("draft_seed", [0, 1], ids=["drafts accepted", "drafts rejected"])
def test_a_draft_model_changes_nothing_under_a_budget(draft_seed, generate, tokenizer):
    processor = mw.mlx.LogitsProcessor(mw.Grammar.regex("[a-z ]+[.]{2}[0-9]"), tokenizer, max_tokens=9)
    tokens = generate(processor, max_tokens=9)
    assert re.fullmatch("[a-z ]+[.]{2}[0-9]", processor.vocabulary.decode(tokens))
    assert processor.steered(tokens)
    assert generate(processor, max_tokens=9, draft_model=make_model(draft_seed), num_draft_tokens=3) == tokens


def test_one_processor_for_a_batch(mlx_lm, tokenizer):
    processor = mw.mlx.LogitsProcessor(mw.Grammar.regex(PATTERN), tokenizer)
    options = {"logits_processors": [processor], "sampler": mlx_lm.sample_utils.make_sampler(temp=1)}
    texts = mlx_lm.batch_generate(
        make_model(0), tokenizer, [[5, 6], [5, 6], [7, 8, 9]], max_tokens=24, **options
    ).texts
    assert [bool(re.fullmatch(PATTERN, text)) for text in texts] == [True] * 3
