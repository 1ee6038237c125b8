"""`Vocabulary`: added and control tokens, EOS ids, loading once, pickling, and files that are no good."""

import copy
import gc
import gzip
import importlib.resources
import json
import pickle
import random
import shutil
import struct
import weakref

import numpy as np
import pytest

import maskwright as mw
from support import assets


@pytest.fixture
def tokenizer(smollm2_tokenizer):
    """A SmolLM2 tokenizer that a test may change."""
    return copy.deepcopy(smollm2_tokenizer)


def accepts(grammar, vocabulary, tokens):
    return mw.Matcher(grammar, vocabulary).validate(tokens) == len(tokens)


def test_plain_tokens():
    vocabulary = mw.Vocabulary([b"a", None, b"\xc3", b"\xa9", None], eos=[4], special={"<pad>": 1})
    assert list(vocabulary) == [b"a", None, b"\xc3", b"\xa9", None]
    assert vocabulary.eos == [4]
    assert vocabulary.decode(np.array([0, 1, 2, 3, 4])) == "aé"
    assert vocabulary.decode([0, 2]) == "a\ufffd"


@pytest.mark.parametrize("token", [-1, 2, 1 << 70])
def test_id_out_of_range(token):
    with pytest.raises(IndexError, match="outside a vocabulary of 2"):
        mw.Vocabulary([b"a", None], eos=1)[token]


@pytest.mark.parametrize("eos", [[], [2], [-1], [1 << 70]])
def test_bad_eos(eos):
    with pytest.raises(mw.VocabularyError):
        mw.Vocabulary([b"a", None], eos=eos)


def test_wrong_types():
    with pytest.raises(TypeError, match=r"tokens\[1\] must be bytes or None, not str"):
        mw.Vocabulary([None, "a"], eos=0)
    with pytest.raises(TypeError, match="transformers tokenizer, not str"):
        mw.Vocabulary.from_transformers("gpt2")
    with pytest.raises(TypeError, match="Encoding, not str"):
        mw.Vocabulary.from_tiktoken("cl100k_base", eos=0)


def test_control_tokens_never_match_their_spelling(smollm2_tokenizer):
    vocabulary = mw.Vocabulary.from_transformers(smollm2_tokenizer)
    assert [token for token, text in enumerate(vocabulary) if text is None] == list(range(17))
    assert not accepts(mw.Grammar.regex(".*"), vocabulary, [1])
    assert accepts(mw.Grammar.gbnf("root ::= <|im_start|>"), vocabulary, [1])
    assert vocabulary.decode(vocabulary._encode("<|im_start|>")) == "<|im_start|>"


def test_added_tokens_are_noticed(tokenizer):
    before = mw.Vocabulary.from_transformers(tokenizer)
    assert mw.Vocabulary.from_transformers(tokenizer) is before

    tokenizer.add_tokens(["<think>", "naïveté!"])
    tokenizer.add_special_tokens({"eos_token": "<|done|>"})
    after = mw.Vocabulary.from_transformers(tokenizer)
    first = tokenizer.vocab_size
    assert list(after)[first:] == [b"<think>", "naïveté!".encode(), None]
    assert first + 2 in after.eos
    assert accepts(mw.Grammar.regex("<think>"), after, [first, first + 2])
    assert len(before) == first


def test_text_borrowed_for_padding_stays_text(tokenizer):
    tokenizer.pad_token = "!"
    assert mw.Vocabulary.from_transformers(tokenizer)[tokenizer.pad_token_id] == b"!"


def test_model_gives_width_and_eos(tokenizer, smollm2, monkeypatch):
    tokenizer.add_tokens(["<beyond the logits>"])
    monkeypatch.setattr(smollm2.generation_config, "eos_token_id", [2, 0])
    vocabulary = mw.Vocabulary.from_transformers(tokenizer, smollm2)
    assert (len(vocabulary), vocabulary.eos) == (49152, [2, 0])
    assert mw.Vocabulary.from_transformers(tokenizer, smollm2, eos=5).eos == [5]


def test_cache_does_not_keep_a_tokenizer_alive(smollm2_tokenizer):
    tokenizer = copy.deepcopy(smollm2_tokenizer)
    references = [weakref.ref(tokenizer), weakref.ref(mw.Vocabulary.from_transformers(tokenizer))]
    del tokenizer
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_pickle(smollm2_tokenizer):
    vocabulary = mw.Vocabulary.from_transformers(smollm2_tokenizer)
    restored = pickle.loads(pickle.dumps(vocabulary))
    assert (list(restored), restored.eos) == (list(vocabulary), vocabulary.eos)
    assert restored._encode("Hello there") == smollm2_tokenizer.encode("Hello there")
    assert accepts(mw.Grammar.gbnf("root ::= <|im_start|>"), restored, [1])


