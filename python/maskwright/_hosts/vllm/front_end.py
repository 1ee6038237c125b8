"""What both routes need where vLLM admits requests."""

import contextlib
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from vllm.exceptions import VLLMValidationError
from vllm.tokenizers import cached_tokenizer_from_config

from ..._errors import Error, VocabularyError
from ..._vocabularies.vocabulary import Vocabulary
from ..private_names import require, wrap
from ..servers import read_vocabulary
from ..settings import explain
from .arguments import has_grammar

OUTPUT_STATE = "vllm.v1.engine.output_processor:RequestState"
_REQUESTS = (
    "vllm.entrypoints.openai.chat_completion.protocol:ChatCompletionRequest",
    "vllm.entrypoints.openai.completion.protocol:CompletionRequest",
)

_vocabularies: weakref.WeakKeyDictionary[Any, Vocabulary] = weakref.WeakKeyDictionary()


def vocabulary_of(model_config: Any) -> Vocabulary:
    tokenizer = cached_tokenizer_from_config(model_config)
    if tokenizer is None:
        raise VocabularyError("maskwright needs the tokenizer, so it cannot run with --skip-tokenizer-init")
    if tokenizer not in _vocabularies:
        eos = model_config.try_get_generation_config().get("eos_token_id")
        inner = getattr(tokenizer, "transformers_tokenizer", tokenizer)
        _vocabularies[tokenizer] = read_vocabulary(inner, model_config.get_vocab_size(), eos)
    return _vocabularies[tokenizer]


def budget_of(params: Any) -> int | None:
    """The prefill half of a disaggregated request is sent with room for one token, which is no budget."""
    transfer = (params.extra_args or {}).get("kv_transfer_params")
    return None if isinstance(transfer, dict) and transfer.get("do_remote_decode") else params.max_tokens


@contextlib.contextmanager
def refusing() -> Iterator[None]:
    """Turns a fault of the request into status 400."""
    try:
        yield
    except (Error, UnicodeError) as error:
        raise VLLMValidationError(explain(error)) from None


def refuse_beam_search(*, with_structured_outputs: bool) -> None:
    """The server's beam search makes requests of its own, without the client's grammar."""
    for request in _REQUESTS:
        wrap(f"{request}.to_beam_search_params", _refuse_arguments)
        if with_structured_outputs:
            require(f"{request}.extract_structured_outputs")
            wrap(f"{request}.to_beam_search_params", _refuse_structured_outputs)


def _refuse_arguments(original: Callable[..., Any], self: Any, *arguments: Any, **options: Any) -> Any:
    if has_grammar(self.vllm_xargs):
        raise _dropped()
    return original(self, *arguments, **options)


def _refuse_structured_outputs(
    original: Callable[..., Any], self: Any, *arguments: Any, **options: Any
) -> Any:
    if self.extract_structured_outputs() is not None:
        raise _dropped()
    return original(self, *arguments, **options)


def _dropped() -> Exception:
    refusal: Exception = VLLMValidationError("use_beam_search would drop this request's grammar")
    return refusal
