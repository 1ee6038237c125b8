"""Whole masks on real vocabularies, which are large enough for the engine to take its short cuts.

The Earley oracle is too slow for every token of these. So a mask must equal what the engine's own
byte-by-byte recognizer says of every token, and the oracle judges a sample. For patterns, `regex` judges all.
"""

import itertools
import json
from random import Random

import numpy as np
import pytest
import regex
from hypothesis import assume, given, note

import maskwright as mw
from support import generators
from support.harness import allowed_by, cache_budgets, examples, limits, randoms, seeds
from support.oracle import Oracle
from support.syntax import Chars, Choice, Repeat, Sequence, Text, to_gbnf, to_regex

# The most ambiguous grammars pass this, and are set aside.
STEP_WORK = 2_000_000
QUOTE = Text('"')
UNQUOTED = Chars(('""', "\\\\", "\x00\x1f"), negated=True)
NOT_E = Chars(("ee",), negated=True)
WORD = Repeat(Chars(("az", "AZ", "09", "__")), 1, None)
# Each comes with the texts after which its mask is checked.
PATTERNS = [
    (Sequence((QUOTE, Repeat(UNQUOTED, 0, None), Text('", "'), WORD)), ["", '"caf']),
    (Sequence((QUOTE, Repeat(UNQUOTED, 17, 20), Text('"}'))), ['"', '"été', '"seventeen letters']),
    (Repeat(Sequence((WORD, Choice((Text(" "), Text("()."), Text("_id"))))), 1, 3), ["", "a b"]),
    (Sequence((Repeat(Chars(("\n\n",), negated=True), 0, None), Text("ing.\n"))), ["", "sing"]),
    (Repeat(Chars(("ая", "一龥", "  ")), 2, 5), ["", "да "]),
    # No run of one class describes these, and the second has thousands of states.
    (Repeat(Choice((NOT_E, Sequence((Text("e"), Chars(("nr",), negated=True))))), 0, 30), ["", "the"]),
    (
        Sequence((Repeat(Choice((NOT_E, Text("e"))), 0, 14), Chars(("am",)), Repeat(NOT_E, 11, 11))),
        ["", "ab"],
    ),
]

STRING = {"type": "string"}
SCHEMAS = [
    ({"type": "string", "minLength": 18, "maxLength": 24}, "a café of twenty-two"),
    ({"type": "array", "items": {"type": "string", "maxLength": 3}, "maxItems": 3}, ["", "a\n", "the"]),
    ({"type": "string", "pattern": "^[a-z]+(-[a-z]+)*$", "maxLength": 20}, "well-known-names"),
    ({"type": "string", "pattern": "ing\\b", "not": {"enum": ["thing"]}}, "a thing apart"),
    (
        {"properties": {name: {**STRING, "format": name} for name in ("email", "date-time", "uri")}},
        {"email": "me@example.com", "date-time": "2024-02-29T10:00:00Z", "uri": "urn:a/b?c"},
    ),
    (
        {"properties": {"name": STRING, "id": {"type": "integer", "maximum": 120}}, "required": ["id"]},
        {"name": "x", "id": 12, "names": [], "na": {"a": 1, "ab": 2}, "nam": None},
    ),
    (
        {"type": "object", "patternProperties": {"^x": STRING}, "maxProperties": 3},
        {"": 1, "x": "", "xy": "z"},
    ),
    ({"type": "string", "pattern": "[0-9a-f]", "minLength": 6, "maxLength": 6}, "why n4"),
    ({"type": "string", "pattern": "[0-9a-f]{3}"}, "the 4th of a fad"),
    ({"type": "object", "patternProperties": {"[a-m]{4}": False}}, {"abcx def": 1}),
    ({"type": "array", "items": STRING, "uniqueItems": True}, ["the", "then", "", "th"]),
    ({"type": "array", "items": {"type": "integer"}, "uniqueItems": True}, [1, 10, 100, 11]),
    ({"type": "array", "items": {"enum": ["a", "an", "and"]}, "uniqueItems": True}, ["an", "a", "and"]),
]


