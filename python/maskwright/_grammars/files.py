"""Grammar files as editors save them."""

import json
import os

from .._errors import GrammarError, with_facts

_NOTATIONS = {".gbnf": "gbnf", ".lark": "lark", ".json": "json_schema"}


def notation_of(path: str | os.PathLike[str]) -> str:
    """The name of the `Grammar` constructor that reads such a file."""
    extension = os.path.splitext(path)[1].lower()
    if extension not in _NOTATIONS:
        raise GrammarError(
            f"{os.fspath(path)}: cannot tell the notation; the name must end in .gbnf, .lark or .json"
        )
    return _NOTATIONS[extension]


def read_text(content: bytes) -> str:
    """A file's text, without its byte order mark and with every line end as a line feed."""
    # Every notation begins with ASCII, so the rule that tells JSON's encodings apart serves them all.
    encoding = json.detect_encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = 1 + error.object[: error.start].count(b"\n")
        refusal = GrammarError(
            f"line {line}: byte {error.object[error.start]:#04x} is not valid {error.encoding.upper()}; "
            "save the file as UTF-8"
        )
        raise with_facts(refusal, line=line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
