"""Formats derived from real chat templates, on calls other than those that the derivation sees."""

import dataclasses
import json
import pickle
import re
import types

import pytest

import maskwright as mw
from maskwright._chat import jinja

PLACE = {"city": {"type": "string"}, "zip": {"type": "string"}, "floor": {"type": "integer"}}
PROPERTIES = {
    "title": {"type": "string"},
    "guests": {"type": "integer"},
    "price": {"type": "number"},
    "paid": {"type": "boolean"},
    "tags": {"type": "array", "items": {"type": "string"}},
    "place": {"type": "object", "properties": PLACE, "additionalProperties": {"type": "string"}},
}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": "A tool.",
            "parameters": {
                "type": "object",
                "properties": {
                    key: {**schema, "description": "A value."} for key, schema in properties.items()
                },
                "required": list(properties)[:1],
                "additionalProperties": False,
            },
        },
    }
    for name, properties in [("book", PROPERTIES), ("book_later", {"days": {"type": "integer"}})]
]
LATER = ("book_later", {"days": 3})
CASES = {
    "nested": [
        ("book", {"title": "a", "tags": ["x", "7"], "place": {"city": "Oslo", "zip": "1050", "floor": 2}})
    ],
    "non-ASCII": [("book", {"title": "Café 北京 🎉"})],
    "quotes": [("book", {"title": """She said "don't" \\ {"a": [1]}"""})],
    "line breaks": [("book", {"title": "\n  one\n\ntwo\n"})],
    "any order": [("book", {"tags": [], "paid": True, "price": -1.5, "guests": 4, "title": "true"})],
    "parallel": [LATER, ("book", {"title": "b"}), LATER],
}
USER = {"role": "user", "content": "Go."}

# docs/tools.md gives the reasons.
FAILURES = {"LFM2.5-8B-A1B": ["quotes"], "LFM2.5-VL": ["quotes"]}
# What these need in a message, or they write no calls.
NEEDS = {
    "IFM-K2-Horizon": {"reasoning_content": ""},
    "deepseek-ai-DeepSeek-R1-Distill-Llama-8B": {"content": None},
}
TAKE_TEXT = {"deepseek-ai-DeepSeek-R1-Distill-Llama-8B", "meetkai-functionary-medium-v3.2"}
NAMED = {
    "GLM-4.6": "glm-4.7",
    "GLM-4.7-Flash": "glm-4.7",
    "Kimi-K3": "kimi-k3",
    "LFM2.5-8B-A1B": "lfm",
    "LFM2.5-VL": "lfm",
    "MiniMax-M2": "minimax-m2",
    "MiniMax-M3": "minimax-m3",
    "Qwen-Qwen3-0.6B": "qwen3",
    "Qwen3-Coder": "qwen3-coder",
    "Qwen3.5-4B": "qwen3.5",
    "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B": "deepseek-r1",
    "deepseek-ai-DeepSeek-V3.1": "deepseek-v3.1",
    "deepseek-ai-DeepSeek-V3.2": "deepseek-v3.2",
    "deepseek-ai-DeepSeek-V4": "deepseek-v4",
    "google-gemma-4-31B-it": "gemma4",
    "moonshotai-Kimi-K2": "kimi-k2",
}


@pytest.fixture(scope="module")
def templates(llama_cpp_source):
    paths = sorted((llama_cpp_source / "models" / "templates").glob("*.jinja"))
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}


def render(source, messages, **variables):
    defaults = {"tools": TOOLS, "bos_token": "", "eos_token": "</s>", "add_generation_prompt": False}
    return jinja.render(source, {**defaults, "messages": messages, **variables})


def written(name, source, calls):
    """What the template writes for these calls after the header that it shares with the prompt."""
    encode = json.dumps if name in TAKE_TEXT else dict
    entries = [
        {
            "id": f"call{index:05}",
            "type": "function",
            "function": {"name": tool, "arguments": encode(arguments)},
        }
        for index, (tool, arguments) in enumerate(calls)
    ]
    try:
        whole = render(
            source, [USER, {"role": "assistant", "content": "", "tool_calls": entries} | NEEDS.get(name, {})]
        )
        prompt = render(source, [USER], add_generation_prompt=True)
    except mw.PromptError:
        return ""
    whole, prompt = (re.findall(r"(?s)<[^<>\s]+>|.", text.rpartition("Go.")[2]) for text in (whole, prompt))
    shared = next(
        (at for at, pair in enumerate(zip(whole, prompt, strict=False)) if pair[0] != pair[1]), len(prompt)
    )
    text = "".join(whole[shared:])
    # Where the prompt has closed the thought or put more before the header, the model writes what follows.
    last = (
        prompt[-1]
        if len(prompt[-1]) > 1 and not prompt[-1].endswith(("<think>", "START_THINKING|>"))
        else "\0"
    )
    return text.removeprefix(last)


