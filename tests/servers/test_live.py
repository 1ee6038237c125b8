"""Ordinary requests from the stock `openai` client, on a live server."""

import json
import re
import string
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import openai
import pydantic
import pytest

import maskwright as mw
from support import live_server
from support.tasks import TASKS

pytestmark = pytest.mark.parametrize("server", ["plain", "drafts"], indirect=True)
only_vllm = pytest.mark.skipif(live_server.NAME != "vllm", reason="only vLLM has this")

ADA = "Ada is 36 years old. Give her name and her age as JSON."
STORY = "Tell me a very long story."
# Its first masks are cheap. Then it is so ambiguous that every token leads to a state of its own.
TOO_COSTLY = 'root ::= "1 1 1 1 1" x\nx ::= x x | ' + " | ".join(
    f'"{letter}" x "{letter}" | "{letter}"' for letter in string.ascii_lowercase
)


class Person(pydantic.BaseModel, extra="forbid"):
    name: str
    age: int


class Story(pydantic.BaseModel, extra="forbid"):
    sentences: list[str] = pydantic.Field(min_length=3)
    is_true: bool


class Weather(pydantic.BaseModel, extra="forbid"):
    """Tells the weather."""

    city: str = pydantic.Field(max_length=8)


def formatted(schema):
    schema = schema if isinstance(schema, dict) else schema.model_json_schema()
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}}


def tool(model, *, strict):
    function = {"name": model.__name__, "description": "A tool.", "parameters": model.model_json_schema()}
    return {"type": "function", "function": function | {"strict": strict}}


def assert_still_serves(server):
    assert server.ask("Count.", **server.constraint("regex", "12")).message.content == "12"


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.kind)
def test_each_notation(server, task):
    kind = "regex" if task.kind == "regex" else "grammar"
    options = formatted(task.source) if task.kind == "json_schema" else server.constraint(kind, task.source)
    choice = server.ask(task.question, max_tokens=80, **options)
    assert task.judge(choice.message.content)
    assert choice.finish_reason == "stop"


def test_json_object(server):
    choice = server.ask(ADA, max_tokens=20, response_format={"type": "json_object"})
    assert isinstance(json.loads(choice.message.content), dict)


@only_vllm
def test_choice(server):
    options = server.constraint("choice", ["a.b", "(c"])
    assert server.ask("Choose.", **options).message.content in ("a.b", "(c")


def test_structural_tag(server):
    content = {"type": "json_schema", "json_schema": Person.model_json_schema()}
    tag = {
        "type": "structural_tag",
        "format": {"type": "tag", "begin": "<p>", "content": content, "end": "</p>"},
    }
    text = server.ask(ADA, response_format=tag).message.content
    Person.model_validate_json(re.fullmatch("(?s)<p>(.*)</p>", text)[1])


def test_parse_helper(server):
    completion = server.client.chat.completions.parse(**server.arguments(ADA, response_format=Person))
    message = completion.choices[0].message
    assert message.parsed == Person(name="Ada", age=36)
    assert (" " not in message.content) == server.has_drafts, "only that profile asks for compact whitespace"


def test_parse_helper_of_the_responses_route(server):
    response = server.client.responses.parse(
        model=live_server.MODEL,
        input=ADA,
        text_format=Person,
        temperature=0,
        max_output_tokens=48,
        extra_body={"chat_template_kwargs": {"enable_thinking": False}},
    )
    assert response.output_parsed == Person(name="Ada", age=36)


def test_a_request_without_max_tokens(server):
    choice = server.ask("Count.", max_tokens=openai.NOT_GIVEN, **server.constraint("regex", "[0-9]{2}"))
    assert (choice.message.content.isdigit(), choice.finish_reason) == (True, "stop")


@pytest.mark.filterwarnings("ignore::maskwright.BudgetWarning")
def test_from_openai_takes_a_steered_answer_without_resuming(server):
    grammar = mw.Grammar.regex("[a-z ]{30,}[.]")
    prompt = live_server.NO_THOUGHT + "Once upon a"
    result = server.model(max_resumes=0).generate(prompt, grammar, max_tokens=12)
    assert re.fullmatch("[a-z ]{30,}[.]", result.text)


def test_streaming_several_choices(server):
    texts, reasons = ["", ""], [None, None]
    # SGLang verifies drafts only greedily on a CPU, and vLLM takes no `n` when greedy.
    sampling = {"top_k": 1} if server.has_drafts else {}
    options = {"n": 2, "temperature": 0.8, "max_tokens": 20, "extra": sampling, **formatted(Story)}
    for chunk in server.create(STORY, stream=True, **options):
        for choice in chunk.choices:
            texts[choice.index] += choice.delta.content or ""
            reasons[choice.index] = choice.finish_reason or reasons[choice.index]
    assert [len(Story.model_validate_json(text).sentences) >= 3 for text in texts] == [True, True]
    assert reasons == ["length", "length"]


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("named", [True, False], ids=["named", "required"])
def test_a_call_is_forced(server, named, strict):
    choice = {"type": "function", "function": {"name": "Weather"}} if named else "required"
    tools = [tool(Person, strict=strict), tool(Weather, strict=strict)]
    calls = server.ask("Is it warm in Oslo?", tools=tools, tool_choice=choice).message.tool_calls
    assert calls
    for call in calls:
        model = {"Weather": Weather, "Person": Person}[call.function.name]
        assert model is Weather or not named
        arguments = json.loads(call.function.arguments)
        if strict:
            model.model_validate(arguments)


