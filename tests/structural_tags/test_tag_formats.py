"""Each type of format, against XGrammar in both directions."""

import json
import pickle
import typing

import pytest

import maskwright as mw
from support.composition_oracle import allowed, fed, vocabulary_of
from support.styles import schema_format
from support.tags import ANY_TEXT, Peer, const, grammar_of, sequence, tag, token, whole
from support.texts import all_texts

A, B, C = const("a"), const("b"), const("c")
TAGS = [tag("ab", C, "a"), tag("aba", ANY_TEXT, ["c", "bb"]), tag("c", A, "")]
TRIGGERED = {"type": "triggered_tags", "triggers": ["ab", "c"], "tags": TAGS}
SEPARATED = {"type": "tags_with_separator", "separator": "c", "tags": TAGS[:2]}
DISPATCH = {"type": "dispatch", "rules": [["ab", C], ["c", {"type": "optional", "content": A}]]}
FLAGS = [
    {},
    {"at_least_one": True},
    {"stop_after_first": True},
    {"at_least_one": True, "stop_after_first": True},
]

TEXT_FORMATS = [
    const("abc"),
    const(""),
    {"type": "regex", "pattern": r"^a+(b|cc)?\w$"},
    {"type": "grammar", "grammar": 'root ::= "a" root "b" | "c"'},
    {"type": "grammar", "grammar": 'start: "a" start "b" | /c+/', "syntax": "lark"},
    ANY_TEXT | {"excludes": ["ab", "cc"]},
    ANY_TEXT | {"excludes": ["b"], "max_chars": 3},
    tag("a", ANY_TEXT, "bc"),
    tag("a", ANY_TEXT, ["bb", "c"]),
    tag("", sequence(ANY_TEXT, A, ANY_TEXT), "c"),
    tag("a", tag("b", ANY_TEXT, "b"), "c"),
    tag("a", TRIGGERED, "bb"),
    tag("a", DISPATCH, "b"),
    sequence(ANY_TEXT, const("ab"), {"type": "or", "elements": [A, const("ab"), const(""), sequence(A, C)]}),
    *(
        {"type": kind, "content": sequence(A, {"type": "optional", "content": B})}
        for kind in ("plus", "star")
    ),
    *({"type": "repeat", "min": 2, "max": most, "content": tag("a", ANY_TEXT, "b")} for most in (2, 3, -1)),
    {"type": "repeat", "min": 0, "max": 0, "content": A},
    *(TRIGGERED | flags for flags in FLAGS),
    *(SEPARATED | flags for flags in FLAGS),
    TRIGGERED | {"excludes": ["bb", "ba"]},
    # The trigger overlaps itself, so `aaab` has it one character sooner than the tag.
    {"type": "triggered_tags", "triggers": ["aa"], "tags": [tag("aab", C, "")]},
    DISPATCH,
    DISPATCH | {"loop": False, "excludes": ["bb"]},
    {"elements": [{"value": "a"}, {"begin": "b", "content": {"value": "c"}, "end": "a"}], "type": "sequence"},
]
TOKENS = [b"a", b"b", b"c", b"ab", b"<t>", b"</t>"]
TOKEN_TRIGGERED = {
    "type": "token_triggered_tags",
    "trigger_tokens": ["<t>"],
    "tags": [tag(token("<t>"), const("ab"), token(5)), tag(token(4), A, "c")],
    "exclude_tokens": [1],
}
TOKEN_DISPATCH = {"type": "token_dispatch", "rules": [[4, C], ["c", token(3)]], "exclude_tokens": ["b"]}
TOKEN_FORMATS = [
    sequence(token(3), token("c")),
    sequence({"type": "exclude_token"}, token(0)),
    tag(token(4), {"type": "exclude_token", "exclude_tokens": [0, "ab"]}, token(5)),
    tag(token(4), {"type": "any_tokens", "exclude_tokens": ["c"]}, token(5)),
    tag(token(4), {"type": "any_tokens", "max_tokens": 2}, token(5)),
    tag("<t>", ANY_TEXT | {"max_tokens": 2}, "</t>"),
    *(TOKEN_TRIGGERED | flags for flags in FLAGS),
    tag(token(0), TOKEN_TRIGGERED, token(2)),
    TOKEN_DISPATCH,
    TOKEN_DISPATCH | {"loop": False},
]
SCHEMA_FORMATS = [
    schema_format({"enum": [1, [12]]}, "json"),
    schema_format({"type": "array", "items": {"const": 1}}, "json", max_whitespace_cnt=1),
    {"type": "qwen_xml_parameter", "json_schema": {"type": "object", "properties": {}}},
]


def name_of(format):
    return format["type"]


