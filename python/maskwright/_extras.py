"""Says how to install an optional dependency that is missing."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def importing(feature: str, *, extra: str | None = None) -> Iterator[None]:
    """Surrounds the imports that `feature` needs. A server has no `extra`: we are installed into it."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"pip install 'maskwright[{extra}]'" if extra else "install maskwright in its environment"
        raise ModuleNotFoundError(f"{feature} needs {error.name}: {remedy}", name=error.name) from error
