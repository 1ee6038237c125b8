"""One request's way through its grammar on a server.

A request is followed twice: without a budget, and with its `max_tokens`. The budget's mask applies while it
can still finish the text. Where it cannot, because a thought or free text used the tokens up, the text goes
on under the plain mask and the server cuts it off as usual.

A server stops at `max_tokens` by itself, so no token is set aside for EOS.
"""

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Sequence, Sized

from .._errors import BudgetError, Error, reworded
from .._grammars.grammar import Grammar
from .._native import Follower, Matcher
from .._vocabularies.vocabulary import Vocabulary
from .servers import Kind, compile_grammar
from .settings import Settings, variable

# Enough for the schemas and tool sets that a server's clients keep sending, at about a megabyte each.
_CACHED_CONSTRAINTS = 256


@dataclasses.dataclass(frozen=True)
class Constraint:
    """What all requests with one grammar share."""

    grammar: Grammar
    vocabulary: Vocabulary
    settings: Settings
    has_free_text: bool

    def matcher(self, max_tokens: int | None = None) -> Matcher:
        return Matcher(
            self.grammar, self.vocabulary, max_tokens=None if max_tokens is None else max_tokens + 1
        )

    def check_budget(self, max_tokens: int) -> None:
        """Raises if the request is to be refused, since no valid text fits."""
        if self.settings.budget != "steer":
            return
        try:
            self.matcher(max_tokens)
        except BudgetError as error:
            enough = "" if error.needed is None else f", but {error.needed - 1} are enough"
            raise reworded(
                error,
                f"no valid answer fits in max_tokens={max_tokens}{enough} "
                f"(with {variable('budget')}=try, the server would cut it off)",
            ) from None


@functools.lru_cache(_CACHED_CONSTRAINTS)
def compile_constraint(kind: Kind, source: str, vocabulary: Vocabulary, settings: Settings) -> Constraint:
    grammar = compile_grammar(kind, source, settings)
    constraint = Constraint(grammar, vocabulary, settings, has_free_text=kind == "structural_tag")
    constraint.matcher()  # Raises if the vocabulary cannot write it.
    return constraint


class Request:
    """Follows a request's tokens. No method raises a grammar's error, since that would stop the server."""

    def __init__(self, constraint: Constraint) -> None:
        self.constraint = constraint
        self._plain = Follower(constraint.matcher())
        self._budgeted: Follower | None = None
        self._max_tokens: int | None = None
        self._output: Sized = ()
        # How many tokens the server kept from the grammar, as a thought. -1 before the budget has started.
        self._thought = -1
        # How many tokens of free text lie before the first call, or `None` while that text goes on.
        self._free_text: int | None = None
        self._notice_opening()

    def limit(self, max_tokens: int, output: Sized) -> None:
        """Sets the budget. `output` is the server's growing list of tokens, thoughts included."""
        if self.constraint.settings.budget != "off":
            self._max_tokens, self._output = max_tokens, output

    def row(self) -> Follower:
        """The follower whose mask applies to the next token."""
        if self._max_tokens is None or self._free_text is None or self.error:
            return self._failed() or self._plain
        # Tokens of a draft are ahead of the output, so the largest difference is the true one.
        thought = max(len(self._output) - len(self._plain), 0)
        if thought > self._thought:
            self._thought, self._budgeted = thought, None
            with contextlib.suppress(Error):
                self._budgeted = Follower(self.constraint.matcher(max(self._max_tokens - thought, 0)))
                self._budgeted.extend(self._plain.tokens)
        return self._budgeted if self._budgeted and self._budgeted.is_open else self._plain

    def extend(self, tokens: Sequence[int]) -> bool:
        """Adds `tokens` whether or not the grammar allows them, and returns whether it does."""
        if self._budgeted:
            self._budgeted.extend(tokens)
        for token in tokens:
            self._plain.extend((token,))
            self._notice_opening()
        return self._plain.accepted == len(self._plain)

    def validate(self, tokens: Sequence[int]) -> int:
        """How many of `tokens` the grammar would accept in a row."""
        before = len(self._plain)
        self.extend(tokens)
        accepted = max(self._plain.accepted - before, 0)
        self.rollback(len(tokens))
        return accepted

    def rollback(self, count: int) -> None:
        # An error outlives its draft: the mask that it spoilt may already have been used.
        for follower in filter(None, (self._plain, self._budgeted)):
            error = follower.error
            follower.rollback(count)
            follower.error = error
        if self._free_text is not None and self._free_text > len(self._plain):
            self._free_text = None

    def fork(self) -> "Request":
        other = copy.copy(self)
        other._plain, other._budgeted = self._plain.fork(), self._budgeted and self._budgeted.fork()
        return other

    def __len__(self) -> int:
        return len(self._plain)

    @property
    def finished(self) -> bool:
        return self._plain.matcher.finished

    @property
    def error(self) -> Exception | None:
        """The limit that it has passed, if any."""
        failed = self._failed()
        return failed.error if failed else None

    @property
    def failure(self) -> Exception | None:
        """Why its text cannot be trusted: an error, or a token that the grammar forbids."""
        plain = self._plain
        if self.error or plain.is_open or self.finished:
            return self.error
        return Error(f"token {plain.tokens[plain.accepted]} was generated although the grammar forbids it")

    @property
    def steered(self) -> bool:
        """Whether the budget narrowed any choice, were the text to end here."""
        if self._budgeted is None or self._free_text is None or self._budgeted.accepted < len(self):
            return False
        ended = self._budgeted.fork()
        ended.extend(self.constraint.vocabulary.eos[:1])
        return ended.matcher.steered

    def _failed(self) -> Follower | None:
        if self._plain.error:
            return self._plain
        return self._budgeted if self._budgeted and self._budgeted.error else None

    def _notice_opening(self) -> None:
        """Free text is a sentence after every token, and a call that has been opened is not."""
        if self._free_text is None and not (self.constraint.has_free_text and self._is_sentence()):
            self._free_text = len(self._plain)

    def _is_sentence(self) -> bool:
        return self._plain.matcher.can_end or self.finished
