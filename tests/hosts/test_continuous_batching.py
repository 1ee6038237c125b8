"""The transformers processor under continuous batching, on a tiny random model."""

import re

import pytest

import maskwright as mw
from support import costly

PATTERNS = ["[A-C]{2}-[0-9]{2}", "(yes|no)+!", "[a-z ]+[.]{2}"]
PROMPTS = [[5, 6, 7], [900, 800, 700, 600, 500], [5, 6, 7]]


@pytest.fixture
def network(smollm2_tokenizer):
    from support.tiny_model import TinyModel

    network = TinyModel(smollm2_tokenizer).network
    network._forward_hooks.clear()
    return network


@pytest.fixture
def configs(network):
    from transformers import ContinuousBatchingConfig, GenerationConfig

    def make(**options):
        return {
            "generation_config": GenerationConfig(eos_token_id=2, max_new_tokens=10, **options),
            "continuous_batching_config": ContinuousBatchingConfig(num_blocks=32, max_batch_tokens=4),
        }

    return make


@pytest.fixture
def make_processor(smollm2_tokenizer):
    def make(patterns):
        grammars = list(map(mw.Grammar.regex, patterns))
        return mw.transformers.LogitsProcessor(grammars, smollm2_tokenizer, max_tokens=10)

    return make


@pytest.mark.parametrize("count", [1, 2])
def test_generate_batch_with_a_grammar_for_each_prompt(count, network, configs, make_processor):
    processor = make_processor(PATTERNS)
    options = configs(do_sample=True, top_k=3, num_return_sequences=count)
    outputs = network.generate_batch(PROMPTS, logits_processor=[processor], **options)
    texts = [processor.vocabulary.decode(output.generated_tokens) for output in outputs.values()]
    patterns = [pattern for pattern in PATTERNS for _ in range(count)]
    assert all(re.fullmatch(pattern, text) for pattern, text in zip(patterns, texts, strict=True)), texts
    assert processor.complete(outputs) == [True] * 3 * count

    unconstrained = network.generate_batch(PROMPTS, **configs())
    assert processor.complete(unconstrained) == [False] * 3


def test_paged_generate(network, configs, make_processor):
    import torch

    processor = make_processor(["[0-9]{3}"])
    config = configs()
    config["generation_config"].continuous_batching_config = config.pop("continuous_batching_config")
    prompts = torch.tensor([[5, 6], [7, 8]])
    output = network.generate(prompts, logits_processor=[processor], cache_implementation="paged", **config)
    assert [len(processor.vocabulary.decode(row[2:])) for row in output[0]] == [3, 3]
    assert processor.complete(output) == [True, True]


def test_a_manager_of_ones_own(network, configs, make_processor):
    processor, manager = make_processor(PATTERNS[:1]), network.init_continuous_batching(**configs())
    processor.join(manager)
    manager.start()
    try:
        manager.add_request(PROMPTS[0], request_id="mine", max_new_tokens=10)
        result = manager.get_result(timeout=120)
        assert re.fullmatch(PATTERNS[0], processor.vocabulary.decode(result.generated_tokens))
        with pytest.raises(mw.Error, match="before"):
            processor.join(manager)
    finally:
        manager.stop(block=True)


def test_a_failure_ends_its_own_request(network, configs, smollm2_tokenizer):
    with costly.too_little_work(mw.Vocabulary.from_transformers(smollm2_tokenizer)):
        failing = mw.Grammar.regex(costly.PATTERN)
    processor = mw.transformers.LogitsProcessor([failing, mw.Grammar.regex("7")], smollm2_tokenizer)
    outputs = network.generate_batch(PROMPTS[:2], logits_processor=[processor], **configs())
    assert [output.error is None for output in outputs.values()] == [False, True]
    assert processor.complete(outputs) == [False, True]