def read(grammar, text):
    """The calls in `text`, which goes on past the end of the turn."""
    ends = [len(text), *(found.start() for found in reversed(list(re.finditer(r"<|\[e~\[", text))))]
    reply = next(
        (mw.parse_tool_calls(grammar, text[:end]) for end in ends if grammar.matches(text[:end])), None
    )
    return reply and [(call.name, call.arguments) for call in reply.calls]


def failed_cases(name, source, format):
    grammar = mw.tool_calls(TOOLS, format=format, tool_choice="required")
    failed = []
    for case, calls in CASES.items():
        text = written(name, source, calls)
        if case == "parallel" and not format.separator:
            assert "book_later" not in text.partition("book_later")[2], f"{name} does write several calls"
        elif case == "parallel" and name == "deepseek-ai-DeepSeek-R1-Distill-Llama-8B":
            failed += [case] * (read(grammar, text) != calls[:2])  # It ends the turn after the second.
        elif read(grammar, text) != calls:
            failed.append(case)
    for wrong in ({"days": "soon"}, {"days": [3]}, {}):
        assert read(grammar, written(name, source, [("book_later", wrong)])) is None, (name, wrong)
    return failed


def test_real_templates_give_formats_that_read_their_calls(templates):
    failures, derived = {}, 0
    for name, source in templates.items():
        if "book_later" not in written(name, source, [LATER]):
            with pytest.raises(mw.GrammarError, match="writes no tool calls"):
                mw.ToolFormat.from_template(source)
            continue
        derived += 1
        failures[name] = failed_cases(name, source, mw.ToolFormat.from_template(source))
        if name in NAMED:
            assert failed_cases(name, source, mw.ToolFormat.named(NAMED[name])) == failures[name], name
    assert {name: cases for name, cases in failures.items() if cases} == FAILURES
    assert derived >= 65


def test_the_format_follows_the_prompt_into_a_thought(templates):
    source, call = templates["Qwen3.5-4B"], written("", templates["Qwen3-Coder"], [LATER]).strip()
    thinking = mw.tool_calls(TOOLS, format=mw.ToolFormat.from_template(source))
    reply = mw.parse_tool_calls(thinking, f"Hm.\n</think>\n\nWait.\n\n{call}")
    assert reply == mw.ToolReply([mw.ToolCall(*LATER)], "Wait.", "Hm.")
    assert not thinking.matches("An answer inside the thought.")
    direct = mw.tool_calls(TOOLS, format=mw.ToolFormat.from_template(source, enable_thinking=False))
    assert mw.parse_tool_calls(direct, "No.") == mw.ToolReply([], "No.")
    assert not direct.matches("Hm.</think>No.")


def test_a_real_prompt_says_whether_the_thought_is_open(templates):
    for name in ("Qwen3.5-4B", "GLM-4.7-Flash"):
        for thinks in (True, False):
            prompt = render(templates[name], [USER], add_generation_prompt=True, enable_thinking=thinks)
            for format in (mw.ToolFormat.named(NAMED[name]), mw.ToolFormat.from_template(templates[name])):
                assert format.after(prompt).in_thought is thinks, name


def test_a_line_break_after_a_call_forces_nothing(templates):
    grammar = mw.tool_calls(TOOLS, format=mw.ToolFormat.from_template(templates["Qwen3-Coder"]))
    call = written("", templates["Qwen3-Coder"], [LATER]).partition("<|im_end|>")[0]
    assert [len(mw.parse_tool_calls(grammar, f"{call}\n\n" * count).calls) for count in (1, 2)] == [1, 2]


