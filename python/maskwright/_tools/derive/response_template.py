"""The format that a transformers tokenizer describes in its `response_template`.

That is a recipe for a parser: for each field of a message, the text or the pattern that opens and closes it,
and how to read what lies between. A pattern becomes a spelling only if it is fixed text, `\\s*` and named
groups. The tokenizer's own parser then has to read a call in the result.
"""

import itertools
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from ..._errors import GrammarError
from ..._grammars.structural_tag import Spelling
from .. import spellings
from ..families import json_spellings
from ..spellings import GAP
from ..syntax import TAG, Syntax
from .probes import KEY, NAME, VALUE

Spec = Mapping[str, Any]

_THOUGHT_FIELDS = ("reasoning_content", "thinking", "reasoning")
_PATTERN_PIECE = re.compile(
    r"\(\?P<(?P<group>\w+)>(?:\\.|\[(?:\\.|[^\]])*\]|[^()])*\)|(?P<gap>\\s[*+]\??|\\n[*?])|\\(?P<escaped>[^\w]|n)"
    r"|(?P<plain>[^\\()\[\]|*+?.^$])|(?P<other>.)",
    re.DOTALL,
)


def thought_markers(spec: Spec) -> tuple[str, str] | None:
    """The markers around a thought, where they are fixed text."""
    field: Spec = next((spec["fields"][name] for name in _THOUGHT_FIELDS if name in spec["fields"]), {})
    try:
        opener, closer = (_anchors(field, side)[0].replace(GAP, "").strip("\n") for side in ("open", "close"))
    except GrammarError:
        return None
    return (opener, closer) if opener and closer else None


def announces(spec: Spec, syntax: Syntax) -> bool:
    """Whether the response template would notice a call of `syntax`, or says nothing of calls."""
    field = spec["fields"].get("tool_calls", {})
    try:
        anchors = _anchors(field, "open")
    except GrammarError:
        return True
    written = syntax.begin[0] + "".join(syntax.call)
    return any(all(tag in written for tag in TAG.findall(anchor)) for anchor in anchors)


def from_response_template(spec: Spec, parse: Callable[[str], Any] | None) -> Syntax:
    """`parse` is the tokenizer's parser. The prompt is not known, so it may or may not open a thought."""
    try:
        if "tool_calls" not in spec["fields"]:
            raise GrammarError('it has no field "tool_calls"')
        fields = _calls(spec["fields"]["tool_calls"])
        content = spec["fields"].get("content", {})
        if "open" in content or "open_pattern" in content:
            fields["answer"] = _framed(content, ["{text}"])
        else:
            fields["preamble"] = "{text}"
        if markers := thought_markers(spec):
            fields |= {"thought": "{text}".join(markers), "in_thought": None}
        syntax = Syntax(**fields, key_order="any", padded=True)
        if parse is not None:
            _check(syntax, parse)
    except GrammarError as error:
        raise GrammarError(f"no format can be derived from the response template: {error}") from None
    return syntax


def _calls(field: Spec) -> dict[str, Any]:
    kind, options = field.get("content"), field.get("content_args", {})
    repeats = {"separator": ["", "\n"] if field.get("repeats") else []}
    has_name = "{name}" in _anchors(field, "open")[0]
    if kind == "xml-inline" and has_name:
        return {"call": _framed(field, ["{arguments}"]), "arguments": _tagged(options), **repeats}
    if kind == "json" and has_name:
        quotes = options.get("string_delims") if options.get("unquoted_keys") else None
        arguments = spellings.braced(*quotes[0]) if quotes else None
        return {"call": _framed(field, ["{arguments}"]), "arguments": arguments, **repeats}
    if kind == "json" and not field.get("transform_each") and field.get("repeats"):
        calls = _json_calls(field.get("transform"))
        return {"call": _framed(field, [gap + call + gap for call in calls for gap in ("\n", "")]), **repeats}
    if kind in ("json", "python-call-list"):
        begins, ends = zip(*(text.split("\0") for text in _framed(field, ["[\0]"])), strict=True)
        listed = {
            "begin": list(dict.fromkeys(begins)),
            "separator": [", ", ","],
            "end": list(dict.fromkeys(ends)),
        }
        if kind == "json":
            return {"call": _json_calls(field.get("transform")), **listed}
        return {"call": "{name}({arguments})", "arguments": spellings.PYTHON, **listed}
    raise GrammarError(f"calls whose content is {kind!r} are not supported")


