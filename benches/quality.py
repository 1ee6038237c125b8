"""Does the mask harm right answers? Greedy answers of a real model, free and under each engine.

    python benches/quality.py MODEL.gguf [--tools tool-tasks.jsonl.xz] [--documents SLICE] [--tasks SLICE]

An answer is *valid* if the task's own validator takes it, *right* if it has the labelled values too, and
*harmed* if the free answer is right and this one is not. Every column has the same prompt, whose reply begins
with an open code fence, so that the free model starts on JSON at once.

The model's best tokens after each prefix are cached. So a column costs forward passes only from where its
text departs from all earlier ones, and a second run costs none.
"""

import argparse
import collections
import functools
import hashlib
import itertools
import json
import operator
import shelve
from pathlib import Path

import llama_cpp
import llguidance
import llguidance.hf
import llguidance.numpy
import numpy as np
import transformers
import xgrammar
from quality_tasks import extraction_tasks, tool_tasks

import maskwright as mw
from maskwright._model.typed import schema_grammar

FENCE = "```json\n"
MAX_TOKENS = 120
# A mask seldom refuses this many of the best tokens. Where it does, the pass is made again.
CACHED_TOKENS = 200
OPTIONS = {
    "declared": {},
    "relaxed": {"key_order": "relaxed"},
    "relaxed, needed": {"key_order": "relaxed", "escapes": "needed"},
    "any order": {"key_order": "any"},
    "any order, needed": {"key_order": "any", "escapes": "needed"},
    "relaxed, open objects": {"key_order": "relaxed", "extra_keys": True},
    "relaxed, spaced": {"key_order": "relaxed", "whitespace": "spaced"},
}
AFTER_DRAFT = "typed call"
REPAIR = "That does not fit what was asked for. Write it again, as JSON only."


class GreedyModel:
    def __init__(self, path, cache, threads):
        self.llama = llama_cpp.Llama(
            str(path), n_ctx=4096, n_threads=threads, n_threads_batch=threads, verbose=False
        )
        self.cache = cache

    def ranking(self, tokens):
        """The next tokens, best first."""
        key = hashlib.sha256(np.array(tokens, np.int32).tobytes()).hexdigest()
        yield from self.cache.get(key, ())
        order = np.argsort(-self.logits(tokens), kind="stable").tolist()
        self.cache.setdefault(key, order[:CACHED_TOKENS])
        yield from order

    def logits(self, tokens):
        held = self.llama.input_ids[: self.llama.n_tokens].tolist()
        self.llama.n_tokens = sum(itertools.takewhile(bool, map(operator.eq, held, tokens[:-1])))
        self.llama.eval(tokens[self.llama.n_tokens :])
        row = llama_cpp.llama_get_logits_ith(self.llama.ctx, -1)
        return np.ctypeslib.as_array(row, (self.llama.n_vocab(),))


class Engines:
    """Each engine gives two functions for a task: one that fills a mask, and one that accepts a token."""

    def __init__(self, tokenizer):
        self.vocabulary = mw.Vocabulary.from_transformers(tokenizer)
        self.llguidance_tokenizer = llguidance.hf.from_tokenizer(tokenizer)
        self.xgrammar_compiler = xgrammar.GrammarCompiler(
            xgrammar.TokenizerInfo.from_huggingface(tokenizer), max_threads=1
        )
        self.columns = {"llguidance": self.llguidance, "XGrammar": self.xgrammar}
        self.columns |= {name: functools.partial(self.maskwright, **given) for name, given in OPTIONS.items()}
        self.columns["typed call"] = lambda task: self.started(
            schema_grammar(task.python_type or task.schema)
        )

    def maskwright(self, task, **options):
        options = {"extra_keys": False, "bounded": True} | options
        return self.started(mw.Grammar.json_schema(task.python_type or task.schema, **options))

    def started(self, grammar):
        matcher = mw.Matcher(grammar, self.vocabulary)
        return matcher.fill_mask, matcher.accept

    def llguidance(self, task):
        grammar = llguidance.LLMatcher.grammar_from_json_schema(task.schema)
        matcher = llguidance.LLMatcher(self.llguidance_tokenizer, grammar, log_level=0)
        if matcher.is_error():
            raise ValueError(matcher.get_error())
        return functools.partial(llguidance.numpy.fill_next_token_bitmask, matcher), matcher.consume_token

    def xgrammar(self, task):
        matcher = xgrammar.GrammarMatcher(self.xgrammar_compiler.compile_json_schema(json.dumps(task.schema)))
        return matcher.fill_next_token_bitmask, matcher.accept_token


