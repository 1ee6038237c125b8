"""Closes the gaps through which llama-cpp-python loses a constraint without a word.

It swallows every exception in a logits processor, drops all processors when `logit_bias` is given, replaces
`grammar` when a chat asks for JSON, and leaves tokens of more than 32 bytes out of the text. None of that can
be mended from inside a processor, so `install` wraps parts of the one `Llama` that a constraint is made for.
"""

import abc
import contextvars
import ctypes
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import llama_cpp
import numpy as np
from llama_cpp.llama_tokenizer import LlamaTokenizer
from numpy.typing import NDArray

from .._errors import Error, VocabularyError
from .._native import LlamaSampler
from .._vocabularies.vocabulary import Vocabulary
from .private_names import require, require_attributes

_DETOKENIZER_BUFFER = 32

# The `Sampler` of the chat call in progress, and the option that is likeliest to displace it.
_chat: contextvars.ContextVar[tuple["Hook | None", str]] = contextvars.ContextVar("chat", default=(None, ""))


class Hook(abc.ABC):
    """A constraint that hears from the sampler chain of the `Llama` that it was made for."""

    _llm: Any

    @abc.abstractmethod
    def _begin(self, *, is_last: bool) -> LlamaSampler | None:
        """Hears that a call has started. The last constraint may return a link, to run in its place."""

    @abc.abstractmethod
    def _prepare(self) -> None:
        """Hears that a token is about to be sampled."""

    @abc.abstractmethod
    def _commit(self, token: int) -> None:
        """Hears which token was sampled, before the caller does."""


def install(llm: Any, vocabulary: Vocabulary) -> None:
    if "_init_sampler" in vars(llm):
        return
    require_attributes(llm, "_init_sampler", "_create_completion", "_input_ids", "tokenizer_")
    for name in ("llama_sampler_init", "llama_sampler_chain_add", "llama_sampler_i", "llama_token_data"):
        require(f"llama_cpp:{name}")
    require("llama_cpp._internals:LlamaSampler.add_custom")
    llm._init_sampler = functools.partial(_GuardedChain, llm)
    llm._create_completion = functools.partial(_create_completion, llm)
    llm.create_chat_completion = _keeping_the_sampler(llm.create_chat_completion)
    if type(llm.tokenizer_) is LlamaTokenizer:
        llm.tokenizer_ = _WholePieceTokenizer(llm, vocabulary)


def needs_sampler(option: str, reason: str) -> Error:
    return Error(
        f"a LogitsProcessor cannot be used with {option}, since {reason}; "
        "pass grammar=maskwright.llama_cpp.Sampler(grammar, llm) in its place"
    )


def _create_completion(llm: Any, *arguments: Any, **options: Any) -> Any:
    if options.get("logit_bias") is not None and _hooks(options.get("logits_processor") or ()):
        raise needs_sampler("logit_bias", "llama-cpp-python would drop both")
    sampler, option = _chat.get()
    if sampler is not None and sampler._llm is llm and options.get("grammar") is not sampler:
        raise Error(f"llama-cpp-python would replace the Sampler with its grammar for {option}")
    return type(llm)._create_completion(llm, *arguments, **options)


def _keeping_the_sampler(create_chat_completion: Callable[..., Any]) -> Callable[..., Any]:
    """Each chat format has its own reasons to drop `grammar`, so its completions are watched."""

    @functools.wraps(create_chat_completion)
    def watched(*arguments: Any, **options: Any) -> Any:
        if not isinstance(sampler := options.get("grammar"), Hook):
            return create_chat_completion(*arguments, **options)
        causes = ("response_format", "tool_choice", "function_call", "tools", "functions")
        context = contextvars.copy_context()
        context.run(_chat.set, (sampler, next(filter(options.get, causes), "this chat format")))
        reply = context.run(create_chat_completion, *arguments, **options)
        return _stream_in(context, reply) if isinstance(reply, Iterator) else reply

    return watched


