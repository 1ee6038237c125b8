"""All of JSON Schema inside each argument style, judged by `jsonschema` and compared with XGrammar."""

import json
import random
import re

import numpy as np
import pytest

import maskwright as mw
from support import tags
from support.composition_oracle import fed, vocabulary_of
from support.schema_oracle import judge
from support.styles import MARKS, NAMESPACE, QUOTE, STYLES, readings, schema_format, write
from support.tags import Peer, grammar_of

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def closed(required=True, **properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties) if required else [],
        "additionalProperties": False,
    }


def unique(items, **keywords):
    return {"type": "array", "items": items, "uniqueItems": True, **keywords}


TREE = closed(n=INTEGER, below={"type": "array", "items": {"$ref": "#/$defs/tree"}})
LEAF = {"n": 1, "below": []}
# Each schema, with values on both sides of it.
CASES = {
    "required": (
        closed(False, a=INTEGER, b=STRING, c={"type": "boolean"}) | {"required": ["b"]},
        [
            {"b": 'é "x"\n<y>\\'},
            {"c": True, "b": "", "a": -1},
            {"a": 1},
            {},
            {"b": "x", "a": "y"},
            {"b": "x", "d": 1},
        ],
    ),
    "raw strings": (
        closed(False, p=STRING | {"pattern": "^[ab]+$"}, n=STRING | {"minLength": 2, "maxLength": 3}),
        [{"p": "ab"}, {"p": "abc"}, {"p": " a"}, {"n": "é"}, {"n": "\n\n"}, {"n": '"é"'}, {"n": "abcd"}, {}],
    ),
    "formats and lists": (
        closed(d=STRING | {"format": "date"}, e={"enum": ["a b", "\nc", 2, None]}),
        [{"d": day, "e": e} for day in ("2024-02-29", "2023-02-29") for e in ("a b", "\nc", "c", 2, 3, None)],
    ),
    "numbers": (
        closed(x={"type": "number", "minimum": 0.5}, y=INTEGER | {"multipleOf": 3, "maximum": 30}),
        [{"x": 0.5, "y": 30}, {"x": 0.25, "y": 3}, {"x": 1, "y": 4}, {"x": 1, "y": 33}],
    ),
    "references": (
        closed(tree={"$ref": "#/$defs/tree"}) | {"$defs": {"tree": TREE}},
        [{"tree": LEAF}, {"tree": {"n": 2, "below": [LEAF, LEAF]}}, {"tree": {"n": 2, "below": [{"n": 1}]}}],
    ),
    "unique strings": (
        closed(l=unique(STRING | {"pattern": "^[a,]{0,2}$"}, minItems=3)),
        [{"l": ["a", "a,", ",a"]}, {"l": ["a,", "", "a,"]}, {"l": ["", "a", ""]}, {"l": ["a", ","]}],
    ),
    "unique objects": (
        closed(
            l=unique(
                closed(s={"enum": ["1", "]"]}, n={"type": "array", "items": {"const": 1}, "maxItems": 1})
            )
        ),
        [
            {"l": [{"s": "1", "n": [1]}, {"s": "]", "n": [1]}, {"s": "1", "n": []}]},
            {"l": [{"s": "1", "n": [1]}, {"s": "]", "n": []}, {"n": [1], "s": "1"}]},
            {"l": [{"s": "]", "n": []}, {"s": "]", "n": []}]},
        ],
    ),
    "maps": (
        {
            "type": "object",
            "propertyNames": {"pattern": "^[ab]+$"},
            "additionalProperties": {"type": "object", "additionalProperties": INTEGER},
            "minProperties": 2,
        },
        [{"a": {}, "ab": {"k é": 1, "a": 2}}, {"a": {}}, {"a": {}, "c": {}}, {"a": {}, "b": {"k": "x"}}],
    ),
    "conditions": (
        closed(False, kind={"enum": ["x", "y"]}, size=INTEGER, note=STRING)
        | {
            "if": {"properties": {"kind": {"const": "x"}}},
            "then": {"required": ["size"]},
            "maxProperties": 2,
        },
        [{"kind": "x"}, {"size": 1, "kind": "x"}, {"kind": "y"}, {}, {"kind": "y", "size": 1, "note": "z"}],
    ),
    "anything": (True, [{}, {"a": None, "b": [1.5, "x", {"c": False}], "d": "text"}]),
}
PHRASES = [
    "a",
    "b",
    "ab",
    "1",
    ",",
    '"',
    '":',
    '"]',
    "]",
    "}",
    ">",
    '">',
    "</",
    "\n",
    "<parameter",
    "</parameter>",
]
PHRASES += ["</cofl:value>", "<cofl:value", "item>", "parameter>", "argument", ":", "a>", "a:", "é"]
VOCABULARIES = {"text": vocabulary_of(*PHRASES, *MARKS), "control": vocabulary_of(*PHRASES, controls=MARKS)}
LIKELY = range(256, 256 + len(PHRASES) + len(MARKS))


