"""What a grammar or a vocabulary holds but can do without: it is pickled along only where it can be."""

import pickle
from typing import Any

UNPICKLABLE = (pickle.PicklingError, AttributeError, TypeError)


def dumps_or_none(value: Any) -> bytes:
    try:
        return pickle.dumps(value)
    except UNPICKLABLE:
        return pickle.dumps(None)


def loads_or_none(pickled: bytes) -> Any:
    try:
        return pickle.loads(pickled)
    except (ImportError, AttributeError):
        # It lives in a module that only the sender has.
        return None


def check_format(state: dict[str, Any], known: int, subject: str, error: type[Exception]) -> None:
    if state["format"] not in range(1, known + 1):
        raise error(
            f"the {subject} was pickled in format {state['format']}, and this version of maskwright "
            f"reads formats up to {known}"
        )
