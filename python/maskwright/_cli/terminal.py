"""Messages for the user, which go to standard error."""

import os
import sys
from typing import Literal

_COLOURS = {"error": 31, "warning": 33}


def has_colour() -> bool:
    return sys.stderr.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def report(level: Literal["error", "warning"], message: str) -> None:
    label = f"\x1b[1;{_COLOURS[level]}m{level}:\x1b[0m" if has_colour() else f"{level}:"
    print(label, "\n".join(map(visible, message.split("\n"))), file=sys.stderr)


def visible(line: str) -> str:
    """`line` with escapes for its control characters, so that a file cannot steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
