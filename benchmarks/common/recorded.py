"""Timing `find` with recorded text vectors. It imports only what every release has."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

from rover_agent import VisualMemory
from rover_agent.perception.hub import DEFAULT_ENCODER

K = 10
# By name, the metadata that is asked for and the share of the photos that has it, as "one in".
FILTERS = {"none": ({}, 1), "tenth": ({"tenth": 1}, 10), "thousandth": ({"thousandth": 1}, 1000)}
# By the name of a filter, each query's hits.
Lists = dict[str, list[list[int]]]
# One query's hits and seconds.
Run = tuple[list[int], float]


class RecordedEncoder:
    """The real encoder's vectors for the queries, so that no model is timed or held in memory."""

    name = DEFAULT_ENCODER

    def __init__(self, file: Path | str) -> None:
        real = np.load(file)
        self.fingerprint = str(real["fingerprint"])
        self.vectors = dict(zip(real["queries"].tolist(), real["query_vectors"], strict=True))

    def embed_text(self, phrases: Sequence[str]) -> np.ndarray:
        return np.array([self.vectors[phrase] for phrase in phrases])


def opened(location: str, real: Path | str) -> tuple[VisualMemory, list[str]]:
    encoder = RecordedEncoder(real)
    return VisualMemory(location, encoder=encoder), list(encoder.vectors)


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def run_of(search: Callable[[], Any]) -> Run:
    hits, seconds = timed(search)
    return [hit.id for hit in hits], seconds


def figures(runs: Sequence[Run], truth: list[list[int]]) -> dict[str, float]:
    """The median time and the mean recall."""
    pairs = zip(runs, truth, strict=True)
    return {
        "milliseconds": 1000 * median(seconds for _, seconds in runs),
        "recall": fmean(len({*ids} & {*true}) / len(true) for (ids, _), true in pairs),
    }


def find_each(memory: VisualMemory, queries: Sequence[str]) -> dict[str, list[Run]]:
    """By the name of a filter."""
    runs = {}
    for name, (where, _) in FILTERS.items():
        find = partial(memory.find, k=K, min_score=0, where=where)
        runs[name] = [run_of(partial(find, query)) for query in queries]
    return runs
