"""A causal model of transformers, called as its `generate` would call it."""

import functools
import inspect
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from ..sampling import Logits

# What versions of transformers call the KV cache.
_CACHE_NAMES = ("cache", "past_key_values", "cache_params")
# The kinds of layer whose whole memory is a key and a value for each token.
_ATTENTION = {"attention", "full_attention", "sliding_attention", "chunked_attention"}


class Network:
    def __init__(self, model: Any) -> None:
        if not hasattr(model, "get_output_embeddings"):
            raise TypeError(f"expected a transformers model, not {type(model).__name__}")
        if model.config.is_encoder_decoder or not model.can_generate():
            raise TypeError(
                f"Model needs a causal language model, not {type(model).__name__}; "
                "maskwright.transformers.LogitsProcessor works with encoder-decoder models"
            )
        self.model = model
        # A compiled or adapted model takes `**kwargs`, but passes this call on to the model inside.
        self._inner = model.get_output_embeddings.__self__
        self._config = model.config.get_text_config(decoder=True)
        self._parameters = inspect.signature(self._inner.forward).parameters
        self._cache_name = next((name for name in _CACHE_NAMES if name in self._parameters), None)
        self.context_length: int = getattr(self._config, "max_position_embeddings", None) or sys.maxsize
        # Long RoPE turns every key differently once a sequence has more tokens than this.
        self.short_length = min(_long_rope_starts(getattr(self._config, "rope_parameters", None)))

    @functools.cached_property
    def has_only_attention(self) -> bool:
        """Otherwise some layer has a recurrent state, or a cache of its own kind."""
        lists = (getattr(self._config, name, None) or () for name in ("layer_types", "layers_block_type"))
        return (
            self._cache_name in _CACHE_NAMES[:2]
            and all(_ATTENTION.issuperset(kinds) for kinds in lists)
            and self._inner._supports_default_dynamic_cache()
            and not getattr(self._inner, "_is_stateful", False)
        )

    @property
    def takes_positions(self) -> bool:
        """Otherwise padding would move its tokens."""
        return "position_ids" in self._parameters

    def is_long(self, length: int) -> bool:
        return length > self.short_length

    def run(
        self, tokens: list[list[int]], positions: Any, cache: Any, count: int, mask: Any = None
    ) -> tuple[Logits, Any]:
        """The logits after the last `count` tokens of each row, and the cache."""
        device = self.model.device
        # Left to itself, a model may count from 0 in each pass, or from where the last image left it.
        offered = {"position_ids": positions.to(device), "logits_to_keep": count, "use_cache": True}
        if not self.has_only_attention:
            # In earlier versions of transformers, a recurrent layer tells a prompt from a step by this.
            offered["cache_position"] = offered["position_ids"][0]
        arguments = {name: value for name, value in offered.items() if name in self._parameters}
        if self._cache_name:
            arguments[self._cache_name] = cache
        if mask is not None:
            arguments["attention_mask"] = mask.to(device)
        output = self.model(input_ids=torch.tensor(tokens, device=device), **arguments)
        logits = output.logits[:, -count:].float()
        cache = next((output[name] for name in _CACHE_NAMES if name in output), None)
        return logits.numpy() if logits.is_cpu else logits, cache


def _long_rope_starts(parameters: Any) -> Iterator[int]:
    """`parameters` are those of one RoPE, or of one for each kind of layer."""
    yield sys.maxsize
    if isinstance(parameters, Mapping):
        if parameters.get("rope_type") == "longrope":
            yield parameters["original_max_position_embeddings"]
        for inner in parameters.values():
            yield from _long_rope_starts(inner)
