"""`Matcher.forced_tokens`, against the way in which real tokenizers split whole texts."""

import json

import pytest

import maskwright as mw
from support import assets

RECORD = {
    "orderId": 1207,
    "order": "naïve café 🏹",
    "order_date_time": "2024-02-29",
    "住所": {"postal code": "100-0001", "isPrimary": True},
    "line-items": [{"unit_price": 0.5, "status": "back-ordered"}, {"unit_price": 12, "status": "backlog"}],
    "url": "https://example.com/a",
}
ITEM = {"unit_price": {"type": "number"}, "status": {"enum": ["back-ordered", "backlog", "shipped"]}}


def closed(properties):
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


SCHEMA = closed(
    {
        "orderId": {"type": "integer"},
        "order": {"type": "string"},
        "order_date_time": {"type": "string", "format": "date"},
        "住所": closed({"postal code": {"type": "string"}, "isPrimary": {"type": "boolean"}}),
        "line-items": {"type": "array", "items": closed(ITEM)},
        "url": {"const": RECORD["url"]},
    }
)


@pytest.fixture(scope="module", params=["llama3", "smollm2", "sentencepiece", "qwen2"])
def tokenizer(request):
    """A vocabulary, and its library's own encoding of a text that follows a line break."""
    fixture = request.getfixturevalue
    match request.param:
        case "llama3":
            return fixture("llama3"), fixture("llama3_encoding").encode_ordinary
        case "smollm2":
            return mw.Vocabulary.from_transformers(fixture("smollm2_tokenizer")), fixture(
                "smollm2_tokenizer"
            ).encode
        case "sentencepiece":
            with fixture("skip_if_missing")():
                from sentencepiece import SentencePieceProcessor

            path = assets.mistral_file("tokenizer.model.v1")
            processor = SentencePieceProcessor(str(path))
            return mw.Vocabulary.from_file(path), lambda text: processor.encode(f"\n{text}")[2:]
    path = fixture("llama_cpp_source") / "models/ggml-vocab-qwen2.gguf"
    from llama_cpp import Llama

    llm = Llama(str(path), vocab_only=True, verbose=False)
    return mw.Vocabulary.from_llama_cpp(llm), lambda text: llm.tokenize(text.encode(), add_bos=False)


def share_forced(grammar, text, tokenizer):
    """Checks that at every token of `text` whatever is forced is how the tokenizer goes on."""
    vocabulary, encode = tokenizer
    tokens, matcher, covered = encode(text), mw.Matcher(grammar, vocabulary), 0
    for index, token in enumerate(tokens):
        forced = matcher.forced_tokens()
        assert forced == tokens[index : index + len(forced)], vocabulary.decode(tokens[:index])
        covered += bool(forced)
        assert matcher.accept(token)
    assert matcher.forced_tokens() == []
    return covered / len(tokens)


@pytest.mark.parametrize(
    ("whitespace", "layout", "least"),
    [
        ("compact", {"separators": (",", ":")}, 0.3),
        ("spaced", {}, 0.3),
        ("flexible", {}, 0.15),
        ("flexible", {"indent": 2}, 0.1),
    ],
)
def test_json(tokenizer, whitespace, layout, least):
    grammar = mw.Grammar.json_schema(SCHEMA, whitespace=whitespace)
    assert share_forced(grammar, json.dumps(RECORD, ensure_ascii=False, **layout), tokenizer) > least


@pytest.mark.parametrize("text", ["Hello, world!", "  two\n\n\tlines  ", "𠜎 🏹 ᚠ", "1234567 x 89"])
def test_a_fixed_text_is_forced_whole(tokenizer, text):
    assert share_forced(mw.select([text]), text, tokenizer) == 1


def test_a_control_tokens_spelling_is_forced_as_text(tokenizer):
    vocabulary, text = tokenizer[0], "<s></s><|im_end|><|eot_id|>"
    assert vocabulary.decode(mw.Matcher(mw.select([text]), vocabulary).forced_tokens()) == text


@pytest.mark.parametrize(
    ("pattern", "texts"),
    [
        ("the order(Id|s|ly)?", ["the order", "the orders", "the orderly", "the orderId"]),
        (r"see http:(//\w+|x)", ["see http://example", "see http:x"]),
        (r"Answer: (\d+|[a-z]+)", ["Answer: 42", "Answer: yes"]),
        (r"Year 20\d\d", ["Year 2024"]),
        ("one [éè]t[éa]", ["one été", "one èta"]),
        (r"a  +b", ["a  b", "a    b"]),
        ("so inter(nationalization|esting|im)", ["so internationalization", "so interesting", "so interim"]),
    ],
)
def test_a_tail_that_a_longer_token_could_span_is_held_back(tokenizer, pattern, texts):
    for text in texts:
        assert share_forced(mw.Grammar.regex(pattern), text, tokenizer) > 0
