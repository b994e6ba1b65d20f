"""Giving each core a photo of its own, which beats sharing out the work of one photo."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Barrier

import torch

# Each lane holds a pass's activations. With more cores than this, they all share each photo.
_MOST_LOOKING_LANES = 4
_MOST_GLANCING_LANES = 16
_PATIENCE_SECONDS = 60


def lane_count(*, glance: bool) -> int:
    """Return how many photos the CPU should work on at once."""
    threads = torch.get_num_threads()
    if glance:
        return min(threads, _MOST_GLANCING_LANES)
    return threads if threads <= _MOST_LOOKING_LANES else 1


@contextmanager
def lanes(count: int) -> Iterator[ThreadPoolExecutor]:
    """A pool of threads in each of which the models use one core."""
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(count)
    try:
        try:
            list(pool.map(_keep_to_one_core, [Barrier(count)] * count))
        finally:
            torch.set_num_threads(threads)  # new threads start from the last value that was set
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _keep_to_one_core(others: Barrier) -> None:
    torch.get_num_threads()  # a thread's first use of torch would undo the setting
    torch.set_num_threads(1)
    others.wait(_PATIENCE_SECONDS)  # so that each thread of the pool gets one such call
