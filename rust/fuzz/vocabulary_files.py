"""Fuzzes `Vocabulary.from_file`, which is Python, with Atheris. Any error but `VocabularyError` is a finding.

The first argument is the corpus folder, and the rest go to libFuzzer.
"""

import contextlib
import io
import json
import struct
import sys
import tempfile
from pathlib import Path

import atheris
import sentencepiece

with atheris.instrument_imports(include=["maskwright"]):
    import maskwright as mw


def gguf_seed() -> bytes:
    def string(text: str) -> bytes:
        return struct.pack("<Q", len(text)) + text.encode()

    fields = {
        "model": struct.pack("<I", 8) + string("llama"),
        "tokens": struct.pack("<IIQ", 9, 8, 3) + b"".join(map(string, ["</s>", "a", "<0x0A>"])),
        "token_type": struct.pack("<IIQ3i", 9, 5, 3, 3, 1, 6),
        "eos_token_id": struct.pack("<II", 4, 0),
    }
    pairs = b"".join(string(f"tokenizer.ggml.{key}") + value for key, value in fields.items())
    return b"GGUF" + struct.pack("<IQQ", 3, 0, len(fields)) + pairs


def sentencepiece_seed() -> bytes:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["ab ba"]),
        model_writer=model,
        vocab_size=6,
        normalization_rule_name="identity",
    )
    return model.getvalue()


def seeds() -> list[bytes]:
    steps = [{"type": "Replace", "pattern": {"String": "_"}, "content": " "}, {"type": "ByteFallback"}]
    documents = [
        {
            "model": {"vocab": {"a": 0, "Ġb": 1}, "merges": [["a", "b"]], "unk_token": None},
            "added_tokens": [{"id": 2, "content": "</s>", "special": True}],
            "decoder": {"type": "ByteLevel"},
        },
        {
            "model": {"vocab": [["</s>", 0], ["_a", -1.5], ["<0x0A>", 0]], "unk_id": 0},
            "decoder": {"type": "Sequence", "decoders": steps},
        },
        {
            "config": {"default_num_special_tokens": 3, "default_vocab_size": 4, "pattern": "."},
            "vocab": [{"token_bytes": "YQ=="}],
            "special_tokens": [{"rank": 2, "token_str": "</s>"}],
        },
    ]
    as_json = [json.dumps(document).encode() for document in documents]
    return [*as_json, gguf_seed(), sentencepiece_seed(), b"YQ== 0\nPC9zPg== 1\n"]


def main() -> None:
    for index, seed in enumerate(seeds()):
        Path(sys.argv[1], f"seed-{index}").write_bytes(seed)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "vocabulary")

        def read(content: bytes) -> None:
            path.write_bytes(content)
            with contextlib.suppress(mw.VocabularyError):
                mw.Vocabulary.from_file(path)

        atheris.Setup(sys.argv, read)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