def test_these_formats_are_all_of_xgrammars(xgrammar):
    classes = typing.get_args(typing.get_args(xgrammar.structural_tag.Format)[0])
    tested = json.dumps(TEXT_FORMATS + TOKEN_FORMATS + SCHEMA_FORMATS)
    assert len(classes) == 21
    assert all(f'"type": "{kind.model_fields["type"].default}"' in tested for kind in classes)


@pytest.mark.parametrize("format", TEXT_FORMATS + SCHEMA_FORMATS, ids=name_of)
def test_texts_are_xgrammars(xgrammar, format):
    texts = all_texts("[1 ,]", 5) if format in SCHEMA_FORMATS else all_texts("abc", 6)
    ours, theirs = grammar_of(format), Peer(format)
    assert [text for text in texts if ours.matches(text)] == [text for text in texts if theirs.matches(text)]


@pytest.mark.parametrize("format", TOKEN_FORMATS, ids=name_of)
def test_masks_are_xgrammars(xgrammar, format):
    vocabulary, peer = mw.Vocabulary([*TOKENS, None], eos=[len(TOKENS)]), Peer(format, TOKENS)
    grammar, unvisited = grammar_of(format), [[]]
    while unvisited:
        tokens = unvisited.pop()
        theirs = peer.matcher()
        assert all(peer.allowed(theirs) and theirs.accept_token(token) for token in tokens)
        options = allowed(fed(grammar, tokens, vocabulary), vocabulary)
        assert options == set(peer.allowed(theirs)), tokens
        unvisited += [[*tokens, token] for token in options - {peer.eos} if len(tokens) < 4]


def test_a_regex_has_ascii_digits_and_a_dot_that_takes_a_line_break():
    grammar = grammar_of({"type": "regex", "pattern": r"\d."})
    assert grammar.matches("1\n")
    assert not grammar.matches("١a")


@pytest.mark.parametrize("schema", [{"type": "integer"}, '{"type": "integer"}'])
def test_the_older_form(schema):
    structures = [
        {"begin": "<f=a>", "schema": schema, "end": "</f>"},
        {"begin": "<f=b>", "schema": None, "end": "."},
    ]
    legacy = {"type": "structural_tag", "structures": structures, "triggers": ["<f="]}
    optional = mw.Grammar.structural_tag(json.dumps(legacy))
    required = mw.Grammar.structural_tag(legacy | {"at_least_one": True})
    texts = ["so", "so <f=a>1</f>", '<f=a>1</f> and <f=b>{"x": []}.', "<f=a>x</f>", "<f=c>1</f>", "so <f="]
    assert [optional.matches(text) for text in texts] == [True, True, True, False, False, False]
    assert [required.matches(text) for text in texts] == [False, False, True, False, False, False]


def test_options_reach_every_schema():
    schema = {"properties": {"a": {}, "b": {}}}
    swapped, spaced, extra, escaped = '{"b":1,"a":1}', '{"a": 1}', '{"c":1}', r'{"a":"\u0061"}'

    def taken(fields, **options):
        grammar = grammar_of(tag("", schema_format(schema, "json", **fields), ""), **options)
        return {text for text in (swapped, spaced, extra, escaped) if grammar.matches(text)}

    assert taken({}) == taken({"any_order": True}, key_order="declared") == {spaced, escaped}
    assert taken({"any_order": True}) == taken({}, key_order="any") == {swapped, spaced, escaped}
    assert taken({"max_whitespace_cnt": 0}) == taken({}, whitespace="compact") == {escaped}
    assert taken({}, extra_keys=True, escapes="needed") == {spaced, extra}
    with pytest.raises(ValueError, match="key_order"):
        taken({}, key_order="sorted")


def test_markers_are_control_tokens_where_the_vocabulary_has_them():
    calls = [tag(f"<call>\n{name}", A, "</call>") for name in ("f", "g")]
    text = {"type": "triggered_tags", "triggers": ["<ca"], "tags": calls}
    grammar = grammar_of(sequence(tag("", ANY_TEXT, "</think>"), text))
    vocabulary = vocabulary_of(controls=["<call>", "</call>", "</think>", "<other>"])
    call, end, thought, _, eos = (vocabulary._special[name] for name in vocabulary._special)

    def controls_after(*tokens):
        return {token for token in allowed(fed(grammar, tokens, vocabulary), vocabulary) if token > 255}

    assert controls_after(*b"hm") == {thought}
    assert controls_after(thought, *b"so") == controls_after(thought, call, *b"\nga", end) == {call, eos}
    assert allowed(fed(grammar, [thought, call, *b"\nfa"], vocabulary), vocabulary) == {end}
    # Spelled out, a marker would pass for itself in the server's parser.
    assert not fed(grammar, b"</think", vocabulary).accept(ord(">"))
    assert not fed(grammar, [thought, *b"<c"], vocabulary).accept(ord("a"))
    assert grammar.matches("hm</think>so<call>\nfa</call>")