def tokens_of(text, vocabulary):
    """Bytes, but for the marks that are control tokens."""
    pieces = re.split(f"({'|'.join(map(re.escape, MARKS))})", text)
    special = {mark: vocabulary._special[mark] for mark in MARKS}
    return [token for piece in pieces for token in ([special[piece]] if piece in special else piece.encode())]


def takes(grammar, text):
    """Whether `text` is a sentence, which must not depend on whether its marks are control tokens."""
    vocabulary = VOCABULARIES["control"]
    matcher = mw.Matcher(grammar, vocabulary)
    with_controls = all(map(matcher.accept, tokens_of(text, vocabulary))) and matcher.can_end
    assert with_controls == grammar.matches(text), text
    return with_controls


def test_these_styles_are_all_of_xgrammars(xgrammar):
    annotation = xgrammar.structural_tag.JSONSchemaFormat.model_fields["style"].annotation
    assert sorted(annotation.__args__) == sorted(STYLES)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("case", CASES)
def test_a_value_is_taken_if_it_is_valid(case, style):
    schema, values = CASES[case]
    grammar, is_valid = grammar_of(schema_format(schema, style), key_order="any"), judge(schema)
    for value in values:
        assert takes(grammar, write(style, value)) == is_valid(json.dumps(value)), value


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("case", CASES)
def test_walks_end_within_their_budget_and_read_back_valid(case, style):
    schema, rng = CASES[case][0], np.random.default_rng(0)
    grammar, is_valid = grammar_of(schema_format(schema, style), key_order="any"), judge(schema)
    for vocabulary in VOCABULARIES.values():
        try:
            needed = mw.Matcher(grammar, vocabulary, max_tokens=1) and 1
        except mw.BudgetError as error:
            needed = error.needed
        for spare in (0, 12, 60):
            matcher = mw.Matcher(grammar, vocabulary, max_tokens=needed + spare)
            text = tags.walk(matcher, vocabulary, rng, LIKELY)
            assert any(map(is_valid, readings(style, text))), text


@pytest.mark.parametrize("style", STYLES[1:])
def test_no_key_comes_twice(style):
    grammar = grammar_of(schema_format({"properties": {"a": {}}}, style, any_order=True), extra_keys=True)
    for first, second in [("a", "b"), ("b", "a"), ("b", "c"), ("bb", "b"), ("k é", "é")]:
        text = write(style, {first: "x", "z": 1, second: "y"})
        assert takes(grammar, text)
        assert not takes(grammar, write(style, {first: "x", "z": 1, "Z": "y"}).replace("Z", first))


def test_a_closing_tag_repeats_an_undeclared_key():
    grammar = grammar_of(schema_format(True, "minimax_m3_xml"))
    assert takes(grammar, f"{NAMESPACE}<ab>1{NAMESPACE}</ab>")
    assert not takes(grammar, f"{NAMESPACE}<ab>1{NAMESPACE}</a>")


