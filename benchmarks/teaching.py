"""Names taught from a few examples, beside search by name and by example."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

from common import command
from common.memories import fresh_memory
from common.metrics import MATCH_IOU, BoxHit, box_ap, overlaps
from common.scenes import Truth, load_scenes
from rover_agent import Evidence, VisualMemory
from rover_agent.evidence import Box
from rover_agent.geometry import areas

K = 1000
TEACHING_PHOTOS = 5
TIMED_PHOTOS = 10
# An everyday class is taught if it is in this many photos, and tested on this many in all.
LEAST_PHOTOS = 9
TEST_PHOTOS = 40
CLASSES_OF_EACH_KIND = 4
LESSONS = ("five_images", "one_image", "one_box")


@dataclass(frozen=True)
class Task:
    name: str
    # Each teaching photo with all its boxes.
    examples: Truth
    test_photos: list[str]
    truth: Truth

    @property
    def first_photo(self) -> str:
        return next(photo for photo, boxes in self.examples.items() if boxes)

    def lesson(self, kind: str) -> Any:
        photo = self.first_photo
        return {
            "five_images": self.examples,
            "one_image": {photo: self.examples[photo]},
            "one_box": [(photo, self.examples[photo][0])],
        }[kind]


def taught_tasks(folder: Path) -> list[Task]:
    labels = json.loads((folder / "labels.json").read_bytes())
    paths = {image["id"]: str(folder / image["file_name"]) for image in labels["images"]}
    teaching = [paths[image["id"]] for image in labels["images"] if image["role"] == "teach"]
    testing = [path for path in paths.values() if path not in teaching]
    tasks = []
    for category in labels["categories"]:
        boxes: Truth = {path: [] for path in paths.values()}
        for note in labels["annotations"]:
            if note["category_id"] == category["id"]:
                x, y, width, height = note["bbox"]
                boxes[paths[note["image_id"]]].append(Box(x, y, x + width, y + height))
        examples = {path: boxes[path] for path in teaching}
        truth = {path: boxes[path] for path in testing if boxes[path]}
        tasks.append(Task(category["name"], examples, testing, truth))
    return tasks


def everyday_tasks(data: Path, scenes_name: str, *, smallest: bool) -> list[Task]:
    """The classes with the smallest boxes, or else the largest, each taught from five photos."""
    scenes = load_scenes(data, scenes_name)
    frequent = {name: truth for name, truth in scenes.classes.items() if len(truth) >= LEAST_PHOTOS}

    def size(name: str) -> float:
        return median(areas(np.float32([box for own in frequent[name].values() for box in own])))

    tasks = []
    for name in sorted(frequent, key=size, reverse=not smallest)[:CLASSES_OF_EACH_KIND]:
        showing = sorted(frequent[name])
        # A box of a pixel or two is refused as an example.
        examples = {
            photo: [
                box for box in frequent[name][photo] if min(box.x1 - box.x0, box.y1 - box.y0) >= 3
            ]
            for photo in showing[:TEACHING_PHOTOS]
        }
        others = [photo for photo in scenes.images if photo not in showing]
        photos = [*showing[TEACHING_PHOTOS:][: TEST_PHOTOS // 2], *others][:TEST_PHOTOS]
        truth = {photo: frequent[name][photo] for photo in photos if photo in showing}
        tasks.append(Task(name, examples, photos, truth))
    return tasks


def precision_of(hits: Sequence[Evidence], truth: Truth) -> float:
    return box_ap([BoxHit(hit.source, hit.box) for hit in hits], truth)


def scores(memory: VisualMemory, task: Task) -> dict[str, float]:
    seen = memory.find(task.name, K)
    counts = Counter(hit.source for hit in seen)
    errors = [abs(counts[photo] - len(task.truth.get(photo, ()))) for photo in task.test_photos]
    sure = [hit for hit in seen if hit.sure]
    shares = [max(overlaps(hit.box, task.truth.get(hit.source, [])), default=0) for hit in sure]
    return {
        "box_ap50": precision_of(memory.find(task.name, K, min_score=0), task.truth),
        "count_error": fmean(errors),
        "sure": len(sure),
        "sure_and_right": sum(share >= MATCH_IOU for share in shares),
    }


def measure(task: Task, kept: Path, lessons: Sequence[str]) -> dict[str, Any]:
    with fresh_memory(kept, task.test_photos) as memory:
        photo = task.first_photo
        like = memory.find(example=photo, box=task.examples[photo][0], k=K, min_score=0)
        results: dict[str, Any] = {
            "true_count": sum(map(len, task.truth.values())) / len(task.test_photos),
            "by_name": scores(memory, task),
            "by_example": {"box_ap50": precision_of(like, task.truth)},
        }
        for kind in lessons:
            start = time.perf_counter()
            lesson = memory.teach(task.name, task.lesson(kind))
            seconds = time.perf_counter() - start
            results[kind] = scores(memory, task) | {"seconds": seconds}
            if lesson.held_out is not None:
                results[kind]["held_out"] = str(lesson.held_out)
            memory.undo(lesson)
    return results


def seconds_to_remember(photos: Sequence[str]) -> float:
    """For one photo, once the models are loaded."""
    with command.workspace(None) as folder, VisualMemory(folder) as memory:
        memory.remember(photos[0])
        start = time.perf_counter()
        memory.remember(photos[1 : TIMED_PHOTOS + 1])
        return (time.perf_counter() - start) / TIMED_PHOTOS


def summary(
    classes: dict[str, Any], lessons: Sequence[str], photo_seconds: float
) -> dict[str, Any]:
    kinds = ("by_name", "by_example", *lessons)
    slowest = max(one[kind]["seconds"] for one in classes.values() for kind in lessons)
    return {
        "mean_box_ap50": {
            kind: fmean(one[kind]["box_ap50"] for one in classes.values()) for kind in kinds
        },
        "slowest_lesson_in_photos_remembered": slowest / photo_seconds,
        **classes,
    }


def main() -> None:
    sets = {
        "helmets": lambda data: taught_tasks(data / "taught" / "helmets"),
        "cells": lambda data: taught_tasks(data / "taught" / "cells"),
        "coco_smallest": lambda data: everyday_tasks(data, "coco", smallest=True),
        "coco_largest": lambda data: everyday_tasks(data, "coco", smallest=False),
        "indoor_smallest": lambda data: everyday_tasks(data, "indoor", smallest=True),
    }
    parser = command.parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=list(sets), default=list(sets))
    parser.add_argument("--lessons", nargs="+", choices=LESSONS, default=LESSONS)
    options = parser.parse_args()
    results = {}
    with command.workspace(options.keep) as folder:
        for name in options.sets:
            tasks = sets[name](options.data)
            photo_seconds = seconds_to_remember(tasks[0].test_photos)
            classes = {}
            for task in tasks:
                is_shared = task.test_photos == tasks[0].test_photos
                kept = folder / (name if is_shared else f"{name} {task.name}")
                classes[task.name] = measure(task, kept, options.lessons)
            results[name] = summary(classes, options.lessons, photo_seconds)
    command.report(results, options.json)


if __name__ == "__main__":
    main()
