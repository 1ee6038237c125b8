"""Public grammars of real languages and the project's examples, each with its own parser as the judge."""

import ast
import json
import os
import random
import runpy
import sqlite3
from pathlib import Path

import pytest

import maskwright as mw
from support.lark_judge import Judge
from support.texts import BYTES, allowed
from support.walks import at_random, walk

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
SCALE = float(os.environ.get("ORACLE_SCALE", "1"))
LEXED = ["python", "go", "sql", "c", "invariants", "hcl", "lark"]


@pytest.fixture(scope="module", params=LEXED)
def language(request, shared):
    """A case, its grammar, and Lark's parser for it."""
    cases = map(json.loads, (shared / "languages.jsonl").read_text(encoding="utf-8").splitlines())
    case = next(case for case in cases if case["id"] == request.param)
    lexer = case["options"]["lexer"]
    return case, mw.Grammar.lark(case["grammar"], lexer=lexer), Judge(case["grammar"], lexer)


def test_texts_and_their_mutations_agree_with_lark(language):
    case, grammar, judge = language
    assert [*map(grammar.matches, case["accept"] + case["reject"])] == [True] + [False] * len(case["reject"])
    rng, text = random.Random(0), case["accept"][0]
    for _ in range(int(20 * SCALE)):
        at, other = rng.randrange(len(text)), rng.randrange(len(text))
        mutated = text[:at] + text[other : other + rng.randint(0, 3)] + text[at + rng.randint(0, 3) :]
        assert grammar.matches(mutated) == judge.accepts(mutated), mutated


def test_walks_from_real_text_parse_in_lark(language):
    """Words of the text itself are tokens, so that a walk writes keywords and crosses terminals."""
    case, grammar, judge = language
    rng, text = random.Random(0), case["accept"][0]
    words = {text[at : at + rng.randint(2, 6)].encode() for at in rng.sample(range(len(text)), 150)}
    tokens = [bytes([byte]) for byte in range(256)] + sorted(words)
    vocabulary = mw.Vocabulary([*tokens, None], eos=len(tokens))

    def choose(options):
        is_word = options[-1] > 255 and rng.random() < 0.6
        plain = options[options > 255] if is_word else options[options < 128]
        return rng.choice(plain if len(plain) and rng.random() < 0.98 else options)

    for _ in range(int(4 * SCALE)):
        prefix = text[: rng.choice([0, rng.randrange(len(text))])]
        with pytest.raises(mw.BudgetError) as refusal:
            mw.Matcher(grammar, vocabulary, prefix=prefix, max_tokens=0)
        budget = (refusal.value.needed or 1) + rng.randint(0, 25)
        matcher = mw.Matcher(grammar, vocabulary, prefix=prefix, max_tokens=budget)
        written = walk(matcher, vocabulary, choose)
        assert len(written) <= budget
        assert judge.accepts(prefix + vocabulary.decode(written)), prefix + vocabulary.decode(written)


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


def test_an_ambiguous_grammar_takes_a_real_vocabulary(shared, llama3, llama3_encoding):
    cases = map(json.loads, (shared / "languages.jsonl").read_text(encoding="utf-8").splitlines())
    case = next(case for case in cases if case["id"] == "lua")
    matcher = mw.Matcher(mw.Grammar.lark(case["grammar"]), llama3, max_tokens=4096)
    sample = random.Random(0).sample(range(40_000), 150)
    for token in llama3_encoding.encode(case["accept"][0])[:12]:
        mask = set(allowed(matcher, llama3))
        assert [other for other in sample if (other in mask) != bool(matcher.validate([other]))] == []
        assert token in mask
        assert matcher.accept(token)
