"""Finds the follower of each row of a batch from its tokens alone.

A host tells a logits processor nothing but the token ids. It reorders and duplicates rows (beams),
rewinds them (drafts), pads them, and starts on a new prompt without a word.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._grammars.grammar import Grammar
from .._native import Follower, Matcher, extend_rows, shared_length
from .._vocabularies.vocabulary import Vocabulary


class Rows:
    """The rows of a host's last call. With several grammars, each has an equal run of rows, in order."""

    def __init__(self, grammars: Sequence[Grammar], vocabulary: Vocabulary, max_tokens: int | None) -> None:
        self._vocabulary = vocabulary
        # Made now, so that a grammar which cannot be written or cannot fit is reported before generation.
        self._starts = [Matcher(grammar, vocabulary, max_tokens=max_tokens) for grammar in grammars]
        self.reset()

    def reset(self) -> None:
        self._followers: list[Follower] = []
        self._prompt_length = 0
        self._prompts: set[tuple[int, ...]] = set()
        # Each row's prompt as raw memory, which compares at the speed of `memcmp`.
        self._row_prompts = b""

    def step(self, ids: object) -> list[Follower] | None:
        """Takes the usual step, if each row of this DLPack capsule kept its place and has one more token."""
        return self._followers if extend_rows(self._followers, self._row_prompts, ids) else None

    def follow(self, ids: NDArray[Any], *, may_rewind: bool = True) -> list[Follower]:
        """Moves on to the host's next call. Ids that no decoding step can have led to are a new prompt.

        Without `may_rewind`, so is anything but more text of the same, unfinished rows.
        """
        ids = ids.astype(np.int64, order="C")
        if not (may_rewind and self.step(ids.__dlpack__())):
            self._followers = self._continue(ids, may_rewind) or self._start(ids)
            self._row_prompts = ids[:, : self._prompt_length].tobytes()
        return self._followers

    def start_of(self, index: int, row_count: int) -> Matcher:
        """The matcher with which a row's text starts."""
        return self._starts[index // self._run_length(row_count)]

    def replay(
        self, sequences: Sequence[Sequence[int]], *, have_prompts: bool = True
    ) -> Iterator[tuple[Matcher, bool]]:
        """For each sequence, a matcher at the end of its text, and whether that text is complete."""
        for index, sequence in enumerate(sequences):
            follower = Follower(self.start_of(index, len(sequences)))
            follower.extend(self._after_prompt(sequence, index) if have_prompts else sequence)
            if follower.error:
                raise follower.error
            only_padding = all(map(self._is_textless, follower.tokens[follower.accepted :]))
            matcher = follower.matcher
            yield matcher, matcher.finished or (matcher.can_end and only_padding)

    def _after_prompt(self, sequence: Sequence[int], index: int) -> Sequence[int]:
        if tuple(sequence[: self._prompt_length]) in self._prompts:
            return sequence[self._prompt_length :]
        # Whisper leaves its prompt, which ends in control tokens, out of what it returns.
        if self._prompts and all(self._is_textless(prompt[-1]) for prompt in self._prompts):
            return sequence
        raise ValueError(f"row {index} does not start with a prompt of this processor's last call")

    def _run_length(self, row_count: int) -> int:
        run, left_over = divmod(row_count, len(self._starts))
        if left_over:
            raise ValueError(
                f"there are {len(self._starts)} grammars for {row_count} rows; give one for each prompt"
            )
        return run

    def _start(self, ids: NDArray[Any]) -> list[Follower]:
        followers = [Follower(self.start_of(index, len(ids))) for index in range(len(ids))]
        self._prompt_length = ids.shape[1]
        self._prompts = set(map(tuple, ids.tolist()))
        return followers

    def _continue(self, ids: NDArray[Any], may_rewind: bool) -> list[Follower] | None:
        if not self._prompts.issuperset(map(tuple, ids[:, : self._prompt_length].tolist())):
            return None
        run, last_run = self._run_length(len(ids)), self._run_length(len(self._followers))
        followers = []
        for index, text in enumerate(ids[:, self._prompt_length :]):
            first = index // run * last_run
            parent, shared = _closest(self._followers[first : first + last_run], text)
            rewound, added = shared < len(parent), len(text) - shared
            if rewound and (added > 1 or not may_rewind):
                return None
            # A fork, since other rows may have the same parent.
            follower = parent.fork()
            follower.follow(text[shared:], shared)
            # Hosts show finished and dead rows too, but come to them only one token at a time.
            is_step = may_rewind and (added == 0 or (added == 1 and not rewound))
            if not (is_step or follower.is_open or follower.error):
                return None
            followers.append(follower)
        return followers

    def _is_textless(self, token: int) -> bool:
        vocabulary = self._vocabulary
        return not 0 <= token < len(vocabulary) or vocabulary[token] is None or token in vocabulary.eos


def _closest(followers: Sequence[Follower], text: NDArray[Any]) -> tuple[Follower, int]:
    """The follower that shares the most leading tokens with `text`, and how many."""
    best = followers[0], -1
    for follower in followers:
        shared = shared_length(follower, text)
        if shared == len(follower):
            return follower, shared
        if shared > best[1]:
            best = follower, shared
    return best
