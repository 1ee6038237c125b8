"""Tools as functions, Pydantic models and the dicts of each API; choices of tools; and the next turn."""

import dataclasses
import datetime
import enum
import functools
import json
import pickle
import runpy
import sys
from pathlib import Path
from typing import Annotated, Literal

import pydantic
import pytest

import maskwright as mw
from maskwright._grammars import graph
from maskwright._tools.definitions import template_tools
from support import walks
from support.composition_oracle import BYTES, fed


class Seat(enum.Enum):
    AISLE = "aisle"
    WINDOW = "window"


class Person(pydantic.BaseModel):
    """Adds a person.

    Attributes:
        parent: Who raised them.
    """

    full_name: str = pydantic.Field(alias="name", description="As in the passport.")
    born: datetime.date | None = None
    parent: "Person | None" = None


@dataclasses.dataclass
class Wait:
    until: datetime.date


def book(
    day: datetime.date,
    who: list[Person],
    seat: Seat = Seat.AISLE,
    *,
    schema: Literal["a", "b"] = "a",
    bags: int = pydantic.Field(1, ge=0),
    **ignored,
):
    """Books a flight.

    It cannot be undone.

    Args:
        day: The day of departure.
        seat (Seat): Where to sit.

    Returns:
        The ticket.
    """


def ping():
    pass


def call(name, arguments):
    return f"[TOOL_CALLS]{name}[ARGS]{json.dumps(arguments)}"


def grammar_of(*tools, **options):
    return mw.tool_calls(tools, **{"format": "mistral-v11", **options})


def test_a_functions_arguments_have_its_types():
    grammar = pickle.loads(pickle.dumps(grammar_of(book, ping)))
    written = {"day": "2031-02-03", "who": [{"name": "Ada"}], "seat": "window", "schema": "b"}
    reply = mw.parse_tool_calls(grammar, call("book", written) + call("ping", {}))
    typed = {
        "day": datetime.date(2031, 2, 3),
        "who": [Person(name="Ada")],
        "seat": Seat.WINDOW,
        "schema": "b",
    }
    assert reply.calls == [mw.ToolCall("book", typed | {"bags": 1}), mw.ToolCall("ping", {})]
    assert reply.message["tool_calls"][0]["function"] == {"name": "book", "arguments": written}
    for wrong in ({"bags": -1}, {"other": 1}, {"who": [{"name": "Ada", "age": 3}]}, {"day": "2031-02-30"}):
        assert not grammar.matches(call("book", written | wrong))
    assert not grammar.matches(call("ping", {"other": 1}))


def test_a_classs_arguments_make_an_instance():
    grammar = grammar_of(Person, Wait)
    text = call("Person", {"name": "Ada", "parent": {"name": "Anne"}}) + call("Wait", {"until": "2031-02-03"})
    person, wait = mw.parse_tool_calls(grammar, text).calls
    assert Person(**person.arguments) == Person(name="Ada", parent=Person(name="Anne"))
    assert Wait(**wait.arguments) == Wait(datetime.date(2031, 2, 3))
    assert not grammar.matches(call("Person", {"name": "Ada", "other": 1}))


def test_typed_arguments_in_a_spelling_without_types():
    def find(code: str, near: datetime.date, limit: int | None = None): ...

    members = {"limit": "None", "code": "007", "near": "2031-02-03"}
    text = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in members.items())
    reply = mw.parse_tool_calls(
        grammar_of(find, format="qwen3-coder"),
        f"<tool_call>\n<function=find>\n{text}</function>\n</tool_call>",
    )
    assert reply.calls[0].arguments == {"code": "007", "near": datetime.date(2031, 2, 3), "limit": None}


def test_a_template_is_shown_the_docstrings():
    shown = {
        each["function"]["name"]: each["function"] for each in template_tools([book, Person, Wait, ping])
    }
    assert {name: each["description"] for name, each in shown.items()} == {
        "book": "Books a flight.\n\nIt cannot be undone.",
        "Person": "Adds a person.",
        "Wait": "",
        "ping": "",
    }
    properties = shown["book"]["parameters"]["properties"]
    assert properties["day"] == {"type": "string", "format": "date", "description": "The day of departure."}
    assert properties["seat"]["description"] == "Where to sit."
    assert shown["book"]["parameters"]["required"] == ["day", "who"]
    described = {
        key: each.get("description") for key, each in shown["Person"]["parameters"]["properties"].items()
    }
    assert described == {"name": "As in the passport.", "born": None, "parent": "Who raised them."}


def test_a_template_is_shown_types_in_place():
    def move(seat: Seat | None, who: Person, rows: Annotated[int, "How far."]): ...

    parameters = template_tools([move])[0]["function"]["parameters"]
    assert parameters["properties"] == {
        "seat": {"type": "string", "enum": ["aisle", "window"], "nullable": True},
        "who": {"$ref": "#/$defs/Person"},
        "rows": {"type": "integer", "description": "How far."},
    }
    assert list(parameters["$defs"]) == ["Person"]


