"""Grammars and texts from the command's arguments."""

import os
import pkgutil
import re
import sys
import typing
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .._errors import GrammarError, LimitError, reworded
from .._grammars.files import json_of_yaml, read_text
from .._grammars.grammar import Grammar, checked_text
from .._grammars.lark_imports import files_beside
from .._model.typed import schema_grammar
from .terminal import report

_EXTENSIONS = {f".{name}": name for name in ("gbnf", "ebnf", "lark", "json", "yaml")} | {".yml": "yaml"}
_SCHEMA_OPTIONS = ("key_order", "whitespace", "extra_keys", "escapes", "bounded")
# How each notation shows itself where there is no file name to go by.
_SIGNS = {
    "json": r"\A\s*(\{|(true|false)\s*\Z)",
    "gbnf": r"(?m)^[ \t]*[\w-]+[ \t]*::=",
    "lark": r"(?m)^[ \t]*[?!]*\w+(\.-?\d+)?[ \t]*:",
}


def read_argument(argument: str, grammar_path: str) -> str:
    """The argument itself, or standard input for `-`."""
    if argument != "-":
        return checked_text(argument, "the text")
    if grammar_path == "-":
        raise ValueError("standard input cannot give both the grammar and the text")
    content = sys.stdin.buffer.read()
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    try:
        return content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"standard input is not valid {error.encoding.upper()} at byte {error.start}"
        ) from None


def without_last_line_break(text: str) -> str:
    """Editors and `echo` add one that is seldom meant."""
    return re.sub(r"\r?\n\Z", "", text)


def read_grammar(arguments: Namespace) -> Grammar:
    """Compiles the grammar and reports its warnings."""
    is_piped = arguments.grammar == "-"
    name = "standard input" if is_piped else arguments.grammar
    try:
        if names_a_type(name):
            grammar = schema_grammar(_import_type(name), **_given(arguments, _SCHEMA_OPTIONS))
        else:
            source = read_text(sys.stdin.buffer.read() if is_piped else Path(name).read_bytes())
            grammar = _compile(source, arguments.notation or _notation(arguments.grammar, source), arguments)
    except (GrammarError, LimitError) as error:
        raise reworded(error, f"{name}: {error}") from None
    for warning in grammar.warnings:
        report("warning", f"{name}: {warning}")
    return grammar


def names_a_type(name: str) -> bool:
    return bool(re.fullmatch(r"[\w.]{2,}:[\w.]+|\w:\w+", name)) and not Path(name).exists()


def _import_type(name: str) -> Any:
    """As with `python -m`, a module in the current folder is found."""
    sys.path.insert(0, os.getcwd())
    try:
        found = pkgutil.resolve_name(name)
    except Exception as error:  # The module is the user's program, and can fail as any other.
        raise ValueError(f"cannot import {name}: {type(error).__name__}: {error}") from error
    if not isinstance(found, type | dict) and typing.get_origin(found) is None:
        raise ValueError(f"{name} is neither a type nor a schema, but a {type(found).__name__}")
    return found


def _notation(path: str, source: str) -> str:
    if (extension := Path(path).suffix.lower()) in _EXTENSIONS:
        return _EXTENSIONS[extension]
    for notation, sign in _SIGNS.items():
        if re.search(sign, source):
            return notation
    raise ValueError(f"cannot tell the notation of {path}; name it with --notation")


def _compile(source: str, notation: str, arguments: Namespace) -> Grammar:
    match notation:
        case "regex":
            return Grammar.regex(without_last_line_break(source))
        case "gbnf":
            return Grammar.gbnf(source)
        case "ebnf":
            return Grammar.ebnf(source)
        case "lark":
            imports = None if arguments.grammar == "-" else files_beside(arguments.grammar, source)
            return Grammar.lark(source, imports=imports, **_given(arguments, ("start", "lexer")))
    schema = json_of_yaml(source) if notation == "yaml" else source
    return Grammar.json_schema(schema, **_given(arguments, _SCHEMA_OPTIONS))


def _given(arguments: Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None}
