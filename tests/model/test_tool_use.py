"""`generate(messages, tools=...)`."""

import pydantic
import pytest

import maskwright as mw

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

MESSAGES = [{"role": "user", "content": "Go"}]
ARGUMENTS = '{"words": "one two three four", "year": 1889}'
CALL = f'<tool_call>\n{{"name": "look_up", "arguments": {ARGUMENTS}}}\n</tool_call>'


def look_up(words: str, year: int) -> str:
    """Searches the archive."""


class Answer(pydantic.BaseModel):
    year: int


@pytest.fixture
def writing(tiny_smollm2, llama_cpp_source):
    """A function from the reply that the model is to want to the result, under Qwen's template."""
    template = (llama_cpp_source / "models/templates/Qwen-Qwen2.5-7B-Instruct.jinja").read_text()

    def generate(reply, *answer, messages=MESSAGES, **options):
        arguments, options = (messages, *answer), {"tools": [look_up], "chat_template": template, **options}
        # The first pass shows the prompt.
        tiny_smollm2.wanting()
        next(tiny_smollm2.model.stream(*arguments, fast_forward=False, **options), None)
        prompt = tiny_smollm2.tokenizer.decode(tiny_smollm2.context).rpartition("assistant\n")
        assert "Searches the archive." in prompt[0]
        return tiny_smollm2.wanting(prompt[0] + prompt[1] + reply).generate(*arguments, **options)

    return generate


def test_calls_and_a_message_for_the_next_turn(writing, tiny_smollm2):
    result = writing(CALL)
    (call,) = result.calls
    assert (call, call.steered) == (
        mw.ToolCall("look_up", {"words": "one two three four", "year": 1889}),
        False,
    )
    second = writing("Done.", messages=[*MESSAGES, result.message, call.result_message("Found")])
    assert CALL in tiny_smollm2.tokenizer.decode(tiny_smollm2.context)
    assert (second.calls, second.message) == ([], {"role": "assistant", "content": "Done."})


def test_a_typed_answer_in_place_of_a_call(writing):
    assert writing('{"year": 1889}', Answer).value == Answer(year=1889)


def test_a_call_that_the_budget_closed_is_marked(writing, tiny_smollm2):
    with pytest.warns(mw.BudgetWarning):
        result = writing(
            CALL, tool_choice="required", max_tokens=len(tiny_smollm2.tokenizer.encode(CALL)) - 6
        )
    assert [call.steered for call in result.calls] == [True]


def test_a_template_that_ignores_tools(tiny_smollm2):
    def start(role):
        messages = [{"role": role, "content": "Use look_up."}, *MESSAGES]
        next(
            tiny_smollm2.model.stream(messages, tools=[look_up], tool_choice="required", tool_format="hermes")
        )

    with pytest.warns(UserWarning, match="ignores tools") as caught:
        start("user")
    assert caught[0].filename == __file__
    start("system")


def test_a_slip_in_a_tool_is_warned_of(tiny_smollm2):
    tool = {"name": "Go", "parameters": {"properties": {"a": {"type": "string", "maxlength": 3}}}}
    with pytest.warns(mw.GrammarWarning, match="maxLength"):
        tiny_smollm2.model.stream([{"role": "system", "content": "Go"}], tools=[tool], tool_format="hermes")


def test_misuse(tiny_smollm2):
    with pytest.raises(mw.PromptError, match="list of messages"):
        tiny_smollm2.model.generate("Go", tools=[look_up])
    with pytest.raises(TypeError, match="tool_choice needs tools"):
        tiny_smollm2.model.generate(MESSAGES, int, tool_choice="required")
