"""Marks for the live tests of what only one of the servers does."""

import pytest

from support import live_server

only_sglang = pytest.mark.skipif(live_server.NAME != "sglang", reason="only SGLang has this")
only_vllm = pytest.mark.skipif(live_server.NAME != "vllm", reason="only vLLM has this")
