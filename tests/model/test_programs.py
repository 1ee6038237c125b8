"""Programs: text and generated parts in turn."""

# `+` takes a list of messages here, and joins no lists.
# ruff: noqa: RUF005

import json
import re
import runpy
from pathlib import Path

import pytest

import maskwright as mw

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
SHEET = runpy.run_path(str(EXAMPLES / "character_sheet.py"))
CALCULATOR = runpy.run_path(str(EXAMPLES / "calculator.py"))
# Neither tokenizer has a token for any of these characters.
RARE = "𠜎 🏹 ᚠ"


def check_prompts_that_end_in_a_space(model):
    state = model + "Question: What is 2 + 3?\nAnswer: " + mw.gen("sum", regex=r"\d+", max_tokens=4)
    assert re.fullmatch(r"Question: What is 2 \+ 3\?\nAnswer: \d+", str(state))
    prompt = f"{RARE}\nHere is a short arithmetic expression: "
    line = model + prompt + mw.gen("line", stop="\n", max_tokens=8) + "\n"
    assert str(line) == f"{prompt}{line['line']}\n"
    assert "\n" not in line["line"]
    return state


def check_character_sheet(model):
    description = f"A nimble fighter {RARE}"
    state = SHEET["character_sheet"](model, description)
    sheet = SHEET["SHEET"].replace("{item}", "{}")
    assert str(state) == sheet.format(*state["item"], description=description, **state.captures)
    assert state["age"].isdigit()
    assert state["armour"] in SHEET["ARMOURS"]
    assert state["weapon"] in SHEET["WEAPONS"]
    assert len(state["item"]) == 3
    assert '"' not in "".join([state["name"], *state["item"]])
    return state


class TestSmolLM2:
    def test_prompts_that_end_in_a_space(self, smollm2_model):
        assert check_prompts_that_end_in_a_space(smollm2_model)["sum"] == "5"

    def test_a_number_ends_where_the_model_goes_on_with_other_text(self, smollm2_model):
        assert (smollm2_model + "1, 2, 3, 4, " + mw.gen("next", regex=r"\d+"))["next"] == "5"

    def test_character_sheet(self, smollm2_model):
        state = check_character_sheet(smollm2_model)
        assert json.loads(str(state).partition("\n")[2])["items"] == state["item"]

    def test_calculator(self, smollm2_model):
        state = CALCULATOR["answer"](smollm2_model, "What is 37 times 21?")
        assert state["answer"].startswith("calculator(37 * 21) = 777")
        assert "\n\n" not in state["answer"]

    def test_healing(self, smollm2_model):
        prompt = 'The link is <a href="http:'
        assert str(smollm2_model + prompt + mw.gen(max_tokens=2)).startswith(prompt + "//")

    def test_a_branch_does_not_depend_on_what_the_cache_held(self, smollm2_model):
        start = smollm2_model + "The capital of "
        city = mw.gen("city", regex="[A-Z][a-z]+")
        cities = [(start + f"{land} is " + city)["city"] for land in ("France", "Italy", "France")]
        assert cities == ["Paris", "Rome", "Paris"]

    def test_option_probabilities(self, smollm2_model):
        shares = (smollm2_model + "The capital of France is ").probabilities(
            ["Rome", "Paris", "Paris Hilton"]
        )
        assert sum(shares.values()) == pytest.approx(1)
        assert shares["Paris"] > 0.9 > 0.01 > shares["Paris Hilton"] > 0


@pytest.mark.parametrize(("name", "output"), [("calculator", ") = 777"), ("character_sheet", " carries: ")])
def test_the_examples_run(smollm2_llama, monkeypatch, capsys, name, output):
    monkeypatch.setattr(mw, "load", lambda source: mw.Model.from_llama_cpp(smollm2_llama))
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert output in capsys.readouterr().out


