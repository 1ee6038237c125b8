"""How maskwright's costs grow.

    python benches/growth.py [length] [compile] [vocabulary] [distinct] [shared]

length      the step after 1,000, 10,000 and 100,000 tokens of three kinds of list
compile     the time to the first mask as a schema or an enum grows
vocabulary  the step on 32k, 128k and 262k tokens, beside a plain copy of one mask row
distinct    the step among 1,000 and 10,000 unique items, keys, and characters under a maximum
shared      the step of a batch under one schema, with and without unique items
"""

import argparse
import functools
import json
import random
import time

import numpy as np
from common import ENCODING, EOS, time_steps, token_bytes, tokens_of

import maskwright as mw

ITEM = {"type": "object", "properties": {"id": {"type": "integer"}, "name": {"type": "string"}}}


@functools.cache
def llama3():
    return mw.Vocabulary(token_bytes(), eos=[EOS])


def steps(grammar, tokens, vocabulary=None):
    vocabulary = vocabulary or llama3()
    matcher = mw.Matcher(grammar, vocabulary)
    return time_steps(
        functools.partial(matcher.fill_mask, mw.new_mask(1, vocabulary)), matcher.accept, tokens
    )


def records(count):
    return json.dumps([{"id": number, "name": f"item {number}"} for number in range(count)])


def length():
    lists = {
        "JSON array": (mw.Grammar.json_schema({"type": "array", "items": ITEM}), records(8000)),
        "left-recursive": (
            mw.Grammar.gbnf('root ::= root "," item | item\nitem ::= [a-z]+ | "(" root ")"'),
            None,
        ),
        "right-recursive": (
            mw.Grammar.gbnf('root ::= item "," root | item\nitem ::= [a-z]+ | "(" root ")"'),
            None,
        ),
    }
    print("mean step in µs over the 500 tokens before 1,000, 10,000 and 100,000")
    for name, (grammar, text) in lists.items():
        times = steps(grammar, tokens_of(text or ",".join(["one", "(two,three)"] * 30_000))[:100_000])
        print(f"  {name:16}", *(f"{np.mean(times[end - 500 : end]):7.2f}" for end in (1000, 10_000, 100_000)))


def first_mask_ms(source):
    mask, times = mw.new_mask(1, llama3()), []
    for _ in range(3):
        start = time.perf_counter()
        mw.Matcher(mw.Grammar.json_schema(source), llama3()).fill_mask(mask)
        times.append((time.perf_counter() - start) * 1000)
    return min(times)


def compile_time():
    def wide(count):
        fields = {f"field{number}": {**ITEM, "required": ["id"]} for number in range(count)}
        return {"type": "object", "properties": fields, "required": list(fields)[::2]}

    print("first mask")
    for name, make in (
        ("properties", wide),
        ("enum values", lambda n: {"enum": [f"v{i}" for i in range(n)]}),
    ):
        for count in (1000, 10_000, 100_000):
            source = json.dumps(make(count))
            took = first_mask_ms(source)
            size = len(source) / 1e6
            print(f"  {count:7,} {name:12}{size:6.2f} MB{took:9.1f} ms{took / size:7.1f} ms/MB")


def vocabulary_size():
    """All three vocabularies hold the text's tokens. The largest adds new words to Llama 3's."""
    tokens = ENCODING.encode_ordinary(records(1000))
    grammar = mw.Grammar.json_schema({"type": "array", "items": ITEM})
    plain = [text for text in token_bytes() if text]
    pool = plain + [text + suffix for suffix in (b"qz", b"zq") for text in plain if text.strip().isalpha()]
    print("mean step in µs, and a copy of one row from Python")
    for size in (32_000, 128_000, 262_000):
        chosen = list(dict.fromkeys([*(plain[token] for token in tokens), *pool]))[: size - 1]
        ids = {text: id for id, text in enumerate(chosen)}
        vocabulary = mw.Vocabulary([*chosen, None], eos=[len(chosen)])
        times = steps(grammar, [ids[plain[token]] for token in tokens], vocabulary)
        source, target = mw.new_mask(2, vocabulary)
        copies = time_steps(functools.partial(np.copyto, target, source), bool, [1] * 10_000)
        print(f"  {len(vocabulary):7,} tokens {np.mean(times):6.2f} {np.mean(copies):6.2f}")


def distinct():
    item = {**ITEM, "required": ["id", "name"], "additionalProperties": False}
    kinds = {
        "unique objects": ({"items": item, "uniqueItems": True}, records),
        "unique integers": (
            {"items": {"type": "integer"}, "uniqueItems": True},
            lambda n: str(list(range(n))),
        ),
        "keys of a map": ({"type": "object"}, lambda n: json.dumps({f"key{i}": 1 for i in range(n)})),
        "bounded string": ({"maxLength": 10**6}, lambda n: json.dumps("word " * (n // 5))),
    }
    print("mean and worst step in µs, with 1,000 and with 10,000 items, keys or characters")
    for name, (schema, text) in kinds.items():
        runs = [steps(mw.Grammar.json_schema(schema), tokens_of(text(count))) for count in (1000, 10_000)]
        print(f"  {name:16}", *(f"{np.mean(times):7.1f}{max(times):9.0f}" for times in runs))


def shared_schema():
    words = [text.decode() for text in token_bytes()[5000:20_000] if text.isalpha()]
    choose = random.Random(0).sample
    texts = [[{"title": "A title", "tags": choose(words, 5)} for _ in range(4)] for _ in range(256)]
    columns = list(zip(*(tokens_of(json.dumps(text)) for text in texts), strict=False))
    mask = mw.new_mask(len(texts), llama3())
    print("mean and worst step in µs, of 256 sequences under one schema with a list of tags")
    for is_unique in (False, True):
        tags = {"items": {"type": "string"}, "uniqueItems": is_unique}
        schema = {"items": {"properties": {"title": {"type": "string"}, "tags": tags}}}
        first = mw.Matcher(mw.Grammar.json_schema(schema), llama3())
        matchers = [first.fork() for _ in texts]
        fill = functools.partial(mw.fill_masks, matchers, mask)
        times = time_steps(fill, functools.partial(mw.accept_tokens, matchers), columns)
        print(f"  uniqueItems={is_unique!s:6}{np.mean(times):9.0f}{max(times):9.0f}")


PARTS = {
    "length": length,
    "compile": compile_time,
    "vocabulary": vocabulary_size,
    "distinct": distinct,
    "shared": shared_schema,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART")
    for name in parser.parse_args().parts or PARTS:
        if name not in PARTS:
            parser.error(f"choose from {', '.join(PARTS)}")
        PARTS[name]()


if __name__ == "__main__":
    main()
