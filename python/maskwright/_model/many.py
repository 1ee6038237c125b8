"""One call for many prompts."""

import collections
import contextlib
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sized
from typing import Any

from .._errors import BudgetWarning, warn, with_facts
from .call import Call, PromptSource
from .options import check_whole_number
from .output import Task
from .prompt import Prompt
from .result import Result

# On a CPU, larger batches gain little more, and each row keeps a KV cache of its own.
DEFAULT_BATCH_SIZE = 32


def as_completed(
    call: Call, prompts: Iterable[PromptSource], batch_size: int, progress: bool | None = None
) -> Generator[tuple[int, Result[Any] | Exception], None, None]:
    """The index of each prompt with its result or its error. Prompts are read as there is room for them."""
    if isinstance(prompts, str | bytes | Mapping) or not isinstance(prompts, Iterable):
        raise TypeError(f"prompts must be a list of prompts, not {type(prompts).__name__}")
    check_whole_number(batch_size, "batch_size", least=1)
    refused: collections.deque[tuple[int, Exception]] = collections.deque()

    def prepared() -> Iterator[tuple[int, Prompt, Task]]:
        for index, source in enumerate(prompts):
            try:
                prompt, task = call.prepare(source)
            except Exception as error:
                refused.append((index, error))
            else:
                yield index, prompt, task

    def outcomes() -> Generator[tuple[int, Result[Any] | Exception], None, None]:
        with contextlib.closing(call.writer.write_many(prepared(), call.options, batch_size)) as written:
            for index, output in written:
                while refused:
                    yield refused.popleft()
                try:
                    outcome = output if isinstance(output, Exception) else call.result(output)
                except Exception as error:
                    outcome = error
                yield index, outcome
        yield from refused

    total = len(prompts) if isinstance(prompts, Sized) else None
    with contextlib.closing(outcomes()) as each, _progress_bar(total, progress) as count:
        for outcome in each:
            count()
            yield outcome


def in_order(outcomes: Iterable[tuple[int, Result[Any] | Exception]]) -> list[Result[Any]]:
    """Raises the first error only when every row has ended."""
    rows = [outcome for _, outcome in sorted(outcomes, key=lambda pair: pair[0])]
    results = [row for row in rows if isinstance(row, Result)]
    for index, row in enumerate(rows):
        if isinstance(row, Exception):
            row.add_note(
                f"This is the error of prompts[{index}]; {len(results)} of {len(rows)} succeeded. "
                "Its `results` holds each prompt's result or error."
            )
            raise with_facts(row, results=rows)
    if steered := [index for index, result in enumerate(results) if result.finish_reason == "budget"]:
        warn(
            f"{len(steered)} of {len(rows)} texts did not finish by themselves within max_tokens, so their "
            f"endings were steered; the first is that of prompts[{steered[0]}]",
            BudgetWarning,
        )
    return results


@contextlib.contextmanager
def _progress_bar(total: int | None, is_wanted: bool | None) -> Iterator[Callable[[], object]]:
    if is_wanted or (is_wanted is None and sys.stderr is not None and sys.stderr.isatty()):
        from tqdm.auto import tqdm

        with tqdm(total=total, unit="text") as bar:
            yield bar.update
    else:
        yield lambda: None
