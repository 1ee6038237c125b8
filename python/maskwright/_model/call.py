"""One call of a `Model`: from its arguments to tasks, and from an output to a result."""

from collections.abc import Generator, Iterable, Mapping
from typing import Any

from .._chat.messages import Messages
from .._grammars import nodes
from .._grammars.grammar import Grammar, as_grammar, grammar_of, node_of
from .._grammars.graph import flatten
from .._grammars.json_schema import JsonSchema
from .._tools.formats import ToolFormat
from .._tools.grammar import CONTENT
from .._tools.replies import ToolReply, parse_tool_calls
from . import tool_use
from .json_reader import Span
from .options import OptionKeywords, Options
from .output import Output, Task, Writer
from .parts import refuse_tools
from .prompt import Prompt
from .result import Result, Usage
from .thoughts import with_room_for_the_answer
from .trace import Trace
from .typed import described, raise_warnings, schema_grammar
from .values import Values

PromptSource = str | Messages | Iterable[int]

# Captures of the JSON in a longer grammar, and of what precedes it. A user's name will hardly have a NUL.
_VALUE, BEFORE_VALUE = "\0value", "\0before value"


class CallKeywords(OptionKeywords, total=False):
    tools: Iterable[Any] | None
    tool_choice: Any
    tool_format: str | ToolFormat | None
    parallel: bool


class Call:
    """A grammar with its options, for any number of prompts.

    If one top-level part of the grammar is a JSON Schema, that part gives the value.
    """

    def __init__(self, writer: Writer, grammar: Any, keywords: Mapping[str, Any]) -> None:
        of_tools = {name: value for name, value in keywords.items() if name in tool_use.KEYWORDS}
        has_tools = of_tools.get("tools") is not None
        if not has_tools and (unused := of_tools.keys() - {"tools"}):
            raise TypeError(f"{min(unused)} needs tools=")
        self.writer = writer
        self.options = Options().changed({name: keywords[name] for name in keywords.keys() - of_tools.keys()})
        self.schema: JsonSchema | None = None
        # The parts before the schema, where it is one of several.
        self.before_value: Grammar | None = None
        is_typed = not isinstance(grammar, Grammar | str)
        self._is_only_json = False
        # Beside tools, an order to answer with JSON would keep the model from calling them.
        wanted = self.options.describe_schema
        self._describes = (is_typed and not has_tools) if wanted is None else wanted

        answer = None
        if grammar is not None or not has_tools:
            answer = schema_grammar(grammar) if is_typed else as_grammar(grammar)
            if is_typed and not has_tools:
                raise_warnings(answer)
            answer = self._with_value(with_room_for_the_answer(answer, self.options))
        if answer is not None and not has_tools:
            self._source: Task | tool_use.ToolUse = self._task(answer)
        else:
            self._source = tool_use.ToolUse(writer.tokenizer, self.options, answer, **of_tools)
            self.options = self._source.options

    @property
    def has_tools(self) -> bool:
        return not isinstance(self._source, Task)

    def prepare(self, source: PromptSource) -> tuple[Prompt, Task]:
        if self.schema and self._describes:
            source = described(source, self.schema)
        prompt = Prompt.of(source, self.writer.tokenizer, self.options)
        if isinstance(self._source, Task):
            return prompt, self._source
        return prompt, self._task(self._source.grammar(prompt))

    def outputs(self, source: PromptSource) -> Generator[Output, None, None]:
        return self.writer.write(*self.prepare(source), self.options)

    def finished(self, output: Output) -> Result[Any]:
        output.warn_if_steered()
        return self.result(output)

    def result(self, output: Output) -> Result[Any]:
        data, captures = output.data, dict(output.matcher.captures)
        spans = _capture_spans(output) if captures else {}
        document = None
        if self._is_only_json and not self.has_tools:
            document = 0, len(data)
        elif found := spans.get(CONTENT if self._is_only_json else _VALUE):
            document = found[-1].start, found[-1].end
        for name in (_VALUE, BEFORE_VALUE):
            captures.pop(name, None)
        named = [span for name in captures for span in spans[name]]
        return Result(
            output.text,
            captures,
            "budget" if output.steerings else "stop",
            output.tokens,
            Trace(output.steps) if self.options.trace else None,
            None if document is None else data[slice(*document)].decode(),
            None if self.schema is None else self.schema.python_type,
            Usage(output.prompt_tokens, len(output.tokens), output.forward_passes),
            Values(data, document, named, output.scores, output.steerings),
            _reply(output) if self.has_tools else None,
        )

    def _with_value(self, grammar: Grammar) -> Grammar:
        """Finds the schema, and marks its place among several parts."""
        refuse_tools(grammar)
        parts = list(nodes.joined(node_of(grammar)))
        bare = [nodes.uncaptured(part) for part in parts]
        schemas = [node for node in bare if isinstance(node, JsonSchema)]
        if len(schemas) != 1:
            return grammar
        self.schema, self._is_only_json = schemas[0], len(parts) == 1
        if self._is_only_json:
            return grammar
        at = bare.index(self.schema)
        parts[at] = nodes.Capture(_VALUE, parts=(parts[at],))
        if at:
            parts[:at] = [nodes.Capture(BEFORE_VALUE, parts=(nodes.Sequence(parts=tuple(parts[:at])),))]
            self.before_value = grammar_of(parts[0])
        return grammar_of(nodes.Sequence(parts=tuple(parts)))

    def _task(self, grammar: Grammar) -> Task:
        has_values = self.schema is not None or any(_captures(node) for node, _ in flatten(node_of(grammar)))
        return Task(grammar, self.options.budget, is_scored=has_values)


def _captures(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Capture) or (isinstance(node, nodes.Text) and node.name is not None)


def _capture_spans(output: Output) -> dict[str, list[Span]]:
    spans: dict[str, list[Span]] = {}
    for name, appends, start, end in output.matcher._capture_spans:
        if not appends:
            spans.pop(name, None)
        span = Span(name, start - len(output.overlap), end - len(output.overlap), is_leaf=True)
        spans.setdefault(name, []).append(span)
    return spans


def _reply(output: Output) -> ToolReply | ValueError:
    """A tool's own validator may refuse an argument, and the text must not be lost with that."""
    steered_from = output.steerings[0].token if output.steerings else None
    try:
        return parse_tool_calls(output.grammar, output.tokens, output.vocabulary, steered_from=steered_from)
    except ValueError as error:
        return error
