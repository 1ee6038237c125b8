"""A real transformers model, small enough to run anywhere, whose wishes a test can set."""

import torch
from transformers import Cache, MistralConfig, MistralForCausalLM

import maskwright as mw


class TinyModel:
    """Its weights are random. With a script it prefers that text, in the tokenizer's own split."""

    def __init__(self, tokenizer, **settings):
        torch.manual_seed(0)
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "sliding_window": None}
        heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "initializer_range": 0.2}
        config = MistralConfig(
            vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id, **sizes | heads | settings
        )
        self.tokenizer = tokenizer
        self.network = MistralForCausalLM(config).eval()
        self.network.register_forward_hook(self._after_pass, with_kwargs=True)
        self.model = mw.Model.from_transformers(self.network, tokenizer)
        self.vocabulary = mw.Vocabulary.from_transformers(tokenizer, self.network)
        # How many tokens each forward pass was given, and all that the cache held after the last.
        self.passes = []
        self.context = []
        self._scripts = []

    def wanting(self, *texts):
        """The model, now inclined to go on with the first of `texts` that fits, and then to write EOS."""
        self._scripts = [[*self.tokenizer.encode(text), self.tokenizer.eos_token_id] for text in texts]
        return self.model

    def _after_pass(self, network, arguments, keywords, output):
        new = keywords["input_ids"][0].tolist()
        self.passes.append(len(new))
        cache = next(value for value in output.values() if isinstance(value, Cache))
        self.context = self.context[: cache.get_seq_length() - len(new)] + new
        fitting = [script for script in self._scripts if script[:-1][: len(self.context)] == self.context]
        for rank, script in enumerate(fitting):
            output.logits[0, -1, script[len(self.context)]] += 30 / (1 + rank)
