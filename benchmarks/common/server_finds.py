"""The steps of works/postgres.py that run on both today's code and an earlier commit's."""

import os
import time
from functools import partial
from typing import Any

from common import command
from common.recorded import find_each, opened, timed

WARMING_FINDS = 10


def create(url: str, real: str) -> None:
    memory, queries = opened(url, real)
    memory.find(queries[0])


def one_find(url: str, real: str, cache: str) -> float:
    """The seconds for opening and searching in a new process, without its imports."""
    os.environ["XDG_CACHE_HOME"] = cache
    start = time.perf_counter()
    memory, queries = opened(url, real)
    memory.find(queries[0])
    return time.perf_counter() - start


def many_finds(url: str, real: str, cache: str) -> dict[str, Any]:
    os.environ["XDG_CACHE_HOME"] = cache
    memory, queries = opened(url, real)
    warming = [timed(partial(memory.find, queries[0]))[1] for _ in range(WARMING_FINDS)]
    results = find_each(memory, queries)
    return results | {"slowest_warming_seconds": max(warming), "peak_gb": command.peak_gigabytes()}
