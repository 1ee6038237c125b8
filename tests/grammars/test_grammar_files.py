"""Grammar files as editors save them."""

import pytest

import maskwright as mw
from support.texts import accepted

SOURCES = {
    "gbnf": '# A greeting\nroot ::= "é" name\n\t| "line\nbreak"\nname ::= [a-z]+\n',
    "lark": '// A greeting\nstart: "é" NAME\n\t| "line\\nbreak"\nNAME: /[a-z]+/\n',
}


@pytest.mark.parametrize("extension", SOURCES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_every_way_to_save_gives_the_same_grammar(tmp_path, extension, encoding, line_end):
    path = tmp_path / f"greeting.{extension.upper()}"
    path.write_bytes(SOURCES[extension].rstrip().replace("\n", line_end).encode(encoding))
    texts = ["éa", "line\nbreak", "line\r\nbreak", "Ã©a"]
    assert accepted(mw.Grammar.from_file(path), texts) == texts[:2]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.gbnf", SOURCES["gbnf"].encode("cp1252"), "a.gbnf: line 2: byte 0xe9 .* save the file as UTF-8"),
        ("a.lark", b"start: missing", "a.lark: line 1, column 8"),
        ("a.lark", b"", "no rule `start`"),
        ("a.txt", b'root ::= "a"', "must end in .gbnf, .lark or .json"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(mw.GrammarError, match=message):
        mw.Grammar.from_file(str(tmp_path / name))