class TestRandomWeights:
    @pytest.mark.parametrize("seed", range(3))
    def test_any_model_keeps_to_the_program(self, tiny, seed):
        model = tiny.model.with_options(temperature=1.0, seed=seed)
        check_prompts_that_end_in_a_space(model)
        check_character_sheet(model)

    def test_plus_is_associative(self, tiny):
        model = tiny.model.with_options(temperature=1.0, seed=1)
        first, second = mw.gen("a", stop="e", max_tokens=5), mw.select(["x", "xy", "z"], name="b")
        in_turn = model + "One t" + "wo: " + first + ", " + second
        at_once = model + ("One two: " + (first + (", " + second)))
        assert (str(in_turn), in_turn.captures) == (str(at_once), at_once.captures)

    def test_a_seed_repeats_a_program_but_not_each_part(self, tiny):
        def run(seed):
            word = mw.gen("words", regex="[a-z]{6}", list_append=True)
            return (tiny.model.with_options(temperature=9.0, seed=seed) + word + "\n" + word)["words"]

        assert run(1) == run(1) != run(2)
        assert run(1)[0] != run(1)[1]

    def test_states_are_immutable(self, tiny):
        item = mw.gen("item", regex="[ab]", list_append=True)
        start = tiny.model + "List: " + item
        text, longer = str(start), start + item
        start["item"].append("c")
        start.captures["item"].clear()
        assert (str(start), len(start["item"]), len(longer["item"])) == (text, 1, 2)
        with pytest.raises(KeyError, match=r"'name'.*\['item'\]"):
            start["name"]

    def test_the_cache_is_reused_along_the_common_prefix(self, tiny):
        start = tiny.model + "A long story. " * 40 + mw.select(["Yes", "No"])
        tiny.passes.clear()
        for ending in (" One more: ", " Another: "):
            start + ending + mw.select(["red", "blue"])
        assert 0 < sum(tiny.passes) < 16

    def test_the_model_reads_the_tokenizers_own_ids(self, tiny):
        state = tiny.model + "Hel" + f"lo {RARE} " + mw.gen(regex="[a-z]{9}") + "\nEnd."
        state.with_options(token_healing=False) + mw.select(["a", "b"])
        assert tiny.context == tiny.tokenizer.encode(str(state))

    def test_a_spelling_stays_text_and_special_is_the_token(self, tiny):
        eos = tiny.tokenizer.eos_token
        state = tiny.model + f"a{eos}b" + mw.special(eos) + "c" + mw.select(["1", "2"])
        assert str(state)[:-1] == f"a{eos}b{eos}c"
        assert tiny.context.count(tiny.tokenizer.eos_token_id) == 1

    def test_a_program_can_begin_with_a_generated_part(self, tiny):
        assert re.fullmatch("[a-z]{3}", str(tiny.model + mw.gen(regex="[a-z]{3}")))

    def test_a_parts_own_limit_is_silent_and_the_budget_warns(self, tiny):
        state = tiny.model.with_options(trace=True) + "Go on: " + mw.gen(max_tokens=3, stop="§")
        assert len(state.trace) == 3
        with pytest.warns(mw.BudgetWarning, match="max_tokens=4") as caught:
            tiny.model.with_options(max_tokens=4) + "Go on: " + mw.gen(stop="§")
        assert caught[0].filename == __file__

    def test_the_regex_is_satisfied_at_the_limit(self, tiny):
        state = tiny.model + "Code:\n" + mw.gen("code", regex="[a-z]+-[0-9]", stop=" ", max_tokens=5)
        assert re.fullmatch("[a-z]+-[0-9]", state["code"])


