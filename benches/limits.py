"""What hostile grammars cost, and whether memory stays flat over many ordinary ones. It needs Linux.

Run it on a release build: `python benches/limits.py [WORD...]` for the cases whose names hold a word, and
`python benches/limits.py --soak`. It needs `llama-models`, for Llama 3's vocabulary.
"""

import argparse
import os
import random
import resource
import signal
import sys
import time
from pathlib import Path

from common import ENCODING, EOS

import maskwright as mw

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.hostile import CASES, VOCABULARY_CASES, Case

MAX_SECONDS, MAX_MIB = 2, 1024
GIVE_UP_SECONDS = 20
SOAK_GRAMMARS = 100_000

VOCABULARY = mw.Vocabulary.from_tiktoken(ENCODING, eos=EOS)


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def measure(name: str, case: Case) -> bool:
    """Prints a row, and says whether every call kept within the bounds."""
    # tiktoken takes quadratic time on a long run of one character.
    chunks = (case.sentence[start : start + 500] for start in range(0, len(case.sentence), 500))
    tokens = [token for chunk in chunks for token in ENCODING.encode_ordinary(chunk)]
    outcome, before, times = "works", resident_mib(), [time.process_time()]
    try:
        for _ in case.steps(VOCABULARY, lambda _: tokens):
            times.append(time.process_time())
    except mw.LimitError as error:
        outcome = error.limit
    times.append(time.process_time())
    slowest = max(map(float.__sub__, times[1:], times))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024 - before
    is_within = slowest <= MAX_SECONDS and peak <= MAX_MIB
    figures = f"{slowest:12.2f} {times[-1] - times[0]:9.2f} {peak:9.0f}"
    print(f"{name:28} {outcome:13} {figures}{'' if is_within else '  MISS'}", flush=True)
    return is_within


def measure_in_child(name: str, case: Case) -> bool:
    """Each case has its own process, and so its own peak."""
    if not (child := os.fork()):
        resource.setrlimit(resource.RLIMIT_CPU, (GIVE_UP_SECONDS, GIVE_UP_SECONDS))
        os._exit(0 if measure(name, case) else 1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status < 0:
        print(f"{name:28} {signal.Signals(-status).name}  MISS", flush=True)
    return status == 0


def different_grammar(index: int, word: str) -> tuple[mw.Grammar, str]:
    """A grammar with terminals that no earlier one had, and a sentence."""
    match index % 4:
        case 0:
            field = {"type": "string", "pattern": f"^{word}[a-z]{{1,{index + 2}}}$"}
            return mw.Grammar.json_schema({"properties": {word: field}}), f'{{"{word}": "{word}ab"}}'
        case 1:
            return mw.Grammar.regex(f"[0-9]{{1,4}}({word}|x{index})+"), f"12{word}"
        case 2:
            return mw.Grammar.gbnf(f'root ::= "(" root ")" | "{word}" [0-9]*'), f"({word}7)"
    return mw.Grammar.lark(f'start: "{word}" /[0-9]{{1,{index}}}/\n%ignore " "'), f"{word} 42"


def soak() -> None:
    generator = random.Random(0)
    print(f"{'grammars':>8} {'MiB':>6}")
    for index in range(1, SOAK_GRAMMARS + 1):
        word = "".join(generator.choices("abcdefghijklmnopqrstuvwxyz", k=8))
        grammar, sentence = different_grammar(index, word)
        list(Case(lambda grammar=grammar: grammar, sentence).steps(VOCABULARY, ENCODING.encode_ordinary))
        if index % (SOAK_GRAMMARS // 10) == 0:
            print(f"{index:8} {resident_mib():6.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--soak", action="store_true")
    arguments = parser.parse_args()
    if arguments.soak:
        return soak()
    print(f"{'case':28} {'outcome':13} slowest call all calls  more MiB", flush=True)
    cases = CASES | VOCABULARY_CASES
    chosen = [name for name in cases if any(word in name for word in arguments.words)]
    verdicts = [measure_in_child(name, cases[name]) for name in chosen]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