def _stream_in(context: contextvars.Context, chunks: Iterator[Any]) -> Iterator[Any]:
    while (chunk := context.run(next, chunks, None)) is not None:
        yield chunk


def _hooks(constraints: Iterable[Any]) -> list[Hook]:
    return [constraint for constraint in constraints if isinstance(constraint, Hook)]


class _GuardedChain:
    """One call's sampler chain. What goes wrong inside it is raised once the C code has returned."""

    def __init__(
        self, llm: Any, *, logits_processor: Any = None, grammar: Any = None, **options: Any
    ) -> None:
        processors = list(logits_processor or ())
        self._hooks = _hooks([*processors, grammar])
        if any(hook._llm is not llm for hook in self._hooks):
            raise VocabularyError("this constraint was made for another Llama object")
        # A link drops candidates, so no other constraint or processor can follow it.
        last = grammar if isinstance(grammar, Hook) else processors[-1] if processors else None
        links = [hook._begin(is_last=hook is last) for hook in self._hooks]
        # The chain holds only its address, so it is kept here.
        self._link = links[-1] if links else None
        if self._link and last is not grammar:
            processors.pop()
        self._runner = _ProcessorRunner(llm, processors)

        rest = type(llm)._init_sampler(llm, grammar=None if isinstance(grammar, Hook) else grammar, **options)
        self._chain = type(rest)()
        if processors:
            self._chain.add_custom(self._runner.run)
        if self._link:
            table = ctypes.cast(self._link.table, ctypes.POINTER(llama_cpp.llama_sampler_i))
            self._add(llama_cpp.llama_sampler_init(table, id(self._link)))
        self._add(rest.sampler)
        rest.sampler = None

    def sample(self, *arguments: Any, **options: Any) -> int:
        self._runner.error = None
        for hook in self._hooks:
            hook._prepare()
        token: int = self._chain.sample(*arguments, **options)
        if self._runner.error is not None:
            raise self._runner.error
        for hook in self._hooks:
            hook._commit(token)
        return token

    def __getattr__(self, name: str) -> Any:
        return getattr(self._chain, name)

    def _add(self, sampler: Any) -> None:
        """The chain takes it over, and frees it."""
        llama_cpp.llama_sampler_chain_add(self._chain.sampler, sampler)


class _ProcessorRunner:
    """Runs logits processors on llama.cpp's candidates, and keeps the error that C cannot pass on."""

    def __init__(self, llm: Any, processors: list[Any]) -> None:
        self.error: BaseException | None = None
        self._llm = llm
        self._processors = processors

    def run(self, pointer: Any) -> None:
        try:
            candidates = pointer.contents
            scores = _logits_view(ctypes.addressof(candidates.data.contents), candidates.size)
            for processor in self._processors:
                result = processor(self._llm._input_ids, scores)
                if result is not scores:
                    scores[:] = result
        except BaseException as error:
            self.error = error


# llama.cpp keeps its candidates in one place for a whole call, and making the view costs more than a mask.
@functools.lru_cache(maxsize=8)
def _logits_view(address: int, count: int) -> NDArray[np.single]:
    return np.ctypeslib.as_array((llama_cpp.llama_token_data * count).from_address(address))["logit"]


class _WholePieceTokenizer(LlamaTokenizer):
    """The stock tokenizer, except that it decodes long tokens too."""

    def __init__(self, llm: Any, vocabulary: Vocabulary) -> None:
        super().__init__(llm)
        pieces = ((token, vocabulary[token] or b"") for token in range(len(vocabulary)))
        self._long_pieces = {token: piece for token, piece in pieces if len(piece) > _DETOKENIZER_BUFFER}

    def detokenize(
        self, tokens: list[int], prev_tokens: list[int] | None = None, special: bool = False
    ) -> bytes:
        stock = super().detokenize
        if self._long_pieces.keys().isdisjoint(tokens):
            return stock(tokens, prev_tokens, special)
        return b"".join(self._long_pieces.get(token) or stock([token], None, special) for token in tokens)
