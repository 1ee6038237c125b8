"""A format and some tools as a grammar. Its captures mark what a reader takes from a reply."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from .._errors import GrammarError, LimitError, reworded
from .._grammars import nodes
from .._grammars.combinators import capture, optional, repeat, select, zero_or_more
from .._grammars.free_text import marker
from .._grammars.grammar import Grammar, as_grammar, grammar_of, node_of
from .._grammars.graph import compile_node, compiled
from .._grammars.json_schema import schema_node
from .._grammars.lark import Lark
from .._grammars.structural_tag import EscapedLark, Spelling, spelt
from .._limits import Limits
from .definitions import INPUT, Choice, Definition, typed
from .spellings import GAP, around_string
from .syntax import TAG, Syntax, tags, untagged_openings

NAME, ARGUMENTS, ID, CONTENT, THOUGHT = "tool_name", "tool_arguments", "tool_id", "content", "thought"

# About as many tools as `compile_work` holds by default.
_MANY_TOOLS = 25_000
# MiniMax has up to five line breaks between two parts. A bound keeps a model from writing them for ever.
_MAX_PADDING = 5


def reply_grammar(syntax: Syntax, choice: Choice, answer: Any, options: dict[str, Any]) -> Grammar:
    """It is compiled at once, and only then, unless a fault has to be traced to its tool."""
    Grammar.json_schema(True, **options)  # A wrong option is no tool's fault.
    if choice.mode == "required" and not choice.tools:
        raise GrammarError('tool_choice="required" needs at least one tool')
    suspects: dict[str, Grammar] = {}
    calls = None
    if choice.mode != "none" and choice.tools:
        arguments = _all_arguments(choice.tools, syntax, options)
        suspects = {tool.subject: arguments[tool.name] for tool in choice.tools}
        calls = _calls(syntax, arguments, choice.is_one_call)
    if choice.mode != "required" and answer is not None and not isinstance(answer, Grammar):
        with _blaming("answer"):
            answer = suspects["answer"] = grammar_of(schema_node(answer, **options))
    grammar = _reply(syntax, calls, choice.mode, answer)
    with _tracing_faults(suspects):
        compiled(node_of(grammar))
    return grammar


def _reply(syntax: Syntax, calls: Grammar | None, mode: str, answer: Grammar | None) -> Grammar:
    has_preamble = mode == "auto" and answer is None and bool(syntax.preamble)
    replies = []
    if calls is not None:
        preamble = [optional(_around(syntax.preamble, _prose(syntax, CONTENT)))] if has_preamble else []
        replies.append(_joined([*preamble, calls]))
    if mode != "required":
        content = _prose(syntax, CONTENT) if answer is None else capture(answer, CONTENT)
        replies.append(_around(syntax.answer, content))
    padding = _padding(syntax)
    reply = _joined([*padding, select(replies)])
    if not syntax.thought:
        return reply

    spellings = list(syntax.thought)
    closers = [spelling.partition("{text}")[2] for spelling in syntax.thought]
    if syntax.in_thought is not False:
        spellings += ["{text}" + closer for closer in closers]
    if syntax.padded:  # The line break before the closing marker is no part of the thought.
        spellings = [*(spelling.replace("{text}", "{text}\n") for spelling in spellings), *spellings]
    text = _prose(syntax, THOUGHT)
    thought = _around(spellings, text)
    if syntax.padded and syntax.in_thought is False:  # MiniMax and others write a lone closer for no thought.
        thought |= select(map(marker, closers))
    thought = _joined([*padding, thought])
    if not syntax.in_thought:
        return optional(thought) + reply
    if calls is None:
        return thought + reply
    # Models also begin a call without having closed the thought, and servers read that as its end.
    may_think_first = has_preamble and "{text}" in syntax.preamble
    return (thought + reply) | _joined([text, calls] if may_think_first else [*padding, calls])


def _padding(syntax: Syntax) -> list[Grammar]:
    return [repeat("\n", 0, _MAX_PADDING)] if syntax.padded else []


def _all_arguments(tools: list[Definition], syntax: Syntax, options: dict[str, Any]) -> dict[str, Grammar]:
    spelling = None if syntax.arguments is None else Spelling(**syntax.arguments)
    options = {"key_order": syntax.key_order, **options}
    arguments: dict[str, Grammar] = {}
    next_check = _MANY_TOOLS
    for tool in tools:
        # A list that is far past the limits is refused before all of it is read.
        if len(arguments) == next_check:
            with _tracing_faults({each.subject: arguments[each.name] for each in tools[:next_check]}):
                compile_node(node_of(select(arguments.values())))
            next_check *= 2
        arguments[tool.name] = _arguments(tool, spelling, options)
    return arguments


def _arguments(tool: Definition, spelling: Spelling | None, options: dict[str, Any]) -> Grammar:
    if tool.input and tool.input[0] == "lark":
        return _lark_input(tool.input[1], spelling, options.get("limits"))
    schema = None if tool.is_typed else tool.schema()
    if not tool.is_typed and tool.source.get("strict"):
        options = {"extra_keys": False, **options}
    with _blaming(tool.subject):
        node = schema_node(typed().adapter(tool.source) if tool.is_typed else schema, **options)
    if tool.is_typed:
        # Wrapped, since a dict's "parameters" may be a type too, and such arguments stay plain.
        node.python_type = {"tool": tool.source}
    if spelling is not None:
        # Where tags nest, a bare string that held an opening tag would read as an object.
        is_nested = spelling.values == "same" and spelling.before_key
        node = spelt(node, spelling, [spelling.before_key] if is_nested else [])
    return _captured_arguments(node)


def _captured_arguments(node: nodes.Node) -> Grammar:
    return grammar_of(nodes.Capture(ARGUMENTS, append=True, spelled=True, parts=(node,)))


def _lark_input(text: str, spelling: Spelling | None, limits: Limits | None) -> Grammar:
    """No schema can say what a Lark grammar does, so the object around the input is written out."""
    notation = Lark if spelling and spelling.quotes else EscapedLark
    gap = repeat(select([" ", "\n"]), 0, _MAX_PADDING)
    before, after = (
        _joined(part for piece in side.split(GAP) for part in (gap, marker(piece)))
        for side in around_string(spelling, INPUT)
    )
    return before + _captured_arguments(notation(text, limits=limits)) + after


@contextlib.contextmanager
def _tracing_faults(suspects: dict[str, Grammar]) -> Iterator[None]:
    """The schemas are compiled as one, so that the limits hold for the whole list of tools."""
    try:
        yield
    except (GrammarError, LimitError) as error:
        if isinstance(error, LimitError) and error.limit == "compile_work":
            raise reworded(error, f"the parameters of the tools: {error}") from None
        # Those before the one at fault have just been compiled within the limits.
        for subject, grammar in suspects.items():
            with _blaming(subject):
                compile_node(node_of(grammar))
        raise


@contextlib.contextmanager
def _blaming(subject: str) -> Iterator[None]:
    try:
        yield
    except (GrammarError, LimitError) as error:
        raise reworded(error, f"{subject}: {error}") from None


def _calls(syntax: Syntax, arguments: dict[str, Grammar], is_one_call: bool) -> Grammar:
    """Only the core of a call, which holds its name and its arguments, is written out for each tool."""
    speller = _Speller(syntax)
    cores_by_frame: dict[tuple[str, str, bool], list[str]] = {}
    for spelling in syntax.call:
        head, _, after = spelling.partition("{arguments}")
        start = head.index("{name}")
        if "{name}" in syntax.id_span and syntax.id_span in head:
            start = min(start, head.index(syntax.id_span))
        cores_by_frame.setdefault((head[:start], after, "{id}" in spelling), []).append(head[start:])
    written: dict[tuple[str, ...], Grammar] = {}
    spellings = []
    for (before, after, has_id), cores in cores_by_frame.items():
        tail, after = (after, "") if "{name}" in after else ("", after)
        if (key := (*cores, tail)) not in written:
            head_of = speller.heads(cores)
            written[key] = select(
                _joined([*head_of(name), each, *speller.tail(tail, name)]) for name, each in arguments.items()
            )
        no_id = [] if has_id else [capture("", ID, append=True)]
        spellings.append(_joined([speller.spell(before), written[key], speller.spell(after), *no_id]))

    # Where no marker ends the calls, a line break must neither force another call nor rule one out.
    call = _joined([select(spellings), *(_padding(syntax) if "" in syntax.end else [])])
    if syntax.separator and not is_one_call:
        call += zero_or_more(select(map(marker, syntax.separator)) + call)
    return select(map(marker, syntax.begin)) + call + select(map(marker, syntax.end))


class _Speller:
    """Fills the holes `{name}` and `{id}` in the pieces of a call."""

    def __init__(self, syntax: Syntax) -> None:
        self._id_span = syntax.id_span
        self._id = grammar_of(nodes.Regex(syntax.id_pattern))
        self._markers: dict[str, Grammar] = {}

    def heads(self, cores: list[str]) -> Callable[[str], list[Grammar]]:
        """From a tool's name to the parts that come before its arguments."""
        middles = [core.removeprefix("{name}") for core in cores]
        if any("{name}" in middle for middle in middles) or "{name}" in self._id_span:
            return lambda name: [select(self.spell(core, name) for core in cores)]
        shared = select(map(self.spell, middles))
        return lambda name: [capture(name, NAME, append=True), shared]

    def tail(self, text: str, name: str) -> list[Grammar]:
        return [self.spell(text, name, is_first=False)] if text else []

    def spell(self, text: str, name: str = "", *, is_first: bool = True) -> Grammar:
        """Of all the names in a call, the first is captured."""
        names = [capture(name, NAME, append=True)] if is_first else []

        def filled(piece: str) -> Grammar:
            if piece == "{name}":
                return names.pop() if names else as_grammar(name)
            return self._id if piece == "{id}" else self._markers.setdefault(piece, marker(piece))

        def written(part: str) -> list[Grammar]:
            return [filled(piece) for piece in re.split(r"(\{name\}|\{id\})", part) if piece]

        before, span, after = text.partition(self._id_span)
        parts = written(before)
        if span:
            parts.append(capture(_joined(written(span)), ID, append=True))
        return _joined([*parts, *written(after)])


