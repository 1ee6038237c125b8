"""Fixtures for real vocabularies, models and hosts.

Where one cannot be installed or fetched its tests are skipped, except in CI, where they fail.
"""

import base64
import contextlib
import os
import sys
from pathlib import Path

import pytest

import maskwright as mw
from support import assets


@contextlib.contextmanager
def _skip_if_missing():
    try:
        yield
    except (ImportError, OSError) as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(f"not available: {error}")


@pytest.fixture(scope="session", autouse=True)
def _same_examples_in_any_order():
    """Hypothesis draws on the constants of the modules imported so far, which the order of tests decides."""
    with pytest.MonkeyPatch.context() as patch:
        # The environments of the live servers have no Hypothesis.
        if providers := sys.modules.get("hypothesis.internal.conjecture.providers"):
            patch.setattr(providers, "_get_local_constants", lambda: providers._local_constants)
        yield


@pytest.fixture(scope="session")
def skip_if_missing():
    """A context manager for code that imports a host or fetches a file."""
    return _skip_if_missing


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test sets beside the checkout. It is optional in CI too."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def hub_folder():
    """A function from a Hub model's name to the folder that holds its tokenizer."""
    return _skip_if_missing()(assets.hub_folder)


@pytest.fixture(scope="session")
def llama3_encoding():
    """Llama 3's tokenizer, a `tiktoken.Encoding`."""
    with _skip_if_missing():
        from llama_models.llama3.tokenizer import Tokenizer

    return Tokenizer.get_instance().model


@pytest.fixture(scope="session")
def llama3(llama3_encoding):
    """Llama 3's `Vocabulary`, which ends with `<|eot_id|>`."""
    eos = llama3_encoding.encode_single_token("<|eot_id|>")
    return mw.Vocabulary.from_tiktoken(llama3_encoding, eos=[eos])


@pytest.fixture
def harmony(monkeypatch):
    """OpenAI's encoder for gpt-oss, and its `Vocabulary`."""
    with _skip_if_missing():
        from openai_harmony import HarmonyEncodingName, load_harmony_encoding

        folder = assets.o200k_folder()
    monkeypatch.setenv("TIKTOKEN_ENCODINGS_BASE", str(folder))
    encoding = load_harmony_encoding(HarmonyEncodingName.HARMONY_GPT_OSS)
    names = [f"<|{name}|>" for name in ("call", "return", "start", "end", "channel", "message", "constrain")]
    special = {name: encoding.encode(name, allowed_special="all")[0] for name in names}
    tokens = [base64.b64decode(rank) for rank in (folder / "o200k_base.tiktoken").read_text().split()[::2]]
    tokens += [None] * (max(special.values()) + 1 - len(tokens))
    return encoding, mw.Vocabulary(tokens, eos=[special["<|call|>"], special["<|return|>"]], special=special)


@pytest.fixture(scope="session")
def llama_cpp_source():
    """llama.cpp's source tree, with `models/ggml-vocab-*.gguf` and `grammars/*.gbnf`."""
    with _skip_if_missing():
        return assets.llama_cpp_source()


@pytest.fixture(scope="session")
def smollm2_tokenizer(hub_folder):
    with _skip_if_missing():
        from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(hub_folder(assets.SMOLLM2), padding_side="left")


@pytest.fixture(scope="session")
def smollm2(hub_folder):
    """SmolLM2-135M-Instruct in transformers, in float32."""
    with _skip_if_missing():
        from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(hub_folder(assets.SMOLLM2, weights=True), dtype="float32")


@pytest.fixture(scope="session")
def smollm2_gguf():
    """The path of SmolLM2-135M-Instruct as a GGUF file."""
    with _skip_if_missing():
        return assets.smollm2_gguf()


@pytest.fixture(scope="session")
def smollm2_llama(smollm2_gguf):
    """SmolLM2-135M-Instruct in llama-cpp-python."""
    from llama_cpp import Llama

    llm = Llama(str(smollm2_gguf), n_ctx=1024, n_threads=1, n_threads_batch=1, verbose=False)
    with contextlib.closing(llm):
        yield llm


@pytest.fixture(scope="session", params=["transformers", "llama.cpp"])
def smollm2_model(request):
    """SmolLM2-135M-Instruct as a `maskwright.Model`, on each host."""
    fixture = request.getfixturevalue
    if request.param == "transformers":
        return mw.Model.from_transformers(fixture("smollm2"), fixture("smollm2_tokenizer"))
    return mw.Model.from_llama_cpp(fixture("smollm2_llama"))


@pytest.fixture(scope="session")
def mistral_tokenizer(tmp_path_factory):
    """Mistral's first SentencePiece model, as a transformers tokenizer."""
    with _skip_if_missing():
        from transformers import LlamaTokenizer

        source = assets.mistral_file("tokenizer.model.v1")

    folder = tmp_path_factory.mktemp("mistral")
    (folder / "tokenizer.model").write_bytes(source.read_bytes())
    return LlamaTokenizer.from_pretrained(folder, add_bos_token=True)


@pytest.fixture(scope="session", params=["mistral", "smollm2"])
def tiny_tokenizer(request):
    return request.getfixturevalue(f"{request.param}_tokenizer")


@pytest.fixture
def tiny(tiny_tokenizer):
    """A tiny model that can be told what to write, with a SentencePiece and with a byte-level tokenizer."""
    from support.tiny_model import TinyModel

    return TinyModel(tiny_tokenizer)
