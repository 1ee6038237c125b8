"""llama.cpp, through llama-cpp-python.

A row that is alone uses the `Llama`'s own context, which has room for one sequence. Rows that come together
share a second context on the same weights, which is made when it is first needed.
"""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import llama_cpp
import numpy as np
from llama_cpp import _internals

from ..._errors import Error
from ..sampling import Logits
from . import Query, Row, shared_beginning

# On a CPU, a pass of several tokens takes this many passes of one, and that many more for each token.
# They lie between what benches/pass_cost.py shows on a Xeon and on a Zen 5. A GPU has no such step.
_STEP_COST, _TOKEN_COST = 1.5, 0.3
_TOKEN_COST_ON_GPU = 0.05
_MAX_SEQUENCES = 32
# The tokens that the second context holds at least, for all its rows together.
_MIN_CELLS = 4096
# A row begins only if it and the others can each grow by this many tokens. Later, the youngest gives way.
_ROOM_TO_GROW = 64


class _Entry(NamedTuple):
    """One token of a batch."""

    row: Row
    sequence: int
    position: int
    token: int
    wants_logits: bool


class LlamaBackend:
    def __init__(self, llm: Any) -> None:
        self.context_length = llm.n_ctx()
        model = llm.model
        self.can_rewind = not (
            llama_cpp.llama_model_is_recurrent(model) or llama_cpp.llama_model_is_hybrid(model)
        )
        self._llm = llm
        self._is_on_gpu = llm.model_params.n_gpu_layers != 0 and llama_cpp.llama_supports_gpu_offload()
        self._own_row: Row | None = None
        # In the second context: the sequence of each row, and the tokens of each sequence.
        self._sequences: dict[Row, int] = {}
        self._tokens: dict[int, list[int]] = {}
        self._cells = max(self.context_length, _MIN_CELLS)

    def logits(self, queries: Sequence[Query]) -> dict[Row, Logits]:
        if self._llm.ctx is None:
            raise Error("the llama.cpp model has been closed")
        # A recurrent state is as large for one token as for thousands, so such rows wait their turn.
        queries = queries if self.can_rewind else queries[:1]
        if len(queries) == 1 and queries[0].row not in self._sequences:
            self._own_row = queries[0].row
        answers: dict[Row, Logits] = {}
        for query in queries:
            if query.row is self._own_row:
                answers |= self._in_own_context(query)
        if others := [query for query in queries if query.row is not self._own_row]:
            answers |= self._in_second_context(others)
        return answers

    def cost(self, widths: Sequence[int]) -> float:
        return min(self._cost_at_once(sum(widths)), sum(widths))

    def release(self, row: Row) -> None:
        self._sequences.pop(row, None)
        if row is self._own_row:
            self._own_row = None

    def _cost_at_once(self, count: int) -> float:
        return 1 + _TOKEN_COST_ON_GPU * (count - 1) if self._is_on_gpu else _STEP_COST + _TOKEN_COST * count

    def _in_own_context(self, query: Query) -> dict[Row, Logits]:
        """The `Llama` keeps the record of its cache, so that it can be used on its own in between."""
        llm, text = self._llm, query.tokens + query.draft
        kept = self._rewind(llm._ctx, 0, query.reusable(llm.input_ids[: llm.n_tokens]))
        llm.n_tokens, llm._requires_eval = kept, True
        entries = _entries(query, 0, kept)
        if llm._logits_all:
            entries = [entry._replace(wants_logits=True) for entry in entries]
        logits = self._decode(llm._ctx, entries)[query.row]
        if llm._logits_all:
            llm.scores[kept : len(text)] = logits
        llm.input_ids[kept : len(text)], llm.n_tokens = text[kept:], len(text)
        return {query.row: logits[-1 - len(query.draft) :]}

    def _in_second_context(self, queries: list[Query]) -> dict[Row, Logits]:
        admitted = self._admitted(queries)
        new = [query for query in admitted if query.row not in self._sequences]
        if beginning := shared_beginning(new, self._tokens.values()):
            self._extend([beginning])
        return self._extend(admitted)

    def _extend(self, queries: list[Query]) -> dict[Row, Logits]:
        context = self._second_context
        for query in queries:
            if query.row not in self._sequences:
                self._begin(query)
        # Sequences that ended have now served as beginnings, and their cells are needed.
        self._drop(self._tokens.keys() - self._sequences.values())
        entries = []
        for query in queries:
            sequence = self._sequences[query.row]
            kept = self._rewind(context, sequence, query.reusable(self._tokens[sequence]))
            del self._tokens[sequence][kept:]
            entries += _entries(query, sequence, kept)
        answers = self._decode(context, entries)
        self._tokens |= {self._sequences[query.row]: query.tokens + query.draft for query in queries}
        return answers

    def _admitted(self, queries: list[Query]) -> list[Query]:
        """The oldest, as far as they fit. The others lose their sequences."""
        admitted: list[Query] = []
        cells = 0
        for query in queries[:_MAX_SEQUENCES]:
            cells += len(query.tokens) + len(query.draft)
            growth = 0 if query.row in self._sequences else _ROOM_TO_GROW * (len(admitted) + 1)
            if admitted and cells + growth > self._cells:
                break
            admitted.append(query)
        rows = {query.row for query in admitted}
        self._sequences = {row: sequence for row, sequence in self._sequences.items() if row in rows}
        return admitted

    def _begin(self, query: Query) -> None:
        """Gives the row a sequence that shares the cells of the one most like it."""
        free = set(range(_MAX_SEQUENCES)) - set(self._sequences.values())
        source = max(self._tokens, key=lambda sequence: query.reusable(self._tokens[sequence]), default=None)
        sequence = source if source is not None and source in free else min(free)
        if sequence != source:
            self._drop({sequence})
            if source is not None:
                self._second_context.kv_cache_seq_cp(source, sequence, -1, -1)
            self._tokens[sequence] = [] if source is None else list(self._tokens[source])
        self._sequences[query.row] = sequence

    def _drop(self, sequences: set[int]) -> None:
        for sequence in sequences:
            self._second_context.kv_cache_seq_rm(sequence, -1, -1)
            self._tokens.pop(sequence, None)

    @functools.cached_property
    def _second_context(self) -> Any:
        """It is freed with the model."""
        llm = self._llm
        parameters = type(llm.context_params).from_buffer_copy(llm.context_params)
        parameters.n_ctx, parameters.n_seq_max = self._cells, _MAX_SEQUENCES
        parameters.n_batch = max(parameters.n_batch, _MAX_SEQUENCES)
        parameters.kv_unified = parameters.swa_full = True
        # Plain attention multiplies each token with the cells of all rows. Flash attention skips the others'.
        if parameters.flash_attn_type == llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED:
            parameters.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO
        context = _internals.LlamaContext(model=llm._model, params=parameters, verbose=llm.verbose)
        if llm._lora_adapter is not None:
            adapters = (llama_cpp.llama_adapter_lora_p_ctypes * 1)(llm._lora_adapter)
            if llama_cpp.llama_set_adapters_lora(
                context.ctx, adapters, 1, (ctypes.c_float * 1)(llm.lora_scale)
            ):
                raise Error(f"llama.cpp could not apply the adapter {llm.lora_path} to a batch")
        return context

    def _rewind(self, context: Any, sequence: int, length: int) -> int:
        """Leaves the sequence its first `length` tokens, or else none. Returns how many."""
        if length and context.kv_cache_seq_rm(sequence, length, -1):
            # That succeeds even where a sliding window has dropped tokens that the next one must see.
            window = llama_cpp.llama_model_n_swa(self._llm.model)
            oldest = llama_cpp.llama_memory_seq_pos_min(context.memory, sequence)
            if not window or 0 <= oldest <= max(length - window, 0):
                return length
        context.kv_cache_seq_rm(sequence, -1, -1)
        return 0

    def _decode(self, context: Any, entries: list[_Entry]) -> dict[Row, Logits]:
        llm, batch = self._llm, self._llm._batch.batch
        size = 1 if len(entries) < self._cost_at_once(len(entries)) else llm.n_batch
        logits: dict[Row, Logits] = {}
        for start in range(0, len(entries), size):
            chunk = entries[start : start + size]
            batch.n_tokens = len(chunk)
            for index, entry in enumerate(chunk):
                batch.token[index], batch.pos[index] = entry.token, entry.position
                batch.n_seq_id[index], batch.seq_id[index][0] = 1, entry.sequence
                batch.logits[index] = entry.wants_logits
            context.decode(llm._batch)
            for index, entry in enumerate(chunk):
                if entry.wants_logits:
                    view = np.ctypeslib.as_array(context.get_logits_ith(index), shape=(llm.n_vocab(),))
                    logits.setdefault(entry.row, []).append(view.copy())
            for row in {entry.row for entry in chunk}:
                row.forward_passes += 1
        return logits


def _entries(query: Query, sequence: int, start: int) -> list[_Entry]:
    text, last = query.tokens + query.draft, len(query.tokens) - 1
    return [_Entry(query.row, sequence, at, text[at], at >= last) for at in range(start, len(text))]
