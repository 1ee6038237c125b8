"""The entry point that SGLang loads."""

from collections.abc import Iterable
from typing import Any


def register() -> None:
    """Adds the back end to SGLang's choices. A server that chooses another is not touched."""
    from sglang.srt.constrained.base_grammar_backend import register_grammar_backend
    from sglang.srt.server_args import add_grammar_backend_choices

    add_grammar_backend_choices(["maskwright"])
    register_grammar_backend("maskwright", _create_backend)


def _create_backend(_server_args: Any, tokenizer: Any, width: int, eos: Iterable[int] | None) -> Any:
    from . import backend, scheduler

    scheduler.install()
    return backend.create(tokenizer, width, eos)
