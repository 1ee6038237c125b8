"""Hooks on SGLang's scheduler, which tells a back end neither a request's length nor how it ends."""

import logging
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from ..._errors import Error
from ..private_names import require, wrap
from ..requests import Request
from ..settings import explain
from .backend import RequestGrammar

_MANAGER = "sglang.srt.constrained.grammar_manager:GrammarManager"
_REQUEST = "sglang.srt.managers.schedule_batch:Req"

_ABORT, _LENGTH, _MATCHED_TOKEN = (
    require(f"sglang.srt.managers.schedule_batch:{name}", f"sglang.srt.managers.req_types:{name}")
    for name in ("FINISH_ABORT", "FINISH_LENGTH", "FINISH_MATCHED_TOKEN")
)

_logger = logging.getLogger("sglang.maskwright")


def install() -> None:
    require(f"{_REQUEST}.set_finish_with_abort")
    wrap(f"{_MANAGER}.process_req_with_grammar", _admit_cached)
    wrap(f"{_MANAGER}.get_ready_grammar_requests", _admit_compiled)
    wrap(f"{_REQUEST}.update_finish_state", _finish_honestly)


def _admit_cached(original: Callable[..., bool], self: Any, req: Any) -> bool:
    is_compiling = original(self, req)
    _set_budget(req)
    return is_compiling


def _admit_compiled(original: Callable[..., list[Any]], self: Any) -> list[Any]:
    ready = original(self)
    for req in ready:
        _set_budget(req)
    return ready


def _set_budget(req: Any) -> None:
    if (request := _request_of(req)) is None:
        return
    max_tokens = req.sampling_params.max_new_tokens
    try:
        # A request for no tokens only scores its prompt.
        if max_tokens:
            request.constraint.check_budget(max_tokens)
            request.limit(max_tokens, req.output_ids)
    except Error as error:
        req.set_finish_with_abort(explain(error))


def _finish_honestly(original: Callable[..., None], self: Any, *arguments: Any, **options: Any) -> None:
    was_finished = self.finished()
    original(self, *arguments, **options)
    if was_finished or not self.finished() or isinstance(self.finished_reason, _ABORT):
        return
    if (request := _request_of(self)) is None:
        return
    if failure := request.failure:
        message = f"The answer does not match its grammar: {explain(failure)}"
        _logger.error("%s, rid=%s", message, self.rid)
        self.finished_reason = _ABORT(message, HTTPStatus.INTERNAL_SERVER_ERROR, "InternalServerError")
    elif isinstance(self.finished_reason, _MATCHED_TOKEN) and request.steered:
        # Only a matched token is trimmed from the text, so EOS must leave the output here.
        self.finished_len = (self.finished_len or len(self.output_ids)) - 1
        self.finished_reason = _LENGTH(length=self.sampling_params.max_new_tokens)


def _request_of(req: Any) -> Request | None:
    # The reasoning wrapper holds ours as its `grammar`.
    grammar = getattr(req.grammar, "grammar", req.grammar)
    return grammar.request if isinstance(grammar, RequestGrammar) else None
