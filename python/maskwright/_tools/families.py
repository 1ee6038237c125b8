"""The formats that have names."""

import re
from typing import Any

from .._errors import GrammarError
from .._grammars.structural_tag import KINDS
from . import spellings
from .syntax import Syntax


def json_spellings(*texts: str) -> list[str]:
    """Each spelling, as `json.dumps` spaces it and without spaces."""
    return [*texts, *(text.replace(": ", ":").replace(", ", ",") for text in texts)]


def _family(**fields: Any) -> Syntax:
    """With what most families have: keys in any order, calls side by side, and prose before them."""
    return Syntax(**{"key_order": "any", "padded": True, "separator": "", "preamble": "{text}", **fields})


_THINKS = {"thought": "<think>{text}</think>"}
# The prompt opens the thought, closes it or leaves it to the model, as the template's variables say.
_MAY_BE_THINKING = {**_THINKS, "in_thought": None}

_HERMES_CALLS = [
    f"<tool_call>{gap}{call}{gap}</tool_call>"
    for call in json_spellings('{"name": "{name}", "arguments": {arguments}}')
    for gap in ("\n", "")
]
_HARMONY_TYPES = ("", " json", " <|constrain|>json", "<|constrain|>json")
_HARMONY_NEXT = "<|end|><|start|>assistant"

_QWEN_PARAMETER = {"before_key": "<parameter=", "after_key": ">", "after_value": "</parameter>"}
_QWEN_XML = {
    "call": "<tool_call>\n<function={name}>{arguments}</function>\n</tool_call>",
    "separator": ["\n", ""],
    "arguments": {**_QWEN_PARAMETER, "padding": "\n", "python_keywords": True},
}
_DEEPSEEK_CALLS = {"begin": "<｜tool▁calls▁begin｜>", "end": "<｜tool▁calls▁end｜>", **_MAY_BE_THINKING}
_K3_RESPONSE_END = "<|close|>response<|sep|>"
_K3_MESSAGE_END = "<|close|>message<|sep|>"
_M3 = spellings.MINIMAX_NAMESPACE


def _dsml(section: str, space: str = "") -> Syntax:
    def tag(name: str) -> str:
        return f"｜DSML｜{space}{name}"

    is_string = ("true" if kind == "string" else "false" for kind in KINDS)
    return _family(
        call=f'<{tag("invoke")} name="{{name}}">{{arguments}}</{tag("invoke")}>\n',
        begin=f"<{tag(section)}>\n",
        end=f"</{tag(section)}>",
        arguments={
            "before_key": f'<{tag("parameter")} name="',
            "after_key": '"',
            "before_value": tuple(f' string="{flag}">' for flag in is_string),
            "after_value": f"</{tag('parameter')}>",
        },
        reserved="｜DSML｜",
        **_MAY_BE_THINKING,
    )


