"""Chat prompts, against their makers' own encoders and templates."""

import copy
import itertools
import warnings

import pytest

import maskwright as mw
from support import assets

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NAMES = "chatml, gemma, llama2, llama3, mistral, mistral-tekken, mistral-v3, mistral-v7, phi3"
SPELLINGS = "<s>[INST] a [/INST]</s><|eot_id|><|start_header_id|><|im_end|>\n<|im_start|><end_of_turn><|end|>"
CONTENTS = ["Hello", " padded  ", "\n\nlines\n", "𠜎 🏹 naïve", "{{ x }} {0}", SPELLINGS, "12345"]
ROLES = ["u", "su", "uau", "suauau", "uuaau", "ssu", "au", "usu"]


def conversation(roles, contents=("One", "Two", "Three", "Four", "Five", "Six")):
    names = {"s": "system", "u": "user", "a": "assistant"}
    return [{"role": names[role], "content": text} for role, text in zip(roles, itertools.cycle(contents))]


def conversations():
    for roles, start in itertools.product(ROLES, range(len(CONTENTS))):
        yield conversation(roles, CONTENTS[start:] + CONTENTS[:start])
    yield conversation("u", [""])


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("mistral", "tokenizer.model.v1"),
        ("mistral-v3", "mistral_instruct_tokenizer_240323.model.v3"),
        ("mistral-v7", "mistral_instruct_tokenizer_241114.model.v7"),
        ("mistral-tekken", "tekken_240718.json"),
    ],
)
def test_mistral_id_for_id(skip_if_missing, name, file):
    with skip_if_missing():
        from mistral_common.protocol.instruct.request import ChatCompletionRequest
        from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    reference = MistralTokenizer.from_file(assets.mistral_file(file))
    vocabulary = mw.Vocabulary.from_file(assets.mistral_file(file))
    for messages in conversations():
        expected = reference.encode_chat_completion(ChatCompletionRequest(messages=messages)).tokens
        assert mw.chat.encode(messages, name, vocabulary) == expected, messages


def test_mistral_through_transformers(skip_if_missing, mistral_tokenizer):
    with skip_if_missing():
        from transformers import MistralCommonBackend

    path = assets.mistral_file("tokenizer.model.v1")
    backend, vocabulary = MistralCommonBackend(path), mw.Vocabulary.from_file(path)
    for messages in conversations():
        expected = mw.chat.encode(messages, "mistral", vocabulary)
        assert mw.chat.encode(messages, None, backend) == expected
        assert mw.chat.encode(messages, "mistral", backend) == expected
        # The converted tokenizer splits a run of spaces in its own way.
        converted = mw.chat.encode(messages, "mistral", mistral_tokenizer)
        assert converted == expected or "  " in vocabulary.decode(converted) == vocabulary.decode(expected)


def test_llama3_id_for_id(llama3, llama3_encoding):
    from llama_models.datatypes import RawMessage
    from llama_models.llama3.chat_format import ChatFormat
    from llama_models.llama3.tokenizer import Tokenizer

    reference = ChatFormat(Tokenizer.get_instance())
    for messages in conversations():
        expected = reference.encode_dialog_prompt([RawMessage(**each) for each in messages]).tokens
        assert mw.chat.encode(messages, "llama3", llama3) == expected, messages
    assert mw.chat.encode(messages, "llama3", llama3_encoding) == expected


def test_llama2_encodes_each_exchange_as_a_text_of_its_own(llama_cpp_source):
    from llama_cpp import Llama

    llm = Llama(str(llama_cpp_source / "models/ggml-vocab-llama-spm.gguf"), vocab_only=True, verbose=False)
    first = llm.tokenize(b"[INST] <<SYS>>\nOne\n<</SYS>>\n\nTwo [/INST] Three ")
    expected = [*first, llm.token_eos(), *llm.tokenize(b"[INST] Four [/INST]")]
    assert mw.chat.encode(conversation("suau"), "llama2", llm) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("llama2", "[INST] <<SYS>>\nOne\n<</SYS>>\n\nTwo [/INST] Three </s><s>[INST] Four [/INST]"),
        ("mistral", "[INST] One\n\nTwo [/INST] Three</s> [INST] Four [/INST]"),
        ("mistral-v3", "[INST] Two[/INST] Three</s>[INST] One\n\nFour[/INST]"),
        ("mistral-v7", "[SYSTEM_PROMPT] One[/SYSTEM_PROMPT][INST] Two[/INST] Three</s>[INST] Four[/INST]"),
        ("mistral-tekken", "[INST]Two[/INST]Three</s>[INST]One\n\nFour[/INST]"),
    ],
)
def test_render(name, expected):
    assert mw.chat.render(conversation("suau"), name) == expected


