"""What each command does. Its docstring is its help, and it returns the exit status."""

import itertools
import json
import sys
from argparse import Namespace

from .._errors import GrammarError, LimitError, PromptError
from .._model.model import load
from .._model.trace import Trace
from .departure import explain
from .inputs import read_argument, read_grammar, without_last_line_break
from .samples import samples
from .terminal import has_colour, report


def check(arguments: Namespace) -> int:
    """Report a grammar's errors and warnings, and where a text leaves it."""
    text = None if arguments.text is None else read_argument(arguments.text, arguments.grammar)
    try:
        grammar = read_grammar(arguments)
    except (GrammarError, LimitError) as error:
        report("error", str(error))
        return 1
    if text is None:
        print("The grammar is valid.")
        return 0
    if arguments.text == "-" and not grammar.matches(text):
        text = without_last_line_break(text)
    if grammar.matches(text):
        print("The text matches.")
        return 0
    report("error", explain(grammar, text))
    return 1


def sample(arguments: Namespace) -> int:
    """Print random texts of a grammar, without a model."""
    texts = samples(read_grammar(arguments), arguments.seed, arguments.max_bytes)
    for text in itertools.islice(texts, arguments.count):
        print(json.dumps(text, ensure_ascii=False) if arguments.json else text)
    return 0


def generate(arguments: Namespace) -> int:
    """Stream a model's answer under a grammar."""
    prompt = read_argument(arguments.prompt, arguments.grammar)
    if arguments.prompt == "-":
        prompt = without_last_line_break(prompt)
    grammar = read_grammar(arguments)
    model = load(arguments.model)
    options = {name: getattr(arguments, name) for name in ("max_tokens", "temperature", "seed", "trace")}
    messages = [{"role": "user", "content": prompt}]
    try:
        stream = model.stream(prompt if arguments.raw else messages, grammar, **options)
    except PromptError as error:
        advice = "" if arguments.raw else "\n--raw continues the prompt as it is, without a chat template"
        raise PromptError(f"{error}{advice}") from None
    try:
        while True:
            print(next(stream), end="", flush=True)
    except StopIteration as end:
        print(flush=True)
        if end.value.trace is not None:
            _show_trace(end.value.trace)
    return 0


def _show_trace(trace: Trace) -> None:
    lines = [str(trace)] if has_colour() else []
    lines.append("  token  removed  text")
    for step in trace:
        removed = "forced" if step.forced else f"{step.removed:.1%}"
        lines.append(f"{step.token:7}  {removed:>7}  {step.text!r}")
    print(*lines, sep="\n", file=sys.stderr)
