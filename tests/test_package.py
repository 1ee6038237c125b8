"""What importing the package costs and exposes."""

import ast
import doctest
import graphlib
import importlib
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import maskwright as mw

LIST_IMPORTS = """
import sys, numpy
before = set(sys.modules)
import maskwright
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
"""


def test_importing_needs_only_numpy_and_the_standard_library():
    listed = subprocess.run([sys.executable, "-c", LIST_IMPORTS], check=True, capture_output=True, text=True)
    assert set(listed.stdout.split()) - sys.stdlib_module_names - {"numpy"} == {"maskwright"}


def test_every_public_name_is_documented():
    names = set(mw.__all__) - {"__version__"}
    assert [name for name in names if not getattr(mw, name).__doc__] == []


def modules():
    package = Path(mw.__file__).parent
    for path in sorted(package.rglob("*.py")):
        yield ".".join(("maskwright", *path.relative_to(package).with_suffix("").parts)), path


def test_no_modules_import_each_other_in_a_circle():
    imports = {}
    for name, path in modules():
        found = imports.setdefault(name.removesuffix(".__init__"), set())
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                found.update([source] if node.module else [f"{source}.{alias.name}" for alias in node.names])
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) >= len(imports)


@pytest.mark.parametrize(
    "name", [name for name, path in modules() if ">>>" in path.read_text(encoding="utf-8")]
)
def test_the_examples_in_docstrings_hold(name, skip_if_missing):
    with skip_if_missing():
        module = importlib.import_module(name.removesuffix(".__init__"))
    # Public classes name `maskwright` as their module, so doctest would pass them over.
    runner, parser = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS), doctest.DocTestParser()
    for node in ast.walk(ast.parse(Path(module.__file__).read_bytes())):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            names = {**vars(module), "mw": mw}
            runner.run(parser.get_doctest(ast.get_docstring(node) or "", names, name, module.__file__, 0))
    assert (runner.failures, runner.tries > 0) == (0, True)