def _json_calls(transform: Any) -> list[str]:
    """A transform such as `{"function": {"name": "{content.tool}", ...}}` tells the written keys."""
    function = transform.get("function", transform) if isinstance(transform, Mapping) else None
    places = function if isinstance(function, Mapping) else {}
    name, arguments = (
        str(places.get(key, key)).strip("{}").removeprefix("content.") for key in ("name", "arguments")
    )
    return json_spellings(f'{{{json.dumps(name)}: "{{name}}", {json.dumps(arguments)}: {{arguments}}}}')


def _tagged(options: Spec) -> dict[str, Any]:
    member = _spelled(options.get("tag_pattern", ""))
    parts = re.fullmatch(r"(?s)(.*)\{key\}(.+)\{value\}(.+)", member)
    if parts is None:
        raise GrammarError(f"the tag pattern {member!r} is not a key and then a value")
    before_key, middle, ending = (re.sub(r"^\{gap\}|\{gap\}$", "", part) for part in parts.groups())
    after_key, gap, before_value = middle.partition(GAP)
    fields = {"before_key": before_key, "after_key": after_key, "before_value": gap + before_value}
    return fields | {"after_value": ending, "padding": "\n" if parts[3].startswith(GAP) else ""}


def _framed(field: Spec, insides: list[str]) -> list[str]:
    """Each of `insides` between the field's anchors, with line breaks in all gaps or in none."""
    ways = itertools.product(_anchors(field, "open"), insides, _anchors(field, "close"), ("\n", ""))
    texts = (
        before.removeprefix(GAP).removesuffix(GAP).replace(GAP, gap)
        + inside
        + after.removeprefix(GAP).replace(GAP, gap)
        for before, inside, after, gap in ways
    )
    return list(dict.fromkeys(texts))


def _anchors(field: Spec, side: str) -> list[str]:
    if f"{side}_pattern" in field:
        return [_spelled(field[f"{side}_pattern"])]
    texts = field.get(side, "")
    return [texts] if isinstance(texts, str) else list(texts)


def _spelled(pattern: str) -> str:
    """`pattern` as text, with a hole for each named group and `{gap}` for optional whitespace."""

    def piece(found: re.Match[str]) -> str:
        if found["other"]:
            raise GrammarError(
                f"the pattern {pattern!r} is more than fixed text, whitespace and named groups"
            )
        if found["escaped"]:
            return "\n" if found["escaped"] == "n" else found["escaped"]
        return f"{{{found['group']}}}" if found["group"] else GAP if found["gap"] else found["plain"]

    return _PATTERN_PIECE.sub(piece, pattern)


def _check(syntax: Syntax, parse: Callable[[str], Any]) -> None:
    spelling = None if syntax.arguments is None else Spelling(**syntax.arguments)
    arguments = VALUE.join(spellings.around_string(spelling, KEY)).replace(GAP, "")
    for spelled in syntax.call:
        call = spelled.replace("{name}", NAME).replace("{id}", "a" * 9).replace("{arguments}", arguments)
        text = syntax.begin[0] + call + syntax.end[0]
        try:
            (read,) = parse(text)["tool_calls"]
            function = read.get("function", read)
            is_right = (function["name"], function["arguments"]) == (NAME, {KEY: VALUE})
        except (ValueError, LookupError, TypeError, AttributeError):
            is_right = False
        if not is_right:
            raise GrammarError(f"the tokenizer's own parser does not read {text!r} as that call")
