"""Reading a task's pictures, and putting them on one grid with an edit."""

from dataclasses import replace
from functools import partial

import numpy as np

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import checked_box, scaled_box
from rover_agent.geo.rasters import read_raster
from rover_agent.geo.scene import Scene, resized
from rover_agent.geo.task_files import LoadedTask
from rover_agent.geo.tasks import Task
from rover_agent.media.alignment import Mask, grey
from rover_agent.media.rasters import Raster
from rover_agent.media.sources import Source

_MIN_SIDE = 8


def input_of(loaded: LoadedTask) -> Raster | None:
    """Read the task's input, with its `pixel_size`. Returns None if it has no input."""
    task = loaded.task
    if task.input is None:
        return None
    source = _raster(loaded, "input", task.input)
    if min(source.size) < _MIN_SIDE:
        size = "x".join(map(str, source.size))
        raise RoverError(f"{loaded.origin}, input: it is only {size} pixels, too few to measure.")
    if task.pixel_size is None:
        return source
    return replace(source, pixel=(task.pixel_size, task.pixel_size))


def reference_of(loaded: LoadedTask, source: Raster | None) -> Raster | None:
    """Read the task's reference, stretched like its input `source`. Returns None if it has none."""
    if loaded.task.reference is None:
        return None
    return _raster(loaded, "reference", loaded.task.reference, source)


def scene_of(loaded: LoadedTask, edit: Source) -> Scene:
    """Read `edit` and the task's pictures, and return them as a scene."""
    task = loaded.task
    source = input_of(loaded)
    drawn = read_raster(edit, _bands(task) if source else {}, source)
    width, height = drawn.size
    if min(width, height) < _MIN_SIDE:
        raise BadImage(f"{edit.name} is only {width}x{height} pixels, too few to measure.")
    reference = reference_of(loaded, source)
    heights = None if task.elevation is None else _raster(loaded, "elevation", task.elevation)

    scene = Scene(source, drawn, reference, heights, task.instruction)
    scene.keeps_layout = task.consistency == "overall"
    scene.mask_file = partial(_mask_file, loaded, scene.shape, "check")
    scene.region = _region(loaded, scene)
    return scene


def _bands(task: Task) -> dict[str, int]:
    return {str(role): number for role, number in task.bands.items()}


def _raster(loaded: LoadedTask, field: str, name: str, like: Raster | None = None) -> Raster:
    bands = _bands(loaded.task) if field in ("input", "reference") else {}
    try:
        return read_raster(loaded.file(name, field), bands, like)
    except BadImage as fault:  # the task's fault, which must not count against an editor
        raise RoverError(f"{loaded.origin}, {field}: {fault}") from None


def _mask_file(loaded: LoadedTask, shape: tuple[int, int], field: str, name: str) -> Mask:
    raster = _raster(loaded, field, name)
    values = grey(raster.picture) if raster.values is None else raster.values
    is_set = values > values.max() / 2
    return resized(is_set, shape) > 0.5


def _region(loaded: LoadedTask, scene: Scene) -> Mask | None:
    given = loaded.task.region
    if given is None:
        return None
    if isinstance(given, str):
        return _mask_file(loaded, scene.shape, "region", given)
    try:
        box = checked_box(given, scene.size)
    except BadImage as fault:
        raise RoverError(f"{loaded.origin}, region: {fault}") from None
    box = scaled_box(box, scene.size, scene.shape[::-1])
    region = np.zeros(scene.shape, bool)
    region[int(box.y0) : round(box.y1), int(box.x0) : round(box.x1)] = True
    return region
