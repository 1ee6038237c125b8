"""One text under one grammar: what is to be written, and how far it has come."""

import dataclasses
from collections.abc import Callable, Generator, Iterable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .._chat.tokenizer import Tokenizer
from .._errors import BudgetError, BudgetWarning, warn
from .._grammars.grammar import Grammar
from .._masks.arrays import allowed_by
from .._native import Follower, Matcher
from .._vocabularies.vocabulary import Vocabulary
from .options import Options
from .prompt import Prompt
from .trace import Step
from .values import Score, Steering


class Output:
    """The tokens written so far, without EOS.

    They are followed twice, with the budget and without. Choices are made without it first, which shows
    whether the budget changed anything that the model would have written.
    """

    def __init__(
        self, grammar: Grammar, vocabulary: Vocabulary, max_tokens: int | None, overlap: str = ""
    ) -> None:
        """`overlap` is the end of the prompt, which the first token writes again."""
        whole = overlap + grammar if overlap else grammar
        self.grammar = grammar
        self.vocabulary = vocabulary
        self.max_tokens = max_tokens
        self.overlap = overlap.encode()
        self.tokens: list[int] = []
        self.steps: list[Step] = []
        self.scores: list[Score] = []
        self.steerings: list[Steering] = []
        self.prompt_tokens = 0
        self.forward_passes = 0
        self._budgeted = Follower(Matcher(whole, vocabulary, max_tokens=max_tokens))
        self._unlimited = Follower(Matcher(whole, vocabulary))
        self._bytes = bytearray()

    @property
    def matcher(self) -> Matcher:
        return self._budgeted.matcher

    @property
    def unlimited(self) -> Matcher:
        return self._unlimited.matcher

    @property
    def size(self) -> int:
        """The length of `data`. It is negative while the overlap is still to be written."""
        return len(self._bytes) - len(self.overlap)

    @property
    def data(self) -> bytes:
        return self.data_from(0)

    @property
    def text(self) -> str:
        """Whole characters only."""
        return self.data.decode(errors="ignore")

    def data_from(self, offset: int) -> bytes:
        return bytes(self._bytes[len(self.overlap) + offset :])

    def write(self, tokens: list[int], replacing: int = 0) -> bool:
        """Puts `tokens` in the place of the last `replacing`, if the grammar and the budget allow them."""
        start = len(self.tokens) - replacing
        replaced = self.tokens[start:]
        if not self._budgeted.follow(tokens, start):
            if self._budgeted.error:
                raise self._budgeted.error
            self._budgeted.follow(replaced, start)
            return False
        self._unlimited.follow(tokens, start)
        if self._unlimited.error:
            raise self._unlimited.error
        self.tokens[start:] = tokens
        self._bytes[len(self._bytes) - len(self._spelling(replaced)) :] = self._spelling(tokens)
        return True

    def allowed(self, *, within_budget: bool) -> NDArray[np.bool_]:
        return allowed_by(self.matcher if within_budget else self.unlimited, self.vocabulary)

    def steer(self, wanted: bytes, end: int, options: Options) -> None:
        """Notes that the text up to the offset `end` is the budget's, in place of the model's `wanted`."""
        if options.on_budget == "raise":
            raise BudgetError(f"{self._shortfall()}: ...{self.text[-40:]!r}")
        self.steerings.append(Steering(len(self.tokens), self.size, end, wanted))

    def warn_if_steered(self) -> None:
        if self.steerings:
            warn(f"{self._shortfall()}, so the ending was steered: ...{self.text[-40:]!r}", BudgetWarning)

    def _shortfall(self) -> str:
        return f"the model did not finish by itself within max_tokens={self.max_tokens}"

    def _spelling(self, tokens: list[int]) -> bytes:
        return b"".join(self.vocabulary[token] or b"" for token in tokens)


def can_only_end(matcher: Matcher, vocabulary: Vocabulary) -> bool:
    if not matcher.can_end:
        return False
    allowed = allowed_by(matcher, vocabulary)
    return bool(np.count_nonzero(allowed) == np.count_nonzero(allowed[vocabulary.eos]))


def never(output: Output) -> bool:
    return False


@dataclasses.dataclass(frozen=True)
class Task:
    """A text to write. By default it ends only with an EOS that the grammar allows."""

    grammar: Grammar
    max_tokens: int | None
    # It ends here, without asking the model.
    is_done: Callable[[Output], bool] = never
    # EOS may end it here, though the grammar goes on.
    may_end: Callable[[Output], bool] = never
    # It ends here if the model would rather write something that the grammar forbids.
    may_leave: Callable[[Output], bool] = never
    # The model's probability of each token is wanted, of forced ones too.
    is_scored: bool = False


class Outcome(NamedTuple):
    """What became of one prompt of many."""

    number: int
    output: Output | Exception


class Writer(Protocol):
    """A model in this process, or one behind a server."""

    tokenizer: Tokenizer

    def write(self, prompt: Prompt, task: Task, options: Options) -> Generator[Output, None, None]:
        """Yields the output whenever it may have grown, and last when it is complete."""

    def write_many(
        self, texts: Iterable[tuple[int, Prompt, Task]], options: Options, batch_size: int
    ) -> Generator[Outcome, None, None]:
        """Takes numbered texts as it has room for them, and yields each outcome when it is complete."""

    def probabilities(self, prompt: Prompt, choices: list[str]) -> list[float]:
        """How likely each of `choices` is to follow, given that one does."""


def finish(writer: Writer, prompt: Prompt, task: Task, options: Options) -> Output:
    *_, output = writer.write(prompt, task, options)
    return output
