"""The decoding loop, for a model whose logits are at hand."""

import functools
import threading
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .._chat.tokenizer import Tokenizer
from .._errors import BudgetError, PromptError, reworded
from .._grammars.grammar import as_grammar
from .._masks.arrays import allowed_by
from .._native import Matcher
from .backends import Backend, shared_length
from .draft import Draft, Task
from .options import Logits, Options, Sampler, softmax
from .prompt import Prompt
from .trace import Step


class LocalWriter:
    def __init__(self, backend: Backend, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self._backend = backend
        self._lock = threading.Lock()

    def write(self, prompt: Prompt, task: Task, options: Options) -> Iterator[Draft]:
        context = prompt.tokens()
        room = self._room(context)
        budget = room if task.max_tokens is None else min(task.max_tokens, room)
        try:
            draft = Draft(task.grammar, self.tokenizer.vocabulary, budget)
        except BudgetError as error:
            if budget == task.max_tokens:
                raise
            raise reworded(error, f"{error} (the model's context has room for {room} more tokens)") from None
        loop = _Loop(self, context, task, draft, options)
        if options.token_healing and prompt.tail and not task.is_done(draft):
            loop.heal()
        while not task.is_done(loop.draft) and loop.advance():
            yield loop.draft
        yield loop.draft

    def probabilities(self, prompt: Prompt, choices: list[str]) -> list[float]:
        texts = [tuple(prompt.add_text(choice).tokens()) for choice in choices]
        shared = min(shared_length(texts[0], text) for text in texts)
        if shared == 0:
            # The choices differ in the very first token, so that too needs something to follow.
            texts, shared = [(*Prompt(self.tokenizer).tokens(), *text) for text in texts], 1
        self._room(max(texts, key=len))

        @functools.cache
        def next_token(before: tuple[int, ...]) -> dict[int, float]:
            """The probabilities of the tokens with which some choice goes on."""
            tokens = {text[len(before)] for text in texts if text[: len(before)] == before and text != before}
            weights = softmax(self.logits(before)) if tokens else np.zeros(0)
            return {token: float(weights[token]) for token in tokens}

        def score(text: tuple[int, ...]) -> float:
            factors = [next_token(text[:index])[text[index]] for index in range(shared, len(text))]
            # A choice that begins a longer one gets only the share that does not go on into it.
            factors.append(1 - sum(next_token(text).values()))
            return float(np.log(np.maximum(factors, np.finfo(float).tiny)).sum())

        # In order, so that choices with a common beginning share the cache.
        scores = {text: score(text) for text in sorted(texts)}
        return [float(weight) for weight in softmax(np.array([scores[text] for text in texts]))]

    def logits(self, tokens: Sequence[int]) -> Logits:
        with self._lock:
            return self._backend.logits(tokens)

    def _room(self, context: Sequence[int]) -> int:
        length = self._backend.context_length
        if len(context) >= length:
            raise PromptError(f"the prompt has {len(context)} tokens, and the model's context only {length}")
        return length - len(context)


class _Loop:
    """The model is asked only where there is a choice. It then reads all that is new in one pass."""

    def __init__(
        self, writer: LocalWriter, context: list[int], task: Task, draft: Draft, options: Options
    ) -> None:
        self.draft = draft
        self._writer = writer
        self._vocabulary = writer.tokenizer.vocabulary
        self._context = context
        self._task = task
        self._options = options
        self._sampler = Sampler(options, len(context))

    def heal(self) -> None:
        """Lets the model replace the prompt's last token with a longer one that runs into the grammar."""
        *context, last = self._context
        overlap = self._vocabulary.decode([last])
        if not context or overlap.encode() != self._vocabulary[last]:
            return
        try:
            healed = Draft(self._task.grammar, self._vocabulary, self.draft.max_tokens, overlap)
        except BudgetError:
            return
        within_overlap = allowed_by(Matcher(as_grammar(overlap), self._vocabulary), self._vocabulary)
        allowed = healed.allowed(within_budget=False) & ~within_overlap
        if not allowed.any():
            return
        allowed[last] = True
        logits = self._writer.logits(context)
        token = self._sampler.choose(logits, allowed)
        if token != last and healed.accept(token):
            self._context, self.draft = context, healed
            self._record(token, "", logits, allowed, is_forced=False)

    def advance(self) -> bool:
        """Writes at least one token. `False` means that the text has ended."""
        draft = self.draft
        if self._options.fast_forward and (forced := draft.matcher.forced_tokens()):
            for token in forced:
                if self._task.is_done(draft):
                    break
                self._force(token)
            return True
        allowed = draft.allowed(within_budget=False)
        if not draft.can_go_on(allowed):
            return self._force(int(allowed.argmax()))
        may_end = self._task.may_end(draft)
        allowed[self._vocabulary.eos] |= may_end
        is_only_choice = np.count_nonzero(allowed) == 1 and draft.matcher.validate([allowed.argmax()])
        if self._options.fast_forward and is_only_choice:
            return self._force(int(allowed.argmax()))

        logits = self._logits()
        if self._task.may_leave(draft):
            token = self._sampler.choose(logits)
            if not allowed[token]:
                return False
        else:
            token = self._sampler.choose(logits, allowed)
        if token not in self._vocabulary.eos and not draft.matcher.validate([token]):
            draft.is_steered = True
            allowed = draft.allowed(within_budget=True)
            allowed[self._vocabulary.eos] |= may_end
            token = self._sampler.choose(logits, allowed)
        return self._commit(token, logits, allowed, is_forced=np.count_nonzero(allowed) == 1)

    def _force(self, token: int) -> bool:
        if not self._options.trace:
            return token not in self._vocabulary.eos and self.draft.accept(token)
        return self._commit(token, self._logits(), self.draft.allowed(within_budget=False), is_forced=True)

    def _commit(self, token: int, logits: Logits, allowed: NDArray[np.bool_], *, is_forced: bool) -> bool:
        before = self.draft.text if self._options.trace else ""
        goes_on = token not in self._vocabulary.eos and self.draft.accept(token)
        self._record(token, before, logits, allowed, is_forced=is_forced)
        return goes_on

    def _record(
        self, token: int, before: str, logits: Logits, allowed: NDArray[np.bool_], *, is_forced: bool
    ) -> None:
        if self._options.trace:
            removed = min(float(softmax(logits)[~allowed].sum()), 1.0)
            self.draft.steps.append(Step(token, self.draft.text[len(before) :], bool(is_forced), removed))

    def _logits(self) -> Logits:
        return self._writer.logits(self._context + self.draft.tokens)
