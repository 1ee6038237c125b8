"""Real tokenizers: their bytes agree with their own decoders, and their own splits pass the matcher."""

import dataclasses
import re
from collections.abc import Callable

import pytest

import maskwright as mw
from maskwright._vocabularies import stored_encoders
from support import assets

TEXT = 'Hello,  wörld! {"x": [1.5]}\n\t你好世界 こんにちは Привет مرحبا नमस्ते 한국어 👩‍👩‍👧 🦀 end'
# For tokenizers that normalise white space, and have no bytes to fall back on.
UNIGRAM_TEXT = "Hello, wörld! 你好世界 こんにちは Привет مرحبا नमस्ते 한국어 😀 end"
T5_TEXT = "Hello, wörld! Cela coûte 5 € în București."


@dataclasses.dataclass
class Case:
    """A vocabulary beside the encoder and the decoder of the library that it came from."""

    vocabulary: mw.Vocabulary
    encode: Callable
    decode: Callable
    text: str = TEXT


def from_transformers(tokenizer, text=TEXT, vocabulary=None):
    return Case(
        vocabulary or mw.Vocabulary.from_transformers(tokenizer),
        lambda text: tokenizer.encode(text, add_special_tokens=False),
        lambda ids: tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False),
        text,
    )


def hub(name, text=TEXT, *, from_file=False):
    def load(request):
        from transformers import AutoTokenizer

        folder = request.getfixturevalue("hub_folder")(name)
        vocabulary = mw.Vocabulary.from_file(folder) if from_file else None
        return from_transformers(AutoTokenizer.from_pretrained(folder), text, vocabulary)

    return load


def python_backend(_):
    from transformers import ByT5Tokenizer

    return from_transformers(ByT5Tokenizer())


def sentencepiece_backend(_):
    from transformers.tokenization_utils_sentencepiece import SentencePieceBackend

    path = assets.mistral_file("tokenizer.model.v1")
    tokenizer = SentencePieceBackend(vocab_file=str(path), eos_token="</s>", unk_token="<unk>")
    # The bare back end prints byte pieces as they are spelled; its model decodes them.
    return dataclasses.replace(from_transformers(tokenizer), decode=tokenizer.sp_model.decode)


def byte_fallback_json(request):
    """Mistral's model in the shape that Llama 2, Mistral and Gemma have on the Hub."""
    from sentencepiece import SentencePieceProcessor
    from transformers import LlamaTokenizer
    from transformers.tokenization_utils_base import generate_merges

    model = SentencePieceProcessor(str(assets.mistral_file("tokenizer.model.v1")))
    pieces = {model.id_to_piece(token): token for token in range(len(model))}
    scores = {piece: model.get_score(token) for piece, token in pieces.items()}
    return from_transformers(LlamaTokenizer(vocab=pieces, merges=generate_merges(pieces, scores)))


def mistral(name, *, from_file):
    def load(_):
        from transformers import MistralCommonBackend

        path = assets.mistral_file(name)
        vocabulary = mw.Vocabulary.from_file(path) if from_file else None
        return from_transformers(MistralCommonBackend(path), vocabulary=vocabulary)

    return load


def llama3(request):
    encoding = request.getfixturevalue("llama3_encoding")
    return Case(request.getfixturevalue("llama3"), encoding.encode_ordinary, encoding.decode)


def llama4(_):
    from llama_models.llama4.tokenizer import Tokenizer

    tokenizer = Tokenizer.get_instance()
    vocabulary = mw.Vocabulary.from_tiktoken(tokenizer.model, eos=tokenizer.stop_tokens)
    return Case(vocabulary, tokenizer.model.encode_ordinary, tokenizer.model.decode)


def gguf(name, text=TEXT):
    def load(request):
        llm = vocabulary_only(request.getfixturevalue("llama_cpp_source"), name)
        return Case(
            mw.Vocabulary.from_file(llm.model_path),
            lambda text: llm.tokenize(text.encode(), add_bos=False),
            lambda ids: detokenize(llm, ids),
            text,
        )

    return load


def vocabulary_only(llama_cpp_source, name):
    from llama_cpp import Llama

    return Llama(str(llama_cpp_source / "models" / f"ggml-vocab-{name}.gguf"), vocab_only=True, verbose=False)


def detokenize(llm, ids):
    """llama.cpp's own decoder. `Llama.detokenize` would lose the long tokens."""
    import ctypes

    import llama_cpp

    buffer = ctypes.create_string_buffer(4096)
    vocab = llama_cpp.llama_model_get_vocab(llm.model)
    sizes = (llama_cpp.llama_token_to_piece(vocab, token, buffer, len(buffer), 0, False) for token in ids)
    return b"".join(buffer[:size] for size in sizes).decode(errors="replace")


