"""The exceptions that maskwright raises."""


class Error(Exception):
    """The root of every maskwright exception."""


class GrammarError(Error, ValueError):
    """A grammar has a syntax error, uses what cannot be enforced, or matches nothing."""


class VocabularyError(Error, ValueError):
    """A tokenizer cannot be read, or cannot write the grammar."""


class BudgetError(Error, ValueError):
    """No valid text fits in `max_tokens`."""


class LimitError(Error, ValueError):
    """A grammar needs more work or memory than a limit allows."""


for _error in (Error, GrammarError, VocabularyError, BudgetError, LimitError):
    _error.__module__ = "maskwright"
