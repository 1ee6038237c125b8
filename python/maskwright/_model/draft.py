"""One text under one grammar: what is to be written, and how far it has come."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from .._chat.tokenizer import Tokenizer
from .._errors import BudgetWarning, warn
from .._grammars.grammar import Grammar
from .._masks.arrays import allowed_by
from .._native import Matcher
from .._vocabularies.vocabulary import Vocabulary
from .options import Options
from .prompt import Prompt
from .trace import Step


class Draft:
    """The tokens written so far, without EOS.

    A second matcher has no budget. Choices are made under that one first, which shows whether the budget
    changed anything that the model would have written.
    """

    def __init__(
        self, grammar: Grammar, vocabulary: Vocabulary, max_tokens: int | None, overlap: str = ""
    ) -> None:
        """`overlap` is the end of the prompt, which the first token writes again."""
        whole = overlap + grammar if overlap else grammar
        self.vocabulary = vocabulary
        self.max_tokens = max_tokens
        self.matcher = Matcher(whole, vocabulary, max_tokens=max_tokens)
        self.unlimited = Matcher(whole, vocabulary)
        self.overlap = len(overlap.encode())
        self.tokens: list[int] = []
        self.steps: list[Step] = []
        self.is_steered = False
        self._bytes = bytearray()

    @property
    def data(self) -> bytes:
        return bytes(self._bytes[self.overlap :])

    @property
    def text(self) -> str:
        """Whole characters only."""
        return self.data.decode(errors="ignore")

    def accept(self, token: int) -> bool:
        if not self.matcher.accept(token):
            return False
        self.unlimited.accept(token)
        self.tokens.append(token)
        self._bytes += self.vocabulary[token] or b""
        return True

    def rollback(self, count: int) -> None:
        self.matcher.rollback(count)
        self.unlimited.rollback(count)
        for _ in range(count):
            del self._bytes[len(self._bytes) - len(self.vocabulary[self.tokens.pop()] or b"") :]

    def allowed(self, *, within_budget: bool) -> NDArray[np.bool_]:
        return allowed_by(self.matcher if within_budget else self.unlimited, self.vocabulary)

    def can_go_on(self, allowed: NDArray[np.bool_]) -> bool:
        """Whether `allowed` has more than EOS."""
        return bool(np.count_nonzero(allowed) > np.count_nonzero(allowed[self.vocabulary.eos]))

    def warn_if_steered(self) -> None:
        if self.is_steered:
            warn(
                f"the model did not finish by itself within max_tokens={self.max_tokens}, so the ending was "
                f"steered: ...{self.text[-40:]!r}",
                BudgetWarning,
            )


def never(draft: Draft) -> bool:
    return False


@dataclasses.dataclass(frozen=True)
class Task:
    """A text to write. By default it ends only with an EOS that the grammar allows."""

    grammar: Grammar
    max_tokens: int | None
    # It ends here, without asking the model.
    is_done: Callable[[Draft], bool] = never
    # EOS may end it here, though the grammar goes on.
    may_end: Callable[[Draft], bool] = never
    # It ends here if the model would rather write something that the grammar forbids.
    may_leave: Callable[[Draft], bool] = never


class Writer(Protocol):
    """A model in this process, or one behind a server."""

    tokenizer: Tokenizer

    def write(self, prompt: Prompt, task: Task, options: Options) -> Iterator[Draft]:
        """Yields the draft whenever it has grown, and last when it is complete."""

    def probabilities(self, prompt: Prompt, choices: list[str]) -> list[float]:
        """How likely each of `choices` is to follow, given that one does."""


def finish(writer: Writer, prompt: Prompt, task: Task, options: Options) -> Draft:
    *_, draft = writer.write(prompt, task, options)
    draft.warn_if_steered()
    return draft
