"""Has a very small chat model extract a record from a text, under a JSON Schema.

python examples/extract_record.py ["Some other text about a person."]
"""

import json
import sys

from transformers import AutoModelForCausalLM, AutoTokenizer

import maskwright as mw

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "Marie Curie was a physicist. She was born in Warsaw in 1867."
PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 40},
        "profession": {"type": "string", "maxLength": 40},
        "birth_city": {"type": "string", "maxLength": 40},
        "birth_year": {"type": "integer", "minimum": 1, "maximum": 2100},
    },
    "required": ["name", "profession", "birth_city", "birth_year"],
    "additionalProperties": False,
}


def main(text: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
    messages = [{"role": "user", "content": f"Extract the person in this text as JSON.\n\n{text}"}]
    inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")

    processor = mw.transformers.LogitsProcessor(mw.Grammar.json_schema(PERSON), tokenizer, model)
    output = model.generate(**inputs, logits_processor=[processor], max_new_tokens=300)
    if not processor.complete(output)[0]:
        sys.exit("The model did not finish the record within 300 tokens.")

    record = json.loads(processor.vocabulary.decode(output[0, inputs["input_ids"].shape[1] :]))
    print(json.dumps(record, indent=2, ensure_ascii=False))


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or TEXT)
