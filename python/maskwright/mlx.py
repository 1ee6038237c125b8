"""Constrained decoding in mlx-lm."""

import collections
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._extras import importing

with importing("maskwright.mlx", extra="mlx"):
    import mlx.core as mx

from ._grammars.grammar import Grammar
from ._hosts.masker import Masker
from ._hosts.private_names import require_attributes
from ._native import Follower, Matcher
from ._vocabularies.vocabulary import Vocabulary

__all__ = ["LogitsProcessor"]

# A step goes on from one of the last few of its own sequence. This leaves room for batches of hundreds.
_REMEMBERED_STEPS = 1024


class LogitsProcessor:
    """Keeps what mlx-lm writes within a grammar: pass it in `logits_processors=[...]`.

    One processor serves any number of calls, with or without a draft model, and all sequences of a batch.

    Args:
        grammar: The grammar.
        tokenizer: What `mlx_lm.load` returns, a transformers tokenizer, or a `Vocabulary`.
        max_tokens: Steers to a complete text within this many tokens, EOS included.
    """

    def __init__(self, grammar: Grammar, tokenizer: Any, *, max_tokens: int | None = None) -> None:
        self._vocabulary = _vocabulary_of(tokenizer)
        self._start = Matcher(grammar, self._vocabulary, max_tokens=max_tokens)
        self._masker = Masker(self._vocabulary)
        # mlx-lm shows one sequence at a time without saying which, so each is known by a hash of its tokens.
        self._steps: collections.OrderedDict[int, Follower] = collections.OrderedDict()

    @property
    def vocabulary(self) -> Vocabulary:
        """The vocabulary in use, whose `decode` gives exactly the constrained text."""
        return self._vocabulary

    def __call__(self, tokens: Any, logits: Any) -> Any:
        follower = self._follow(np.array(tokens, np.int64))
        # NumPy has no bfloat16.
        scores = np.array(logits.astype(mx.float32))
        self._masker.apply([follower], scores)
        return mx.array(scores).astype(logits.dtype)

    def steered(self, tokens: Iterable[int]) -> bool:
        """Whether `max_tokens` narrowed the choice of these generated tokens."""
        follower = Follower(self._start)
        follower.extend(tokens)
        return follower.matcher.steered

    def reset(self) -> None:
        """Forgets earlier calls. A prompt that extends one's tokens would otherwise continue its text."""
        self._steps.clear()

    def _follow(self, tokens: NDArray[np.int64]) -> Follower:
        key = hash(tokens.tobytes())
        if key in self._steps:
            follower = self._steps.pop(key)
        elif before := self._steps.get(hash(tokens[:-1].tobytes())):
            follower = before.fork()
            follower.extend(tokens[-1:])
        else:
            follower = Follower(self._start)
        self._steps[key] = follower
        if len(self._steps) > _REMEMBERED_STEPS:
            self._steps.popitem(last=False)
        return follower


def _vocabulary_of(tokenizer: Any) -> Vocabulary:
    if isinstance(tokenizer, Vocabulary):
        return tokenizer
    if type(tokenizer).__module__.partition(".")[0] != "mlx_lm":
        return Vocabulary.from_transformers(tokenizer)
    require_attributes(tokenizer, "_tokenizer", "eos_token_ids")
    return Vocabulary.from_transformers(tokenizer._tokenizer, eos=sorted(tokenizer.eos_token_ids))
