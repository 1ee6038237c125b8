"""The commands and their options."""

import argparse
from collections.abc import Callable

from .._native import __version__
from . import commands

_FILE_HELP = "a .gbnf, .lark or .json (JSON Schema) file, or - for standard input"


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="maskwright",
        description="Check a grammar, sample from it, or have a model write under it.",
        epilog="The exit status is 0 for success, 1 where check finds a fault, and 2 for any other error.",
    )
    top.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = top.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], int]) -> argparse.ArgumentParser:
        added = subparsers.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        added.set_defaults(run=run)
        return added

    check = command(commands.check)
    check.add_argument("grammar", metavar="FILE", help=_FILE_HELP)
    check.add_argument("--text", help="a text that must match, or - for standard input")
    _add_grammar_options(check, whitespace="flexible", extra_keys=True)

    sample = command(commands.sample)
    sample.add_argument("grammar", metavar="FILE", help=_FILE_HELP)
    sample.add_argument("-n", "--count", type=_whole_number, default=5, help="how many (default: 5)")
    sample.add_argument("--seed", type=_whole_number, help="makes the texts repeatable")
    sample.add_argument("--max-bytes", type=_whole_number, metavar="N", help="the longest that a text may be")
    sample.add_argument("--json", action="store_true", help="print each text as a JSON string, on one line")
    _add_grammar_options(sample, whitespace="spaced", extra_keys=False)

    generate = command(commands.generate)
    generate.add_argument("prompt", metavar="PROMPT", help="the user's message, or - for standard input")
    generate.add_argument("--model", required=True, help="a name on the Hub, a folder or a GGUF file")
    generate.add_argument("--grammar", required=True, metavar="FILE", help=_FILE_HELP)
    generate.add_argument("--max-tokens", type=_whole_number, default=512, metavar="N", help="(default: 512)")
    generate.add_argument("--temperature", type=float, default=0.0, help="(default: 0)")
    generate.add_argument("--seed", type=_whole_number, help="makes sampling repeatable")
    generate.add_argument("--raw", action="store_true", help="continue PROMPT, without the chat template")
    generate.add_argument("--trace", action="store_true", help="show what the mask did at each token")
    _add_grammar_options(generate, whitespace="flexible", extra_keys=True)
    return top


def _add_grammar_options(command: argparse.ArgumentParser, *, whitespace: str, extra_keys: bool) -> None:
    group = command.add_argument_group("reading the grammar")
    group.add_argument(
        "--notation", choices=["gbnf", "lark", "json", "regex"], help="in place of the file's extension"
    )
    group.add_argument("--start", default="start", metavar="RULE", help="Lark: the first rule")
    group.add_argument("--key-order", choices=["declared", "any"], default="declared", help="JSON Schema")
    group.add_argument(
        "--whitespace",
        choices=["flexible", "compact", "spaced"],
        default=whitespace,
        help="JSON Schema (default: %(default)s)",
    )
    group.add_argument(
        "--extra-keys",
        action=argparse.BooleanOptionalAction,
        default=extra_keys,
        help="JSON Schema: allow keys that are neither listed nor forbidden (default: %(default)s)",
    )


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0")
    return int(text)
