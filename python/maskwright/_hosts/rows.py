"""Finds the grammar state of each row of a batch from its tokens alone.

A host tells a logits processor nothing but the token ids. It reorders and duplicates rows (beams),
rewinds them (drafts), pads them, and starts on a new prompt without a word.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._grammars.grammar import Grammar
from .._native import Matcher
from .._vocabularies.vocabulary import Vocabulary


@dataclasses.dataclass(slots=True)
class Row:
    """One sequence as the host last showed it."""

    ids: bytes
    """Its token ids as raw memory, which compares at the speed of `memcmp`."""
    length: int
    matcher: Matcher
    accepted: int
    """How many of its tokens are the prompt or were accepted. The rest are padding or a dead beam."""

    @property
    def is_open(self) -> bool:
        """Whether the grammar decides its next token."""
        return self.accepted == self.length and not self.matcher.finished


class Rows:
    """The rows of a host's last call. With several grammars, each has an equal run of rows, in order."""

    def __init__(self, grammars: Sequence[Grammar], vocabulary: Vocabulary, max_tokens: int | None) -> None:
        self._vocabulary = vocabulary
        # Made now, so that a grammar which cannot be written or cannot fit is reported before generation.
        self._starts = [Matcher(grammar, vocabulary, max_tokens=max_tokens) for grammar in grammars]
        self.reset()

    def reset(self) -> None:
        self._rows: list[Row] = []
        self._prompt_length = 0
        self._prompts: list[list[int]] = []

    def follow(self, ids: NDArray[Any], *, may_rewind: bool = True) -> list[Row]:
        """Moves on to the host's next call. Ids that no decoding step can have led to are a new prompt.

        Without `may_rewind`, so is anything but more text of the same, unfinished rows.
        """
        run = self._run_length(len(ids))
        rows = []
        for index, tokens in enumerate(ids):
            row = self._continue(index, index // run, tokens, may_rewind)
            if row is None:
                rows = self._start(ids, run)
                break
            rows.append(row)
        self._rows = rows
        return rows

    def replay(self, sequences: Sequence[Sequence[int]]) -> Iterator[tuple[Matcher, bool]]:
        """For each sequence, a matcher at the end of its text, and whether that text is complete."""
        run = self._run_length(len(sequences))
        for index, sequence in enumerate(sequences):
            if list(sequence[: self._prompt_length]) not in self._prompts:
                raise ValueError(f"row {index} does not start with a prompt of this processor's last call")
            matcher = self._starts[index // run].fork()
            generated = sequence[self._prompt_length :]
            rest = generated[self._accept(matcher, generated) :]
            only_padding = all(self._is_textless(token) for token in rest)
            yield matcher, matcher.finished or (matcher.can_end and only_padding)

    def _run_length(self, row_count: int) -> int:
        run, left_over = divmod(row_count, len(self._starts))
        if left_over:
            raise ValueError(
                f"there are {len(self._starts)} grammars for {row_count} rows; give one for each prompt"
            )
        return run

    def _start(self, ids: NDArray[Any], run: int) -> list[Row]:
        length = self._prompt_length = ids.shape[1]
        self._prompts = ids.tolist()
        return [
            Row(tokens.tobytes(), length, self._starts[index // run].fork(), length)
            for index, tokens in enumerate(ids)
        ]

    def _continue(self, index: int, grammar: int, tokens: NDArray[Any], may_rewind: bool) -> Row | None:
        if not self._rows:
            return None
        ids = tokens.tobytes()
        parent, shared = self._closest(index, grammar, ids, tokens)
        rewound, added = shared < parent.length, len(tokens) - shared
        if shared < self._prompt_length or (rewound and (added > 1 or not may_rewind)):
            return None

        # A fork, since other rows may have the same parent, and an error must leave the last call's state.
        row = Row(ids, len(tokens), parent.matcher.fork(), min(parent.accepted, shared))
        if row.accepted < parent.accepted:
            row.matcher.rollback(parent.accepted - row.accepted)
        if row.accepted == shared:
            row.accepted += self._accept(row.matcher, tokens[shared:].tolist())

        # Hosts show finished and dead rows too, but come to them only one token at a time.
        is_step = may_rewind and (added == 0 or (added == 1 and not rewound))
        return row if is_step or row.is_open else None

    def _closest(self, index: int, grammar: int, ids: bytes, tokens: NDArray[Any]) -> tuple[Row, int]:
        """The last call's row, under the same grammar, that shares the most leading tokens; and how many."""
        run = len(self._rows) // len(self._starts)
        if index // run == grammar and ids.startswith((same := self._rows[index]).ids):
            return same, same.length
        candidates = self._rows[grammar * run : (grammar + 1) * run]
        for row in candidates:
            if ids.startswith(row.ids):
                return row, row.length
        return max(((row, _shared_length(row, tokens)) for row in candidates), key=lambda pair: pair[1])

    def _accept(self, matcher: Matcher, tokens: Sequence[int]) -> int:
        """Accepts tokens up to the first that the grammar refuses, and counts them."""
        for count, token in enumerate(tokens):
            if not (0 <= token < len(self._vocabulary) and matcher.accept(token)):
                return count
        return len(tokens)

    def _is_textless(self, token: int) -> bool:
        vocabulary = self._vocabulary
        return not 0 <= token < len(vocabulary) or vocabulary[token] is None or token in vocabulary.eos


def _shared_length(row: Row, tokens: NDArray[Any]) -> int:
    length = min(row.length, len(tokens))
    differs = np.frombuffer(row.ids, tokens.dtype, length) != tokens[:length]
    return int(differs.argmax()) if differs.any() else length
