"""The exceptions that maskwright raises."""

import inspect
import pickle
import warnings


class Error(Exception):
    """The root of every maskwright exception."""

    results: list[object]
    """Only where a batch call raised it: what each row gave, or that row's own exception."""


class GrammarError(Error, ValueError):
    """A grammar has a syntax error, uses what cannot be enforced, or matches nothing."""


class VocabularyError(Error, ValueError):
    """A tokenizer cannot be read, or cannot write the grammar."""


class BudgetError(Error, ValueError):
    """No valid text fits in `max_tokens`."""


class LimitError(Error, ValueError):
    """A grammar needs more work or memory than a limit allows."""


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


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the user's own line, however deep in the package the cause lies."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
