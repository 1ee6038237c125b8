"""A Griffe extension: the native classes have their docstrings in Rust, and only signatures in the stub."""

import inspect

import griffe

from maskwright import _native


class NativeDocstrings(griffe.Extension):
    def on_package(self, *, pkg, **_):
        for name, member in pkg["_native"].members.items():
            if not member.is_alias and (member.is_class or member.is_function):
                _copy(getattr(_native, name), member)


def _copy(source, target):
    if text := inspect.getdoc(source):
        target.docstring = griffe.Docstring(text, parent=target)
    for name, member in target.members.items():
        if not name.startswith("_") and target.is_class:
            _copy(getattr(source, name), member)
