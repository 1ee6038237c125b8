"""What tools cost in each format, on Llama 3's vocabulary.

python benches/tools.py [FORMAT ...]
"""

import sys

from common import ENCODING, EOS
from composition import MASK, PROSE, VOCABULARY, median_seconds, ours, step_microseconds, tools

import maskwright as mw
from maskwright._tools.families import FORMATS

MANY = tools(200)


def first_mask(format):
    mw.Matcher(mw.tool_calls(MANY, format=format), VOCABULARY).fill_mask(MASK)


def report_formats(formats):
    print(f"{'':16}{'compile 200, ms':>18}{'to first mask, ms':>20}{'step in prose, µs':>20}")
    for format in formats:
        compiling = median_seconds(lambda f=format: mw.tool_calls(MANY, format=f))
        masking = median_seconds(lambda f=format: first_mask(f))
        opening = mw.ToolFormat.named(format).answer[0].partition("{text}")[0]
        step = step_microseconds(
            lambda f=format: ours(mw.tool_calls(MANY[:3], format=f)), opening + PROSE[:8000]
        )
        print(f"{format:16}{1e3 * compiling:18.1f}{1e3 * masking:20.1f}{step:20.1f}")


def report_reading():
    grammar = mw.tool_calls(MANY, format="qwen3.5", in_thought=True)
    print("Reading a thought and a long argument, µs for each token")
    for size in (2_000, 20_000):
        call = f"<function=tool_7>\n<parameter=query>\n{PROSE[:size]}\n</parameter>\n</function>"
        text = f"{PROSE[:size]}</think><tool_call>\n{call}\n</tool_call>"
        tokens = [*ENCODING.encode(text), EOS]

        def stream(tokens=tokens):
            reader = mw.ToolReader(grammar, VOCABULARY)
            for token in tokens:
                reader.feed([token])
            reader.finish()

        whole = median_seconds(lambda t=tokens: mw.parse_tool_calls(grammar, t, VOCABULARY))
        times = (1e6 * seconds / len(tokens) for seconds in (whole, median_seconds(stream)))
        print("  {:6,} tokens: whole {:6.1f}, as a stream {:6.1f}".format(len(tokens), *times))


if __name__ == "__main__":
    report_formats(sys.argv[1:] or FORMATS)
    report_reading()
