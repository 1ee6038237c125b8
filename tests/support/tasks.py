"""One small task in each notation, with a judge that shares no code with maskwright."""

import dataclasses
import json
import re
from collections.abc import Callable

import jsonschema
import lark

import maskwright as mw

SCHEMA = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "maxLength": 20},
        "year": {"type": "integer", "minimum": 1000, "maximum": 2100},
    },
    "required": ["city", "year"],
    "additionalProperties": False,
}
DATE = r"(19|20)\d\d-(0[1-9]|1[0-2])-[0-3]\d"
COLOURS_GBNF = """
root   ::= colour (", " colour){2} "."
colour ::= "red" | "green" | "blue"
"""
SUM_LARK = """
start: "(" term OPERATOR term ")"
term: DIGIT~1..3 | "(" DIGIT OPERATOR DIGIT ")"
OPERATOR: "+" | "*"
%import common.DIGIT
"""


@dataclasses.dataclass
class Task:
    kind: str
    source: object
    question: str
    judge: Callable[[str], object]

    @property
    def grammar(self):
        return getattr(mw.Grammar, self.kind)(self.source)

    @property
    def messages(self):
        return [{"role": "user", "content": self.question}]


TASKS = [
    Task(
        "json_schema",
        SCHEMA,
        "The Eiffel Tower opened in Paris in 1889. Give the city and the year as JSON.",
        lambda text: jsonschema.Draft202012Validator(SCHEMA).is_valid(json.loads(text)),
    ),
    Task("regex", DATE, "When did people first land on the Moon?", re.compile(DATE).fullmatch),
    Task(
        "gbnf",
        COLOURS_GBNF,
        "Name three colours.",
        re.compile(r"(red|green|blue)(, (red|green|blue)){2}\.").fullmatch,
    ),
    Task("lark", SUM_LARK, "Write a sum that makes 12.", lambda text: lark.Lark(SUM_LARK).parse(text)),
]
