"""Collects the files that a Lark grammar imports, so that its node holds them and nothing is read later."""

import importlib.util
import os
import posixpath
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from .._errors import GrammarError, reworded
from .files import read_text

# The module of `%import a.b.NAME` or `%import a.b (X, Y)`. The core reports a file that is missing.
_IMPORT = re.compile(
    r"^[ \t\ufeff]*%import[ \t]*(\.?\w+(?:\.\w+)*)(?:[ \t]*\(|\.\w+(?![\w.]|[ \t]*\())", re.M | re.A
)
# Where the core looks for the grammars that Lark ships. It knows `common` and `unicode` itself.
_SHIPPED = {"<lark>/python.lark", "<lark>/lark.lark"}


def files_beside(path: str | os.PathLike[str], text: str) -> dict[str, str]:
    """The text of each file that the grammar at `path` imports, by its path from the grammar's folder."""
    folder = Path(path).parent
    # A grammar that is a link may import links to its neighbours.
    permitted = {folder.resolve(), Path(path).resolve().parent}

    def read(name: str) -> str | None:
        file = folder / name
        if name.startswith("<") or not os.path.isfile(file):
            return None
        if not any(map(file.resolve().is_relative_to, permitted)):
            raise GrammarError(f"the imported {name} is a link that leads out of the grammar's folder")
        try:
            return read_text(file.read_bytes())
        except GrammarError as error:
            raise reworded(error, f"in the imported {name}: {error}") from None

    return _collect(text, read)


def imports_of(text: str, given: Mapping[str, str] | None) -> tuple[tuple[str, str], ...]:
    """Those of the `given` files, and of the installed Lark's own, that `text` imports."""
    files = given or {}
    return tuple(_collect(text, lambda name: files[name] if name in files else _shipped(name)).items())


def _collect(text: str, read: Callable[[str], str | None]) -> dict[str, str]:
    found: dict[str, str | None] = {}
    unvisited = [("", text)]
    while unvisited:
        folder, content = unvisited.pop()
        for module in _IMPORT.findall(content):
            name = module.lstrip(".").replace(".", "/") + ".lark"
            for path in (posixpath.join(folder, name) if module.startswith(".") else name, f"<lark>/{name}"):
                if path not in found and module not in ("common", "unicode"):
                    found[path] = imported = read(path)
                    if imported is not None:
                        unvisited.append((posixpath.dirname(path), imported))
    return {path: content for path, content in found.items() if content is not None}


def _shipped(name: str) -> str | None:
    package = importlib.util.find_spec("lark") if name in _SHIPPED else None
    if package is None or package.origin is None:
        return None
    return (Path(package.origin).parent / "grammars" / posixpath.basename(name)).read_text(encoding="utf-8")
