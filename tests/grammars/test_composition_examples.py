"""The examples of composition, each run with SmolLM2."""

import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.mark.usefixtures("smollm2")
@pytest.mark.parametrize(
    ("example", "printed"),
    [
        ("reason_then_answer.py", r"(?s).*FINAL_ANSWER: ([A-D])\nChosen: \1\n"),
        ("call_tools.py", r'(?s)(get_weather\(\{"city": |add\(\{"a": ).*\}\) -> .+'),
    ],
)
def test_example(example, printed, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [example])
    runpy.run_path(str(EXAMPLES / example), run_name="__main__")
    assert re.fullmatch(printed, capsys.readouterr().out)