def test_what_a_partial_has_bound_is_not_the_models():
    def fetch(database: "Nowhere", order: int, user: str) -> "Nowhere": ...  # noqa: F821

    tool = functools.partial(fetch, None, user="ada")
    grammar = grammar_of(tool, tool_choice=tool)
    assert mw.parse_tool_calls(grammar, call("fetch", {"order": 1})).calls[0].arguments == {"order": 1}
    assert not grammar.matches(call("fetch", {"order": 1, "user": "eve"}))


def test_a_method_is_a_tool_and_a_validator_has_the_last_word():
    def even(number):
        if number % 2:
            raise ValueError("odd")
        return number

    class Counter:
        def add(self, step: Annotated[int, pydantic.AfterValidator(even)]): ...

    grammar = grammar_of(Counter().add)
    assert mw.parse_tool_calls(grammar, call("add", {"step": 2})).calls == [mw.ToolCall("add", {"step": 2})]
    with pytest.raises(pydantic.ValidationError, match="odd"):
        mw.parse_tool_calls(grammar, call("add", {"step": 1}))
    # A local class cannot be pickled, and the copy then reads plain JSON.
    assert mw.parse_tool_calls(pickle.loads(pickle.dumps(grammar)), call("add", {"step": 1})).calls


def test_a_function_that_cannot_be_called_so_is_named():
    def by_position(a, /): ...

    def opaque(a: mw.Matcher): ...

    def unresolved(a: "Nowhere"): ...  # noqa: F821

    for tool, words in [(by_position, "positional"), (opaque, "no JSON Schema"), (unresolved, "Nowhere")]:
        with pytest.raises(mw.GrammarError, match=f"the tool '{tool.__name__}'.*{words}"):
            grammar_of(tool)
    with pytest.raises(mw.GrammarError, match="not read from an object"):
        grammar_of(Seat)
    with pytest.raises(mw.GrammarError, match="lambda"):
        grammar_of(lambda a: a)


SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}}


class McpTool(pydantic.BaseModel):
    name: str
    title: str | None = None
    input_schema: dict = pydantic.Field(alias="inputSchema")


@pytest.mark.parametrize(
    "tool",
    [
        {"type": "function", "name": "f", "parameters": SCHEMA},
        {"type": "custom", "name": "f", "input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}},
        {"name": "f", "title": "F", "inputSchema": SCHEMA, "outputSchema": {}, "annotations": {}},
        McpTool(name="f", inputSchema=SCHEMA),
    ],
    ids=["responses", "anthropic", "mcp", "mcp object"],
)
def test_the_dicts_of_other_apis(tool):
    assert [grammar_of(tool).matches(call("f", {"a": value})) for value in (1, "1")] == [True, False]
    shown = {"name": "f", "description": "", "parameters": SCHEMA}
    assert template_tools([tool]) == [{"type": "function", "function": shown}]


REPLIES = {
    "prose": "No.",
    "a": call("a", {}),
    "b": call("b", {}),
    "ab": call("a", {}) + call("b", {}),
    "ping": call("ping", {}),
}
A_AND_B = [{"type": "function", "function": {"name": "a"}}, {"type": "function", "name": "b"}]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        (None, set(REPLIES)),
        (
            {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": A_AND_B}},
            {"prose", "a", "b", "ab"},
        ),
        ({"type": "allowed_tools", "mode": "required", "tools": A_AND_B[1:]}, {"b"}),
        ({"type": "any", "disable_parallel_tool_use": True}, {"a", "b", "ping"}),
        ({"type": "tool", "name": "a"}, {"a"}),
        (ping, {"ping"}),
    ],
)
def test_choices_of_tools(choice, expected):
    grammar = grammar_of(*A_AND_B, ping, tool_choice=choice)
    assert {name for name, text in REPLIES.items() if grammar.matches(text)} == expected


def test_a_wrong_choice_is_refused():
    for choice, words in [({"mode": "auto", "tools": [{"name": "c"}]}, "'c'"), ({"tools": A_AND_B}, "mode")]:
        with pytest.raises(mw.GrammarError, match=words):
            grammar_of(*A_AND_B, tool_choice={"type": "allowed_tools", **choice})


def custom(syntax, definition):
    grammar = {"syntax": syntax, "definition": definition}
    return {"type": "custom", "custom": {"name": "run", "format": {"type": "grammar", "grammar": grammar}}}


SAYING = {
    "lark": custom("lark", 'start: say ("\\n" say)?\nsay: "say(\\"" /[a-cé\\\\]{1,2}/ "\\")"'),
    "regex": custom("regex", r'say\("[a-cé\\]{1,2}"\)(\nsay\("[a-cé\\]{1,2}"\))?'),
}


