"""Public grammars of real languages and the project's examples, each with its own parser as the judge."""

import ast
import json
import os
import random
import runpy
import sqlite3
import string
from pathlib import Path

import pytest

import maskwright as mw
from support.languages import Walker, mutated, vocabulary_from
from support.lark_judge import Judge
from support.texts import BYTES, allowed
from support.walks import at_random, walk

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
SCALE = float(os.environ.get("ORACLE_SCALE", "1"))
LEXED = ["python", "go", "sql", "c", "invariants", "hcl", "lark"]


def read_case(shared, name):
    cases = map(json.loads, (shared / "languages.jsonl").read_text(encoding="utf-8").splitlines())
    return next(case for case in cases if case["id"] == name)


@pytest.fixture(scope="module", params=LEXED)
def language(request, shared):
    """A case, its grammar, and Lark's parser for it."""
    case = read_case(shared, request.param)
    lexer = case["options"]["lexer"]
    return case, mw.Grammar.lark(case["grammar"], lexer=lexer), Judge(case["grammar"], lexer)


def test_texts_and_their_mutations_agree_with_lark(language):
    case, grammar, judge = language
    assert [*map(grammar.matches, case["accept"] + case["reject"])] == [True] + [False] * len(case["reject"])
    rng, text = random.Random(0), case["accept"][0]
    for _ in range(int(20 * SCALE)):
        changed = mutated(text, rng)
        assert grammar.matches(changed) == judge.accepts(changed), changed


def test_walks_parse_in_lark(language):
    """benches/lark_agreement.py takes a thousand."""
    case, grammar, judge = language
    rng, text = random.Random(0), case["accept"][0]
    walker = Walker(grammar, vocabulary_from(text, rng), rng)
    for number in range(int(4 * SCALE)):
        written = walker.finish(text[: rng.randrange(len(text))] if number % 2 else "", 25)
        assert judge.accepts(written), written


def some_words(*words):
    tokens = [bytes([byte]) for byte in range(256)] + [word.encode() for word in words] * 8
    return mw.Vocabulary([*tokens, None], eos=len(tokens))


def test_every_query_of_the_sql_example_runs():
    example = runpy.run_path(str(EXAMPLES / "write_sql.py"))
    database = sqlite3.connect(":memory:")
    database.executescript(example["DATABASE"] + 'CREATE TABLE "odd ""one""" ("two words", "é");')
    grammar = example["grammar_for"](database)
    assert not grammar.matches("SELECT length_km FROM cities;")
    assert not grammar.matches("SELECTname FROM cities;")
    for seed in range(20):
        query = BYTES.decode(walk(mw.Matcher(grammar, BYTES, max_tokens=90), BYTES, at_random(seed)))
        assert isinstance(database.execute(query).fetchall(), list)


def test_every_function_of_the_python_example_parses():
    grammar = runpy.run_path(str(EXAMPLES / "write_python.py"))["grammar"]()
    vocabulary = some_words(
        " ", "):\n ", "\n ", "\n  ", "if ", ":\n", "else", " in ", "(", ")", "1", "class", "="
    )
    for seed in range(20):
        code = vocabulary.decode(
            walk(mw.Matcher(grammar, vocabulary, max_tokens=60), vocabulary, at_random(seed))
        )
        assert isinstance(ast.parse(code).body[0], ast.FunctionDef), code


def test_a_model_runs_both_examples(smollm2, smollm2_tokenizer):
    model = mw.Model.from_transformers(smollm2, smollm2_tokenizer)
    sql, python = (runpy.run_path(str(EXAMPLES / name)) for name in ("write_sql.py", "write_python.py"))
    database = sqlite3.connect(":memory:")
    database.executescript(sql["DATABASE"])
    assert ("Oslo",) in sql["ask"](model, database, "What are the names of the cities in Norway?")[1]
    assert isinstance(ast.parse(python["write"](model, "adds two numbers", 24)).body[0], ast.FunctionDef)


@pytest.mark.parametrize("name", ["lua", "javascript", "sqlite-select", "smiles"])
def test_masks_without_a_lexer_agree_with_single_tokens(name, shared, llama3, llama3_encoding):
    case = read_case(shared, name)
    matcher = mw.Matcher(getattr(mw.Grammar, case["kind"])(case["grammar"]), llama3, max_tokens=4096)
    rng = random.Random(0)
    # These are the tokens that cross the most terminals.
    signs = [
        token for token in range(128_000) if not llama3[token][-1:].isalnum() and llama3[token].isascii()
    ]
    for token in llama3_encoding.encode(case["accept"][0])[:60]:
        mask, sample = set(allowed(matcher, llama3)), rng.sample(signs, 60) + rng.sample(range(128_000), 20)
        assert [other for other in sample if (other in mask) != bool(matcher.validate([other]))] == []
        assert token in mask
        assert matcher.accept(token)


def test_a_palindrome_takes_every_token_of_its_letters(llama3, llama3_encoding):
    letters = string.ascii_lowercase
    grammar = mw.Grammar.gbnf("root ::= " + " | ".join(f'"{c}" root "{c}"' for c in letters) + ' | ""')
    expected = {token for token in range(128_000) if llama3[token].isalpha() and llama3[token].islower()}
    matcher = mw.Matcher(grammar, llama3, max_tokens=4096)
    for token in llama3_encoding.encode("neveroddorevenneveroddoreven"):
        assert set(allowed(matcher, llama3)) - set(llama3.eos) == expected
        assert matcher.accept(token)
    assert matcher.can_end
