"""Limits on input. Each lies above real use, and is checked before the memory is spent."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rover_agent.errors import RoverError

MAX_PIXELS = 260_000_000
MAX_BYTES = 1_000_000_000
MAX_FILES = 2_000_000
MAX_K = 10_000
MAX_QUERY_CHARACTERS = 2_000
MAX_METADATA_BYTES = 65_536
MAX_ROWS = 2_000_000
MAX_GOOD_IMAGES = 200
MAX_ZONE_POINTS = 1_000
MAX_WATCHES = 200
# In one lesson, and in one of its pictures.
MAX_TEACHING_PICTURES = 60
MAX_TEACHING_BOXES = 1_000
# Levels of lists, objects or elements in JSON, YAML and XML, and of folders in a path.
MAX_NESTING = 100
MAX_HEADING_CHARACTERS = 2_000
MAX_LINK_CHARACTERS = 8_000
# How many times its own size a workbook may unpack to, beyond what any workbook is allowed.
MAX_WORKBOOK_GROWTH = 100
WORKBOOK_ALLOWANCE_BYTES = 5_000_000
MAX_WORKBOOK_BYTES = 4_000_000_000
MAX_COCO_BYTES = 500_000_000
# The YOLO or VOC labels of one image.
MAX_LABEL_BYTES = 10_000_000
MAX_CLASS_LIST_BYTES = 1_000_000
MAX_CLASS_LIST_ALIASES = 10
MAX_TASK_BYTES = 100_000_000
# What the aliases of one YAML file may add to it.
MAX_ALIASED_VALUES = 500_000
MAX_RECIPE_BYTES = 65_536
MAX_RECIPE_LINE_CHARACTERS = 1_000
MAX_CLASSES_PER_IMAGE = 500


def _members(value: object) -> Iterable[object]:
    if isinstance(value, Mapping):
        return value.values()
    return value if isinstance(value, list | tuple) else ()


def too_deep(name: str) -> RoverError:
    return RoverError(f"{name} is nested over {MAX_NESTING} levels deep. Flatten it.")


def check_nesting(
    root: object, name: str, children: Callable[[Any], Iterable[object]] = _members
) -> None:
    """Refuse a tree that is too deep for recursive code. By default it is of lists and dicts."""
    level = [root]
    for _ in range(MAX_NESTING + 1):
        distinct = {id(child): child for parent in level for child in children(parent)}
        if not distinct:
            return
        level = list(distinct.values())
    raise too_deep(name)
