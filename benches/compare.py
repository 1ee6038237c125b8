"""Times maskwright beside other engines on grammars that none has seen, and draws the percentiles.

    git clone https://github.com/guidance-ai/jsonschemabench
    python benches/compare.py jsonschemabench/maskbench/data [FILE...] [--every N] [--plot latency.png]

Each engine has a process of its own, and they take turns. A step is one mask and one token of a case's first
valid text; the first mask runs from the grammar's source to a filled mask. Ratios are over the cases that
both engines take.
"""

import argparse
import functools
import itertools
import multiprocessing
import time
from pathlib import Path

import numpy as np
from common import CASES_HELP, ENCODING, EOS, read_cases, time_steps, token_bytes, tokens_of
from tqdm import tqdm

SECONDS_FOR_A_CASE = 60
CASES_FOR_A_TURN = 100


def maskwright(mask, spare_tokens=None, **schema_options):
    import maskwright as mw

    vocabulary = mw.Vocabulary(token_bytes(), eos=[EOS])

    def start(kind, source, length):
        options = schema_options if kind == "json_schema" else {}
        budget = None if spare_tokens is None else length + spare_tokens
        matcher = mw.Matcher(getattr(mw.Grammar, kind)(source, **options), vocabulary, max_tokens=budget)
        return functools.partial(matcher.fill_mask, mask), matcher.accept

    return start


def llguidance(mask):
    import llguidance.tiktoken

    tokenizer = llguidance.tiktoken.lltokenizer_from_encoding(ENCODING, eos_token=EOS)

    def start(kind, source, length):
        is_schema = kind == "json_schema"
        grammar = (
            f'{{"grammars": [{{"json_schema": {source}}}]}}'
            if is_schema
            else llguidance.grammar_from(kind, source)
        )
        matcher = llguidance.LLMatcher(tokenizer, grammar, log_level=0)
        if matcher.is_error():
            raise ValueError(matcher.get_error())
        fill = functools.partial(matcher.unsafe_compute_mask_ptr, mask.ctypes.data, mask.nbytes)
        return fill, matcher.consume_token

    return start


def glrmask(mask, strategy="FAST_MASKS"):
    import glrmask

    vocabulary = glrmask.Vocab.from_id_to_bytes({id: text for id, text in enumerate(token_bytes()) if text})
    glrmask._internal.prepare_vocab_for_compile(vocabulary)
    glrmask._internal.prepare_vocab_for_dynamic_compile(vocabulary)

    def start(kind, source, length):
        if kind not in ("json_schema", "lark"):
            raise ValueError(f"GLRMask does not read {kind}")
        closed = glrmask.Expr.sequence(
            getattr(glrmask.Grammar, f"from_{kind}")(source), glrmask.TokenSet([EOS])
        )
        state = (
            glrmask.Grammar.from_expr(closed)
            .compile(vocabulary, mask_strategy=getattr(glrmask.MaskStrategy, strategy))
            .start()
        )
        return functools.partial(state.fill_mask, mask[0]), state.commit_token

    return start


ENGINES = {
    "maskwright": maskwright,
    "maskwright, any order": functools.partial(maskwright, key_order="any"),
    "any order, 4,096 spare": functools.partial(maskwright, spare_tokens=4096, key_order="any"),
    "any order, 4 spare": functools.partial(maskwright, spare_tokens=4, key_order="any"),
    "llguidance": llguidance,
    "GLRMask": glrmask,
    "GLRMask, fast compile": functools.partial(glrmask, strategy="FAST_COMPILE"),
}


