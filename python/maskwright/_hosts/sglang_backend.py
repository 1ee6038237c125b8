"""SGLang's `--grammar-backend maskwright`. SGLang loads this module through a plugin entry point."""

import codecs
import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import torch
from sglang.srt.constrained.base_grammar_backend import (
    BaseGrammarBackend,
    BaseGrammarObject,
    GrammarStats,
    InvalidGrammarObject,
    register_grammar_backend,
)
from sglang.srt.constrained.torch_ops.token_filter_torch_ops import set_token_filter_torch
from sglang.srt.runtime_context import get_serving
from sglang.srt.server_args import add_grammar_backend_choices

from .._errors import Error
from .._grammars.grammar import Grammar
from .._masks.arrays import apply_mask, eos_mask, new_mask
from .._native import Matcher, fill_masks
from .._vocabularies.vocabulary import Vocabulary
from .servers import read_vocabulary

_ANY_JSON = "$$ANY$$"
_GBNF_RULE = re.compile(r"^[ \t]*[\w-]+\s*::=", re.MULTILINE)


def register() -> None:
    """Adds the back end to SGLang's choices. A server that chooses another is not touched."""
    add_grammar_backend_choices(["maskwright"])
    register_grammar_backend("maskwright", _create_backend)


def _create_backend(_server_args: Any, tokenizer: Any, width: int, eos: Iterable[int] | None) -> Any:
    serving = get_serving()
    for option in ("constrained_json_whitespace_pattern", "constrained_json_max_whitespace_cnt"):
        if getattr(serving, option, None) is not None:
            raise ValueError(
                f"--grammar-backend maskwright cannot enforce --{option.replace('_', '-')}. It bounds "
                "whitespace by itself, and --constrained-json-disable-any-whitespace fixes it"
            )
    vocabulary = read_vocabulary(tokenizer, width, eos)
    backend = Backend(vocabulary, "spaced" if serving.constrained_json_disable_any_whitespace else "flexible")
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
        apply_mask(logits, vocab_mask)


class Backend(_MaskHandling, BaseGrammarBackend):  # type: ignore[misc]
    """Compiles requests' grammars. SGLang calls it on its own threads, and caches the results."""

    is_support_token_filter = True
    set_token_filter = staticmethod(set_token_filter_torch)

    def __init__(self, vocabulary: Vocabulary, whitespace: Literal["flexible", "spaced"]) -> None:
        super().__init__()
        self._vocabulary = vocabulary
        self._whitespace = whitespace

    def dispatch_json(self, key_string: str) -> Any:
        schema = "{}" if key_string == _ANY_JSON else key_string
        return self._start("json", lambda: Grammar.json_schema(schema, whitespace=self._whitespace))

    def dispatch_regex(self, key_string: str) -> Any:
        return self._start("regex", lambda: Grammar.regex(key_string))

    def dispatch_ebnf(self, key_string: str) -> Any:
        # SGLang's own back ends take Lark in this field too.
        read = Grammar.gbnf if _GBNF_RULE.search(key_string) else Grammar.lark
        return self._start("ebnf", lambda: read(key_string))

    def dispatch_structural_tag(self, key_string: str) -> Any:
        return self.dispatch_fallback("structural_tag", key_string)

    def dispatch_fallback(self, key_type: str, key_string: str) -> Any:
        return InvalidGrammarObject(f"maskwright cannot enforce {key_type}; use json_schema, regex or ebnf")

    def _start(self, kind: str, compile_grammar: Callable[[], Grammar]) -> Any:
        try:
            matcher = Matcher(compile_grammar(), self._vocabulary)
        except Error as error:
            return InvalidGrammarObject(str(error))
        return RequestGrammar(matcher, self._vocabulary, GrammarStats(dispatch_type=kind))


