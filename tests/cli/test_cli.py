"""The `maskwright` command."""

import io
import json
import os
import re
import subprocess
import sys
from typing import NamedTuple

import jsonschema
import pytest

import maskwright as mw
from maskwright._cli import main
from support import assets

PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer", "minimum": 0}},
    "required": ["name", "age"],
    "additionalProperties": False,
}
FILES = {
    "person.json": json.dumps(PERSON),
    "answer.gbnf": 'root ::= ("yes" | "no" | "été") "!"?',
    "sum.lark": 'start: start "+" start | "(" start ")" | /[0-9]+/',
    "typo.gbnf": 'root ::= "a" itme\nitem ::= "b"',
    "unused.gbnf": 'root ::= "a"\nspare ::= "b"',
    "long.gbnf": 'root ::= "a"{3000}',
    "tokens.gbnf": "root ::= <[65]>",
    "pair.ebnf": 'root ::= "a"{2}',
    "count.yml": "type: integer\nmaximum: 9\n",
    "keyword.lark": 'start: "if" NAME\nNAME: /[a-z]+/\n%ignore " "',
    "importing.lark": "start: NAME\n%import .keyword.NAME",
    "date.txt": "[0-9]{4}-[0-9]{2}\n",
}
COMMAND = [sys.executable, "-m", "maskwright"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        (tmp_path / name).write_text(content, encoding="utf-8")

    def run(words, *more, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            status = main([*words.split(), *more])
        except SystemExit as end:
            status = end.code
        return Outcome(status, *capsys.readouterr())

    return run


def test_version_and_help(run):
    assert run("--version") == (0, f"maskwright {mw.__version__}\n", "")
    assert all(command in run("--help").out for command in ("check", "sample", "generate"))
    assert "--trace" in run("generate --help").out


def test_check_shows_errors_and_warnings_with_carets(run):
    assert run("check answer.gbnf") == (0, "The grammar is valid.\n", "")
    status, _, err = run("check typo.gbnf")
    assert status == 1
    assert re.match(r"(?s)error: typo.gbnf: line 1, column 14: .* \^\^\^\^", err)
    status, _, err = run("check unused.gbnf")
    assert status == 0
    assert re.match(r"(?s)warning: unused.gbnf: line 2, column 1: .*\^", err)


@pytest.mark.parametrize(
    ("words", "taken", "refused"),
    [
        ("pair.ebnf", "aa", "a"),
        ("count.yml", "9", "10"),
        ("keyword.lark --lexer basic", "if x", "ifx"),
        ("importing.lark", "x", "1"),
        ("person.json --escapes needed", '{"name":"é","age":1}', '{"name":"\\u00e9","age":1}'),
    ],
)
def test_each_kind_of_file_with_its_options(run, words, taken, refused):
    assert [run(f"check {words} --text", text).status for text in (taken, refused)] == [0, 1]


def test_check_points_at_the_place_where_a_text_leaves(run):
    assert run("check person.json --whitespace spaced --text", '{"name": "東京", "ag": 3}').err == (
        "error: line 1, column 19: the text leaves the grammar with '\"'\n"
        '  {"name": "東京", "ag": 3}\n'
        "                      ^\n"
        "expected 'e\": '\n"
    )


@pytest.mark.parametrize(
    ("file", "text", "place", "expected"),
    [
        ("answer.gbnf", "", "column 1: the text ends too early", "'no', 'yes' or 'été'"),
        ("answer.gbnf", "è", "column 1: the text leaves the grammar with 'è'", "'no', 'yes' or 'été'"),
        ("answer.gbnf", "no\x1b", r"with '\x1b'", "'!' or the end of the text"),
        ("sum.lark", "(1+2", "column 5", "')', '+' or '0' to '9'"),
        ("person.json", '{\n"name": "a\n', "line 2, column 11", "one of many characters beyond ASCII"),
    ],
)
def test_check_says_what_could_have_come(run, file, text, place, expected):
    status, out, err = run(f"check {file} --text", text)
    assert (status, out) == (1, "")
    assert place in err
    assert err.endswith(f" {expected}\n")
    assert "\x1b" not in err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["", "\n", "\r\n"])
def test_standard_input_gives_the_text_or_the_grammar(run, encoding, line_end):
    assert run("check answer.gbnf --text -", stdin=f"été{line_end}".encode(encoding)).status == 0
    for name, text in [("answer.gbnf", "été"), ("sum.lark", "1"), ("person.json", '{"name":"","age":1}')]:
        source = (FILES[name] + line_end).encode(encoding)
        assert run("check - --text", text, stdin=source) == (0, "The text matches.\n", "")


def test_samples_are_valid_varied_and_repeatable(run):
    outcome = run("sample person.json -n 30 --seed 1")
    people = outcome.out.split("\n")[:-1]
    assert len(set(people)) == 30
    for person in people:
        jsonschema.validate(json.loads(person), PERSON)
    assert outcome == run("sample person.json -n 30 --seed 1") != run("sample person.json -n 30 --seed 2")


def test_samples_keep_to_their_size(run):
    sums = run("sample sum.lark -n 50 --max-bytes 9 --json").out.splitlines()
    assert len(sums) == 50
    assert all(re.fullmatch(r'"[0-9()+]{1,9}"', text) for text in sums)
    assert run("sample long.gbnf -n 1").out == "a" * 3000 + "\n"
    assert re.fullmatch(r"\d{4}-\d\d\n", run("sample date.txt --notation regex -n 1").out)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "required: COMMAND"),
        ("check missing.gbnf", "missing.gbnf: No such file"),
        ("check .", ".: Is a directory"),
        ("check date.txt", "--notation"),
        ("check - --text -", "both the grammar and the text"),
        ("sample typo.gbnf", "`itme` is not defined"),
        ("sample long.gbnf --max-bytes 5", "raise --max-bytes"),
        ("sample tokens.gbnf", "tokens by id"),
        ("sample sum.lark -n -1", "not a whole number"),
        ("generate --model missing.gguf --grammar sum.lark Hi", "missing.gguf: No such file"),
        ("generate --model sum.lark --grammar sum.lark Hi", "not a GGUF file"),
    ],
)
def test_a_mistake_gets_a_message(run, words, message):
    status, out, err = run(words)
    assert (status, out) == (2, "")
    assert message in err


