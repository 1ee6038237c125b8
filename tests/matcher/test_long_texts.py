"""What grows with one text: its count of characters, its unique items, and the time that a call takes."""

import itertools
import json
import sys
import threading

import pytest

import maskwright as mw
from support.texts import BYTES
from support.walks import allowed

SMALL = {"type": "integer", "minimum": 0, "maximum": 3}
ITEMS = {
    "closed": {"properties": {"a": SMALL, "b": SMALL}, "required": ["a", "b"], "additionalProperties": False},
    "optional": {"properties": {"a": SMALL, "b": SMALL}, "additionalProperties": False},
    "open": {"properties": {"a": SMALL}},
}
OBJECTS = [{}, *({key: value} for key in "ab" for value in range(2))]
OBJECTS += [{"a": a, "b": b} for a in range(2) for b in range(4)]


@pytest.mark.parametrize("schema", [{}, {"pattern": "^[^z]+$"}, {"minLength": 700}])
@pytest.mark.parametrize("character", ["a", "é", "\\n", "\\ud83d\\udc19"])
def test_a_long_string_ends_exactly_at_its_maximum(schema, character):
    grammar = mw.Grammar.json_schema({"type": "string", "maxLength": 3000, **schema})
    assert grammar.matches(f'"{character * 3000}"')
    text = f'"{character * 3001}"'.encode()
    assert mw.Matcher(grammar, BYTES).validate(text) == 1 + 3000 * len(character.encode())


@pytest.mark.parametrize("key_order", ["declared", "any"])
@pytest.mark.parametrize("kind", ITEMS)
def test_an_object_is_taken_unless_it_repeats_an_item(kind, key_order):
    item = {"type": "object", **ITEMS[kind]}
    grammar = mw.Grammar.json_schema(
        {"type": "array", "items": item, "uniqueItems": True}, key_order=key_order
    )
    objects = [each for each in OBJECTS if kind != "closed" or len(each) == 2]
    for count, last in itertools.product(range(len(objects)), objects):
        turned = dict(reversed(last.items())) if key_order == "any" else last
        assert grammar.matches(json.dumps([*objects[:count], turned])) == (last not in objects[:count])


@pytest.mark.parametrize("key_order", ["declared", "any"])
def test_a_value_is_refused_where_only_repeats_could_follow_it(key_order):
    item = {"type": "object", **ITEMS["closed"]}
    grammar = mw.Grammar.json_schema(
        {"type": "array", "items": item, "uniqueItems": True}, key_order=key_order
    )
    written = json.dumps([{"a": 1, "b": b} for b in range(4)])[:-1] + ', {"a": '
    matcher = mw.Matcher(grammar, BYTES, prefix=written)
    assert [matcher.validate(str(value).encode()) for value in range(4)] == [1, 0, 1, 1]


@pytest.mark.parametrize("wrap", [lambda value: {"a": value, "b": 0}, lambda value: [value, 0]])
def test_the_order_of_keys_inside_an_item_does_not_make_it_new(wrap):
    kind = "object" if isinstance(wrap(0), dict) else "array"
    schema = {"type": "array", "items": {"type": kind, "properties": {"a": {}, "b": {}}}, "uniqueItems": True}
    grammar = mw.Grammar.json_schema(schema)
    first = wrap([{"x": 1, "y": 2}])
    assert grammar.matches(json.dumps([first, wrap([{"y": 1, "x": 2}])]))
    assert not grammar.matches(json.dumps([first, wrap([{"y": 2, "x": 1.0}])]))


@pytest.mark.parametrize("size", [{}, {"minItems": 1}, {"maxItems": 1}, {"minItems": 2, "maxItems": 2}])
def test_an_array_is_taken_unless_it_repeats_an_item(size):
    item = {"type": "array", "items": {"type": "integer"}, **size}
    grammar = mw.Grammar.json_schema({"type": "array", "items": item, "uniqueItems": True})
    lengths = range(size.get("minItems", 0), size.get("maxItems", 3) + 1)
    arrays = [list(each) for length in lengths for each in itertools.product([1, 10], repeat=length)][::-1]
    for count, last in itertools.product(range(len(arrays) + 1), arrays):
        assert grammar.matches(json.dumps([*arrays[:count], last])) == (last not in arrays[:count])


@pytest.mark.parametrize(
    ("item", "value"),
    [
        ({"type": "array", "items": {"type": "integer"}, "maxItems": 2}, lambda number: [number, 7]),
        ({"type": "integer"}, lambda number: number * 7919),
        ({"type": "string", "maxLength": 20}, str),
    ],
)
def test_a_thousand_unique_values_take_little_work_at_every_step(item, value):
    schema = {"type": "array", "items": item, "uniqueItems": True}
    grammar = mw.Grammar.json_schema(schema, limits=mw.Limits(step_work=30_000))
    text = json.dumps([*map(value, range(1000)), value(500)]).encode()
    assert len(text) - 3 <= mw.Matcher(grammar, BYTES, max_tokens=10**6).validate(text) < len(text)


def test_a_thousand_unique_records_take_little_work_at_every_step():
    item = {
        "type": "object",
        "properties": {"id": {"type": "integer"}, "name": {}},
        "required": ["id", "name"],
    }
    schema = {"type": "array", "items": item, "uniqueItems": True}
    grammar = mw.Grammar.json_schema(schema, key_order="any", limits=mw.Limits(step_work=10_000))
    records = [{"id": number, "name": f"n{number}"} for number in range(1000)]
    text = json.dumps([*records, records[500]]).encode()
    assert mw.Matcher(grammar, BYTES).validate(text) == len(text) - 2


LONG_CALLS = {
    "matches": lambda grammar, text: grammar.matches(text),
    "prefix": lambda grammar, text: mw.Matcher(grammar, BYTES, prefix=text),
    "validate": lambda grammar, text: mw.Matcher(grammar, BYTES).validate(text.encode()),
    "vocabulary": lambda _, text: mw.Vocabulary([str(number).encode() for number in range(200_000)], eos=0),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_a_long_call_lets_other_threads_run(name):
    grammar, text = mw.Grammar.regex("(ab)*"), "ab" * 500_000
    may_run, has_run = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: may_run.wait() and has_run.set())
    interval = sys.getswitchinterval()
    # The other thread now runs only if this one gives the GIL up.
    sys.setswitchinterval(1000)
    try:
        other.start()
        may_run.set()
        LONG_CALLS[name](grammar, text)
        assert has_run.is_set()
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_many_mentions_under_a_maximum(llama3, llama3_encoding):
    words = [
        "ultimate",
        "resigned",
        "proves",
        "brace",
        "stacks",
        "caught",
        "composed",
        "remove",
        "elite",
        "courage",
    ]
    schema = {"type": "string", "allOf": [{"pattern": word} for word in words], "maxLength": 2000}
    matcher = mw.Matcher(mw.Grammar.json_schema(schema), llama3, max_tokens=500)
    for token in [*llama3_encoding.encode(json.dumps(" and ".join(words))), *llama3.eos]:
        assert token in allowed(matcher, llama3)
        assert matcher.accept(token)


@pytest.mark.parametrize(("prefix", "lives"), [("a", True), ("xa", False)])
def test_two_mentions_cannot_both_go_on_from_one_letter(prefix, lives):
    schema = {"type": "string", "allOf": [{"pattern": "ab"}, {"pattern": "ac"}], "maxLength": 4}
    text = f'"{prefix}'.encode()
    assert (mw.Matcher(mw.Grammar.json_schema(schema), BYTES).validate(text) == len(text)) == lives
