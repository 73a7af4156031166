"""Decoding on every core. Threads will do, since Pillow releases the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_GROUP = 16  # a task for each 32-pixel image would cost more than its decoding


def groups(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    return iter(lambda: list(islice(iterator, size)), [])


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, in order, running only a bounded way ahead of its reader."""
    workers = min(os.cpu_count() or 1, 16)
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[list[R]]] = deque()
        for group in groups(items, _GROUP):
            pending.append(pool.submit(list, map(function, group)))
            if len(pending) > 4 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
