"""Exact, fast constrained decoding: which tokens a language model may write under a grammar."""

import importlib as _importlib
from types import ModuleType as _ModuleType

from ._errors import BudgetError, Error, GrammarError, LimitError, VocabularyError
from ._grammar import Grammar, GrammarWarning
from ._masks import apply_mask, new_mask
from ._native import Matcher, __version__, set_limits
from ._vocabulary import Vocabulary

__all__ = [
    "BudgetError",
    "Error",
    "Grammar",
    "GrammarError",
    "GrammarWarning",
    "LimitError",
    "Matcher",
    "Vocabulary",
    "VocabularyError",
    "__version__",
    "apply_mask",
    "new_mask",
    "set_limits",
]

_HOSTS = ("llama_cpp", "transformers")


def __getattr__(name: str) -> _ModuleType:
    # A host takes seconds to import, and may not be installed.
    if name in _HOSTS:
        return _importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