class Real:
    """A real vocabulary, with its tokenizer."""

    def __init__(self, vocabulary, encode):
        self.vocabulary = vocabulary
        self.encode = encode
        self.tokens = [vocabulary[token] for token in range(len(vocabulary))]
        self.drafts = [(token,) for token in range(len(vocabulary))]

    def check_against_validate(self, matcher, where):
        """Return the mask, having checked that it holds exactly the tokens that `validate` takes."""
        allowed = allowed_by(matcher, self.vocabulary)
        valid = np.flatnonzero(np.fromiter(map(matcher.validate, self.drafts), bool))
        self.check_same(allowed, set(valid.tolist()), where)
        return allowed

    def check_same(self, allowed, expected, where):
        wrong = [(token, self.tokens[token], token in expected) for token in sorted(allowed ^ expected)[:5]]
        assert not wrong, f"after {where!r}"

    def check_along(self, grammar, text, places):
        tokens = self.encode(text)
        checked = Random(0).sample(range(len(tokens) + 1), min(places, len(tokens) + 1))
        matcher = mw.Matcher(grammar, self.vocabulary)
        for count, token in enumerate([*tokens, self.vocabulary.eos[0]]):
            if count in checked:
                self.check_against_validate(matcher, self.vocabulary.decode(tokens[:count])[-60:])
            assert matcher.accept(token)


@pytest.fixture(scope="module")
def real_llama3(llama3, llama3_encoding):
    return Real(llama3, llama3_encoding.encode)


@pytest.fixture(scope="module")
def real_smollm2(smollm2_tokenizer):
    """It has no token for 21 single bytes."""
    vocabulary = mw.Vocabulary.from_transformers(smollm2_tokenizer)
    return Real(vocabulary, lambda text: smollm2_tokenizer.encode(text, add_special_tokens=False))


@pytest.fixture(scope="module", params=["llama3", "smollm2"])
def real(request):
    return request.getfixturevalue(f"real_{request.param}")


@pytest.mark.parametrize(("tree", "prefixes"), PATTERNS, ids=[to_regex(tree) for tree, _ in PATTERNS])
def test_patterns_against_partial_matching(real, tree, prefixes):
    pattern = regex.compile(to_regex(tree))
    oracle = Oracle([tree], real.tokens, real.vocabulary.eos)
    for prefix in prefixes:
        state = oracle.start
        for token in real.encode(prefix):
            state = oracle.after(state, token)

        def is_allowed(token, spelling, prefix=prefix, state=state):
            text = spelling and spelling.decode(errors="replace")
            if not text or "\ufffd" in text:
                return oracle.after(state, token)
            return pattern.fullmatch(prefix + text, partial=True)

        expected = {token for token, spelling in enumerate(oracle.tokens) if is_allowed(token, spelling)}
        matcher = mw.Matcher(mw.Grammar.regex(pattern.pattern), real.vocabulary, prefix=prefix)
        real.check_same(allowed_by(matcher, real.vocabulary), expected, prefix)


@pytest.mark.parametrize("characters", ["[a-z ]", "[^e]", "[a-z,:{}é]"])
@pytest.mark.parametrize(("least", "most"), [(0, 4), (3, 3), (5, 300), (4, None)])
def test_a_string_with_a_class_and_counts(real_llama3, characters, least, most):
    counts = {"minLength": least} | ({"maxLength": most} if most else {})
    schema = {"type": "array", "items": {**STRING, "pattern": f"^{characters}*$", **counts}}
    string = rf'"(?:(?!["\x00-\x1f]){characters}){{{least},{most or ""}}}"'
    pattern = regex.compile(rf"\[{string}(?:,{string})*\]")
    texts = {token: text.decode(errors="replace") for token, text in enumerate(real_llama3.tokens) if text}
    # Escapes and parts of characters are left to `validate`.
    texts = {token: text for token, text in texts.items() if not {*text} & {"\\", "\ufffd"}}
    for prefix in ['["', '["ab']:
        matcher = mw.Matcher(
            mw.Grammar.json_schema(schema, whitespace="compact"), real_llama3.vocabulary, prefix=prefix
        )
        allowed = real_llama3.check_against_validate(matcher, prefix)
        expected = {token for token, text in texts.items() if pattern.fullmatch(prefix + text, partial=True)}
        real_llama3.check_same(allowed & texts.keys(), expected, prefix)


