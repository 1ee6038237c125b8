"""Constraints on a union, or after a validator.

Pydantic cannot put those on a core schema, so it checks them in functions of its own. Its JSON Schema then
has them under names that mean nothing, such as "ge", or not at all.
"""

import datetime
import functools
from fractions import Fraction
from typing import Any

from . import numbers, strings
from .keywords import NUMERAL, UNENFORCED, CoreSchema, Schema, narrowed, unenforced

_SIZES = {
    "min_length": ("minLength", "minItems", "minProperties"),
    "max_length": ("maxLength", "maxItems", "maxProperties"),
}
_WRITTEN_AS_STRINGS = (str, datetime.date, datetime.time, datetime.timedelta)


def constraints_of(core: CoreSchema) -> CoreSchema:
    """The constraints that `core` checks, if it is such a function."""
    function = core["function"]["function"] if core["type"] == "function-after" else None
    return (
        function.keywords if isinstance(function, functools.partial) and _is_pydantics(function.func) else {}
    )


def validated_kind(core: CoreSchema) -> str:
    """The kind of core schema inside any validator functions."""
    while core["type"].startswith("function-") and "schema" in core:
        core = core["schema"]
    return str(core["type"])


def string_checks_of(chain: CoreSchema) -> list[Any]:
    """The core schemas of strings that Pydantic has chained to a type, as it does for a pattern."""
    wrappers = [step for step in chain["steps"][1:] if step["type"] == "function-wrap"]
    checks = [step["schema"] for step in wrappers if _is_pydantics(step["function"]["function"])]
    return [check for check in checks if check["type"] == "str"]


def enforced(made: Schema, constraints: CoreSchema, alternatives: list[Schema]) -> Schema:
    """`made`, whose values are those of `alternatives`, within `constraints`."""
    sizes = {keyword: size for name, size in constraints.items() for keyword in _SIZES.get(name, ())}
    if sizes:
        # Pydantic goes on to write this length at the top, over any that is there.
        inner = {keyword: made[keyword] for keyword in sizes if keyword in made}
        return narrowed(made, sizes, inner, _only(["string", "array", "object"], alternatives))
    if any(isinstance(bound, _WRITTEN_AS_STRINGS) for bound in constraints.values()):
        bounds = strings.day_bounds(constraints) or unenforced(constraints, *numbers.BOUNDS)
        return narrowed(made, bounds, _only(["string"], alternatives))
    if any(NUMERAL in each for each in alternatives):
        return narrowed(made, numbers.decimal(constraints))
    number = numbers.number_keywords(constraints)
    step = number.get("multipleOf")
    if step is not None and Fraction(step) != Fraction(str(step)):
        # This function takes a remainder in floats, with no tolerance, so 1 is no multiple of 0.01 to it.
        number[UNENFORCED] = f"multiple_of={step} in the exact arithmetic of floats"
    elif step is not None and any(each.get("type") == "number" for each in alternatives):
        number |= numbers.exact_float_multiples(step)
    return narrowed(made, number, _only(["integer", "number"], alternatives))


def _only(types: list[str], alternatives: list[Schema]) -> Schema:
    """The function raises on a member of a union that has no length, or no order."""
    return (
        {"type": types}
        if len(alternatives) > 1 and any(each.get("type") in types for each in alternatives)
        else {}
    )


def _is_pydantics(function: object) -> bool:
    return str(getattr(function, "__module__", "")).startswith("pydantic.")
