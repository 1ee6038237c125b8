"""Forward passes and wall time for a record of ten short fields, beside as many unconstrained tokens.

python benches/fast_forward.py [--host transformers|llama.cpp] [--whitespace KIND ...] [--repeats N]

The unconstrained tokens come from the host's own `generate`. The prompt is in the KV cache before the clock
starts, the two alternate, and each one's best time counts. The text is compared with that of plain masked
decoding, which takes one pass for each token.
"""

import argparse
import time
from collections.abc import Callable

from models import HOSTS, smollm2

import maskwright as mw

TEXT = (
    "Maria Lopez, 34, is a nurse from Lisbon, Portugal. She is married, has 2 children, "
    "and started her full-time job in 2015."
)
FIELDS = {
    "first_name": {"type": "string", "maxLength": 16},
    "last_name": {"type": "string", "maxLength": 16},
    "age": {"type": "integer", "minimum": 0, "maximum": 120},
    "occupation": {"type": "string", "maxLength": 16},
    "city": {"type": "string", "maxLength": 16},
    "country": {"type": "string", "maxLength": 16},
    "is_married": {"type": "boolean"},
    "number_of_children": {"type": "integer", "minimum": 0, "maximum": 20},
    "start_year": {"type": "integer", "minimum": 1900, "maximum": 2100},
    "employment_type": {"enum": ["full-time", "part-time"]},
}
SCHEMA = {"type": "object", "properties": FIELDS, "required": list(FIELDS), "additionalProperties": False}
MESSAGES = [{"role": "user", "content": f"Extract the person in this text as JSON.\n\n{TEXT}"}]


def seconds_of(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", choices=HOSTS, default=HOSTS[0])
    parser.add_argument("--whitespace", nargs="+", default=["flexible", "spaced", "compact"])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    model, prepare_unconstrained = smollm2(arguments.host)
    print("whitespace  tokens  passes  tokens a pass  seconds  unconstrained  ratio  same text")
    for whitespace in arguments.whitespace:
        grammar = mw.Grammar.json_schema(SCHEMA, whitespace=whitespace)
        plain = model.generate(MESSAGES, grammar, fast_forward=False)
        ours = theirs = float("inf")
        for _ in range(arguments.repeats):
            start = time.perf_counter()
            result = model.generate(MESSAGES, grammar)
            ours = min(ours, time.perf_counter() - start)
            theirs = min(theirs, seconds_of(prepare_unconstrained(MESSAGES, len(result.tokens))))
        tokens, passes = result.usage.completion_tokens, result.usage.forward_passes
        print(
            f"{whitespace:<10} {tokens:>7} {passes:>7} {tokens / passes:>14.2f} {ours:>8.2f} {theirs:>14.2f}"
            f" {ours / theirs:>6.2f}  {'yes' if result.text == plain.text else 'no'}"
        )


if __name__ == "__main__":
    main()
