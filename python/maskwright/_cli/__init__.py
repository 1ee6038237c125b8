"""The `maskwright` command."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from .._errors import Error
from .arguments import parser
from .terminal import report

_MISTAKE = 2
# As a shell reports death by SIGINT and by SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Texts are valid as they are, whatever the platform's encoding and line ends.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status: int = arguments.run(arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except OSError as error:
        report("error", f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (Error, ImportError, ValueError) as error:
        report("error", str(error))
    return _MISTAKE


def _show_warning(message: Warning | str, *_place: Any, **_options: Any) -> None:
    report("warning", str(message))
