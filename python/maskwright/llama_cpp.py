"""Constrained decoding in llama-cpp-python."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

try:
    from llama_cpp import Llama
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"maskwright.llama_cpp needs {error.name}: pip install 'maskwright[llama-cpp]'",
        name=error.name,
    ) from error

from ._errors import Error
from ._grammars.grammar import Grammar
from ._hosts import llama_guard
from ._hosts.masker import Masker
from ._hosts.rows import Rows
from ._native import Matcher
from ._vocabularies.vocabulary import Vocabulary

__all__ = ["LogitsProcessor", "Sampler"]

_LOWEST = float(np.finfo(np.float32).min)


class LogitsProcessor(llama_guard.Hook):
    """Keeps what `llm` writes within a grammar: pass it in `logits_processor=[...]`.

    One processor serves any number of calls. It refuses `logit_bias` and `draft_model`, which work with
    a `Sampler`. `max_tokens` steers to a complete text within that many tokens, EOS included.
    """

    def __init__(self, grammar: Grammar, llm: Llama, *, max_tokens: int | None = None) -> None:
        vocabulary = Vocabulary.from_llama_cpp(llm)
        self._llm = llm
        self._refuse_draft_model()
        self._rows = Rows([grammar], vocabulary, max_tokens)
        self._masker = Masker(vocabulary)
        self._matcher: Matcher | None = None
        self._is_first_step = False
        llama_guard.install(llm, vocabulary)

    def __call__(self, input_ids: NDArray[np.intc], scores: NDArray[np.single]) -> NDArray[np.single]:
        try:
            self._refuse_draft_model()
            (row,) = self._rows.follow(
                np.asarray(input_ids, np.intc)[None], may_rewind=not self._is_first_step
            )
            self._is_first_step = False
            self._matcher = row.matcher if row.is_open else None
            if not (row.is_open or row.matcher.finished):
                raise _overruled(int(input_ids[row.accepted]))
            self._masker.apply([self._matcher], scores[None], _LOWEST)
        except BaseException:
            # Called from a model that has no guard, the error is swallowed. Generation must still end.
            self._masker.force_eos(scores)
            raise
        return scores

    def __iter__(self) -> Any:
        # llama-cpp-python loops over its `logits_processor`, and swallows the error if it is no list.
        return iter([self])

    @property
    def steered(self) -> bool:
        """Whether `max_tokens` narrowed the model's choices in the last call."""
        return self._matcher is not None and self._matcher.steered

    def reset(self) -> None:
        """Forgets the last call. A prompt that extends its tokens would otherwise continue its text."""
        self._rows.reset()

    def _begin(self) -> None:
        self._is_first_step = True

    def _commit(self, token: int) -> None:
        if self._matcher is not None:
            # A fork, since the row will accept the token itself when the next step shows it.
            self._matcher = self._matcher.fork()
            if not self._matcher.accept(token):
                raise _overruled(token)

    def _refuse_draft_model(self) -> None:
        if self._llm.draft_model is not None:
            raise llama_guard.needs_sampler("draft_model", "it would be shown unverified tokens")


class Sampler(llama_guard.HookFactory):
    """Keeps what `llm` writes within a grammar: pass it as `grammar=...`.

    It joins llama.cpp's sampler chain and is told each token that is committed, so it works with
    `logit_bias` and `draft_model`. Every call starts a new text. `max_tokens` steers to a complete text
    within that many tokens, EOS included.
    """

    def __init__(self, grammar: Grammar, llm: Llama, *, max_tokens: int | None = None) -> None:
        vocabulary = Vocabulary.from_llama_cpp(llm)
        self._llm = llm
        self._start = self._latest = Matcher(grammar, vocabulary, max_tokens=max_tokens)
        self._masker = Masker(vocabulary)
        llama_guard.install(llm, vocabulary)

    @property
    def steered(self) -> bool:
        """Whether `max_tokens` narrowed the model's choices in the last call."""
        return self._latest.steered

    def _new_hook(self) -> llama_guard.Hook:
        self._latest = self._start.fork()
        return _SamplerHook(self._llm, self._latest, self._masker)


class _SamplerHook(llama_guard.Hook):
    """One call's text under a `Sampler`."""

    def __init__(self, llm: Llama, matcher: Matcher, masker: Masker) -> None:
        self._llm = llm
        self._matcher = matcher
        self._masker = masker

    def __call__(self, input_ids: NDArray[np.intc], scores: NDArray[np.single]) -> NDArray[np.single]:
        self._masker.apply([None if self._matcher.finished else self._matcher], scores[None], _LOWEST)
        return scores

    def _commit(self, token: int) -> None:
        if not (self._matcher.finished or self._matcher.accept(token)):
            raise _overruled(token)


def _overruled(token: int) -> Error:
    return Error(
        f"token {token} was generated although the grammar forbids it; "
        "no logits processor that comes later may raise a score of -inf"
    )
