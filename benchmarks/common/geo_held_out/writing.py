"""Writes the tasks as pictures and a `cases.json` that `listed_cases` reads."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from common.geo_held_out import maps, scenes, tectonics, terrain
from common.geo_held_out.painting import Array, as_image
from common.geo_held_out.task import PaintedTask

_PAINTERS = (
    scenes.coastal_erosion,
    scenes.bend_migration,
    terrain.coastal_flood,
    terrain.stream_network,
    scenes.southern_cyclone,
    maps.summer_monsoon,
    terrain.winter_snowline,
    maps.winter_sea_ice,
    maps.pipeline_corridor,
    maps.dry_footprints,
    tectonics.reverse_fault,
    tectonics.strike_slip,
)


def write_cases(geo: Path, folder: Path) -> None:
    """Paint the twelve tasks from the files under `geo`, and write them into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    cases = []
    for painter in _PAINTERS:
        name = painter.__name__
        task = painter(geo)
        given = _write_task(name, task, folder)
        cases.append({"task": given, "edits": _write_edits(name, task, folder)})
    (folder / "cases.json").write_text(json.dumps(cases, indent=1))


def _write_task(name: str, task: PaintedTask, folder: Path) -> dict[str, Any]:
    given = {
        "id": name,
        "category": task.category,
        "instruction": task.instruction,
        "input": f"{name}-input.png",
        "reference": f"{name}-reference.png",
        "rubric": [{"question": text, "check": check} for text, check in task.rubric.items()],
        "notes": {"rubric": list(task.rubric)},
        **task.fields,
    }
    as_image(task.input).save(folder / given["input"])
    as_image(task.reference).save(folder / given["reference"])
    for file, mask in task.masks.items():
        as_image(255 * mask).save(folder / file)
    if task.elevation is not None:
        given["elevation"] = f"{name}-elevation.tif"
        Image.fromarray(task.elevation.astype(np.float32)).save(folder / given["elevation"])
    return given


def _write_edits(name: str, task: PaintedTask, folder: Path) -> dict[str, bool]:
    verdicts = {}
    for edit, picture in (task.right | task.wrong | {"unchanged": task.input}).items():
        file = f"{name}--{edit}.png"
        as_image(picture).save(folder / file)
        verdicts[file] = edit in task.right
    file = f"{name}--delivered.jpg"
    _delivered(next(iter(task.right.values()))).save(folder / file, quality=88)
    verdicts[file] = True
    return verdicts


def _delivered(picture: Array) -> Image.Image:
    """As an image editor returns it: resized, and a little warmer."""
    image = as_image(picture * (1.02, 1.0, 0.97) + 3)
    scale = 1024 / max(image.size)
    size = (round(image.width * scale), round(image.height * scale))
    return image.resize(size, Image.Resampling.LANCZOS)
