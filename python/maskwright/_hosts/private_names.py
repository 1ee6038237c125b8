"""Reaches for what a host does not promise, and fails at the start where a version has changed it."""

import functools
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

from .._errors import Error


def require(*paths: str) -> Any:
    """The first that exists of these objects, each given as `"module:Class.name"`."""
    for path in paths:
        try:
            return pkgutil.resolve_name(path)
        except (ImportError, AttributeError) as error:
            cause = error
    raise _unsupported(paths[0]) from cause


def require_attributes(instance: object, *names: str) -> None:
    for name in names:
        if not hasattr(instance, name):
            raise _unsupported(f"{type(instance).__module__}:{type(instance).__name__}.{name}")


def wrap(path: str, wrapper: Callable[..., Any]) -> None:
    """Puts `wrapper` in the place of a host's function or method, which it gets as its first argument.

    The host's parameters must start with those that `wrapper` names after that. A second call does nothing.
    """
    original = require(path)
    if wrapper in (wrappers := getattr(original, "_maskwright_wrappers", ())):
        return
    _, *parameters = inspect.signature(wrapper).parameters.values()
    names = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    if list(inspect.signature(original).parameters)[: len(names)] != names:
        raise _unsupported(f"{path}({', '.join(names)})")

    @functools.wraps(original)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    vars(wrapped)["_maskwright_wrappers"] = (*wrappers, wrapper)
    module, _, inner = path.partition(":")
    owner, _, name = inner.rpartition(".")
    # A class method is bound already.
    setattr(
        require(f"{module}:{owner}"), name, staticmethod(wrapped) if inspect.ismethod(original) else wrapped
    )


def _unsupported(name: str) -> Error:
    host = name.partition(":")[0].partition(".")[0]
    return Error(
        f"maskwright does not work with this version of {host}, which has no {name}; "
        "maskwright's manual lists the versions that do"
    )