@pytest.mark.parametrize(
    "format", ["hermes", "harmony", "llama-python", "qwen3-coder", "gemma4", "deepseek-v4"]
)
@pytest.mark.parametrize("syntax", SAYING)
def test_a_custom_tools_input_is_in_its_language(syntax, format):
    tool = SAYING[syntax]
    format = dataclasses.replace(mw.ToolFormat.named(format), thought=(), in_thought=False)
    grammar = grammar_of(tool, format=format, tool_choice={"type": "custom", "custom": {"name": "run"}})
    language = mw.Grammar.regex(SAYING["regex"]["custom"]["format"]["grammar"]["definition"])
    for seed in range(3):
        tokens = walks.walk(mw.Matcher(grammar, BYTES, max_tokens=400), BYTES, walks.at_random(seed))
        (read,) = mw.parse_tool_calls(grammar, tokens, BYTES).calls
        assert language.matches(read.arguments["input"])
        reader = mw.ToolReader(grammar, BYTES)
        deltas = reader.feed(tokens) + reader.finish()
        assert json.loads("".join(each.text for each in deltas if each.kind == "arguments")) == read.arguments


@pytest.mark.parametrize("tool", [*SAYING.values(), {"type": "custom", "name": "run"}], ids=[*SAYING, "text"])
def test_a_custom_tool_is_called_as_the_function_that_the_template_shows(tool):
    arguments = {"input": 'say("é\\")\nsay("a")'}
    text = f"[TOOL_CALLS]run[ARGS]{json.dumps(arguments, ensure_ascii=False)}"
    assert mw.parse_tool_calls(grammar_of(tool), text).calls == [mw.ToolCall("run", arguments)]
    assert template_tools([tool])[0]["function"]["parameters"]["required"] == ["input"]


def test_a_wrong_custom_tool_is_named():
    with pytest.raises(mw.GrammarError, match="the input of the tool 'run'") as raised:
        grammar_of(ping, custom("lark", "start: a\nb: ("))
    assert raised.value.line == 2
    with pytest.raises(mw.GrammarError, match=r"the format of tools\[0\]"):
        grammar_of(custom("gbnf", ""))


def test_the_messages_of_the_next_turn_share_an_id():
    reply = mw.parse_tool_calls(grammar_of(ping), "Wait." + call("ping", {}) * 2)
    ids = [entry["id"] for entry in reply.message["tool_calls"]]
    assert (len(set(ids)), reply.message["content"]) == (2, "Wait.")
    assert reply.calls[1].result_message({"day": datetime.date(2031, 2, 3)}) == {
        "role": "tool",
        "tool_call_id": ids[1],
        "name": "ping",
        "content": '{"day": "2031-02-03"}',
    }


def test_only_the_call_that_the_budget_closed_is_marked():
    grammar = grammar_of({"name": "say", "parameters": {"properties": {"a": {"type": "string"}}}})
    meant = (call("say", {"a": "x"}) + call("say", {"a": "y" * 200})).encode()
    matcher, tokens = mw.Matcher(grammar, BYTES, max_tokens=120), []
    while matcher.accept(meant[len(tokens)]):
        tokens.append(meant[len(tokens)])
    cut = len(tokens)
    tokens += walks.walk(matcher, BYTES, min)
    for reply in (
        mw.parse_tool_calls(grammar, matcher),
        mw.parse_tool_calls(grammar, tokens, BYTES, steered_from=cut),
    ):
        assert [each.steered for each in reply.calls] == [False, True]
    assert not any(each.steered for each in mw.parse_tool_calls(grammar, fed(grammar, meant)).calls)


@pytest.mark.parametrize("format", ["harmony", "qwen3.5"])
def test_each_schema_is_compiled_once(format, monkeypatch):
    compiled, native = [], graph._native.Grammar

    def counting(table, limits):
        compiled.extend(node.text for node, _ in table if "marked" in getattr(node, "text", ""))
        return native(table, limits)

    monkeypatch.setattr(graph._native, "Grammar", counting)
    tools = [{"name": name, "parameters": {"title": f"marked {name}"}} for name in "ab"]
    mw.Matcher(mw.tool_calls(tools, format=format, answer={"title": "marked"}), BYTES)
    assert len(compiled) == 3


@pytest.mark.usefixtures("smollm2")
def test_the_agent_calls_a_function_and_answers_from_its_result(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["agent.py"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / sys.argv[0]), run_name="__main__")
    called, answer = capsys.readouterr().out.split("\n", 1)
    assert called.startswith("get_weather({'city': 'Oslo'})")
    assert "4" in answer
    assert "<" not in answer
