"""What both servers share, without a server. tests/servers drives the live ones."""

import dataclasses
import json
import sys

import pytest

import maskwright as mw
from maskwright._hosts import private_names
from maskwright._hosts.requests import Request, compile_constraint
from maskwright._hosts.settings import Settings, explain
from maskwright._hosts.vllm import plugin
from maskwright.hosts import Masker

VOCABULARY = mw.Vocabulary([None, *(bytes([byte]) for byte in range(1, 128))], eos=0)
CALL = json.dumps({"structures": [{"begin": "<", "schema": {"const": "abc"}, "end": ">"}], "triggers": ["<"]})


def write(kind, source, wish, max_tokens, *, thought=0, **settings):
    """Decodes as a server does, for a model that wishes to write `wish` and otherwise takes the lowest id."""
    settings = dataclasses.replace(Settings.from_environment(), **settings)
    request, output = Request(compile_constraint(kind, source, VOCABULARY, settings)), [ord("?")] * thought
    request.limit(max_tokens, output)
    while len(output) < max_tokens and not request.finished:
        words = Masker(VOCABULARY).fill([request.row()])[0].tolist()
        allowed = [token for token in range(128) if words[token >> 5] >> (token & 31) & 1]
        wanted = ord(wish[len(request) :][:1] or "\0")
        output.append(wanted if wanted in allowed else allowed[0])
        assert request.extend(output[-1:])
    return VOCABULARY.decode(output[thought:]), request.steered


@pytest.mark.parametrize(
    ("max_tokens", "options", "expected"),
    [
        (20, {}, ("aaaaaa!", False)),
        (4, {}, ("aaa!", True)),
        (9, {"thought": 5}, ("aaa!", True)),
        (9, {"thought": 8}, ("a", False)),
        (4, {"budget": "off"}, ("aaaa", False)),
    ],
)
def test_the_budget_is_what_the_thought_left_of_max_tokens(max_tokens, options, expected):
    assert write("regex", "a+!", "aaaaaa!", max_tokens, **options) == expected


@pytest.mark.parametrize(
    ("wish", "max_tokens", "expected"),
    [
        ("hello there", 5, ("hello", False)),
        ("hi", 5, ("hi", False)),
        ('hi<"abc">', 30, ('hi<"abc">', False)),
        ('hi<"abc">', 5, ('hi<"a', False)),
        ('<"abc"><"abc">', 9, ('<"abc">', True)),
    ],
)
def test_free_text_has_no_budget_until_a_call_opens(wish, max_tokens, expected):
    assert write("structural_tag", CALL, wish, max_tokens) == expected


def test_drafts_leave_no_trace_but_a_forbidden_token_is_a_failure():
    request = Request(compile_constraint("choice", '["ab", "c"]', VOCABULARY, Settings.from_environment()))
    assert request.validate(b"abc") == 2
    assert (len(request), request.failure) == (0, None)
    assert not request.extend(b"ac")
    assert isinstance(request.failure, mw.Error)


def test_the_policy_decides_whether_a_hopeless_budget_is_refused(monkeypatch):
    constraint = compile_constraint("regex", "abc", VOCABULARY, Settings.from_environment())
    constraint.check_budget(3)
    with pytest.raises(mw.BudgetError, match="MASKWRIGHT_BUDGET"):
        constraint.check_budget(2)
    monkeypatch.setenv("MASKWRIGHT_BUDGET", "try")
    compile_constraint("regex", "abc", VOCABULARY, Settings.from_environment()).check_budget(2)
    assert write("regex", "abc", "abc", 2) == ("ab", False)


def test_the_operator_sets_the_schema_options_and_the_limits(monkeypatch):
    schema = json.dumps({"properties": {"a": {}, "b": {}}, "required": ["a", "b"]})
    for name, value in {"KEY_ORDER": "any", "WHITESPACE": "compact", "LIMIT_NESTING": "9"}.items():
        monkeypatch.setenv(f"MASKWRIGHT_{name}", value)
    before = mw.set_limits()
    try:
        settings = Settings.from_environment()
        grammar = compile_constraint("json", schema, VOCABULARY, settings).grammar
        assert [grammar.matches(text) for text in ('{"b":1,"a":2}', '{"a": 1, "b": 2}')] == [True, False]
        with pytest.raises(mw.LimitError) as caught:
            compile_constraint("regex", "(" * 20 + ")" * 20, VOCABULARY, settings)
        assert "MASKWRIGHT_LIMIT_NESTING" in explain(caught.value)
    finally:
        mw.set_limits(**before)


@pytest.mark.parametrize(("name", "value"), [("BUDGET", "no"), ("LIMIT_WORK", "1"), ("LIMIT_NESTING", "-1")])
def test_a_wrong_setting_is_named(name, value, monkeypatch):
    monkeypatch.setenv(f"MASKWRIGHT_{name}", value)
    with pytest.raises(ValueError, match=f"MASKWRIGHT_{name}"):
        Settings.from_environment()


def test_the_vllm_plugin_does_nothing_without_its_variable(monkeypatch):
    monkeypatch.delenv("MASKWRIGHT_VLLM", raising=False)
    modules = set(sys.modules)
    plugin.register()
    assert set(sys.modules) == modules


class Host:
    def step(self, request):
        return request


def test_a_private_name_that_has_changed_is_an_error(monkeypatch):
    monkeypatch.setattr(Host, "step", Host.step)
    with pytest.raises(mw.Error, match=r"has no .*Host\.gone"):
        private_names.wrap(f"{__name__}:Host.gone", lambda original: None)
    with pytest.raises(mw.Error, match=r"Host\.step\(self, req\)"):
        private_names.wrap(f"{__name__}:Host.step", lambda original, self, req: None)

    def doubled(original, self, request):
        return 2 * original(self, request)

    for _ in range(2):
        private_names.wrap(f"{__name__}:Host.step", doubled)
    assert Host().step(3) == 6
