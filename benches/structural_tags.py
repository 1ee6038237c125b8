"""The time from a structural tag of 200 tools to its first mask on Llama 3's vocabulary, in each style.

python benches/structural_tags.py
"""

import json
import statistics
import time

from common import ENCODING, EOS

import maskwright as mw

ROUNDS, TOOLS = 7, 200
STYLES = ["json", "qwen_xml", "minimax_xml", "minimax_m3_xml", "deepseek_xml", "deepseek_v4_1_xml", "glm_xml"]
STYLES += ["cohere_xml", "kimi_k3_xml", "gemma"]
VOCABULARY = mw.Vocabulary.from_tiktoken(ENCODING, eos=[EOS])
MASK = mw.new_mask(1, VOCABULARY)


def parameters(number):
    """No two tools have the same schema."""
    properties = {
        f"query_{number}": {"type": "string", "description": "What to look for, in the user's own words."},
        "limit": {"type": "integer", "minimum": 1, "maximum": 10 + number},
        "order": {"enum": ["newest", "oldest", f"field_{number}"]},
        "labels": {"type": "array", "items": {"type": "string"}},
        "range": {"type": "object", "properties": {"from": {"type": "string", "format": "date"}}},
    }
    return {"type": "object", "properties": properties, "required": [f"query_{number}", "limit"]}


def tag_text(style):
    contents = ({"type": "json_schema", "json_schema": parameters(n), "style": style} for n in range(TOOLS))
    calls = [
        {"begin": f"<call=tool_{n}>", "content": content, "end": "</call>"}
        for n, content in enumerate(contents)
    ]
    return json.dumps({"format": {"type": "triggered_tags", "triggers": ["<call="], "tags": calls}})


def milliseconds_to_first_mask(text):
    start = time.perf_counter()
    mw.Matcher(mw.Grammar.structural_tag(text), VOCABULARY).fill_mask(MASK)
    return 1000 * (time.perf_counter() - start)


for style in STYLES:
    text = tag_text(style)
    print(f"{style:20}{statistics.median(milliseconds_to_first_mask(text) for _ in range(ROUNDS)):6.1f} ms")
