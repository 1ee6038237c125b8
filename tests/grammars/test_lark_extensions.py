"""llguidance's extensions to Lark's notation, with llguidance as the judge."""

import importlib
import random

import pytest

import maskwright as mw
from support.texts import BYTES, accepted, all_texts, allowed, random_walk


class ByteTokenizer:
    """`BYTES`, as llguidance wants it."""

    tokens = (*(bytes([byte]) for byte in range(256)), b"\xff<end>")
    eos_token_id = 256
    bos_token_id = None
    special_token_ids = (256,)

    def __call__(self, text):
        return list(text if isinstance(text, bytes) else text.encode())


@pytest.fixture(scope="module")
def llguidance(skip_if_missing):
    with skip_if_missing():
        return importlib.import_module("llguidance")


@pytest.fixture(scope="module")
def judge(llguidance):
    """A function from a grammar and some texts to the captures of each text that llguidance accepts."""
    tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(ByteTokenizer()))

    def captures_there(grammar, texts):
        start = llguidance.LLMatcher(tokenizer, grammar, log_level=0)
        assert not start.is_error(), start.get_error()
        found = {}
        for text in texts:
            matcher = start.deep_copy()
            if matcher.consume_tokens(list(text.encode())) and matcher.is_accepting():
                found[text] = {name: value.decode() for name, value in matcher.get_captures()}
        return found

    return captures_there


HEADS = 'TEXT: /(.|\\n)*/\nhead[lazy]: TEXT "<a"\ncall: head "1"\n'


@pytest.mark.parametrize(
    ("text", "alphabet"),
    [
        ('start: "a"{,2} "b"{2,} x{1}\nx: "c"{1,2}', "abc"),
        ('start: my-rule MY-END\nmy-rule: "a" | "b"->other\nMY-END: "c"', "abc"),
        ("start: LINES\nLINES: /[a\\n]*/ & ~/(?s:.*)\\n\\n(?s:.*)/", "ab\n"),
        ('start: A\nA: /a+/ "b" & "aa" /b+/ | "c" ~"a" & /.{2}/', "abc"),
        ('start: A\nA: "a"~2 (~"b")', "ab"),
        ("%llguidance {}\nstart: /\\p{Greek}+/ /[[:digit:]&&[^1]]/", "aλ12"),
        ('%llguidance {}\nstart: /^a$/ /B/i "c"i', "abBC"),
        ('%llguidance {}\nstart: "\\/\\b" | "\\ud83d\\ude00"', "\\/\b😀"),
        ('start: %regex {"substring_chunks": ["ab", "c", "a"]}', "abc"),
        ('start: %regex {"substring_words": "ab  a,,b_"}', "ab ,_"),
        ('start: "<" PART\nPART: %regex {"substring_chars": "abca"} ">"', "<abc>"),
        ('start: "a" %json {"type": "array", "items": {"const": 1}} "a"\n%ignore "_"', "a[]1_"),
        (
            'start: %json {"enum": [[1, 1], []], "x-guidance": {"whitespace_flexible": false}}',
            "[]1, ",
        ),
        ('%llguidance {}\nstart: x? "b"? "c"*\nx: "a" x | ""\n%ignore " "', "abc "),
        ('%llguidance {"allow_initial_skip": true}\nstart: "a"+\n%ignore " "', "a "),
        ('%llguidance {"ignore_once": true}\nstart: "a" "b"+\n%ignore / {1,2}/', "ab "),
        ('%llguidance {}\nstart: "a"+\n%ignore /#[^\\n]*/\n%ignore "\\n"', "a#\n"),
        ('start: x "c"\nx[lazy]: /[ab]*/ "ab"', "abc"),
        (HEADS + "start: call* end\nend: TEXT", "<a1"),
        (HEADS + "start: call? TEXT", "<a1"),
        (HEADS + "start: calls TEXT\ncalls: call+", "<a1"),
        (HEADS + 'start: (call | other)* TEXT\nother[lazy]: TEXT "b"', "<a1b"),
        (HEADS + 'start: "1" TEXT | "a" call', "<a1"),
        ('start: "a" %lark {\nstart: "b" x+\nx: "c"\n%ignore " "\n} x\nx: "a"', "abc "),
        ('start: "a" %lark {\nstart: "b" "b"\n} "a"\n%ignore " "', "ab "),
        (
            'start: p::0x0\np::_: "" %if is_ones([0:2])\n | "a" p::set_bit(0) %if bit_clear(0)\n'
            ' | "b" p::bit_or(2) %if not(bit_set(1))\n | "c" p::clear_bit(0) %if true',
            "abc",
        ),
        (
            'start: p::1\np::_: "a" p::incr([0:2]) | "b" p::decr([0:2]) | "c" q::_ %if ge(_, 2)\n'
            'q::_: "" %if or(eq([1:2], 0), and(bit_count_gt(_, 1), true)) | "c" p::bit_and(1)',
            "abc",
        ),
        (
            'start: p::0 "b"\np::_: "a" p::incr([4:8]) %if lt([4:8], 3)'
            '| "b" %if is_zeros([4:5])\n%ignore " "',
            "ab ",
        ),
    ],
)
def test_short_texts_agree_with_llguidance(text, alphabet, judge):
    texts = all_texts(alphabet, 5 if len(alphabet) > 3 else 6)
    expected = list(judge(text, texts))
    assert 0 < len(expected) < len(texts)
    grammar = mw.Grammar.lark(text)
    assert accepted(grammar, texts) == expected
    for seed in range(3):
        random_walk(grammar, BYTES, random.Random(seed), 20)


