"""A program's state, as users see it."""

import copy
import dataclasses
from collections.abc import Iterable
from typing import Any, Unpack

from .._chat.messages import Messages
from .._errors import GrammarError
from .._grammars import nodes
from .._grammars.grammar import Grammar, checked_text, grammar_of, node_of
from . import parts
from .options import OptionKeywords
from .progress import Progress
from .prompt import Prompt
from .trace import Trace


class State:
    """The text of a program so far, and what it has captured. It is immutable, so any state can branch.

    `state + "text"` adds text, and `state + grammar` has the model write each top-level part in turn.
    A program that begins with a list of messages can take more of them, and what it has written in
    between is then the assistant's turn.
    """

    __module__ = "maskwright"
    __slots__ = ("_progress",)

    def __init__(self, _progress: Progress) -> None:
        self._progress = _progress

    def __add__(self, other: Grammar | str | Messages) -> "State":
        progress = self._progress
        if isinstance(other, list | tuple):
            if str(self):
                return State(progress.with_prompt(progress.prompt.add_messages(other, progress.options)))
            return State(progress.with_prompt(Prompt.of(other, progress.writer.tokenizer, progress.options)))
        for part in nodes.joined(node_of(other)):  # type: ignore[arg-type]
            progress = parts.run(progress, part, _call_tool)
        return State(progress)

    def with_options(self, **options: Unpack[OptionKeywords]) -> "State":
        """The same state, with other options for the parts that follow. They are those of `Model.generate`.

        `max_tokens` holds for each part.
        """
        return State(dataclasses.replace(self._progress, options=self._progress.options.changed(options)))

    def probabilities(self, options: Grammar | Iterable[str]) -> dict[str, float]:
        """How likely each option is to come next, scored over all its tokens. The shares add up to 1.

        `options` is a list of texts, or a `select` of texts.
        """
        choices = list(dict.fromkeys(_texts(options)))
        if not choices:
            raise GrammarError("there are no options to score")
        weights = self._progress.writer.probabilities(self._progress.prompt, choices)
        return dict(zip(choices, weights, strict=True))

    @property
    def captures(self) -> dict[str, Any]:
        """Each name's text, or list of texts."""
        return copy.deepcopy(self._progress.captures)

    @property
    def trace(self) -> Trace:
        """The tokens that were generated under `with_options(trace=True)`, dropped stops too."""
        return Trace(self._progress.steps)

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(f"nothing was captured as {name!r}; the names are {list(self._progress.captures)}")
        return copy.copy(self._progress.captures[name])

    def __contains__(self, name: object) -> bool:
        return name in self._progress.captures

    def __str__(self) -> str:
        return str(self._progress.prompt)

    def __repr__(self) -> str:
        return f"<State {str(self)!r}>"


def _call_tool(function: Any, progress: Progress) -> Progress:
    state = function(State(progress))
    if not isinstance(state, State):
        raise TypeError(
            f"a tool's function must return a state, such as `state + text`, not {type(state).__name__}"
        )
    return state._progress


def _texts(options: Grammar | Iterable[str]) -> list[str]:
    if isinstance(options, str):
        raise TypeError(f"the options must be a list, as in [{options!r}, ...]")
    if not isinstance(options, Grammar):
        return [checked_text(option, "an option") for option in options]
    node = nodes.uncaptured(node_of(options))
    if isinstance(node, nodes.Literal):
        return [node.text]
    if not isinstance(node, nodes.Choice):
        raise GrammarError(f"only a select of texts can be scored, not {grammar_of(node)!r}")
    return [text for part in node.parts for text in _texts(grammar_of(part))]