class RequestGrammar(_MaskHandling, BaseGrammarObject):  # type: ignore[misc]
    """One request's progress through its grammar."""

    def __init__(self, matcher: Matcher, vocabulary: Vocabulary, stats: Any) -> None:
        super().__init__()
        self.grammar_stats = stats
        self.current_token: int | None = None
        self._matcher = matcher
        self._vocabulary = vocabulary
        # An error in filling a mask would stop the scheduler. One in accepting a token aborts one request,
        # so it is kept until then.
        self._failure: Exception | None = None

    def copy(self) -> "RequestGrammar":
        stats = dataclasses.replace(self.grammar_stats, is_cache_hit=True, tree_traversal_time=[])
        copy = RequestGrammar(self._matcher.fork(), self._vocabulary, stats)
        copy.current_token, copy._failure = self.current_token, self._failure
        return copy

    def accept_token(self, token: int) -> None:
        if self._failure:
            raise self._failure
        if not self._matcher.accept(token) and not self._matcher.finished:
            raise ValueError(f"the grammar does not allow token {token} here")
        self.current_token = token

    def try_accept_tokens(self, tokens: Sequence[int]) -> bool:
        return self._replace_last(0, tokens)

    def rollback(self, k: int) -> None:
        self._matcher.rollback(k)
        if k:
            self._failure = None

    def is_terminated(self) -> bool:
        return self._matcher.finished

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        mask = vocab_mask.numpy()
        try:
            self._matcher.fill_mask(mask, idx)
        except Error as error:
            self._fail(error, mask[idx])

    @staticmethod
    def fill_vocab_mask_batched(entries: Sequence[Any], vocab_mask: torch.Tensor) -> None:
        # Grammars that the reasoning wrapper holds are not ours to fill.
        BaseGrammarObject.fill_vocab_mask_batched(
            [entry for entry in entries if not isinstance(entry.grammar, RequestGrammar)], vocab_mask
        )
        ours = {entry.row: entry.grammar for entry in entries if isinstance(entry.grammar, RequestGrammar)}
        if not ours:
            return
        rows, grammars = list(ours), list(ours.values())
        is_in_order = rows == list(range(len(rows)))
        mask = vocab_mask.numpy() if is_in_order else new_mask(len(rows), grammars[0]._vocabulary)
        try:
            fill_masks([grammar._matcher for grammar in grammars], mask)
        except Error as error:
            for index, result in enumerate(error.results):
                if isinstance(result, Exception):
                    grammars[index]._fail(result, mask[index])
        if not is_in_order:
            vocab_mask.numpy()[rows] = mask

    def try_jump_forward(self, tokenizer: Any) -> tuple[list[int], str] | None:
        """The text that must come next, up to a control token or a split character."""
        try:
            spellings = map(self._vocabulary.__getitem__, self._matcher.forced_tokens())
            forced = b"".join(filter(None, itertools.takewhile(bool, spellings)))
            text = codecs.getincrementaldecoder("utf-8")().decode(forced)
        except (Error, UnicodeDecodeError):
            return None
        return ([], text) if text else None

    def jump_forward_str_state(self, helper: tuple[list[int], str]) -> tuple[str, int]:
        return helper[1], -1

    def jump_and_retokenize(
        self, old_output_ids: list[int], new_output_ids: list[int], next_state: int
    ) -> None:
        pairs = zip(old_output_ids, new_output_ids, strict=False)
        kept = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
        if not self._replace_last(len(old_output_ids) - kept, new_output_ids[kept:]):
            raise ValueError(f"the grammar does not allow the retokenized output {new_output_ids[kept:]}")

    def _replace_last(self, count: int, tokens: Sequence[int]) -> bool:
        """Accepts all of `tokens` in place of the last `count`, or changes nothing."""
        ahead = self._matcher.fork()
        ahead.rollback(count)
        try:
            if not all(map(ahead.accept, tokens)):
                return False
        except Error:
            return False
        self._matcher = ahead
        if tokens:
            self.current_token = tokens[-1]
        return True

    def _fail(self, error: Exception, row: Any) -> None:
        self._failure = error
        row[:] = eos_mask(self._vocabulary)[0]
