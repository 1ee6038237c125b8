"""Takes the place of vLLM's structured-output back ends, whose list is closed.

The front end compiles a request's grammar to refuse a bad one with status 400. The engine, which is another
process, compiles it again and follows the request.
"""

import dataclasses
import functools
import json
import sys
from collections.abc import Callable
from typing import Any

import torch
from vllm.logger import init_logger
from vllm.v1.engine import FinishReason
from vllm.v1.structured_output.backend_types import StructuredOutputGrammar

from ..._errors import GrammarError
from ..._grammars.combinators import select
from ..._vocabularies.vocabulary import Vocabulary
from ..masker import Masker
from ..private_names import require, require_attributes, wrap
from ..requests import Constraint, Request, compile_constraint
from ..servers import Kind
from ..settings import Settings, explain, variable
from .arguments import has_grammar
from .front_end import OUTPUT_STATE, budget_of, refuse_beam_search, refusing, vocabulary_of

_MANAGER = "vllm.v1.structured_output:StructuredOutputManager"
# The front end leaves EOS out of the text only for the reason `stop`. So the engine sends that, with this
# as the stop string, and the front end makes it `length` afterwards.
_STEERED = "maskwright steered this answer"

_logger = init_logger("vllm.maskwright")
_settings = functools.cache(Settings.from_environment)


def install() -> None:
    _settings()
    require("vllm.v1.structured_output.request:StructuredOutputRequest.grammar")
    wrap("vllm.sampling_params:SamplingParams._validate_structured_outputs", _admit)
    wrap(f"{_MANAGER}.__init__", _start_manager)
    wrap(f"{_MANAGER}.grammar_init", _start_request)
    wrap("vllm.v1.request:Request.get_finished_reason", _finish_honestly)
    wrap(f"{OUTPUT_STATE}.make_request_output", _report_steering)
    refuse_beam_search(with_structured_outputs=True)

    # vLLM offers "a tool call or an answer" only for the answers that XGrammar could enforce.
    wrap("vllm.parser.abstract_parser:_xgrammar_supports", _supports_any)
    if hasattr(sys.modules.get("vllm.parser.beam"), "_xgrammar_supports"):
        wrap("vllm.parser.beam:_xgrammar_supports", _supports_any)


def _supports_any(_original: Any, structured_outputs: Any) -> bool:
    return True


def _admit(
    _original: Any, self: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any
) -> None:
    with refusing():
        if has_grammar(self.extra_args) and "maskwright.vllm" not in sys.modules:
            raise GrammarError(
                "maskwright's arguments need --logits-processors maskwright.vllm:LogitsProcessor"
            )
        if structured_outputs_config is None or self.structured_outputs is None:
            return
        if model_config.is_diffusion:
            raise GrammarError("a diffusion model does not write from left to right, so it takes no grammar")
        constraint = _constraint_of(
            self.structured_outputs, structured_outputs_config, vocabulary_of(model_config)
        )
        if (max_tokens := budget_of(self)) is not None:
            constraint.check_budget(max_tokens)
        # Or vLLM would go on past the grammar's end, with no mask.
        self.ignore_eos = False


def _constraint_of(params: Any, config: Any, vocabulary: Vocabulary) -> Constraint:
    settings = _settings()
    if params.whitespace_pattern is not None:
        raise GrammarError(f"whitespace_pattern cannot be enforced; the server sets {variable('whitespace')}")
    if params.disable_any_whitespace or config.disable_any_whitespace:
        settings = dataclasses.replace(settings, whitespace="compact")
    if params.disable_additional_properties or config.disable_additional_properties:
        settings = dataclasses.replace(settings, extra_keys="closed")
    return compile_constraint(*_source_of(params), vocabulary, settings)


