"""Masks one step's logits, for every host."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .._errors import Error, VocabularyError, warn
from .._masks.arrays import apply_over_bans, eos_mask, new_mask
from .._native import Follower, Matcher, fill_draft_masks, fill_masks

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .._vocabularies.vocabulary import Vocabulary

Row = Follower | Matcher | None
Drafts = Sequence[Sequence[int]] | None


class Masker:
    """Masks the logits of a batch, and sees to it that every row keeps a token to choose.

    A row is a `Follower`, a `Matcher`, or `None` for a sequence without a grammar. A follower that is not
    open, because it has finished, failed or met a refused token, may only end. A masker serves one thread.

    >>> import numpy as np
    >>> vocabulary = mw.Vocabulary([b"a", b"b", None], eos=[2])
    >>> logits = np.ones(3)
    >>> mw.hosts.Masker(vocabulary).apply([mw.Matcher(mw.Grammar.regex("b"), vocabulary)], logits)
    >>> logits.tolist()
    [-inf, 1.0, -inf]

    Args:
        vocabulary: The vocabulary of the rows.
        on_error: What becomes of a row that fails, as when it passes a limit. `"raise"` raises its error.
            `"end"` is for servers: the row may only end, its error is left in `Follower.error`, and the
            other rows go on.
    """

    __module__ = "maskwright.hosts"

    def __init__(self, vocabulary: Vocabulary, on_error: Literal["raise", "end"] = "raise") -> None:
        if on_error not in ("raise", "end"):
            raise ValueError(f'on_error must be "raise" or "end", not {on_error!r}')
        self._vocabulary = vocabulary
        self._size = len(vocabulary)
        self._raises = on_error == "raise"
        self._memory = self._mask = new_mask(1, vocabulary)
        self._only_eos = eos_mask(vocabulary)[0]
        self._has_warned = False

    def fill(self, rows: Sequence[Row], drafts: Drafts = None, *, out: Any = None) -> NDArray[np.int32]:
        """Return the rows' packed mask, for a host that applies masks itself.

        Args:
            rows: The sequences.
            drafts: Speculative tokens for each row, which then takes `len(draft) + 1` rows of the mask.
            out: A NumPy mask to fill. Without it, the mask is overwritten by the next call.
        """
        count = len(rows) if drafts is None else len(rows) + sum(map(len, drafts))
        mask: NDArray[np.int32] = self._mask_of(count) if out is None else out
        matchers, closed = [], []
        for index, row in enumerate(rows):
            if type(row) is not Follower:
                matchers.append(row)
            elif row.is_open:
                matchers.append(row.matcher)
            elif row.error and self._raises:
                raise row.error
            else:
                matchers.append(None)
                closed.append(index)
        try:
            if drafts is None:
                fill_masks(matchers, mask)
            else:
                fill_draft_masks(matchers, drafts, mask)
        except Error as error:
            if self._raises:
                raise
            for index, (row, result) in enumerate(zip(rows, error.results, strict=True)):
                if isinstance(result, Exception):
                    closed.append(index)
                    if isinstance(row, Follower):
                        row.error = result
        if closed:
            places = closed if drafts is None else np.isin(_owners(rows, drafts), closed).nonzero()[0]
            mask[places] = 0
            mask[places, : len(self._only_eos)] = self._only_eos
        return mask

    def apply(self, rows: Sequence[Row], logits: Any, drafts: Drafts = None) -> None:
        """Mask `logits` in place, wherever they lie. Those of a `None` row are left alone.

        Where earlier processors have banned every token that a grammar allows, the grammar wins, and its
        tokens are equally likely.

        Args:
            rows: The sequences.
            logits: What `apply_mask` takes.
            drafts: As in `fill`.
        """
        if logits.ndim == 1:
            logits = logits[None]
        if None in rows:
            self._apply_to_constrained(rows, logits, drafts)
            return
        mask = self.fill(rows, drafts)
        if logits.shape[1] < self._size:
            self._check_covered(mask, logits.shape[1])
        if (overruled := apply_over_bans(logits, mask)) and drafts is None:
            self._warn_of_bans([rows[index] for index in overruled])

    def _apply_to_constrained(self, rows: Sequence[Row], logits: Any, drafts: Drafts) -> None:
        owners = _owners(rows, drafts)
        if len(owners) != len(logits):
            raise ValueError(f"the rows need {len(owners)} row(s) of logits, but there are {len(logits)}")
        if kept := [index for index, row in enumerate(rows) if row is not None]:
            places = [place for place, owner in enumerate(owners) if rows[owner] is not None]
            part = logits[places]
            self.apply([rows[index] for index in kept], part, drafts and [drafts[index] for index in kept])
            logits[places] = part

    def _mask_of(self, count: int) -> NDArray[np.int32]:
        if len(self._mask) != count:
            if len(self._memory) < count:
                self._memory = new_mask(count, self._vocabulary)
            self._mask = self._memory[:count]
        return self._mask

    def _check_covered(self, mask: NDArray[np.int32], columns: int) -> None:
        whole, bits = divmod(columns, 32)
        words = mask.view(np.uint32)
        if not (words[:, :whole].any(axis=1) | (words[:, whole] % (1 << bits) != 0)).all():
            raise VocabularyError(
                f"the grammar needs a token that the model's {columns} logits do not cover; "
                f"the tokenizer has {self._size} tokens"
            )

    def _warn_of_bans(self, rows: Sequence[Row]) -> None:
        if not self._has_warned and any(not isinstance(row, Follower) or row.is_open for row in rows):
            self._has_warned = True
            warn_of_bans()


def warn_of_bans() -> None:
    warn(
        "earlier logits processors (min_new_tokens, no_repeat_ngram_size, a bias, ...) banned every "
        "token that the grammar allows; the grammar wins, and its tokens are equally likely there",
        RuntimeWarning,
    )


def _owners(rows: Sequence[Row], drafts: Drafts) -> list[int]:
    """For each row of the mask, the index of its sequence."""
    if drafts is None:
        return list(range(len(rows)))
    return [index for index, draft in enumerate(drafts) for _ in range(len(draft) + 1)]
