"""The tasks of quality.py: a prompt, a schema, and the judges of an answer."""

import datetime
import itertools
import json
import lzma
import re

import jsonschema
import pydantic
from extraction import DOCUMENTS

TOOLS_PROMPT = """You call functions. Reply with a JSON list of calls, each with "name" and "arguments".

For example, given
{"name": "get_weather", "parameters": {"properties": {"city": {"type": "string"}, \
"days": {"type": "integer"}}}}
and the question "Weather in Oslo for 3 days?", reply
[{"name": "get_weather", "arguments": {"city": "Oslo", "days": 3}}]

The functions:
"""


def comparable(value):
    """Without what no label fixes: case, punctuation and spaces in strings, and UTC against no zone."""
    match value:
        case str():
            return re.sub(r"[\s,./_*^'\"-]", "", value).casefold()
        case list():
            return [*map(comparable, value)]
        case dict():
            return {key: comparable(each) for key, each in value.items()}
        case datetime.datetime() | datetime.time() if not value.utcoffset():
            return value.replace(tzinfo=None)
    return value


class Extraction:
    """Pydantic is the judge. Engines that take no Python type get Pydantic's schema of it."""

    def __init__(self, python_type, number, document, values):
        self.id, self.python_type = f"{python_type.__name__}-{number}", python_type
        self.schema = python_type.model_json_schema()
        self.label = python_type(**dict(zip(python_type.model_fields, values, strict=True)))
        fields = "".join(
            f"- {name}: {field.description}\n" for name, field in python_type.model_fields.items()
        )
        request = f"Extract these fields from the text, as one JSON object.\n{fields}\nText: {document}"
        self.messages = [{"role": "user", "content": request}]

    def is_valid(self, text):
        try:
            self.python_type.model_validate_json(text)
        except pydantic.ValidationError:
            return False
        return True

    def is_right(self, text):
        answer = self.python_type.model_validate_json(text)
        return comparable(answer.model_dump()) == comparable(self.label.model_dump())


class ToolTask:
    """`jsonschema` is the judge. A right answer has the labelled calls, in any order, and nothing more."""

    python_type = None

    def __init__(self, case):
        self.id, self.labels = case["id"], case["answers"]
        functions = [tool["function"] for tool in case["tools"]]
        calls = [
            {
                "type": "object",
                "properties": {"name": {"const": function["name"]}, "arguments": function["parameters"]},
                "required": ["name", "arguments"],
                "additionalProperties": False,
            }
            for function in functions
        ]
        self.schema = {"type": "array", "items": {"anyOf": calls}, "minItems": 1}
        listing = "\n".join(json.dumps(function, ensure_ascii=False) for function in functions)
        self.messages = [{"role": "system", "content": TOOLS_PROMPT + listing}, *case["messages"]]

    def is_valid(self, text):
        try:
            return jsonschema.Draft202012Validator(self.schema).is_valid(json.loads(text))
        except ValueError:
            return False

    def is_right(self, text):
        calls = json.loads(text)
        return len(calls) == len(self.labels) and any(
            all(map(is_labelled_call, order, self.labels)) for order in itertools.permutations(calls)
        )


def is_labelled_call(call, label):
    return call["name"] in label and fits(call["arguments"], label[call["name"]])


def fits(value, label):
    """In a label, an object lists the acceptable values of each key, where "" lets the key be left out."""
    if isinstance(label, dict):
        return (
            isinstance(value, dict)
            and value.keys() <= label.keys()
            and all(any(fits(value.get(key, ""), option) for option in label[key]) for key in label)
        )
    if isinstance(label, list):
        return isinstance(value, list) and len(value) == len(label) and all(map(fits, value, label))
    return comparable(value) == comparable(label)


def extraction_tasks():
    return [
        Extraction(python_type, number, document, values)
        for python_type, entries in DOCUMENTS.items()
        for number, (document, *values) in enumerate(entries)
    ]


def tool_tasks(path):
    with lzma.open(path, "rt", encoding="utf-8") as lines:
        return [ToolTask(json.loads(line)) for line in lines]
