"""What the engine benchmarks share: the Llama 3 vocabulary, files of cases, and a timed replay."""

import functools
import json
import lzma
import time

from llama_models.llama3.tokenizer import Tokenizer

ENCODING = Tokenizer.get_instance().model
EOS = ENCODING.encode_single_token("<|eot_id|>")
CASES_HELP = (
    'JSON lines, plain or .xz, each {"id", "kind", "grammar", "accept": [text], "reject": [text]}; '
    "or the folder maskbench/data of JSONSchemaBench"
)


@functools.cache
def token_bytes():
    """By id; `None` for control tokens."""
    control = set(map(ENCODING.encode_single_token, ENCODING.special_tokens_set))
    return [
        None if id in control else ENCODING.decode_single_token_bytes(id) for id in range(ENCODING.n_vocab)
    ]


def maskbench_case(file):
    """One file of MaskBench as it is published: a schema, and values that are marked valid or not."""
    case = json.loads(file.read_bytes())
    valid = [json.dumps(test["data"], ensure_ascii=False) for test in case.get("tests", []) if test["valid"]]
    return {"id": file.stem, "kind": "json_schema", "grammar": case["schema"], "accept": valid}


def read_cases(path, every=1):
    """Every Nth case that has a valid text, with its grammar as source text."""
    if path.is_dir():
        cases = [maskbench_case(file) for file in sorted(path.glob("*.json"))[::every]]
    else:
        with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as lines:
            cases = [json.loads(line) for number, line in enumerate(lines) if number % every == 0]
    for case in cases:
        if case["kind"] == "json_schema":
            case["grammar"] = json.dumps(case["grammar"])
    return [case for case in cases if case["accept"]]


def time_steps(fill, accept, tokens):
    """Microseconds for each fill and accept, or `None` if a token is refused."""
    times = []
    for token in tokens:
        start = time.perf_counter_ns()
        fill()
        accepted = accept(token)
        times.append((time.perf_counter_ns() - start) / 1000)
        if not accepted:
            return None
    return times


def tokens_of(text):
    return [*ENCODING.encode_ordinary(text), EOS]
