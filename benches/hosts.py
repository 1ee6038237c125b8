"""What maskwright costs inside its hosts.

    python benches/hosts.py [PART ...]

steps            the processors' time for one step, after 100 and after 10,000 tokens
in_transformers  the constraint's share of SmolLM2-135M's time for a token, beside XGrammar's
in_batch         the same for 32 rows
in_llama_cpp     the same in llama-cpp-python, beside llama.cpp's own grammar sampler
load             the time and the peak memory to load 128k tokens, beyond the tokenizer itself (Linux only)
"""

import argparse
import concurrent.futures
import itertools
import json
import multiprocessing
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers
import xgrammar
import xgrammar.contrib.hf
from llama_cpp import Llama, LlamaGrammar
from llama_models.llama3.tokenizer import Tokenizer as Llama3Tokenizer

import maskwright as mw

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support import assets

CITY = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "country": {"type": "string"},
        "population": {"type": "integer"},
    },
    "required": ["name", "country", "population"],
    "additionalProperties": False,
}
CITIES = {"type": "array", "items": CITY, "minItems": 4}
MESSAGES = [{"role": "user", "content": "List large cities as JSON, with name, country and population."}]
NEW_TOKENS = 64
ROUNDS = 3


class Timed:
    """A function that keeps the duration of each call."""

    def __init__(self, function):
        self.function = function
        self.seconds = []

    def __call__(self, *arguments, **options):
        start = time.perf_counter()
        result = self.function(*arguments, **options)
        self.seconds.append(time.perf_counter() - start)
        return result


def load_tokenizer():
    return transformers.AutoTokenizer.from_pretrained(assets.hub_folder(assets.SMOLLM2))


def load_llama():
    return Llama(str(assets.smollm2_gguf()), n_threads=1, n_threads_batch=1, verbose=False)


def new_grammar():
    """Each round pays for the masks that are worked out on first use."""
    return mw.Grammar.json_schema(CITIES)


def xgrammar_processor(tokenizer):
    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo.from_huggingface(tokenizer))
    return xgrammar.contrib.hf.LogitsProcessor(compiler.compile_json_schema(CITIES))


def steps():
    tokenizer, llm, grammar = load_tokenizer(), load_llama(), mw.Grammar.json_schema(CITIES)
    cities = [{"name": f"City {n}", "country": "Chile", "population": 7919 * n} for n in range(600)]
    prompt = tokenizer.encode("Cities:")
    ids = np.array(prompt + tokenizer.encode(json.dumps(cities), verbose=False), np.int64)
    batch, logits = torch.from_numpy(ids)[None], torch.zeros(1, len(tokenizer))
    llama_ids, llama_logits = ids.astype(np.intc), np.zeros((len(tokenizer), 3), np.single)[:, 1]

    def transformers_arguments(length):
        return batch[:, :length], logits.zero_()

    def llama_arguments(length):
        llama_logits[:] = 0
        return llama_ids[:length], llama_logits

    print(f"{'median step, microseconds':34}{'100 tokens':>12}{'10,000 tokens':>15}")
    for name, processor, arguments in [
        (
            "maskwright, transformers",
            mw.transformers.LogitsProcessor(grammar, tokenizer),
            transformers_arguments,
        ),
        ("XGrammar, transformers", xgrammar_processor(tokenizer), transformers_arguments),
        ("maskwright, llama-cpp-python", mw.llama_cpp.LogitsProcessor(grammar, llm), llama_arguments),
    ]:
        timed = Timed(processor)
        for generated in range(10_050):
            timed(*arguments(len(prompt) + generated))
        early, late = (1e6 * statistics.median(timed.seconds[at - 50 : at + 50]) for at in (100, 10_000))
        print(f"{name:34}{early:12.1f}{late:15.1f}")


def share(name, constraint, model):
    print(f"{name:34}{1e6 * constraint:10.0f} µs a step, {constraint / model:7.2%} of {1e3 * model:.1f} ms")


def mean_step(rounds):
    """The rounds write the same text, so each step's median over them leaves out the machine's hiccups."""
    return np.median(rounds, axis=0).mean()


