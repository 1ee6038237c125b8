"""What each command does. Its docstring is its help, and it returns the exit status."""

import contextlib
import dataclasses
import itertools
import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from .._errors import Error, GrammarError, LimitError, PromptError
from .._model.call import Call
from .._model.many import as_completed
from .._model.model import load
from .._model.options import Options
from .._model.trace import Trace
from .departure import explain
from .inputs import names_a_type, read_argument, read_grammar, without_last_line_break
from .jobs import ResultsFile, read_records, result_line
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
    """Stream a model's answer under a grammar, or write the answers to a file of prompts as JSONL."""
    if arguments.prompts is not None:
        return _generate_many(arguments)
    if arguments.output is not None:
        raise ValueError("--output needs --prompts")
    prompt = read_argument(arguments.prompt, arguments.grammar)
    if arguments.prompt == "-":
        prompt = without_last_line_break(prompt)
    grammar = read_grammar(arguments)
    model = load(arguments.model)
    messages = [{"role": "user", "content": prompt}]
    try:
        stream = model.stream(prompt if arguments.raw else messages, grammar, **_options(arguments))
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


def _generate_many(arguments: Namespace) -> int:
    if arguments.trace:
        raise ValueError("--trace needs one PROMPT, and not --prompts")
    if arguments.prompts == arguments.grammar == "-":
        raise ValueError("standard input cannot give both the grammar and the prompts")
    grammar = read_grammar(arguments)
    records = read_records(arguments.prompts, grammar, is_raw=arguments.raw)
    file = None if arguments.output in (None, "-") else ResultsFile(Path(arguments.output), records)
    finished = file.finished_lines() if file else {}
    waiting = [record for record in records if record.line not in finished]
    failed = steered = 0
    with file.appending() if file else contextlib.nullcontext(sys.stdout) as out:
        if not waiting:
            return 0
        call = Call(load(arguments.model)._writer, grammar, _options(arguments))
        for index, result in as_completed(call, [record.prompt for record in waiting], arguments.batch_size):
            try:
                if isinstance(result, Exception):
                    raise result
                line = result_line(waiting[index], result)
                steered += result.finish_reason == "budget"
            except Exception as error:
                report("error", f"line {waiting[index].line}: {error}")
                failed += 1
            else:
                print(line, end="", file=out, flush=True)
    if steered:
        report("warning", f'--max-tokens changed {steered} of {len(waiting)} texts; see their "steered"')
    if failed:
        raise Error(f"{failed} of {len(waiting)} prompts failed, and have no line in the output")
    return 0


def _options(arguments: Namespace) -> dict[str, Any]:
    given = {field.name: getattr(arguments, field.name, None) for field in dataclasses.fields(Options)}
    if arguments.describe_schema is None:
        given["describe_schema"] = names_a_type(arguments.grammar)
    return {name: value for name, value in given.items() if value is not None}


def _show_trace(trace: Trace) -> None:
    lines = [str(trace)] if has_colour() else []
    lines.append("  token  removed  text")
    for step in trace:
        removed = "forced" if step.forced else f"{step.removed:.1%}"
        lines.append(f"{step.token:7}  {removed:>7}  {step.text!r}")
    print(*lines, sep="\n", file=sys.stderr)
