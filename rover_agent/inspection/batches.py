"""Giving several shots to the surface model at once, where it is faster that way.

A shot that gets no patches here has them made when its turn comes.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from rover_agent.errors import RoverError
from rover_agent.inspection.part import GOOD, EnrolledPart, kept_copy, pixel_digest
from rover_agent.inspection.shots import Batching, Shot
from rover_agent.limits import MAX_GOOD_IMAGES
from rover_agent.perception.adapters import BatchingSurfaceModel, surface_batch_size


def for_inspecting(part: EnrolledPart) -> Batching | None:
    """Return how to batch shots that are compared with the good images, or None not to."""
    size = surface_batch_size(part.model)
    return Batching(size, partial(_to_inspect, part)) if size > 1 else None


def for_enrolling(part: EnrolledPart) -> Batching | None:
    """Return how to batch shots that are to become good images, or None not to."""
    size = surface_batch_size(part.model)
    return Batching(size, partial(_to_enrol, part)) if size > 1 else None


def _to_inspect(part: EnrolledPart, shots: Sequence[Shot]) -> list[Shot]:
    sample_range = part.sample_range()
    levelled = [shot.in_range(sample_range) for shot in shots]
    return _with_patches(part, levelled, range(len(levelled)))


def _to_enrol(part: EnrolledPart, shots: Sequence[Shot]) -> list[Shot]:
    """Only those that will be stored: not copies, and no more than there is room for."""
    sample_range = part.sample_range()
    levelled = [shot.in_range(sample_range) for shot in shots]
    held = {good.digest for good in part.collection.exemplars(GOOD)}
    new: dict[str, int] = {}
    for place, shot in enumerate(levelled):
        # Until a deep shot is stored, the range of the others is not known.
        has_its_levels = shot.exposure is None or sample_range is not None
        if has_its_levels and (digest := pixel_digest(shot.image)) not in held:
            new.setdefault(digest, place)
    room = max(0, MAX_GOOD_IMAGES - len(held))
    return _with_patches(part, levelled, list(new.values())[:room])


def _with_patches(part: EnrolledPart, shots: Sequence[Shot], places: Sequence[int]) -> list[Shot]:
    """The shots, of which those at `places` have their patches."""
    pictures = [kept_copy(shots[place].image) for place in places]
    model = cast(BatchingSurfaceModel, part.model)
    grids = list(model.patches_many(pictures)) if pictures else []
    if len(grids) != len(pictures):
        raise RoverError("The surface model's `patches_many` must give patches for each image.")
    by_place = dict(zip(places, grids, strict=True))
    return [replace(shot, patches=by_place.get(place)) for place, shot in enumerate(shots)]