def test_a_missing_extra_gets_its_install_line(run, monkeypatch):
    monkeypatch.delitem(sys.modules, "maskwright.transformers", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    status, _, err = run("generate --model . --grammar sum.lark Hi")
    assert status == 2
    assert "pip install 'maskwright[transformers]'" in err


@pytest.mark.parametrize(("no_colour", "is_coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(run, monkeypatch, no_colour, is_coloured):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", no_colour)
    monkeypatch.setenv("TERM", "xterm")
    assert ("\x1b[" in run("check typo.gbnf").err) == is_coloured


@pytest.mark.skipif(os.name == "nt", reason="Windows reports a closed pipe in another way")
@pytest.mark.usefixtures("run")
def test_a_closed_pipe_ends_quietly():
    words = [*COMMAND, "sample", "long.gbnf", "-n", "1000000"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(3) == b"aaa"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_generate_with_a_gguf_file(run, smollm2_gguf):
    status, out, err = run("generate --grammar answer.gbnf --trace - --model", str(smollm2_gguf), stdin=b"Hi")
    assert status == 0
    assert re.fullmatch("(yes|no|été)!?\n", out)
    assert re.search(r"token  removed  text\n +\d+ +[\d.]+%  '", err)


@pytest.mark.usefixtures("smollm2")
def test_generate_with_transformers(run):
    words = f"generate --model {assets.SMOLLM2} --grammar person.json --max-tokens 24"
    status, out, _ = run(words, "Ada is 36. Answer in JSON.")
    assert status == 0
    jsonschema.validate(json.loads(out), PERSON)
