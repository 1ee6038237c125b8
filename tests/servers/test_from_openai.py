"""`Model.from_openai` against a live server with its own engine, which runs SmolLM2-135M-Instruct.

scripts/test-server starts SGLang or vLLM. For another, such as llama-server, start it yourself:

    MASKWRIGHT_TEST_URL=http://127.0.0.1:8080/v1 pytest tests/servers/test_from_openai.py
"""

import re

import pytest

import maskwright as mw
from support.live_server import NO_THOUGHT
from support.tasks import SCHEMA, TASKS

pytestmark = [
    pytest.mark.parametrize("server", ["stock"], indirect=True),
    pytest.mark.filterwarnings("ignore::maskwright.BudgetWarning"),
]


@pytest.mark.parametrize("send_constraint", [True, False])
@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.kind)
def test_every_notation(server, task, send_constraint):
    model = server.model(send_constraint=send_constraint)
    assert task.judge(model.generate(task.messages, task.grammar, max_tokens=32).text)


def test_the_chat_route_with_sampling_options(server):
    options = {
        "top_k": 5,
        "min_p": 0.1,
        "repetition_penalty": 1.1,
        "chat_variables": {"enable_thinking": False},
    }
    result = server.model(route="chat").generate(TASKS[0].messages, SCHEMA, max_tokens=32, **options)
    assert TASKS[0].judge(result.text)


@pytest.mark.parametrize("send_constraint", [True, False])
def test_characters_beyond_the_vocabulary(server, send_constraint):
    pattern = "(日本語|🦀é){2}"
    result = server.model(send_constraint=send_constraint).generate(
        "Write: ", mw.Grammar.regex(pattern), max_tokens=32
    )
    assert re.fullmatch(pattern, result.text)


def test_escapes_need_no_resumption(server):
    options = ['"bye', "a\\b\nface"]
    result = server.model(max_resumes=0).generate(NO_THOUGHT + "Say: ", mw.select(options), max_tokens=32)
    assert result.text in options


def test_a_control_token_that_the_grammar_names(server):
    grammar = mw.special("<|im_start|>") + mw.select(["user", "assistant"]) | "none"
    result = server.model().generate("1, 2, 3", mw.Grammar.regex(", 4") + grammar, max_tokens=32)
    assert result.text.removeprefix(", 4") in ("user", "assistant", "none")


def test_many_prompts(server):
    results = server.model().generate_many(["1, 2, 3,", "5, 6, 7,"], mw.Grammar.regex(r" \d"), max_tokens=32)
    assert [result.text for result in results] == [" 4", " 8"]


def test_installing_maskwright_leaves_the_engine_alone(server):
    answer = {"type": "json_schema", "json_schema": {"name": "answer", "schema": SCHEMA}}
    choice = server.ask(TASKS[0].question, max_tokens=3, response_format=answer)
    # maskwright would refuse so small a budget.
    assert choice.finish_reason == "length"