@pytest.mark.parametrize(
    ("text", "alphabet"),
    [
        ('start: "a" tail\ntail[capture]: "b" | ""', "ab"),
        ('start: x "!"\nx[capture="whole"]: "(" x ")" | y\ny[capture]: "a"', "(a)!"),
        ('start: x "!"\nx[capture]: "a" "b"?\n%ignore " "', "ab !"),
        ('start: y "!"\ny[capture]: x\nx[capture, suffix="aa"]: /[ab]*/', "ab!"),
        ('start: x "!"\nx[capture, suffix="a"]: /[ab]{2,}/', "ab!"),
        ('start: x "!"\nx[capture, suffix=END, stop_capture="end"]: /[a-c]*/\nEND: "ab" | "c"', "abc!"),
        ('start: x "!"\nx[capture, suffix=/b+c/]: /a*/', "abc!"),
        ('start: x "!"\nx[capture, lazy]: /[ab]*b/', "ab!"),
        ('start: x "c" "!"\nx[capture, stop="c"]: /[a-c]*/', "ac!"),
        ('start: x y\ny: "ca" | "c" "!"\nx[capture, stop="c"]: /[a-c]*/', "ac!"),
        ('start: x /[c!]/\nx[capture, stop="c"]: /[a-c]*/', "ac!"),
        ('start: x "!"\nx[capture, stop="c"]: /[a-c]*/', "ac!"),
    ],
)
def test_captures_agree_with_llguidance(text, alphabet, judge):
    texts = all_texts(alphabet, 6 if len(alphabet) < 4 else 5)
    grammar = mw.Grammar.lark(text)
    ours = {text: mw.Matcher(grammar, BYTES, prefix=text).captures for text in accepted(grammar, texts)}
    assert ours
    assert ours == judge(text, texts)


def test_the_grammar_that_llguidance_makes_of_structural_tags(llguidance, judge):
    tags = [
        llguidance.StructTag(trigger="<fn", begin="<fn=a>", grammar={"type": "integer"}, end="</fn>"),
        llguidance.StructTag(trigger="[go", begin="[go]", grammar={"type": "null"}, end="."),
    ]
    text = llguidance.StructTag.to_grammar(tags, assume_special=False)
    texts = [
        "so <fn=a>12</fn> and [go]null. done",
        "<f [g",
        "<fn=b>",
        "<fn=a>x</fn>",
        "<fn x [go]null.",
        "[go",
    ]
    assert accepted(mw.Grammar.lark(text), texts) == list(judge(text, texts)) == texts[:2]


def test_text_that_can_hide_the_start_of_a_lazy_match_gets_a_warning():
    (warning,) = mw.Grammar.lark(HEADS + "start: (TEXT | call)*").warnings
    assert "`call* TEXT`" in str(warning)
    assert not mw.Grammar.lark(HEADS + "start: call* TEXT").warnings


def test_a_schema_keeps_its_large_numbers():
    grammar = mw.Grammar.lark(f'start: %json {{"const": {10**30}}}')
    assert accepted(grammar, [str(10**30), str(10**30 + 1)]) == [str(10**30)]


def test_a_listed_capture_keeps_each_text():
    grammar = mw.Grammar.lark('start: item+\nitem[capture="__LIST_APPEND:items", suffix=";"]: /.*/')
    assert mw.Matcher(grammar, BYTES, prefix="tea;milk;").captures == {"items": ["tea", "milk"]}


def test_max_tokens_leaves_only_the_way_out():
    matcher = mw.Matcher(mw.Grammar.lark('start: note "!"\nnote[max_tokens=2, suffix=";"]: /.*/'), BYTES)
    assert all(matcher.accept(byte) for byte in b"ab")
    assert allowed(matcher, BYTES) == [ord(";")]


