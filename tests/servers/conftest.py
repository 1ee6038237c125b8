"""A live server, started once without drafts and once with them."""

import dataclasses
import json
from pathlib import Path

import openai
import pytest

from support import live_server

# Ordinary masks take far less, and those of `test_live.TOO_COSTLY` more.
STEP_WORK = 1_000_000
ENVIRONMENT = {"MASKWRIGHT_VLLM": "1", "MASKWRIGHT_LIMIT_STEP_WORK": str(STEP_WORK)}
NGRAM = {"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_min": 1, "prompt_lookup_max": 3}
# The KV caches are so small that a few concurrent requests preempt one another.
OPTIONS = {
    "sglang": "--grammar-backend maskwright --tool-call-parser qwen --reasoning-parser qwen3 "
    "--enable-strict-thinking --context-length 512 --max-total-tokens 640 --schedule-conservativeness 0.01",
    "vllm": "--enable-auto-tool-choice --tool-call-parser hermes --reasoning-parser qwen3 "
    "--logits-processors maskwright.vllm:LogitsProcessor --max-model-len 512 --block-size 32 "
    "--num-gpu-blocks-override 18 --max-num-batched-tokens 128 --no-enable-prefix-caching",
}
DRAFTS = {
    "sglang": ["--speculative-algorithm", "NGRAM", "--speculative-num-draft-tokens", "6"],
    "vllm": ["--speculative-config", json.dumps(NGRAM)],
}


@dataclasses.dataclass
class Server:
    name: str
    url: str
    log: Path
    has_drafts: bool

    def __post_init__(self):
        self.client = openai.OpenAI(base_url=f"{self.url}/v1", api_key="none", max_retries=0, timeout=900)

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


@pytest.fixture(scope="session", params=["plain", "drafts"])
def server(request, tmp_path_factory):
    name, has_drafts = live_server.NAME, request.param == "drafts"
    assert name, "neither server is installed; use scripts/test-server"
    log = tmp_path_factory.mktemp(request.param) / "server.log"
    options = OPTIONS[name].split() + (DRAFTS[name] if has_drafts else [])
    with live_server.serving(options, ENVIRONMENT, log) as url:
        yield Server(name, url, log, has_drafts)