def test_a_format_ends_with_the_control_tokens_of_a_real_vocabulary(templates, harmony):
    encoding, vocabulary = harmony
    source = templates["openai-gpt-oss-120b"]
    grammar = mw.tool_calls(TOOLS, format=mw.ToolFormat.from_template(source))
    tokens = encoding.encode(written("", source, CASES["non-ASCII"]), allowed_special="all")
    assert mw.parse_tool_calls(grammar, tokens, vocabulary).calls == [mw.ToolCall(*CASES["non-ASCII"][0])]
    reader = mw.ToolReader(grammar, vocabulary)
    deltas = [delta for token in tokens for delta in reader.feed([token])] + reader.finish()
    assert "".join(delta.text for delta in deltas) == 'book{"title": "Café 北京 🎉"}'


def test_a_known_family_keeps_the_spellings_that_its_template_does_not_show(templates):
    for name, text in {
        "openai-gpt-oss-120b": "<|channel|>commentary to=functions.book_later<|message|>%s<|call|>",
        "meta-llama-Llama-3.1-8B-Instruct": '<|python_tag|>{"name": "book_later", "parameters": %s}',
        "Mistral-Small-3.2-24B-Instruct-2506": "[TOOL_CALLS]book_later[ARGS]%s",
    }.items():
        grammar = mw.tool_calls(TOOLS, format=mw.ToolFormat.from_template(templates[name]))
        assert mw.parse_tool_calls(grammar, text % '{"days": 3}').calls == [mw.ToolCall(*LATER)]


def made_up(call):
    """A template that writes each call `c`, which is `t.function`, as `call` says."""
    return (
        "{% for m in messages %}<{{ m.role }}>{{ m.content or '' }}"
        "{% for t in m.tool_calls %}{% set c = t.function %}" + call + "{% endfor %}<stop>{% endfor %}"
        "{% if add_generation_prompt %}<assistant>{% endif %}"
    )


def members(member):
    return "<do {{ c.name }}>{% for k, v in c.arguments.items() %}" + member + "{% endfor %}</do>"


RAW = "{{ v if v is string else v | tojson }}"


@pytest.mark.parametrize(
    "call",
    [
        "<run>{{ c.name }}#{{ loop.index }} {{ c.arguments | tojson }}</run>",
        "<run>{{ t.id }}<with>{{ c.name }}<args>{{ c.arguments }}</run>",
        "<run>{{ t.id }}<args>{{ c.arguments | tojson }}</run>",
        members("<{{ k }}>" + RAW + "</{{ k }}>"),
        members("<set>{{ k }}<to>{{ v | tojson }}</set>"),
        members("<set:{{ k }}>" + RAW + "</set>{{ ';' if not loop.last }}"),
        members("[SET]{{ k }}[TO]" + RAW + "[/SET]"),
        members("<set:{{ k }}>{{ '<![' + v + ']>' if v is string else v | tojson }}</set>"),
        "<run><{{ c.name }}>{{ c.arguments | tojson }}</{{ c.name }}></run>",
    ],
)
def test_a_template_that_nobody_has_seen(call):
    source = made_up(call)
    format = pickle.loads(pickle.dumps(mw.ToolFormat.from_template(source)))
    calls = [LATER, *CASES["quotes"], *CASES["nested"]]
    reply = mw.ToolReply([mw.ToolCall(*each, f"functions.{each[0]}:{n}") for n, each in enumerate(calls)])
    message = reply.message
    if "{{ c.arguments }}" in call:
        for entry in message["tool_calls"]:
            entry["function"]["arguments"] = json.dumps(entry["function"]["arguments"])
    text = render(source, [USER, message]).partition("<assistant>")[2]
    assert read(mw.tool_calls(TOOLS, format=format, tool_choice="required"), text) == calls


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{{ messages[0].content }}", "writes no tool calls"),
        ("{% for %}", "error in line 1"),
        (made_up("{{ c.arguments | tojson }} to {{ c.name }}"), "name, and then"),
        (made_up(members("{{ k }}: {{ v }}\n")), "neither JSON"),
        # These two look right on a simple call.
        (made_up(members("<set:{{ k }}>{{ v | e if v is string else v | tojson }}</set>")), "misreads"),
        (made_up("<run>{{ c.name }}{{ '!' if loop.index > 2 }} {{ c.arguments | tojson }}</run>"), "refuses"),
    ],
)
def test_a_template_that_is_not_understood_is_an_error(source, words):
    with pytest.raises(mw.GrammarError, match=words):
        mw.ToolFormat.from_template(source)


