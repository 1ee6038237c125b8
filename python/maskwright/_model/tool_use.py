"""`generate(messages, tools=...)`: the template shows the tools, and the reply keeps to its format."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from .._chat.tokenizer import Tokenizer
from .._errors import GrammarError, PromptError, warn
from .._grammars.grammar import Grammar
from .._tools.calls import tool_calls
from .._tools.definitions import template_tools
from .._tools.formats import ToolFormat
from .options import Options
from .prompt import Prompt
from .typed import DEFAULTS, raise_warnings

KEYWORDS = ("tools", "tool_choice", "tool_format", "parallel")
# What most models that were tuned without a template for tools have learnt.
_FALLBACK_FORMAT = "hermes"
# The arguments of a call have no order that matters.
_SCHEMA_OPTIONS = DEFAULTS | {"key_order": "any"}


class ToolUse:
    def __init__(
        self, tokenizer: Tokenizer, options: Options, answer: Grammar | None, **keywords: Any
    ) -> None:
        """`keywords` are those of `KEYWORDS` that the caller gave."""
        tools = keywords.pop("tools")
        self._tools = (
            list(tools) if isinstance(tools, Iterable) and not isinstance(tools, str | Mapping) else tools
        )
        self._shown = template_tools(self._tools)
        self._answer = answer
        self._fault = ""
        given = keywords.pop("tool_format", None)
        self._format = (
            ToolFormat.named(given) if isinstance(given, str) else given or self._own(tokenizer, options)
        )
        self._keywords: dict[str, Any] = _SCHEMA_OPTIONS | keywords
        self._grammars: dict[bool | None, Grammar] = {}
        self.options, self._without_tools = (
            dataclasses.replace(options, chat_variables={**(options.chat_variables or {}), "tools": shown})
            for shown in (self._shown, None)
        )

    def grammar(self, prompt: Prompt) -> Grammar:
        """It depends on whether the prompt has opened a thought."""
        if not prompt.messages:
            raise PromptError("tools need a list of messages, which the chat template shows them with")
        format = self._format.after(str(prompt))
        if format.in_thought not in self._grammars:
            grammar = tool_calls(self._tools, format=format, answer=self._answer, **self._keywords)
            self._grammars[format.in_thought] = grammar
            raise_warnings(grammar)
            self._warn_of_template(prompt)
        return self._grammars[format.in_thought]

    def _warn_of_template(self, prompt: Prompt) -> None:
        if not self._are_visible(prompt):
            warn(
                "the chat template ignores tools, so the model cannot see them; name them in a system message"
            )
        elif self._fault and self._shown:
            warn(f"{self._fault}; without tool_format=, calls are held to the format {_FALLBACK_FORMAT!r}")

    def _are_visible(self, prompt: Prompt) -> bool:
        """Whether a system message names them all, or the template writes something else without them."""
        system = str([message for message in prompt.messages if message["role"] in ("system", "developer")])
        if all(tool["function"]["name"] in system for tool in self._shown):
            return True
        try:
            return str(Prompt.of(prompt.messages, prompt.tokenizer, self._without_tools)) != str(prompt)
        except PromptError:
            return True

    def _own(self, tokenizer: Tokenizer, options: Options) -> ToolFormat:
        variables = options.chat_variables or {}
        try:
            if options.chat_template is None:
                return ToolFormat.from_tokenizer(tokenizer.source or tokenizer, **variables)
            return ToolFormat.from_template(
                options.chat_template, **{"eos_token": tokenizer.eos, **variables}
            )
        except GrammarError as error:
            self._fault = str(error)
            return ToolFormat.named(_FALLBACK_FORMAT)
