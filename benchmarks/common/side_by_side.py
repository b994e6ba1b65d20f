"""Labelled photos, remembered and searched by today's code and by an earlier commit's."""

import tempfile
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from common.metrics import BoxHit, box_ap, image_ap
from common.releases import TODAY, Code
from common.scenes import Scenes
from common.timed import remember_and_find
from rover_agent.evidence import Box


def search_figures(hits_by_name: Mapping[str, Sequence[Any]], scenes: Scenes) -> dict[str, float]:
    """Box AP50 and image mAP, from each class's sources and boxes, the best first."""
    boxes = []
    images = []
    for name, truth in scenes.classes.items():
        hits = [
            BoxHit(source, Box(*box))
            for source, box in hits_by_name[name]
            if source not in scenes.unchecked[name]
        ]
        boxes.append(box_ap(hits, truth, scenes.partly_boxed[name]))
        images.append(image_ap(hits, truth))
    return {"box_ap50": fmean(boxes), "image_map": fmean(images)}


def measured(code: Code, scenes: Scenes, **options: Any) -> dict[str, float]:
    """One code's seconds a photo, peak memory and search figures, in a new memory."""
    with tempfile.TemporaryDirectory() as folder:
        result = code.call(remember_and_find, folder, scenes.images, list(scenes.classes), options)
    hits = result.pop("hits")
    return result | search_figures(hits, scenes)


def compared(earlier: Code, scenes: Scenes) -> dict[str, Any]:
    before = measured(earlier, scenes)
    after = measured(TODAY, scenes)
    gain = before["seconds"] / after["seconds"]
    return {"earlier": before, "today": after, "times_as_fast": gain}