@pytest.mark.parametrize("max_tokens", [21, 32, 43, 59, 150, 300])
@pytest.mark.parametrize("begun", ["", "k" * 7])
def test_a_budget_keeps_room_to_repeat_an_undeclared_key(max_tokens, begun):
    texts = [
        *(bytes([byte]) for byte in range(256)),
        b"ab",
        b"b>",
        b"<a",
        b'"}',
        b"\xc3\xa9a\xe2",
        None,
        None,
    ]
    marker, eos = len(texts) - 2, len(texts) - 1
    vocabulary = mw.Vocabulary(texts, eos=[eos], special={NAMESPACE: marker})
    grammar, rng = grammar_of(schema_format(True, "minimax_m3_xml")), random.Random(max_tokens)
    mask = mw.new_mask(1, vocabulary)
    for _ in range(3):
        prefix = begun and f"{NAMESPACE}<{begun}"
        matcher = mw.Matcher(grammar, vocabulary, max_tokens=max_tokens, prefix=prefix)
        for _ in range(max_tokens):
            matcher.fill_mask(mask)
            allowed = np.unpackbits(mask.view(np.uint8), bitorder="little").nonzero()[0].tolist()
            # As long as it may, it goes on with the key.
            lasting = [token for token in allowed if token != eos and b">" not in (texts[token] or b"")]
            assert matcher.accept(rng.choice(lasting or allowed))
            if matcher.finished:
                break
        assert matcher.finished


CLOSERS = {
    "qwen_xml": "</parameter>",
    "minimax_xml": "</parameter>",
    "deepseek_xml": "</｜DSML｜parameter>",
    "deepseek_v4_1_xml": "</｜DSML｜ parameter>",
    "glm_xml": "</arg_value>",
    "kimi_k3_xml": "<|close|>argument<|sep|>",
    "minimax_m3_xml": NAMESPACE + "</",
    "cohere_xml": "</cofl:value>",
    "gemma": QUOTE,
}


@pytest.mark.parametrize(("style", "closer"), CLOSERS.items())
def test_no_string_holds_its_closer(style, closer):
    def grammar(schema):
        return grammar_of(schema_format(closed(s=schema), style))

    anywhere = grammar({"type": ["string", "array"], "items": STRING, "pattern": "x", "maxLength": 99})
    for wrap in (lambda text: text, lambda text: [text]):
        assert anywhere.matches(write(style, {"s": wrap("x" + closer[:4])}))
        assert not anywhere.matches(write(style, {"s": wrap(f"x{closer}x")}))
    # Such a string is no way out for the schema either.
    assert grammar({"enum": [closer, "x"]}).matches(write(style, {"s": "x"}))
    for schema in ({"const": closer}, STRING | {"pattern": re.escape(closer)}, {"const": {"k": [closer]}}):
        with pytest.raises(mw.GrammarError) as raised:
            grammar(schema)
        assert raised.value.pointer == "/format/json_schema"


@pytest.mark.parametrize("style", STYLES)
def test_excluded_phrases_stand_in_no_string_or_key(style):
    schema = {"type": "object", "properties": {"e": {"enum": ["no", "yes"]}, "p": STRING | {"pattern": "^n"}}}
    grammar = grammar_of(schema_format(schema, style, excludes=["no"]), extra_keys=True)
    assert takes(grammar, write(style, {"e": "yes", "p": "n o", "k": [{"on": "on"}]}))
    for value in ({"e": "no"}, {"p": "no"}, {"k": ["snow"]}, {"not": 1}, {"k": {"not": 1}}):
        assert not takes(grammar, write(style, value)), value


def test_qwen_drops_one_line_break_from_each_end_of_a_string():
    grammar = grammar_of(schema_format(closed(s=STRING | {"minLength": 1, "maxLength": 1}), "qwen_xml"))
    taken = [text for text in tags_of_breaks() if grammar.matches(f"<parameter=s>{text}</parameter>")]
    assert taken == [
        text for text in tags_of_breaks() if len(text.removeprefix("\n").removesuffix("\n")) == 1
    ]


def tags_of_breaks():
    return [
        "\n" * before + middle + "\n" * after
        for before in range(4)
        for middle in ("", "a")
        for after in range(3)
    ]


