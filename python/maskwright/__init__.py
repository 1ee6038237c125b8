"""Exact, fast constrained decoding: which tokens a language model may write under a grammar."""

import importlib as _importlib
import typing as _typing

from ._errors import (
    BudgetError,
    BudgetWarning,
    EndpointError,
    Error,
    GrammarError,
    LimitError,
    PromptError,
    VocabularyError,
)
from ._grammars.combinators import (
    capture,
    one_or_more,
    optional,
    repeat,
    rule,
    select,
    special,
    substring,
    zero_or_more,
)
from ._grammars.free_text import Tool, gen, reasoning, text
from ._grammars.grammar import Grammar, GrammarWarning
from ._grammars.template import template
from ._limits import Limits, set_limits
from ._masks.arrays import apply_mask, new_mask
from ._native import Matcher, __version__, accept_tokens, fill_draft_masks, fill_masks
from ._tools.calls import tool_calls
from ._tools.formats import ToolFormat
from ._tools.replies import ToolCall, ToolReply, parse_tool_calls
from ._tools.stream import ToolDelta, ToolReader
from ._vocabularies.vocabulary import Vocabulary

if _typing.TYPE_CHECKING:
    from . import chat, hosts
    from ._model.model import Model, load
    from ._model.result import Result, Usage
    from ._model.state import State

__all__ = [
    "BudgetError",
    "BudgetWarning",
    "EndpointError",
    "Error",
    "Grammar",
    "GrammarError",
    "GrammarWarning",
    "LimitError",
    "Limits",
    "Matcher",
    "Model",
    "PromptError",
    "Result",
    "State",
    "Tool",
    "ToolCall",
    "ToolDelta",
    "ToolFormat",
    "ToolReader",
    "ToolReply",
    "Usage",
    "Vocabulary",
    "VocabularyError",
    "__version__",
    "accept_tokens",
    "apply_mask",
    "capture",
    "chat",
    "fill_draft_masks",
    "fill_masks",
    "gen",
    "hosts",
    "load",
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
    "template",
    "text",
    "tool_calls",
    "zero_or_more",
]

_LAZY_MODULES = ("chat", "hosts", "llama_cpp", "mlx", "transformers", "vllm")
_IN_MODEL = ("Model", "Result", "State", "Usage", "load")


def __getattr__(name: str) -> _typing.Any:
    # A host takes seconds to import, and may not be installed. A server that only masks needs no `Model`.
    if name in _LAZY_MODULES:
        return _importlib.import_module(f".{name}", __name__)
    if name in _IN_MODEL:
        return getattr(_importlib.import_module("._model.model", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
