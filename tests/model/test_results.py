"""The typed call, and what a result tells of its values."""

import copy
import itertools
import json
import math
import pickle
import warnings
from typing import Literal

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import maskwright as mw
from maskwright._model.json_reader import JsonReader

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


class Order(pydantic.BaseModel):
    """An order of goods."""

    title: str = pydantic.Field(description="What was bought")
    amount: int
    currency: Literal["USD", "the euro of the European Union"]


ORDER = '{"title": "ten red apples", "amount": 1250, "currency": "the euro of the European Union"}'
BARE = {"describe_schema": False}


@pytest.fixture
def tiny(tiny_smollm2):
    return tiny_smollm2


class TestTypedCall:
    @pytest.mark.parametrize("schema", [Order, Order.model_json_schema()], ids=["type", "dict"])
    def test_the_value_and_the_usage(self, tiny, schema):
        result = tiny.wanting(f"Go\n{ORDER}").generate("Go\n", schema, **BARE)
        assert result.value == (Order.model_validate_json(ORDER) if schema is Order else json.loads(ORDER))
        assert result.usage == mw.Usage(2, len(tiny.tokenizer.encode(ORDER)), len(tiny.passes))
        restored = pickle.loads(pickle.dumps(result))
        assert (restored, restored.confidence) == (result, result.confidence)

    def test_a_slip_in_the_schema_is_warned_of(self, tiny):
        with pytest.warns(mw.GrammarWarning, match="maxLength") as caught:
            tiny.model.stream("Go", {"type": "string", "maxlength": 3})
        assert caught[0].filename == __file__

    @pytest.mark.parametrize("content", ["Apples", [{"type": "text", "text": "Apples"}]])
    def test_the_model_is_told_the_schema(self, tiny, content):
        messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}]
        messages.append({"role": "user", "content": content})
        before = copy.deepcopy(messages)
        next(tiny.model.stream(messages, Order))
        told = tiny.tokenizer.decode(tiny.context).partition("Yes?")[2]
        assert (
            told.index("An order of goods")
            < told.index('"title": {"description": "What was')
            < told.index("Apples")
        )
        assert '"Amount"' not in told
        assert messages == before

    def test_a_grammar_leaves_the_prompt_alone(self, tiny):
        next(tiny.model.stream("Go", mw.Grammar.json_schema(Order)))
        assert "goods" not in tiny.tokenizer.decode(tiny.context)

    def test_a_result_of_the_first_release_opens(self):
        result = object.__new__(mw.Result)
        vars(result).update(
            text="1", captures={}, finish_reason="stop", tokens=[1], trace=None, _json="1", _type=None
        )
        restored = pickle.loads(pickle.dumps(result))
        assert (restored.value, restored.confidence, restored.steered, restored.calls) == (1, {}, [], [])


class TestConfidence:
    @staticmethod
    def probabilities(tiny, prompt, tokens):
        import torch

        ids = torch.tensor([prompt + tokens])
        return tiny.network(input_ids=ids).logits[0, len(prompt) - 1 :].double().softmax(-1)

    def test_a_capture_has_the_product_of_its_tokens_forced_or_not(self, tiny):
        grammar = mw.select(["red apple tree", "green pear tree"], name="plant") + "!"
        result = tiny.model.generate([5, 6], grammar)
        weights = self.probabilities(tiny, [5, 6], result.tokens)
        expected = math.prod(weights[index, token].item() for index, token in enumerate(result.tokens[:-1]))
        assert result.confidence == {"plant": pytest.approx(expected, rel=1e-3, abs=0)}

    def test_each_leaf_has_its_pointer(self, tiny):
        text = '{"a/b": [1, {"c": "x y"}, []], "~": null}'
        result = tiny.wanting(f"Go\n{text}").generate("Go\n", mw.Grammar.json_schema(True))
        assert result.confidence == pytest.approx(
            dict.fromkeys(["/a~1b/0", "/a~1b/1/c", "/a~1b/2", "/~0"], 1.0)
        )

    @pytest.mark.parametrize(
        ("schema", "is_sure"), [({}, True), ({"maxLength": 3}, False), ({"enum": ["a"]}, False)]
    )
    def test_a_value_that_the_mask_changed_is_unlikely(self, tiny, schema, is_sure):
        grammar = mw.Grammar.json_schema(
            {"properties": {"size": {}, "colour": schema}, "required": ["colour"]}
        )
        with warnings.catch_warnings(action="ignore", category=mw.BudgetWarning):
            model = tiny.wanting('Go\n{"size": 12, "colour": "red and blue"}')
            confidence = model.generate("Go\n", grammar, max_tokens=24).confidence
        assert confidence["/size"] > 0.99
        assert confidence["/colour"] > 0.99 if is_sure else confidence["/colour"] < 0.05

    def test_a_value_among_other_parts(self, tiny):
        grammar = mw.gen("thought", stop="So: ") + mw.Grammar.json_schema(list[int])
        result = tiny.wanting("Q: [9] é. So: [1, 2]").generate("Q: ", grammar)
        assert result.confidence == pytest.approx({"thought": 1, "/0": 1, "/1": 1})


