import json
import lzma
import re

import jsonschema
import lark
import numpy as np
import pytest

import maskwright as mw
from support.walks import allowed, at_random, by_length, fewest_tokens, walk

ARITHMETIC = """
start: sum
sum: sum ("+" | "*") sum | "(" sum ")" | NUMBER
%import common.NUMBER
%ignore " "
"""
RECORD = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "minLength": 3},
        "tags": {"type": "array", "items": {"type": "string"}, "minItems": 3, "uniqueItems": True},
        "extra": {"type": "object", "minProperties": 2},
        "born": {"type": "string", "format": "date"},
        "next": {"$ref": "#"},
    },
    "required": ["name", "born"],
}


def is_record(text):
    return jsonschema.Draft202012Validator(RECORD).is_valid(json.loads(text))


NOTATIONS = {
    "regex": (
        lambda: mw.Grammar.regex(r"[a-z ]{30,200}\.\w+ 海 END"),
        re.compile(r"[a-z ]{30,200}\.\w+ 海 END").fullmatch,
    ),
    "gbnf": (
        lambda: mw.Grammar.gbnf('root ::= "<" root ">" | [^<>]* "ANSWER: " [A-D]'),
        lambda text: re.fullmatch(r"<*[^<>]*ANSWER: [A-D]>*", text) and text.count("<") == text.count(">"),
    ),
    "lark": (lambda: mw.Grammar.lark(ARITHMETIC), lambda text: lark.Lark(ARITHMETIC).parse(text)),
    "schema": (lambda: mw.Grammar.json_schema(RECORD), is_record),
    "any order": (lambda: mw.Grammar.json_schema(RECORD, key_order="any"), is_record),
}


@pytest.fixture(scope="module")
def samplers(llama3):
    return [at_random(0), by_length(llama3, np.argmax), by_length(llama3, np.argmin)]


@pytest.fixture(scope="module")
def real_schemas(shared):
    with lzma.open(shared / "maskbench.jsonl.xz", "rt", encoding="utf-8") as lines:
        cases = [json.loads(line) for number, line in enumerate(lines) if number % 25 == 0]
    compiled = []
    for case in cases:
        try:
            compiled.append((case, mw.Grammar.json_schema(case["grammar"])))
        except mw.GrammarError:
            continue
    assert len(compiled) > 300
    return compiled


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize("spare", [0, 1, 20])
def test_any_sampler_finishes_in_time(llama3, samplers, notation, spare):
    make, is_valid = NOTATIONS[notation]
    grammar = make()
    budget = fewest_tokens(grammar, llama3) + spare
    for choose in samplers:
        tokens = walk(mw.Matcher(grammar, llama3, max_tokens=budget), llama3, choose, most=budget)
        assert is_valid(llama3.decode(tokens))


def test_values_that_must_differ_are_budgeted_for(llama3, samplers):
    schema = {**RECORD, "required": ["tags", "extra"]}
    grammar = mw.Grammar.json_schema(schema)
    for spare in (0, 5, 80):
        budget = fewest_tokens(grammar, llama3) + spare
        for choose in samplers:
            tokens = walk(mw.Matcher(grammar, llama3, max_tokens=budget), llama3, choose, most=budget)
            jsonschema.validate(json.loads(llama3.decode(tokens)), schema)


def test_many_required_keys_in_any_order(llama3, llama3_encoding):
    record = {f"key{number}": number for number in reversed(range(150))}
    schema = {"properties": {key: {"type": "integer"} for key in sorted(record)}, "required": list(record)}
    tokens = llama3_encoding.encode(json.dumps(record))
    matcher = mw.Matcher(mw.Grammar.json_schema(schema, key_order="any"), llama3, max_tokens=2 * len(tokens))
    assert matcher.validate(tokens[:20]) == 20


def test_an_ending_is_found_where_the_first_choices_only_recurse(llama3):
    schema = {
        "type": "object",
        "properties": {**{key: {"$ref": "#"} for key in "abcd"}, "leaf": {"type": "null"}},
        "additionalProperties": False,
        "not": {"properties": dict.fromkeys(["a", "b", "c", "d", "leaf"], False)},
    }
    for key_order in ("declared", "any"):
        matcher = mw.Matcher(mw.Grammar.json_schema(schema, key_order=key_order), llama3, max_tokens=12)
        jsonschema.validate(json.loads(llama3.decode(walk(matcher, llama3, at_random(0), 12))), schema)


