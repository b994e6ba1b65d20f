"""Keeping NumPy's worker threads off the cores while torch needs them."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@cache
def _numpy_blas() -> ThreadpoolController:
    # By name: on some machines torch has an OpenBLAS of its own, which must keep its threads.
    return ThreadpoolController().select(prefix="libscipy_openblas")


@contextmanager
def single_threaded_numpy() -> Iterator[None]:
    """OpenBLAS workers spin after each product, which slows the next model pass by a fifth.

    The limit is process-wide, so the first thread in sets it and the last one out lifts it.
    """
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_numpy_blas().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