def test_parse_helper_for_tools(server):
    options = {
        "tools": [openai.pydantic_function_tool(Weather)],
        "tool_choice": "required",
        "max_tokens": 200,
    }
    arguments = server.arguments("Is it warm in Oslo?", parallel_tool_calls=False, **options)
    (choice,) = server.client.chat.completions.parse(**arguments).choices
    assert isinstance(choice.message.tool_calls[0].function.parsed_arguments, Weather)
    assert choice.finish_reason == "tool_calls"


def test_a_streamed_call_that_is_steered_says_so(server):
    options = {"tools": [tool(Story, strict=True)], "tool_choice": "required", "max_tokens": 44}
    choices = [each for chunk in server.create(STORY, stream=True, **options) for each in chunk.choices]
    calls = [call for choice in choices for call in choice.delta.tool_calls or () if call.index == 0]
    Story.model_validate_json("".join(call.function.arguments or "" for call in calls))
    assert choices[-1].finish_reason == "length"


def test_free_text_is_cut_off_as_usual(server):
    options = {"tools": [tool(Weather, strict=True)], "tool_choice": "auto"}
    short, longer = (server.create(STORY, max_tokens=count, **options) for count in (5, 9))
    assert (short.choices[0].finish_reason, short.usage.completion_tokens) == ("length", 5)
    assert longer.choices[0].message.content.startswith(short.choices[0].message.content)
    ended = server.ask(STORY, max_tokens=5, logit_bias={2: 100}, **options)
    assert ended.finish_reason == "stop"


@pytest.mark.parametrize("choice", ["auto", "none"])
def test_tools_beside_a_response_format(server, choice):
    # XGrammar lacks multipleOf, for which vLLM would leave the tools out.
    schema = {"type": "integer", "multipleOf": 7, "minimum": 1, "maximum": 99}
    message = server.ask(
        ADA, tools=[tool(Weather, strict=True)], tool_choice=choice, **formatted(schema)
    ).message
    if message.tool_calls:
        Weather.model_validate_json(message.tool_calls[0].function.arguments)
    else:
        jsonschema.validate(json.loads(message.content), schema)


def test_a_steered_answer_is_valid_and_says_so(server):
    completion = server.create(STORY, max_tokens=20, **formatted(Story))
    Story.model_validate_json(completion.choices[0].message.content)
    assert completion.choices[0].finish_reason == "length"
    assert completion.usage.completion_tokens <= 20


def test_an_answer_that_is_steered_to_an_early_end_says_so(server):
    options = server.constraint("regex", "1(2{30})?")
    options["extra"]["skip_special_tokens"] = False
    choice = server.ask("Count.", max_tokens=10, **options)
    assert (choice.message.content, choice.finish_reason) == ("1", "length")


def test_a_budget_that_holds_no_answer_is_refused(server):
    with pytest.raises(openai.BadRequestError, match=r"9 are enough.*MASKWRIGHT_BUDGET"):
        server.ask("Count.", max_tokens=8, **server.constraint("regex", "[0-9]{9}"))


def test_a_thought_is_free_and_counts_against_the_budget(server):
    extra = (
        {"thinking_token_budget": 8} if server.name == "vllm" else {"custom_params": {"thinking_budget": 8}}
    )
    extra["skip_special_tokens"] = False  # The markers are control tokens here.
    options = {"thinking": True, "extra": extra, "max_tokens": 34, "logit_bias": {2: -100}}
    choice = server.ask(STORY, **options, **formatted(Story))
    fields = choice.message.model_extra
    assert fields.get("reasoning") or fields.get("reasoning_content")
    Story.model_validate_json(choice.message.content)
    assert choice.finish_reason == "length"


def test_a_limit_in_mid_text_fails_that_request_alone(server):
    with ThreadPoolExecutor() as pool:
        neighbour = pool.submit(server.ask, ADA, **formatted(Person))
        with pytest.raises(openai.InternalServerError):
            server.ask(
                "Repeat: 1 1 1 1 1 1 1 1 1 1 1", max_tokens=200, **server.constraint("grammar", TOO_COSTLY)
            )
        Person.model_validate_json(neighbour.result().message.content)
    assert "MASKWRIGHT_LIMIT_STEP_WORK" in server.log.read_text()


