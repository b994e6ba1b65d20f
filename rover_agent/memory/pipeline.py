"""Working on several items at once, and handing them on in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

Item = TypeVar("Item")
Stages = Sequence[Callable[[Item], None]]


def through(stages: Stages[Item], item: Item) -> Item:
    """Take an item through the stages, here and now."""
    for stage in stages:
        stage(item)
    return item


def pipelined(items: Iterable[Item], stages: Stages[Item]) -> Generator[Item, None, None]:
    """Give each stage one thread, so that what it uses need not be thread-safe."""
    with ExitStack() as stack:
        pools = [ThreadPoolExecutor(1) for _ in stages]
        for pool in pools:
            stack.callback(pool.shutdown, cancel_futures=True)

        def start(item: Item) -> Future[Item]:
            future = pools[0].submit(through, stages[:1], item)
            for pool, stage in zip(pools[1:], stages[1:], strict=True):
                future = pool.submit(_after, future, stage)
            return future

        yield from _in_order(map(start, items), ahead=len(stages))


def in_lanes(
    items: Iterable[Item], stages: Stages[Item], count: int
) -> Generator[Item, None, None]:
    """Have each of `count` cores take an item of its own through all the stages."""
    from rover_agent.perception.lanes import lanes

    with lanes(count) as pool:
        started = (pool.submit(through, stages, item) for item in items)
        # One item may take five times as long as another, and no lane should wait for it.
        yield from _in_order(started, ahead=3 * count)


def _in_order(started: Iterable[Future[Item]], ahead: int) -> Generator[Item, None, None]:
    under_way = deque[Future[Item]]()
    remaining = iter(started)
    while True:
        try:
            under_way.append(next(remaining))
        except StopIteration:
            break
        except Exception:
            # The source may not be able to give again what it has handed out.
            yield from (future.result() for future in under_way)
            raise
        if len(under_way) > ahead:
            yield under_way.popleft().result()
    yield from (future.result() for future in under_way)


def _after(earlier: Future[Item], stage: Callable[[Item], None]) -> Item:
    return through([stage], earlier.result())
