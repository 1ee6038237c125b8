"""Grammar files as editors save them."""

import json
import os

from .._errors import GrammarError, with_facts

_YAML = (".yaml", ".yml")
_NOTATIONS = {".gbnf": "gbnf", ".ebnf": "ebnf", ".lark": "lark"} | dict.fromkeys(
    [".json", *_YAML], "json_schema"
)


def notation_of(path: str | os.PathLike[str]) -> str:
    """The name of the `Grammar` constructor that reads such a file."""
    if _extension(path) not in _NOTATIONS:
        raise GrammarError(
            f"{os.fspath(path)}: cannot tell the notation; the name must end in .gbnf, .lark or .json, "
            "or in .ebnf, .yaml or .yml"
        )
    return _NOTATIONS[_extension(path)]


def source_of(path: str | os.PathLike[str], content: bytes) -> str:
    """What the constructor that `notation_of` names takes, for a file with this content."""
    text = read_text(content)
    return json_of_yaml(text) if _extension(path) in _YAML else text


def json_of_yaml(text: str) -> str:
    """The JSON text of a YAML document."""
    # Importing PyYAML takes longer than importing all the rest of this package.
    from .yaml_schema import json_text

    return json_text(text)


def _extension(path: str | os.PathLike[str]) -> str:
    return os.path.splitext(path)[1].lower()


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
