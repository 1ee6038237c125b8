"""SmolLM2-135M on each host, on one thread."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import maskwright as mw

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support import assets

HOSTS = ["transformers", "llama.cpp"]


class Loaded(NamedTuple):
    model: mw.Model
    # Has the host itself write so many tokens after a prompt, all but the last token of which it has cached.
    prepare_unconstrained: Callable[[list[dict[str, str]], int], Callable[[], object]]


def smollm2(host: str) -> Loaded:
    return _in_transformers() if host == "transformers" else _in_llama_cpp()


def _in_transformers() -> Loaded:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

    torch.set_num_threads(1)
    folder = assets.hub_folder(assets.SMOLLM2, weights=True)
    network = AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    tokenizer = AutoTokenizer.from_pretrained(folder)

    def prepare(messages: list[dict[str, str]], count: int) -> Callable[[], object]:
        ids, cache = torch.tensor([mw.chat.encode(messages, None, tokenizer)]), DynamicCache()
        network.generate(ids[:, :-1], cache=cache, max_new_tokens=1)
        return lambda: network.generate(ids, cache=cache, min_new_tokens=count, max_new_tokens=count)

    return Loaded(mw.Model.from_transformers(network, tokenizer), prepare)


def _in_llama_cpp() -> Loaded:
    from llama_cpp import Llama

    llm = Llama(str(assets.smollm2_gguf()), n_ctx=4096, n_threads=1, n_threads_batch=1, verbose=False)

    def prepare(messages: list[dict[str, str]], count: int) -> Callable[[], object]:
        ids = mw.chat.encode(messages, None, llm)
        next(llm.generate(ids))
        return lambda: list(zip(range(count), llm.generate(ids, temp=0), strict=False))

    return Loaded(mw.Model.from_llama_cpp(llm), prepare)