def in_transformers(rows=1, new_tokens=NEW_TOKENS):
    """The time inside the processor, and the rest of the time from one of its calls to the next."""
    tokenizer = load_tokenizer()
    folder = assets.hub_folder(assets.SMOLLM2, weights=True)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    inputs = tokenizer.apply_chat_template(MESSAGES, add_generation_prompt=True, return_tensors="pt")
    # A batch is sampled, so that its rows differ.
    options = {"max_new_tokens": new_tokens, "num_return_sequences": rows, "do_sample": rows > 1}
    makers = {
        "maskwright": lambda: mw.transformers.LogitsProcessor(new_grammar(), tokenizer, model),
        "XGrammar": lambda: xgrammar_processor(tokenizer),
    }
    inside, between = {name: [] for name in makers}, []
    for _, (name, make) in itertools.product(range(ROUNDS), makers.items()):
        timed, ends = Timed(make()), []

        def processor(input_ids, scores, timed=timed, ends=ends):
            masked = timed(input_ids, scores)
            ends.append(time.perf_counter())
            return masked

        torch.manual_seed(0)
        model.generate(**inputs, logits_processor=[processor], **options)
        inside[name].append(timed.seconds)
        between += (np.diff(ends) - timed.seconds[1:]).tolist()
    for name, rounds in inside.items():
        share(f"{name}, {rows} row(s)", mean_step(rounds), statistics.median(between))


def in_batch():
    in_transformers(rows=32, new_tokens=32)


def in_llama_cpp():
    """How much longer sampling takes than without a constraint, and an unconstrained token's time."""
    llm = load_llama()
    llm.sample, llm.eval = Timed(llm.sample), Timed(llm.eval)
    makers = {
        "plain": dict,
        "maskwright LogitsProcessor": lambda: {
            "logits_processor": [mw.llama_cpp.LogitsProcessor(new_grammar(), llm)]
        },
        "maskwright Sampler": lambda: {"grammar": mw.llama_cpp.Sampler(new_grammar(), llm)},
        "llama.cpp's grammar sampler": lambda: {"grammar": LlamaGrammar.from_json_schema(json.dumps(CITIES))},
    }
    sampling = {name: [] for name in makers}
    for _, (name, make) in itertools.product(range(ROUNDS), makers.items()):
        llm.reset()
        llm.create_chat_completion(MESSAGES, max_tokens=NEW_TOKENS, temperature=0, **make())
        sampling[name].append(llm.sample.seconds)
        llm.sample.seconds = []
    plain = mean_step(sampling.pop("plain"))
    for name, rounds in sampling.items():
        share(name, mean_step(rounds) - plain, plain + statistics.median(llm.eval.seconds))


def load():
    from transformers.convert_slow_tokenizer import TikTokenConverter

    encoding = Llama3Tokenizer.get_instance().model
    ranks = Path(sys.modules[Llama3Tokenizer.__module__].__file__).with_name("tokenizer.model")
    converted = TikTokenConverter(str(ranks), extra_special_tokens=list(encoding._special_tokens)).converted()
    print(f"{'loading 128k tokens':34}{'seconds':>9}{'peak MiB':>10}")
    with tempfile.TemporaryDirectory() as folder:
        converted.save(str(Path(folder) / "tokenizer.json"))
        for source in ("tiktoken", "transformers", "llama_cpp", "tokenizer.json", "GGUF", "Tekken"):
            # A new process each, since freed memory would be used again and go uncounted.
            with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, mebibytes = pool.submit(
                    measure_load, source, Path(folder) / "tokenizer.json"
                ).result()
            print(f"{source:34}{seconds:9.2f}{mebibytes:10.0f}")


def measure_load(source, tokenizer_json):
    gguf = assets.llama_cpp_source() / "models" / "ggml-vocab-llama-bpe.gguf"
    files = {
        "tokenizer.json": tokenizer_json,
        "GGUF": gguf,
        "Tekken": assets.mistral_file("tekken_240718.json"),
    }
    options = {}
    if source == "tiktoken":
        constructor, argument = mw.Vocabulary.from_tiktoken, Llama3Tokenizer.get_instance().model
        options = {"eos": [argument.encode_single_token("<|eot_id|>")]}
    elif source == "transformers":
        constructor = mw.Vocabulary.from_transformers
        argument = transformers.PreTrainedTokenizerFast(tokenizer_file=str(tokenizer_json))
    elif source == "llama_cpp":
        constructor, argument = mw.Vocabulary.from_llama_cpp, Llama(str(gguf), vocab_only=True, verbose=False)
    else:
        constructor, argument = mw.Vocabulary.from_file, files[source]

    Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak.
    before, timed = peak_mebibytes(), Timed(constructor)
    timed(argument, **options)
    return timed.seconds[0], peak_mebibytes() - before


def peak_mebibytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


if __name__ == "__main__":
    parts = {part.__name__: part for part in (steps, in_transformers, in_batch, in_llama_cpp, load)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="all of them by default")
    chosen = parser.parse_args().parts or parts
    if unknown := set(chosen) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    torch.set_num_threads(1)
    for part in chosen:
        parts[part]()
        print()
