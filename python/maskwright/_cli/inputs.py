"""Grammars and texts from the command's arguments."""

import re
import sys
from argparse import Namespace
from pathlib import Path

from .._errors import GrammarError, LimitError
from .._grammars.files import read_text
from .._grammars.grammar import Grammar, checked_text
from .terminal import report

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
    content = sys.stdin.buffer.read() if is_piped else Path(name).read_bytes()
    try:
        source = read_text(content)
        grammar = _compile(source, arguments.notation or _notation(arguments.grammar, source), arguments)
    except (GrammarError, LimitError) as error:
        raise type(error)(f"{name}: {error}") from None
    for warning in grammar.warnings:
        report("warning", f"{name}: {warning}")
    return grammar


def _notation(path: str, source: str) -> str:
    if (extension := Path(path).suffix[1:].lower()) in _SIGNS:
        return extension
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
        case "lark":
            return Grammar.lark(source, arguments.start)
    options = {name: getattr(arguments, name) for name in ("key_order", "whitespace", "extra_keys")}
    return Grammar.json_schema(source, **options)