@pytest.mark.parametrize("sampling", [{}, {"temperature": 1, "top_p": 0.5}], ids=["greedy", "top_p"])
def test_the_grammar_wins_over_min_tokens(server, sampling):
    if sampling and server.has_drafts and server.name == "sglang":
        pytest.skip("SGLang verifies drafts only greedily on a CPU")
    options = server.constraint("regex", "7")
    options["extra"]["min_tokens"] = 5
    assert server.ask("Count.", **options, **sampling).message.content == "7"


@pytest.mark.parametrize(
    "extra",
    [{"ignore_eos": True}, {"allowed_token_ids": [100]}, {"stop_token_ids": [100]}, {"logprobs": True}],
    ids=lambda extra: next(iter(extra)),
)
def test_other_options_give_a_valid_answer_or_an_error(server, extra):
    options = server.constraint("regex", "12")
    options["extra"] |= extra
    try:
        assert server.ask("Count.", max_tokens=5, **options).message.content == "12"
    except openai.APIStatusError:
        assert "allowed_token_ids" in extra
    assert_still_serves(server)


def test_sixteen_schemas_at_once_among_bad_ones_with_preemption(server):
    def schema(index):
        properties = {f"story{index}": {"type": "string", "minLength": 90}, "n": {"const": index}}
        return {"type": "object", "properties": properties, "required": list(properties)}

    bad = [
        formatted({"$ref": "#/nowhere"}),
        server.constraint("regex", "(a"),
        server.constraint("grammar", "root ::= b"),
        formatted({"type": "integer", "minimum": 2, "maximum": 1}),
    ]
    before = preemptions(server)
    with ThreadPoolExecutor(32) as pool:
        good = [
            pool.submit(server.ask, STORY, max_tokens=40, **formatted(schema(index))) for index in range(16)
        ]
        refused = [pool.submit(server.ask, STORY, **options) for options in bad]
        for index, future in enumerate(good):
            jsonschema.validate(json.loads(future.result().message.content), schema(index))
        assert [type(future.exception()) for future in refused] == [openai.BadRequestError] * len(bad)
    assert preemptions(server) > before


def preemptions(server):
    if server.name == "sglang":
        return server.log.read_text().count("Retract requests")
    with urllib.request.urlopen(f"{server.url}/metrics") as response:
        return float(re.search(r"(?m)^vllm:num_preemptions_total\S* (\S+)", response.read().decode())[1])


def test_a_cancelled_request_leaves_the_server_serving(server):
    with server.create(STORY, stream=True, max_tokens=200, **formatted(Story)) as stream:
        next(chunk for chunk in stream if chunk.choices[0].delta.content)
    assert_still_serves(server)


@only_vllm
@pytest.mark.parametrize(
    "extra", [{"structured_outputs": {"regex": "1"}}, {"vllm_xargs": {"maskwright_regex": "1"}}]
)
def test_beam_search_is_refused(server, extra):
    with pytest.raises(openai.BadRequestError, match="would drop"):
        server.ask("Count.", extra=extra | {"use_beam_search": True})


@only_vllm
class TestLogitsProcessor:
    @staticmethod
    def ask(server, question, max_tokens=48, **arguments):
        extra = {"vllm_xargs": {f"maskwright_{name}": value for name, value in arguments.items()}}
        return server.ask(question, max_tokens=max_tokens, extra=extra)

    def test_each_notation_in_one_batch_with_a_plain_request(self, server):
        def ask(task):
            source = json.dumps(task.source) if task.kind == "json_schema" else task.source
            return self.ask(server, task.question, 80, **{task.kind: source})

        with ThreadPoolExecutor() as pool:
            plain = pool.submit(server.ask, STORY, max_tokens=8)
            for task, choice in zip(TASKS, pool.map(ask, TASKS), strict=True):
                assert task.judge(choice.message.content)
                assert choice.finish_reason == "stop"
            assert plain.result().message.content[0].isalpha()

    def test_a_steered_answer_says_so(self, server):
        schema = json.dumps(Story.model_json_schema())
        choice = self.ask(server, STORY, 20, json_schema=schema, whitespace="compact", extra_keys=False)
        Story.model_validate_json(choice.message.content)
        assert choice.finish_reason == "length"

    def test_a_limit_in_mid_text_is_an_error(self, server):
        with pytest.raises(openai.InternalServerError):
            self.ask(server, "Count.", 200, gbnf=TOO_COSTLY)
        assert_still_serves(server)

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ({"regex": "(a"}, r"\^"),
            ({"gbnf": "root ::= <|no_such_token|>"}, "no_such_token"),
            ({"regex": "[0-9]{60}"}, "max_tokens"),
            ({"regex": 5}, "must be a string"),
            ({"json": "{}"}, "no argument"),
            ({"regex": "a", "lark": 'start: "a"'}, "exactly one"),
            ({"regex": "a", "whitespace": "compact"}, "only a JSON Schema"),
        ],
    )
    def test_a_bad_request_is_refused(self, server, arguments, message):
        with pytest.raises(openai.BadRequestError, match=message):
            self.ask(server, "Count.", **arguments)
