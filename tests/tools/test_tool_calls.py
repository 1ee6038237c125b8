"""`tool_calls` and `parse_tool_calls`. Each format is checked against what its maker writes."""

import json
import pickle
import random

import jsonschema
import numpy as np
import pytest
from transformers.utils.chat_template_utils import render_jinja_template

import maskwright as mw
from support import assets
from support.composition_oracle import BYTES, allowed, fed, vocabulary_of


def tool(name, definition):
    """Each of these has its own `$defs/value`."""
    parameters = {
        "type": "object",
        "properties": {"value": {"$ref": "#/$defs/value", "description": "The value."}},
        "required": ["value"],
        "additionalProperties": False,
        "$defs": {"value": definition},
    }
    return {
        "type": "function",
        "function": {"name": name, "description": "A tool.", "parameters": parameters},
    }


TOOLS = [tool("say", {"type": "string"}), tool("say_number", {"type": "integer"})]
SAY = mw.ToolCall("say", {"value": 'naïve "}" ]'})
COUNT = mw.ToolCall("say_number", {"value": -12})
FORMATS = ["hermes", "llama3", "mistral", "mistral-v11", "harmony"]
USER = {"role": "user", "content": "Go."}


def message(calls, **fields):
    functions = [{"name": call.name, "arguments": call.arguments} for call in calls]
    written = [{"type": "function", "id": "a1b2c3d4e", "function": function} for function in functions]
    return {"role": "assistant", "content": "", **({"tool_calls": written} if calls else {}), **fields}


def without_ids(reply):
    return [mw.ToolCall(call.name, call.arguments) for call in reply.calls]


@pytest.mark.parametrize(
    ("format", "template", "header", "most"),
    [
        ("hermes", "NousResearch-Hermes-2-Pro-Llama-3-8B-tool_use", "<|im_start|>assistant\n", 2),
        ("hermes", "NousResearch-Hermes-3-Llama-3.1-8B-tool_use", "<|im_start|>assistant\n", 2),
        ("hermes", "Qwen-Qwen2.5-7B-Instruct", "<|im_start|>assistant\n", 2),
        ("hermes", "Qwen-Qwen3-0.6B", "</think>\n\n", 2),
        ("llama3", "meta-llama-Llama-3.1-8B-Instruct", "assistant<|end_header_id|>\n\n", 1),
        ("llama3", "meta-llama-Llama-3.3-70B-Instruct", "assistant<|end_header_id|>\n\n", 1),
        ("mistral", "mistralai-Mistral-Nemo-Instruct-2407", "[/INST]", 2),
        ("mistral-v11", "Mistral-Small-3.2-24B-Instruct-2506", "[/INST]", 2),
        ("mistral-v11", "mistralai-Ministral-3-14B-Reasoning-2512", "[/INST]", 2),
        ("harmony", "openai-gpt-oss-120b", "<|start|>assistant", 1),
    ],
)
def test_the_makers_chat_template_writes_texts_of_the_grammar(
    format, template, header, most, llama_cpp_source
):
    source = (llama_cpp_source / "models" / "templates" / f"{template}.jinja").read_text()

    def reply(assistant):
        (rendered,), _ = render_jinja_template(
            [[USER, assistant]], chat_template=source, tools=TOOLS, bos_token="", eos_token="</s>"
        )
        return rendered.rpartition(header)[2].removesuffix("\n")

    for choice in ("auto", "required"):
        grammar = mw.tool_calls(TOOLS, format=format, tool_choice=choice)
        for calls in ([SAY], [COUNT, SAY][:most]):
            assert without_ids(mw.parse_tool_calls(grammar, reply(message(calls)))) == calls
    answered = mw.parse_tool_calls(mw.tool_calls(TOOLS, format=format), reply(message([], content="Hello.")))
    assert answered == mw.ToolReply([], "Hello.")


@pytest.mark.parametrize(
    ("file", "call_id"),
    [
        ("mistral_instruct_tokenizer_240216.model.v2", None),
        ("mistral_instruct_tokenizer_240323.model.v3", "a1b2c3d4e"),
        ("mistral_instruct_tokenizer_241114.model.v7", "a1b2c3d4e"),
        ("tekken_240911.json", "a1b2c3d4e"),
    ],
)
def test_mistrals_encoder_writes_tokens_of_the_grammar(file, call_id):
    from mistral_common.protocol.instruct.messages import AssistantMessage
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    path = assets.mistral_file(file)
    written = message([SAY, COUNT], content=None)
    for call in written["tool_calls"]:
        call["function"]["arguments"] = json.dumps(call["function"]["arguments"])
    encoder = MistralTokenizer.from_file(path).instruct_tokenizer
    tokens = encoder.encode_assistant_message(AssistantMessage(**written), False)

    reply = mw.parse_tool_calls(mw.tool_calls(TOOLS, format="mistral"), tokens, mw.Vocabulary.from_file(path))
    assert reply.calls == [mw.ToolCall(call.name, call.arguments, call_id) for call in (SAY, COUNT)]


