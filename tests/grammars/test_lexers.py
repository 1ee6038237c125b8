"""`lexer="basic"` and `"contextual"`, with Lark's LALR parser as the judge."""

import os
import pickle
import random
import re

import lark
import pytest

import maskwright as mw
from support.lark_judge import LEXERS, Judge, random_grammar
from support.texts import BYTES, all_texts, allowed
from support.walks import at_random, walk

pytestmark = pytest.mark.parametrize("lexer", LEXERS)

STATEMENTS = """
start: statement+
statement: "if" NAME "then" statement ["else" statement] | NAME "=" value ";"
value: NAME | STRING | "(" value ")"
NAME: /[^\\W\\d]\\w*/
%import common.ESCAPED_STRING -> STRING
%ignore " "
"""


def vocabulary_of(words):
    return mw.Vocabulary([word.encode() for word in words] + [None], eos=len(words)), [*words, ""]


def disagreements(source, lexer, texts):
    grammar, judge = mw.Grammar.lark(source, lexer=lexer), Judge(source, lexer)
    verdicts = {text: judge.accepts(text) for text in texts}
    assert any(verdicts.values())
    return [text for text, verdict in verdicts.items() if grammar.matches(text) != verdict]


@pytest.mark.parametrize(
    ("source", "alphabet"),
    [
        ('start: "if" NAME | NAME NAME\nNAME: /[a-z]+/\n%ignore " "', "ifx "),
        ('start: "if"i NAME | NAME "!"\nNAME: /[a-z]+/\n%ignore " "', "iIfx! "),
        ('start: IF NAME | NAME\nIF.1: "if"\nNAME: /[a-z]+/', "ifx"),
        ('start: "<" "=" "a" | "<=" "b" | "<" "c"\n%ignore " "', "<=abc "),
        ('start: A "b" | B\nA: /a|ab/\nB: "ab" | "a" "c"', "abc"),
        ('start: /[ab]+/ "1" | /[bc]+/ "2" | (/[ac]+/ "3")', "abc123"),
        ('start: A+\nA: /a|b/ "c"', "abc"),
        ('start: (A | "a" | "b")+ "."\nA: /a+c/', "abc."),
        ('start: (N | "." | "e")+\n%import common.NUMBER -> N', "1.e-"),
        ("start: ESCAPED_STRING+\n%import common.ESCAPED_STRING", '"\\a\n'),
        ('start: ("/" | "*" | "a")+\n%import common.C_COMMENT\n%ignore C_COMMENT', "/*a"),
        ('start: (/\\ba\\b/ | "b" | "-")+', "ab-"),
        ('start: /^a/ (/(?<=a)b/ | /(?m:^c)/ | "\\n" | /a$/)*', "abc\n"),
        ('start: /(?>a|ab)c/ | /c(a*|b)*/ "b"', "abc"),
        ('start: s\ns: "i" s | "i" s "e" s | "x"', "iex"),
        ('start: a "b" "c" | "a" "b" "d"\na: "a"', "abcd"),
        ('start: a "c" "a" | b "c" "b"\na.2: "a"\nb: "a"', "abc"),
        ('start: "a"* "a" | "b"+ "c"? "b"', "abc"),
        ('start: list{"a", sep} | "c"\nlist{x, s}: x (s x)*\nsep: "b"', "abc"),
        ('start: "a" B?\n%declare B', "ab"),
        ('start: A+\nA: "a"\n%extend A: "ab"\n%extend start: "b"', "ab"),
        ('start: "a"+\nx: y "aa"\ny: x\nz: "aaa"', "a"),
        ('start: "é" W | W "€"\nW: /\\w+/\n%ignore " "', "éa€ "),
    ],
)
def test_all_short_texts_agree_with_lark(lexer, source, alphabet):
    assert (
        disagreements(source, lexer, all_texts(alphabet, {1: 8, 2: 7, 3: 6, 4: 5}.get(len(alphabet), 4)))
        == []
    )


@pytest.mark.parametrize("counts", ["49", "50", "57", "3..61", "60..133"])
def test_large_counts_agree_with_lark(lexer, counts):
    texts = ["a" * count + "b" for count in range(140)]
    assert disagreements(f'start: "a"~{counts} "b"', lexer, texts) == []


