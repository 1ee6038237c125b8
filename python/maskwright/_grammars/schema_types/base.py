"""What the schema of a grammar and the schema that a model is shown have in common."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode


class InputGenerator(GenerateJsonSchema):
    """The schema of what a type reads."""

    @property
    def mode(self) -> JsonSchemaMode:
        """Whatever the type's `json_schema_mode_override` says."""
        return "validation"

    def emit_warning(self, kind: Any, detail: str) -> None:
        """A default that JSON cannot hold is left out, which changes no text."""
        if kind != "non-serializable-default":
            super().emit_warning(kind, detail)