@pytest.mark.parametrize("style", STYLES[1:])
def test_the_whitespace_option_leaves_a_models_own_layout(style):
    grammar = grammar_of(schema_format(closed(a=INTEGER, l={"type": "array"}), style), whitespace="compact")
    text = write(style, {"a": 1, "l": [1, 2]})
    assert takes(grammar, text.replace("1, 2", "1,2"))
    assert takes(grammar, text) == ("1, 2" not in text)


# What XGrammar enforces in every style.
COMMON = closed(False, s=STRING, n=INTEGER, e={"enum": ["a", "b"]}, l={"type": "array", "items": STRING})
COMMON["properties"]["o"] = closed(k={"type": "boolean"})
COMMON["required"] = ["s", "o"]


def reads_back_valid(style, text):
    try:
        return any(map(judge(COMMON), readings(style, text)))
    except (AssertionError, ValueError):
        return False


@pytest.mark.parametrize("style", STYLES)
def test_each_engine_takes_the_walks_of_the_other(xgrammar, style):
    format = schema_format(COMMON, style, max_whitespace_cnt=1)
    grammar, vocabulary, rng = grammar_of(format), VOCABULARIES["text"], np.random.default_rng(0)
    example = write(style, {"s": "a", "n": 10, "e": "b", "l": ["a", "b"], "o": {"k": True}}) + "false"
    words = sorted({*re.findall(r"\w+|\S", example), " ", CLOSERS.get(style, '"'), *example})
    peer = Peer(format, [word.encode() for word in words])
    for _ in range(10):
        text = tags.walk(mw.Matcher(grammar, vocabulary, max_tokens=250), vocabulary, rng, LIKELY)
        assert peer.matches(text), text
    texts = [text for seed in range(20) if (text := peer.walk(random.Random(seed), 600))]
    assert len(texts) > 5
    for text in texts:
        # Around a nested Cohere member, XGrammar has two runs of whitespace in a row.
        assert grammar.matches(re.sub(" +", " ", text)) == reads_back_valid(style, text), text


# Each line of the manual's table: a format, a text, and whether we take it. XGrammar does the opposite.
DIFFERENCES = [
    (schema_format(unique(INTEGER), "json"), "[1, 1]", False),
    (schema_format(closed(a=INTEGER, b=INTEGER), "json", any_order=True), '{"a": 1, "a": 1}', False),
    (schema_format(True, "qwen_xml"), write("qwen_xml", {"a": 1}) * 2, False),
    (schema_format(STRING | {"maxLength": 1}, "json", excludes=["x"]), '"ab"', False),
    (schema_format(STRING | {"pattern": "^.$"}, "json", excludes=["x"]), '"x"', False),
    (schema_format(closed(e={"enum": ["a"]}), "glm_xml"), write("glm_xml", {"e": " a"}), False),
    (schema_format(closed(l=unique(STRING)), "qwen_xml"), write("qwen_xml", {"l": ["</parameter>"]}), False),
    (schema_format(True, "kimi_k3_xml"), write("kimi_k3_xml", {"a": "x"}).replace("string", "number"), False),
    (schema_format({"type": "array"}, "json"), "[" + " " * 17 + "]", False),
    (schema_format(True, "qwen_xml"), write("qwen_xml", {"a-b": 1}), True),
    ({"type": "dispatch", "rules": [["ab", tags.const("c")]], "excludes": ["a"]}, "abc", True),
]


@pytest.mark.parametrize(("format", "text", "is_taken"), DIFFERENCES)
def test_where_we_differ_from_xgrammar(xgrammar, format, text, is_taken):
    assert grammar_of(format).matches(text) == is_taken
    assert Peer(format).matches(text) != is_taken


def test_a_prefix_may_spell_the_control_tokens_around_a_key():
    grammar, vocabulary = grammar_of(schema_format(True, "glm_xml")), VOCABULARIES["control"]
    matcher = mw.Matcher(grammar, vocabulary, prefix=write("glm_xml", {"a": 1}) + "<arg_key>a")
    assert not matcher.accept(vocabulary._special["</arg_key>"])
    assert fed(grammar, tokens_of("<arg_key>a</arg_key>", vocabulary), vocabulary)
