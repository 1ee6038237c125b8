"""The exceptions that maskwright raises."""

import pickle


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


class FormatError(GrammarError, TypeError):
    """A grammar was formatted as if it were text."""


class PicklingError(GrammarError, pickle.PicklingError):
    """A grammar holds a function that cannot be pickled."""


for _error in (Error, GrammarError, VocabularyError, BudgetError, LimitError):
    _error.__module__ = "maskwright"
