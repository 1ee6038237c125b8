"""The tags that XGrammar builds for each model family, which are what servers send."""

import json
import lzma
import re

import numpy as np
import pytest

import maskwright as mw
from support import tags
from support.composition_oracle import allowed, fed, vocabulary_of
from support.schema_oracle import judge
from support.styles import MARKS, readings
from support.tags import Peer

FAMILIES = [
    *(
        "llama",
        "kimi",
        "kimi_k3",
        "deepseek_r1",
        "deepseek_v3_1",
        "deepseek_v3_2",
        "deepseek_v4",
        "deepseek_v4_1",
    ),
    *("qwen_3", "qwen_3_coder", "qwen_3_5", "mimo", "harmony", "minimax", "minimax_m3", "glm_4_7", "gemma_4"),
    *("cohere", "exaone"),
]
PARAMETERS = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "days": {"type": "array", "items": {"enum": [1, 2, 3]}, "uniqueItems": True, "minItems": 2},
        "unit": {"enum": ["C", "F"]},
    },
    "required": ["city", "days"],
}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": PARAMETERS}}]


def family_tag(xgrammar, family, **options):
    return xgrammar.get_model_structural_tag(family, tools=TOOLS, **options).model_dump()


def places_of_arguments(part):
    """For each spelling of a call: the text before its arguments, their style and the text after them."""
    if isinstance(part, dict) and part.get("type") == "tag":
        *before, last = part["content"].get("elements", [part["content"]])
        if last["type"] == "json_schema":
            yield before[-1]["value"] if before else part["begin"], last["style"], part["end"]
    if isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from places_of_arguments(inner)


def reads_back_valid(style, text):
    try:
        return any(map(judge(PARAMETERS), readings(style, text)))
    except (AssertionError, ValueError):
        return False


def calls_in(text, tag):
    """For each call in `text`, whether valid arguments stand between its beginning and some end."""
    for before, style, after in set(places_of_arguments(tag)):
        # In Kimi's formats that text is a marker that comes elsewhere too, but not after a number.
        begun = r'(?:weather:|index=")\d+' * before.endswith(("_begin|>", "<|sep|>")) + re.escape(before)
        for rest in (text[match.end() :] for match in re.finditer(begun, text)):
            yield any(
                reads_back_valid(style, rest[: end.start()]) for end in re.finditer(re.escape(after), rest)
            )


def test_these_families_are_all_of_xgrammars(xgrammar):
    assert sorted(FAMILIES) == sorted(xgrammar.builtin_structural_tag._structural_tag_registry)


@pytest.mark.parametrize("family", FAMILIES)
def test_walks_read_back_to_valid_arguments(xgrammar, family):
    tag = family_tag(xgrammar, family, tool_choice=TOOLS[0], reasoning=True)
    marks = {
        *MARKS,
        *re.findall(r"<\|[^<>\\]+>|<[^<>\\]+[|｜]>|</?[\w:]+>", json.dumps(tag, ensure_ascii=False)),
    }
    marks = sorted(marks | {"</parameter>", "</cofl:value>"})
    grammar, peer, rng = mw.Grammar.structural_tag(tag), Peer(tag["format"]), np.random.default_rng(0)
    verdicts = []
    for vocabulary in (vocabulary_of(*marks), vocabulary_of(controls=marks)):
        for budget in (400, 500):
            matcher = mw.Matcher(grammar, vocabulary, max_tokens=budget)
            text = tags.walk(matcher, vocabulary, rng, [*b'"],1', *range(256, len(vocabulary))])
            # XGrammar has one spelling of a listed number, and no whitespace between Cohere's items.
            assert peer.matches(re.sub(r"(?<=[123])\.0+|(?<=</cofl:value>)\s+", "", text)), text
            verdicts += calls_in(text, tag)
            assert all(verdicts), text
    assert verdicts


@pytest.mark.parametrize("family", FAMILIES)
def test_every_variant_of_a_family_is_read(xgrammar, family):
    for choice in ("auto", "required", "none"):
        for reasoning in ("enabled", "disabled", "auto"):
            tag = family_tag(xgrammar, family, tool_choice=choice, reasoning=reasoning, any_order=True)
            ours, theirs = mw.Grammar.structural_tag(tag), Peer(tag["format"])
            for text in ("", "Hello", "Hm</think>\n\nHello", "<think>Hm</think>Hello"):
                assert ours.matches(text) == theirs.matches(text), (choice, reasoning, text)


