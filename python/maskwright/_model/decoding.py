"""The decoding loop, for a model whose logits are at hand.

It is plain masked decoding: logits, mask, choose, for each token. But each request for logits carries a
draft, and while the chosen tokens follow that draft, their logits are there already.
"""

import collections
import math
from collections.abc import Generator, Sequence

import numpy as np
from numpy.typing import NDArray

from .._errors import BudgetError, reworded
from .._grammars.grammar import as_grammar
from .._hosts.masker import Masker
from .._masks.arrays import allowed_by, apply_mask
from .._native import Matcher
from .batching import Need, Routine
from .drafts import Draft, Drafter
from .options import Options
from .output import Output, Task, can_only_end
from .prompt import Prompt, room_after
from .sampling import Logits, Sampler, log_total
from .trace import Step
from .values import Score


class Decoding:
    def __init__(self, prompt: Prompt, task: Task, options: Options, context_length: int) -> None:
        self._tokenizer = prompt.tokenizer
        self._vocabulary = self._tokenizer.vocabulary
        self._eos = self._vocabulary.eos
        self._task = task
        self._options = options
        self._context = prompt.tokens()
        self._heals = options.token_healing and bool(prompt.tail)
        self._sampler = Sampler(options, len(self._context))
        self._masker = Masker(self._vocabulary)
        self._drafter = Drafter(task.grammar, self._tokenizer, self._context)
        self._forced: list[int] = []
        # The logits after the text so far, if a draft has supplied them; and the rest of that draft.
        self._logits: Logits | None = None
        self._ahead: collections.deque[tuple[int, Logits]] = collections.deque()

        room = room_after(self._context, context_length)
        budget = room if task.max_tokens is None else min(task.max_tokens, room)
        try:
            self.output = Output(task.grammar, self._vocabulary, budget)
        except BudgetError as error:
            if budget == task.max_tokens:
                raise
            raise reworded(error, f"{error} (the model's context has room for {room} more tokens)") from None
        self.output.prompt_tokens = len(self._context)

    def run(self) -> Routine:
        if self._heals and not self._task.is_done(self.output):
            yield from self._heal()
        while not self._task.is_done(self.output) and (yield from self._step()):
            pass

    def _heal(self) -> Routine:
        """Lets the model replace the prompt's last token with a longer one that runs into the grammar."""
        *context, last = self._context
        overlap = self._vocabulary.decode([last])
        if not context or overlap.encode() != self._vocabulary[last]:
            return
        try:
            healed = Output(self._task.grammar, self._vocabulary, self.output.max_tokens, overlap)
        except BudgetError:
            return
        within_overlap = allowed_by(Matcher(as_grammar(overlap), self._vocabulary), self._vocabulary)
        allowed = healed.allowed(within_budget=False) & ~within_overlap
        if not allowed.any():
            return
        allowed[last] = True
        logits, *after_last = yield Need(context, Draft.certain([last]))
        scores = self._sampler.scores(logits, context)
        scores[np.flatnonzero(~allowed)] = -math.inf
        token = self._sampler.choose(scores)
        if token != last and healed.matcher.validate([token]):
            healed.prompt_tokens = len(self._context)
            self._context, self.output = context, healed
            self._commit(token, logits, allowed)
        elif after_last:
            self._logits = after_last[0]

    def _step(self) -> Generator[Need, Sequence[Logits], bool]:
        """Writes one token. `False` means that the text has ended."""
        output, options = self.output, self._options
        if can_only_end(output.unlimited, self._vocabulary):
            if options.trace:
                eos = int(output.allowed(within_budget=False).argmax())
                self._commit(eos, (yield from self._next_logits(drafts=False)), is_forced=True)
            return False
        if options.fast_forward and not self._forced:
            self._forced = self._forced_tokens()
        if self._forced and self._logits is None and self._is_rest_forced():
            return all(not self._task.is_done(output) and output.write([token]) for token in self._forced)
        logits = yield from self._next_logits(drafts=options.fast_forward)
        return (
            self._commit(self._forced.pop(0), logits, is_forced=True)
            if self._forced
            else self._choose(logits)
        )

    def _next_logits(self, *, drafts: bool) -> Generator[Need, Sequence[Logits], Logits]:
        if self._logits is None:
            draft = self._drafter.draft(self.output, self._forced) if drafts else Draft([], [])
            self._logits, *later = yield Need(self._context + self.output.tokens, draft)
            self._ahead = collections.deque(zip(draft.tokens, later, strict=False))
        return self._logits

    def _forced_tokens(self) -> list[int]:
        output = self.output
        if not (forced := output.unlimited.forced_tokens()) and not self._task.may_end(output):
            allowed = output.allowed(within_budget=False)
            forced = [int(allowed.argmax())] if np.count_nonzero(allowed) == 1 else []
        return forced[: output.matcher.validate(forced)]

    def _is_rest_forced(self) -> bool:
        """Then the model need not read it, unless its opinion is wanted."""
        if self._task.is_scored or self._options.trace:
            return False
        ahead = self.output.unlimited.fork()
        return all(map(ahead.accept, self._forced)) and can_only_end(ahead, self._vocabulary)

    def _choose(self, logits: Logits) -> bool:
        output = self.output
        may_end = self._task.may_end(output)
        if self._task.may_leave(output):
            token = self._sample(logits, None, may_end)
            if not (output.unlimited.validate([token]) or (may_end and token in self._eos)):
                return False
        else:
            token = self._sample(logits, output.unlimited, may_end)
        is_steered = token not in self._eos and not output.matcher.validate([token])
        if is_steered:
            wanted, token = token, self._sample(logits, output.matcher, may_end)
            end = output.size + len(self._vocabulary[token] or b"")
            output.steer(self._vocabulary[wanted] or b"", end, self._options)
        if not self._options.trace:
            return self._commit(token, logits)
        allowed = output.allowed(within_budget=is_steered)
        allowed[self._eos] |= may_end
        return self._commit(token, logits, allowed, is_forced=np.count_nonzero(allowed) == 1)

    def _sample(self, logits: Logits, matcher: Matcher | None, may_end: bool) -> int:
        is_penalised = self._options.repetition_penalty != 1
        scores = self._sampler.scores(logits, self._context + self.output.tokens if is_penalised else ())
        of_eos = scores[self._eos] if may_end else None
        if matcher is not None:
            apply_mask(scores, self._masker.fill([matcher]))
        if of_eos is not None:
            scores[self._eos] = of_eos
        return self._sampler.choose(scores)

    def _commit(
        self, token: int, logits: Logits, allowed: NDArray[np.bool_] | None = None, *, is_forced: bool = False
    ) -> bool:
        """`allowed` is for the trace, where it is not what the grammar allows."""
        output, is_traced = self.output, self._options.trace
        start, before = output.size, output.text if is_traced else ""
        if is_traced and allowed is None:
            allowed = output.allowed(within_budget=False)
        goes_on = token not in self._eos and output.write([token])
        if is_traced and allowed is not None:
            removed = math.exp(log_total(logits[np.flatnonzero(~allowed)]) - log_total(logits))
            output.steps.append(Step(token, output.text[len(before) :], bool(is_forced), min(removed, 1.0)))
        if goes_on and self._task.is_scored:
            output.scores.append(self._score(token, logits, start))

        self._logits = None
        if self._ahead and self._ahead[0][0] == token:
            self._logits = self._ahead.popleft()[1]
        else:
            self._ahead.clear()
        return goes_on

    def _score(self, token: int, logits: Logits, start: int) -> Score:
        total = log_total(logits)
        is_quote = (self._vocabulary[token] or b"").startswith(b'"')
        of_quotes = (
            min(math.exp(log_total(logits[self._tokenizer.quotes]) - total), 1.0) if is_quote else None
        )
        return Score(start, self.output.size, min(math.exp(float(logits[token]) - total), 1.0), of_quotes)
