"""What is known of each value in a text: how likely the model found it, and whether the budget changed it."""

import bisect
import dataclasses
import functools
import math
from typing import NamedTuple

from .._native import shared_length
from .json_reader import JsonReader, Span


class Score(NamedTuple):
    """The model's own probability of the token from `start` to `end`, which are offsets in bytes."""

    start: int
    end: int
    probability: float
    # For a token that begins with a quote, that of all such tokens: of a string ending here.
    quote_probability: float | None


class Steering(NamedTuple):
    """The budget chose the token with this index, from `start` to `end`, where the model `wanted` another."""

    token: int
    start: int
    end: int
    wanted: bytes


@dataclasses.dataclass(frozen=True)
class Values:
    data: bytes
    # The offsets of the JSON in it, if any.
    document: tuple[int, int] | None
    # Each has its name for a pointer. A list has several.
    captures: list[Span]
    scores: list[Score]
    steerings: list[Steering]

    def confidence(self) -> dict[str, float]:
        if not self.scores:
            return {}
        found = {span.pointer: self._probability_of_json(span) for span in self._json if span.is_leaf}
        for name, start, end, _ in self.captures:
            found[name] = found.get(name, 1.0) * self._probability(start, end)
        return found

    def steered(self) -> list[str]:
        if not self.steerings:
            return []
        spans = [span for steering in self.steerings for span in self._changed_by(steering)]
        return list(dict.fromkeys(span.pointer for span in spans))

    @functools.cached_property
    def _json(self) -> list[Span]:
        """In the order in which they end."""
        if self.document is None:
            return []
        start, end = self.document
        reader = JsonReader(start)
        reader.feed(self.data[start:end], is_last=True)
        return reader.spans

    def _probability(self, start: int, end: int) -> float:
        return math.prod(score.probability for score in self._scores_within(start, end))

    def _probability_of_json(self, span: Span) -> float:
        """A string's quotes share their tokens with the layout, which is no part of the value."""
        _, start, end, _ = span
        if self.data[start : start + 1] != b'"':
            return self._probability(start, end)
        return math.prod(
            score.quote_probability or 0.0 if score.start == end - 1 else score.probability
            for score in self._scores_within(start + 1, end)
        )

    def _scores_within(self, start: int, end: int) -> list[Score]:
        first = bisect.bisect_right(self.scores, start, key=lambda score: score.end)
        return self.scores[first : bisect.bisect_left(self.scores, end, key=lambda score: score.start)]

    def _changed_by(self, steering: Steering) -> list[Span]:
        _, start, end, wanted = steering
        written = self.data[start : start + len(wanted)]
        same = shared_length(list(wanted), list(written))
        # The first byte that is not the model's, and what the model wanted from there.
        turn, lost = start + same, wanted[same:]
        captures = [span for span in self.captures if span.start < end and turn <= span.end]
        # A number is cut short by what comes after it.
        reach = turn - 1 if lost[:1] and lost[:1] in b"0123456789.eE" else turn
        leaves = [span for span in self._json if span.is_leaf and span.start < end and reach < span.end]
        around = next((span for span in self._json if span.start <= reach < span.end), None)
        # Between values, other whitespace changes nothing. Anything else means that members were lost.
        mark, other = lost.lstrip()[:1], self.data[turn:].lstrip()[:1]
        has_lost_members = around is not None and not around.is_leaf and mark not in (b"", other)
        return [*([around] if around and has_lost_members else []), *leaves, *captures]