def test_llamas_encoder_writes_tokens_of_the_grammar(llama3):
    from llama_models.datatypes import RawMessage, StopReason, ToolCall, ToolPromptFormat
    from llama_models.llama3.chat_format import ChatFormat
    from llama_models.llama3.tokenizer import Tokenizer

    calls = [ToolCall(call_id="", tool_name=call.name, arguments=call.arguments) for call in (SAY, COUNT)]
    written = RawMessage(role="assistant", content="", tool_calls=calls, stop_reason=StopReason.end_of_turn)
    tokens, _ = ChatFormat(Tokenizer.get_instance()).encode_message(written, ToolPromptFormat.json)
    after_header = tokens[4:]

    grammar = mw.tool_calls(TOOLS, format="llama3")
    python_tag = Tokenizer.get_instance().special_tokens["<|python_tag|>"]
    for output in (after_header, [python_tag, *after_header]):
        assert mw.parse_tool_calls(grammar, output, llama3) == mw.ToolReply([SAY, COUNT])


def test_harmonys_encoder_writes_tokens_of_the_grammar(harmony):
    from openai_harmony import Conversation, Message, RenderConversationConfig, Role

    encoding, vocabulary = harmony

    def say(channel, text):
        return Message.from_role_and_content(Role.ASSISTANT, text).with_channel(channel)

    def parsed(*messages):
        config = RenderConversationConfig(auto_drop_analysis=False)
        tokens = encoding.render_conversation_for_training(Conversation.from_messages(messages), config)
        # The prompt holds the first two, "<|start|>assistant".
        matcher = fed(grammar, tokens[2:-1], vocabulary)
        assert allowed(matcher, vocabulary) & set(vocabulary.eos) == {tokens[-1]}
        return mw.parse_tool_calls(grammar, tokens[2:], vocabulary)

    grammar = mw.tool_calls(TOOLS, format="harmony")
    call = say("commentary", json.dumps(SAY.arguments)).with_recipient("functions.say")
    assert parsed(call) == mw.ToolReply([SAY])
    call = call.with_content_type("<|constrain|>json")
    reply = parsed(say("analysis", "Hm."), say("commentary", "Wait."), call)
    assert reply == mw.ToolReply([SAY], "Wait.", "Hm.")
    assert parsed(say("analysis", "Hm."), say("final", "No.")) == mw.ToolReply([], "No.", "Hm.")


CONTROLS = vocabulary_of(
    controls=[
        *("<tool_call>", "</tool_call>", "<|python_tag|>", "[TOOL_CALLS]", "[ARGS]", "[CALL_ID]"),
        *("<|channel|>", "<|message|>", "<|constrain|>", "<|start|>", "<|end|>"),
    ],
    eos=["<|call|>", "<|return|>"],
)


@pytest.mark.parametrize("vocabulary", [BYTES, CONTROLS], ids=["text", "controls"])
@pytest.mark.parametrize("format", FORMATS)
def test_any_sampler_writes_valid_calls_within_its_budget(format, vocabulary):
    grammar = pickle.loads(pickle.dumps(mw.tool_calls(TOOLS, format=format, tool_choice="required")))
    schemas = {each["function"]["name"]: each["function"]["parameters"] for each in TOOLS}
    rng = random.Random(0)
    for _ in range(8):
        matcher, tokens = mw.Matcher(grammar, vocabulary, max_tokens=200), []
        while not matcher.finished:
            tokens.append(rng.choice(sorted(allowed(matcher, vocabulary))))
            assert matcher.accept(tokens[-1])
        reply = mw.parse_tool_calls(grammar, np.array(tokens + vocabulary.eos), vocabulary)
        assert reply.calls
        assert reply == mw.parse_tool_calls(grammar, matcher)
        for call in reply.calls:
            jsonschema.validate(call.arguments, schemas[call.name])


def hermes(name, value):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': {'value': value}})}\n</tool_call>"


REPLIES = {
    "prose": "Hello.",
    "json": "[true]",
    "say": hermes("say", "</tool_call>"),
    "number": hermes("say_number", 1),
    "two": hermes("say", "a") + "\n" + hermes("say", "b"),
    "prose and say": "Wait.\n" + hermes("say", "a"),
    "the other's $defs": hermes("say", 1),
    "unknown tool": hermes("shout", "a"),
    "broken": "Wait. <tool_call>now",
}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"prose", "json", "say", "number", "two", "prose and say"}),
        ({"parallel": False}, {"prose", "json", "say", "number", "prose and say"}),
        ({"tool_choice": "required"}, {"say", "number", "two"}),
        ({"tool_choice": "none"}, {"prose", "json"}),
        ({"tool_choice": "say"}, {"say"}),
        ({"tool_choice": {"type": "function", "function": {"name": "say_number"}}}, {"number"}),
        ({"answer": {"type": "array"}}, {"json", "say", "number", "two"}),
        ({"answer": mw.select(["Hello."]), "tool_choice": "none"}, {"prose"}),
    ],
)
def test_options_choose_the_replies(options, expected):
    grammar = mw.tool_calls(TOOLS, format="hermes", **options)
    assert {name for name, text in REPLIES.items() if grammar.matches(text)} == expected
    assert grammar.warnings == []


