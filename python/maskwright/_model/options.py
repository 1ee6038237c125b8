"""How a model writes."""

import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import Any, Literal, TypedDict

DEFAULT_MAX_TOKENS = 512


class OptionKeywords(TypedDict, total=False):
    """The fields of `Options` as keywords, for a type checker."""

    max_tokens: int | None
    on_budget: Literal["steer", "raise"]
    temperature: float
    top_k: int | None
    top_p: float
    min_p: float
    repetition_penalty: float
    seed: int | None
    chat_template: str | None
    chat_variables: Mapping[str, Any] | None
    describe_schema: bool | None
    trace: bool
    token_healing: bool
    fast_forward: bool


@dataclasses.dataclass(frozen=True)
class Options:
    # `None` is the default, which gives way to a part's own limit.
    max_tokens: int | None = None
    on_budget: Literal["steer", "raise"] = "steer"
    temperature: float = 0.0
    # `None` and 0 keep every token.
    top_k: int | None = None
    top_p: float = 1.0
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    seed: int | None = None
    chat_template: str | None = None
    chat_variables: Mapping[str, Any] | None = None
    # `None` does so in the typed call only.
    describe_schema: bool | None = None
    trace: bool = False
    token_healing: bool = True
    fast_forward: bool = True

    def __post_init__(self) -> None:
        for name in ("max_tokens", "top_k", "seed"):
            if (value := getattr(self, name)) is not None:
                check_whole_number(value, name, least=0)
        for name in ("temperature", "top_p", "min_p", "repetition_penalty"):
            if not isinstance(value := getattr(self, name), numbers.Real):
                raise TypeError(f"{name} must be a number, not {type(value).__name__}")
        if not 0 <= self.temperature < math.inf:
            raise ValueError(f"temperature must be 0 or more, not {self.temperature}")
        if not 0 < self.top_p <= 1:
            raise ValueError(f"top_p must be above 0 and at most 1, not {self.top_p}")
        if not 0 <= self.min_p <= 1:
            raise ValueError(f"min_p must be from 0 to 1, not {self.min_p}")
        if not 0 < self.repetition_penalty < math.inf:
            raise ValueError(f"repetition_penalty must be above 0, not {self.repetition_penalty}")
        if self.on_budget not in ("steer", "raise"):
            raise ValueError(f'on_budget must be "steer" or "raise", not {self.on_budget!r}')

    @property
    def budget(self) -> int:
        return DEFAULT_MAX_TOKENS if self.max_tokens is None else self.max_tokens

    def changed(self, changes: Mapping[str, Any]) -> "Options":
        known = [field.name for field in dataclasses.fields(self)]
        if unknown := sorted(changes.keys() - set(known)):
            raise TypeError(f"there is no option {unknown[0]!r}; the options are {', '.join(known)}")
        return dataclasses.replace(self, **changes)


def check_whole_number(value: Any, name: str, *, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {type(value).__name__}")
    if int(value) < least:
        raise ValueError(f"{name} must be {least} or more, not {value}")
