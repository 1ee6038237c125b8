"""`generate --prompts`: from a JSONL file of prompts to one of results, in a run that can be resumed."""

import contextlib
import dataclasses
import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from .._errors import GrammarError
from .._grammars.files import read_text
from .._grammars.grammar import Grammar, node_of
from .._model.result import Result

_dumps = json.JSONEncoder(ensure_ascii=False).encode


class Record(NamedTuple):
    """One line of the prompts."""

    line: int
    # What its result repeats: the line, the user's own id, and a digest of prompt and grammar.
    label: dict[str, Any]
    prompt: Any


def read_records(path: str, grammar: Grammar, *, is_raw: bool) -> list[Record]:
    """All are read first, so that a bad line is found before the model has run for hours."""
    name = "standard input" if path == "-" else path
    content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    try:
        lines = read_text(content).split("\n")
    except GrammarError as error:
        raise ValueError(f"{name}, {error}") from None
    # The command's grammars are single notations, which hold their source.
    fields = node_of(grammar).own_fields()
    of_grammar = _digest(fields.get("text", fields.get("pattern")))
    records = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                records.append(_record(number, json.loads(line), of_grammar, is_raw))
            except json.JSONDecodeError as error:
                cause = f"{error.msg} at column {error.colno}; JSONL has one whole JSON value on each line"
                raise ValueError(f"{name}, line {number}: {cause}") from None
            except (ValueError, RecursionError) as error:
                raise ValueError(f"{name}, line {number}: {error}") from None
    return records


def _record(line: int, entry: Any, of_grammar: str, is_raw: bool) -> Record:
    prompt = entry.get("messages", entry.get("prompt")) if isinstance(entry, dict) else entry
    if not isinstance(prompt, str | list):
        raise ValueError('expected a string, a list of messages, or an object with "prompt" or "messages"')
    own_id = {"id": entry["id"]} if isinstance(entry, dict) and "id" in entry else {}
    is_message = isinstance(prompt, str) and not is_raw
    return Record(
        line,
        {"line": line, **own_id, "digest": _digest([of_grammar, prompt])},
        [{"role": "user", "content": prompt}] if is_message else prompt,
    )


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def result_line(record: Record, result: Result[Any]) -> str:
    """A type's validators may refuse the value, which raises. What is written is the model's own JSON."""
    _ = result.value
    # It is not parsed, which would round a number to a float. No line break of JSON is inside a string.
    value = _dumps(result.text) if result._json is None else re.sub(r"[\r\n][ \t\r\n]*", " ", result._json)
    rest = {
        **({"captures": result.captures} if result.captures else {}),
        "finish_reason": result.finish_reason,
        "steered": result.steered,
        "confidence": {name: float(f"{share:.4g}") for name, share in result.confidence.items()},
        "usage": dataclasses.asdict(result.usage),
    }
    return f'{_dumps(record.label)[:-1]}, "value": {value}, {_dumps(rest)[1:]}\n'


class ResultsFile:
    """Lines are added as texts end. Only a run that reaches its end puts them in the order of the prompts."""

    def __init__(self, path: Path, records: list[Record]) -> None:
        self._path = path
        self._labels = {record.line: record.label for record in records}

    def finished_lines(self) -> dict[int, bytes]:
        """By the prompt's line. A last line that an interruption cut short does not count."""
        *lines, torn = (self._path.read_bytes() if self._path.is_file() else b"").split(b"\n")
        finished = {}
        for number, line in enumerate(lines, 1):
            label = None
            with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
                fields = json.loads(line)
                label = self._labels[fields["line"]]
            if label is None or any(fields.get(key) != value for key, value in label.items()):
                raise self._foreign(number)
            finished[label["line"]] = line + b"\n"
        if not b'{"line": '.startswith(torn[:9]):
            raise self._foreign(len(lines) + 1)
        return finished

    @contextlib.contextmanager
    def appending(self) -> Iterator[TextIO]:
        if self._path.is_file():
            os.truncate(self._path, self._path.read_bytes().rfind(b"\n") + 1)
        with self._path.open("a", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield file
        lines = self.finished_lines()
        if list(lines) != sorted(lines):
            target = self._path.resolve()
            ordered = target.with_name(f"{target.name}.{os.getpid()}.sorting")
            ordered.write_bytes(b"".join(lines[number] for number in sorted(lines)))
            ordered.chmod(target.stat().st_mode)
            ordered.replace(target)

    def _foreign(self, number: int) -> ValueError:
        return ValueError(
            f"{self._path}, line {number}: this is no result of these prompts under this grammar, so the run "
            "cannot be resumed; give another --output"
        )
