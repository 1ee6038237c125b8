"""The JSON Schema of a Python type, through Pydantic.

The judge of a text is the type's own validation. Pydantic's schemas take some texts that it rejects, and
refuse some that it takes, so they are corrected here.
"""

from typing import Any

import pydantic

from ..._errors import GrammarError
from .base import InputGenerator
from .generator import BoundedGenerator, Generator, QuotingGenerator
from .shown import ShownGenerator, TemplateGenerator


def adapter_of(python_type: Any) -> pydantic.TypeAdapter[Any]:
    return python_type if isinstance(python_type, pydantic.TypeAdapter) else pydantic.TypeAdapter(python_type)


def schema_of_type(
    python_type: Any, *, bounded: bool = False, quoted_numbers: bool = False
) -> dict[str, Any]:
    """With `bounded`, the caller promises to compile it with that option, which keeps every float finite."""
    if not bounded:
        return _generated(python_type, Generator)
    return _generated(python_type, QuotingGenerator if quoted_numbers else BoundedGenerator)


def shown_schema(python_type: Any, *, by_template: bool = False) -> dict[str, Any]:
    """What a prompt tells a model of the type."""
    return _generated(python_type, TemplateGenerator if by_template else ShownGenerator)


def _generated(python_type: Any, generator: type[InputGenerator]) -> dict[str, Any]:
    if isinstance(python_type, pydantic.BaseModel):
        raise TypeError(f"pass the model {type(python_type).__name__} itself, not an instance of it")
    try:
        schema: dict[str, Any] = adapter_of(python_type).json_schema(schema_generator=generator)
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
        raise GrammarError(f"{python_type!r} has no JSON Schema: {error.message}") from error
    return schema
