"""A two-turn agent: the model calls a Python function, and then answers from its result.

python examples/agent.py ["Some other question."]
"""

import sys
from typing import Literal

import maskwright as mw

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is the weather in Oslo?"
# This very small model's own template has no place for tools. With one whose has, leave `chat_template` out.
TEMPLATE = """<|im_start|>system
You are a helpful assistant. You have these functions:
{% for tool in tools %}
- {{ tool.function.name }}: {{ tool.function.description }}
{% endfor %}
<|im_end|>
{% for message in messages %}
<|im_start|>{{ "user" if message.role == "tool" else message.role }}
{# So small a model would copy an earlier call, so only the newest is shown. #}
{% if message.tool_calls and not loop.last %}Let me find out.{% else %}
{% for call in message.tool_calls %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}
{% endif %}
{{ message.content or "" }}{{ " " + messages[0].content if message.role == "tool" }}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}
<|im_start|>assistant
{% endif %}"""


def get_weather(city: str) -> str:
    """Tells the weather in a city."""
    return f"It is 4 °C and raining in {city}."


def calculate(a: int, operator: Literal["+", "*"], b: int) -> int:
    """Adds or multiplies two numbers."""
    return a + b if operator == "+" else a * b


def main(question: str) -> None:
    functions = {function.__name__: function for function in (get_weather, calculate)}
    model = mw.load(MODEL)
    options = {"tools": list(functions.values()), "chat_template": TEMPLATE, "max_tokens": 60}
    messages = [{"role": "user", "content": question}]

    reply = model.generate(messages, tool_choice="required", parallel=False, **options)
    messages.append(reply.message)
    for call in reply.calls:
        if call.steered:
            sys.exit("The call did not fit in max_tokens, so it may not be what the model meant.")
        result = functions[call.name](**call.arguments)
        print(f"{call.name}({call.arguments}) -> {result}")
        messages.append(call.result_message(result))

    print(model.generate(messages, tool_choice="none", **options).message["content"])


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or QUESTION)