def _joined(parts: Iterable[Grammar]) -> Grammar:
    inner = tuple(map(node_of, parts))
    return grammar_of(inner[0] if len(inner) == 1 else nodes.Sequence(parts=inner))


def _around(spellings: Sequence[str], inner: Grammar) -> Grammar:
    sides = (spelling.partition("{text}") for spelling in spellings)
    return select(marker(before) + inner + marker(after) for before, _, after in sides)


def _prose(syntax: Syntax, name: str) -> Grammar:
    """Free text that cannot pass for a call, which would then escape its schema."""
    openings = tuple(dict.fromkeys(untagged_openings(syntax)))
    # Unless calls can follow prose unannounced, only the start of the text must not look like one.
    may_lead_to_calls = any(not TAG.search(spelling.partition("{text}")[2]) for spelling in syntax.preamble)
    refused_starts = ["\n"] if syntax.padded else []
    if openings and not may_lead_to_calls:
        refused_starts.append(rf"\s*(?:{'|'.join(map(re.escape, openings))})")
    text = nodes.Text(
        name=name,
        reserved=tags(syntax),
        without=openings if may_lead_to_calls else (),
        regex=f"(?s)(?!{'|'.join(refused_starts)}).*" if refused_starts else None,
    )
    return zero_or_more("\n") + grammar_of(text) if syntax.padded else grammar_of(text)
