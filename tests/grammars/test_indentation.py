"""Indented languages, with Lark's `Indenter` as the judge."""

import itertools
import pickle
import random
import sysconfig
from pathlib import Path

import lark.indenter
import pytest

import maskwright as mw
from support.languages import mutated
from support.lark_judge import LEXERS, Judge
from support.texts import BYTES, allowed
from support.walks import at_random, walk

BLOCKS = r"""
start: _NL? statement+
statement: item _NL | item ":" _NL _INDENT statement+ _DEDENT
item: "a" | "(" item* ")"
%declare _INDENT _DEDENT
%ignore " "
"""
NEWLINES = [r"/(\r?\n[\t ]*)+/", r"/\n[\t ]*/", r"(/\n */ | /#[^\n]*/)+"]
PIECES = ["a", "a:", "\n", "\n ", "\n  ", "\n\t", " ", "(", ")", "#"]


class Outline(lark.indenter.Indenter):
    NL_type = "BREAK"
    INDENT_type = "IN"
    DEDENT_type = "OUT"
    OPEN_PAREN_types = ("LESSTHAN",)
    CLOSE_PAREN_types = ("MORETHAN",)
    tab_len = 2


@pytest.fixture(scope="module")
def python():
    source = (Path(lark.__file__).parent / "grammars" / "python.lark").read_text()
    return mw.Grammar.lark(source, "file_input", lexer="contextual"), Judge(
        source, "contextual", start="file_input"
    )


@pytest.mark.parametrize("lexer", LEXERS)
@pytest.mark.parametrize("newline", NEWLINES)
def test_blocks_agree_with_lark(lexer, newline):
    source = f"{BLOCKS}_NL: {newline}"
    grammar, judge = mw.Grammar.lark(source, lexer=lexer), Judge(source, lexer)
    for start, length in itertools.product(["", "a:\n a:\n   a"], range(4)):
        for pieces in itertools.product(PIECES, repeat=length):
            text = start + "".join(pieces)
            assert grammar.matches(text) == judge.accepts(text), text
    vocabulary = mw.Vocabulary(
        [text.encode() for text in [*PIECES, ":", "\t", ":\n   a", "\na"]] + [None], eos=14
    )
    for seed in range(60):
        tokens = walk(mw.Matcher(grammar, vocabulary, max_tokens=4 + seed), vocabulary, at_random(seed))
        assert judge.accepts(vocabulary.decode(tokens)), vocabulary.decode(tokens)


def test_a_line_cannot_go_deeper_than_its_block_allows():
    grammar = mw.Grammar.lark(BLOCKS + r"_NL: /\n */", lexer="contextual")
    offered = [allowed(mw.Matcher(grammar, BYTES, prefix="a:\n  a\n" + " " * n), BYTES) for n in (1, 2)]
    assert offered == [[*b" "], [*b"(a", *BYTES.eos]]


def test_an_indenter_names_other_terminals():
    source = r"""
        start: (item BREAK [IN start OUT])+
        item: "a" | "<" item ">" | "(" item ")"
        BREAK: /\n[\t ]*/
        %declare IN OUT
    """
    grammar = pickle.loads(pickle.dumps(mw.Grammar.lark(source, lexer="contextual", indenter=Outline())))
    texts = ["a\n\ta\n  a\n", "a\n\ta\n a\n", "<\na>\n", "(\na)\n"]
    judge = Judge(source, "contextual", Outline())
    assert (
        [grammar.matches(text) for text in texts]
        == [*map(judge.accepts, texts)]
        == [True, False, True, False]
    )


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        (BLOCKS + r"_NL: /\n+/", {}, mw.GrammarError, "`_NL` must take the next line's indentation"),
        ('start: _INDENT "a" _DEDENT\n%declare _INDENT _DEDENT', {}, mw.GrammarError, "`_NEWLINE` or `_NL`"),
        (BLOCKS + '%extend item: "["\n_NL: /\\n */', {}, mw.GrammarError, "`item` has the alternative"),
        (BLOCKS + r"_NL: /\n */", {"indenter": Outline()}, mw.GrammarError, "defines `BREAK`"),
        (BLOCKS, {"indenter": "python"}, TypeError, "attributes of a lark.indenter.Indenter"),
        (
            BLOCKS,
            {"indenter": Outline(), "lexer": "dynamic_complete"},
            ValueError,
            "an indenter needs lexer=",
        ),
    ],
)
def test_refusals(source, options, error, message):
    with pytest.raises(error, match=message):
        mw.Grammar.lark(source, **{"lexer": "contextual", **options})


@pytest.mark.parametrize("module", ["bisect", "colorsys", "keyword", "sched", "json/scanner"])
def test_the_standard_library_and_its_mutations_agree_with_lark(python, module):
    grammar, judge = python
    text = Path(sysconfig.get_path("stdlib"), module + ".py").read_text()
    assert judge.accepts(text)
    assert grammar.matches(text)
    rng = random.Random(module)
    for _ in range(8):
        changed = mutated(text, rng)
        assert grammar.matches(changed) == judge.accepts(changed), changed


def test_python_that_a_budget_cuts_short_parses(python):
    grammar, judge = python
    text = 'class A:\n\tdef f(x, y=[1, {"é": 0x1F}]):  # why\n\t\ttry:\n\t\t  match x:\n\t\t   case 1: r"""a'
    for end in range(0, len(text) + 1, 3):
        matcher = mw.Matcher(grammar, BYTES, prefix=text[:end], max_tokens=50)
        whole = text[:end] + BYTES.decode(walk(matcher, BYTES, at_random(end)))
        assert judge.accepts(whole), whole
