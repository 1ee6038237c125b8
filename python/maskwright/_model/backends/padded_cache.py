"""A KV cache of transformers that grows and shrinks in place, and is put together from rows of others."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from transformers.cache_utils import Cache, DynamicLayer

# Tokens of room beyond those held. The stock layer has none, and copies all that it holds in every pass.
_SPARE = 64


class _Layer(DynamicLayer):
    """It keeps every token, even of a sliding window, which the model's attention mask enforces."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.length = 0
        # For the keys and for the values: [rows, heads, room, width].
        self.buffers: list[torch.Tensor] = []

    def update(self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any) -> Any:
        new, end = (key_states, value_states), self.length + key_states.shape[2]
        if not self.buffers or end > self.buffers[0].shape[2]:
            outgrown, self.buffers = self.buffers, [_zeros(like, len(like), end) for like in new]
            for buffer, old in zip(self.buffers, outgrown, strict=False):
                buffer[:, :, : self.length] = old[:, :, : self.length]
        for buffer, states in zip(self.buffers, new, strict=True):
            buffer[:, :, self.length : end] = states
        self.resize(end)
        return self.keys, self.values

    def resize(self, length: int) -> None:
        if self.buffers and length != self.length:
            self.keys, self.values = (buffer[:, :, :length] for buffer in self.buffers)
            self.length, self.is_initialized = length, True

    def get_seq_length(self) -> int:
        return self.length


class Stretch(NamedTuple):
    """Some columns in one row of a cache."""

    cache: "PaddedCache"
    row: int
    start: int
    end: int


class PaddedCache(Cache):
    def __init__(self, stretches: Sequence[Stretch | None], length: int) -> None:
        """A row of `length` columns for each stretch, which is copied to its end."""
        super().__init__(layer_class_to_replicate=_Layer)
        self.rows = len(stretches)
        copied = [(row, stretch) for row, stretch in enumerate(stretches) if stretch]
        sources: list[Any] = [stretch.cache.layers for _, stretch in copied]
        for layers in zip(*sources, strict=True):
            layer = _Layer()
            layer.buffers = [_zeros(like, self.rows, length) for like in layers[0].buffers]
            for (row, (_, source_row, start, end)), source in zip(copied, layers, strict=True):
                for buffer, old in zip(layer.buffers, source.buffers, strict=True):
                    buffer[row, :, length - (end - start) : length] = old[source_row, :, start:end]
            self.layers.append(layer)
        self.resize(length)

    def resize(self, length: int) -> None:
        layer: Any
        for layer in self.layers:
            layer.resize(length)


def _zeros(like: torch.Tensor, rows: int, length: int) -> torch.Tensor:
    """Padding is masked, but a stray NaN in it would still spread."""
    return like.new_zeros(rows, like.shape[1], length + _SPARE, like.shape[3])