class TestBudget:
    def test_every_value_that_differs_is_named_and_no_earlier_one(self, tiny):
        model, wanted = tiny.wanting(f"Go\n{ORDER}"), json.loads(ORDER)
        counts = set()
        for budget in range(16, len(tiny.tokenizer.encode(ORDER)) + 2):
            with warnings.catch_warnings(action="ignore", category=mw.BudgetWarning):
                result = model.generate("Go\n", Order, max_tokens=budget, **BARE)
            changed = [f"/{key}" for key, value in json.loads(result.text).items() if value != wanted[key]]
            assert result.steered[:1] == changed[:1], result.text
            assert set(result.steered) <= set(changed)
            counts.add(len(result.steered))
        assert counts >= {0, 1, 2}

    @pytest.mark.parametrize(
        ("wish", "budget", "text", "steered"),
        [("[1,2,3,4]", 6, "[1,2]", [""]), ("[123456]", 6, "[123]", ["/0"]), ("123456", 3, "12", [""])],
    )
    def test_lost_members_and_lost_digits(self, tiny, wish, budget, text, steered):
        grammar = mw.Grammar.json_schema(list[int] | int, whitespace="compact")
        with pytest.warns(mw.BudgetWarning):
            result = tiny.wanting(f"Go\n{wish}").generate("Go\n", grammar, max_tokens=budget)
        assert (result.text, result.steered) == (text, steered)

    def test_a_capture(self, tiny):
        grammar = mw.gen("first", stop=",") + mw.gen("second", stop=".")
        with pytest.warns(mw.BudgetWarning):
            result = tiny.wanting("Go\none, two three four five.").generate("Go\n", grammar, max_tokens=6)
        assert (result.text[:14], result.steered) == ("one, two three", ["second"])

    def test_a_long_thought_leaves_the_answer_room(self, tiny):
        model, answer = tiny.wanting("Go\n<think>" + " so" * 60), list[str]
        with pytest.warns(mw.BudgetWarning):
            result = model.generate("Go\n", mw.reasoning(answer), max_tokens=40)
        assert 10 < result.text.count(" so") < 20
        with pytest.warns(mw.BudgetWarning):
            assert (
                model.generate("Go\n", mw.reasoning(answer, reserve=0), max_tokens=40).text.count(" so") > 25
            )

    def test_raise(self, tiny):
        model = tiny.wanting(f"Go\n{ORDER}")
        with pytest.raises(mw.BudgetError, match="max_tokens=20"):
            model.generate("Go\n", Order, max_tokens=20, on_budget="raise", **BARE)
        exactly = len(tiny.tokenizer.encode(ORDER)) + 1
        assert model.generate("Go\n", Order, max_tokens=exactly, on_budget="raise", **BARE).text == ORDER


def is_beginning(part, whole):
    if isinstance(part, dict):
        return is_beginning(list(map(list, part.items())), list(map(list, whole.items())))
    if isinstance(part, list):
        last = len(part) - 1
        return not part or (part[:last] == whole[:last] and is_beginning(part[last], whole[last]))
    return whole.startswith(part) if isinstance(part, str) else part == whole


class TestStreamValues:
    @settings(max_examples=60, deadline=None, derandomize=True)
    @given(JSON, st.booleans(), st.sampled_from([None, 1]), st.integers(1, 5))
    def test_the_reader_agrees_with_json(self, value, is_ascii, indent, size):
        data, reader, seen = (
            json.dumps(value, ensure_ascii=is_ascii, indent=indent).encode(),
            JsonReader(),
            [],
        )
        for start in range(0, len(data), size):
            reader.feed(data[start : start + size])
            seen += [reader.value] if reader.revision else []
        reader.feed(b"", is_last=True)
        assert reader.value == value
        assert all(is_beginning(part, value) for part in seen)
        for pointer, start, end, _ in reader.spans:
            inner = value
            for step in pointer.split("/")[1:]:
                inner = inner[
                    int(step) if isinstance(inner, list) else step.replace("~1", "/").replace("~0", "~")
                ]
            assert json.loads(data[start:end]) == inner

    def test_values_grow_and_the_result_is_returned(self, tiny):
        stream, values = tiny.wanting(f"Go\n{ORDER}").stream_values("Go\n", Order, **BARE), []
        with pytest.raises(StopIteration) as end:  # noqa: PT012
            while True:
                values.append(next(stream))
        assert values[-1] == json.loads(ORDER) == end.value.value.value.model_dump()
        assert {"title": "ten red"} in values
        assert all(
            is_beginning(earlier, later) and earlier != later for earlier, later in itertools.pairwise(values)
        )

    def test_after_a_thought_that_looks_like_json(self, tiny):
        model = tiny.wanting('Go\n<think>{"a": 1}</think>["one two three"]')
        values = list(model.stream_values("Go\n", mw.reasoning(mw.Grammar.json_schema(list[str]))))
        assert values[-3:] == [["one"], ["one two"], ["one two three"]]
        assert all(isinstance(value, list) for value in values)

    def test_a_bare_number_and_a_grammar_without_json(self, tiny):
        assert list(tiny.wanting("Go\n123").stream_values("Go\n", int, **BARE)) == [123]
        with pytest.raises(mw.GrammarError, match="JSON Schema"):
            tiny.model.stream_values("Go", mw.select(["a", "b"]))
