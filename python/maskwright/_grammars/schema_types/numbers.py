"""The schemas of floats and decimals."""

import math
import sys
from decimal import Decimal
from fractions import Fraction

from .keywords import NUMERAL, CoreSchema, Schema

BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
FINITE = {"minimum": -sys.float_info.max, "maximum": sys.float_info.max}

# Pydantic divides by a step in the default context, whose 28 digits the quotient must fit.
_DECIMAL_DIGITS = 27
# It reads a JSON number as a float first, which keeps this many.
_FLOAT_DIGITS = 15


def number_keywords(constraints: CoreSchema) -> Schema:
    """The bounds and the step among Pydantic's `constraints`. An infinite bound is as good as none."""
    given = {
        keyword: constraints.get(name) for name, keyword in (BOUNDS | {"multiple_of": "multipleOf"}).items()
    }
    return {
        keyword: float(value) if isinstance(value, Fraction) else value
        for keyword, value in given.items()
        if isinstance(value, int | float | Decimal | Fraction) and abs(value) != math.inf
    }


def exact_float_multiples(step: float) -> Schema:
    """The range in which Pydantic finds each multiple of `step` to be one.

    It rounds the quotient, multiplies back in floats, and tolerates an error of 1e-9.
    """
    meant = Fraction(str(step))
    error = abs(Fraction(step) / meant - 1)
    if error == 0:
        return _within(2**52 * Fraction(math.gcd(meant.numerator, 2**52), meant.denominator))
    # From here on, neighbouring floats are further apart than the tolerance.
    small = _within(2**23)
    # A small error in the step cannot move a product that is a whole number.
    large = {"multipleOf": 1} | _within(2**50 * min(Fraction(1), meant))
    return {"anyOf": [small, large]} if error <= Fraction(1, 2**54) else small


def float_keys(number: Schema) -> Schema:
    """What a numeral needs to satisfy `number` once it is read as a float."""
    moved = {
        inclusive: math.nextafter(number[exclusive], inward)
        for exclusive, inclusive, inward in [
            ("exclusiveMinimum", "minimum", math.inf),
            ("exclusiveMaximum", "maximum", -math.inf),
        ]
        if exclusive in number
    }
    return FINITE | moved


def decimal(constraints: CoreSchema) -> Schema:
    """A `Decimal`, which is read from a number or from a string."""
    number = number_keywords(constraints)
    digits, places = constraints.get("max_digits"), constraints.get("decimal_places")
    zero = r"(\.0+)?(E[+-]\d\d?)?"
    if digits is not None:
        choices = range(digits + 1) if places is None else [min(places, digits)]
        number["anyOf"] = [_fixed_point(digits, places) for places in choices]
        if places is not None and places >= digits:
            # Zero counts as a whole digit, unless a string gives it places.
            number["not"], zero = {"const": 0}, rf"(\.0{{1,{places}}}|E-{places})"
    elif places is not None:
        number["allOf"] = [{"multipleOf": Decimal(1).scaleb(-places)}]
    as_number, as_string = number, number
    if step := number.get("multipleOf"):
        as_number, as_string = (
            {"allOf": [number, _within(Decimal(str(step)).scaleb(most))]}
            for most in (
                _FLOAT_DIGITS - len(Decimal(str(step)).normalize().as_tuple().digits),
                _DECIMAL_DIGITS,
            )
        )
    # `Decimal` has a limit on exponents, but no other.
    strings = [{NUMERAL: as_string, "pattern": r"^[^eE]*([eE][+-]?\d{1,4})?$"}]
    if number and _takes_zero(number):
        # `Decimal` writes a zero with its sign and its exponent.
        strings.append({"pattern": f"^-?0{zero}$"})
    return {"anyOf": [{"type": "number", **as_number}, *({"type": "string"} | each for each in strings)]}


def _takes_zero(number: Schema) -> bool:
    return bool(
        number.get("minimum", 0) <= 0 <= number.get("maximum", 0)
        and number.get("exclusiveMinimum", -1) < 0 < number.get("exclusiveMaximum", 1)
    )


def _fixed_point(digits: int, places: int) -> Schema:
    return {"multipleOf": Decimal(1).scaleb(-places)} | _within(10 ** (digits - places))


def _within(limit: int | Decimal | Fraction) -> Schema:
    size = float(limit) if isinstance(limit, Fraction) else limit
    return {"exclusiveMinimum": -size, "exclusiveMaximum": size}
