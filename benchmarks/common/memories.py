"""Memories for benchmarks in which looking again changes what is stored."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rover_agent import VisualMemory


@contextmanager
def fresh_memory(kept: Path, photos: Sequence[str]) -> Iterator[VisualMemory]:
    """A memory that has had only its first look at the photos. `kept` is left in that state."""
    with VisualMemory(kept) as memory:
        if failed := memory.remember(photos).failed:
            raise SystemExit(failed[0].reason)
    with tempfile.TemporaryDirectory() as temporary:
        copy = shutil.copytree(kept, Path(temporary) / "memory")
        with VisualMemory(copy) as memory:
            yield memory
