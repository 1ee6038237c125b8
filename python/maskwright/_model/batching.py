"""Runs any number of texts together, so that one forward pass serves them all.

A text is a generator that yields what it needs and is sent the logits. There is no thread for the model.
Whichever caller is waiting makes the next pass, for the texts of all callers.
"""

import itertools
import operator
import threading
from collections.abc import Generator, Sequence
from typing import NamedTuple

from .backends import Backend, Query, Row
from .drafts import Draft
from .sampling import Logits

# Bounds the logits of one pass: 128 rows of a vocabulary of 128,000 tokens take 64 MB.
_MAX_LOGITS = 128


class Need(NamedTuple):
    """The logits after `tokens` are needed, and those after the tokens of `draft` may be."""

    tokens: list[int]
    draft: Draft


Routine = Generator[Need, Sequence[Logits], None]


class Job:
    """A routine on its way. Setting `is_done` cancels it, from any thread."""

    def __init__(self, routine: Routine) -> None:
        self.row = Row()
        self.is_done = False
        self.error: Exception | None = None
        self._routine = routine
        self.resume(None)

    def resume(self, logits: Sequence[Logits] | None) -> None:
        try:
            self.need = next(self._routine) if logits is None else self._routine.send(logits)
        except StopIteration:
            self.is_done = True
        except Exception as error:
            self.fail(error)
        except BaseException:
            self.fail(InterruptedError("the thread that was writing this text was interrupted"))
            raise

    def fail(self, error: Exception) -> None:
        self.error, self.is_done = error, True


class Batcher:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        # The oldest is first. Only the thread that makes a pass takes any out.
        self._jobs: list[Job] = []
        self._is_busy = False
        self._pass_ended = threading.Condition()

    def start(self, routine: Routine) -> Job:
        job = Job(routine)
        if not job.is_done:
            self._jobs.append(job)
        return job

    def advance(self) -> None:
        """Returns after one pass, which this thread makes unless another is at it."""
        with self._pass_ended:
            if self._is_busy:
                self._pass_ended.wait()
                return
            self._is_busy = True
        try:
            self._pass(self._running())
            self._running()
        finally:
            with self._pass_ended:
                self._is_busy = False
                self._pass_ended.notify_all()

    def _running(self) -> list[Job]:
        for job in [job for job in self._jobs if job.is_done]:
            self._jobs.remove(job)
            self._backend.release(job.row)
        return list(self._jobs)

    def _pass(self, jobs: list[Job]) -> None:
        if not jobs:
            return
        try:
            answers = self._backend.logits(self._queries(jobs))
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].fail(error)
                return
            answers = None
        if answers is None:
            # One row may be at fault, or all of them together may be too much for the memory.
            for job in jobs:
                self._pass([job])
            return
        for job in jobs:
            if job.row in answers:
                job.resume(answers[job.row])

    def _queries(self, jobs: list[Job]) -> list[Query]:
        """With as much of the drafts as promises the most tokens for the time that the pass takes."""
        least = 0 if self._backend.can_rewind else 1
        # For each job, the chance that each token of its draft is reached and kept.
        reached = [
            [
                chance
                for chance in itertools.accumulate(job.need.draft.chances, operator.mul)
                if chance >= least
            ]
            for job in jobs
        ]

        def speed(length: int) -> float:
            drafts = [chances[:length] for chances in reached]
            return (len(jobs) + sum(map(sum, drafts))) / self._backend.cost(
                [1 + len(each) for each in drafts]
            )

        longest = min(max(map(len, reached)), _MAX_LOGITS // len(jobs))
        length = max(range(longest + 1), key=speed)
        return [
            Query(job.row, job.need.tokens, job.need.draft.tokens[: min(length, len(chances))])
            for job, chances in zip(jobs, reached, strict=True)
        ]
