"""Forward passes and wall time for a record of ten short fields, with and without fast-forward.

python benches/fast_forward.py [--host transformers|llama.cpp] [--repeats N]

Without fast-forward the loop is plain masked decoding: one pass for each token. The prompt is in the KV
cache before the clock starts, the two variants alternate, and each one's best time counts.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import maskwright as mw

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support import assets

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


def counting_model(host: str, passes: list[None]) -> mw.Model:
    """SmolLM2, with an entry added to `passes` whenever the host runs it."""
    if host == "transformers":
        from transformers import AutoModelForCausalLM, AutoTokenizer

        folder = assets.hub_folder(assets.SMOLLM2, weights=True)
        network = AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
        network.register_forward_hook(lambda *_: passes.append(None))
        return mw.Model.from_transformers(network, AutoTokenizer.from_pretrained(folder))

    from llama_cpp import Llama

    class CountingLlama(Llama):
        def eval(self, tokens: Any) -> None:
            passes.append(None)
            super().eval(tokens)

    llm = CountingLlama(str(assets.smollm2_gguf()), n_threads=1, n_threads_batch=1, verbose=False)
    return mw.Model.from_llama_cpp(llm)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", choices=["transformers", "llama.cpp"], default="transformers")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    passes: list[None] = []
    model = counting_model(arguments.host, passes)
    model.generate(MESSAGES, mw.select(["a", "b"]))
    print("whitespace   passes: plain  fast  ratio   seconds: plain   fast  ratio   same text")
    for whitespace in ("flexible", "spaced", "compact"):
        grammar = mw.Grammar.json_schema(SCHEMA, whitespace=whitespace)
        counts, texts, seconds = {}, {}, {False: float("inf"), True: float("inf")}
        for is_fast in [False, True] * arguments.repeats:
            passes.clear()
            start = time.perf_counter()
            texts[is_fast] = model.generate(MESSAGES, grammar, fast_forward=is_fast).text
            seconds[is_fast] = min(seconds[is_fast], time.perf_counter() - start)
            counts[is_fast] = len(passes)
        print(
            f"{whitespace:<10} {counts[False]:>15} {counts[True]:>5} {counts[False] / counts[True]:>6.2f}"
            f" {seconds[False]:>16.2f} {seconds[True]:>6.2f} {seconds[False] / seconds[True]:>6.2f}"
            f"   {'yes' if texts[False] == texts[True] else 'no'}"
        )


if __name__ == "__main__":
    main()
