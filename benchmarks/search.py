"""Search accuracy, speed and memory, beside whole-image vectors and detector crops."""

import multiprocessing
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import permutations
from pathlib import Path
from statistics import fmean
from typing import Any

from common import command
from common.metrics import MATCH_IOU, BoxHit, box_ap, image_ap, overlaps
from common.peers import Crops, WholeImage
from common.scenes import LABEL_FILES, Scenes, beside, load_scenes
from rover_agent import VisualMemory

K = 300
NEAR_PAIRS = 40
SETTLED_AFTER = 10


class Rover:
    def __init__(self, folder: Path) -> None:
        self.memory = VisualMemory(folder)
        self.reused = bool(self.memory.sources())

    def remember(self, path: str) -> None:
        if failed := self.memory.remember(path).failed:
            raise SystemExit(failed[0].reason)

    def find(
        self, query: str, k: int, within: Sequence[str] | None = None, near: str | None = None
    ) -> list[BoxHit]:
        hits = self.memory.find(query, k, min_score=0, source=within, near=near)
        return [BoxHit(hit.source, hit.box) for hit in hits]


def remember_all(pipeline: Rover | WholeImage, images: Sequence[str]) -> dict[str, float]:
    pipeline.remember(images[0])  # loads the models, so it is not timed
    early_peak = 0.0
    start = time.perf_counter()
    for done, path in enumerate(images[1:], start=2):
        pipeline.remember(path)
        if done <= SETTLED_AFTER:
            early_peak = command.peak_gigabytes()
    if isinstance(pipeline, Rover) and pipeline.reused:
        return {}
    return {
        "seconds_per_image": (time.perf_counter() - start) / (len(images) - 1),
        "peak_gb_after_ten": early_peak,
        "peak_gb_after_all": command.peak_gigabytes(),
    }


def score_classes(pipeline: Rover | WholeImage, scenes: Scenes) -> dict[str, float]:
    boxes = []
    images = []
    for name, truth in scenes.classes.items():
        hits = [hit for hit in pipeline.find(name, K) if hit.source not in scenes.unchecked[name]]
        boxes.append(box_ap(hits, truth, scenes.partly_boxed[name]))
        images.append(image_ap(hits, truth))
    return {"box_ap50": fmean(boxes), "image_map": fmean(images)}


def score_phrases(pipeline: Rover | WholeImage, scenes: Scenes) -> dict[str, float]:
    right = [
        any(max(overlaps(hit.box, boxes)) >= MATCH_IOU for hit in pipeline.find(phrase, 1, [image]))
        for phrase, image, boxes in scenes.phrases
        if boxes
    ]
    return {"first_box_right": fmean(right), "phrases": len(right)}


def score_near(rover: Rover, scenes: Scenes) -> dict[str, float]:
    """On the commonest pairs of classes, among those where `near` rules some images out."""
    classes = scenes.classes
    pairs = [(a, b, beside(classes[a], classes[b])) for a, b in permutations(sorted(classes), 2)]
    pairs = [(a, b, truth) for a, b, truth in pairs if 0 < len(truth) < len(classes[a])]
    pairs = sorted(pairs, key=lambda pair: -len(pair[2]))[:NEAR_PAIRS]
    return {
        "box_ap50": fmean(box_ap(rover.find(a, K, near=b), truth) for a, b, truth in pairs),
        "box_ap50_without_near": fmean(box_ap(rover.find(a, K), truth) for a, _, truth in pairs),
    }


def measure(kind: str, scenes: Scenes, folder: Path, with_near: bool) -> dict[str, Any]:
    peers = {"whole_image": WholeImage, "crops": Crops}
    pipeline = Rover(folder) if kind == "rover" else peers[kind]()
    results: dict[str, Any] = remember_all(pipeline, scenes.images)
    results |= (score_phrases if scenes.phrases else score_classes)(pipeline, scenes)
    if isinstance(pipeline, WholeImage):
        results["precisions"] = pipeline.precisions
    if with_near and isinstance(pipeline, Rover):
        results["near"] = score_near(pipeline, scenes)
    return results | {"peak_gb_with_queries": command.peak_gigabytes()}


def main() -> None:
    pipelines = ["rover", "whole_image", "crops"]
    parser = command.parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=list(LABEL_FILES), default=list(LABEL_FILES))
    parser.add_argument("--pipelines", nargs="+", choices=pipelines, default=pipelines)
    options = parser.parse_args()
    results: dict[str, Any] = {}
    # A process for each measurement, so that its peak memory is its own.
    spawn = multiprocessing.get_context("spawn")
    with (
        command.workspace(options.keep) as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        for name in options.sets:
            scenes = load_scenes(options.data, name)
            with_near = name in ("indoor", "coco")
            results[name] = {
                kind: pool.submit(measure, kind, scenes, folder / name, with_near).result()
                for kind in options.pipelines
            }
            own = results[name].get("rover", {}).get("seconds_per_image")
            peer = results[name].get("crops", {}).get("seconds_per_image")
            if own and peer:
                results[name]["speedup_over_crops"] = peer / own
    command.report(results, options.json)


if __name__ == "__main__":
    main()
