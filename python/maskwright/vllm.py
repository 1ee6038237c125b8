"""Constrained decoding in vLLM: `vllm serve MODEL --logits-processors maskwright.vllm:LogitsProcessor`."""

import contextlib
import importlib
import inspect
import itertools
import traceback
import weakref
from collections.abc import Sequence
from typing import Any

try:
    import torch
    from vllm.tokenizers import cached_tokenizer_from_config
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"maskwright.vllm needs {error.name}: install maskwright in vLLM's environment", name=error.name
    ) from error

from ._errors import Error, GrammarError, VocabularyError
from ._hosts.servers import read_vocabulary
from ._hosts.vllm_requests import Request, grammar_of
from ._masks.arrays import eos_mask, new_mask
from ._masks.devices import apply_over_bans
from ._native import Matcher, fill_draft_masks
from ._vocabularies.vocabulary import Vocabulary

__all__ = ["LogitsProcessor"]


def _interfaces() -> list[type]:
    """The base classes of model runners V1 and V2, as far as this vLLM has them."""
    found = []
    for module in ("vllm.v1.sample.logits_processor", "vllm.v1.worker.gpu.sample.logits_processor"):
        with contextlib.suppress(ModuleNotFoundError):
            found.append(importlib.import_module(module).LogitsProcessor)
    return found


