"""Lines to lay over a labelled video, and how often its labelled people cross them."""

from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import av
import numpy as np

from common.footage import Boxes
from rover_agent import VisualMemory

Line = tuple[tuple[float, float], tuple[float, float]]

# In shares of the frame: three upright, one slanted and one level.
FIVE_LINES: list[Line] = [
    ((0.25, 0), (0.25, 1)),
    ((0.5, 0), (0.5, 1)),
    ((0.75, 0), (0.75, 1)),
    ((0.3, 0), (0.7, 1)),
    ((0, 0.75), (1, 0.75)),
]


def random_lines(count: int, seed: int = 0) -> list[Line]:
    """From the top of the frame to its bottom, and every fourth from side to side."""
    ends = np.random.default_rng(seed).uniform(0.1, 0.9, (count, 2)).tolist()
    return [
        ((0, first), (1, second)) if number % 4 == 3 else ((first, 0), (second, 1))
        for number, (first, second) in enumerate(ends)
    ]


def in_pixels(line: Line, size: tuple[int, int]) -> np.ndarray:
    return np.array(line) * size


def true_crossings(truth: Boxes, line: np.ndarray) -> Counter[str]:
    """Every change of side of a labelled box's bottom centre, with no allowance for jitter."""
    start, end = line
    normal = np.array([start[1] - end[1], end[0] - start[0]])
    axis = int(abs(normal[1]) > abs(normal[0]))
    names = [("left", "right"), ("up", "down")][axis]
    normal *= np.sign(normal[axis])
    sides = defaultdict(list)
    for frame in sorted(truth):
        for identity, box in truth[frame].items():
            feet = np.array([(box.x0 + box.x1) / 2, box.y1])
            sides[identity].append(bool((feet - start) @ normal > 0))
    steps = (step for path in sides.values() for step in pairwise(path))
    return Counter(names[after] for before, after in steps if after != before)


def compared(memory: VisualMemory, truth: Boxes, line: np.ndarray) -> dict[str, object]:
    """`error` is the largest difference: in either direction, or in both together."""
    true = true_crossings(truth, line)
    found = Counter(event.direction for event in memory.events("person", zone=line.tolist()))
    errors = [abs(found[direction] - true[direction]) for direction in {*true, *found}]
    error = max([abs(found.total() - true.total()), *errors])
    return {"true": dict(true), "found": dict(found), "error": error}


def crossing_scores(folder: Path, truth: Boxes) -> dict[str, object]:
    """For the one video that the memory in `folder` holds."""
    with VisualMemory(folder) as memory:
        with av.open(memory.sources()[0]) as video:
            size = video.streams.video[0].width, video.streams.video[0].height
        five = [compared(memory, truth, in_pixels(line, size)) for line in FIVE_LINES]
        others = [compared(memory, truth, in_pixels(line, size)) for line in random_lines(60)]
    return {
        "five_lines": five,
        "worst_of_five": max(one["error"] for one in five),
        "random_lines_within_one": fmean(one["error"] <= 1 for one in others),
    }
