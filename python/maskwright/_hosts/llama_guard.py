"""Closes the gaps through which llama-cpp-python loses a constraint without a word.

It swallows every exception in a logits processor, drops all processors when `logit_bias` is given, replaces
`grammar` when a chat asks for JSON, and leaves tokens of more than 32 bytes out of the text. None of that can
be mended from inside a processor, so `install` wraps parts of the one `Llama` that a constraint is made for.
"""

import abc
import ctypes
import functools
from collections.abc import Callable, Iterable
from typing import Any

import llama_cpp
import numpy as np
from llama_cpp.llama_tokenizer import LlamaTokenizer
from numpy.typing import NDArray

from .._errors import Error, VocabularyError
from .._vocabularies.vocabulary import Vocabulary

_DETOKENIZER_BUFFER = 32


class Hook(abc.ABC):
    """A logits processor that also hears from the sampler chain."""

    _llm: Any

    @abc.abstractmethod
    def __call__(self, input_ids: NDArray[np.intc], scores: NDArray[np.single]) -> NDArray[np.single]: ...

    @abc.abstractmethod
    def _commit(self, token: int) -> None:
        """Hears which token was sampled, before the caller does."""

    def _begin(self) -> None:  # noqa: B027
        """Hears that a call has started."""


class HookFactory(abc.ABC):
    """What can be passed as `grammar=`."""

    @abc.abstractmethod
    def _new_hook(self) -> Hook: ...


def install(llm: Any, vocabulary: Vocabulary) -> None:
    if "_init_sampler" in vars(llm):
        return
    llm._init_sampler = functools.partial(_GuardedChain, llm)
    llm._create_completion = functools.partial(_create_completion, llm)
    llm.create_chat_completion = _keeping_the_grammar(llm.create_chat_completion)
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
    return type(llm)._create_completion(llm, *arguments, **options)


def _keeping_the_grammar(create_chat_completion: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(create_chat_completion)
    def checked(*arguments: Any, **options: Any) -> Any:
        if isinstance(options.get("grammar"), HookFactory):
            for name in ("response_format", "tool_choice", "function_call"):
                if isinstance(options.get(name), dict) and options[name].get("type") != "text":
                    raise Error(f"llama-cpp-python would replace the Sampler with its grammar for {name}")
        return create_chat_completion(*arguments, **options)

    return checked


def _hooks(processors: Iterable[Any]) -> list[Hook]:
    return [processor for processor in processors if isinstance(processor, Hook)]


class _GuardedChain:
    """One call's sampler chain. What goes wrong inside it is raised once the C code has returned."""

    def __init__(
        self, llm: Any, *, logits_processor: Any = None, grammar: Any = None, **options: Any
    ) -> None:
        processors = list(logits_processor or ())
        if isinstance(grammar, HookFactory):
            processors.append(grammar._new_hook())
            grammar = None
        self._hooks = _hooks(processors)
        for hook in self._hooks:
            if hook._llm is not llm:
                raise VocabularyError("this constraint was made for another Llama object")
            hook._begin()

        self._runner = _ProcessorRunner(llm, processors)
        self._chain = type(llm)._init_sampler(llm, grammar=grammar, **options)
        if processors:
            self._chain = _put_first(self._runner.run, self._chain)

    def sample(self, *arguments: Any, **options: Any) -> int:
        self._runner.error = None
        token: int = self._chain.sample(*arguments, **options)
        if self._runner.error is not None:
            raise self._runner.error
        for hook in self._hooks:
            hook._commit(token)
        return token

    def __getattr__(self, name: str) -> Any:
        return getattr(self._chain, name)


def _put_first(apply: Callable[[Any], None], rest: Any) -> Any:
    """A chain of a native sampler that calls `apply`, and then of the chain `rest`, which it takes over."""
    chain: Any = type(rest)()
    chain.add_custom(apply)
    llama_cpp.llama_sampler_chain_add(chain.sampler, rest.sampler)
    rest.sampler = None
    return chain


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