def _source_of(params: Any) -> tuple[Kind, str]:
    if params.json_object:
        return "json", '{"type": "object"}'
    kinds: tuple[Kind, ...] = ("json", "regex", "choice", "grammar", "structural_tag")
    for kind in kinds:
        if (source := getattr(params, kind)) is not None:
            return kind, source if isinstance(source, str) else json.dumps(source)
    raise GrammarError("structured_outputs asks for nothing; leave it out, or set json_object to true")


def _start_manager(original: Callable[..., None], self: Any, vllm_config: Any) -> None:
    original(self, vllm_config)
    if vllm_config.model_config.skip_tokenizer_init:
        return
    require_attributes(self, "executor", "_use_async_grammar_compilation", "_grammar_bitmask")
    # Read now, so that a tokenizer which cannot be read stops the start and not a request.
    vocabulary = vocabulary_of(vllm_config.model_config)
    # Some versions would ask their back end for this.
    rows = vllm_config.scheduler_config.max_num_seqs * (1 + vllm_config.num_speculative_tokens)
    self._grammar_bitmask = torch.full((rows, -(-len(vocabulary) // 32)), -1, dtype=torch.int32)
    _logger.info("maskwright serves structured outputs, with %s", _settings())


def _start_request(_original: Any, self: Any, request: Any) -> None:
    if (structured := request.structured_output_request) is None:
        return
    start = functools.partial(_grammar_of, request, self.vllm_config)
    structured.grammar = self.executor.submit(start) if self._use_async_grammar_compilation else start()


def _grammar_of(request: Any, config: Any) -> "_RequestGrammar":
    params, vocabulary = request.sampling_params, vocabulary_of(config.model_config)
    try:
        followed = Request(
            _constraint_of(params.structured_outputs, config.structured_outputs_config, vocabulary)
        )
    except Exception as error:
        # The Rust front end admits requests unchecked. This one may only end, and then fails.
        followed = Request(Constraint(select([""]), vocabulary, _settings(), has_free_text=False))
        followed.row().error = error
    if (max_tokens := budget_of(params)) is not None:
        room = config.model_config.max_model_len - request.num_prompt_tokens
        followed.limit(min(max_tokens, room), request.output_token_ids)
    return _RequestGrammar(followed)


def _finish_honestly(original: Callable[..., Any], self: Any) -> Any:
    reason = original(self)
    grammar = self.structured_output_request and self.structured_output_request.grammar
    if reason in (None, FinishReason.ABORT) or not isinstance(grammar, _RequestGrammar):
        return reason
    if error := grammar.request.error:
        _logger.error("Request %s does not match its grammar: %s", self.request_id, explain(error))
        return FinishReason.ERROR
    if reason == FinishReason.STOP and grammar.request.steered:
        self.stop_reason = _STEERED
    return reason


def _report_steering(
    original: Callable[..., Any],
    self: Any,
    new_token_ids: list[int],
    pooling_output: Any,
    finish_reason: Any,
    stop_reason: Any,
    *arguments: Any,
    **options: Any,
) -> Any:
    if stop_reason == _STEERED:
        finish_reason, stop_reason = FinishReason.LENGTH, None
    return original(self, new_token_ids, pooling_output, finish_reason, stop_reason, *arguments, **options)


class _RequestGrammar(StructuredOutputGrammar):  # type: ignore[misc]
    """One request's progress. An exception here would stop the engine, so a failed request may only end."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self._masker = Masker(request.constraint.vocabulary, on_error="end")

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        if self.request.extend(tokens) or self.request.finished:
            return True
        self.request.rollback(len(tokens))
        return False

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        return tokens[: self.request.validate(tokens)]

    def rollback(self, num_tokens: int) -> None:
        self.request.rollback(num_tokens)

    def fill_bitmask(self, bitmask: torch.Tensor, batch_index: int) -> None:
        self._masker.fill([self.request.row()], out=bitmask.numpy()[batch_index : batch_index + 1])

    def is_terminated(self) -> bool:
        return self.request.finished

    def reset(self) -> None:
        self.request.rollback(len(self.request))
