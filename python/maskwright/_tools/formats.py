"""`ToolFormat`, and the ways to get one."""

import dataclasses
import functools
import json
from collections.abc import Mapping
from typing import Any, Self

from .._errors import GrammarError
from .._grammars.grammar import checked_text
from . import families
from .derive import response_template
from .derive.chat_template import from_chat_template
from .syntax import Syntax


@dataclasses.dataclass(frozen=True, kw_only=True)
class ToolFormat(Syntax):
    """A model family's syntax for tool calls.

    Each of the first seven fields is one spelling or several. Braces are plain text, but for the holes named
    below. The spelling of a control token stands for that token in a vocabulary that has it.

    Args:
        call: One call, with `{name}` and then `{arguments}`, and perhaps an `{id}`. The name may recur.
        begin: What comes before the first call.
        separator: What comes between two calls. With none, a reply has at most one call.
        end: What comes after the last call.
        answer: A reply without calls, around `{text}`.
        preamble: Free `{text}` that may come before the calls.
        thought: Free `{text}` that may come before all else.
        in_thought: Whether the prompt has already opened the thought. `None` allows both.
        arguments: How the arguments are spelled, where that is not JSON. The manual lists the keys.
        key_order: The default for `tool_calls`.
        id_pattern: The regex of `{id}`.
        id_span: The part of `call` that is the call's id, where that is more than `{id}`.
        padded: Line breaks may stand before each part of a reply, and are no part of its texts.
        reserved: Phrases that free text cannot hold, beside the tags of the other fields.
    """

    __module__ = "maskwright"

    def after(self, prompt: str) -> Self:
        """This format, with `in_thought` as a rendered prompt leaves it, if a marker opens its thoughts."""
        openers = tuple(filter(None, (spelling.partition("{text}")[0].strip() for spelling in self.thought)))
        return dataclasses.replace(self, in_thought=prompt.rstrip().endswith(openers)) if openers else self

    @classmethod
    def named(cls, name: str) -> Self:
        """The format of this name, to look at or to change with `dataclasses.replace`."""
        return cls(**vars(families.named(name)))

    @classmethod
    def from_template(cls, jinja_text: str, **variables: Any) -> Self:
        """The format in which a chat template writes calls.

        The template renders made-up replies, and the format that they suggest is checked against others.

        Args:
            jinja_text: The chat template.
            variables: Those that the prompt is rendered with, such as `enable_thinking`. The format describes
                what follows that prompt.

        Raises:
            GrammarError: If the template writes no calls, or writes them in a way that no format describes.
        """
        return cls(**vars(_from_template(checked_text(jinja_text, "the chat template"), variables)))

    @classmethod
    def from_tokenizer(cls, tokenizer: Any, **variables: Any) -> Self:
        """The format of a transformers tokenizer or processor, or of a `llama_cpp.Llama`.

        It comes from the chat template, as in `from_template`. A `response_template` supplies the markers of
        a thought that the chat template does not render; and the whole format, where the chat template has
        none, or one whose calls the response template would miss.

        Raises:
            GrammarError: If neither template gives a format.
        """
        eos = getattr(tokenizer, "eos_token", None) or getattr(tokenizer, "eos", None)
        if eos and isinstance(eos, str):
            variables = {"eos_token": eos, **variables}
        if getattr(tokenizer, "response_template", None) is None:
            return cls(**vars(_from_template(_chat_template(tokenizer), variables)))
        return cls(**vars(_from_both_templates(tokenizer, variables)))


def _from_both_templates(tokenizer: Any, variables: dict[str, Any]) -> Syntax:
    spec = tokenizer.response_template
    if not (isinstance(spec, Mapping) and isinstance(spec.get("fields"), Mapping)):
        raise GrammarError('the response template must be a dict with "fields"')
    try:
        syntax = _from_template(_chat_template(tokenizer), variables, response_template.thought_markers(spec))
        if response_template.announces(spec, syntax):
            return syntax
        failure = "the response template would miss the calls that the chat template writes"
    except GrammarError as error:
        failure = str(error)
    parser = getattr(tokenizer, "parse_response", None)
    try:
        return response_template.from_response_template(spec, parser and functools.partial(parser, prefix=""))
    except GrammarError as error:
        raise GrammarError(f"{failure}, and {error}") from None


def _chat_template(tokenizer: Any) -> str:
    if isinstance(tokenizer, str):
        raise TypeError("from_tokenizer takes a tokenizer; for the text of a template, use from_template")
    templates = getattr(tokenizer, "chat_template", None)
    if isinstance(metadata := getattr(tokenizer, "metadata", None), Mapping) and not templates:
        templates = metadata.get("tokenizer.chat_template.tool_use") or metadata.get(
            "tokenizer.chat_template"
        )
    if isinstance(templates, Mapping):
        templates = templates.get("tool_use") or templates.get("default")
    if not templates:
        raise GrammarError(f"the {type(tokenizer).__name__} has no chat template")
    return checked_text(templates, "the chat template")


def _from_template(source: str, variables: dict[str, Any], markers: tuple[str, str] | None = None) -> Syntax:
    return _derived(source, json.dumps(variables, sort_keys=True, default=str), markers)


# A derivation takes some tens of milliseconds, and an agent asks at every turn.
@functools.lru_cache(maxsize=32)
def _derived(source: str, variables: str, markers: tuple[str, str] | None) -> Syntax:
    return from_chat_template(source, json.loads(variables), markers)
