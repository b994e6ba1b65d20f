"""Gathering pictures into batches, and decoding the next batch while a model works on this one."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Read = TypeVar("Read")

_READERS = 4


def in_batches(
    items: Iterable[Item], read: Callable[[Item], Read], size: int
) -> Iterator[list[Read]]:
    """Yield `read(item)` for each item, in order, in lists of up to `size`.

    Two batches are held at a time. With a size of 1 the model is on a CPU and has no core to spare,
    so nothing is read ahead.
    """
    if size == 1:
        yield from ([read(item)] for item in items)
        return
    remaining = iter(items)
    pool = ThreadPoolExecutor(_READERS)
    try:
        batch = [pool.submit(read, item) for item in islice(remaining, size)]
        while batch:
            coming = [pool.submit(read, item) for item in islice(remaining, size)]
            yield [future.result() for future in batch]
            batch = coming
    finally:
        pool.shutdown(cancel_futures=True)
