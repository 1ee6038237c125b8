"""The choice of one token from its logits.

Logits are a NumPy array, or a torch tensor on an accelerator. A greedy choice leaves them there.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import Error
from .options import Options

Logits = Any


class Sampler:
    def __init__(self, options: Options, position: int) -> None:
        """Parts of a program differ in `position`, so that one seed does not give them the same draws."""
        self._options = options
        self._random = np.random.default_rng(None if options.seed is None else [options.seed, position])

    def scores(self, logits: Logits, before: Sequence[int]) -> Logits:
        """A copy of `logits` that may be masked, in which the tokens `before` have had their penalty."""
        scores = logits.copy() if isinstance(logits, np.ndarray) else logits.clone()
        if (penalty := self._options.repetition_penalty) != 1:
            seen = list(set(before))
            scores[seen] = scores[seen].clip(min=0) / penalty + scores[seen].clip(max=0) * penalty
        return scores

    def choose(self, scores: Logits) -> int:
        """One draw for each call, so that a text does not depend on which tokens were drafted."""
        options, best = self._options, int(scores.argmax())
        if not math.isfinite(highest := float(scores[best])):
            raise Error(f"the model's best logit for an allowed token is {highest}")
        if options.temperature == 0:
            return best
        scores = scores if isinstance(scores, np.ndarray) else scores.cpu().numpy()
        tokens = np.flatnonzero(scores > -np.inf)
        if options.top_k and options.top_k < len(tokens):
            tokens = np.sort(tokens[np.argpartition(scores[tokens], -options.top_k)[-options.top_k :]])
        weights = softmax(scores[tokens], options.temperature)
        if options.top_p < 1:
            order = np.argsort(-weights)
            kept = order[: np.searchsorted(weights[order].cumsum(), options.top_p) + 1]
            tokens, weights = tokens[kept], weights[kept]
        weights[weights < options.min_p * weights.max()] = 0
        return int(self._random.choice(tokens, p=weights / weights.sum()))


def softmax(logits: NDArray[np.floating[Any]], temperature: float = 1.0) -> NDArray[np.float64]:
    weights: NDArray[np.float64] = np.exp((logits.astype(np.float64) - logits.max()) / temperature)
    weights /= weights.sum()
    return weights


def log_total(logits: Logits) -> float:
    """The logarithm of the sum of the exponentials: a logit less this is a log probability."""
    if not isinstance(logits, np.ndarray):
        return float(logits.logsumexp(0))
    highest = float(logits.max(initial=-np.inf))
    if not math.isfinite(highest):
        return highest
    # Two totals may differ by one unlikely token, which a sum in 32 bits would round away.
    return highest + math.log(np.exp(logits - highest).sum(dtype=np.float64))
