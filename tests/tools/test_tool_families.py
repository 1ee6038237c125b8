"""Every named format: whatever a sampler writes reads back as valid calls, whole and as a stream."""

import dataclasses
import json
import lzma
import pickle
import random
import re

import jsonschema
import pytest

import maskwright as mw
from maskwright._tools.families import FORMATS
from support import styles, walks
from support.composition_oracle import BYTES, vocabulary_of

SCHEMAS = {
    "note": {
        "properties": {
            "text": {"type": "string", "maxLength": 6},
            # In a bare spelling, "1" can only be the string here, and "7" may be either.
            "rank": {"anyOf": [{"type": "integer", "minimum": 5}, {"enum": ["1", "7", "null"]}]},
            "tags": {"type": "array", "items": {"$ref": "#/$defs/tag"}, "uniqueItems": True, "maxItems": 2},
        },
        "required": ["text", "rank"],
        "additionalProperties": False,
        "$defs": {"tag": {"enum": ["a", "2", 2, True, {"item": 1}, [1], "", []]}},
    },
    "note_any": {"properties": {"a": {}}, "maxProperties": 2},
    "stop": {"properties": {}, "additionalProperties": False},
}
TOOLS = [{"name": name, "parameters": schema} for name, schema in SCHEMAS.items()]


def with_control_tokens(format):
    spellings = re.findall(
        r"""\]<\]minimax\[>\[|｜DSML｜|<\|[^<>\s]+>|<[\w/:｜▁]+\|?>|\[[A-Z_]+\]""", repr(format)
    )
    ends = [name for name in ("<|call|>", "<|return|>", "<|tool_response>", "<turn|>") if name in spellings]
    words = ['": ', '"}', "true", "null", "None", "\n\n", "é"]
    return vocabulary_of(
        *words, controls=[each for each in spellings if each not in ends], eos=["</s>", *ends]
    )


def sampler(vocabulary, rng):
    """It prefers what has a meaning in some spelling, so that strings look like other things."""
    telling = [*b"\"'\\{}[]()<>/,:= \n17a", *range(256, len(vocabulary))]

    def choose(options):
        preferred = sorted(set(telling).intersection(options.tolist()))
        return rng.choice(preferred if preferred and rng.random() < 0.9 else options.tolist())

    return choose


def streamed(reader, pieces):
    """The reply that the deltas add up to."""
    texts, calls = {"content": "", "thought": ""}, {}
    for delta in [*(delta for piece in pieces for delta in reader.feed(piece)), *reader.finish()]:
        target = texts if delta.index is None else calls.setdefault(delta.index, {})
        target[delta.kind] = target.get(delta.kind, "") + delta.text
    return mw.ToolReply(
        [mw.ToolCall(call["name"], json.loads(call["arguments"]), call.get("id")) for call in calls.values()],
        **texts,
    )


@pytest.mark.parametrize("name", FORMATS)
def test_walks_read_back_as_valid_calls(name):
    format, rng = mw.ToolFormat.named(name), random.Random(name)
    # Without a thought, the sampler spends its tokens on calls.
    thoughtless = dataclasses.replace(format, thought=(), in_thought=False)
    required = pickle.loads(pickle.dumps(mw.tool_calls(TOOLS, format=thoughtless, tool_choice="required")))
    for vocabulary in (BYTES, with_control_tokens(format)):
        for grammar in [required] * 3 + [mw.tool_calls(TOOLS, format=format)]:
            matcher = mw.Matcher(grammar, vocabulary, max_tokens=450 if grammar is required else 120)
            tokens = walks.walk(matcher, vocabulary, sampler(vocabulary, rng))
            reply = mw.parse_tool_calls(grammar, tokens, vocabulary)
            assert reply.calls or grammar is not required
            for call in reply.calls:
                jsonschema.validate(call.arguments, SCHEMAS[call.name])
            assert mw.parse_tool_calls(grammar, matcher) == reply
            assert streamed(mw.ToolReader(grammar, vocabulary), ([token] for token in tokens)) == reply


