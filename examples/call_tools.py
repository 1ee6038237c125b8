"""Makes a very small chat model call one of two tools with valid arguments, and runs the call.

python examples/call_tools.py ["Some other request."]
"""

import json
import sys

from transformers import AutoModelForCausalLM, AutoTokenizer

import maskwright as mw

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REQUEST = "What is the weather in Oslo?"
FUNCTIONS = {
    "get_weather": lambda city: f"It is 4 °C and raining in {city}.",
    "add": lambda a, b: a + b,
}


def tool(name: str, **properties: dict[str, object]) -> dict[str, object]:
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters, "strict": True}}


TOOLS = [
    tool("get_weather", city={"type": "string", "maxLength": 30}),
    tool("add", a={"type": "integer"}, b={"type": "integer"}),
]


def main(request: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
    messages = [
        {"role": "system", "content": f"Answer by calling one of these tools:\n{json.dumps(TOOLS)}"},
        {"role": "user", "content": request},
    ]
    inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")

    grammar = mw.tool_calls(TOOLS, format="hermes", tool_choice="required", parallel=False)
    processor = mw.transformers.LogitsProcessor(grammar, tokenizer, model, max_tokens=80)
    output = model.generate(**inputs, logits_processor=[processor], max_new_tokens=80)

    reply = mw.parse_tool_calls(grammar, output[0, inputs["input_ids"].shape[1] :], processor.vocabulary)
    for call in reply.calls:
        print(f"{call.name}({json.dumps(call.arguments)}) -> {FUNCTIONS[call.name](**call.arguments)}")


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or REQUEST)
