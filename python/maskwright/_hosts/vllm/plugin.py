"""The entry point that every vLLM process loads."""

import os

VARIABLE = "MASKWRIGHT_VLLM"


def register() -> None:
    """With `MASKWRIGHT_VLLM=1`, takes over structured outputs. An error here keeps vLLM from starting."""
    value = os.environ.get(VARIABLE, "")
    if value in ("", "0"):
        return
    if value != "1":
        raise ValueError(f"{VARIABLE} must be 1 or 0, not {value!r}")
    from . import structured_outputs

    structured_outputs.install()
