"""The grammar back end, and each request's grammar object."""

import dataclasses
import logging
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from sglang.srt.constrained.base_grammar_backend import (
    BaseGrammarBackend,
    BaseGrammarObject,
    GrammarStats,
    InvalidGrammarObject,
)
from sglang.srt.constrained.torch_ops.token_filter_torch_ops import set_token_filter_torch
from sglang.srt.runtime_context import get_serving

from ..._errors import Error
from ..._masks.arrays import apply_over_bans
from ..._vocabularies.vocabulary import Vocabulary
from ..masker import Masker
from ..requests import Request, compile_constraint
from ..servers import Kind, read_vocabulary
from ..settings import Settings, explain, variable

_ANY_JSON = "$$ANY$$"

_logger = logging.getLogger("sglang.maskwright")


def create(tokenizer: Any, width: int, eos: Iterable[int] | None) -> Any:
    serving, settings = get_serving(), Settings.from_environment()
    for option in ("constrained_json_whitespace_pattern", "constrained_json_max_whitespace_cnt"):
        if getattr(serving, option, None) is not None:
            raise ValueError(
                f"--grammar-backend maskwright cannot enforce --{option.replace('_', '-')}; "
                f"set {variable('whitespace')} in its place"
            )
    if serving.constrained_json_disable_any_whitespace:
        settings = dataclasses.replace(settings, whitespace="spaced")
    backend = Backend(read_vocabulary(tokenizer, width, eos), settings)
    _logger.info("maskwright serves structured outputs, with %s", settings)
    if not serving.reasoning_parser:
        return backend

    # SGLang wraps only its own back ends for reasoning models.
    from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    parser = ReasoningParser(model_type=serving.reasoning_parser, stream_reasoning=False, tokenizer=tokenizer)
    if not parser.detector.get_think_end_token_ids(tokenizer):
        return backend
    return ReasonerGrammarBackend(backend, parser, tokenizer, serving.enable_strict_thinking)


class _MaskHandling:
    """SGLang asks either a request's grammar or the back end for these."""

    @staticmethod
    def allocate_vocab_mask(vocab_size: int, batch_size: int, device: Any) -> torch.Tensor:
        # `device` does not tell whether to pin: it is "cpu" for drafts, whose masks go to the GPU too.
        shape, is_pinned = (batch_size, -(-vocab_size // 32)), torch.cuda.is_available()
        return torch.full(shape, -1, dtype=torch.int32, device="cpu", pin_memory=is_pinned)

    @staticmethod
    def reset_vocab_mask(vocab_mask: torch.Tensor) -> None:
        vocab_mask.fill_(-1)

    @staticmethod
    def move_vocab_mask(vocab_mask: torch.Tensor, device: Any) -> torch.Tensor:
        return vocab_mask.to(device, non_blocking=True)

    @staticmethod
    def apply_vocab_mask(logits: torch.Tensor, vocab_mask: torch.Tensor) -> None:
        # `min_tokens` bans EOS where the grammar allows nothing else, and an empty row stops the sampler.
        apply_over_bans(logits, vocab_mask)


class Backend(_MaskHandling, BaseGrammarBackend):  # type: ignore[misc]
    """Compiles requests' grammars. SGLang calls it on its own threads, and caches the results."""

    is_support_token_filter = True
    set_token_filter = staticmethod(set_token_filter_torch)

    def __init__(self, vocabulary: Vocabulary, settings: Settings) -> None:
        super().__init__()
        self._vocabulary = vocabulary
        self._settings = settings
        self._masker = Masker(vocabulary, on_error="end")

    def dispatch_json(self, key_string: str) -> Any:
        return self._start("json", "{}" if key_string == _ANY_JSON else key_string)

    def dispatch_regex(self, key_string: str) -> Any:
        return self._start("regex", key_string)

    def dispatch_ebnf(self, key_string: str) -> Any:
        return self._start("grammar", key_string)

    def dispatch_structural_tag(self, key_string: str) -> Any:
        return self._start("structural_tag", key_string)

    def dispatch_fallback(self, key_type: str, key_string: str) -> Any:
        return InvalidGrammarObject(f"maskwright cannot enforce {key_type}")

    def _init_value_dispatch(self, key: tuple[str, str], require_reasoning: bool) -> Any:
        grammar = super()._init_value_dispatch(key, require_reasoning)
        # Such a grammar is one that SGLang has made of a whole turn, as it makes a structural tag.
        if key[0] == "full_assistant_ebnf" and isinstance(grammar, RequestGrammar):
            grammar.request = Request(dataclasses.replace(grammar.request.constraint, has_free_text=True))
        return grammar

    def _start(self, kind: Kind, source: str) -> Any:
        try:
            request = Request(compile_constraint(kind, source, self._vocabulary, self._settings))
        except Error as error:
            return InvalidGrammarObject(explain(error))
        stats = GrammarStats(dispatch_type="ebnf" if kind == "grammar" else kind)
        return RequestGrammar(request, self._masker, stats)


class RequestGrammar(_MaskHandling, BaseGrammarObject):  # type: ignore[misc]
    """One request's progress through its grammar.

    Nothing catches an error in a mask or in a draft, so no method raises. A request that has failed may only
    end, and `scheduler` then aborts it.
    """

    def __init__(self, request: Request, masker: Masker, stats: Any) -> None:
        super().__init__()
        self.request = request
        self.grammar_stats = stats
        self.current_token: int | None = None
        self._masker = masker

    def copy(self) -> "RequestGrammar":
        stats = dataclasses.replace(self.grammar_stats, is_cache_hit=True, tree_traversal_time=[])
        copy = RequestGrammar(self.request.fork(), self._masker, stats)
        copy.current_token = self.current_token
        return copy

    def accept_token(self, token: int) -> None:
        self.request.extend((token,))
        self.current_token = token

    def try_accept_tokens(self, tokens: Sequence[int]) -> bool:
        if self.request.validate(tokens) < len(tokens):
            return False
        for token in tokens:
            self.accept_token(token)
        return True

    def rollback(self, k: int) -> None:
        self.request.rollback(k)

    def is_terminated(self) -> bool:
        return self.request.finished

    def try_jump_forward(self, tokenizer: Any) -> None:
        return None

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        self._masker.fill([self.request.row()], out=vocab_mask.numpy()[idx : idx + 1])

    @staticmethod
    def fill_vocab_mask_batched(entries: Sequence[Any], vocab_mask: torch.Tensor) -> None:
        # Grammars that the reasoning wrapper holds are not ours to fill.
        BaseGrammarObject.fill_vocab_mask_batched(
            [entry for entry in entries if not isinstance(entry.grammar, RequestGrammar)], vocab_mask
        )
        ours = {entry.row: entry.grammar for entry in entries if isinstance(entry.grammar, RequestGrammar)}
        if not ours:
            return
        places, rows = list(ours), [grammar.request.row() for grammar in ours.values()]
        masker = ours[places[0]]._masker
        if places == list(range(len(places))):
            masker.fill(rows, out=vocab_mask.numpy())
        else:
            vocab_mask.numpy()[places] = masker.fill(rows)
