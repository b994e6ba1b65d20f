"""Remembering 12-megapixel photos: enlarged ones, and mosaics, in which every object is small."""

from pathlib import Path
from typing import Any

from common.enlarging import mosaics
from common.releases import TODAY, Code
from common.scenes import load_scenes
from common.side_by_side import compared, measured

_ENLARGED = 24


def measure(data: Path, folder: Path, earlier: Code) -> dict[str, Any]:
    coco = load_scenes(data, "coco")
    sets = {
        "enlarged": mosaics(coco, 1, folder / "enlarged", _ENLARGED),
        "coco_mosaics": mosaics(coco, 3, folder / "coco"),
        "indoor_mosaics": mosaics(load_scenes(data, "indoor"), 2, folder / "indoor"),
    }
    return {
        name: compared(earlier, scenes) | {"untiled": measured(TODAY, scenes, tiling=False)}
        for name, scenes in sets.items()
    }