def test_markers_that_the_tag_names_as_tokens(xgrammar):
    marks = ["</think>", "<think>", "<tool_call>", "</tool_call>"]
    grammar = mw.Grammar.structural_tag(family_tag(xgrammar, "qwen_3_5", token_markers=True), key_order="any")
    pieces = re.split(f"({'|'.join(marks)})", QWEN)
    tokens = [
        id for piece in pieces for id in ([256 + marks.index(piece)] if piece in marks else piece.encode())
    ]
    for vocabulary in (vocabulary_of(*marks), vocabulary_of(controls=marks)):
        assert fed(grammar, tokens, vocabulary).can_end
        assert not fed(grammar, QWEN, vocabulary).can_end


def test_calls_that_templates_wrote(shared):
    with lzma.open(shared / "tool-tags.jsonl.xz", "rt", encoding="utf-8") as lines:
        for case in map(json.loads, lines):
            grammar = mw.Grammar.structural_tag(case["grammar"])
            assert all(map(grammar.matches, case["accept"])), case["id"]
            assert not any(map(grammar.matches, case["reject"])), case["id"]


def follows(grammar, vocabulary, tokens):
    """Whether each token is in its mask, under a budget that the tokens only just fit."""
    matcher = mw.Matcher(grammar, vocabulary, max_tokens=len(tokens) + 4)
    mask = mw.new_mask(1, vocabulary)
    for token in tokens:
        matcher.fill_mask(mask)
        if not (int(mask[0, token >> 5]) >> (token & 31) & 1 and matcher.accept(token)):
            return False
    return matcher.finished or matcher.can_end


def test_harmonys_control_tokens(xgrammar, harmony):
    encoding, vocabulary = harmony
    grammar = mw.Grammar.structural_tag(family_tag(xgrammar, "harmony"))
    text = (
        "<|channel|>analysis<|message|>Ask.<|end|><|start|>assistant to=functions.weather"
        '<|channel|>commentary json<|message|>{"city": "Oslo", "days": [1, 2]}<|call|>'
    )
    assert follows(grammar, vocabulary, encoding.encode(text, allowed_special="all"))
    assert not follows(grammar, vocabulary, encoding.encode(text, disallowed_special=()))


GEMMA = (
    '<|channel>thought\nAsk.<channel|><|tool_call>call:weather{days:[1,2],city:<|"|>Oslo, }<|"|>}<tool_call|>'
)
QWEN = (
    "Ask.</think>\n\n<tool_call>\n<function=weather>\n<parameter=days>\n[1, 2]\n</parameter>\n"
    "<parameter=city>\nOslo <b>\n</parameter>\n</function>\n</tool_call>"
)


@pytest.mark.parametrize(
    ("name", "family", "text"),
    [("gemma-4", "gemma_4", GEMMA), ("qwen35", "qwen_3_5", QWEN)],
    ids=["gemma", "qwen"],
)
def test_a_models_own_vocabulary(xgrammar, llama_cpp_source, name, family, text):
    from llama_cpp import Llama

    llm = Llama(str(llama_cpp_source / "models" / f"ggml-vocab-{name}.gguf"), vocab_only=True, verbose=False)
    vocabulary = mw.Vocabulary.from_llama_cpp(llm)
    grammar = mw.Grammar.structural_tag(family_tag(xgrammar, family), key_order="any")

    def tokens(text):
        return llm.tokenize(text.encode(), add_bos=False, special=True)

    assert follows(grammar, vocabulary, tokens(text))
    assert not follows(grammar, vocabulary, tokens(text.replace("2]", "1]")))


@pytest.mark.parametrize("style", ["qwen_xml", "glm_xml", "gemma"])
def test_masks_agree_with_accept_inside_a_partial_closer(llama3, llama3_encoding, style):
    """Such states take their masks from the state before the match, and only a large vocabulary does so."""
    begin, closer = {
        "qwen_xml": ("<parameter=a>", "</parameter>"),
        "glm_xml": ('<arg_key>a</arg_key><arg_value>["', "</arg_value>"),
        "gemma": ('{a:<|"|>', '<|"|>'),
    }[style]
    schema = {"properties": {"a": {"type": "array" if style == "glm_xml" else "string"}}}
    grammar = tags.grammar_of({"type": "json_schema", "json_schema": schema, "style": style})
    telling = [
        id
        for id in range(128_000)
        if llama3[id][0] in closer.encode() and (id % 16 == 0 or not llama3[id].isalpha())
    ]
    for length in (1, 2, len(closer) - 2, len(closer) - 1):
        matcher = fed(grammar, llama3_encoding.encode(f"{begin}x{closer[:length]}"), llama3)
        options = allowed(matcher, llama3)
        assert all(
            (token in options) == matcher.validate([token]) for token in [*telling, *range(0, 128_000, 97)]
        )
