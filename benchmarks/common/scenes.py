"""The labelled photos."""

import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rover_agent.evidence import Box
from rover_agent.geometry import areas, gaps

LABEL_FILES = {
    "indoor": "labels-indoor.json",
    "coco": "labels.json",
    "lvis": "labels-lvis.json",
    "phrases": "labels-phrases.json",
}

HALVES = ("fitted_half", "other_half")

Row = TypeVar("Row")
# Each image's true boxes of one class.
Truth = dict[str, list[Box]]


@dataclass(frozen=True)
class Scenes:
    images: list[str]
    classes: dict[str, Truth]
    # Images in which a class was never looked for, and those where only some of it is boxed.
    unchecked: dict[str, set[str]]
    partly_boxed: dict[str, set[str]]
    # Each phrase with its image and its boxes.
    phrases: list[tuple[str, str, list[Box]]]


def beside(subject: Truth, anchor: Truth) -> Truth:
    """The subject's boxes within half the larger box's size of an anchor's box."""
    close = {}
    for image in subject.keys() & anchor.keys():
        own = np.float32(subject[image])
        others = np.float32(anchor[image])
        sizes = np.sqrt(np.maximum.outer(areas(own), areas(others)))
        if len(rows := np.flatnonzero((gaps(own, others) <= sizes / 2).any(axis=1))):
            close[image] = [subject[image][row] for row in rows]
    return close


def load_scenes(data: Path, name: str) -> Scenes:
    labels = json.loads((data / "scenes" / LABEL_FILES[name]).read_bytes())
    paths = {i["id"]: str((data / "scenes" / i["file_name"]).resolve()) for i in labels["images"]}
    truths: dict[int, Truth] = defaultdict(dict)
    for note in labels["annotations"]:
        if not note.get("iscrowd"):
            x, y, width, height = note["bbox"]
            box = Box(x, y, x + width, y + height)
            truths[note["category_id"]].setdefault(paths[note["image_id"]], []).append(box)
    scenes = Scenes(list(paths.values()), {}, defaultdict(set), defaultdict(set), [])
    for category in labels["categories"]:
        class_name = category["name"]
        truth = truths[category["id"]]
        if "image_id" in category:
            path = paths[category["image_id"]]
            scenes.phrases.append((class_name, path, truth.get(path, [])))
        elif truth:
            scenes.classes[class_name] = truth
            for image in labels["images"]:
                path = paths[image["id"]]
                absent = image.get("neg_category_ids")
                if absent is not None and category["id"] not in absent and path not in truth:
                    scenes.unchecked[class_name].add(path)
                if category["id"] in image.get("not_exhaustive_category_ids", ()):
                    scenes.partly_boxed[class_name].add(path)
    return scenes


def half_of(photo: str) -> str:
    """Constants are fitted on one half of the photos. The other half shows how well they hold."""
    return HALVES[zlib.crc32(Path(photo).name.encode()) % 2]


def by_half(rows: Sequence[Row], summary: Callable[[Sequence[Row]], Any]) -> dict[str, Any]:
    """A summary of all the rows, and of each half's. Each row has a `photo`."""
    halves = {half: summary([r for r in rows if half_of(r.photo) == half]) for half in HALVES}
    return {"all": summary(rows), **halves}
