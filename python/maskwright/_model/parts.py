"""How a program runs one top-level part."""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any

from .._errors import BudgetError, GrammarError
from .._grammars import nodes
from .._grammars.combinators import capture
from .._grammars.free_text import Tool
from .._grammars.grammar import Grammar, grammar_of, node_of
from .._grammars.graph import flatten
from .._masks.arrays import allowed_by
from .._native import Matcher
from .output import Output, Task
from .progress import Progress
from .tool_watcher import Watcher, called_tool

CallTool = Callable[[Any, Progress], Progress]

# The names of the program's own captures.
_BODY = "\0body"
_WHOLE = "\0whole"


def run(progress: Progress, node: nodes.Node, call_tool: CallTool) -> Progress:
    part = grammar_of(node)
    match node:
        case nodes.Literal(text):
            return progress.with_text(text)
        case nodes.Special():
            return progress.with_prompt(progress.prompt.add_token(_special_token(progress, part)))
        case nodes.Gen():
            return _run_gen(progress, node, call_tool)
        case nodes.Text() if node.stops:
            # The marker stays, so EOS cannot end it.
            task = Task(_open_ended(part), _budget(progress, node), is_done=_is_complete)
            progress, output = progress.write(task)
            return progress.with_text(str(output.matcher.captures[_WHOLE]))
        case nodes.Text():
            task = Task(part, _budget(progress, node))
        case _:
            refuse_tools(part)
            task = _closed_task(part, progress.options.budget)
    progress, output = progress.write(task)
    return progress.with_output(output)


def refuse_tools(grammar: Grammar) -> None:
    for node, _ in flatten(node_of(grammar)):
        if isinstance(node, nodes.Gen) and node.tools:
            raise GrammarError(
                f"{node.place}: tools run only in a gen that is a top-level part of a "
                "program, as in model + prompt + gen(tools=...)"
            )


def _closed_task(grammar: Grammar, max_tokens: int | None) -> Task:
    """In the middle of a text a model hardly ever writes EOS. It goes on with what follows the part."""
    # Every quote can be empty, which is not what is meant when the model would begin with other words.
    needs_text = isinstance(nodes.uncaptured(node_of(grammar)), nodes.Substring)
    return Task(
        grammar,
        max_tokens,
        may_leave=lambda output: _is_complete(output) and not (needs_text and not output.data),
    )


def _is_complete(output: Output) -> bool:
    return output.matcher.can_end


def _budget(progress: Progress, spec: nodes.Text) -> int | None:
    return progress.options.budget if spec.max_tokens is None else progress.options.max_tokens


def _special_token(progress: Progress, part: Grammar) -> int:
    vocabulary = progress.writer.tokenizer.vocabulary
    return int(allowed_by(Matcher(part, vocabulary), vocabulary).argmax())


def _open_ended(part: Grammar) -> Grammar:
    """A model writes its stop in the token that it knows, such as `",`, so anything may follow."""
    return capture(part, _WHOLE) + _any_text()


@functools.cache
def _any_text() -> Grammar:
    return Grammar.regex("(?s).*")


def _run_gen(progress: Progress, spec: nodes.Gen, call_tool: CallTool) -> Progress:
    start = len(str(progress.prompt))
    if spec.tools:
        progress = _run_with_tools(progress, spec, spec.tools, call_tool)
    else:
        progress, output = progress.write(_gen_task(spec, _budget(progress, spec)))
        progress = progress.with_text(_body(output, spec))
    if spec.name is None:
        return progress
    text = str(progress.prompt)[start:]
    return progress.with_captures({spec.name: [text] if spec.append else text})


def _gen_task(spec: nodes.Text, budget: int | None) -> Task:
    grammar = grammar_of(dataclasses.replace(spec, name=_BODY, append=False))
    pattern = _any_text() if spec.regex is None else Grammar.regex(spec.regex)

    def is_satisfied(output: Output) -> bool:
        return output.text.encode() == output.data and pattern.matches(output.text)

    def is_at_limit(output: Output) -> bool:
        limit = spec.max_tokens
        return limit is not None and len(output.tokens) >= limit and is_satisfied(output)

    if not _has_stop(spec):
        return dataclasses.replace(_closed_task(grammar, budget), is_done=is_at_limit)
    return Task(
        _open_ended(grammar),
        budget,
        is_done=lambda output: _is_complete(output) or is_at_limit(output),
        may_end=is_satisfied,
    )


def _has_stop(spec: nodes.Text) -> bool:
    return bool(spec.stops) or spec.stop_regex is not None


def _body(output: Output, spec: nodes.Text) -> str:
    return str(output.matcher.captures[_BODY]) if _has_stop(spec) and _is_complete(output) else output.text


def _run_with_tools(
    progress: Progress, spec: nodes.Text, tools: tuple[Tool, ...], call_tool: CallTool
) -> Progress:
    """The model's tokens count towards the limit, in calls too. What a tool adds does not."""
    if spec.regex is not None:
        raise GrammarError(f"{spec.place}: a regex cannot hold for what a tool writes; give one or the other")
    left = min(limit for limit in (spec.max_tokens, _budget(progress, spec)) if limit is not None)
    while left > 0:
        watcher = Watcher(tools)
        progress, output = progress.write(
            watcher.watching(_gen_task(dataclasses.replace(spec, max_tokens=left), None))
        )
        body, sighting = _body(output, spec).encode(), watcher.find(output.data)
        if sighting is None or sighting.end > len(body):
            return progress.with_text(body.decode())
        left -= _tokens_before(output, sighting.end if sighting.is_whole else sighting.start)
        progress = progress.with_text(body[: sighting.start].decode())
        if sighting.is_whole:
            call = body[sighting.start : sighting.end].decode()
            captures = Matcher(sighting.grammar, output.vocabulary, prefix=call).captures
            progress = progress.with_text(call).with_captures(captures)
        else:
            try:
                progress, output = progress.write(_closed_task(sighting.grammar, left + 1))
            except BudgetError:
                break
            left -= len(output.tokens)
            progress = progress.with_output(output)
        tool, captures = called_tool(tools, progress.captures)
        progress = call_tool(tool.function, dataclasses.replace(progress, captures=captures))
    return progress


def _tokens_before(output: Output, offset: int) -> int:
    """How many of the output's tokens begin within the first `offset` bytes of its text."""
    lengths = (len(output.vocabulary[token] or b"") for token in output.tokens[:-1])
    starts = itertools.accumulate(lengths, initial=0)
    return sum(max(start - len(output.overlap), 0) < offset for start in starts)
