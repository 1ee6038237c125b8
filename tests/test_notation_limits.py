"""Grammars of absurd size or depth compile, or cost one error."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import maskwright as mw

LENGTH = 100_000


def compile_on_a_small_stack(kind, text):
    previous = threading.stack_size(256 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(getattr(mw.Grammar, kind), text).result()
    finally:
        threading.stack_size(previous)


def chain(first, link, last, length=LENGTH):
    return "\n".join([first, *(link.format(n, n + 1) for n in range(length)), last.format(length)])


@pytest.mark.parametrize(("kind", "head"), [("regex", ""), ("gbnf", "root ::= "), ("lark", "start: ")])
def test_nesting(kind, head):
    assert compile_on_a_small_stack(kind, head + '("a"' * 1000 + ")?" * 1000).matches("")
    with pytest.raises(mw.LimitError, match="nesting"):
        compile_on_a_small_stack(kind, head + "(" * 200_000 + ")" * 200_000)


@pytest.mark.parametrize(
    ("kind", "lines", "sentence"),
    [
        ("gbnf", ("root ::= r0", 'r{} ::= "a" r{}', 'r{} ::= "b"'), "a" * LENGTH + "b"),
        ("gbnf", ("root ::= r0", 'r{0} ::= "x{0}" | r{1}', 'r{} ::= "b"'), "x777"),
        ("lark", ("start: r0", 'r{}: "a" r{}', 'r{}: "b"\n%ignore " "'), "a " * LENGTH + "b"),
        ("lark", ("start: T0", 'T{}: "a" T{}', 'T{}: "b"'), "a" * LENGTH + "b"),
    ],
    ids=["sequences", "choices", "rules", "terminals"],
)
def test_a_long_chain_of_rules(kind, lines, sentence):
    grammar = compile_on_a_small_stack(kind, chain(*lines))
    assert grammar.matches(sentence)
    assert not grammar.matches(sentence + "c")


@pytest.mark.parametrize(
    ("kind", "text", "sentence"),
    [
        ("regex", "[ab]*a[ab]{200}", "ba" + "b" * 200),
        ("regex", "((a{1,900}b){1,900}c){1,900}", "aabc"),
        ("gbnf", 'root ::= ((("(" root? ")"){1,9999} ","){1,9999} ";"){1,9999}', "(),;"),
        ("lark", r'start: ((/a\b/ | " ")~3..4000000000 ";")~1..99999', "a a;"),
    ],
    ids=["window", "regex", "gbnf", "lark"],
)
def test_counts_are_not_written_out(kind, text, sentence):
    grammar = compile_on_a_small_stack(kind, text)
    assert grammar.matches(sentence)
    assert not grammar.matches(sentence[:-1])


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("regex", "[ab]*a[ab]{200}(?<=ab)"),
        ("regex", r"(((\ba ){99}){99}){999}"),
        ("regex", r"\w" * LENGTH),
        ("regex", "(?i)" + "[\0-\U0010ffff]" * LENGTH),
        ("lark", 'start: grow{"a"}\ngrow{x}: x | grow{pair{x}}\npair{x}: x x'),
        ("lark", chain("start: T0", "T{0}: T{1} T{1}", r"T{}: /\bb ?/", 80)),
    ],
    ids=["states", "rounds", "classes", "folding", "templates", "doubling"],
)
def test_endless_work_is_cut_short(kind, text):
    with pytest.raises(mw.LimitError, match="compile_work"):
        compile_on_a_small_stack(kind, text)