@functools.cache
def loaded(engine):
    return ENGINES[engine](np.zeros((1, -(-ENCODING.n_vocab // 32)), dtype=np.int32))


def time_case(engine, case):
    """Microseconds to the first mask and for each step, or `None` if the engine refuses the case."""
    start, tokens = loaded(engine), tokens_of(case["accept"][0])
    began = time.perf_counter_ns()
    try:
        fill, accept = start(case["kind"], case["grammar"], len(tokens))
        fill()
        first_mask = (time.perf_counter_ns() - began) / 1000
        steps = time_steps(fill, accept, tokens)
    except (ValueError, RuntimeError):
        return None
    return steps and (first_mask, steps)


def time_engines(engines, cases):
    """By engine and case. The engines take turns, so that a machine whose speed drifts treats them alike."""
    context = multiprocessing.get_context("spawn")
    pools = {engine: context.Pool(1) for engine in engines}
    results = {engine: {} for engine in engines}
    for start in tqdm(range(0, len(cases), CASES_FOR_A_TURN), leave=False, disable=None):
        for engine, case in itertools.product(engines, cases[start : start + CASES_FOR_A_TURN]):
            try:
                if result := pools[engine].apply_async(time_case, (engine, case)).get(SECONDS_FOR_A_CASE):
                    results[engine][case["id"]] = result
            except multiprocessing.TimeoutError:
                pools[engine].terminate()
                pools[engine] = context.Pool(1)
    for pool in pools.values():
        pool.terminate()
    return {engine: timed for engine, timed in results.items() if timed}


def samples(results):
    firsts, steps = zip(*results, strict=True)
    return {"step": np.concatenate(steps), "first mask": np.array(firsts)}


def figures(results):
    step, first = samples(results).values()
    return {
        "step mean": step.mean(),
        "step p50": np.median(step),
        "step p99": np.percentile(step, 99),
        "step p99.9": np.percentile(step, 99.9),
        "first mask mean": first.mean(),
        "first mask p50": np.median(first),
        "whole request": (step.sum() + first.sum()) / len(first),
    }


def print_table(name, total, by_engine):
    ours = next(iter(by_engine.values()))
    columns = {}
    for engine, results in by_engine.items():
        column = columns[engine] = {"cases taken": f"{len(results)} of {total}"}
        both = sorted(results.keys() & ours.keys())
        mine, theirs = (figures([side[id] for id in both]) for side in (ours, results))
        for row, value in figures(results.values()).items():
            column[row] = f"{value:,.1f}" + ("" if results is ours else f" ({theirs[row] / mine[row]:.1f}×)")
    print(f"\n| {name}, µs | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for row in next(iter(columns.values())):
        print(f"| {row} | {' | '.join(column[row] for column in columns.values())} |")


def plot(path, by_file):
    import matplotlib.pyplot as plt

    figure, grid = plt.subplots(
        len(by_file), 2, figsize=(10, 3.4 * len(by_file)), squeeze=False, layout="constrained"
    )
    for (name, by_engine), row in zip(by_file.items(), grid, strict=True):
        for engine, results in by_engine.items():
            for axes, (what, values) in zip(row, samples(results.values()).items(), strict=True):
                last = max(1 - 1 / len(values), 0.9)
                shares = 1 - np.geomspace(0.99, 1 - min(last, 0.999), 200)
                colour = f"C{list(ENGINES).index(engine)}"
                axes.loglog(1 / (1 - shares), np.quantile(values, shares), label=engine, color=colour)
                axes.set(title=f"{name}: {what}", xlabel="percentile", ylabel="µs")
        for axes in row:
            limits = axes.get_xlim()
            axes.set_xticks([2, 10, 100, 1000], ["50", "90", "99", "99.9"])
            axes.set_xticks([], minor=True)
            axes.set_xlim(limits)
            axes.grid(alpha=0.3)
    grid[0, 0].legend()
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="+", type=Path, help=f"{CASES_HELP}; or folders of such files")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES), metavar="ENGINE")
    parser.add_argument("--every", type=int, default=1, help="in files of over 1,000 cases, take every Nth")
    parser.add_argument("--plot", type=Path, default=Path("latency.png"))
    arguments = parser.parse_args()

    by_file = {}
    for given in arguments.cases:
        for path in sorted(given.glob("*.jsonl*")) or [given]:
            cases = read_cases(path)
            cases = cases[:: arguments.every if len(cases) > 1000 else 1]
            has_schemas = any(case["kind"] == "json_schema" for case in cases)
            engines = [engine for engine in arguments.engines if has_schemas or "any order" not in engine]
            if timed := time_engines(engines, cases):
                name = path.name.split(".")[0]
                by_file[name] = timed
                print_table(name, len(cases), timed)
    plot(arguments.plot, by_file)


if __name__ == "__main__":
    main()
