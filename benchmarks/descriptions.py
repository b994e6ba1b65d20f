"""Phrases about position and colour, true and false, and what grounding them costs."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from common import command
from common.memories import fresh_memory
from common.metrics import MATCH_IOU, overlaps
from common.scenes import by_half, load_scenes
from rover_agent import VisualMemory
from rover_agent.evidence import Box

SETS = ("relations", "colours")
TIMED_PHOTOS = 20


class Outcome(NamedTuple):
    photo: str
    kind: str
    is_true: bool
    # A true phrase's first box fits, or a false phrase has no hit.
    right: bool
    sure: bool


def outcome(memory: VisualMemory, photo: str, phrase: dict[str, Any]) -> Outcome:
    hits = memory.ground(phrase["phrase"], photo)
    is_sure = bool(hits) and hits[0].sure
    if phrase["box"] is None:
        return Outcome(photo, phrase["kind"], False, not hits, is_sure)
    fits = bool(hits) and overlaps(hits[0].box, [Box(*phrase["box"])])[0] >= MATCH_IOU
    return Outcome(photo, phrase["kind"], True, fits, is_sure)


def summary(outcomes: Sequence[Outcome]) -> dict[str, float]:
    return {
        "first_box_right": fmean(one.right for one in outcomes if one.is_true),
        "false_refused": fmean(one.right for one in outcomes if not one.is_true),
        "sure_right": fmean([one.right for one in outcomes if one.sure] or [0]),
        "true_and_sure": fmean(one.sure for one in outcomes if one.is_true),
        "phrases": len(outcomes),
    }


def score_phrases(data: Path, name: str, folder: Path) -> dict[str, Any]:
    phrases = json.loads((data / "scenes" / f"{name}.json").read_bytes())
    photos = [str((data / "scenes" / phrase["file_name"]).resolve()) for phrase in phrases]
    with fresh_memory(folder / "described", sorted(set(photos))) as memory:
        outcomes = [outcome(memory, *pair) for pair in zip(photos, phrases, strict=True)]
    true = [one for one in outcomes if one.is_true]
    kinds = {one.kind: fmean(o.right for o in true if o.kind == one.kind) for one in true}
    return by_half(outcomes, summary) | {"first_box_right_by_kind": kinds}


def time_grounding(data: Path, folder: Path) -> dict[str, float]:
    """Each photo is remembered, and then each of its classes is grounded, twice."""
    scenes = load_scenes(data, "coco")
    warm_up, *photos = scenes.images[: TIMED_PHOTOS + 1]
    remembering = []
    first = []
    again = []
    with fresh_memory(folder / "timed", [warm_up]) as memory:
        for name in scenes.classes:  # loads the models, and embeds the words
            memory.ground(name, warm_up)
        for photo in photos:
            remembering.append(_seconds(memory.remember, photo))
            names = [name for name, truth in scenes.classes.items() if photo in truth]
            first += [_seconds(memory.ground, name, photo) for name in names]
            again += [_seconds(memory.ground, name, photo) for name in names]
    unit = fmean(remembering)
    return {
        "mean_over_remembering": fmean(first) / unit,
        "slowest_over_remembering": max(first) / unit,
        "asked_again_over_remembering": fmean(again) / unit,
    }


def _seconds(function: Any, *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def main() -> None:
    parts = [*SETS, "cost"]
    parser = command.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    with command.workspace(options.keep) as folder:
        results = {
            part: score_phrases(options.data, part, folder)
            if part in SETS
            else time_grounding(options.data, folder)
            for part in options.parts
        }
    command.report(results, options.json)


if __name__ == "__main__":
    main()
