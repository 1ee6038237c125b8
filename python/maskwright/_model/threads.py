"""Runs a blocking generator in a thread, for asyncio."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncGenerator, Generator
from concurrent.futures import Executor
from typing import TypeVar

T = TypeVar("T")


async def in_thread(items: Generator[T, None, object], executor: Executor) -> AsyncGenerator[T, None]:
    """Yields what `items` yields. If this is cancelled or closed, `items` is closed at its next yield."""
    loop = asyncio.get_running_loop()
    # A list of one item, or an empty one at the end.
    queue: asyncio.Queue[list[T]] = asyncio.Queue()
    is_unwanted = threading.Event()

    def pump() -> None:
        with contextlib.closing(items):
            for item in items:
                if is_unwanted.is_set():
                    return
                loop.call_soon_threadsafe(queue.put_nowait, [item])

    pumping = loop.run_in_executor(executor, pump)
    pumping.add_done_callback(lambda _: queue.put_nowait([]))
    try:
        while boxed := await queue.get():
            yield boxed[0]
        await pumping
    finally:
        is_unwanted.set()
        pumping.cancel()
