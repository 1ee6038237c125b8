"""The entry point that each SGLang process loads."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from ..private_names import wrap

_NAME = "maskwright"
# Only the first process reads the command line. This tells the front ends that it spawns.
_CHOSEN = "_MASKWRIGHT_IS_SGLANGS_BACKEND"


def register() -> None:
    """Adds the back end to SGLang's choices. A server that chooses another is not touched."""
    from sglang.srt.arg_groups.resolution_hooks import register_resolution_hook
    from sglang.srt.constrained.base_grammar_backend import register_grammar_backend
    from sglang.srt.server_args import add_grammar_backend_choices

    register_resolution_hook("handle_grammar_backend")(_notice_choice)
    if _CHOSEN in os.environ:
        _ask_for_every_grammar()
    add_grammar_backend_choices([_NAME])
    register_grammar_backend(_NAME, _create_backend)


def _notice_choice(server_args: Any, previous: Callable[[Any], None]) -> None:
    previous(server_args)
    if server_args.grammar_backend == _NAME:
        os.environ[_CHOSEN] = "1"
        _ask_for_every_grammar()


def _ask_for_every_grammar() -> None:
    """For some model families, the chat route builds a structural tag only if the back end is XGrammar."""
    wrap("sglang.srt.managers.tokenizer_manager:TokenizerManager.config_value", _pass_for_xgrammar)


def _pass_for_xgrammar(original: Callable[..., Any], self: Any, name: str) -> Any:
    value = original(self, name)
    return "xgrammar" if name == "grammar_backend" and value == _NAME else value


def _create_backend(_server_args: Any, tokenizer: Any, width: int, eos: Iterable[int] | None) -> Any:
    from . import backend, scheduler

    scheduler.install()
    return backend.create(tokenizer, width, eos)