def test_a_tag_is_a_grammar_like_any_other():
    grammar = pickle.loads(pickle.dumps("> " + mw.capture(grammar_of(TRIGGERED), "reply")))
    assert fed(grammar, "> babca").captures == {"reply": "babca"}
    assert not grammar.matches("> bab")


INTEGERS = schema_format({"type": "object", "properties": {"n": {"type": "integr"}}}, "qwen_xml")


@pytest.mark.parametrize(
    ("format", "pointer"),
    [
        ({"type": "constant"}, "/type"),
        ({}, ""),
        ("text", ""),
        (const("a") | {"text": "b"}, "/text"),
        ({"type": "const_string"}, ""),
        (const(1), "/value"),
        (sequence(), "/elements"),
        (
            sequence(A, tag("a", {"type": "star", "content": {"type": "no/such"}}, "b")),
            "/elements/1/content/content/type",
        ),
        (tag("a", A, []), "/end"),
        (tag(A, A, "b"), "/begin"),
        (token(-1), "/token"),
        (ANY_TEXT | {"excludes": [""]}, "/excludes/0"),
        (ANY_TEXT | {"max_tokens": 1.5}, "/max_tokens"),
        ({"type": "repeat", "min": 3, "max": 2, "content": A}, "/max"),
        (TRIGGERED | {"triggers": ["ab"]}, "/tags/2/begin"),
        (TRIGGERED | {"triggers": ["a", "ab", "c"]}, "/tags/0/begin"),
        (TRIGGERED | {"tags": [A]}, "/tags/0"),
        (TRIGGERED | {"at_least_one": "yes"}, "/at_least_one"),
        (TRIGGERED | {"tags": [tag(token(1), A, "b")]}, "/tags/0/begin"),
        (TOKEN_TRIGGERED | {"trigger_tokens": ["<u>"]}, "/tags/0/begin"),
        (DISPATCH | {"rules": [["a"]]}, "/rules/0"),
        (schema_format({}, "yaml"), "/style"),
        (schema_format(False, "json"), "/json_schema"),
        (schema_format({"type": "string"}, "glm_xml"), "/json_schema"),
        (tag("a", INTEGERS, "b"), "/content/json_schema/properties/n/type"),
        ({"type": "regex", "pattern": "a("}, "/pattern"),
        ({"type": "grammar", "grammar": "root ::= rot"}, "/grammar"),
    ],
)
def test_a_refusal_points_to_its_cause(format, pointer):
    with pytest.raises(mw.GrammarError) as raised:
        grammar_of(format)
    assert raised.value.pointer == "/format" + pointer


def test_what_is_no_tag_at_all():
    for wrong, pointer in [
        ({"type": "json_object"}, "/type"),
        ({}, ""),
        ("[]", ""),
        (whole(A) | {"x": 1}, "/x"),
    ]:
        with pytest.raises(mw.GrammarError) as raised:
            mw.Grammar.structural_tag(wrong)
        assert raised.value.pointer == pointer
    with pytest.raises(mw.GrammarError) as raised:
        mw.Grammar.structural_tag('{\n "format": }')
    assert (raised.value.line, raised.value.column) == (2, 12)
    with pytest.raises(TypeError):
        mw.Grammar.structural_tag(None)
    with pytest.raises(mw.VocabularyError):
        mw.Matcher(grammar_of(token("<none>")), vocabulary_of())


def test_limits_hold():
    def nested(depth):
        return '{"format":' + '{"type":"star","content":' * depth + json.dumps(A) + "}" * (depth + 1)

    many = {"type": "or", "elements": [const("a" * length + "b") for length in range(2000)]}
    assert mw.Grammar.structural_tag(nested(900)).matches("aa")
    for source, limits, limit in [
        (nested(100_000), None, "nesting"),
        (whole(many), mw.Limits(compile_work=100_000), "compile_work"),
        (whole(A), mw.Limits(source_size=10), "source_size"),
    ]:
        with pytest.raises(mw.LimitError) as raised:
            mw.Grammar.structural_tag(source, limits=limits)
        assert raised.value.limit == limit


def test_a_schema_that_comes_again_is_compiled_once():
    schema = {"type": "object", "properties": {f"key{n}": {"type": "string"} for n in range(20)}}

    def calls(schema_of):
        tags = [tag(f"<{n}>", schema_format(schema_of(n), "qwen_xml"), "</>") for n in range(200)]
        return {"type": "triggered_tags", "triggers": ["<"], "tags": tags}

    limits = mw.Limits(compile_work=60_000)
    assert grammar_of(calls(lambda n: schema), limits=limits).matches("<7><parameter=key3>x</parameter></>")
    with pytest.raises(mw.LimitError):
        grammar_of(calls(lambda n: schema | {"title": str(n)}), limits=limits)
