"""For GLM's tools, SGLang writes an EBNF grammar of the whole turn, and not a structural tag."""

import pytest

from support import live_server

pytestmark = [
    pytest.mark.parametrize("server", ["glm"], indirect=True),
    pytest.mark.skipif(live_server.NAME != "sglang", reason="only SGLang has this"),
]

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]


def test_free_text_is_cut_off_as_usual(server):
    short, longer = (server.ask("Tell a long story.", max_tokens=count, tools=TOOLS) for count in (5, 9))
    assert short.finish_reason == "length"
    assert longer.message.content.startswith(short.message.content)


def test_free_text_that_ends_by_itself_is_not_called_steered(server):
    eos = str(server.tokenizer.eos_token_id)
    assert server.ask("Hi.", max_tokens=5, tools=TOOLS, logit_bias={eos: 100}).finish_reason == "stop"
