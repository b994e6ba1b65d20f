"""Measuring a further signal for remembered objects, once for each."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from pydantic import JsonValue

from rover_agent.errors import RoverError
from rover_agent.evidence import Box, Evidence, scaled_box
from rover_agent.memory.arguments import checked_text
from rover_agent.memory.pictures import Gallery
from rover_agent.perception.protocols import Signal
from rover_agent.store.records import StoredObject
from rover_agent.store.store import Store


def measure(
    signal: Signal, hits: Sequence[Evidence], gallery: Gallery, store: Store, namespace: str
) -> list[JsonValue]:
    """Return the signal's value for each hit. What is not yet stored is measured, and stored."""
    if isinstance(signal, type) or not (hasattr(signal, "name") and hasattr(signal, "measure")):
        raise RoverError(
            f"A signal is an object that has a `name` and a method `measure`; got {signal!r}."
        )
    name = checked_text(signal.name, "name")
    objects = {hit.id: gallery.held(hit) for hit in hits}
    values = store.signals.get(name, objects)
    unmeasured: dict[int, list[StoredObject]] = defaultdict(list)
    for found in objects.values():
        if found.id not in values:
            unmeasured[found.frame_id].append(found)
    for in_one_frame in unmeasured.values():
        measured = _measured(signal, in_one_frame, gallery)
        store.signals.put(namespace, name, measured)
        values |= measured
    return [values[hit.id] for hit in hits]


def _measured(
    signal: Signal, objects: Sequence[StoredObject], gallery: Gallery
) -> dict[int, JsonValue]:
    image, size = gallery.best(objects[0])
    boxes = [_in_whole_pixels(scaled_box(found.percept.box, size, image.size)) for found in objects]
    given = signal.measure(image, boxes)
    try:
        # Through JSON, so that a fresh value is the same as one that is read back.
        values = json.loads(json.dumps(given, default=_from_numpy))
    except (TypeError, ValueError) as fault:
        raise RoverError(
            f"The signal {signal.name} must give a list of values that JSON can hold ({fault})."
        ) from fault
    if not isinstance(values, list) or len(values) != len(boxes):
        raise RoverError(f"The signal {signal.name} must give a list, with a value for each box.")
    return {found.id: value for found, value in zip(objects, values, strict=True)}


def _in_whole_pixels(box: Box) -> Box:
    """So that a signal can slice an array with it, and never gets an empty crop."""
    left = math.floor(box.x0)
    top = math.floor(box.y0)
    return Box(left, top, max(left + 1, round(box.x1)), max(top + 1, round(box.y1)))


def _from_numpy(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"it cannot hold the type {type(value).__name__}")