def test_built_in_terminals_are_tried_in_larks_order(lexer):
    """Among endless patterns the longer comes first, so each rival only just wins or loses."""
    samples = {
        "INT": "1",
        "SIGNED_NUMBER": "1",
        "FLOAT": "1.",
        "CNAME": "a",
        "WORD": "a",
        "WS": " ",
        "NEWLINE": "\n",
    }
    samples |= {"ESCAPED_STRING": '""', "C_COMMENT": "/**/", "WS_INLINE": " ", "DECIMAL": "1."}
    for name, sample in samples.items():
        source = f'start: {name} "!" | A "?"\n%import common.{name}\n'
        length = len(lark.Lark(source + 'A: "x"', parser="lalr").get_terminal(name).pattern.value)
        for padding in (length - 7, length - 6):
            rival = f"A: /[^!?{'!' * padding}]+/"
            assert disagreements(source + rival, lexer, [sample + "!", sample + "?"]) == [], name


@pytest.mark.parametrize("seed", range(2))
def test_generated_grammars_agree_with_lark(lexer, seed):
    rng = random.Random(f"{lexer}{seed}")
    texts = all_texts("abc ", 4)
    vocabulary, spellings = vocabulary_of(
        [chr(code) for code in range(128)] + ["ab", "b ", " a", "cc", "abc"]
    )
    compared = 0
    for _ in range(int(40 * float(os.environ.get("ORACLE_SCALE", "1")))):
        source = random_grammar(rng)
        try:
            judge = Judge(source, lexer)
        except lark.LarkError:
            with pytest.raises(mw.GrammarError):
                mw.Grammar.lark(source, lexer=lexer)
            continue
        sentences = [text for text in texts if judge.accepts(text)]
        try:
            grammar = mw.Grammar.lark(source, lexer=lexer)
        except mw.GrammarError:
            assert sentences == [], source
            continue
        assert [text for text in texts if grammar.matches(text)] == sentences, source
        for _ in range(4):
            matcher, written = mw.Matcher(grammar, BYTES), b""
            for _ in range(rng.randint(0, 6)):
                choices = [token for token in allowed(matcher, BYTES) if token < 128]
                if choices:
                    written += bytes(
                        [rng.choice([token for token in choices if token in b"abc A"] or choices)]
                    )
                    assert matcher.accept(written[-1])
            matcher = mw.Matcher(grammar, vocabulary, prefix=written.decode(), max_tokens=30)
            assert allowed(matcher, vocabulary) == [t for t in range(len(spellings)) if matcher.validate([t])]
            ending = "".join(spellings[token] for token in walk(matcher, vocabulary, rng.choice))
            assert judge.accepts(written.decode() + ending), source
        compared += 1
    assert compared > 5


@pytest.mark.parametrize(
    ("source", "message", "line"),
    [
        ('start: a | b\na: "x"\nb: "x"', 'reduce/reduce .* `"x"` is `a`, or `"x"` is `b`', 3),
        ('start: "a"+ "b" | ("a")+ "b" "c"', "reduce/reduce .* a repeat in `start`", 1),
        ("start: A\nA: /a*/", "`A` can match the empty text", 2),
        ('start: "a" ""', "no empty string", 1),
        ('start: x\nx: [B] [B]\nB: "b"', "`x` has the alternative `B` twice", 2),
        ('start: A\nA: "a" A', "contains itself", 2),
    ],
)
def test_what_lark_refuses_is_refused_with_the_rules_at_fault(lexer, source, message, line):
    with pytest.raises(lark.LarkError):
        Judge(source, lexer)
    with pytest.raises(mw.GrammarError, match=message) as refusal:
        mw.Grammar.lark(source, lexer=lexer)
    assert refusal.value.line == line


def test_a_grammar_whose_terminals_run_together_matches_nothing(lexer):
    with pytest.raises(mw.GrammarError, match="matches nothing under this lexer"):
        mw.Grammar.lark("start: NAME NAME\nNAME: /[a-z]+/", lexer=lexer)


@pytest.mark.parametrize(
    ("source", "prefix", "expected"),
    [
        # The shift wins, so no list of a's ever ends.
        ('start: "(" list "a" | "b"\nlist: "a" | "a" list', "", "b"),
        # Two names cannot be told apart, however deep the brackets before them.
        ('start: "a" x | "b"\nx: "(" x ")" | N N\nN: /[0-9]+/', "", "b"),
        # The line break is always ignored.
        ('start: "a" ("b" "\\n" | "c")\n%ignore /\\n+/', "a", "\nc"),
    ],
)
def test_no_way_is_offered_that_cannot_be_finished(lexer, source, prefix, expected):
    matcher = mw.Matcher(mw.Grammar.lark(source, lexer=lexer), BYTES, prefix=prefix)
    assert bytes(allowed(matcher, BYTES)) == expected.encode()