@pytest.mark.parametrize("is_control", [True, False])
def test_a_special_token_ends_the_text_before_it(is_control):
    closer = None if is_control else b"</think>"
    special = {"</think>": 2} if is_control else {}
    vocabulary = mw.Vocabulary([b"a", b"1", closer, None], eos=[3], special=special)
    matcher = mw.Matcher(mw.Grammar.lark('start: /(.|\\n)*/ </think> %json {"const": 1}'), vocabulary)
    assert allowed(matcher, vocabulary) == [0, 1, 2]
    assert matcher.accept(0)
    assert matcher.accept(2)
    assert allowed(matcher, vocabulary) == [1]


@pytest.mark.parametrize(
    ("token", "ids"), [("<[3]>", [3]), ("<[0-1,3]>", [0, 1, 3]), ("<[^1]>", [0, 2]), ("<[*]>", [0, 1, 2])]
)
def test_tokens_by_id(token, ids):
    vocabulary = mw.Vocabulary([b"a", b"b", b"c", None, None], eos=[4])
    assert allowed(mw.Matcher(mw.Grammar.lark(f"start: {token}"), vocabulary), vocabulary) == ids


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("start[temperature=0.7]: /.*/", 7, "`temperature` is not supported"),
        ("start: @other", 8, "subgrammar `@other` is not supported"),
        ('start: %lark { other: "a" }', 16, "no rule `start`"),
        ('start: %lark { start: "a"', 26, "expected `}`"),
        ('start: %int_ranges {"min": 1, "max": 9}', 8, "`%int_ranges` is not supported"),
        ('start: list::0x0\nlist: "a"', 8, "takes no parameter"),
        ('start: list\nlist::_: "a"', 8, "needs a parameter"),
        ('start: "a" %if is_ones([3:65])', 24, "within `\\[0:64\\]`"),
        ('start: "a" %if odd(_)', 16, "`odd` is no condition"),
        ("start: list::0x10000000000000000", 14, "at most 64 bits"),
        ('start: %regex {"type": "number"}', 15, "`type` in `%regex` is not supported"),
        ('%llguidance {"allow_invalid_utf8": true}', 13, "`allow_invalid_utf8`"),
        ('start: %json {"x-guidance": {"whitespace_pattern": " *"}}', 14, "`whitespace_pattern`"),
        ('start: %json {"type": "text"}', 14, "type"),
        ('start: %json {"type": }', 23, "JSON cannot be read"),
        ("start[max_tokens=9]: %json {}", 22, "`max_tokens` can hold only terminals"),
        ("A: <think>\nstart: A", 4, "a special token is not supported here"),
        ("start[lazy]: /a(?=b)/", 14, "look-around"),
        ('x[stop=/a|bc/]: /.*/\nstart: x "a"', 1, "only if it is one string"),
        ('A[lazy]: "a"', 1, "only a rule takes attributes"),
        ('start[stop_capture="x"]: "a"', 7, "needs `stop` or `suffix`"),
        ('start: <[1]> t{"a"}\nt{x}: x', 14, "templates"),
        ('A: "a" & "b"\nstart: A', None, "matches nothing"),
    ],
)
def test_what_is_left_out_is_refused_by_its_name(text, column, cause):
    with pytest.raises(mw.GrammarError, match=cause) as caught:
        mw.Grammar.lark(text)
    assert column is None or (caught.value.line, caught.value.column) == (1, column)


def test_a_parameter_with_too_many_values_passes_the_limit():
    with pytest.raises(mw.LimitError) as caught:
        mw.Grammar.lark('start: p::0\np::_: "a" p::incr(_) | ""', limits=mw.Limits(compile_work=100_000))
    assert caught.value.limit == "compile_work"


def test_a_lexer_takes_counts_and_dashes_but_no_other_extension():
    grammar = mw.Grammar.lark('start: my-a{2,}\nmy-a: "a"', lexer="contextual")
    assert accepted(grammar, ["a", "aa", "aaa"]) == ["aa", "aaa"]
    with pytest.raises(mw.GrammarError, match="`%json` is llguidance's"):
        mw.Grammar.lark("start: %json {}", lexer="basic")


def random_body(random, leaves, depth):
    if depth == 0 or random.random() < 0.2:
        return random.choice(leaves)
    left, right = (random_body(random, leaves, depth - 1) for _ in range(2))
    count = random.choice(["?", "*", "+", "{2}", "{,2}", "{2,}"])
    return random.choice([f"{left} {right}", f"{left} {right}", f"({left} | {right})", f"({left}){count}"])


def test_generated_grammars_put_ignored_text_where_llguidance_does(judge):
    # The end is left out: ignored text is allowed there in more cases.
    texts = [text for text in all_texts("ab ", 4) if not text.endswith(" ")]
    for seed in range(60):
        chance = random.Random(seed)
        start, x = (random_body(chance, ['"a"', '"b"', '""', "x"], 3) for _ in range(2))
        text = f'start: {start}\nx[capture]: {x} | "b"\n%ignore " "'
        assert accepted(mw.Grammar.lark(text), texts) == list(judge(text, texts)), text
