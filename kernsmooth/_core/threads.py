"""Running independent tasks on threads, with results that do not depend on how many."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from kernsmooth._loops.jit import thread_count

Task = TypeVar("Task")
Result = TypeVar("Result")


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into even slices of at most `size`."""
    count = -(-length // max(size, 1))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def in_threads(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """`[work(task) for task in tasks]`. Tasks should be short: Ctrl-C waits for those begun."""
    n_extra = min(thread_count(), len(tasks)) - 1
    if n_extra < 1:
        return [work(task) for task in tasks]
    waiting = deque(enumerate(tasks))
    results: list[Any] = [None] * len(tasks)

    def take_next() -> tuple[int, Task] | None:
        with suppress(IndexError):
            return waiting.popleft()
        return None

    def drain() -> None:
        try:
            for position, task in iter(take_next, None):
                results[position] = work(task)
        finally:
            waiting.clear()

    # The caller works too, and waits for no thread that has not begun, so calls can nest.
    extras = _started(drain, n_extra)
    drain()
    for extra in extras:
        if not extra.cancel():
            extra.result()
    return results


def _started(work: Callable[[], None], count: int) -> list[Future[None]]:
    """Give `work` to `count` threads, or to fewer once the main thread has ended."""
    futures = []
    try:
        for _ in range(count):
            futures.append(_pool().submit(work))
    except RuntimeError as error:
        if "cannot schedule" not in str(error):  # any other failure leaves the work in the queue
            raise
    return futures


@cache
def _pool() -> ThreadPoolExecutor:
    """Kept between calls, since starting a thread takes as long as binning 1e5 rows."""
    return ThreadPoolExecutor(max(thread_count() - 1, 1), "kernsmooth")


if hasattr(os, "register_at_fork"):  # a forked child has none of the pool's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
