"""A live server, started once for each profile that a module asks for.

plain   maskwright is its engine
drafts  the same, with speculation and with compact whitespace
glm     as plain, with GLM's parser of tool calls
stock   it keeps its own engine; or it is the running server at MASKWRIGHT_TEST_URL

All of a server's tests run at once, on threads. That is how a server is used, and a pass over a batch costs a
CPU little more than a pass over one request. So these tests take no fixture but `server`.
"""

import contextlib
import dataclasses
import importlib.metadata
import json
import os
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import openai
import pytest

import maskwright as mw
from support import live_server

# Ordinary masks take far less, and those of `test_live.TOO_COSTLY` more.
STEP_WORK = 1_000_000
NGRAM = {"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_min": 1, "prompt_lookup_max": 3}
# The KV caches are so small that a few concurrent requests preempt one another.
OPTIONS = {
    "sglang": "--tool-call-parser qwen --reasoning-parser qwen3 --enable-strict-thinking "
    "--context-length 512 --max-total-tokens 640 --schedule-conservativeness 0.01",
    "vllm": "--enable-auto-tool-choice --tool-call-parser hermes --reasoning-parser qwen3 "
    "--max-model-len 512 --block-size 32 --num-gpu-blocks-override 18 --max-num-batched-tokens 128 "
    "--no-enable-prefix-caching",
}
MASKWRIGHT = {
    "sglang": ["--grammar-backend", "maskwright"],
    "vllm": ["--logits-processors", "maskwright.vllm:LogitsProcessor"],
}
DRAFTS = {
    "sglang": ["--speculative-algorithm", "NGRAM", "--speculative-num-draft-tokens", "6"],
    "vllm": ["--speculative-config", json.dumps(NGRAM)],
}
CONCURRENT_TESTS = 16
OUTCOME = pytest.StashKey[Future]()


@dataclasses.dataclass
class Server:
    name: str
    url: str
    log: Path
    tokenizer: object
    has_drafts: bool

    def __post_init__(self):
        self.client = openai.OpenAI(base_url=f"{self.url}/v1", api_key="none", max_retries=0, timeout=900)

    def model(self, **options):
        name = self.client.models.list().data[0].id
        return mw.Model.from_openai(f"{self.url}/v1", name, self.tokenizer, **options)

    def arguments(self, question, *, thinking=False, extra=None, **options):
        return {
            "model": live_server.MODEL,
            "messages": [{"role": "user", "content": question}],
            "temperature": 0,
            "max_tokens": 48,
            "extra_body": {"chat_template_kwargs": {"enable_thinking": thinking}, **(extra or {})},
            **options,
        }

    def create(self, question, **options):
        return self.client.chat.completions.create(**self.arguments(question, **options))

    def ask(self, question, **options):
        return self.create(question, **options).choices[0]

    def constraint(self, kind, source):
        """The keywords for a regex or a grammar, which OpenAI's protocol lacks."""
        if self.name == "vllm":
            return {"extra": {"structured_outputs": {kind: source}}}
        return {"extra": {"ebnf" if kind == "grammar" else kind: source}}


def serving(profile, log):
    if profile == "stock" and (url := os.environ.get("MASKWRIGHT_TEST_URL")):
        return contextlib.nullcontext(url.removesuffix("/v1"))
    name = live_server.NAME
    assert name, "neither server is installed; use scripts/test-server"
    options, environment = OPTIONS[name].split(), {}
    if profile != "stock":
        options += MASKWRIGHT[name]
        environment |= {"MASKWRIGHT_VLLM": "1", "MASKWRIGHT_LIMIT_STEP_WORK": str(STEP_WORK)}
    elif name == "sglang" and importlib.metadata.version(name).startswith("0."):
        pytest.skip("before 1.0, SGLang's own engine needs a GPU")
    if profile == "glm":
        options += ["--tool-call-parser", "glm47"]
    if profile == "drafts":
        options += DRAFTS[name]
        environment |= {"MASKWRIGHT_WHITESPACE": "compact"}
    return live_server.serving(options, environment, log)


@pytest.fixture(scope="module")
def server(request, tmp_path_factory, smollm2_tokenizer):
    log = tmp_path_factory.mktemp(request.param) / "server.log"
    with ThreadPoolExecutor(CONCURRENT_TESTS) as pool, serving(request.param, log) as url:
        server = Server(live_server.NAME, url, log, smollm2_tokenizer, has_drafts=request.param == "drafts")
        for test in request.session.items:
            arguments = test.callspec.params if test.module is request.module else {}
            if arguments.get("server") == request.param and not is_skipped(test):
                test.stash[OUTCOME] = pool.submit(test.obj, **arguments | {"server": server})
        yield server


def is_skipped(test):
    return any(mark.args[0] for mark in test.iter_markers("skipif"))


def pytest_pyfunc_call(pyfuncitem):
    """Reports the outcome of a test that `server` has started."""
    if OUTCOME not in pyfuncitem.stash:
        return None
    pyfuncitem.stash[OUTCOME].result()
    return True
