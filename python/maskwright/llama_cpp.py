"""Constrained decoding in llama-cpp-python."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._extras import importing

with importing("maskwright.llama_cpp", extra="llama-cpp"):
    from llama_cpp import Llama

from ._errors import Error
from ._grammars.grammar import Grammar
from ._hosts import llama_guard
from ._hosts.masker import Masker, warn_of_bans
from ._hosts.rows import Rows
from ._masks.arrays import apply_over_bans, eos_mask
from ._native import Follower, LlamaSampler, Matcher
from ._vocabularies.vocabulary import Vocabulary

__all__ = ["LogitsProcessor", "Sampler"]


class _Constraint(llama_guard.Hook):
    """What the two routes share. Where it can, either masks as native code in llama.cpp's sampler chain."""

    def __init__(self, llm: Llama, vocabulary: Vocabulary, start: Matcher) -> None:
        self._llm = llm
        self._start = start
        # The last call's text, up to the token that was sampled last.
        self._follower = Follower(start)
        self._link: LlamaSampler | None = None
        self._has_warned = False
        llama_guard.install(llm, vocabulary)

    @property
    def steered(self) -> bool:
        """Whether `max_tokens` narrowed the model's choices in the last call."""
        return self._follower.matcher.steered

    def _commit(self, token: int) -> None:
        if self._link is None:
            self._follower.extend((token,))
        elif self._link.has_lifted_bans and not self._has_warned:
            self._has_warned = True
            warn_of_bans()
        if not self._follower.is_open:
            _check(self._follower)


class LogitsProcessor(_Constraint):
    """Keeps what `llm` writes within a grammar: pass it in `logits_processor=[...]`.

    One processor serves any number of calls. It refuses `logit_bias` and `draft_model`, which work with
    a `Sampler`. `max_tokens` steers to a complete text within that many tokens, EOS included.
    """

    def __init__(self, grammar: Grammar, llm: Llama, *, max_tokens: int | None = None) -> None:
        vocabulary = Vocabulary.from_llama_cpp(llm)
        _refuse_draft_model(llm)
        self._rows = Rows([grammar], vocabulary, max_tokens)
        self._masker = Masker(vocabulary)
        self._only_eos = eos_mask(vocabulary)
        self._is_first_step = False
        self._prompt_length = 0
        # How many of the follower's tokens the host has shown as input. The one sampled last is not yet.
        self._shown = 0
        super().__init__(llm, vocabulary, self._rows.start_of(0, 1))

    def __call__(self, input_ids: NDArray[np.intc], scores: NDArray[np.single]) -> NDArray[np.single]:
        try:
            self._follow(input_ids)
            self._masker.apply([self._follower], scores)
        except BaseException:
            # Called from a model that has no guard, the error is swallowed. Generation must still end.
            apply_over_bans(scores, self._only_eos)
            raise
        return scores

    def __iter__(self) -> Any:
        # llama-cpp-python loops over its `logits_processor`, and swallows the error if it is no list.
        return iter([self])

    def reset(self) -> None:
        """Forgets the last call. A prompt that extends its tokens would otherwise continue its text."""
        self._rows.reset()
        self._is_first_step = True

    def _begin(self, *, is_last: bool) -> LlamaSampler | None:
        self._is_first_step = True
        is_native = is_last and type(self).__call__ is LogitsProcessor.__call__
        self._link = LlamaSampler(self._follower) if is_native else None
        return self._link

    def _prepare(self) -> None:
        if self._link is None:
            return
        length = len(self._follower)
        # A caller may evaluate tokens of their own between two samples.
        if self._is_first_step or self._llm.n_tokens != self._prompt_length + length:
            self._follow(self._llm._input_ids)
            self._link.follower = self._follower
        else:
            self._shown = length

    def _follow(self, input_ids: NDArray[np.intc]) -> None:
        _refuse_draft_model(self._llm)
        self._follower.rollback(len(self._follower) - self._shown)
        (self._follower,) = self._rows.follow(np.asarray(input_ids)[None], may_rewind=not self._is_first_step)
        self._is_first_step = False
        self._shown = len(self._follower)
        self._prompt_length = len(input_ids) - self._shown
        _check(self._follower)


class Sampler(_Constraint):
    """Keeps what `llm` writes within a grammar: pass it as `grammar=...`.

    It joins llama.cpp's sampler chain as native code, and is told each token that is committed, so it
    works with `logit_bias` and `draft_model`. Every call starts a new text. `max_tokens` steers to a complete
    text within that many tokens, EOS included.
    """

    def __init__(self, grammar: Grammar, llm: Llama, *, max_tokens: int | None = None) -> None:
        vocabulary = Vocabulary.from_llama_cpp(llm)
        super().__init__(llm, vocabulary, Matcher(grammar, vocabulary, max_tokens=max_tokens))

    def _begin(self, *, is_last: bool) -> LlamaSampler:
        self._follower = Follower(self._start)
        self._link = LlamaSampler(self._follower)
        return self._link

    def _prepare(self) -> None:
        """Its link hears of every token."""


def _refuse_draft_model(llm: Llama) -> None:
    if llm.draft_model is not None:
        raise llama_guard.needs_sampler("draft_model", "it would be shown unverified tokens")


def _check(follower: Follower) -> None:
    """Raises unless the grammar has accepted every token up to EOS."""
    if follower.is_open:
        return
    if follower.error:
        raise follower.error
    if not follower.matcher.finished:
        raise _overruled(follower.tokens[follower.accepted])


def _overruled(token: int) -> Error:
    return Error(
        f"token {token} was generated although the grammar forbids it; "
        "no logits processor that comes later may raise a score of -inf"
    )
