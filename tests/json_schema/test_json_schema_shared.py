"""A fixed sample of outside test sets. No invalid text is accepted, and no case that passed may fail.

The baseline lists the cases of the sample that do not pass; all others must. Run with UPDATE_BASELINE=1 to
write it anew, and with SCHEMA_EVERY=1 to walk every case.
"""

import json
import lzma
import os
import random
from pathlib import Path

import pytest

import maskwright as mw
from support.schema_oracle import judge, walk

BASELINE = Path(__file__).with_name("json_schema_baseline.json")
SAMPLES = {"maskbench": 16, "schema-suite": 1, "schema-formats": 1}


def sample(shared, name, every):
    with lzma.open(shared / f"{name}.jsonl.xz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for number, line in enumerate(lines) if number % every == 0]


def compiled(case, key_order):
    try:
        return mw.Grammar.json_schema(case["grammar"], key_order=key_order)
    except mw.GrammarError:
        return None


def passes(case, key_order):
    grammar = compiled(case, key_order)
    if grammar is None:
        return not case["accept"]
    assert not [*filter(grammar.matches, case["reject"])], case["id"]
    return all(map(grammar.matches, case["accept"]))


@pytest.mark.parametrize("key_order", ["declared", "any"])
@pytest.mark.parametrize("name", SAMPLES)
def test_no_case_regresses(shared, name, key_order):
    failing = [case["id"] for case in sample(shared, name, SAMPLES[name]) if not passes(case, key_order)]
    baseline = json.loads(BASELINE.read_text())
    if os.environ.get("UPDATE_BASELINE"):
        baseline[f"{name} {key_order}"] = failing
        BASELINE.write_text(json.dumps(baseline, indent=1) + "\n")
    assert failing == baseline[f"{name} {key_order}"]


@pytest.mark.parametrize(("name", "every"), [("maskbench", 64), ("schema-suite", 2)])
def test_walks_end_in_valid_texts(shared, name, every):
    choices, finished = random.Random(0), 0
    cases = sample(shared, name, int(os.environ.get("SCHEMA_EVERY", every)))
    for case in cases:
        grammar = compiled(case, choices.choice(["declared", "any"]))
        if grammar and (text := walk(grammar, choices)):
            assert judge(case["grammar"])(text), (case["id"], text)
            finished += 1
    assert finished > len(cases) / 2
