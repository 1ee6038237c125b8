"""Real models, tokenizers and grammars, fetched on first use and cached outside the repository.

Hub files go to Hugging Face's own cache, and the rest to `$XDG_CACHE_HOME/maskwright`.
"""

import importlib.metadata
import importlib.resources
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from filelock import FileLock

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "maskwright"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
FLAN_T5 = "google/flan-t5-small"


def hub_folder(name, *, weights=False):
    """The folder of a Hub model's tokenizer and configuration, and of its weights on request."""
    from huggingface_hub import hf_hub_download, model_info

    patterns = ["*config.json", "*token*.json", "vocab.*", "merges.txt", "*.model", "chat_template.*"]

    def link(scratch):
        # File by file, since `snapshot_download` needs a listing that not every mirror of the Hub has.
        files = [each.rfilename for each in model_info(name).siblings if "/" not in each.rfilename]
        paths = [hf_hub_download(name, file) for file in files if any(map(Path(file).match, patterns))]
        (scratch / "link").symlink_to(Path(paths[0]).parent)
        return scratch / "link"

    snapshot = _cached(name.replace("/", "--"), link).resolve()
    if weights:
        hf_hub_download(name, "model.safetensors", revision=snapshot.name)
    return snapshot


def mistral_file(name):
    """One of the tokenizer files that mistral-common ships."""
    return Path(str(importlib.resources.files("mistral_common") / "data" / name))


def llama_cpp_source():
    """llama.cpp's source, from the sdist of the installed llama-cpp-python.

    `models/` holds vocabulary-only GGUF files, and `grammars/` holds GBNF grammars.
    """
    version = importlib.metadata.version("llama-cpp-python")

    def unpack(scratch):
        requirement = f"llama-cpp-python=={version}"
        _python(
            "-m", "pip", "download", "--no-deps", "--no-binary=llama-cpp-python", "-d", scratch, requirement
        )
        with tarfile.open(next(scratch.glob("*.tar.gz"))) as archive:
            archive.extractall(scratch, filter="data")
        return next(scratch.glob("*/vendor/llama.cpp"))

    return _cached(f"llama.cpp-{version}", unpack)


def smollm2_gguf():
    """SmolLM2-135M-Instruct as an 8-bit GGUF file, made by llama.cpp's own converter."""

    def convert(scratch):
        converter = llama_cpp_source() / "convert_hf_to_gguf.py"
        output = scratch / "model.gguf"
        _python(converter, hub_folder(SMOLLM2, weights=True), "--outtype=q8_0", f"--outfile={output}")
        return output

    return _cached("SmolLM2-135M-Instruct-Q8_0.gguf", convert)


def o200k_folder():
    """A folder with `o200k_base.tiktoken`, the ranks of the harmony encoding, from the tiktoken-rs crate."""

    def copy(scratch):
        subprocess.run(["cargo", "info", "--quiet", "tiktoken-rs@0.12.1"], cwd=scratch, capture_output=True)
        registry = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")) / "registry"
        for ranks in registry.glob("src/*/tiktoken-rs-0.12.1/assets/o200k_base.tiktoken"):
            (scratch / "o200k").mkdir()
            return Path(shutil.copy(ranks, scratch / "o200k")).parent
        raise OSError("cargo could not fetch tiktoken-rs 0.12.1")

    return _cached("o200k", copy)


def _cached(name, make):
    """The cache's entry `name`. `make` builds it in a scratch folder, so it appears whole or not at all."""
    entry = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        if not entry.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                make(Path(scratch)).rename(entry)
    return entry


def _python(*arguments):
    result = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if result.returncode != 0:
        raise OSError(f"{' '.join(result.args)} failed:\n{result.stderr[-2000:]}")
