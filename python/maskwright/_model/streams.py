"""A call's output as it grows: as text, or as JSON values.

Another thread may be writing the output meanwhile, so until it is complete these read only its bytes and a
copy of its tokens.
"""

import codecs
import contextlib
import json
from collections.abc import Generator
from typing import Any

from .._errors import GrammarError
from .._grammars.grammar import Grammar
from .._native import Follower, Matcher
from .call import BEFORE_VALUE, Call
from .json_reader import Expect, JsonReader
from .output import Output
from .result import Result

Outputs = Generator[Output, None, None]


def texts(call: Call, outputs: Outputs) -> Generator[str, None, Result[Any]]:
    decoder, read = codecs.getincrementaldecoder("utf-8")(errors="ignore"), 0
    with contextlib.closing(outputs):
        for output in outputs:
            data = output.data_from(read)
            read += len(data)
            if text := decoder.decode(data):
                yield text
    return call.finished(output)


def values(call: Call, outputs: Outputs) -> Generator[Any, None, Result[Any]]:
    if call.schema is None or call.has_tools:
        raise GrammarError("only a JSON Schema has values to stream, alone or as one part of a sequence")
    return _values(call, outputs)


def _values(call: Call, outputs: Outputs) -> Generator[Any, None, Result[Any]]:
    opening = call.before_value and _Opening(call.before_value)
    reader, shown, read = JsonReader(), 0, None
    with contextlib.closing(outputs):
        for output in outputs:
            if read is None and (read := opening.length(output) if opening else 0) is None:
                continue
            data = output.data_from(read)
            read += len(data)
            reader.feed(data)
            if reader.revision > shown:
                shown = reader.revision
                yield reader.value
    result = call.finished(output)
    if reader.expects is not Expect.NOTHING:
        # A number does not show where it ends, nor does free text where the JSON begins.
        yield json.loads(result._json or "")
    return result


class _Opening:
    """Finds where the JSON begins. Captures tell, but are too costly to read before the opening is over."""

    def __init__(self, opening: Grammar) -> None:
        self._opening = opening
        self._follower: Follower | None = None

    def length(self, output: Output) -> int | None:
        def follower(grammar: Grammar) -> Follower:
            return Follower(Matcher(output.overlap.decode() + grammar, output.vocabulary))

        # Until the first token, healing may yet give the output an overlap.
        if not (tokens := output.tokens[:]):
            return None
        if self._follower is None:
            self._follower = follower(self._opening)
        if self._follower.follow(tokens):
            return None
        whole = follower(output.grammar)
        whole.follow(tokens)
        text = whole.matcher.captures.get(BEFORE_VALUE)
        return None if text is None else len(text.encode())
