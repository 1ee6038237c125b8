"""The hosts, each reduced to one call: the logits after some tokens.

A back end keeps one KV cache, and evaluates only what follows the part that it shares with those tokens.
"""

import inspect
import sys
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from .._errors import Error
from .options import Logits

# What versions of transformers call the KV cache.
_CACHE_NAMES = ("past_key_values", "cache", "cache_params")


class Backend(Protocol):
    context_length: int

    def logits(self, tokens: Sequence[int]) -> Logits: ...


class TransformersBackend:
    def __init__(self, model: Any) -> None:
        if not hasattr(model, "get_output_embeddings"):
            raise TypeError(f"expected a transformers model, not {type(model).__name__}")
        if model.config.is_encoder_decoder or not model.can_generate():
            raise TypeError(
                f"Model needs a causal language model, not {type(model).__name__}; "
                "maskwright.transformers.LogitsProcessor works with encoder-decoder models"
            )
        config = model.config.get_text_config(decoder=True)
        self.context_length = getattr(config, "max_position_embeddings", None) or sys.maxsize
        self._model = model
        self._arguments: dict[str, Any] = {"use_cache": True}
        # A compiled or adapted model takes `**kwargs`, but passes this call on to the model inside.
        parameters = inspect.signature(model.get_output_embeddings.__self__.forward).parameters
        if "logits_to_keep" in parameters:
            self._arguments["logits_to_keep"] = 1
        self._cache_name = next((name for name in _CACHE_NAMES if name in parameters), _CACHE_NAMES[0])
        self._cache: Any = None
        self._cached: list[int] = []

    def logits(self, tokens: Sequence[int]) -> Logits:
        import torch

        # An interrupted pass leaves the layers at different lengths, so the cache is away meanwhile.
        cache, self._cache = self._cache, None
        with torch.inference_mode():
            kept = _reusable(self._cached, tokens)
            if cache is None or not self._shorten(cache, kept, len(tokens) - kept):
                cache, kept = None, 0
            input_ids = torch.tensor([tokens[kept:]], device=self._model.device)
            output = self._model(input_ids=input_ids, **{self._cache_name: cache}, **self._arguments)
        self._cache = next((output[name] for name in _CACHE_NAMES if name in output), None)
        self._cached = list(tokens)
        logits: Logits = output.logits[0, -1].float().cpu().numpy()
        return logits

    def _shorten(self, cache: Any, kept: int, added: int) -> bool:
        removed = len(self._cached) - kept
        if getattr(self._model, "_is_stateful", False):
            # A recurrent state cannot go back, and some go on by only one token at a time.
            return (removed, added) == (0, 1)
        try:
            if kept and removed:
                cache.crop(-removed)
        except (RuntimeError, ValueError, NotImplementedError):
            return False  # A sliding window has already forgotten what lay before it.
        return kept > 0


class LlamaBackend:
    def __init__(self, llm: Any) -> None:
        self.context_length = llm.n_ctx()
        self._llm = llm

    def logits(self, tokens: Sequence[int]) -> Logits:
        llm = self._llm
        if llm.ctx is None:
            raise Error("the llama.cpp model has been closed")
        # The `Llama` keeps the record of its cache, so that it can be used on its own in between.
        kept = _reusable(llm.input_ids[: llm.n_tokens], tokens)
        if kept and llm._ctx.kv_cache_seq_rm(-1, kept, -1):
            llm.n_tokens = kept
        else:
            llm.reset()
        llm.eval(tokens[llm.n_tokens :])
        return np.ctypeslib.as_array(llm._ctx.get_logits_ith(-1), shape=(llm.n_vocab(),)).copy()


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    length = min(len(first), len(second))
    differences = np.flatnonzero(np.asarray(first[:length]) != np.asarray(second[:length]))
    return int(differences[0]) if len(differences) else length


def _reusable(cached: Sequence[int], tokens: Sequence[int]) -> int:
    """The last token is always evaluated, since a cache holds no logits."""
    return min(shared_length(cached, tokens), len(tokens) - 1)