@pytest.mark.parametrize(
    ("name", "file", "roles"),
    [
        ("gemma", "google-gemma-2-2b-it", "uau"),
        ("phi3", "microsoft-Phi-3.5-mini-instruct", "suau"),
        ("chatml", "Qwen-Qwen2.5-7B-Instruct", "suau"),
        ("mistral-tekken", "mistralai-Mistral-Nemo-Instruct-2407", "suau"),
    ],
)
def test_named_templates_agree_with_the_makers_jinja(llama_cpp_source, name, file, roles):
    source = (llama_cpp_source / f"models/templates/{file}.jinja").read_text()
    assert mw.chat.render(conversation(roles), name) == mw.chat.render(conversation(roles), source)


def test_the_models_own_template(smollm2_tokenizer, smollm2_llama):
    for roles in ROLES:
        messages = conversation(roles, [text for text in CONTENTS if text != SPELLINGS])
        expected = smollm2_tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        assert mw.chat.encode(messages, None, smollm2_tokenizer) == expected
        assert mw.chat.encode(messages, None, smollm2_llama) == expected


@pytest.mark.parametrize("is_special", [True, False])
@pytest.mark.parametrize("template", [None, "chatml", "{{ bos_token }}<|im_start|>{{ messages }}<|im_end|>"])
def test_spellings_stay_text_with_added_tokens(mistral_tokenizer, smollm2_tokenizer, template, is_special):
    tokenizer = copy.deepcopy(mistral_tokenizer)
    tokenizer.add_tokens(["<|im_start|>", "<|im_end|>"], special_tokens=is_special)
    tokenizer.chat_template = smollm2_tokenizer.chat_template

    def controls(text):
        tokens = mw.chat.encode(conversation("su", [text]), template, tokenizer)
        assert text.partition("\n")[0] in tokenizer.decode(tokens)
        return [token for token in tokens if token in tokenizer.added_tokens_decoder]

    assert controls(SPELLINGS) == controls("Hello")
    assert controls("Hello")[:2] == tokenizer.convert_tokens_to_ids(["<s>", "<|im_start|>"])


@pytest.mark.parametrize(("name", "file"), [("phi3", "phi-3"), ("chatml", "qwen2"), ("llama3", "llama-bpe")])
def test_spellings_stay_text_in_llama_cpp(llama_cpp_source, name, file):
    from llama_cpp import Llama

    llm = Llama(str(llama_cpp_source / f"models/ggml-vocab-{file}.gguf"), vocab_only=True, verbose=False)
    vocabulary = mw.Vocabulary.from_llama_cpp(llm)
    with warnings.catch_warnings(action="ignore"):
        plain, spelled = (mw.chat.encode(conversation("u", [text]), name, llm) for text in ("Hi", SPELLINGS))
    assert SPELLINGS in vocabulary.decode(spelled)
    assert [each for each in spelled if not vocabulary[each]] == [
        each for each in plain if not vocabulary[each]
    ]
    assert plain.count(llm.token_bos()) == (file != "qwen2")


def test_a_named_template_that_is_not_the_models_warns(smollm2_tokenizer, smollm2_llama, mistral_tokenizer):
    messages = conversation("u")
    for tokenizer in (smollm2_tokenizer, smollm2_llama):
        mw.chat.encode(messages, "chatml", tokenizer)
        with pytest.warns(UserWarning, match="'llama2' disagrees with the model's own") as caught:
            mw.chat.encode(messages, "llama2", tokenizer)
        assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match=r"no control token \[INST\]"):
        mw.chat.encode(messages, "mistral-v3", mistral_tokenizer)


def test_variables_and_text_parts_reach_the_template():
    messages = [{"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "é"}]}]
    source = "{% generation %}{{ messages[0].content }}{% endgeneration %} {{ tools | tojson }}"
    assert mw.chat.render(messages, source, tools=[{"<é>": 1}]) == 'aé [{"<é>": 1}]'


@pytest.mark.parametrize(
    ("messages", "template", "message"),
    [
        (conversation("u"), "lama2", NAMES),
        (conversation("u"), None, f"no chat template; name one of {NAMES}"),
        (conversation("u"), "a\n{% if %}", "line 2"),
        (conversation("u"), "{{ raise_exception('no users') }}", "no users"),
        (conversation("u"), "{{ messages.__class__.__mro__ }}", "unsafe"),
        (conversation("u"), "{{ messages.append(1) }}", "unsafe"),
        (conversation("u", ["\ud800"]), "mistral", "lone surrogate"),
        ([], "mistral", "no messages"),
        (["Hello"], "mistral", r"messages\[0\] must be a dict"),
        ([{"role": "user"}], "mistral", "must be text"),
        ([{"role": "user", "content": [{"type": "image_url"}]}], "mistral", "must be text"),
        ([{"role": "tool", "content": "1"}], "mistral", "does not fit"),
    ],
)
def test_errors(mistral_tokenizer, messages, template, message):
    with pytest.raises(mw.PromptError, match=message):
        mw.chat.encode(messages, template, mistral_tokenizer)
