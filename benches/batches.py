"""Times the batch calls beside llguidance's and XGrammar's, with the Llama 3 vocabulary.

    python benches/batches.py CASES

Each sequence has its own schema from CASES, and follows the first tokens of a valid instance: once with a
grammar that is new, and once more as a later request would. Each engine first runs a few other schemas, as a
server would have, and compiling is not timed. Schemas that are long or constrain strings are left out:
XGrammar can take minutes to compile them. The engines take turns, and a figure is the median of the rounds.

Then all sequences have one schema, and each its own text: on a new grammar, and under tight budgets.
"""

import argparse
import functools
import itertools
import json
import os
import random
import re
import statistics
import time
from pathlib import Path

import llguidance
import llguidance.numpy
import llguidance.tiktoken
import torch
import xgrammar
from common import CASES_HELP, ENCODING, EOS, read_cases, token_bytes

import maskwright as mw

TOKENS = token_bytes()
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
ROUNDS = 9
WARM_UP_SEQUENCES = 16
LONGEST_SCHEMA = 1200
SLOW_TO_COMPILE = re.compile(r'"(m(in|ax)Length|pattern|patternProperties|format|maxItems)"')

TEXT = {"type": "string"}
ORDER = {
    "type": "object",
    "properties": {
        "customer": TEXT,
        "note": TEXT,
        "quantity": {"type": "integer", "minimum": 1},
        "status": {"enum": ["open", "paid", "sent"]},
        "tags": {"type": "array", "items": TEXT},
        "address": {"type": "object", "properties": {"street": TEXT, "city": TEXT}, "required": ["city"]},
    },
    "required": ["customer", "status", "tags"],
}
ORDER_TOKENS = 40
SPARE_TOKENS = 4


class Maskwright:
    def __init__(self):
        self.vocabulary = mw.Vocabulary(TOKENS, eos=[EOS])

    def start(self, schema):
        return mw.Matcher(mw.Grammar.json_schema(schema), self.vocabulary)

    def takes(self, schema, tokens):
        return self.start(schema).validate(tokens) == len(tokens)

    def calls(self, matchers, mask, threads):
        fill = functools.partial(mw.fill_masks, matchers, mask, threads=threads)
        return fill, functools.partial(mw.accept_tokens, matchers, threads=threads)


class LLGuidance:
    def __init__(self):
        self.tokenizer = llguidance.tiktoken.lltokenizer_from_encoding(ENCODING, eos_token=EOS)

    def start(self, schema):
        return llguidance.LLMatcher(self.tokenizer, llguidance.grammar_from("json", schema), log_level=0)

    def takes(self, schema, tokens):
        return self.start(schema).validate_tokens(tokens) == len(tokens)

    def calls(self, matchers, mask, threads):
        executor = llguidance.LLExecutor(threads)
        rows = [(matcher, row) for row, matcher in enumerate(matchers)]
        return (
            functools.partial(llguidance.numpy.fill_next_token_bitmask_par, executor, rows, mask),
            lambda tokens: llguidance.numpy.consume_token_par(
                executor, list(zip(matchers, tokens, strict=True))
            ),
        )


class XGrammar:
    def __init__(self):
        info = xgrammar.TokenizerInfo([token or b"" for token in TOKENS], stop_token_ids=[EOS])
        self.compiler = xgrammar.GrammarCompiler(info, max_threads=CORES)

    def start(self, schema):
        return xgrammar.GrammarMatcher(self.compiler.compile_json_schema(schema, strict_mode=False))

    def takes(self, schema, tokens):
        return all(map(self.start(schema).accept_token, tokens))

    def calls(self, matchers, mask, threads):
        batch = xgrammar.BatchGrammarMatcher(threads)
        fill = functools.partial(batch.batch_fill_next_token_bitmask, matchers, torch.from_numpy(mask))
        return fill, functools.partial(batch.batch_accept_token, matchers)


def usable_cases(path, engines, steps):
    """Schemas in a seeded order, each with the first tokens of an instance that all engines accept."""
    cases = read_cases(path)
    random.Random(0).shuffle(cases)
    for case in cases:
        schema = case["grammar"]
        if len(schema) > LONGEST_SCHEMA or SLOW_TO_COMPILE.search(schema):
            continue
        tokens = ENCODING.encode_ordinary(case["accept"][0])[:steps]
        try:
            if len(tokens) == steps and all(engine.takes(schema, tokens) for engine in engines):
                yield schema, tokens
        except (ValueError, RuntimeError):
            continue


def rates(engine, cases, threads):
    """Masks a second on first use, the same on a later one, and accepted tokens a second on first use."""
    mask = mw.new_mask(len(cases), TOKENS)
    matchers = [engine.start(schema) for schema, _ in cases]
    fill, accept = engine.calls(matchers, mask, threads)
    first_use, accepts = replay(fill, accept, cases)
    for matcher in matchers:
        matcher.reset()
    return first_use, replay(fill, accept, cases)[0], accepts


def replay(fill, accept, cases):
    filling = accepting = 0.0
    steps = len(cases[0][1])
    for step in range(steps):
        tokens = [instance[step] for _, instance in cases]
        began = time.perf_counter()
        fill()
        filled = time.perf_counter()
        verdicts = accept(tokens)
        accepting += time.perf_counter() - filled
        filling += filled - began
        assert all(verdicts)
    return len(cases) * steps / filling, len(cases) * steps / accepting