GGUF_NAMES = [
    *("aquila", "baichuan", "deepseek-coder", "deepseek-llm", "falcon", "gemma-4", "gpt-neox", "llama-bpe"),
    *("llama-spm", "phi-3", "qwen2", "starcoder"),
]
CASES = {
    "smollm2": hub(assets.SMOLLM2),
    "smollm2-folder": hub(assets.SMOLLM2, from_file=True),
    "gpt2": hub("openai-community/gpt2"),
    "t5": hub(assets.FLAN_T5, T5_TEXT),
    "t5-folder": hub(assets.FLAN_T5, T5_TEXT, from_file=True),
    "xlm-roberta": hub("FacebookAI/xlm-roberta-base", UNIGRAM_TEXT),
    "byt5": python_backend,
    "mistral-v1-sentencepiece": sentencepiece_backend,
    "mistral-v1-tokenizers": byte_fallback_json,
    "mistral-v3": mistral("mistral_instruct_tokenizer_240323.model.v3", from_file=False),
    "mistral-v7-file": mistral("mistral_instruct_tokenizer_241114.model.v7", from_file=True),
    "tekken": mistral("tekken_240718.json", from_file=False),
    "tekken-file": mistral("tekken_240911.json", from_file=True),
    "llama3": llama3,
    "llama4": llama4,
    "gguf-nomic-bert-moe": gguf("nomic-bert-moe", UNIGRAM_TEXT),
    **{f"gguf-{name}": gguf(name) for name in GGUF_NAMES},
}


@pytest.fixture(scope="module", params=CASES)
def case(request, skip_if_missing):
    with skip_if_missing():
        return CASES[request.param](request)


def test_own_split_passes_token_by_token(case):
    ids = case.encode(case.text)
    assert case.vocabulary.decode(ids) in (case.text, " " + case.text)

    matcher = mw.Matcher(mw.Grammar.regex(" ?" + re.escape(case.text)), case.vocabulary)
    mask = mw.new_mask(1, case.vocabulary)
    for token in [*ids, case.vocabulary.eos[0]]:
        matcher.fill_mask(mask)
        assert mask[0, token >> 5] >> (token & 31) & 1, case.vocabulary[token]
        assert matcher.accept(token)
    assert matcher.finished


def test_bytes_agree_with_own_decoder(case):
    vocabulary = case.vocabulary
    # Between two letters, since decoders trim the ends of a text.
    letter = next(token for token in reversed(range(len(vocabulary))) if vocabulary[token] == b"a")
    # Control tokens, bytes and added tokens lie at the two ends.
    size = len(vocabulary)
    sample = {*range(min(1500, size)), *range(0, size, 53), *range(max(size - 500, 0), size)}
    whole = [
        token
        for token in sorted(sample - set(vocabulary.eos))
        if vocabulary[token] and "\ufffd" not in vocabulary.decode([token])
    ]
    assert len(whole) > 100
    ours = {token: vocabulary.decode([letter, token, letter]) for token in whole}
    theirs = {token: case.decode([letter, token, letter]) for token in whole}
    # llama.cpp gives no text for the fill-in-the-middle tokens that DeepSeek's file marks as text.
    assert [(ours[t], theirs[t]) for t in whole if ours[t] != theirs[t] and "fim▁" not in ours[t]] == []


def test_encode_adds_nothing_and_survives_pickling(case):
    encode = stored_encoders.restore(*stored_encoders.store(case.vocabulary._encode))
    for text in (case.text, " one two "):
        assert case.vocabulary.decode(encode(text)) == text


@pytest.mark.parametrize("name", ["phi-3", "qwen2", "llama-spm", "gemma-4"])
def test_llama_cpp_and_the_file_agree(llama_cpp_source, name):
    llm = vocabulary_only(llama_cpp_source, name)
    loaded, read = mw.Vocabulary.from_llama_cpp(llm), mw.Vocabulary.from_file(llm.model_path)
    assert set(loaded.eos) == set(read.eos)
    assert len(loaded) == len(read) == llm.n_vocab()
    assert [t for t in range(len(read)) if loaded[t] != read[t] and t not in read.eos] == []


def test_phi3_ends_its_turn_with_a_token_that_its_file_does_not_name(llama_cpp_source):
    vocabulary = mw.Vocabulary.from_file(llama_cpp_source / "models" / "ggml-vocab-phi-3.gguf")
    assert {32000, 32007} <= set(vocabulary.eos)


def test_tokens_over_32_bytes_are_whole(llama_cpp_source, llama3):
    vocabulary = mw.Vocabulary.from_llama_cpp(vocabulary_only(llama_cpp_source, "llama-bpe"))
    assert list(vocabulary) == list(llama3)
    assert max(len(text) for text in vocabulary if text) == 128


def test_ids_that_share_their_bytes_are_all_allowed(llama_cpp_source):
    vocabulary = mw.Vocabulary.from_file(llama_cpp_source / "models" / "ggml-vocab-llama-spm.gguf")
    twins = [token for token, text in enumerate(vocabulary) if text == b"A"]
    assert len(twins) == 2
    assert all(mw.Matcher(mw.Grammar.regex("A"), vocabulary).accept(token) for token in twins)