class TestStops:
    @pytest.mark.parametrize(
        ("wish", "options", "body"),
        [
            ('Ann", "age"', {"stop": '"'}, "Ann"),
            ("one\ntwo\n\nthree", {"stop": "\n\n"}, "one\ntwo"),
            ("the fundamental idea", {"stop": ["idea", "dam"]}, "the fun"),
            ("go to 42 now", {"stop_regex": r"\d\d"}, "go to "),
            ("all of it", {"stop": "."}, "all of it"),
            ("almost EN", {"stop": "END"}, "almost EN"),
            (f"{RARE}!", {"stop": "ᚠ"}, RARE[:-1]),
            ("17, 18", {"regex": "[0-9]+", "stop": ","}, "17"),
            ("17 apples", {"regex": "[0-9]+"}, "17"),
            ("a b c d", {"max_tokens": 2}, "a b"),
            ("a b c d", {"max_tokens": 1, "regex": "[a-z ]+", "stop": "."}, "a"),
            ("a b c d", {"max_tokens": 0}, ""),
        ],
    )
    def test_where_a_gen_ends(self, tiny, wish, options, body):
        state = tiny.wanting(f"Say: {wish}") + "Say: " + mw.gen("body", **options)
        assert (str(state), state.captures) == (f"Say: {body}", {"body": body})

    def test_a_stop_leaves_the_cache(self, tiny):
        model = tiny.wanting("Say: one; two")
        model + "Say: " + mw.gen(stop=";") + "!\n" + mw.select(["1", "2"])
        assert ";" not in tiny.vocabulary.decode(tiny.context)

    def test_a_marker_stays_however_the_token_goes_on(self, tiny):
        model = tiny.wanting("Think. So ANSWER: B")
        state = model + "Think." + mw.text(until="ANSWER: ") + mw.select(["A", "B"], name="letter")
        assert (str(state), state.captures) == ("Think. So ANSWER: B", {"letter": "B"})

    def test_reasoning_runs_as_parts(self, tiny):
        state = tiny.model + "Why?" + mw.reasoning(mw.select(["A", "B"]), max_tokens=3)
        assert re.fullmatch(r"(?s)Why\?<think>.*</think>[AB]", str(state))

    @pytest.mark.parametrize("wish", ["New", "New York"])
    def test_an_option_that_begins_another(self, tiny, wish):
        state = tiny.wanting(f"In {wish}, then") + "In " + mw.select(["New", "New York"], name="city")
        assert state["city"] == wish


class TestHealing:
    def test_the_last_token_can_grow(self, tiny):
        model = tiny.wanting("See http://example")
        assert str(model + "See http:" + mw.gen()) == "See http://example"
        assert tiny.context == tiny.tokenizer.encode("See http://example")
        unhealed = model.with_options(token_healing=False) + "See http:" + mw.gen(max_tokens=2)
        assert not str(unhealed).startswith("See http://")

    @pytest.mark.parametrize("prompt", ["See http:", "a", " ", "x  ", "é", "x 🏹", "line\n", "a\x04"])
    def test_the_prompt_never_changes(self, tiny, prompt):
        for seed in range(3):
            state = tiny.model.with_options(temperature=2.0, seed=seed) + prompt + mw.gen("x", max_tokens=2)
            assert str(state) == prompt + state["x"]