FORMATS = {
    "hermes": Syntax(call=_HERMES_CALLS, separator=["\n", ""], end=["", "\n"], preamble="{text}"),
    "llama3": Syntax(
        call=json_spellings(
            '{"name": "{name}", "parameters": {arguments}}',
            '{"type": "function", "name": "{name}", "parameters": {arguments}}',
        ),
        begin=["", "<|python_tag|>"],
        separator=["", "; ", "\n"],
    ),
    "mistral": Syntax(
        call=json_spellings(
            '{"name": "{name}", "arguments": {arguments}}',
            '{"name": "{name}", "arguments": {arguments}, "id": "{id}"}',
        ),
        # SentencePiece writes a space after a control token, and Tekken does not.
        begin=["[TOOL_CALLS][", "[TOOL_CALLS] ["],
        separator=[", ", ","],
        end="]",
        preamble="{text}",
    ),
    "mistral-v11": Syntax(
        call=["[TOOL_CALLS]{name}[ARGS]{arguments}", "[TOOL_CALLS]{name}[CALL_ID]{id}[ARGS]{arguments}"],
        separator="",
        preamble="{text}",
    ),
    "harmony": Syntax(
        call=[
            header + content_type + "<|message|>{arguments}<|call|>"
            for header in (
                "<|channel|>commentary to=functions.{name}",
                " to=functions.{name}<|channel|>commentary",
            )
            for content_type in _HARMONY_TYPES
        ],
        answer="<|channel|>final<|message|>{text}<|return|>",
        preamble="<|channel|>commentary<|message|>{text}" + _HARMONY_NEXT,
        thought="<|channel|>analysis<|message|>{text}" + _HARMONY_NEXT,
    ),
    "cohere": _family(
        call='<cofl:tool_call id="{id}" name="{name}">{arguments}</cofl:tool_call>',
        id_pattern="[0-9]+",
        begin="<cofl:tool_calls>",
        end="</cofl:tool_calls>",
        arguments=spellings.COHERE,
        answer=["{text}", "<|START_TEXT|>{text}<|END_TEXT|>"],
        thought="<|START_THINKING|>{text}<|END_THINKING|>",
        in_thought=None,
    ),
    "deepseek-r1": _family(
        call="<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}\n```json\n{arguments}\n```<｜tool▁call▁end｜>",
        separator=["\n", ""],
        **_DEEPSEEK_CALLS,
    ),
    "deepseek-v3.1": _family(
        call="<｜tool▁call▁begin｜>{name}<｜tool▁sep｜>{arguments}<｜tool▁call▁end｜>", **_DEEPSEEK_CALLS
    ),
    "deepseek-v3.2": _dsml("function_calls"),
    "deepseek-v4": _dsml("tool_calls"),
    "deepseek-v4.1": _dsml("calls", space=" "),
    "exaone": _family(call=_HERMES_CALLS, separator=["\n", ""], **_MAY_BE_THINKING),
    "gemma4": _family(
        call="<|tool_call>call:{name}{arguments}<tool_call|>",
        end=["", "<|tool_response>"],
        arguments=spellings.braced('<|"|>', '<|"|>'),
        answer=["{text}", "{text}<turn|>"],
        thought="<|channel>thought{text}<channel|>",
    ),
    "glm-4.7": _family(
        call="<tool_call>{name}{arguments}</tool_call>",
        separator=["", "\n"],
        arguments={
            "before_key": "<arg_key>",
            "after_key": "</arg_key>",
            "before_value": "{gap}<arg_value>",
            "after_value": "</arg_value>",
        },
        **_MAY_BE_THINKING,
    ),
    "kimi-k2": _family(
        call="<|tool_call_begin|>functions.{name}:{id}<|tool_call_argument_begin|>{arguments}<|tool_call_end|>",
        id_pattern="[0-9]+",
        id_span="functions.{name}:{id}",
        begin="<|tool_calls_section_begin|>",
        end="<|tool_calls_section_end|>",
        **_MAY_BE_THINKING,
    ),
    "kimi-k3": _family(
        call='<|open|>call tool="{name}" index="{id}"<|sep|>{arguments}<|close|>call<|sep|>',
        id_pattern="[0-9]+",
        begin=_K3_RESPONSE_END + "<|open|>tools<|sep|>",
        end="<|close|>tools<|sep|>" + _K3_MESSAGE_END,
        arguments={
            "before_key": '<|open|>argument key="',
            "after_key": '"',
            "before_value": tuple(f' type="{kind}"<|sep|>' for kind in KINDS),
            "after_value": "<|close|>argument<|sep|>",
        },
        answer="{text}" + _K3_RESPONSE_END + _K3_MESSAGE_END,
        thought="<|open|>think<|sep|>{text}<|close|>think<|sep|><|open|>response<|sep|>",
        in_thought=None,
    ),
    "lfm": _family(
        call="{name}({arguments})",
        begin="<|tool_call_start|>[",
        separator=[", ", ","],
        end="]<|tool_call_end|>",
        arguments=spellings.PYTHON,
        **_THINKS,
    ),
    "llama-python": _family(
        call="{name}({arguments})",
        begin=["[", "<|python_tag|>[", "<|python_start|>["],
        separator=[", ", ","],
        end=["]", "]<|python_end|>"],
        arguments=spellings.PYTHON,
        preamble=(),
    ),
    "mimo": _family(
        call="<tool_call><function={name}>{arguments}</function></tool_call>",
        separator=["", "\n"],
        arguments=_QWEN_PARAMETER,
        **_THINKS,
    ),
    "minimax-m2": _family(
        call='<invoke name="{name}">{arguments}</invoke>\n',
        begin="<minimax:tool_call>\n",
        end="</minimax:tool_call>",
        arguments={"before_key": '<parameter name="', "after_key": '">', "after_value": "</parameter>"},
        **_MAY_BE_THINKING,
    ),
    "minimax-m3": _family(
        call=f'{_M3}<invoke name="{{name}}">{{arguments}}{_M3}</invoke>\n',
        begin=f"{_M3}<tool_call>\n",
        end=f"{_M3}</tool_call>",
        arguments=spellings.MINIMAX_M3,
        thought="<mm:think>{text}</mm:think>",
        in_thought=None,
    ),
    "qwen3": _family(call=_HERMES_CALLS, separator=["\n", ""], end=["", "\n"], **_MAY_BE_THINKING),
    "qwen3-coder": _family(**_QWEN_XML, **_THINKS),
    "qwen3.5": _family(**_QWEN_XML, **_MAY_BE_THINKING),
}

# XGrammar's names, where they differ from ours in more than punctuation.
_ALIASES = {"llama": "llama3", "kimi": "kimi-k2", "minimax": "minimax-m2"}


def _plain(name: str) -> str:
    return re.sub(r"[-_.]", "", _ALIASES.get(name, name))


_BY_PLAIN_NAME = {_plain(name): syntax for name, syntax in FORMATS.items()}


def named(name: object) -> Syntax:
    if isinstance(name, str) and _plain(name) in _BY_PLAIN_NAME:
        return _BY_PLAIN_NAME[_plain(name)]
    raise GrammarError(f"there is no format {name!r}; give a ToolFormat or one of {', '.join(FORMATS)}")
