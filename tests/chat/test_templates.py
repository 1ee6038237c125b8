"""Real chat templates, against the rendering of transformers."""

import itertools

import pytest

import maskwright as mw
from maskwright._chat.tokenizer import BEGIN_OF_TEXT

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "add",
            "description": "Adds.",
            "parameters": {"type": "object", "properties": {"a": {"type": "integer", "description": "A."}}},
        },
    }
]
CALL = {"id": "abc123def", "type": "function", "function": {"name": "add", "arguments": {"a": 1}}}
ASKING = {"role": "user", "content": "Question"}
CALLING = {"role": "assistant", "content": "", "tool_calls": [CALL]}
RESULT = {"role": "tool", "tool_call_id": "abc123def", "name": "add", "content": "Result"}
CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}


def parts(role, *texts):
    return {"role": role, "content": [{"type": "text", "text": text} for text in texts]}


# Each has its messages, its variables, and the words that a rendering must have to count as right.
CASES = {
    "turns": ([ASKING, {"role": "assistant", "content": "Reply"}, ASKING], {}, ["Question"]),
    "parts": ([parts("user", "First", "Second")], {}, ["First", "Second"]),
    "parts in each role": (
        [
            parts("system", "Rules"),
            parts("user", "First"),
            parts("assistant", "Reply"),
            parts("user", "Second"),
        ],
        {},
        ["Rules", "First", "Reply", "Second"],
    ),
    "continued": ([ASKING, {"role": "assistant", "content": "Well, "}], CONTINUE, ["Well,"]),
    "continued parts": ([ASKING, parts("assistant", "Well")], CONTINUE, ["Well"]),
    "a dict as a result": ([ASKING, CALLING, RESULT | {"content": {"sum": "é"}}], {"tools": TOOLS}, []),
    **{
        name: ([ASKING, CALLING | {name: "Thought"}, RESULT], {"tools": TOOLS}, [])
        for name in ("reasoning", "reasoning_content", "thinking")
    },
}


def test_templates_render_as_in_transformers(skip_if_missing, llama_cpp_source):
    with skip_if_missing():
        from transformers.utils.chat_template_utils import render_jinja_template

    compared = dict.fromkeys(CASES, 0)
    for path, case in itertools.product(sorted(llama_cpp_source.glob("models/templates/*.jinja")), CASES):
        source, (messages, variables, words) = path.read_text(encoding="utf-8"), CASES[case]
        variables = {"bos_token": "", "eos_token": "</s>", "add_generation_prompt": True, **variables}
        try:
            ((expected,), _) = render_jinja_template([messages], chat_template=source, **variables)
        except Exception:
            continue
        rendered, place = mw.chat.render(messages, source, **variables), (path.name, case)
        if all(word in expected for word in words) and "'text': '" not in expected:
            compared[case] += 1
            assert rendered == expected or expected.removesuffix(rendered) in BEGIN_OF_TEXT, place
        else:
            # transformers loses the parts, or prints them as Python does.
            assert "'text': '" not in rendered, place
            assert all(word in rendered for word in words[-1:]), place
    assert min(compared.values()) >= 10
    assert compared["turns"] > 50


@pytest.mark.parametrize("message", [parts("user", "Question"), ASKING], ids=["parts", "text"])
@pytest.mark.parametrize(
    "source",
    [
        "{% for part in messages[0].content if part.type == 'text' %}{{ part.text }}{% endfor %}",
        "{{ messages[0].content }}",
        "{{ '' + messages[0].content }}",
    ],
)
def test_a_template_gets_the_form_that_it_reads(source, message):
    assert mw.chat.render([message], source) == "Question"


def test_a_dict_as_a_result_where_only_text_will_do():
    messages = [RESULT | {"content": {"sum": 1}}]
    assert mw.chat.render(messages, "{{ '>' + messages[0].content }}") == '>{"sum": 1}'
    assert '\n{"sum": 1}<|im_end|>' in mw.chat.render(messages, "chatml")


@pytest.mark.parametrize("arguments", [{"a": 1}, '{"a": 1}'])
@pytest.mark.parametrize(
    "written", ["'' + {}", "dict(**{}) | tojson", "messages[0].reasoning_content + '{{\"a\": 1}}'"]
)
def test_a_call_takes_the_form_that_the_template_needs(arguments, written):
    calling = CALLING | {"tool_calls": [CALL | {"function": {"name": "add", "arguments": arguments}}]}
    source = "{{ " + written.format("messages[0].tool_calls[0].function.arguments") + " }}"
    assert mw.chat.render([calling], source) == '{"a": 1}'


def test_a_named_template_continues_a_message_too():
    messages = [ASKING, {"role": "assistant", "content": "Well, "}]
    assert mw.chat.render(messages, "chatml", continue_final_message=True).endswith("assistant\nWell, ")
    with pytest.raises(mw.PromptError, match="exclude each other"):
        mw.chat.render(messages, "chatml", continue_final_message=True, add_generation_prompt=True)