def test_a_tokenizer_gives_its_template_for_tools(templates):
    hermes = templates["Qwen-Qwen2.5-7B-Instruct"]
    expected = mw.ToolFormat.from_template(hermes)
    for tokenizer in (
        types.SimpleNamespace(chat_template={"default": "{{ messages }}", "tool_use": hermes}),
        types.SimpleNamespace(metadata={"tokenizer.chat_template": hermes}),
    ):
        assert mw.ToolFormat.from_tokenizer(tokenizer) == expected
    with pytest.raises(mw.GrammarError, match="has no chat template"):
        mw.ToolFormat.from_tokenizer(types.SimpleNamespace())


@pytest.fixture
def described(smollm2_tokenizer, monkeypatch):
    """A real tokenizer, whose chat template writes no calls, with a response template of the test's."""

    def describe(**fields):
        spec = {"start_anchor": "<|im_start|>assistant\n", "fields": {"content": {}, **fields}}
        monkeypatch.setattr(smollm2_tokenizer, "response_template", spec)
        return smollm2_tokenizer

    return describe


WHOLE = {"type": "function", "function": "{content}"}
NAMED_IN_ANCHOR = {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}}
RESPONSE_TEMPLATES = {
    "Qwen-Qwen2.5-7B-Instruct": {
        "open_pattern": r"\s*<tool_call>",
        "close": "</tool_call>",
        "content": "json",
        "transform": WHOLE,
    },
    "Qwen3-Coder": {
        "open_pattern": r"<tool_call>\s*<function=(?P<name>[^>]+)>",
        "close_pattern": r"</function>\s*</tool_call>",
        "content": "xml-inline",
        "content_args": {"tag_pattern": r"<parameter=(?P<key>\w+)>\s*(?P<value>.*?)\s*</parameter>"},
        "transform": NAMED_IN_ANCHOR,
    },
    "google-gemma-4-31B-it": {
        "open_pattern": r"<\|tool_call>call:(?P<name>\w+)",
        "close": "<tool_call|>",
        "content": "json",
        "content_args": {"unquoted_keys": True, "string_delims": [['<|"|>', '<|"|>']]},
        "transform": NAMED_IN_ANCHOR,
    },
    "LFM2.5-VL": {
        "open": "<|tool_call_start|>",
        "close": "<|tool_call_end|>",
        "content": "python-call-list",
        "repeats": False,
    },
    "NVIDIA-Nemotron-Nano-v2": {
        "open": "<TOOLCALL>",
        "close": "</TOOLCALL>",
        "content": "json",
        "repeats": False,
    },
}


@pytest.mark.parametrize("name", RESPONSE_TEMPLATES)
def test_a_response_template_alone_gives_the_format(name, described, templates):
    format = mw.ToolFormat.from_tokenizer(described(tool_calls={"repeats": True, **RESPONSE_TEMPLATES[name]}))
    grammar = mw.tool_calls(TOOLS, format=format, tool_choice="required")
    for calls in (CASES["nested"], CASES["parallel"]):
        assert read(grammar, written(name, templates[name], calls)) == calls


def test_a_response_template_adds_to_the_chat_template(described, templates, monkeypatch):
    name = "Qwen-Qwen2.5-7B-Instruct"
    tokenizer = described(
        thinking={"open": "<hm>", "close": "</hm>"}, tool_calls={"repeats": True, **RESPONSE_TEMPLATES[name]}
    )
    monkeypatch.setattr(tokenizer, "chat_template", templates[name])
    plain = mw.ToolFormat.from_template(templates[name])
    assert mw.ToolFormat.from_tokenizer(tokenizer) == dataclasses.replace(plain, thought="<hm>{text}</hm>")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"open_pattern": "<(tool|function)_call>"}, "more than fixed text"),
        ({"content": "kv-lines"}, "not supported"),
        (
            {"transform": {"function": {"name": "fixed", "arguments": "{content}"}}},
            "own parser does not read",
        ),
    ],
)
def test_a_response_template_that_is_not_understood_is_an_error(change, words, described):
    field = {"repeats": True, **RESPONSE_TEMPLATES["Qwen-Qwen2.5-7B-Instruct"], **change}
    with pytest.raises(mw.GrammarError, match=f"writes no tool calls.*{words}"):
        mw.ToolFormat.from_tokenizer(described(tool_calls=field))