class LogitsProcessor(*_interfaces()):  # type: ignore[misc]
    """Keeps each request within the grammar in its `extra_args`, and ends it within its `max_tokens`.

    The grammar is one of `maskwright_json_schema`, `maskwright_regex`, `maskwright_gbnf` and
    `maskwright_lark`. A request without one is left alone. Only vLLM calls the methods.
    """

    def __init__(self, vllm_config: Any, req_states_or_device: Any, is_pin_memory: bool = False) -> None:
        self._vocabulary = _vocabulary_of(vllm_config.model_config)
        self._max_model_len = vllm_config.model_config.max_model_len
        self._mask = new_mask(0, self._vocabulary)
        self._requests: dict[int, Request] = {}
        # Runner V2 keeps all tokens on the device. V1 lends a list for each request.
        self._states = req_states_or_device
        self._outputs: dict[Request, list[int]] = {}

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        if (grammar := grammar_of(sampling_params.extra_args)) is None:
            return
        if sampling_params.structured_outputs is not None:
            raise GrammarError("a request cannot have both a maskwright grammar and structured outputs")
        if (model_config := _admitting_model()) is not None:
            # The prefill half of a disaggregated request is sent with room for one token.
            is_split = "kv_transfer_params" in sampling_params.extra_args
            max_tokens = None if is_split else sampling_params.max_tokens
            Matcher(grammar, _vocabulary_of(model_config), max_tokens=max_tokens)

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: Any) -> None:
        """Runner V1: requests have left the batch, joined it and changed rows, in that order."""
        if batch_update is None:
            return
        for row in batch_update.removed:
            self._requests.pop(row, None)
        for row, params, prompt, output in batch_update.added:
            if self._add(row, params, len(prompt or ())):
                self._outputs[self._requests[row]] = output
        for source, target, direction in batch_update.moved:
            moved, displaced = self._requests.pop(source, None), self._requests.pop(target, None)
            if moved:
                self._requests[target] = moved
            if displaced and direction.name == "SWAP":
                self._requests[source] = displaced
        self._outputs = {request: self._outputs[request] for request in self._requests.values()}

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        """Runner V2: a request takes over a slot."""
        return self._add(req_idx, sampling_params, int(self._states.prompt_len.np[req_idx]))

    def apply(self, logits: torch.Tensor, ctx: Any = None) -> torch.Tensor:
        if ctx is None:
            self._follow_lists()
            rows = sorted(self._requests)
            self._apply(logits, rows, {self._requests[row]: [] for row in rows})
        elif slots := [slot for slot in ctx.idx_mapping_np.tolist() if slot in self._requests]:
            self._follow_device(slots)
            self._apply(logits, *self._rows_and_drafts(ctx))
        return logits

    def _add(self, index: int, params: Any, prompt_length: int) -> bool:
        room = self._max_model_len - prompt_length
        request = Request.start(params.extra_args, self._vocabulary, min(params.max_tokens or room, room))
        if request is None:
            self._requests.pop(index, None)
        else:
            self._requests[index] = request
        return request is not None

    def _follow_lists(self) -> None:
        for request, output in self._outputs.items():
            start = request.first_unsettled(len(output))
            request.follow(start, output[start:])

    def _follow_device(self, slots: Sequence[int]) -> None:
        """Fetches the end of every output in one transfer."""
        lengths = self._states.total_len.gpu.tolist()
        starts, spans = [], []
        for slot in slots:
            prompt_length = int(self._states.prompt_len.np[slot])
            starts.append(self._requests[slot].first_unsettled(lengths[slot] - prompt_length))
            spans.append(range(prompt_length + starts[-1], lengths[slot]))
        owners = [slot for slot, span in zip(slots, spans, strict=True) for _ in span]
        tokens = iter(self._states.all_token_ids.gpu[owners, list(itertools.chain(*spans))].tolist())
        for slot, start, span in zip(slots, starts, spans, strict=True):
            self._requests[slot].follow(start, list(itertools.islice(tokens, len(span))))

    def _rows_and_drafts(self, ctx: Any) -> tuple[list[int], dict[Request, list[int]]]:
        """A request has a run of rows. Each after the first was computed from one more token of its draft."""
        slots, tokens = torch.stack([ctx.expanded_idx_mapping, ctx.input_ids]).tolist()
        rows = [row for row, slot in enumerate(slots) if slot in self._requests]
        runs = itertools.groupby(rows, slots.__getitem__)
        return rows, {self._requests[slot]: [tokens[row] for row in run][1:] for slot, run in runs}

    def _apply(self, logits: torch.Tensor, rows: list[int], drafts: dict[Request, list[int]]) -> None:
        if not rows:
            return
        if len(self._mask) < len(rows):
            self._mask = new_mask(len(rows), self._vocabulary)
        mask = self._mask[: len(rows)]
        try:
            fill_draft_masks([request.matcher for request in drafts], drafts.values(), mask)
        except Error as error:
            for request, result in zip(drafts, error.results, strict=True):
                if isinstance(result, Exception):
                    request.fail(result)
        end = 0
        for request, draft in drafts.items():
            start, end = end, end + len(draft) + 1
            if request.matcher is None:
                mask[start:end] = eos_mask(self._vocabulary)

        if len(rows) == len(logits):
            apply_over_bans(logits, mask)
        else:
            indices = torch.tensor(rows, device=logits.device)
            constrained = logits[indices]
            apply_over_bans(constrained, mask)
            logits[indices] = constrained


_vocabularies: weakref.WeakKeyDictionary[Any, Vocabulary] = weakref.WeakKeyDictionary()


def _vocabulary_of(model_config: Any) -> Vocabulary:
    tokenizer = cached_tokenizer_from_config(model_config)
    if tokenizer is None:
        raise VocabularyError("maskwright needs the tokenizer, so it cannot run with --skip-tokenizer-init")
    if tokenizer not in _vocabularies:
        eos = model_config.try_get_generation_config().get("eos_token_id")
        inner = getattr(tokenizer, "transformers_tokenizer", tokenizer)
        _vocabularies[tokenizer] = read_vocabulary(inner, model_config.get_vocab_size(), eos)
    return _vocabularies[tokenizer]


def _admitting_model() -> Any:
    """The model configuration of the `InputProcessor` that is admitting a request, if one is the caller.

    vLLM passes `validate_params` no model, yet that is the only place where one request can be refused.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_globals.get("__name__") == "vllm.v1.engine.input_processor":
            return getattr(frame.f_locals.get("self"), "model_config", None)
    return None