def spelled_out(part, arguments, thought):
    """A text of one of XGrammar's formats: with the thought, and with two calls where it takes several."""

    def inner(format):
        return spelled_out(format, arguments, thought)

    match part:
        case {"type": "const_string"}:
            return part["value"]
        case {"type": "regex"}:
            return "0"
        case {"type": "any_text"}:
            return thought.pop() if thought else ""
        case {"type": "json_schema"}:
            return styles.write(part["style"], arguments)
        case {"type": "tag"}:
            return part["begin"] + inner(part["content"]) + part["end"]
        case {"type": "sequence"}:
            return "".join(map(inner, part["elements"]))
    first = part["tags"][0]
    is_one = (
        part["stop_after_first"]
        or first["content"]["type"] == "tags_with_separator"
        or first["end"] == "<|call|>"
    )
    return part.get("separator", "").join([inner(first)] * (1 if is_one else 2))


def test_each_family_of_xgrammar_has_a_format_that_reads_its_tags_texts(skip_if_missing):
    with skip_if_missing():
        from xgrammar import Grammar, builtin_structural_tag, testing

    arguments = {"city": "Tromsø", "days": [3, 4]}
    properties = {"city": {"type": "string"}, "days": {"type": "array", "items": {"type": "integer"}}}
    tools = [
        {
            "type": "function",
            "function": {"name": "plan", "parameters": {"type": "object", "properties": properties}},
        }
    ]
    families = list(builtin_structural_tag._structural_tag_registry)
    assert len(families) >= 19
    for family in families:
        grammar = mw.tool_calls(tools, format=family, tool_choice="required")
        for thinks in {False, family not in ("llama", "harmony", "qwen_3_coder")}:
            tag = builtin_structural_tag.get_model_structural_tag(family, tools, "required", reasoning=thinks)
            text = spelled_out(tag.model_dump()["format"], arguments, ["Hm."] * thinks)
            if family == "mimo":  # It has Qwen's style without the line breaks.
                text = text.replace("\n", "")
            assert testing._is_grammar_accept_string(Grammar.from_structural_tag(tag), text), (family, text)
            assert grammar.matches(text), (family, text)
            reply = mw.parse_tool_calls(grammar, text)
            assert [(call.name, call.arguments) for call in reply.calls] == [
                ("plan", arguments)
            ] * text.count("plan")
            assert reply.thought == "Hm." * thinks


def test_calls_from_the_shared_cases_read_back_as_their_tasks_answers(shared):
    def cases(name):
        with lzma.open(shared / f"{name}.jsonl.xz", "rt") as lines:
            return [json.loads(line) for line in lines]

    tasks = {task["id"]: task for task in cases("tool-tasks")}
    for case in cases("tool-tags"):
        family, _, name = case["id"].split("/")
        task = tasks[name]
        schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in task["tools"]}
        grammar = mw.tool_calls(task["tools"], format=family)
        # Llama's tag allows words before a call, and the format does not.
        for text in (text for text in case["accept"] if family != "llama" or text.startswith("{")):
            calls = mw.parse_tool_calls(grammar, text).calls
            assert {call.name for call in calls} == {name for answer in task["answers"] for name in answer}, (
                case["id"]
            )
            for call in calls:
                jsonschema.validate(call.arguments, schemas[call.name])


QWEN_CALL = "<tool_call>\n<function=write>\n%s</function>\n</tool_call>"


