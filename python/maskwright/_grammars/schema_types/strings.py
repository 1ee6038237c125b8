"""The schemas of the types that Pydantic reads from strings. The patterns here are ECMA-262's."""

import datetime
import re

from .keywords import DIALECT, CoreSchema, Schema, narrowed, unenforced
from .numbers import BOUNDS

_LABEL = "[A-Za-z0-9]+(-[A-Za-z0-9]+)*"
_HOST = rf"({_LABEL}\.)*[A-Za-z][A-Za-z0-9]*(-[A-Za-z0-9]+)*"
_PORT = r"[1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]"

_YEAR = r"([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])"
_FOURTH = "(0[48]|[2468][048]|[13579][26])"
_DAY = (
    rf"({_YEAR}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    rf"|(\d\d{_FOURTH}|{_FOURTH}00)-02-29)"
)
_HOUR = r"([01]\d|2[0-3])"
_CLOCK = rf"{_HOUR}:[0-5]\d(:[0-5]\d(\.\d+)?)?"
_OFFSET = rf"([Zz]|[+-]{_HOUR}:?[0-5]\d)"
_SPAN = r"\d{1,6}"
_DURATION_TIME = rf"T(?=\d)({_SPAN}H)?({_SPAN}M)?({_SPAN}(\.\d{{1,6}})?S)?"
_REAL = r"\d+(\.\d+)?([eE][+-]?\d{1,3})?"

_FLAGS = {re.ASCII: "a", re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}


def _base64(symbols: str) -> Schema:
    digit = f"[A-Za-z0-9{symbols}]"
    return {"pattern": f"^({digit}{{4}})*({digit}[AQgw]==|{digit}{{2}}[AEIMQUYcgkosw048]=)?$"}


FORMATS: dict[str, Schema] = {
    **{
        f"uuid{version}": {"format": "uuid", "pattern": f"^.{{14}}{version}.{{4}}[89abAB]"}
        for version in range(1, 9)
    },
    "email": {"format": "email", "pattern": rf"^[^\"]+@({_LABEL}\.)+[A-Za-z]{{2,}}$", "maxLength": 64},
    "ipvanyaddress": {"anyOf": [{"format": "ipv4"}, {"format": "ipv6"}]},
    "base64": _base64("+/"),
    "base64url": _base64("_-"),
    "duration": {"pattern": rf"^-?P(?=.)({_SPAN}W|({_SPAN}Y)?({_SPAN}M)?({_SPAN}D)?({_DURATION_TIME})?)$"},
    "binary": {},
    "password": {},
    "path": {},
}
"""What takes the place of a format that is Pydantic's own, or that it reads in its own way."""

COMPLEX = {"type": "string", "pattern": rf"^(-?{_REAL}([+-]{_REAL}j|j)?|\(-?{_REAL}[+-]{_REAL}j\))$"}
# As many digits as Python reads, and one spelling of zero.
INTEGER = {"pattern": r"^(0|-?[1-9]\d{0,4299})$"}
FRACTION = {"type": "string", "pattern": r"^-?\d{1,300}(/[1-9]\d{0,300}|\.\d{1,300})?$"}
ASCII = {"pattern": r"^[\0-\x7f]*$"}
# Pydantic strips what Rust takes for whitespace, before it looks at a length or a pattern.
STRIPPED = {"pattern": r"(?s)^(\S(.*\S)?)?$", DIALECT: "rust"}


def pattern(given: str | re.Pattern[str], engine: str) -> Schema:
    """A type's pattern, in the dialect of the engine that will run it. For a compiled one that is `re`."""
    if isinstance(given, str):
        return {"pattern": given, DIALECT: "python" if engine == "python-re" else "rust"}
    flags = "".join(letter for flag, letter in _FLAGS.items() if given.flags & flag)
    return {"pattern": f"(?{flags}){given.pattern}" if flags else given.pattern, DIALECT: "python"}


def byte_string(constraints: CoreSchema, encoding: str) -> Schema:
    """`bytes`, whose lengths count what the string decodes to."""
    least, most = constraints.get("min_length"), constraints.get("max_length")
    if encoding != "utf8":
        alphabet = {"pattern": "^([0-9A-Fa-f]{2})*$"} if encoding == "hex" else _base64("_-")
        return {"type": "string"} | alphabet | unenforced(constraints, "min_length", "max_length")
    string: Schema = {"type": "string"} | ({"minLength": least} if least else {})
    if most is not None:
        widest = enumerate(["007f", "07ff", "ffff", "{10ffff}"], start=1)
        string["anyOf"] = [
            {"pattern": rf"^[\0-\u{last}]*$", "maxLength": most // size} for size, last in widest
        ]
    return string


def moment(constraints: CoreSchema, *, is_strict: bool) -> Schema:
    """A `datetime` or a `time`, in the ISO forms that Pydantic reads."""
    zone = constraints.get("tz_constraint")
    clock = _CLOCK + {None: f"{_OFFSET}?", "naive": ""}.get(zone, _OFFSET)
    if constraints["type"] == "datetime":
        # A date alone stands for its midnight.
        clock = f"{_DAY}([Tt ]{clock})" + ("?" if zone in (None, "naive") and not is_strict else "")
    names = [*BOUNDS, "now_op", *(["tz_constraint"] if isinstance(zone, int) else [])]
    return {"type": "string", "pattern": f"^{clock}$"} | unenforced(constraints, *names)


def day_bounds(constraints: CoreSchema) -> Schema:
    """The bounds of a `date`. Dates in ISO form are in the order of their texts."""
    bounds = {name: constraints[name] for name in BOUNDS if type(constraints.get(name)) is datetime.date}
    return narrowed({}, *({"pattern": _beyond(day.isoformat(), name)} for name, day in bounds.items()))


def _beyond(text: str, comparison: str) -> str:
    """Matches the texts of the same form that compare with `text` as "ge", "gt", "le" or "lt" says."""
    options = [text] if comparison.endswith("e") else []
    for index, own in enumerate(text):
        others = "0123456789".partition(own)[2 if comparison.startswith("g") else 0]
        options += [f"{text[:index]}[{others}]"] if own.isdigit() and others else []
    return f"^({'|'.join(options) or '[]'})"


def url(constraints: CoreSchema) -> Schema:
    schemes = "|".join(map(re.escape, constraints.get("allowed_schemes") or ())) or "[a-z][a-z0-9+.-]*"
    address = "" if constraints.get("allowed_schemes") == ["file"] else rf"([^/?#@]+@)?{_HOST}(:({_PORT}))?"
    return {"pattern": f"^({schemes})://{address}([/?#]|$)"}
