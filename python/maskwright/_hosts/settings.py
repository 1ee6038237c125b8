"""What a server's operator sets through environment variables."""

import dataclasses
import os
from typing import Any

from .._errors import LimitError
from .._limits import Limits, set_limits

_PREFIX = "MASKWRIGHT_"
_LIMIT_PREFIX = f"{_PREFIX}LIMIT_"
# The first value of each is its default.
_CHOICES = {
    "key_order": ("relaxed", "declared", "any"),
    "whitespace": ("flexible", "spaced", "compact"),
    "escapes": ("any", "needed"),
    "extra_keys": ("closed", "schema"),
    "budget": ("steer", "try", "off"),
}


@dataclasses.dataclass(frozen=True)
class Settings:
    """docs/serving.md says what each value means."""

    key_order: str
    whitespace: str
    escapes: str
    extra_keys: str
    budget: str

    @classmethod
    def from_environment(cls) -> "Settings":
        """Also puts the limits in force. A wrong value is an error, so that the server does not start."""
        apply_limits()
        values = {}
        for name, choices in _CHOICES.items():
            values[name] = os.environ.get(variable(name)) or choices[0]
            if values[name] not in choices:
                raise ValueError(
                    f"{variable(name)} must be one of {', '.join(choices)}, not {values[name]!r}"
                )
        return cls(**values)

    def schema_options(self) -> dict[str, Any]:
        """The keywords for `Grammar.json_schema` and `Grammar.structural_tag`."""
        return {
            "key_order": self.key_order,
            "whitespace": self.whitespace,
            "escapes": self.escapes,
            "extra_keys": self.extra_keys != "closed",
        }


def variable(setting: str) -> str:
    return _PREFIX + setting.upper()


def apply_limits() -> None:
    names = {_LIMIT_PREFIX + field.name.upper(): field.name for field in dataclasses.fields(Limits)}
    limits = {}
    for key, value in os.environ.items():
        if key.startswith(_LIMIT_PREFIX):
            if key not in names:
                raise ValueError(f"there is no limit {key}; there are {', '.join(names)}")
            if not value.isdecimal():
                raise ValueError(f"{key} must be a whole number, not {value!r}")
            limits[names[key]] = int(value)
    set_limits(**limits)


def explain(error: Exception) -> str:
    """The message for a client or a log. It names the setting that would have avoided the error."""
    if isinstance(error, LimitError) and error.limit:
        return f"{error} (on this server, {_LIMIT_PREFIX}{error.limit.upper()})"
    return str(error)