def qwen(**members):
    return QWEN_CALL % "".join(f"<parameter={key}>\n{text}\n</parameter>\n" for key, text in members.items())


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": "string"}, "12", "12"),
        ({"type": "string"}, "\n  two\n", "\n  two\n"),
        ({"type": "string"}, '1, "b": 2', '1, "b": 2'),
        ({"type": "integer"}, "12", 12),
        ({"type": ["string", "null"]}, "None", None),
        ({"type": ["string", "null"]}, "Nonesuch", "Nonesuch"),
        ({"anyOf": [{"type": "string"}, {"minimum": 100}]}, "12", "12"),
        ({}, '{"a": [true]}', {"a": [True]}),
        ({}, '{"a": [true}', '{"a": [true}'),
        ({}, "", ""),
    ],
)
def test_a_bare_value_has_the_type_that_its_schema_allows(schema, text, value):
    grammar = mw.tool_calls(
        [{"name": "write", "parameters": {"properties": {"a": schema}}}], format="qwen3-coder"
    )
    (call,) = mw.parse_tool_calls(grammar, qwen(a=text)).calls
    assert repr(call.arguments) == repr({"a": value})
    assert streamed(mw.ToolReader(grammar), qwen(a=text)).calls == [call]


def test_a_later_member_can_decide_the_type_of_an_earlier_one():
    options = [
        {"properties": {"a": {"type": kind}, "kind": {"const": kind}}} for kind in ("integer", "string")
    ]
    grammar = mw.tool_calls([{"name": "write", "parameters": {"anyOf": options}}], format="qwen3-coder")
    for kind, value in [("integer", 1), ("string", "1")]:
        assert mw.parse_tool_calls(grammar, qwen(a=1, kind=kind)).calls[0].arguments == {
            "a": value,
            "kind": kind,
        }


def test_llamas_encoder_writes_python_calls_of_the_grammar(llama3):
    from llama_models.datatypes import RawMessage, StopReason, ToolCall, ToolPromptFormat
    from llama_models.llama3.chat_format import ChatFormat
    from llama_models.llama3.tokenizer import Tokenizer

    arguments = {"text": "it's", "rank": 9, "tags": ["a", True]}
    call = ToolCall(call_id="", tool_name="note", arguments=arguments)
    message = RawMessage(role="assistant", content="", tool_calls=[call], stop_reason=StopReason.end_of_turn)
    tokens, _ = ChatFormat(Tokenizer.get_instance()).encode_message(message, ToolPromptFormat.python_list)
    reply = mw.parse_tool_calls(mw.tool_calls(TOOLS, format="llama-python"), tokens[4:], llama3)
    assert reply.calls == [mw.ToolCall("note", arguments)]


def test_pythons_own_literals_are_read_as_python_reads_them():
    value = {"k'\"": [None, -1.5e-07, "\0\x7f\t\\ é"], "": {}}
    grammar = mw.tool_calls(TOOLS, format="llama-python")
    text = f"[stop(), note_any(a={value!r}), stop()]"
    expected = [mw.ToolCall("stop", {}), mw.ToolCall("note_any", {"a": value}), mw.ToolCall("stop", {})]
    assert (
        mw.parse_tool_calls(grammar, text).calls == streamed(mw.ToolReader(grammar), text).calls == expected
    )


def test_kimis_id_is_all_that_its_template_wants_back():
    text = (
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.stop:4<|tool_call_argument_begin|>{}"
        "<|tool_call_end|><|tool_calls_section_end|>"
    )
    grammar = mw.tool_calls(TOOLS, format="kimi-k2")
    assert mw.parse_tool_calls(grammar, text).calls == [mw.ToolCall("stop", {}, "functions.stop:4")]
    assert streamed(mw.ToolReader(grammar), text).calls == [mw.ToolCall("stop", {}, "functions.stop:4")]


@pytest.mark.parametrize(
    ("in_thought", "expected"),
    [(None, {"whole", "rest", "none"}), (True, {"whole", "rest"}), (False, {"whole", "none"})],
)
def test_the_prompt_may_have_opened_the_thought(in_thought, expected):
    texts = {"whole": "<think>\nHm.\n</think>\n\nYes.", "rest": "Hm.\n</think>\n\nYes.", "none": "Yes."}
    grammar = mw.tool_calls(TOOLS, format="qwen3.5", in_thought=in_thought)
    assert {name for name, text in texts.items() if grammar.matches(text)} == expected
    for name in expected:
        reply = mw.ToolReply([], "Yes.", "" if name == "none" else "Hm.")
        assert (
            mw.parse_tool_calls(grammar, texts[name])
            == streamed(mw.ToolReader(grammar), texts[name])
            == reply
        )


