"""Holds the grammars that have a `lexer` option to Lark's own parser, at a larger scale than the tests.

    python benches/lark_agreement.py CASES [--walks 1000] [--mutations 1000] [--llama3]
    python benches/lark_agreement.py --standard-library [--every 1]

Half of the walks start from nothing, and half from a real text cut at a random point. A budget ends each.
It needs `lark`, and exits with 1 if any text is judged differently.
"""

import argparse
import random
import sys
import sysconfig
import tokenize
from pathlib import Path

import lark
from common import CASES_HELP, ENCODING, EOS, read_cases

import maskwright as mw

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.languages import Walker, mutated, vocabulary_from
from support.lark_judge import Judge

# The tokens that a walk may have beyond its shortest ending.
SPARE_FROM_NOTHING, SPARE_AFTER_A_CUT = 60, 15


def count_differences(name, grammar, judge, texts):
    verdicts = [(text, grammar.matches(text), judge.accepts(text)) for text in texts]
    differences = [(text, ours) for text, ours, larks in verdicts if ours != larks]
    print(
        f"{name}: {len(verdicts)} texts, {sum(v[2] for v in verdicts)} valid, {len(differences)} differ",
        flush=True,
    )
    for text, ours in differences:
        print(f"  only {'we' if ours else 'Lark'} accepted {text!r}")
    return len(differences)


def check_case(case, arguments):
    rng, text, lexer = random.Random(arguments.seed), case["accept"][0], case["options"]["lexer"]
    grammar, judge = mw.Grammar.lark(case["grammar"], lexer=lexer), Judge(case["grammar"], lexer)
    vocabulary = (
        mw.Vocabulary.from_tiktoken(ENCODING, eos=EOS) if arguments.llama3 else vocabulary_from(text, rng)
    )
    walker = Walker(grammar, vocabulary, rng)
    walks = [
        walker.finish(text[: rng.randrange(len(text))], SPARE_AFTER_A_CUT)
        if number % 2
        else walker.finish("", SPARE_FROM_NOTHING)
        for number in range(arguments.walks)
    ]
    rejected = [text for text in walks if not judge.accepts(text)]
    print(
        f"{case['id']}: {len(walks)} walks, {len(set(walks))} distinct, {len(rejected)} rejected", flush=True
    )
    for walk in rejected:
        print(f"  Lark rejected {walk!r}")
    mutations = (mutated(text, rng) for _ in range(arguments.mutations))
    return len(rejected) + count_differences(f"{case['id']}, mutated", grammar, judge, mutations)


def check_standard_library(every):
    source = Path(lark.__file__).with_name("grammars").joinpath("python.lark").read_text(encoding="utf-8")
    grammar = mw.Grammar.lark(source, start="file_input", lexer="contextual")
    folder = Path(sysconfig.get_path("stdlib"))
    left_out = {"site-packages", "test", "tests", "idle_test"}
    paths = sorted(
        path for path in folder.rglob("*.py") if left_out.isdisjoint(path.relative_to(folder).parts)
    )

    def read(path):
        with tokenize.open(path) as file:
            return file.read()

    judge = Judge(source, "contextual", start="file_input")
    return count_differences("standard library", grammar, judge, map(read, paths[::every]))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", type=Path, nargs="?", help=CASES_HELP)
    parser.add_argument("--walks", type=int, default=1000, help="for each grammar")
    parser.add_argument("--mutations", type=int, default=1000, help="of each grammar's first text")
    parser.add_argument(
        "--llama3", action="store_true", help="walk with its tokens, not with pieces of the text"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--standard-library", action="store_true", help="compare on this Python's, without its tests"
    )
    parser.add_argument("--every", type=int, default=1, help="take every Nth file of it")
    arguments = parser.parse_args()
    if not (arguments.cases or arguments.standard_library):
        parser.error("give a file of cases, or --standard-library")
    cases = read_cases(arguments.cases) if arguments.cases else []
    faults = sum(check_case(case, arguments) for case in cases if "lexer" in case.get("options", {}))
    faults += check_standard_library(arguments.every) if arguments.standard_library else 0
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
