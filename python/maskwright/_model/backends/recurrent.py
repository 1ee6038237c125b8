"""transformers, for a model with a recurrent state or a cache of its own kind.

Such a state cannot go back, and several of these models lose it in a pass of more than one token. So this
does only what `generate` does: it reads a whole prompt, and then one token at a time.
"""

from collections.abc import Sequence
from typing import Any

import torch

from ..sampling import Logits
from . import Query, Row
from .network import Network


class RecurrentBackend:
    can_rewind = False

    def __init__(self, network: Network) -> None:
        self.context_length = network.context_length
        self._network = network
        self._row: Row | None = None
        self._tokens: list[int] = []
        self._cache: Any = None

    @torch.inference_mode()
    def logits(self, queries: Sequence[Query]) -> dict[Row, Logits]:
        """Rows wait their turn, since a model may keep its state in its own modules."""
        row, tokens, _ = queries[0]
        # An interrupted pass leaves the layers at different lengths, so the cache is away meanwhile.
        cache, self._cache = self._cache, None
        goes_on = (
            row is self._row
            and tokens[:-1] == self._tokens
            and self._network.is_long(len(tokens)) == self._network.is_long(len(self._tokens))
        )
        start = len(self._tokens) if goes_on and cache is not None else 0
        positions = torch.arange(start, len(tokens))[None]
        logits, self._cache = self._network.run([tokens[start:]], positions, cache if start else None, 1)
        self._row, self._tokens = row, tokens
        row.forward_passes += 1
        return {row: logits[0]}

    def cost(self, widths: Sequence[int]) -> float:
        return sum(widths)

    def release(self, row: Row) -> None:
        if row is self._row:
            self._row = self._cache = None