def one_round(peers, warm_up, cases, threads):
    # A new vocabulary, whose cache holds nothing from the rounds before.
    engines = {"maskwright": Maskwright(), **peers}
    for engine in engines.values():
        rates(engine, warm_up, threads)
    return {name: rates(engine, cases, threads) for name, engine in engines.items()}


def costly_rate(sequences, threads):
    """First masks a second, of patterns that each have their own class of characters."""
    vocabulary, choose = mw.Vocabulary(TOKENS, eos=[EOS]), random.Random(0).sample
    classes = ["".join(choose("abcdefghijklmnopqrstuvwxyz ", 20)) for _ in range(sequences)]
    matchers = [mw.Matcher(mw.Grammar.regex(f"([{letters}]{{1,9}}[,.])+"), vocabulary) for letters in classes]
    mask = mw.new_mask(sequences, vocabulary)
    began = time.perf_counter()
    mw.fill_masks(matchers, mask, threads=threads)
    return sequences / (time.perf_counter() - began)


def orders(count):
    """Different instances of `ORDER`, each of as many tokens."""
    rng, words = random.Random(0), [token.decode() for token in TOKENS[5000:20_000] if token.isalpha()]
    while count:
        order = {
            "customer": rng.choice(words),
            "note": " ".join(rng.sample(words, rng.randint(1, 9))),
            "quantity": rng.randint(1, 9999),
            "status": rng.choice(["open", "paid", "sent"]),
            "tags": rng.sample(words, rng.randint(1, 5)),
            "address": {"street": rng.choice(words), "city": rng.choice(words)},
        }
        kept = {key: value for key, value in order.items() if key in ORDER["required"] or rng.random() < 0.5}
        if len(tokens := ENCODING.encode_ordinary(json.dumps(kept))) == ORDER_TOKENS:
            count -= 1
            yield None, tokens


def report_one_schema(peers, sequences):
    ours, cases, mask = Maskwright(), list(orders(sequences)), mw.new_mask(sequences, TOKENS)

    def forks(schema, max_tokens=None):
        first = mw.Matcher(mw.Grammar.json_schema(schema), ours.vocabulary, max_tokens=max_tokens)
        return [first.fork() for _ in cases]

    unique = ORDER | {"properties": ORDER["properties"] | {"tags": {"items": TEXT, "uniqueItems": True}}}
    rows = {
        "maskwright": (ours, lambda: forks(ORDER)),
        "maskwright, tight budgets": (ours, lambda: forks(ORDER, ORDER_TOKENS + 1 + SPARE_TOKENS)),
        "maskwright, unique tags": (ours, lambda: forks(unique)),
    }
    for name, peer in peers.items():
        rows[name] = (peer, lambda peer=peer: [peer.start(json.dumps(ORDER)) for _ in cases])
    print("\n| one schema, first use | ms for a batch | masks a second, one thread | two threads |")
    print("|---|--:|--:|--:|")
    for name, (engine, start) in rows.items():
        rounds = [
            [replay(*engine.calls(start(), mask, threads), cases)[0] for threads in (1, 2)]
            for _ in range(ROUNDS)
        ]
        one, two = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {name} | {1000 * sequences / one:.2f} | {one:,.0f} | {two:,.0f} ({two / one:.2f}×) |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path, help=CASES_HELP)
    parser.add_argument("--sequences", type=int, default=256)
    parser.add_argument("--steps", type=int, default=32)
    arguments = parser.parse_args()

    peers = {"llguidance": LLGuidance(), "XGrammar": XGrammar()}
    usable = usable_cases(arguments.cases, [Maskwright(), *peers.values()], arguments.steps)
    warm_up = list(itertools.islice(usable, WARM_UP_SEQUENCES))
    cases = list(itertools.islice(usable, arguments.sequences))
    print(f"{len(cases)} sequences, {arguments.steps} steps\n")
    print("| threads | engine | masks a second, first use | later use | accepts a second |")
    print("|--:|---|--:|--:|--:|")
    for threads in sorted({1, CORES}):
        rounds = [one_round(peers, warm_up, cases, threads) for _ in range(ROUNDS)]
        medians = {
            name: [statistics.median(each[name][column] for each in rounds) for column in range(3)]
            for name in rounds[0]
        }
        for name, figures in medians.items():
            cells = [
                f"{theirs:,.0f}" + ("" if name == "maskwright" else f" ({ours / theirs:.1f}×)")
                for ours, theirs in zip(medians["maskwright"], figures, strict=True)
            ]
            print(f"| {threads} | {name} | {' | '.join(cells)} |")

    pairs = [[costly_rate(arguments.sequences, threads) for threads in (1, 2)] for _ in range(ROUNDS)]
    one, two = map(statistics.median, zip(*pairs, strict=True))
    print(f"\nCostly masks a second: {one:,.0f} on one thread, {two:,.0f} on two, {two / one:.2f} times")
    report_one_schema(peers, arguments.sequences)


if __name__ == "__main__":
    main()
