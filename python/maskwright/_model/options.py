"""How a model writes, and the choice of one token."""

import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import Error

DEFAULT_MAX_TOKENS = 512

Logits = NDArray[np.float32]


@dataclasses.dataclass(frozen=True)
class Options:
    # `None` is the default, which gives way to a part's own limit.
    max_tokens: int | None = None
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    chat_template: str | None = None
    chat_variables: Mapping[str, Any] | None = None
    trace: bool = False
    token_healing: bool = True
    fast_forward: bool = True

    def __post_init__(self) -> None:
        for name in ("max_tokens", "seed"):
            value = getattr(self, name)
            if value is not None and (isinstance(value, bool) or not isinstance(value, numbers.Integral)):
                raise TypeError(f"{name} must be a whole number, not {type(value).__name__}")
            if value is not None and value < 0:
                raise ValueError(f"{name} must be 0 or more, not {value}")
        for name in ("temperature", "top_p"):
            if not isinstance(value := getattr(self, name), numbers.Real):
                raise TypeError(f"{name} must be a number, not {type(value).__name__}")
        if not 0 <= self.temperature < math.inf:
            raise ValueError(f"temperature must be 0 or more, not {self.temperature}")
        if not 0 < self.top_p <= 1:
            raise ValueError(f"top_p must be above 0 and at most 1, not {self.top_p}")

    @property
    def budget(self) -> int:
        return DEFAULT_MAX_TOKENS if self.max_tokens is None else self.max_tokens

    def changed(self, changes: Mapping[str, Any]) -> "Options":
        known = [field.name for field in dataclasses.fields(self)]
        if unknown := sorted(changes.keys() - set(known)):
            raise TypeError(f"there is no option {unknown[0]!r}; the options are {', '.join(known)}")
        return dataclasses.replace(self, **changes)


class Sampler:
    def __init__(self, options: Options, position: int) -> None:
        """Parts of a program differ in `position`, so that one seed does not give them the same draws."""
        self._options = options
        self._random = np.random.default_rng(None if options.seed is None else [options.seed, position])

    def choose(self, logits: Logits, allowed: NDArray[np.bool_] | None = None) -> int:
        tokens = np.arange(len(logits)) if allowed is None else np.flatnonzero(allowed)
        scores = logits[tokens]
        if not np.isfinite(scores.max()):
            raise Error(f"the model's best logit for an allowed token is {scores.max()}")
        if self._options.temperature == 0:
            return int(tokens[scores.argmax()])
        weights = softmax(scores, self._options.temperature)
        if self._options.top_p < 1:
            order = np.argsort(-weights)
            kept = order[: np.searchsorted(weights[order].cumsum(), self._options.top_p) + 1]
            tokens, weights = tokens[kept], weights[kept] / weights[kept].sum()
        return int(self._random.choice(tokens, p=weights))


def softmax(logits: NDArray[np.floating[Any]], temperature: float = 1.0) -> NDArray[np.float64]:
    weights: NDArray[np.float64] = np.exp((logits.astype(np.float64) - logits.max()) / temperature)
    weights /= weights.sum()
    return weights
