"""What `Grammar.warnings` points out, and what it leaves alone."""

import json

import pytest

import maskwright as mw


def warnings_of(kind, text):
    return [str(warning) for warning in getattr(mw.Grammar, kind)(text).warnings]


def test_a_phrase_in_a_negated_class_shows_what_is_banned_and_the_fix():
    (warning,) = warnings_of("gbnf", 'root ::= work\nwork ::= [^"FINAL_ANSWER:"]+')
    assert warning.startswith("line 2, column 10: ")
    assert "':', 'A', 'E', 'F', 'I', 'L', 'N', 'R', 'S', 'W', '_'" in warning
    assert 'text(until="FINAL_ANSWER:")' in warning


@pytest.mark.parametrize(
    ("kind", "text", "place", "cause"),
    [
        ("regex", "[^</think>]*", "line 1, column 1", "does not ban the phrase"),
        ("regex", "a[^END]*", "line 1, column 2", "does not ban the phrase"),
        ("lark", 'start: "a" T\nT: /[^```]+/', "line 2, column 5", "does not ban the phrase"),
        ("regex", r"[\s\S]*ANSWER: [A-D]", "line 1, column 1", "unbounded free text"),
        ("gbnf", 'root ::= work "ANSWER: " [A-D]\nwork ::= .*', "line 2, column 10", "unbounded free text"),
        ("gbnf", 'root ::= char+ "\\nVerdict"\nchar ::= [^\\n]', "line 1, column 10", "unbounded free text"),
        ("gbnf", 'root ::= [a-z ]+ "ok"', "line 1, column 10", "unbounded free text"),
        ("lark", 'start: TEXT "ANSWER"\nTEXT: /.+/s', "line 2, column 1", "unbounded free text"),
        ("lark", 'start: /(.|\\n)+/ "ANSWER"', "line 1, column 8", "unbounded free text"),
        ("gbnf", 'root ::= "a"\nspare ::= "b" spare?', "line 2, column 1", "`spare` is never used"),
        ("lark", 'start: "a"\nSPARE: "b"', "line 2, column 1", "`SPARE` is never used"),
        ("gbnf", 'root ::= "a" | x\nx ::= "(" x ")"', "line 2, column 1", "`x` can never finish"),
        ("lark", 'start: "a" | x\nx: "(" x ")"', "line 2, column 1", "`x` can never finish"),
        ("gbnf", 'root ::= "a"\nroot ::= "b"', "line 2, column 1", "`root` is defined twice"),
        ("gbnf", "root ::= [az-a]", "line 1, column 12", "runs backwards"),
    ],
)
def test_each_warning_has_its_place(kind, text, place, cause):
    (warning,) = warnings_of(kind, text)
    assert warning.startswith(place)
    assert cause in warning


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("regex", r"""[^aeiouAEIOU][^abc][^"'\\][^<>&][^\r\n\t][^(){}]"""),
        ("regex", '"[^"]*", "[^"]*"'),
        ("gbnf", 'root ::= "{\\"name\\": \\"" [^"]* "\\", \\"age\\": " [0-9]+ "}"'),
        ("gbnf", 'root ::= [^\\n]{1,200} "\\nANSWER"'),
        ("gbnf", 'root ::= "ANSWER: " .* "."?'),
        ("lark", 'start: list{WORD}\nlist{x}: x ("," x)*\n%import common (WORD, INT, WS)\n%ignore WS'),
    ],
)
def test_ordinary_grammars_are_silent_but_for_their_keywords(kind, text):
    assert warnings_of(kind, text) == []


def test_the_benchmark_grammars_are_silent(shared):
    cases = [json.loads(line) for line in (shared / "grammars.jsonl").read_text().splitlines()]
    warnings = {warning for case in cases for warning in warnings_of(case["kind"], case["grammar"])}
    assert [warning for warning in warnings if "a keyword can run into a name" not in warning] == []


NAMES = '\n%import common.CNAME -> NAME\n%import common.INT\n%ignore " "'


@pytest.mark.parametrize(
    ("rules", "sentence"),
    [
        ('start: "var" NAME "=" INT ";"', "varx=1;"),
        (
            'start: "{" (INT | item)* "}"\nitem: kind "?"? value\nkind: "let" | "const"\nvalue: INT | NAME',
            "{letx}",
        ),
        ('start: "SELECT"i ("*" | NAME)', "selectx"),
        ('start: "(" NAME "end"', "(xend"),
    ],
)
def test_a_keyword_that_runs_into_a_name_is_shown_in_a_sentence(rules, sentence):
    grammar = mw.Grammar.lark(rules + NAMES)
    (warning,) = map(str, grammar.warnings)
    assert f'"{sentence}"' in warning
    assert 'lexer="contextual"' in warning
    assert grammar.matches(sentence)


@pytest.mark.parametrize(
    "rules",
    ['start: "true" | NAME "=" INT', 'start: "if" "(" NAME ")"', r"start: /var\b/ NAME", 'start: "line" INT'],
)
def test_keywords_that_stay_apart_from_names_get_no_warning(rules):
    assert not warnings_of("lark", rules + NAMES)
