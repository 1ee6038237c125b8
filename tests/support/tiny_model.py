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
        # The width and the rows of each forward pass, and all that the cache held after the last.
        self.passes = []
        self.batch_sizes = []
        self.context = []
        self._scripts = []

    def wanting(self, *texts):
        """The model, now inclined to go on with the first of `texts` that fits, and then to write EOS."""
        self._scripts = [[*self.tokenizer.encode(text), self.tokenizer.eos_token_id] for text in texts]
        return self.model

    def _after_pass(self, network, arguments, keywords, output):
        new = keywords["input_ids"]
        self.passes.append(new.shape[1])
        self.batch_sizes.append(new.shape[0])
        cache = next(value for value in output.values() if isinstance(value, Cache))
        if cache.layer_class_to_replicate is None:
            return  # Not a cache of `Model`.
        # The ids go into one more layer of the cache, and so share whatever becomes of the real keys.
        ids = new[:, None, :, None]
        held, _ = cache.update(ids, ids, network.config.num_hidden_layers)
        mask = keywords.get("attention_mask")
        for row, logits in enumerate(output.logits):
            self.context = held[row].flatten()[slice(None) if mask is None else mask[row].bool()].tolist()
            for back in range(min(len(logits), len(self.context))):
                context = self.context[: len(self.context) - back]
                fitting = [script for script in self._scripts if script[:-1][: len(context)] == context]
                for rank, script in enumerate(fitting):
                    logits[-1 - back, script[len(context)]] += 30 / (1 + rank)