def test_masks_of_a_real_vocabulary_agree_with_its_single_tokens(lexer, llama3, llama3_encoding):
    matcher = mw.Matcher(mw.Grammar.lark(STATEMENTS, lexer=lexer), llama3)
    sample = random.Random(0).sample(range(128_000), 3000)
    sample += [
        token for token in range(30_000) if not re.search(rb"\w", llama3_encoding.decode_bytes([token]))
    ]
    for token in llama3_encoding.encode('if größe then 鬱 = ("𝔘");'):
        mask = set(allowed(matcher, llama3))
        assert [other for other in sample if (other in mask) != bool(matcher.validate([other]))] == []
        assert matcher.accept(token)
    assert matcher.can_end


@pytest.mark.parametrize("max_tokens", [5, 8, 20])
def test_a_budget_ends_in_a_text_that_lark_parses(lexer, max_tokens):
    grammar, judge = mw.Grammar.lark(STATEMENTS, lexer=lexer), Judge(STATEMENTS, lexer)
    vocabulary, spellings = vocabulary_of([*'abefhilnst=;() "', "if", " then", "else", " (", ");", "x="])
    for seed in range(30):
        tokens = walk(mw.Matcher(grammar, vocabulary, max_tokens=max_tokens), vocabulary, at_random(seed))
        assert len(tokens) <= max_tokens
        assert judge.accepts("".join(spellings[token] for token in tokens))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        # No token closes a bracket, or else only one that also ends the statement does.
        (["x", "=", ";", "("], ["x"]),
        (["x", "=", ";", "(", "x);"], ["x", "("]),
    ],
)
def test_a_vocabulary_of_a_few_words_meets_no_dead_end(lexer, words, expected):
    vocabulary, spellings = vocabulary_of(words)
    matcher = mw.Matcher(mw.Grammar.lark(STATEMENTS, lexer=lexer), vocabulary, prefix="x=")
    assert [spellings[token] for token in allowed(matcher, vocabulary)] == expected


def test_rollback_and_forced_tokens(lexer, llama3, llama3_encoding):
    grammar = mw.Grammar.lark('start: "select" NAME "from" "*"\nNAME: /[a-z]+/\n%ignore " "', lexer=lexer)
    matcher = mw.Matcher(grammar, llama3, prefix="select a f")
    assert llama3.decode(matcher.forced_tokens()) == "rom"
    before = allowed(matcher, llama3)
    tokens = llama3_encoding.encode("rom *")
    assert all(matcher.accept(token) for token in tokens)
    matcher.rollback(len(tokens))
    assert allowed(matcher, llama3) == before


def test_composition_and_pickles(lexer):
    code = mw.Grammar.lark(STATEMENTS, lexer=lexer)
    grammar = pickle.loads(pickle.dumps(mw.repeat("<" + mw.capture(code, "code", append=True) + ">", min=1)))
    matcher = mw.Matcher(grammar, BYTES, prefix="<a=b;><if a then b=c; >")
    assert matcher.captures == {"code": ["a=b;", "if a then b=c; "]}
    assert not grammar.matches("<if athen b=c;>")
    vocabulary, spellings = vocabulary_of(
        [chr(code) for code in range(128)] + [";>", ";><a", "b;>", "b>", "<a="]
    )
    matcher = mw.Matcher(grammar, vocabulary, prefix="<a=b")
    assert [spellings[token] for token in allowed(matcher, vocabulary) if token > 127] == [
        ";>",
        ";><a",
        "b;>",
    ]
    assert 132 in allowed(mw.Matcher(grammar, vocabulary, max_tokens=4), vocabulary)


def test_files_take_the_lexer(lexer, tmp_path):
    (tmp_path / "statements.lark").write_text(STATEMENTS)
    grammar = mw.Grammar.from_file(tmp_path / "statements.lark", lexer=lexer)
    assert grammar.matches("if a then b=c;")
    assert not grammar.matches("if athen b=c;")


def test_an_unknown_lexer_is_refused(lexer):
    with pytest.raises(ValueError, match=lexer):
        mw.Grammar.lark(STATEMENTS, lexer="standard")
