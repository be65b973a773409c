"""Working on several things at once, in order and in bounded memory."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

PIXELS_AT_ONCE = 3_000_000
"""The CPU's cores share images of this many pixels in all, which bounds their scratch memory."""

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def ahead(items: Iterable[_Item], count: int) -> Iterator[_Item]:
    """`items`, each handed on only after `count` later ones have been made."""
    items = iter(items)
    waiting = deque(itertools.islice(items, count))
    for item in items:
        waiting.append(item)
        yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def in_threads(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    share: Callable[[_Item], float] = lambda _: 0,
    most: int = 64,
) -> Iterator[_Result]:
    """`map`, in as many threads as torch has up to `most`, and never far ahead of the consumer.

    The items in progress have a total `share` of at most 1, unless there is only one.
    """
    threads = min(most, torch.get_num_threads())
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[tuple[Future[_Result], float]] = deque()
    taken = 0.0
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            needed = max(share(item), 1 / (4 * threads))
            while pending and taken + needed > 1:
                taken -= pending[0][1]
                yield pending.popleft()[0].result()
            pending.append((pool.submit(function, item), needed))
            taken += needed
        while pending:
            yield pending.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)


def on_cores(
    function: Callable[[_Item], _Result], items: Iterable[_Item], pixels: Callable[[_Item], int]
) -> Iterator[_Result]:
    """`in_threads` for torch's work on the CPU: each item gets cores in proportion to its `pixels`.

    Most operations on one image are too small to split over many cores, so several images at once are faster.
    """
    cores = torch.get_num_threads()

    def share(item: _Item) -> float:
        return min(1, pixels(item) / PIXELS_AT_ONCE)

    def work(item: _Item) -> _Result:
        at_once = max(1, int(1 / share(item)))
        own = max(1, round(cores / at_once))
        if torch.get_num_threads() != own:
            torch.set_num_threads(own)
        return function(item)

    try:
        yield from in_threads(work, items, share)
    finally:
        # Each thread keeps its own count, but a new thread starts from the one that was set last.
        if cores > 1:
            torch.set_num_threads(torch.get_num_threads())
