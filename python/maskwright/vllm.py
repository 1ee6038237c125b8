"""Constrained decoding in vLLM: `vllm serve MODEL --logits-processors maskwright.vllm:LogitsProcessor`."""

import contextlib
import functools
import importlib
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from ._extras import importing

with importing("maskwright.vllm"):
    import torch
    import vllm  # noqa: F401

from ._grammars.combinators import select
from ._hosts.masker import Masker
from ._hosts.private_names import require_attributes
from ._hosts.vllm import processor_hooks
from ._hosts.vllm.arguments import grammar_of
from ._hosts.vllm.front_end import vocabulary_of
from ._native import Follower, Matcher

__all__ = ["LogitsProcessor"]

# How many tokens that were seen before are compared again, to notice that an output was rewritten.
_LOOKBACK = 8

# vLLM imports this module in each of its processes when it is given the processor's name.
processor_hooks.install()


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
        self._model_config = vllm_config.model_config
        self._vocabulary = vocabulary_of(self._model_config)
        self._masker = Masker(self._vocabulary, on_error="end")
        self._requests: dict[int, Follower] = {}
        # Runner V2 keeps all tokens on the device. V1 lends a list for each request.
        self._states = req_states_or_device
        self._outputs: dict[Follower, list[int]] = {}
        if not isinstance(req_states_or_device, torch.device):
            require_attributes(self._states, "prompt_len", "total_len", "all_token_ids")

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        grammar_of(sampling_params.extra_args)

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
            for follower, output in self._outputs.items():
                start = _first_unsettled(follower, len(output))
                _follow(follower, output[start:], start)
            if self._requests:
                self._mask(logits, range(len(logits)), None)
        elif slots := [slot for slot in ctx.idx_mapping_np.tolist() if slot in self._requests]:
            self._follow_device(slots)
            # A request has a run of rows. Each after the first was computed from one more token of its draft.
            pairs = torch.stack([ctx.expanded_idx_mapping, ctx.input_ids], dim=1).tolist()
            runs = [list(run) for _, run in itertools.groupby(pairs, lambda pair: pair[0])]
            self._mask(logits, [run[0][0] for run in runs], [[token for _, token in run[1:]] for run in runs])
        return logits

    def _add(self, index: int, params: Any, prompt_length: int) -> bool:
        try:
            follower = processor_hooks.start(params, self._model_config, prompt_length)
        except ValueError as error:
            # An exception would stop the engine. The request may only end, and the front end then fails it.
            follower = Follower(Matcher(select([""]), self._vocabulary))
            processor_hooks.log_failure(error)
        if follower is None:
            self._requests.pop(index, None)
        else:
            self._requests[index] = follower
        return follower is not None

    def _follow_device(self, slots: Sequence[int]) -> None:
        """Fetches the end of every output in one transfer."""
        lengths = self._states.total_len.gpu.tolist()
        starts, spans = [], []
        for slot in slots:
            prompt_length = int(self._states.prompt_len.np[slot])
            starts.append(_first_unsettled(self._requests[slot], lengths[slot] - prompt_length))
            spans.append(range(prompt_length + starts[-1], lengths[slot]))
        owners = [slot for slot, span in zip(slots, spans, strict=True) for _ in span]
        tokens = iter(self._states.all_token_ids.gpu[owners, list(itertools.chain(*spans))].tolist())
        for slot, start, span in zip(slots, starts, spans, strict=True):
            _follow(self._requests[slot], list(itertools.islice(tokens, len(span))), start)

    def _mask(self, logits: torch.Tensor, indices: Iterable[int], drafts: list[list[int]] | None) -> None:
        rows = [self._requests.get(index) for index in indices]
        self._masker.apply(rows, logits, drafts)
        start = 0
        for row, draft in zip(rows, drafts or [[]] * len(rows), strict=True):
            end = start + len(draft) + 1
            if row and row.error:
                processor_hooks.log_failure(row.error)
                if row.accepted == len(row):
                    self._spoil(logits[start:end])
            start = end

    def _spoil(self, logits: torch.Tensor) -> None:
        """Forces a token without text, which the grammar refuses.

        The front end sees only tokens. Were a failed request just ended, a text that happens to be complete
        would pass for the model's answer.
        """
        if self._silent_token is not None:
            logits.fill_(-torch.inf)
            logits[:, self._silent_token] = 0

    @functools.cached_property
    def _silent_token(self) -> int | None:
        vocabulary = self._vocabulary
        silent = (id for id in range(len(vocabulary)) if vocabulary[id] is None and id not in vocabulary.eos)
        return next(silent, None)


def _first_unsettled(follower: Follower, length: int) -> int:
    """The index from which an output of this length must be read again."""
    return max(0, min(length, len(follower)) - _LOOKBACK)


def _follow(follower: Follower, tokens: list[int], start: int) -> None:
    # A negative id holds the place of a token that is still being sampled.
    sampled = itertools.takewhile(lambda token: token >= 0, tokens)
    follower.follow(sampled, start)
