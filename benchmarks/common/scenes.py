"""The labelled photos."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from rover_agent.evidence import Box

LABEL_FILES = {
    "indoor": "labels-indoor.json",
    "coco": "labels.json",
    "lvis": "labels-lvis.json",
    "phrases": "labels-phrases.json",
}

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
        class_name, truth = category["name"], truths[category["id"]]
        if "image_id" in category:
            path = paths[category["image_id"]]
            scenes.phrases.append((class_name, path, truth.get(path, [])))
        elif truth:
            scenes.classes[class_name] = truth
            for image in labels["images"]:
                path, absent = paths[image["id"]], image.get("neg_category_ids")
                if absent is not None and category["id"] not in absent and path not in truth:
                    scenes.unchecked[class_name].add(path)
                if category["id"] in image.get("not_exhaustive_category_ids", ()):
                    scenes.partly_boxed[class_name].add(path)
    return scenes
