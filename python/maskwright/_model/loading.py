"""From a name or a path to a host's model."""

import contextlib
import os
from pathlib import Path
from typing import Any

# llama-cpp-python's own default, 512, has no room for a prompt and an answer of the default length.
_GGUF_CONTEXT = 4096
# The options of `from_pretrained` that say where the files are, and so hold for the tokenizer too.
_HUB_OPTIONS = ("cache_dir", "local_files_only", "revision", "subfolder", "token", "trust_remote_code")
# What a configuration has where its model takes more than text, and what that is.
_MEDIA = {"vision_config": "images", "audio_config": "audio", "num_mel_bins": "audio", "image_size": "images"}


def is_gguf(path: Path) -> bool:
    return path.suffix.lower() == ".gguf" or path.is_file()


def load_llama(path: Path, options: dict[str, Any]) -> Any:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise ValueError(f"{path} is not a GGUF file; for a transformers model, give its folder")
    from ..llama_cpp import Llama  # type: ignore[attr-defined]

    defaults: dict[str, Any] = {"n_ctx": _GGUF_CONTEXT, "verbose": False}
    return Llama(str(path), **defaults | options)


def load_transformers(name_or_path: str | os.PathLike[str], options: dict[str, Any]) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    path, name = Path(name_or_path).expanduser(), os.fspath(name_or_path)
    if not path.is_dir() and (not isinstance(name_or_path, str) or name.startswith(("/", ".", "~"))):
        raise FileNotFoundError(f"there is no model at {path}")
    from ..transformers import transformers  # type: ignore[attr-defined]

    source = str(path) if path.is_dir() else name
    shared = {key: options[key] for key in _HUB_OPTIONS if key in options}
    # An adapter's folder has no configuration of its own, and `from_pretrained` says best what else is wrong.
    config = None
    with contextlib.suppress(OSError, ValueError):
        config = transformers.AutoConfig.from_pretrained(source, **shared)
    if config is not None:
        _check_kind(name, config, type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, **shared)
    # The weights' own type is often bfloat16, which most CPUs have to emulate.
    defaults = {} if options.keys() & {"device_map", "torch_dtype"} else {"dtype": "float32"}
    return transformers.AutoModelForCausalLM.from_pretrained(source, **defaults | options), tokenizer


def _check_kind(name: str, config: Any, is_causal: bool) -> None:
    """transformers would load the decoder of Whisper or BART alone, and it would write nonsense."""
    is_causal = is_causal or "AutoModelForCausalLM" in (getattr(config, "auto_map", None) or ())
    if is_causal and not config.is_encoder_decoder:
        return
    media = " and ".join(dict.fromkeys(kind for key, kind in _MEDIA.items() if getattr(config, key, None)))
    if media or config.is_encoder_decoder:
        fault = f"needs {media}" if media else "is an encoder-decoder model"
        raise ValueError(
            f"{name} {fault}, and Model runs only causal models of text; "
            "call its own generate with maskwright.transformers.LogitsProcessor"
        )
