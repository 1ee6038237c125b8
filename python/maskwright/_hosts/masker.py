"""Masks one step's logits."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._errors import VocabularyError
from .._masks.arrays import allow_only_eos, apply_mask, new_mask
from .._native import Matcher, fill_masks
from .._vocabularies.vocabulary import Vocabulary


class Masker:
    """Holds the mask between steps, and sees to it that every row keeps a token to choose."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._mask = new_mask(1, vocabulary)
        self._has_warned = False

    def apply(self, matchers: Sequence[Matcher | None], scores: Any, lowest: float) -> None:
        """Masks the 2-D `scores` in place. A row without a matcher may only end.

        Earlier processors ban a token by giving it `lowest` or less.
        """
        if len(self._mask) != len(matchers):
            self._mask = new_mask(len(matchers), self._vocabulary)
        fill_masks(matchers, self._mask)
        for row, matcher in enumerate(matchers):
            if matcher is None:
                allow_only_eos(self._mask[row], self._vocabulary)
        if scores.shape[1] < len(self._vocabulary):
            self._check_covered(scores.shape[1])
        if not getattr(scores, "is_cpu", True):
            from .._masks.devices import apply_over_bans

            apply_over_bans(scores, self._mask, lowest)
            return
        apply_mask(scores, self._mask)

        for row, score in enumerate(self._score_of_an_allowed_token(scores)):
            if score <= lowest and scores[row].max() <= lowest:
                scores[row] = 0
                apply_mask(scores[row], self._mask[row])
                if matchers[row] is not None:
                    self._warn_once()

    def force_eos(self, scores: Any) -> None:
        """Leaves the 1-D `scores` no choice but to end."""
        scores[:] = -np.inf
        scores[[token for token in self._vocabulary.eos if token < len(scores)]] = 0

    def _score_of_an_allowed_token(self, scores: Any) -> Sequence[float]:
        """One for each row. It nearly always shows that the row is not empty, and spares a scan."""
        words, last = self._mask.view(np.uint32), scores.shape[1] - 1
        tokens = [
            min(32 * word + words.item(row, word).bit_length() - 1, last)
            for row, word in enumerate(words.argmax(1).tolist())
        ]
        # Indexing by lists is slow for one row, but quick for many.
        if len(tokens) == 1:
            return [scores[0, tokens[0]].item()]
        return list(scores[list(range(len(tokens))), tokens].tolist())

    def _check_covered(self, columns: int) -> None:
        whole, bits = divmod(columns, 32)
        words = self._mask.view(np.uint32)
        if not (words[:, :whole].any(axis=1) | (words[:, whole] % (1 << bits) != 0)).all():
            raise VocabularyError(
                f"the grammar needs a token that the model's {columns} logits do not cover; "
                f"the tokenizer has {len(self._vocabulary)} tokens"
            )

    def _warn_once(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                "earlier logits processors (min_new_tokens, no_repeat_ngram_size, a bias, ...) banned every "
                "token that the grammar allows; the grammar wins, and its tokens are equally likely there",
                RuntimeWarning,
                stacklevel=4,
            )
