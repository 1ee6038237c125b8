"""The exceptions that maskwright raises."""

import copy
import inspect
import pickle
import warnings
from typing import TypeVar


class Error(Exception):
    """The root of every maskwright exception."""

    results: list[object]
    """Only where a batch call raised it: what each row gave, or that row's own exception."""


class GrammarError(Error, ValueError):
    """A grammar has a syntax error, uses what cannot be enforced, or matches nothing.

    Attributes:
        line: The line of the fault in the grammar's text, from 1; or `None`.
        column: Its column in characters, from 1; or `None`.
        pointer: The JSON pointer to the fault in a schema or a structural tag, such as `"/items/type"`; or
            `None`. That of the root is `""`.
    """

    line: int | None = None
    column: int | None = None
    pointer: str | None = None


class VocabularyError(Error, ValueError):
    """A tokenizer cannot be read, or cannot write the grammar."""


class BudgetError(Error, ValueError):
    """No valid text fits in `max_tokens`.

    Attributes:
        needed: The least `max_tokens` that is known to be enough, or `None`.
    """

    needed: int | None = None


class LimitError(Error, ValueError):
    """A grammar needs more work or memory than a limit allows.

    Attributes:
        limit: The name of that limit in `Limits`, or `None` if it is none of them.
    """

    limit: str | None = None


class PromptError(Error, ValueError):
    """Messages or a chat template cannot make a prompt, or the prompt does not fit the model's context."""


class EndpointError(Error):
    """A server gave no complete valid text. `text` is the valid part that it did give."""

    def __init__(self, cause: str, text: str) -> None:
        super().__init__(cause, text)
        self.text = text

    def __str__(self) -> str:
        return f"{self.args[0]}; the valid text so far is {self.text!r}"


class BudgetWarning(UserWarning):
    """`max_tokens` changed what the model wrote. The text is valid, but may be cut short."""

    __module__ = "maskwright"


class FormatError(GrammarError, TypeError):
    """A grammar was formatted as if it were text."""


class PicklingError(GrammarError, pickle.PicklingError):
    """A grammar holds a function that cannot be pickled."""


for _error in (Error, GrammarError, VocabularyError, BudgetError, LimitError, PromptError, EndpointError):
    _error.__module__ = "maskwright"


_E = TypeVar("_E", bound=Exception)


def with_facts(error: _E, **facts: object) -> _E:
    """`error`, with these attributes."""
    vars(error).update(facts)
    return error


def reworded(error: _E, message: str) -> _E:
    """An error of the same class and with the same facts, but another message."""
    other = copy.copy(error)
    other.args = (message,)
    return other


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the user's own line, however deep in the package the cause lies."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
