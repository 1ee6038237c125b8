"""Writes and reads a call's arguments in each style of a structural tag, as templates and servers do.

It shares no code with the engine. Where a style does not say whether `1` is a string, reading gives both.
"""

import itertools
import json
import re

NAMESPACE, QUOTE = "]<]minimax[>[", '<|"|>'
_TYPES = {type(None): "null", bool: "boolean", int: "number", float: "number", str: "string", list: "array"}
_COHERE_TYPES = {"string": "raw", "array": "list", "object": "dict"}

# One member of each style whose nested values are JSON.
_MEMBERS = {
    "qwen_xml": "<parameter={key}>\n{value}\n</parameter>",
    "minimax_xml": '<parameter name="{key}">{value}</parameter>',
    "deepseek_xml": '<｜DSML｜parameter name="{key}" string="{raw}">{value}</｜DSML｜parameter>',
    "deepseek_v4_1_xml": '<｜DSML｜ parameter name="{key}" string="{raw}">{value}</｜DSML｜ parameter>',
    "glm_xml": "<arg_key>{key}</arg_key>\n<arg_value>{value}</arg_value>",
    "kimi_k3_xml": '<|open|>argument key="{key}" type="{type}"<|sep|>{value}<|close|>argument<|sep|>',
}
STYLES = ["json", *_MEMBERS, "minimax_m3_xml", "cohere_xml", "gemma"]
# What the styles' own tokenizers write with one token.
MARKS = [NAMESPACE, QUOTE, "｜DSML｜", "<|open|>", "<|close|>", "<|sep|>"]
MARKS += ["<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"]


def schema_format(schema, style, **fields):
    return {"type": "json_schema", "json_schema": schema, "style": style, **fields}


def _type(value):
    return _TYPES.get(type(value), "object")


def _raw_or_json(value):
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def write(style, arguments):
    if style in _MEMBERS:
        return "\n".join(
            _MEMBERS[style].format(
                key=key, value=_raw_or_json(value), type=_type(value), raw=json.dumps(isinstance(value, str))
            )
            for key, value in arguments.items()
        )
    nested = {"minimax_m3_xml": _write_minimax, "cohere_xml": _write_cohere, "gemma": _write_gemma}
    return nested.get(style, _raw_or_json)(arguments)


def _children(value):
    return value.items() if isinstance(value, dict) else [(None, item) for item in value]


def _write_minimax(value):
    if not isinstance(value, dict | list):
        return _raw_or_json(value)
    return "".join(
        f"{NAMESPACE}<{key or 'item'}>{_write_minimax(inner)}{NAMESPACE}</{key or 'item'}>"
        for key, inner in _children(value)
    )


def _write_cohere(value):
    if not isinstance(value, dict | list):
        return _raw_or_json(value)
    return "".join(
        "<cofl:value"
        + (f' name="{key}"' if key else "")
        + f' type="{_COHERE_TYPES.get(_type(inner), "json")}">{_write_cohere(inner)}</cofl:value>'
        for key, inner in _children(value)
    )


def _write_gemma(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_write_gemma(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_write_gemma, value)) + "]"
    return QUOTE + value + QUOTE if isinstance(value, str) else json.dumps(value)


def readings(style, text):
    """The JSON texts that `text` can stand for."""
    if style == "json":
        return [text]
    if style == "gemma":
        parts = text.split(QUOTE)
        parts[0::2] = [
            re.sub(r"([{,])\s*([^{}\[\],:]+?)[ \t\r\n]*:", _quoted_key, part) for part in parts[0::2]
        ]
        parts[1::2] = map(json.dumps, parts[1::2])
        return ["".join(parts)]
    if style in _MEMBERS:
        return _objects(_flat_members(style, text))
    return _objects(_elements(style, text))


def _quoted_key(match):
    return f"{match[1]}{json.dumps(match[2])}:"


def _json_or_nothing(text):
    try:
        json.loads(text, parse_constant=int)
    except ValueError:
        return []
    return [] if text.lstrip().startswith('"') else [text]


def _objects(members):
    options = [[f"{json.dumps(key)}:{value}" for value in values] for key, values in members]
    return ("{" + ",".join(chosen) + "}" for chosen in itertools.product(*options))


def _flat_members(style, text):
    pattern = re.escape(_MEMBERS[style]).replace("\\\n", r"\n?" if style == "qwen_xml" else r"\s*")
    pattern = re.sub(r"\\{(\w+)\\}", r"(?P<\1>.*?)", pattern)
    assert not re.sub(pattern, "", text, flags=re.S).strip(), text
    for match in re.finditer(pattern, text, re.S):
        value, said = match["value"], match.groupdict()
        if "type" in said and said["type"] != "string":
            assert _type(json.loads(value)) == said["type"], text
        is_raw = said.get("raw", "true") == "true" and said.get("type", "string") == "string"
        may_be_json = not is_raw or not said.keys() & {"raw", "type"}
        yield match["key"], (_json_or_nothing(value) if may_be_json else []) + [json.dumps(value)] * is_raw


def _elements(style, text):
    """The keys of the outermost elements, each with the readings of its value."""
    if style == "cohere_xml":
        tags = r'<cofl:value(?: name="(?P<key>[^"]*)")? type="(?P<type>\w+)">|(?P<end></cofl:value>)'
    else:
        tags = re.escape(NAMESPACE) + r"<(?P<end>/)?(?P<key>[^>]*)>"
    whole = []
    stack = [(None, whole)]
    for tag in re.finditer(tags, text):
        if not tag["end"]:
            stack.append((tag, []))
            continue
        opener, children = stack.pop()
        assert tag["key"] in (None, opener["key"]), text
        inside = text[opener.end() : tag.start()]
        by_type = {"raw": [], "json": [], "list": [], "dict": []}
        if not children:
            by_type |= {"raw": [json.dumps(inside)], "json": _json_or_nothing(inside)}
        if children or not inside.strip():
            keys = [key for key, _ in children]
            if set(keys) <= {None, "item"}:
                by_type["list"] = [f"[{','.join(chosen)}]" for chosen in _some(v for _, v in children)]
            if None not in keys and len(set(keys)) == len(keys):
                by_type["dict"] = list(itertools.islice(_objects(children), 512))
        said = opener.groupdict().get("type")
        any_type = [*itertools.chain(*reversed(by_type.values()))]
        stack[-1][1].append((opener["key"], by_type[said] if said else any_type))
    assert len(stack) == 1, text
    return whole


def _some(options):
    return itertools.islice(itertools.product(*options), 512)
