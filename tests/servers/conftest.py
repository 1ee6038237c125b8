"""The servers' own classes run on the CPU here, with logits from SmolLM2."""

import os

import pytest

from support import assets

# Read when the servers are imported. vLLM's kernels run in Triton's interpreter.
os.environ |= {
    "DO_NOT_TRACK": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "TRITON_INTERPRET": "1",
    "VLLM_TARGET_DEVICE": "cpu",
}


class Speaker:
    """The model's side of one request."""

    def __init__(self, model, tokenizer, messages):
        self._model = model
        self._cache = None
        self._cached = []
        self.prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]

    def logits(self, output, rows=1):
        """The logits after each of the last `rows` tokens, of the prompt and `output`."""
        import torch

        tokens = [*self.prompt, *output]
        kept = len(os.path.commonprefix([self._cached, tokens[:-rows]]))  # noqa: RUF071  (it takes lists too)
        if kept < len(self._cached):
            self._cache.crop(kept - len(self._cached))
        with torch.no_grad():
            result = self._model(
                torch.tensor([tokens[kept:]]), past_key_values=self._cache, logits_to_keep=rows
            )
        self._cache, self._cached = result.past_key_values, tokens
        return result.logits[0]


@pytest.fixture(scope="session")
def model_folder():
    return str(assets.hub_folder(assets.SMOLLM2, weights=True))


@pytest.fixture(scope="session")
def speaker(smollm2, smollm2_tokenizer):
    return lambda messages: Speaker(smollm2, smollm2_tokenizer, messages)
