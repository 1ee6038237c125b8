"""The code in the README, in docs/ and in examples/ runs."""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
# A block after this comment is a fragment, or needs a server.
NOT_RUN = "<!-- not run -->\n"


def code_of(page):
    """The page's Python blocks as one program, each line at its own number. None if it never imports."""
    text, lines = page.read_text(encoding="utf-8"), []
    for block in re.finditer(rf"(?ms)^(?<!{NOT_RUN})```python\n(.*?)^```", text):
        if lines or "import maskwright" in block[1]:
            lines += [""] * (text.count("\n", 0, block.start(1)) - len(lines)) + block[1].splitlines()
    return "\n".join(lines) or None


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, request, tmp_path, monkeypatch):
    code = code_of(page)
    if "SmolLM2" in code:
        request.getfixturevalue("smollm2")
    monkeypatch.chdir(tmp_path)
    exec(compile(code, page, "exec"), {"__name__": "__main__"})


def test_the_readme_has_code_to_run():
    assert code_of(ROOT / "README.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_example_is_named_by_a_test():
    tests = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    assert [path.name for path in ROOT.glob("examples/*.py") if f'"{path.name}"' not in tests] == []


@pytest.mark.usefixtures("smollm2")
def test_the_demo_prints_a_record(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["extract_record.py"])
    runpy.run_path(str(ROOT / "examples" / sys.argv[0]), run_name="__main__")
    assert json.loads(capsys.readouterr().out)["name"] == "Marie Curie"