def test_deltas_come_as_soon_as_they_are_certain():
    tool = {
        "name": "write",
        "parameters": {"properties": {"n": {"type": "integer"}, "text": {"type": "string"}}},
    }
    reader = mw.ToolReader(mw.tool_calls([tool], format="qwen3.5", in_thought=True))

    def deltas(piece):
        return [(delta.kind, delta.text) for delta in reader.feed(piece)]

    assert deltas("Let me\n</th") == [("thought", "Let me")]
    assert deltas("ink>\n\nAt once.\n\n<tool") == [("content", "At once.")]
    assert deltas("_call>\n<function=write>\n<parameter=n>\n1\n</parameter>\n<parameter=text>\n") == [
        ("name", "write"),
        ("arguments", '{"n": 1, "text": '),
    ]
    ((_, begun),) = deltas('A "long" text, ' * 5)
    assert begun.startswith('"' + 'A \\"long\\" text, ' * 4)
    with pytest.raises(mw.GrammarError, match="stops in the middle"):
        reader.finish()
    with pytest.raises(mw.GrammarError, match="leaves the grammar"):
        reader.feed("</parameter>?")


def test_a_stream_follows_a_composition():
    grammar = mw.reasoning("\n\n" + mw.tool_calls(TOOLS, format="hermes"), max_tokens=3)
    text = '<think>Let me see.</think>\n\nNow. <tool_call>{"name": "stop", "arguments": {}}</tool_call>'
    assert streamed(mw.ToolReader(grammar), text) == mw.ToolReply([mw.ToolCall("stop", {})], "Now.")


def test_a_stream_keeps_few_threads_however_long_it_is():
    reader = mw.ToolReader(mw.tool_calls(TOOLS, format="qwen3.5"))
    call = qwen(a="x\n" * 5).replace("write", "note_any")
    for piece in ["a <tool\n" * 100, "</think>", "b\n\n" * 100, *[call] * 20]:
        reader.feed(piece)
        assert sum(1 + len(thread.marks) for thread in reader._threads._threads) < 40


def test_a_format_of_the_last_release_still_opens():
    state = {"call": ("<f {name}>{arguments}",), "begin": ("",), "separator": (), "end": ("",)}
    format = object.__new__(mw.ToolFormat)
    vars(format).update(state, answer=("{text}",), preamble=(), thought=())
    format = pickle.loads(pickle.dumps(format))
    assert {format} == {mw.ToolFormat(call="<f {name}>{arguments}")}
    assert mw.tool_calls(TOOLS, format=format).matches("<f stop>{}")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"arguments": {"after_kye": "="}}, "no field 'after_kye'"),
        ({"arguments": {}}, "after_key"),
        ({"in_thought": True}, "has a thought"),
        ({"call": "{id}:{name}{arguments}", "id_span": "{name}:{id}"}, "id_span"),
    ],
)
def test_a_wrong_format_is_refused(fields, words):
    with pytest.raises(mw.GrammarError, match=words):
        mw.ToolFormat(**{"call": "{name}{arguments}", **fields})


def test_arguments_that_are_too_deep_to_read_are_an_error():
    tools = [{"name": "write", "parameters": {"properties": {"a": {"type": "array"}}}}]
    deep = "[" * 1500 + "]" * 1500
    with pytest.raises(mw.LimitError):
        mw.parse_tool_calls(
            mw.tool_calls(tools, format="gemma4"), f"<|tool_call>call:write{{a:{deep}}}<tool_call|>"
        )
    with pytest.raises(mw.GrammarError, match="no reading"):
        mw.parse_tool_calls(mw.tool_calls(tools, format="qwen3-coder"), qwen(a=deep))
