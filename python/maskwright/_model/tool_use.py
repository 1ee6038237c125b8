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

KEYWORDS = ("tools", "tool_choice", "tool_format", "parallel")
# What most models that were tuned without a template for tools have learnt.
_FALLBACK_FORMAT = "hermes"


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
        self._keywords = keywords
        self._grammars: dict[bool | None, Grammar] = {}
        variables = {**(options.chat_variables or {}), "tools": self._shown}
        self.options = dataclasses.replace(options, chat_variables=variables)

    def grammar(self, prompt: Prompt) -> Grammar:
        """It depends on whether the prompt has opened a thought."""
        if not prompt.messages:
            raise PromptError("tools need a list of messages, which the chat template shows them with")
        text = str(prompt)
        if not all(tool["function"]["name"] in text for tool in self._shown):
            warn("the chat template ignores tools, so the model cannot see them; describe them in a message")
        elif self._fault:
            warn(f"{self._fault}; without tool_format=, calls are held to the format {_FALLBACK_FORMAT!r}")
        format = self._format.after(text)
        if format.in_thought not in self._grammars:
            grammar = tool_calls(self._tools, format=format, answer=self._answer, **self._keywords)
            self._grammars[format.in_thought] = grammar
        return self._grammars[format.in_thought]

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
