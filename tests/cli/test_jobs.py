"""`maskwright generate --prompts`."""

import json
import sys

import pytest

from maskwright._cli import commands, main

WORDS = ["generate", "--model", "tiny", "--grammar", "shop:Sale", "--raw", "--no-describe-schema"]
TO_FILE = [*WORDS, "--prompts", "in.jsonl", "--output", "out.jsonl"]
# The first takes longest, so it ends last.
COUNTS = {"A\n": 1234567, "B\n": 1, "C\n": 22}


@pytest.fixture
def tiny(smollm2_tokenizer, tmp_path, monkeypatch):
    from support.tiny_model import TinyModel

    tiny = TinyModel(smollm2_tokenizer)
    model = tiny.wanting(*(prompt + json.dumps({"count": count}) for prompt, count in COUNTS.items()))
    monkeypatch.setattr(commands, "load", lambda name: model)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.py").write_text("import pydantic\nclass Sale(pydantic.BaseModel):\n    count: int\n")
    (tmp_path / "in.jsonl").write_bytes(b'\xef\xbb\xbf"A\\n"\r\n\r\n{"id": "b", "prompt": "B\\n"}\r\n"C\\n"')
    return tiny


def results(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_results_end_up_in_the_order_of_the_prompts(tiny, tmp_path):
    assert main(TO_FILE) == 0
    written = results(tmp_path / "out.jsonl")
    assert [(each["line"], each.get("id"), each["value"]["count"]) for each in written] == [
        (1, None, 1234567),
        (3, "b", 1),
        (4, None, 22),
    ]
    assert written[0]["confidence"] == {"/count": 1.0}


def test_an_interrupted_run_keeps_what_had_ended_and_resumes(tiny, tmp_path):
    out = tmp_path / "out.jsonl"

    def interrupt(*_):
        if out.read_text():
            raise KeyboardInterrupt

    with tiny.network.register_forward_hook(interrupt):
        assert main(TO_FILE) == 130
    assert [each["id"] for each in results(out)] == ["b"]
    out.write_text(out.read_text().replace('"count": 1}', '"count": -1}') + '{"line": 4, "dig')
    assert main(TO_FILE) == 0
    assert [each["value"]["count"] for each in results(out)] == [1234567, -1, 22]
    tiny.passes.clear()
    assert (main(TO_FILE), tiny.passes) == (0, [])


@pytest.mark.parametrize("content", ['{"line": 1, "digest": "another"}\n', "My notes", "[1]\n"])
def test_another_file_is_left_alone(tiny, tmp_path, capsys, content):
    (tmp_path / "out.jsonl").write_text(content)
    assert main(TO_FILE) == 2
    assert "cannot be resumed" in capsys.readouterr().err
    assert (tmp_path / "out.jsonl").read_text() == content


def test_results_of_another_grammar_are_not_taken_as_done(tiny, tmp_path, capsys):
    assert main(TO_FILE) == 0
    (tmp_path / "other.json").write_text('{"type": "integer"}')
    assert main([*TO_FILE, "--grammar", "other.json"]) == 2
    assert "cannot be resumed" in capsys.readouterr().err


def test_a_number_keeps_its_digits_and_a_result_its_line(tiny, tmp_path, capsys):
    (tmp_path / "in.jsonl").write_text('"A\\n"', encoding="utf-16")
    (tmp_path / "any.json").write_text("{}")
    tiny.wanting('A\n{\n  "a": 0.10000000000000000000001\n}')
    assert main([*WORDS, "--prompts", "in.jsonl", "--grammar", "any.json"]) == 0
    assert '"value": { "a": 0.10000000000000000000001 }' in capsys.readouterr().out


def test_a_prompt_that_fails_does_not_stop_the_others(tiny, tmp_path, capsys):
    (tmp_path / "in.jsonl").write_text('[{"role": "user"}]\n"B\\n"\n')
    assert main([*WORDS, "--prompts", "in.jsonl"]) == 2
    out, err = capsys.readouterr()
    assert json.loads(out)["value"] == {"count": 1}
    assert "error: line 1:" in err


def test_a_value_that_the_type_refuses_is_a_failure(tiny, tmp_path, capsys):
    (tmp_path / "picky.py").write_text(
        "import typing, pydantic\n"
        "def check(sale):\n    assert sale['count'] < 100, 'too many'\n"
        "Sale = typing.Annotated[dict[str, int], pydantic.AfterValidator(check)]\n"
    )
    assert main([*TO_FILE, "--grammar", "picky:Sale"]) == 2
    assert "too many" in capsys.readouterr().err
    assert [each["line"] for each in results(tmp_path / "out.jsonl")] == [3, 4]


@pytest.mark.parametrize(
    ("lines", "grammar", "message"),
    [
        ('"A"\n{"text": "B"}', "shop:Sale", "line 2: expected a string"),
        ("A", "shop:Sale", "line 1: Expecting value"),
        ('"A"', "shop:Sales", "cannot import shop:Sales"),
        ('"A"', "shop:pydantic", "neither a type nor a schema"),
    ],
)
def test_mistakes_are_found_before_the_model_runs(tiny, tmp_path, capsys, lines, grammar, message):
    (tmp_path / "in.jsonl").write_text(lines)
    assert main([*TO_FILE, "--grammar", grammar]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out.jsonl").exists()
