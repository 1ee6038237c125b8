"""The hosts, each reduced to one call: the logits of several sequences.

A back end keeps a KV cache for each sequence, and evaluates only what follows the part that it has.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from ..._native import shared_length
from ..sampling import Logits

# A shorter beginning is not worth a pass of its own.
_MIN_SHARED_TOKENS = 8


@dataclasses.dataclass(eq=False)
class Row:
    """The identity of a sequence, under which a back end keeps its cache."""

    forward_passes: int = 0


class Query(NamedTuple):
    row: Row
    tokens: list[int]
    # A guess at the tokens that follow.
    draft: list[int]

    def reusable(self, cached: Sequence[int]) -> int:
        """The last token is always evaluated, since a cache holds no logits."""
        return min(shared_length(cached, self.tokens), len(self.tokens) - 1)


class Backend(Protocol):
    context_length: int
    # Whether a sequence can go back to an earlier token, as it must after a wrong draft.
    can_rewind: bool

    def logits(self, queries: Sequence[Query]) -> dict[Row, Logits]:
        """For each row a sequence: the logits after its tokens, then after each token of its draft.

        It may stop short in a draft. A query for which there is no room yet is left out, but never the first.
        """

    def cost(self, widths: Sequence[int]) -> float:
        """The time of a pass that adds so many tokens to each row, where one token in one row takes 1."""

    def release(self, row: Row) -> None:
        """The row has ended. Its cache may still serve the next that begins as it did."""


def shared_beginning(queries: Sequence[Query], cached: Iterable[Sequence[int]]) -> Query | None:
    """What new rows all begin with, as a query of the first, if reading it once for all of them pays."""
    if len(queries) < 2:
        return None
    first = queries[0]
    length = min(first.reusable(query.tokens) for query in queries)
    known = max(map(first.reusable, cached), default=0)
    return Query(first.row, first.tokens[:length], []) if length - known >= _MIN_SHARED_TOKENS else None
