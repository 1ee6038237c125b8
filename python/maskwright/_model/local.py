"""A model in this process."""

import itertools
from collections.abc import Generator, Iterable

import numpy as np

from .._chat.tokenizer import Tokenizer
from .._native import shared_length
from .backends import Backend
from .batching import Batcher, Job, Need, Routine
from .decoding import Decoding
from .drafts import Draft
from .options import Options
from .output import Outcome, Output, Task
from .prompt import Prompt, room_after
from .sampling import log_total, softmax

# New rows join once this share of a batch is free. They come together since each joining copies the cache.
_REFILL_SHARE = 0.25


class LocalWriter:
    def __init__(self, backend: Backend, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self._context_length = backend.context_length
        self._batcher = Batcher(backend)

    def write(self, prompt: Prompt, task: Task, options: Options) -> Generator[Output, None, None]:
        decoding = Decoding(prompt, task, options, self._context_length)
        job = self._batcher.start(decoding.run())
        try:
            while not job.is_done:
                self._batcher.advance()
                yield decoding.output
        finally:
            job.is_done = True
        if job.error:
            raise job.error
        yield _finished(decoding, job)

    def write_many(
        self, texts: Iterable[tuple[int, Prompt, Task]], options: Options, batch_size: int
    ) -> Generator[Outcome, None, None]:
        waiting = iter(texts)
        running: dict[Job, tuple[int, Decoding]] = {}
        has_more = True
        try:
            while running or has_more:
                if has_more and (free := batch_size - len(running)) >= _REFILL_SHARE * batch_size:
                    joining = list(itertools.islice(waiting, free))
                    has_more = len(joining) == free
                    for number, prompt, task in joining:
                        try:
                            decoding = Decoding(prompt, task, options, self._context_length)
                        except Exception as error:
                            yield Outcome(number, error)
                        else:
                            running[self._batcher.start(decoding.run())] = number, decoding
                if not all(job.is_done for job in running):
                    self._batcher.advance()
                for job in [job for job in running if job.is_done]:
                    number, decoding = running.pop(job)
                    yield Outcome(number, job.error or _finished(decoding, job))
        finally:
            for job in running:
                job.is_done = True

    def probabilities(self, prompt: Prompt, choices: list[str]) -> list[float]:
        texts = [tuple(prompt.add_text(choice).tokens()) for choice in choices]
        shared = min(shared_length(texts[0], text) for text in texts)
        if shared == 0:
            # The choices differ in the very first token, so that too needs something to follow.
            texts, shared = [(*Prompt(self.tokenizer).tokens(), *text) for text in texts], 1
        room_after(max(texts, key=len), self._context_length)
        context, endings = list(texts[0][:shared]), [text[shared:] for text in texts]

        tree = _Tree(context, endings)
        job = self._batcher.start(tree.score())
        try:
            while not job.is_done:
                self._batcher.advance()
        finally:
            job.is_done = True
        if job.error:
            raise job.error
        return [
            float(weight) for weight in softmax(np.array([tree.log_probability(each) for each in endings]))
        ]


def _finished(decoding: Decoding, job: Job) -> Output:
    decoding.output.forward_passes = job.row.forward_passes
    return decoding.output


class _Tree:
    """The endings of one context, with the probability of each branch."""

    def __init__(self, context: list[int], endings: list[tuple[int, ...]]) -> None:
        self._context = context
        self._endings = endings
        # For each beginning of an ending: the log probability of each token with which some ending goes on.
        self._branches: dict[tuple[int, ...], dict[int, float]] = {}
        for ending in endings:
            for length, token in enumerate(ending):
                self._branches.setdefault(ending[:length], {})[token] = 0.0

    def score(self) -> Routine:
        unscored = set(self._branches)
        # In order, so that endings with a common beginning share the cache.
        for ending in sorted(self._endings):
            for start in range(len(ending)):
                if ending[:start] in unscored:
                    rows = yield Need([*self._context, *ending[:start]], Draft.certain(ending[start:-1]))
                    for length, logits in enumerate(rows, start):
                        total, branches = log_total(logits), self._branches[ending[:length]]
                        branches |= {token: float(logits[token]) - total for token in branches}
                        unscored.discard(ending[:length])

    def log_probability(self, ending: tuple[int, ...]) -> float:
        """An ending that begins a longer one gets only the share that does not go on into it."""
        going_on = np.exp(list(self._branches.get(ending, {}).values())).sum()
        factors = [self._branches[ending[:length]][token] for length, token in enumerate(ending)]
        tiny = np.finfo(float).tiny
        return float(np.maximum(factors, np.log(tiny)).sum() + np.log(max(1 - going_on, tiny)))
