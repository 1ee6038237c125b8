"""Lets a very small chat model think aloud for at most 60 tokens, then makes it choose a letter.

python examples/reason_then_answer.py
"""

from transformers import AutoModelForCausalLM, AutoTokenizer

import maskwright as mw

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = """Which of these is a mammal?
A. whale
B. trout
C. sparrow
D. frog
Think step by step, then write FINAL_ANSWER: and the letter."""

GRAMMAR = mw.text(until="FINAL_ANSWER: ", max_tokens=60) + mw.select(["A", "B", "C", "D"], name="letter")


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
    messages = [{"role": "user", "content": QUESTION}]
    inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")

    processor = mw.transformers.LogitsProcessor(GRAMMAR, tokenizer, model, max_tokens=100)
    output = model.generate(**inputs, logits_processor=[processor], max_new_tokens=100)
    text = processor.vocabulary.decode(output[0, inputs["input_ids"].shape[1] :])

    print(text)
    print("Chosen:", mw.Matcher(GRAMMAR, processor.vocabulary, prefix=text).captures["letter"])


if __name__ == "__main__":
    main()
