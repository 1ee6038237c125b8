"""What one call returns."""

import dataclasses
import functools
import json
from typing import Any, Literal

from .._grammars import nodes
from .._grammars.grammar import Grammar, grammar_of, node_of
from .._grammars.json_schema import JsonSchema
from .draft import Draft
from .trace import Trace

# A user's capture is unlikely to have a NUL in its name.
_VALUE = "\0value"


@dataclasses.dataclass(frozen=True)
class Result:
    """A complete text of the grammar.

    Attributes:
        text: The text, without the prompt and without control tokens.
        captures: What the grammar's captures hold.
        finish_reason: `"stop"`, or `"budget"` if `max_tokens` changed what the model wrote.
        tokens: The ids that were written, without EOS. After token healing the first overlaps the prompt.
        trace: What the mask did at each token, if `trace=True` was given.
    """

    __module__ = "maskwright"

    text: str
    captures: dict[str, Any]
    finish_reason: Literal["stop", "budget"]
    tokens: list[int] = dataclasses.field(repr=False)
    trace: Trace | None = dataclasses.field(repr=False)
    _json: str | None = dataclasses.field(repr=False)
    _type: Any = dataclasses.field(repr=False)

    @functools.cached_property
    def value(self) -> Any:
        """Under a JSON Schema the parsed JSON, as the Python type if the schema came from one; else the text.

        It is made on first use, so a type's own validator can fail without the text being lost.
        """
        if self._json is None:
            return self.text
        if self._type is None:
            return json.loads(self._json)
        from .._grammars.schema_types import adapter_of

        return adapter_of(self._type).validate_json(self._json)

    def __str__(self) -> str:
        return self.text


class Answer:
    """A grammar for one call. If one of its top-level parts is a JSON Schema, that part gives the value."""

    def __init__(self, grammar: Grammar) -> None:
        parts = list(nodes.joined(node_of(grammar)))
        schemas = [node for node in map(nodes.uncaptured, parts) if isinstance(node, JsonSchema)]
        self._schema = schemas[0] if len(schemas) == 1 else None
        self.grammar = grammar
        if self._schema is not None and len(parts) > 1:
            marked = (
                nodes.Capture(_VALUE, parts=(part,)) if nodes.uncaptured(part) is self._schema else part
                for part in parts
            )
            self.grammar = grammar_of(nodes.Sequence(parts=tuple(marked)))

    def result(self, draft: Draft, *, has_trace: bool) -> Result:
        captures = dict(draft.matcher.captures)
        document = None if self._schema is None else captures.pop(_VALUE, draft.text)
        return Result(
            draft.text,
            captures,
            "budget" if draft.is_steered else "stop",
            draft.tokens,
            Trace(draft.steps) if has_trace else None,
            document if isinstance(document, str) else None,
            None if self._schema is None else self._schema.python_type,
        )
