"""The commands and their options."""

import argparse
from collections.abc import Callable

from .._model.many import DEFAULT_BATCH_SIZE
from .._native import __version__
from . import commands

_FILE_HELP = (
    "a .gbnf, .ebnf or .lark file; a JSON Schema in .json or .yaml; module:Type; or - for standard input"
)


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
    _add_grammar_options(check, whitespace="flexible", extra_keys=None)

    sample = command(commands.sample)
    sample.add_argument("grammar", metavar="FILE", help=_FILE_HELP)
    sample.add_argument("-n", "--count", type=_whole_number, default=5, help="how many (default: 5)")
    sample.add_argument("--seed", type=_whole_number, help="makes the texts repeatable")
    sample.add_argument("--max-bytes", type=_whole_number, metavar="N", help="the longest that a text may be")
    sample.add_argument("--json", action="store_true", help="print each text as a JSON string, on one line")
    _add_grammar_options(sample, whitespace="spaced", extra_keys=False)

    generate = command(commands.generate)
    prompts = generate.add_mutually_exclusive_group(required=True)
    prompts.add_argument(
        "prompt", nargs="?", metavar="PROMPT", help="the user's message, or - for standard input"
    )
    prompts.add_argument("--prompts", metavar="JSONL", help="a file with a prompt on each line, or -")
    generate.add_argument(
        "--output", metavar="JSONL", help="for --prompts; a run resumes where this file ends"
    )
    generate.add_argument(
        "--batch-size",
        type=_whole_number,
        default=DEFAULT_BATCH_SIZE,
        metavar="N",
        help="(default: %(default)s)",
    )
    generate.add_argument("--model", required=True, help="a name on the Hub, a folder or a GGUF file")
    generate.add_argument("--grammar", required=True, metavar="FILE", help=_FILE_HELP)
    generate.add_argument("--max-tokens", type=_whole_number, default=512, metavar="N", help="(default: 512)")
    generate.add_argument("--on-budget", choices=["steer", "raise"], help="(default: steer)")
    generate.add_argument("--temperature", type=float, default=0.0, help="(default: 0)")
    generate.add_argument("--top-k", type=_whole_number, metavar="K", help="sample among the K likeliest")
    generate.add_argument("--top-p", type=float, metavar="P", help="(default: 1)")
    generate.add_argument("--min-p", type=float, metavar="P", help="(default: 0)")
    generate.add_argument("--repetition-penalty", type=float, metavar="X", help="(default: 1)")
    generate.add_argument("--seed", type=_whole_number, help="makes sampling repeatable")
    generate.add_argument("--raw", action="store_true", help="continue PROMPT, without the chat template")
    generate.add_argument(
        "--describe-schema",
        action=argparse.BooleanOptionalAction,
        help="tell the model the schema (default: for a type)",
    )
    generate.add_argument("--trace", action="store_true", help="show what the mask did at each token")
    _add_grammar_options(generate, whitespace="flexible", extra_keys=None)
    return top


def _add_grammar_options(
    command: argparse.ArgumentParser, *, whitespace: str, extra_keys: bool | None
) -> None:
    group = command.add_argument_group("reading the grammar")
    group.add_argument(
        "--notation",
        choices=["gbnf", "ebnf", "lark", "json", "yaml", "regex"],
        help="in place of the file's extension",
    )
    group.add_argument("--start", default="start", metavar="RULE", help="Lark: the first rule")
    group.add_argument("--lexer", choices=["dynamic_complete", "basic", "contextual"], help="Lark")
    group.add_argument("--key-order", choices=["declared", "relaxed", "any"], help="JSON Schema")
    group.add_argument("--escapes", choices=["any", "needed"], help="JSON Schema")
    group.add_argument(
        "--bounded",
        action=argparse.BooleanOptionalAction,
        help="JSON Schema: only numbers that Python can read",
    )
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
        help="JSON Schema: allow keys that are neither listed nor forbidden",
    )


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0")
    return int(text)
