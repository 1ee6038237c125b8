"""What one grammar or vocabulary may cost."""

import dataclasses
import operator
from collections.abc import Iterable

from ._native import built_in_limits

_BUILT_IN = dict(built_in_limits())


@dataclasses.dataclass(frozen=True, init=False)
class Limits:
    """How far a grammar may go before it is refused. A limit that is not given is the process's default.

    >>> grammar = mw.Grammar.regex("(a|b)+", limits=mw.Limits(nesting=5))
    >>> grammar.limits.nesting
    5

    Attributes:
        source_size: Bytes of grammar text.
        nesting: Depth of groups in grammar text, and of values in a schema.
        compile_work: Units of work to compile a grammar. A unit is roughly one hash table access.
        step_work: Units of work for one mask or one token.
        vocabulary_cache: Bytes that a vocabulary keeps of what it has worked out for all grammars,
            beyond what it prepares when it loads.
        grammar_cache: Bytes that a grammar keeps of what it has worked out with one vocabulary.
    """

    __module__ = "maskwright"

    source_size: int
    nesting: int
    compile_work: int
    step_work: int
    vocabulary_cache: int
    grammar_cache: int

    def __init__(self, **limits: int) -> None:
        for name, value in limits.items():
            if name not in _BUILT_IN:
                raise TypeError(f'there is no limit "{name}"; the limits are {list(_BUILT_IN)}')
            if not (hasattr(value, "__index__") and 0 <= value < 2**64):
                raise ValueError(f"{name} must be a whole number from 0, not {value!r}")
        given = {name: operator.index(value) for name, value in limits.items()}
        vars(self).update(given if len(given) == len(_BUILT_IN) else vars(_default) | given)


_default = Limits(**_BUILT_IN)


def set_limits(**changes: int) -> dict[str, int]:
    """Change the default limits of what is made from now on, and return all of them as they were.

    >>> before = mw.set_limits(nesting=50)
    >>> mw.Limits().nesting
    50
    >>> _ = mw.set_limits(**before)
    """
    global _default
    previous = _default
    if changes:
        _default = Limits(**changes)
    return dataclasses.asdict(previous)


def default_limits() -> Limits:
    return _default


def checked_limits(limits: Limits | None) -> Limits | None:
    if limits is not None and not isinstance(limits, Limits):
        raise TypeError(f"limits must be a maskwright.Limits, not {type(limits).__name__}")
    return limits


def highest(several: Iterable[Limits]) -> Limits:
    distinct = set(several)
    return Limits(**{name: max(getattr(limits, name) for limits in distinct) for name in _BUILT_IN})
