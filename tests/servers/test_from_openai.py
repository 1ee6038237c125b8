"""`Model.from_openai` against a live server that runs SmolLM2-135M-Instruct: llama-server, SGLang or vLLM.

MASKWRIGHT_TEST_URL=http://127.0.0.1:8080/v1 pytest tests/servers/test_from_openai.py
"""

import os
import re

import pytest

import maskwright as mw
from support.tasks import SCHEMA, TASKS

URL = os.environ.get("MASKWRIGHT_TEST_URL")

pytestmark = [
    pytest.mark.skipif(not URL, reason="MASKWRIGHT_TEST_URL names no live server"),
    pytest.mark.filterwarnings("ignore::maskwright.BudgetWarning"),
]


@pytest.fixture
def connect(smollm2_tokenizer):
    import openai

    name = openai.OpenAI(base_url=URL, api_key="none").models.list().data[0].id
    return lambda **options: mw.Model.from_openai(URL, name, smollm2_tokenizer, **options)


@pytest.mark.parametrize("send_constraint", [True, False])
@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.kind)
def test_every_notation(connect, task, send_constraint):
    model = connect(send_constraint=send_constraint)
    assert task.judge(model.generate(task.messages, task.grammar, max_tokens=32).text)


def test_the_chat_route_with_sampling_options(connect):
    options = {
        "top_k": 5,
        "min_p": 0.1,
        "repetition_penalty": 1.1,
        "chat_variables": {"enable_thinking": False},
    }
    result = connect(route="chat").generate(TASKS[0].messages, SCHEMA, max_tokens=32, **options)
    assert TASKS[0].judge(result.text)


@pytest.mark.parametrize("send_constraint", [True, False])
def test_characters_beyond_the_vocabulary(connect, send_constraint):
    pattern = "(日本語|🦀é){2}"
    result = connect(send_constraint=send_constraint).generate("Write: ", mw.Grammar.regex(pattern))
    assert re.fullmatch(pattern, result.text)


def test_escapes_need_no_resumption(connect):
    options = ['"bye', "a\\b\nface"]
    assert connect(max_resumes=0).generate("Say: ", mw.select(options)).text in options


def test_a_control_token_that_the_grammar_names(connect):
    grammar = mw.special("<|im_start|>") + mw.select(["user", "assistant"]) | "none"
    result = connect().generate("1, 2, 3", mw.Grammar.regex(", 4") + grammar)
    assert result.text.removeprefix(", 4") in ("user", "assistant", "none")


def test_many_prompts(connect):
    results = connect().generate_many(["1, 2, 3,", "5, 6, 7,"], mw.Grammar.regex(r" \d"))
    assert [result.text for result in results] == [" 4", " 8"]