def test_pickle_leaves_out_an_encode_that_cannot_go():
    restored = pickle.loads(pickle.dumps(mw.Vocabulary([b"a", None], eos=1, encode=lambda text: [0])))
    assert (list(restored), restored._encode) == ([b"a", None], None)


def test_pickle_of_a_later_format(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("maskwright._vocabularies.vocabulary._PICKLE_FORMAT", 2)
        pickled = pickle.dumps(mw.Vocabulary([b"a", None], eos=1))
    with pytest.raises(mw.VocabularyError, match="pickled in format 2"):
        pickle.loads(pickled)


def test_missing_single_bytes_never_strand_a_sequence(smollm2_tokenizer):
    vocabulary = mw.Vocabulary.from_transformers(smollm2_tokenizer)
    assert b"\x04" not in set(vocabulary)
    # After "a" only the byte 04 could follow, and U+40000 starts with F1, which has no token either.
    grammar = mw.Grammar.regex("(a\x04|b[\x00-\x1f]|c[\U00010000-\U0004ffff]){3}")
    mask, choose = mw.new_mask(1, vocabulary), random.Random(0).choice
    for _ in range(30):
        matcher, tokens = mw.Matcher(grammar, vocabulary), []
        while not matcher.finished:
            matcher.fill_mask(mask)
            allowed = np.unpackbits(mask.view(np.uint8), bitorder="little").nonzero()[0].tolist()
            tokens.append(choose(allowed))
            assert matcher.accept(tokens[-1])
        assert grammar.matches(vocabulary.decode(tokens))


def test_wordpiece_is_refused(hub_folder, llama_cpp_source):
    from llama_cpp import Llama
    from transformers import AutoTokenizer

    folder, gguf = (
        hub_folder("google-bert/bert-base-uncased"),
        llama_cpp_source / "models/ggml-vocab-bert-bge.gguf",
    )
    for load in (
        lambda: mw.Vocabulary.from_transformers(AutoTokenizer.from_pretrained(folder)),
        lambda: mw.Vocabulary.from_llama_cpp(Llama(str(gguf), vocab_only=True, verbose=False)),
        lambda: mw.Vocabulary.from_file(folder),
        lambda: mw.Vocabulary.from_file(folder / "vocab.txt"),
        lambda: mw.Vocabulary.from_file(gguf),
    ):
        with pytest.raises(mw.VocabularyError, match=r"WordPiece.*no exact bytes"):
            load()


def test_python_tokenizer_that_does_not_join_its_tokens_is_refused(hub_folder):
    from transformers import CTRLTokenizer

    folder = hub_folder("openai-community/gpt2")
    with pytest.raises(mw.VocabularyError, match="CTRLTokenizer does not decode by joining"):
        mw.Vocabulary.from_transformers(CTRLTokenizer(folder / "vocab.json", folder / "merges.txt"))


def gguf_with_fractional_eos():
    def string(text):
        return struct.pack("<Q", len(text)) + text

    fields = [
        string(b"tokenizer.ggml.model") + struct.pack("<I", 8) + string(b"llama"),
        string(b"tokenizer.ggml.tokens") + struct.pack("<IIQ", 9, 8, 1) + string(b"a"),
        string(b"tokenizer.ggml.eos_token_id") + struct.pack("<If", 6, 0.5),
    ]
    return b"GGUF" + struct.pack("<IQQ", 3, 0, len(fields)) + b"".join(fields)


def tokenizer_json(vocab, controls=(), decoder="ByteLevel", merges=()):
    added = [{"id": token, "content": name, "special": True} for name, token in dict(controls).items()]
    document = {
        "model": {"type": "BPE", "merges": merges, "vocab": vocab},
        "added_tokens": added,
        "decoder": {"type": decoder},
    }
    return json.dumps(document, indent=1, ensure_ascii=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_holes_in_the_ids_however_the_file_is_saved(tmp_path, encoding):
    path = tmp_path / "ANY NAME.TXT"
    path.write_text(tokenizer_json({"a": 0, "ĠĀ": 3}, {"</s>": 5}), encoding, newline="\r\n")
    vocabulary = mw.Vocabulary.from_file(path)
    assert (list(vocabulary), vocabulary.eos) == ([b"a", None, None, b" \0", None, None], [5])


@pytest.mark.parametrize("merges", [['" ]', "\\ ["], [['"', "]"], ["\\", "]]"]], []])
def test_tokens_that_look_like_the_json_around_them(tmp_path, merges):
    path = tmp_path / "tokenizer.json"
    path.write_text(tokenizer_json({"merges": 0, '"merges":["a"]': 1}, {"</s>": 2}, merges=merges))
    assert list(mw.Vocabulary.from_file(path)) == [b"merges", b'"merges":["a"]', None]


@pytest.mark.parametrize(
    ("controls", "eos"),
    [
        (["<|endoftext|>", "<|user|>", "<|end|>"], [1, 3]),
        (["<|end|>", "<|return|>", "<|call|>"], [2, 3]),
    ],
)
def test_eos_from_spellings(tmp_path, controls, eos):
    path = tmp_path / "tokenizer.json"
    path.write_text(tokenizer_json({"a": 0}, {name: token for token, name in enumerate(controls, 1)}))
    assert mw.Vocabulary.from_file(path).eos == eos


def test_eos_from_the_files_beside_a_tokenizer_json(tmp_path):
    (tmp_path / "tokenizer.json").write_text(tokenizer_json({"a": 0}, {"<x>": 1, "<y>": 2, "<z>": 3}))
    with pytest.raises(mw.VocabularyError, match="pass its id as eos="):
        mw.Vocabulary.from_file(tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": {"content": "<x>"}}')
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": [3]}')
    assert mw.Vocabulary.from_file(tmp_path).eos == [3, 1]


def test_tiktoken_rank_file(llama3):
    path = importlib.resources.files("llama_models") / "llama3" / "tokenizer.model"
    vocabulary = mw.Vocabulary.from_file(path, eos=[128009])
    assert list(vocabulary) == list(llama3)[:128010]


def test_content_decides_not_the_name(tmp_path, skip_if_missing):
    with skip_if_missing():
        shutil.copy(assets.mistral_file("tokenizer.model.v1"), tmp_path / "tokenizer.json")
    assert len(mw.Vocabulary.from_file(tmp_path)) == 32000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><html>", "HTML page"),
        (gzip.compress(b"{}"), "gzip"),
        (b'\x7b\0\0\0\0\0\0\0{"weight":', "safetensors"),
        (b'{"architectures": ["LlamaForCausalLM"]}', "JSON, but no tokenizer.json.*architectures"),
        (b"\x89PNG\r\n", "is no tokenizer.json, GGUF.*PNG"),
        (tokenizer_json(3).encode(), "damaged"),
        (b'{"model": {"vocab": {}}}', "no decoder"),
        (b'{"a":' * 100_000, "damaged"),
        (tokenizer_json({"a": 1 << 40}).encode(), "token id 1099511627776"),
        (tokenizer_json({"a": -1}).encode(), "token id -1"),
        (tokenizer_json({"a": 0}, decoder="CTC").encode(), "CTC.*no exact bytes"),
        (gguf_with_fractional_eos(), "damaged.*0.5 stands for a token id"),
        (b"GGUF\x01" + bytes(30), "GGUF version 1"),
        (b"GGUF\x03" + bytes(30), "GGUF file without a tokenizer"),
        (b"GGUF\x03\0\0\0" + b"\xff" * 40, "GGUF file that is truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_foreign_file(tmp_path, content, message):
    path = tmp_path / "tokenizer.model"
    path.write_bytes(content)
    with pytest.raises(mw.VocabularyError, match=rf"tokenizer\.model: .*{message}"):
        mw.Vocabulary.from_file(path)


@pytest.mark.parametrize("eos", [1.5, "1", [None], {"id": 1}, True])
def test_an_id_of_the_wrong_type_in_a_file(tmp_path, eos):
    (tmp_path / "tokenizer.json").write_text(tokenizer_json({"a": 0, "b": 1}))
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": eos}))
    with pytest.raises(mw.VocabularyError, match=r"damaged.*stands for a token id"):
        mw.Vocabulary.from_file(tmp_path)


def test_truncated_files(tmp_path, hub_folder, llama_cpp_source):
    path = tmp_path / "file"
    for source in (
        hub_folder(assets.SMOLLM2) / "tokenizer.json",
        hub_folder(assets.FLAN_T5) / "spiece.model",
        assets.mistral_file("tokenizer.model.v1"),
        assets.mistral_file("tekken_240718.json"),
        llama_cpp_source / "models" / "ggml-vocab-phi-3.gguf",
    ):
        content = source.read_bytes()
        # A run of lengths, so that some cut exactly between two entries.
        for length in (10, *range(9000, 9030), len(content) // 2, len(content) - 5):
            path.write_bytes(content[:length])
            with pytest.raises(mw.VocabularyError, match="truncated"):
                mw.Vocabulary.from_file(path)


def test_folder_without_a_tokenizer(tmp_path):
    with pytest.raises(mw.VocabularyError, match=r"holds none of tokenizer\.json"):
        mw.Vocabulary.from_file(tmp_path)
    with pytest.raises(FileNotFoundError):
        mw.Vocabulary.from_file(tmp_path / "absent")
