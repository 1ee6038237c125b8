"""Exact, fast constrained decoding: which tokens a language model may write under a grammar."""

import importlib as _importlib
from types import ModuleType as _ModuleType

from ._compose import capture, one_or_more, optional, repeat, rule, select, special, substring, zero_or_more
from ._errors import BudgetError, Error, GrammarError, LimitError, VocabularyError
from ._free_text import Tool, gen, reasoning, text
from ._grammar import Grammar, GrammarWarning
from ._masks import apply_mask, new_mask
from ._native import Matcher, __version__, accept_tokens, fill_draft_masks, fill_masks, set_limits
from ._tool_calls import ToolCall, ToolReply, parse_tool_calls, tool_calls
from ._tool_formats import ToolFormat
from ._vocabulary import Vocabulary

__all__ = [
    "BudgetError",
    "Error",
    "Grammar",
    "GrammarError",
    "GrammarWarning",
    "LimitError",
    "Matcher",
    "Tool",
    "ToolCall",
    "ToolFormat",
    "ToolReply",
    "Vocabulary",
    "VocabularyError",
    "__version__",
    "accept_tokens",
    "apply_mask",
    "capture",
    "fill_draft_masks",
    "fill_masks",
    "gen",
    "new_mask",
    "one_or_more",
    "optional",
    "parse_tool_calls",
    "reasoning",
    "repeat",
    "rule",
    "select",
    "set_limits",
    "special",
    "substring",
    "text",
    "tool_calls",
    "zero_or_more",
]

_HOSTS = ("llama_cpp", "transformers", "vllm")


def __getattr__(name: str) -> _ModuleType:
    # A host takes seconds to import, and may not be installed.
    if name in _HOSTS:
        return _importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