def test_the_error_names_a_budget_that_works(llama3):
    grammar = mw.Grammar.json_schema({"const": {"a": "b"}})
    assert fewest_tokens(grammar, llama3) == 6  # {" a ":" b "} EOS
    with pytest.raises(mw.BudgetError, match="max_tokens=5 is too few"):
        mw.Matcher(grammar, llama3, max_tokens=5)
    assert len(walk(mw.Matcher(grammar, llama3, max_tokens=6), llama3, at_random(1))) == 6


def test_a_choice_is_priced_in_tokens_not_bytes(llama3):
    matcher = mw.Matcher(mw.Grammar.regex("zqxj|international"), llama3, max_tokens=2)
    assert [llama3[token] for token in allowed(matcher, llama3)] == [b"international"]


def test_one_token_is_enough_for_the_empty_text(llama3):
    matcher = mw.Matcher(mw.Grammar.regex("a*"), llama3, max_tokens=1)
    assert allowed(matcher, llama3).tolist() == llama3.eos


@pytest.mark.parametrize(("ids", "steers"), [("2", False), ("2-3", False), ("1-2", True)])
def test_an_eos_in_a_range_of_ids_is_the_closing_one(ids, steers):
    vocabulary = mw.Vocabulary([b"a", None, None, None], eos=[2, 3])
    matcher = mw.Matcher(mw.Grammar.gbnf(f'root ::= "a" <[{ids}]>'), vocabulary, max_tokens=2)
    assert matcher.accept(0)
    assert 1 not in allowed(matcher, vocabulary)
    assert matcher.accept(2)
    assert (matcher.finished, matcher.steered) == (True, steers)


def test_a_prefix_is_not_counted(llama3):
    grammar = mw.Grammar.regex(r"(\w+ ){20}end")
    matcher = mw.Matcher(grammar, llama3, max_tokens=2, prefix="word " * 20)
    assert llama3.decode(walk(matcher, llama3, at_random(0))) == "end"


def test_a_negative_budget_is_refused(llama3):
    with pytest.raises(ValueError, match="max_tokens cannot be -1"):
        mw.Matcher(mw.Grammar.regex("a"), llama3, max_tokens=-1)


def test_steered_follows_rollback_and_fork(llama3, llama3_encoding):
    matcher = mw.Matcher(mw.Grammar.regex(r"[a-z ]+\."), llama3, max_tokens=6)
    words = llama3_encoding.encode("one two three four five")
    assert matcher.validate(words) == 4
    assert all(map(matcher.accept, words[:4]))
    assert not matcher.steered
    fork = matcher.fork()
    assert llama3.decode(walk(fork, llama3, at_random(0))).endswith(".")
    assert (fork.steered, matcher.steered) == (True, False)
    fork.rollback(3)
    assert not fork.steered
    assert fork.validate(words[3:]) == 1


def test_a_budget_that_does_not_bind_changes_no_mask(llama3, llama3_encoding, real_schemas):
    for case, grammar in real_schemas[::4]:
        plain, budgeted = mw.Matcher(grammar, llama3), mw.Matcher(grammar, llama3, max_tokens=20_000)
        masks = mw.new_mask(2, llama3)
        for token in llama3_encoding.encode_ordinary("".join(case["accept"][:1]))[:100]:
            plain.fill_mask(masks, 0)
            budgeted.fill_mask(masks, 1)
            assert (masks[0] == masks[1]).all(), case["id"]
            assert plain.accept(token) == budgeted.accept(token)
        assert not budgeted.steered


def test_real_instances_are_budget_enough(llama3, llama3_encoding, real_schemas):
    spare = [
        len(llama3_encoding.encode_ordinary(text)) + 1 - fewest_tokens(grammar, llama3)
        for case, grammar in real_schemas
        for text in case["accept"]
    ]
    assert np.mean(np.array(spare) >= 0) >= 0.99


def test_real_schemas_finish_in_time(llama3, samplers, real_schemas):
    for number, (case, grammar) in enumerate(real_schemas):
        budget = fewest_tokens(grammar, llama3) + 10
        if budget < 100:
            tokens = walk(
                mw.Matcher(grammar, llama3, max_tokens=budget), llama3, samplers[number % 2], budget
            )
            assert grammar.matches(llama3.decode(tokens)), case["id"]
