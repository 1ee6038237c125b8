"""transformers, for a model that has only attention: batches, drafts and shared prefixes.

A batch is padded on the left, as in `generate`, so all its rows end in the same column:

            in the cache      this pass
    row 0   A B C D E F       G H           two new tokens
    row 1   . . . a b c       d e           one new token; `d` is read again in place of padding

While the rows keep in step, passes go on in the same cache. When a row joins, or takes back more of its
draft than the others, a new cache is put together from what each row keeps.
"""

import dataclasses
from collections.abc import Iterator, Sequence

import torch

from ..._errors import Error
from ..sampling import Logits
from . import Query, Row, shared_beginning
from .network import Network
from .padded_cache import PaddedCache, Stretch

# What one more token adds to a pass, as a share of a pass of one. On a CPU that is measured by
# benches/pass_cost.py. An accelerator waits for the weights, and barely notices the first hundred tokens.
_TOKEN_COST_ON_CPU, _TOKEN_COST_ELSEWHERE = 0.07, 0.01
# Copying a row into a new cache takes about as long as this many tokens.
_COPY_COST = 2
# Bounds the activations of a pass in which several prompts are read.
_MAX_PASS_TOKENS = 2048
# Rows that have ended ride along until they are over this share of the batch, which spares copies.
_MAX_IDLE_SHARE = 0.25


@dataclasses.dataclass
class _Held:
    """Tokens whose keys and values lie in `cache`, from the column `start`."""

    tokens: list[int]
    cache: PaddedCache
    row: int
    start: int
    is_long: bool


class AttentionBackend:
    can_rewind = True

    def __init__(self, network: Network) -> None:
        self.context_length = network.context_length
        self._network = network
        # Under `None` is the row that ended last.
        self._held: dict[Row | None, _Held] = {}

    @torch.inference_mode()
    def logits(self, queries: Sequence[Query]) -> dict[Row, Logits]:
        new = [query for query in queries if query.row not in self._held]
        if beginning := shared_beginning(new, (held.tokens for held in self._held.values())):
            self._pass([beginning])
        answers: dict[Row, Logits] = {}
        for group in self._groups([self._within_one_rope(query) for query in queries]):
            answers |= self._pass(group)
        return answers

    def cost(self, widths: Sequence[int]) -> float:
        copies = _COPY_COST if len(widths) > 1 and max(widths) > 1 else 0
        return 1 + self._token_cost * (len(widths) * (max(widths) + copies) - 1)

    @torch.inference_mode()
    def release(self, row: Row) -> None:
        if (held := self._held.pop(row, None)) is None:
            return
        self._held[None] = held
        if len(self._held) == 1 and held.cache.rows > 1 and held.tokens:
            # An idle model should not keep the memory of a whole batch.
            cache, _, _ = _copied([Stretch(held.cache, held.row, held.start, held.start + len(held.tokens))])
            self._held[None] = dataclasses.replace(held, cache=cache, row=0, start=0)

    @property
    def _token_cost(self) -> float:
        return _TOKEN_COST_ON_CPU if self._network.model.device.type == "cpu" else _TOKEN_COST_ELSEWHERE

    def _within_one_rope(self, query: Query) -> Query:
        room = self._network.short_length - len(query.tokens)
        return query._replace(draft=query.draft[:room]) if room >= 0 else query

    def _source(self, query: Query) -> tuple[_Held | None, int]:
        """The cache that has most of the query's tokens, and how many."""
        is_long = self._network.is_long(len(query.tokens))
        candidates = [self._held[query.row]] if query.row in self._held else self._held.values()
        usable = [(held, query.reusable(held.tokens)) for held in candidates if held.is_long == is_long]
        return max(usable, key=lambda pair: pair[1], default=(None, 0))

    def _groups(self, queries: list[Query]) -> Iterator[list[Query]]:
        """Rows of like width go together, until their padding costs more than another pass would."""

        def shape(query: Query) -> tuple[bool, int]:
            width = len(query.tokens) + len(query.draft) - self._source(query)[1]
            return self._network.is_long(len(query.tokens)), width

        shaped = sorted(zip(map(shape, queries), queries, strict=True), key=lambda pair: pair[0])
        while shaped:
            (is_long, width), widest = shaped.pop()
            group, padding = [widest], 0
            while shaped and self._network.takes_positions:
                (is_next_long, next_width), _ = shaped[-1]
                padding += width - next_width
                is_full = (len(group) + 1) * width > _MAX_PASS_TOKENS
                if is_next_long != is_long or is_full or padding * self._token_cost > 1:
                    break
                group.append(shaped.pop()[1])
            yield group

    def _pass(self, queries: list[Query]) -> dict[Row, Logits]:
        texts = [query.tokens + query.draft for query in queries]
        sources = [self._source(query) for query in queries]
        width = max(len(text) - kept for text, (_, kept) in zip(texts, sources, strict=True))
        stretches = [
            Stretch(held.cache, held.row, held.start, held.start + len(text) - width)
            if held and len(text) > width
            else None
            for text, (held, _) in zip(texts, sources, strict=True)
        ]
        cache, rows, past = self._in_place(queries, stretches) or _copied(stretches)

        # A row without a query reads padding, and sees all of its own columns.
        tokens, starts = [[0] * width] * cache.rows, [0] * cache.rows
        lengths = [1] * cache.rows
        for row, text in zip(rows, texts, strict=True):
            tokens[row] = [0] * (width - len(text)) + text[-width:]
            starts[row], lengths[row] = past + width - len(text), len(text)
        positions = (torch.tensor(lengths)[:, None] + torch.arange(-width, 0)).clamp(min=0)
        mask = (torch.arange(past + width) >= torch.tensor(starts)[:, None]).long() if any(starts) else None
        count = 1 + max(len(query.draft) for query in queries)
        logits, _ = self._network.run(tokens, positions, cache, count, mask)
        if cache.get_seq_length() != past + width:
            raise Error(
                f"{type(self._network.model).__name__} does not keep one key in its cache for a token"
            )

        answers = {}
        for query, row, text in zip(queries, rows, texts, strict=True):
            self._held[query.row] = _Held(text, cache, row, starts[row], self._network.is_long(len(text)))
            answers[query.row] = logits[row, -1 - len(query.draft) :]
            query.row.forward_passes += 1
        return answers

    def _in_place(
        self, queries: list[Query], stretches: list[Stretch | None]
    ) -> tuple[PaddedCache, list[int], int] | None:
        """The cache that holds all the stretches, their rows in it and their common end, if there is one."""
        present = [stretch for stretch in stretches if stretch]
        if len(present) < len(stretches) or len({(id(each.cache), each.end) for each in present}) > 1:
            return None
        cache, end, rows = present[0].cache, present[0].end, [stretch.row for stretch in present]
        if len(set(rows)) < max(len(rows), (1 - _MAX_IDLE_SHARE) * cache.rows):
            return None
        writers = {None, *(query.row for query in queries)}
        sharing = {owner: held for owner, held in self._held.items() if held.cache is cache}
        if any(owner not in writers and held.row in rows for owner, held in sharing.items()):
            return None
        for held in sharing.values():
            del held.tokens[max(end - held.start, 0) :]
        cache.resize(end)
        return cache, rows, end


def _copied(stretches: list[Stretch | None]) -> tuple[PaddedCache, list[int], int]:
    length = max(stretch.end - stretch.start if stretch else 0 for stretch in stretches)
    return PaddedCache(stretches, length), list(range(len(stretches))), length
