"""The front end's share of the logits processor's work.

vLLM shows a processor no model when it admits a request, and lets it neither fail a request nor say why it
ended. So the front end checks the grammar beside vLLM's own checks, and reads each finished output once more.
"""

import contextlib
import weakref
from collections.abc import Callable
from typing import Any

from vllm.logger import init_logger
from vllm.v1.engine import FinishReason

from ..._errors import BudgetError, Error, GrammarError
from ..._native import Follower, Matcher
from ..private_names import wrap
from ..settings import apply_limits, explain
from .arguments import grammar_of, has_grammar
from .front_end import OUTPUT_STATE, budget_of, refuse_beam_search, refusing, vocabulary_of

_logger = init_logger("vllm.maskwright")
# The model configuration for each tokenizer with which a request has been admitted.
_models: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
_followers: weakref.WeakKeyDictionary[Any, Follower] = weakref.WeakKeyDictionary()


def install() -> None:
    apply_limits()
    wrap("vllm.sampling_params:SamplingParams.verify", _admit)
    wrap(f"{OUTPUT_STATE}.from_new_request", _start_output)
    wrap(f"{OUTPUT_STATE}.make_request_output", _finish_honestly)
    refuse_beam_search(with_structured_outputs=False)


def start(params: Any, model_config: Any, prompt_length: int) -> Follower | None:
    """A follower for a request that has been admitted, or `None` if it has no grammar."""
    if (grammar := grammar_of(params.extra_args)) is None:
        return None
    vocabulary, room = vocabulary_of(model_config), model_config.max_model_len - prompt_length
    with contextlib.suppress(BudgetError):
        return Follower(Matcher(grammar, vocabulary, max_tokens=min(params.max_tokens or room, room)))
    # Too late to refuse. The text is cut short, and its finish reason says so.
    return Follower(Matcher(grammar, vocabulary))


def _admit(
    original: Callable[..., None],
    self: Any,
    model_config: Any,
    speculative_config: Any,
    structured_outputs_config: Any,
    tokenizer: Any,
) -> None:
    with refusing():
        if (grammar := grammar_of(self.extra_args)) is not None:
            if self.structured_outputs is not None:
                raise GrammarError("a request cannot have both a maskwright grammar and structured outputs")
            Matcher(grammar, vocabulary_of(model_config), max_tokens=budget_of(self))
            _models[tokenizer] = model_config
    original(self, model_config, speculative_config, structured_outputs_config, tokenizer)


def _start_output(
    original: Callable[..., Any], tokenizer: Any, request: Any, *arguments: Any, **options: Any
) -> Any:
    state, params = original(tokenizer, request, *arguments, **options), request.sampling_params
    if params is not None and has_grammar(params.extra_args):
        if tokenizer not in _models:
            raise Error("this vLLM admitted a request without letting maskwright check it")
        if follower := start(params, _models[tokenizer], state.prompt_len):
            _followers[state] = follower
    return state


def _finish_honestly(
    original: Callable[..., Any],
    self: Any,
    new_token_ids: list[int],
    pooling_output: Any,
    finish_reason: Any,
    stop_reason: Any,
    *arguments: Any,
    **options: Any,
) -> Any:
    # A stop string cuts a text short because the client asked for that.
    if finish_reason == FinishReason.STOP and not isinstance(stop_reason, str) and self in _followers:
        follower = _followers[self]
        if not follower.follow(self.detokenizer.output_token_ids):
            _logger.error("Request %s does not match its grammar", self.request_id)
            finish_reason = FinishReason.ERROR
        elif follower.matcher.steered:
            finish_reason = FinishReason.LENGTH
    return original(self, new_token_ids, pooling_output, finish_reason, stop_reason, *arguments, **options)


def log_failure(error: Exception) -> None:
    _logger.error("A request is ended before its text matches its grammar: %s", explain(error))