class Writer:
    def __init__(self, model, tokenizer):
        self.model, self.tokenizer, self.engines = model, tokenizer, Engines(tokenizer)

    def write(self, messages, engine=None):
        """The reply up to the end of its first JSON value."""
        prompt = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        prompt, reply = self.tokenizer.encode(prompt + FENCE, add_special_tokens=False), []
        mask = np.full_like(mw.new_mask(1, self.engines.vocabulary), -1)
        fill, accept = engine or (lambda mask: None, lambda token: True)
        while len(reply) < MAX_TOKENS:
            fill(mask)
            token = next(
                (id for id in self.model.ranking(prompt + reply) if mask[0, id // 32] >> id % 32 & 1), None
            )
            if token is None or token == self.tokenizer.eos_token_id or not accept(token):
                break
            reply.append(token)
            text = self.tokenizer.decode(reply).lstrip()
            if text.startswith(("{", "[")) and (value := first_value(text)):
                return value
            if "```" in text:
                break
        return self.tokenizer.decode(reply)

    def answers(self, task):
        """By column. An engine that refuses the schema gives the empty text."""
        answers = {"free": self.write(task.messages)}
        for name, engine in self.engines.columns.items():
            try:
                started = engine(task)
            except (ValueError, RuntimeError):
                answers[name] = ""
            else:
                answers[name] = self.write(task.messages, started)
        draft = answers["free"]
        if not task.is_valid(draft):
            turns = [
                {"role": "assistant", "content": f"{FENCE}{draft}\n```"},
                {"role": "user", "content": REPAIR},
            ]
            draft = self.write(task.messages + turns, self.engines.columns[AFTER_DRAFT](task))
        return answers | {f"draft, then {AFTER_DRAFT}": draft}


def first_value(text):
    try:
        return text[: json.JSONDecoder().raw_decode(text)[1]]
    except ValueError:
        return None


def report(title, tasks, writer, log):
    counts = collections.defaultdict(collections.Counter)
    for task in tasks:
        answers = writer.answers(task)
        right = {name: task.is_valid(text) and task.is_right(text) for name, text in answers.items()}
        for name, text in answers.items():
            counts[name].update(
                valid=task.is_valid(text), right=right[name], harmed=right["free"] > right[name]
            )
        print(json.dumps({"id": task.id, "right": right, "answers": answers}), file=log, flush=True)
    print(f"\n| {title}: {len(tasks)} | valid | right | harmed |\n|---|---|---|---|")
    for name, count in counts.items():
        print(f"| {name} | {count['valid']} | {count['right']} | {count['harmed']} |", flush=True)


def sample(text):
    return slice(*(int(part) if part else None for part in text.split(":")))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="the model's")
    parser.add_argument(
        "--tools", type=Path, help='JSON lines in .xz: {"id", "messages", "tools", "answers"}'
    )
    for name in ("--documents", "--tasks"):
        parser.add_argument(name, type=sample, default=":", metavar="SLICE", help="a sample, such as ::10")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/maskwright/quality")
    arguments = parser.parse_args()

    stem = arguments.cache / arguments.model.stem
    arguments.cache.mkdir(parents=True, exist_ok=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.tokenizer)
    with shelve.open(f"{stem}.tokens") as cache, open(f"{stem}.answers.jsonl", "w") as log:
        writer = Writer(GreedyModel(arguments.model, cache, arguments.threads), tokenizer)
        report("documents", extraction_tasks()[arguments.documents], writer, log)
        if arguments.tools:
            report("tool tasks", tool_tasks(arguments.tools)[arguments.tasks], writer, log)
        print(f"\nEvery answer is in {log.name}")


if __name__ == "__main__":
    main()
