"""The typed call: a type or a schema in place of a grammar, with defaults chosen for right answers."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from .._chat.messages import checked
from .._errors import warn
from .._grammars.grammar import Grammar, GrammarWarning
from .._grammars.json_schema import JsonSchema, schema_node

# docs/quality.md has the measurements behind these.
DEFAULTS: dict[str, Any] = {"key_order": "relaxed", "escapes": "needed", "extra_keys": False, "bounded": True}
_INSTRUCTION = "Answer with JSON that follows this schema:\n{}\n\n"


def schema_grammar(schema: Any, **options: Any) -> Grammar:
    if schema is None or isinstance(schema, list | tuple | set):
        advice = "for one of several texts, use select(...)" if schema else "or give tools="
        raise TypeError(f"the grammar must be a Grammar, a type or a schema, not {schema!r:.60}; {advice}")
    return Grammar._compiling(schema_node(schema, quoted_numbers=True, **DEFAULTS | options))


def raise_warnings(grammar: Grammar) -> None:
    """For a grammar that the caller never gets to see."""
    for warning in grammar.warnings:
        warn(str(warning), GrammarWarning)


def described(prompt: Any, schema: JsonSchema) -> Any:
    """The schema goes before the text, or before the user's last words, so that many prompts begin alike.

    Ids are left as they are.
    """
    instruction = _INSTRUCTION.format(_description(schema))
    if isinstance(prompt, str):
        return instruction + prompt
    if isinstance(prompt, bytes | Mapping) or not isinstance(prompt, Iterable):
        return prompt
    items = list(prompt)
    if any(hasattr(item, "__index__") for item in items):
        return items
    messages = checked(items)
    last = next((message for message in reversed(messages) if message["role"] == "user"), None)
    if last is None:
        return [*messages, {"role": "user", "content": instruction.strip()}]
    content = last.get("content", "")
    is_text = isinstance(content, str)
    last["content"] = instruction + content if is_text else [{"type": "text", "text": instruction}, *content]
    return messages


def _description(schema: JsonSchema) -> str:
    if schema.python_type is None:
        return json.dumps(json.loads(schema.text), ensure_ascii=False)
    from .._grammars.schema_types import shown_schema

    return json.dumps(shown_schema(schema.python_type), ensure_ascii=False)
