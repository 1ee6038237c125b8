"""The typed call: a type or a schema in place of a grammar, with defaults chosen for right answers."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from .._chat.messages import checked
from .._grammars.grammar import Grammar
from .._grammars.json_schema import JsonSchema

_DEFAULTS: dict[str, Any] = {
    "key_order": "relaxed",
    "escapes": "needed",
    "extra_keys": False,
    "bounded": True,
}
_INSTRUCTION = "Answer with JSON that follows this schema:\n{}\n\n"
# The keywords whose own keys are names, and those that hold data. Neither is a schema.
_NAMING = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_DATA = ("const", "default", "enum", "examples")


def schema_grammar(schema: Any, **options: Any) -> Grammar:
    if schema is None or isinstance(schema, list | tuple | set):
        advice = "for one of several texts, use select(...)" if schema else "or give tools="
        raise TypeError(f"the grammar must be a Grammar, a type or a schema, not {schema!r:.60}; {advice}")
    return Grammar.json_schema(schema, **_DEFAULTS | options)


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
    from .._grammars.schema_types import adapter_of

    # The grammar's own schema spells out formats as long patterns, which would tell a model less.
    return json.dumps(_without_titles(adapter_of(schema.python_type).json_schema()), ensure_ascii=False)


def _without_titles(schema: Any) -> Any:
    """Pydantic gives each field a title, which only repeats its name."""
    if isinstance(schema, list):
        return [_without_titles(item) for item in schema]
    if not isinstance(schema, dict):
        return schema

    def inside(keyword: str, value: Any) -> Any:
        if keyword in _NAMING:
            return {name: _without_titles(inner) for name, inner in value.items()}
        return value if keyword in _DATA else _without_titles(value)

    return {keyword: inside(keyword, value) for keyword, value in schema.items() if keyword != "title"}
