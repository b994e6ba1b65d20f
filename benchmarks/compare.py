"""What `compare` says of photos into which a labelled object is pasted, as the camera shakes."""

import io
import random
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from PIL import Image, ImageEnhance

from common import command
from common.metrics import MATCH_IOU, overlaps
from common.scenes import Scenes, by_half, load_scenes
from rover_agent import Evidence, VisualMemory, load_image
from rover_agent.evidence import Box, Comparison

PHOTOS = 30
# An object to paste is at least this many pixels each way, and is scaled to fit this share.
SMALLEST_OBJECT = 120
PASTED_SHARE = 0.28
# The second shot is shifted by up to this share, and up to this much lighter or darker.
SHAKE = 0.015
FLICKER = 0.15


class Trial(NamedTuple):
    photo: str
    change: str
    found: bool
    sure: bool
    # The sure changes that lie elsewhere.
    invented: int
    same_view: bool


def pasted(photo: Image.Image, thing: Image.Image, across: float) -> tuple[Image.Image, Box]:
    thing = thing.copy()
    thing.thumbnail((PASTED_SHARE * photo.width, PASTED_SHARE * photo.width))
    left = round(across * photo.width)
    top = (photo.height - thing.height) // 2
    result = photo.copy()
    result.paste(thing, (left, top))
    return result, Box(left, top, left + thing.width, top + thing.height)


def second_shot(photo: Image.Image, chance: random.Random) -> bytes:
    shift = [round(chance.uniform(-SHAKE, SHAKE) * side) for side in photo.size]
    shaken = photo.rotate(chance.uniform(-1, 1), Image.Resampling.BICUBIC, translate=shift)
    lit = ImageEnhance.Brightness(shaken).enhance(1 + chance.uniform(-FLICKER, FLICKER))
    saved = io.BytesIO()
    lit.save(saved, "JPEG", quality=85)
    return saved.getvalue()


def trial(photo: str, change: str, result: Comparison, places: Sequence[Box]) -> Trial:
    """A change that touches a pasted place is no invention: the object covers what was there."""
    said: dict[str, list[Evidence]] = {
        "appeared": result.appeared,
        "disappeared": result.disappeared,
        "moved": [move.after for move in result.moved],
    }
    right = [hit for hit in said.get(change, []) if overlaps(hit.box, places)[-1] >= MATCH_IOU]
    sure = [hit for hits in said.values() for hit in hits if hit.sure]
    invented = sum(not any(overlaps(hit.box, places)) for hit in sure)
    is_sure = any(hit.sure for hit in right)
    return Trial(photo, change, bool(right), is_sure, invented, result.same_view)


def trials(memory: VisualMemory, scenes: Scenes, chance: random.Random) -> list[Trial]:
    things = [
        (photo, box)
        for truth in scenes.classes.values()
        for photo, boxes in truth.items()
        for box in boxes
        if min(box.x1 - box.x0, box.y1 - box.y0) >= SMALLEST_OBJECT
    ]
    rows = []
    for photo in chance.sample(scenes.images, PHOTOS):
        donor, box = chance.choice([thing for thing in things if thing[0] != photo])
        thing = load_image(donor).crop(box)
        empty = load_image(photo)
        on_left, left = pasted(empty, thing, 0.1)
        on_right, right = pasted(empty, thing, 0.6)
        empty_again = second_shot(empty, chance)
        right_again = second_shot(on_right, chance)
        pairs = {
            "nothing": (photo, empty_again, []),
            "appeared": (photo, right_again, [right]),
            "disappeared": (on_left, empty_again, [left]),
            "moved": (on_left, right_again, [left, right]),
            "another view": (photo, donor, []),
        }
        for change, (before, after, places) in pairs.items():
            rows.append(trial(photo, change, memory.compare(before, after), places))
    return rows


def summary(rows: Sequence[Trial]) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for change in ("appeared", "disappeared", "moved"):
        own = [row for row in rows if row.change == change]
        results[f"{change}_found"] = fmean(row.found for row in own)
        results[f"{change}_sure"] = fmean(row.sure for row in own)
    results["pairs_with_an_invented_sure_change"] = fmean(row.invented > 0 for row in rows)
    results["view_right"] = fmean(row.same_view == (row.change != "another view") for row in rows)
    return results


def main() -> None:
    parser = command.parser(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    scenes = load_scenes(options.data, "coco")
    with command.workspace(options.keep) as folder, VisualMemory(folder / "compared") as memory:
        rows = trials(memory, scenes, random.Random(options.seed))
    command.report(by_half(rows, summary), options.json)


if __name__ == "__main__":
    main()