def test_an_untagged_call_cannot_pass_for_prose():
    grammar = mw.tool_calls(TOOLS, format="llama3")
    assert not grammar.matches('{"name": "say", "parameters": {"value": 1}}')
    assert not grammar.matches('\n{"name":"shout"}')
    assert grammar.matches('A person is {"name": "Ada"}.')


def test_calls_may_follow_reasoning():
    grammar = mw.reasoning("\n\n" + mw.tool_calls(TOOLS, format="hermes"), max_tokens=100)
    text = f"<think>{hermes('say', 'a')}?</think>\n\nWait.\n{hermes('say_number', -12)}<|im_end|>"
    assert mw.parse_tool_calls(grammar, text) == mw.ToolReply([COUNT], "Wait.")


def test_a_format_of_ones_own():
    format = mw.ToolFormat(call="<function={name}>{arguments}</function>", separator=" ", answer="A: {text}")
    grammar = mw.tool_calls([*TOOLS, {"name": "stop"}], format=format)
    reply = mw.parse_tool_calls(
        grammar, '<function=say_number>{"value": -12}</function> <function=stop>{}</function>'
    )
    assert reply.calls == [COUNT, mw.ToolCall("stop", {})]
    assert mw.parse_tool_calls(grammar, "A: no").content == "no"
    assert not grammar.matches('<function=stop>{"now": true}</function>')


def test_a_strict_tool_takes_no_other_arguments():
    for strict in (False, True):
        function = {"name": "f", "parameters": {"properties": {"a": {}}}, "strict": strict}
        grammar = mw.tool_calls([function], format="mistral-v11")
        assert grammar.matches('[TOOL_CALLS]f[ARGS]{"b": 1}') != strict
        assert not grammar.matches("[TOOL_CALLS]f[ARGS]1")


def test_one_of_many_tools_is_read_back():
    tools = [tool(f"tool_{number}", {"const": number}) for number in range(200)]
    grammar = mw.tool_calls(tools, format="hermes")
    assert mw.parse_tool_calls(grammar, hermes("tool_17", 17)).calls == [
        mw.ToolCall("tool_17", {"value": 17})
    ]
    assert not grammar.matches(hermes("tool_17", 170))


@pytest.mark.parametrize(
    ("tools", "options", "words"),
    [
        (TOOLS, {"format": "qwen"}, "one of hermes, llama3"),
        (TOOLS, {"tool_choice": "any"}, "tool_choice must be"),
        ([], {"tool_choice": "required"}, "at least one tool"),
        (TOOLS + TOOLS, {}, r"tools\[2\] has the name 'say'"),
        ([{"type": "web_search"}], {}, "web_search"),
        ([{"name": 'a"b'}], {}, "without quotes"),
        ([{"name": "f", "params": {}}], {}, "not under .'params'."),
        ([{"name": "f", "parameters": {"$ref": "#/$defs/value"}}, *TOOLS], {}, "the tool 'f'.*\\$defs/value"),
    ],
)
def test_a_wrong_tool_is_named(tools, options, words):
    with pytest.raises(mw.GrammarError, match=words):
        mw.tool_calls(tools, **{"format": "hermes", **options})


def test_a_format_needs_its_holes():
    with pytest.raises(mw.GrammarError, match=r"call must have \{name\} and then \{arguments\}"):
        mw.ToolFormat(call="{arguments} to {name}")


def test_an_output_that_is_cut_short_or_wrong_is_not_parsed():
    grammar = mw.tool_calls(TOOLS, format="hermes")
    cut = hermes("say", "a")[:-5]
    for output, words in [(cut, "cut short"), (cut.encode(), "in the middle"), (b"<tool_call>!", "index 11")]:
        with pytest.raises(mw.GrammarError, match=words):
            mw.parse_tool_calls(grammar, output, BYTES)


def test_a_list_far_past_the_limits_is_refused_before_its_end_is_read():
    tools = [{"name": f"t{n}", "parameters": {}} for n in range(30_000)]
    with pytest.raises(mw.LimitError, match="compile_work"):
        mw.tool_calls([*tools, {"name": "last", "misspelt": {}}], format="hermes")
