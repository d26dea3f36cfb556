"""Running independent tasks on threads, with results that do not depend on how many."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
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

    # A pool that outlived the call would hang after a fork. The caller works too, since it is
    # already awake.
    with ThreadPoolExecutor(n_extra) as pool:
        extras = [pool.submit(drain) for _ in range(n_extra)]
        drain()
    for extra in extras:
        extra.result()
    return results
