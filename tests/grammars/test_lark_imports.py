"""`%import` from files, with Lark as the judge."""

import pickle
import shutil

import lark
import pytest

import maskwright as mw
from support.texts import accepted, all_texts

LIBRARY = {
    "pairs.lark": 'pair: item SEP item\nitem: "a" | WORD\nWORD: B B\nB: "b"\nSEP: ","\n'
    '%ignore " "\nunused: missing',
    "lists.lark": '_list{x}: x ("," x)*',
    "deep/outer.lark": 'outer: inner "b"\n%import .near.inner',
    "deep/near.lark": 'inner: "a"+',
    "near.lark": 'inner: ","',
    "left.lark": 'left: pair\n%import .pairs (pair, item)\n%override item: "b"',
}


def saved(folder, grammar, library=LIBRARY):
    for name, text in (library | {"main.lark": grammar}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    return folder / "main.lark"


def parses(parser, text):
    try:
        parser.parse(text)
    except lark.UnexpectedInput:
        return False
    return True


@pytest.mark.parametrize(
    "text",
    [
        'start: pair | item\nitem: "b"\n%import .pairs.pair',
        'start: two | W\n%import .pairs.pair -> two\n%import .pairs.WORD -> W\n%ignore " "',
        'start: pair\n%import .pairs (pair, item)\n%extend item: "b"',
        'start: pair\n%import .pairs (pair, SEP)\n%override SEP: "a"',
        'start: pair\n%import .pairs.pair\n%override pairs__item: "b"',
        'start: pair | B\n%import .pairs (pair, B)\n%override B: " "',
        'start: pair\n%import .pairs (pair, B)\n%extend B: "a"',
        'start: _list{"a"} "b"\n%import .lists._list',
        "start: outer inner\n%import .deep.outer.outer\n%import .near.inner",
        'start: left " "? | pair\n%import .left.left\n%import .pairs.pair',
        "%import .pairs.pair -> start",
        'start: NAME ("," NAME)?\n%import python.NAME',
    ],
)
@pytest.mark.parametrize("lexer", ["dynamic_complete", "contextual"])
def test_imports_mean_what_they_do_in_lark(text, lexer, tmp_path):
    path = saved(tmp_path, text)
    parser = lark.Lark.open(path, lexer=lexer, parser="lalr" if lexer == "contextual" else "earley")
    texts = all_texts("ab, ", 4)
    expected = [text for text in texts if parses(parser, text)]
    assert expected
    assert accepted(mw.Grammar.from_file(path, lexer=lexer), texts) == expected


def test_a_pickle_needs_no_files(tmp_path):
    grammar = mw.Grammar.from_file(saved(tmp_path / "grammars", "start: outer\n%import .deep.outer.outer"))
    stored = pickle.dumps(grammar + "!")
    shutil.rmtree(tmp_path / "grammars")
    assert accepted(pickle.loads(stored), ["aab!", ",b!"]) == ["aab!"]
    assert b"SEP" not in stored


def test_a_text_reads_no_files_but_may_be_given_them(tmp_path, monkeypatch):
    text = "start: inner\n%import .near.inner"
    monkeypatch.chdir(saved(tmp_path, text).parent)
    with pytest.raises(mw.GrammarError, match=r"needs Grammar\.from_file"):
        mw.Grammar.lark(text)
    assert mw.Grammar.lark(text, imports=LIBRARY).matches(",")


def test_a_text_can_import_from_the_grammars_that_lark_ships():
    grammar = mw.Grammar.lark("start: number\n%import python.number")
    assert accepted(grammar, ["0x_1f", "1_0.5e3j", "1__0"]) == ["0x_1f", "1_0.5e3j"]
    assert not grammar.warnings


def test_a_link_out_of_the_folder_is_refused(tmp_path):
    (tmp_path / "elsewhere.lark").write_text('x: "a"')
    path = saved(tmp_path / "grammars", "start: x\n%import .linked.x")
    (path.parent / "linked.lark").symlink_to(tmp_path / "elsewhere.lark")
    with pytest.raises(mw.GrammarError, match="leads out of the grammar's folder"):
        mw.Grammar.from_file(path)


@pytest.mark.parametrize(
    ("other", "line", "column", "cause"),
    [
        ('\n\nx: "a" y', 3, 8, "in the imported other.lark: `y` is not defined"),
        ('x: ("a"', 1, 4, "in the imported other.lark: this bracket is never closed"),
        ('y: "a"', 2, 16, "`other` does not define `x`"),
        ("x: y\n%import .other.x -> y", 2, 9, "lead back to it"),
        ("x: y\n%import .absent.y", 2, 9, "absent.lark beside the grammar"),
        ("x: y\n%import ..above.y", 2, 9, "above.lark beside the grammar"),
    ],
)
def test_errors_name_the_file_that_they_are_in(other, line, column, cause, tmp_path):
    path = saved(tmp_path, "start: x\n%import .other.x", {"other.lark": other})
    with pytest.raises(mw.GrammarError, match=cause) as caught:
        mw.Grammar.from_file(path)
    assert (caught.value.line, caught.value.column) == (line, column)
