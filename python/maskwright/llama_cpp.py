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
        self._only_eos = eos_mask(vocabulary)
        self._follower: Follower | None = None
        self._token = -1
        self._is_first_step = False
        llama_guard.install(llm, vocabulary)

    def __call__(self, input_ids: NDArray[np.intc], scores: NDArray[np.single]) -> NDArray[np.single]:
        try:
            self._refuse_draft_model()
            rows = self._rows.follow(np.asarray(input_ids, np.intc)[None], may_rewind=not self._is_first_step)
            self._is_first_step = False
            self._follower = rows[0]
            _check(self._follower)
            self._masker.apply(rows, scores)
        except BaseException:
            # Called from a model that has no guard, the error is swallowed. Generation must still end.
            apply_over_bans(scores, self._only_eos)
            raise
        return scores

    def __iter__(self) -> Any:
        # llama-cpp-python loops over its `logits_processor`, and swallows the error if it is no list.
        return iter([self])

    @property
    def steered(self) -> bool:
        """Whether `max_tokens` narrowed the model's choices in the last call."""
        if self._follower is None:
            return False
        ended = self._follower.fork()
        ended.extend((self._token,))
        return ended.matcher.steered

    def reset(self) -> None:
        """Forgets the last call. A prompt that extends its tokens would otherwise continue its text."""
        self._rows.reset()

    def _begin(self) -> None:
        self._is_first_step = True

    def _commit(self, token: int) -> None:
        # The row will take the token itself when the next step shows it.
        self._token = token
        if self._follower and self._follower.is_open and not self._follower.matcher.validate((token,)):
            raise _overruled(token)

    def _refuse_draft_model(self) -> None:
        if self._llm.draft_model is not None:
            raise llama_guard.needs_sampler("draft_model", "it would be shown unverified tokens")


class Sampler(llama_guard.Hook):
    """Keeps what `llm` writes within a grammar: pass it as `grammar=...`.

    It joins llama.cpp's sampler chain as native code, and is told each token that is committed, so it
    works with `logit_bias` and `draft_model`. Every call starts a new text. `max_tokens` steers to a complete
    text within that many tokens, EOS included.
    """

    def __init__(self, grammar: Grammar, llm: Llama, *, max_tokens: int | None = None) -> None:
        vocabulary = Vocabulary.from_llama_cpp(llm)
        self._llm = llm
        self._start = Matcher(grammar, vocabulary, max_tokens=max_tokens)
        self._latest = Follower(self._start)
        self._link = LlamaSampler(self._latest)
        self._has_warned = False
        llama_guard.install(llm, vocabulary)

    @property
    def steered(self) -> bool:
        """Whether `max_tokens` narrowed the model's choices in the last call."""
        return self._latest.matcher.steered

    def _begin(self) -> LlamaSampler:
        self._latest = Follower(self._start)
        self._link = LlamaSampler(self._latest)
        return self._link

    def _commit(self, token: int) -> None:
        _check(self._latest)
        if self._link.has_lifted_bans and not self._has_warned:
            self._has_warned = True
            warn_of_bans()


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