class TestTools:
    def test_calculator(self, tiny):
        prompt = CALCULATOR["PROMPT"].format(question="?")
        reply = "calculator(2+3*(4-1)) = 11 and calculator(1/0) = undefined, ok"
        state = CALCULATOR["answer"](tiny.wanting(f"{prompt}{reply}\n\nQuestion"), "?")
        assert (str(state), state.captures) == (prompt + reply, {"answer": reply, "expression": "1/0"})

    def test_an_opened_call_keeps_to_its_grammar(self, tiny):
        tool = mw.Tool("roll(" + mw.gen("sides", regex="[468]") + ")", lambda state: state + " = 3")
        state = tiny.wanting("Go: I roll(dice)") + "Go:" + mw.gen(tools=[tool], max_tokens=8)
        assert str(state).startswith(f"Go: I roll({state['sides']}) = 3")

    def test_tools_that_share_an_opening_and_one_that_has_none(self, tiny):
        heard = []

        def tool(call, reply):
            return mw.Tool(call, lambda state: heard.append(str(state)) or state + reply)

        number = mw.capture(mw.Grammar.regex("[0-9]+"), "numbers", append=True)
        tools = [tool("get " + mw.select(["a"]), " A"), tool("get b", " B"), tool(number + " squared", " S")]
        wish = "Go: get b B then 12 squared S and get a A."
        state = tiny.wanting(wish) + "Go:" + mw.gen(tools=tools)
        assert (str(state), state.captures) == (wish, {"numbers": ["12"]})
        assert heard == [wish.partition(reply)[0] for reply in (" B", " S", " A")]

    def test_a_call_after_the_stop_is_not_made(self, tiny):
        tool = mw.Tool("fundamental", lambda state: state + "!")
        assert str(tiny.wanting("So fundamental") + "So" + mw.gen(tools=[tool], stop="dam")) == "So fun"

    def test_calls_count_towards_the_limit(self, tiny):
        tool = mw.Tool(" go", lambda state: state + " on")
        state = tiny.wanting("So" + " go on" * 9) + "So" + mw.gen(tools=[tool], max_tokens=3)
        assert str(state) == "So" + " go on" * 3

    def test_misuse(self, tiny):
        model, tool = tiny.wanting("So go"), mw.Tool(" go", lambda state: "text")
        with pytest.raises(TypeError, match="must return a state"):
            model + "So" + mw.gen(tools=[tool])
        with pytest.raises(mw.GrammarError, match="top-level part"):
            model + mw.optional(mw.gen(tools=[tool]))
        with pytest.raises(mw.GrammarError, match="top-level part"):
            model.generate("So", mw.gen(tools=[tool]))
        with pytest.raises(mw.GrammarError, match="regex"):
            model + mw.gen(regex="a+", tools=[tool])
        with pytest.raises(mw.GrammarError, match="empty text"):
            model + mw.gen(tools=[mw.Tool(mw.optional("a"), str)])


class TestTemplate:
    def test_holes_and_values(self):
        grammar = mw.template("{{{text}}} {n:03} {x}{x}", text="{x}.*", n=7, x=mw.select(["a", "b"]))
        assert grammar.matches("{{x}.*} 007 ab")
        assert not grammar.matches("{a.*} 007 ab")

    @pytest.mark.parametrize(
        ("text", "holes", "message"),
        [
            ("{age}", {}, "pass age="),
            ("Age", {"age": "1"}, "no hole {age}"),
            ('{"age": {age}}', {"age": "1"}, "doubled"),
            ("{", {}, "doubled"),
            ("{}", {}, "a name in braces"),
            ("{age:3}", {"age": mw.gen()}, "takes no format"),
        ],
    )
    def test_errors(self, text, holes, message):
        with pytest.raises(mw.GrammarError, match=message):
            mw.template(text, **holes)


class TestTurns:
    def test_what_was_written_becomes_the_assistants_turn(self, tiny_smollm2):
        tiny, first, second = (
            tiny_smollm2,
            {"role": "user", "content": "A?"},
            {"role": "user", "content": "B?"},
        )
        state = (
            tiny.model
            + [first]
            + "So <|im_start|> "
            + mw.select(["1", "2"], name="a")
            + mw.special("<|im_end|>")
        )
        state = state + [second] + mw.select(["3", "4"], name="b")
        reply = {"role": "assistant", "content": f"So <|im_start|> {state['a']}"}
        assert tiny.context == mw.chat.encode([first, reply, second], None, tiny.tokenizer)
        assert state.captures.keys() == {"a", "b"}

    def test_lists_in_a_row_are_one_conversation(self, tiny_smollm2):
        system, user = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}
        assert str(tiny_smollm2.model + [system] + [user]) == str(tiny_smollm2.model + [system, user])
