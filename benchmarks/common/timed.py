"""Remembering and searching through the public API alone, so that any release can run it."""

import time
from typing import Any

from common.command import peak_gigabytes

K = 300


def remember_and_find(
    folder: str, photos: list[str], names: list[str], options: dict[str, Any]
) -> dict[str, Any]:
    """Return the seconds for each photo but the first, and each name's hits."""
    from rover_agent import VisualMemory

    with VisualMemory(folder) as memory:
        memory.remember(photos[0], **options)  # loads the models
        start = time.perf_counter()
        report = memory.remember(photos[1:], **options)
        seconds = (time.perf_counter() - start) / (len(photos) - 1)
        if len(report.added) != len(photos) - 1:
            raise SystemExit(f"{folder} is not empty, or a photo failed: {report.failed}")
        peak = peak_gigabytes()
        hits = {
            name: [(hit.source, list(hit.box)) for hit in memory.find(name, K, min_score=0)]
            for name in names
        }
    return {"seconds": seconds, "peak_gb": peak, "hits": hits}
