"""Stages that work side by side, each on another item."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

Item = TypeVar("Item")


def pipelined(
    items: Iterable[Item], stages: Sequence[Callable[[Item], None]]
) -> Generator[Item, None, None]:
    """Yield each item, in order, once it has been through all the stages.

    Each stage has one thread, so what it uses need not be thread-safe.
    """
    with ExitStack() as stack:
        pools = [ThreadPoolExecutor(1) for _ in stages]
        for pool in pools:
            stack.callback(pool.shutdown, cancel_futures=True)
        under_way = deque[Future[Item]]()
        remaining = iter(items)
        while True:
            try:
                item = next(remaining)
            except StopIteration:
                break
            except Exception:
                # The source may not be able to give again what it has handed out.
                yield from (future.result() for future in under_way)
                raise
            future = pools[0].submit(_through, stages[0], item)
            for pool, stage in zip(pools[1:], stages[1:], strict=True):
                future = pool.submit(_after, future, stage)
            under_way.append(future)
            if len(under_way) > len(stages):
                yield under_way.popleft().result()
        yield from (future.result() for future in under_way)


def _through(stage: Callable[[Item], None], item: Item) -> Item:
    stage(item)
    return item


def _after(earlier: Future[Item], stage: Callable[[Item], None]) -> Item:
    return _through(stage, earlier.result())
