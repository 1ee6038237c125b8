"""Starts vLLM or SGLang, whichever is installed, with SmolLM2-135M-Instruct on the CPU.

Both run from their makers' wheels. tests/servers/shims replaces only the compiled kernels that need a GPU;
the schedulers, model runners, samplers and HTTP layers are the real ones.
"""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from support import assets

NAME = next((name for name in ("vllm", "sglang") if shutil.which(name)), None)
MODEL = "smollm2"
SHIMS = Path(__file__).resolve().parents[1] / "servers" / "shims"
# The first start compiles thousands of modules.
SECONDS_TO_START = 900

# SmolLM2 has no markers for thoughts, so two control tokens that it never writes are renamed.
MARKERS = {"<repo_name>": "<think>", "<reponame>": "</think>"}
# Under a reasoning parser, vLLM holds a text prompt's grammar back until a thought has ended.
NO_THOUGHT = "<think></think>"
TEMPLATE = """\
{%- if tools %}<|im_start|>system
{% for tool in tools %}{{ tool.function.name }}: {{ tool.function.description }}
{% endfor %}<|im_end|>
{% endif %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{{ message.content }}<|im_end|>
{% endfor %}<|im_start|>assistant
{% if enable_thinking is defined and enable_thinking %}<think>{% endif %}"""

ENVIRONMENT = {
    "HF_HUB_OFFLINE": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "OMP_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "TORCHDYNAMO_DISABLE": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    **dict.fromkeys(["VLLM_HOST_IP", "VLLM_LOOPBACK_IP", "SGLANG_HOST_IP", "MASTER_ADDR"], "127.0.0.1"),
}
OWN_ENVIRONMENT = {
    "sglang": {"SGLANG_USE_CPU_ENGINE": "1"},
    "vllm": {
        "VLLM_TARGET_DEVICE": "cpu",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "TRITON_INTERPRET": "1",
        # Or vLLM would turn off a Triton that has no driver.
        "CUDA_VISIBLE_DEVICES": "",
    },
}
COMMANDS = {
    "sglang": "sglang serve --device cpu --attention-backend torch_native --sampling-backend pytorch "
    "--max-running-requests 32 --skip-server-warmup --sleep-on-idle --model-path",
    "vllm": "vllm serve --worker-cls cpu_shim.Worker --enforce-eager --max-num-seqs 32 "
    '--compilation-config {"custom_ops":["none"]} --kernel-config {"enable_jit_warmup":false} '
    "--kv-cache-memory-bytes 800000000 --model",
}


@contextlib.contextmanager
def serving(options, environment, log):
    """Yields the server's base URL. Its output goes to the file `log`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch, open(log, "w") as output:
        command = [*COMMANDS[NAME].split(), _model_folder(Path(scratch) / "model"), *options]
        command += f"--served-model-name {MODEL} --host 127.0.0.1 --port {port} --dtype float32".split()
        environment = os.environ | ENVIRONMENT | OWN_ENVIRONMENT[NAME] | environment
        environment["PYTHONPATH"] = os.pathsep.join([str(SHIMS / NAME), environment.get("PYTHONPATH", "")])
        environment["SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE"] = f"file://{scratch}/store"
        process = subprocess.Popen(
            command, env=environment, stdout=output, stderr=output, start_new_session=True
        )
        try:
            _wait_until_up(process, f"http://127.0.0.1:{port}", log)
            yield f"http://127.0.0.1:{port}"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _model_folder(folder):
    folder.mkdir()
    for source in assets.hub_folder(assets.SMOLLM2, weights=True).iterdir():
        if source.suffix == ".json":
            text = source.read_text(encoding="utf-8")
            for old, new in MARKERS.items():
                text = text.replace(json.dumps(old), json.dumps(new))
            if source.name == "tokenizer_config.json":
                text = json.dumps(json.loads(text) | {"chat_template": TEMPLATE})
            (folder / source.name).write_text(text, encoding="utf-8")
        else:
            (folder / source.name).symlink_to(source)
    return str(folder)


def _wait_until_up(process, url, log):
    deadline = time.monotonic() + SECONDS_TO_START
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{url}/v1/models", timeout=20):
            return
        time.sleep(1)
    raise RuntimeError(f"{NAME} did not start:\n{Path(log).read_text()[-4000:]}")