def walk(real, oracle, matcher, budgeted, random):
    state, written = oracle.start, []
    for _ in range(3):
        allowed = real.check_against_validate(matcher, written)
        real.check_same(allowed_by(budgeted, real.vocabulary), allowed, written)
        sample = {*random.choices(range(len(real.tokens)), k=100), *random.choices(sorted(allowed), k=100)}
        real.check_same(allowed & sample, {token for token in sample if oracle.after(state, token)}, written)
        if not (choices := sorted(allowed - set(real.vocabulary.eos))):
            break
        token = random.choice(choices)
        assert matcher.accept(token)
        assert budgeted.accept(token)
        written.append(real.tokens[token])
        state = oracle.after(state, token)


@examples(8)
@given(random=randoms, seed=seeds, budgets=cache_budgets)
def test_generated_grammars(real, random, seed, budgets):
    rules = generators.context_free(random)
    note(to_gbnf(rules))
    oracle = Oracle(rules, real.tokens, real.vocabulary.eos)
    assume(not oracle.is_empty())
    # A grammar with no cache would start over at each of the many calls of `validate`, so it gets a twin.
    with limits({"step_work": STEP_WORK}):
        matcher = mw.Matcher(mw.Grammar.gbnf(to_gbnf(rules)), real.vocabulary)
        with limits(budgets):
            budgeted = mw.Matcher(mw.Grammar.gbnf(to_gbnf(rules)), real.vocabulary)
        walk(real, oracle, matcher, budgeted, Random(seed))


@pytest.mark.parametrize(("schema", "value"), SCHEMAS)
def test_schemas(real, schema, value):
    for key_order in ["declared", "any"] if isinstance(value, dict) else ["declared"]:
        grammar = mw.Grammar.json_schema(schema, key_order=key_order)
        real.check_along(grammar, json.dumps(value, ensure_ascii=False), places=5)


@pytest.mark.parametrize("follower", ['"("', "/[a-z]/", '" "'])
def test_a_wide_terminal_that_can_begin_and_end_inside_a_token(real, follower):
    grammar = mw.Grammar.lark(f'start: " " WIDE [{follower} start ")"]\nWIDE: /([^e(]|e[^n-r(])+/')
    real.check_along(grammar, " a b", places=3)


def test_a_vocabulary_with_too_many_exits_to_prepare():
    runs = [bytes(run) for length in range(2, 8) for run in itertools.product(b'",: 1', repeat=length)]
    tokens = [*(bytes([byte]) for byte in range(256)), *runs, None]
    real = Real(mw.Vocabulary(tokens, eos=[len(tokens) - 1]), lambda text: list(text.encode()))
    real.check_along(mw.Grammar.json_schema({"type": "object"}), '{"":[1,""]}', places=6)


def test_shared_grammars(real, shared):
    for case in map(json.loads, (shared / "grammars.jsonl").read_text().splitlines()):
        grammar = getattr(mw.Grammar, case["kind"])(case["grammar"])
        real.check_along(grammar, case["accept"][0], places=3)


def test_a_search_whose_usual_state_has_one_too(llama3):
    schema = {"type": "string", "pattern": r"((?:[^/]*/)*)(?=\.(yaml|json))"}
    matcher = mw.Matcher(mw.Grammar.json_schema(schema), llama3, prefix='"a/b')
    assert allowed_by(matcher, llama3) == {token for token in range(len(llama3)) if matcher.validate([token])}
