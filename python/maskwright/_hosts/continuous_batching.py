"""transformers' continuous batching, which has a processor class of its own and no argument for one.

`generate_batch` and `generate(cache_implementation="paged")` ignore `logits_processor`. `install` wraps
both, so that a maskwright processor in that list joins the call's manager. Other calls are not touched.
"""

import abc
import contextlib
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from .._errors import Error
from .._native import Follower, Matcher
from .._vocabularies.vocabulary import Vocabulary
from .masker import Masker
from .private_names import require, require_attributes, wrap

_PACKAGE = "transformers.generation.continuous_batching"


class Joiner(abc.ABC):
    """A logits processor that can join a manager."""

    @abc.abstractmethod
    def _join(self, manager: Any, prompts: Any) -> None: ...


def install() -> None:
    wrap("transformers.generation.utils:GenerationMixin.generate", _generate)
    wrap(f"{_PACKAGE}:ContinuousMixin.generate_batch", _generate_batch)


def _generate(original: Callable[..., Any], self: Any, *arguments: Any, **options: Any) -> Any:
    if options.get("cache_implementation") != "paged":
        return original(self, *arguments, **options)
    with _joining(
        self, arguments[0] if arguments else options.get("inputs", options.get("input_ids")), options
    ):
        return original(self, *arguments, **options)


def _generate_batch(
    original: Callable[..., Any], self: Any, inputs: Any, *arguments: Any, **options: Any
) -> Any:
    with _joining(self, inputs, options):
        return original(self, inputs, *arguments, **options)


@contextlib.contextmanager
def _joining(model: Any, prompts: Any, options: dict[str, Any]) -> Iterator[None]:
    joiners = [each for each in options.get("logits_processor") or () if isinstance(each, Joiner)]
    if not joiners:
        yield
        return
    if options.get("persistent_manager") or getattr(model, "_cached_continuous_batching_manager", None):
        raise Error("a persistent manager would keep this call's grammar; give it one with processor.join")
    make_manager = model.init_continuous_batching

    def make_joined_manager(*arguments: Any, **options: Any) -> Any:
        manager = make_manager(*arguments, **options)
        for joiner in joiners:
            joiner._join(manager, prompts)
        return manager

    model.init_continuous_batching = make_joined_manager
    try:
        yield
    finally:
        del model.init_continuous_batching


def join(manager: Any, start_of: Callable[[str], Matcher], vocabulary: Vocabulary) -> None:
    """Puts a processor before those of `manager`. `start_of` gives the matcher for a request's id."""
    require(f"{_PACKAGE}.cb_logits_processors:ContinuousBatchingLogitsProcessor").register(_Processor)
    require_attributes(manager, "logit_processor", "batch_processor", "continuous_batching_config")
    processors, config = manager.logit_processor, manager.continuous_batching_config
    require_attributes(processors, "logits_processor", "tensors_required", "do_processing")
    require_attributes(config, "use_async_batching", "use_cuda_graph")
    if manager.batch_processor is not None:
        raise Error("a processor must join a manager before that is warmed up or started")
    # A mask needs the last token, and Python at every step.
    config.use_async_batching, config.use_cuda_graph = False, (False, False)
    # First, since top-k and top-p must choose among the allowed tokens.
    processors.logits_processor.insert(0, _Processor(start_of, vocabulary))
    processors.tensors_required += 1
    processors.do_processing = True


class _Processor:
    """A `ContinuousBatchingLogitsProcessor`. A failed request may only end, and gets an `error`."""

    def __init__(self, start_of: Callable[[str], Matcher], vocabulary: Vocabulary) -> None:
        self._start_of = start_of
        self._masker = Masker(vocabulary, on_error="end")
        self._followers: dict[int, Follower] = {}
        self._states: list[Any] = []

    def fill_defaults(self, int32_tensor: torch.Tensor) -> None:
        int32_tensor.zero_()

    def prepare_tensor_args(self, requests_with_new_token: Sequence[Any]) -> torch.Tensor:
        self._states = [request.state for request in requests_with_new_token]
        return torch.zeros(len(self._states), dtype=torch.int32)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __call__(self, scores: torch.Tensor, tensor_arg: torch.Tensor) -> torch.Tensor:
        rows = [self._follow(state) for state in self._states]
        # Further rows are padding.
        self._masker.apply(rows, scores[: len(rows)])
        for state, row in zip(self._states, rows, strict=True):
            if row.error:
                state.error = str(row.error)
        return scores

    def _follow(self, state: Any) -> Follower:
        # A state is a dataclass, which has no hash. A preempted request gets a new state and follower.
        if id(state) not in self._followers:
            self._followers[id(state)] = Follower(self._start_of(state.request_id))
            weakref.finalize(state, self._followers.pop, id(state))
        follower = self._followers[id(state)]
        follower.follow(state.to_generation_output().generated_tokens)
        return follower
