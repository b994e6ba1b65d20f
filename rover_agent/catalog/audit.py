"""Sweeping the remembered images for a catalog's logos or products."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

from rover_agent.catalog.lessons import Lessons
from rover_agent.catalog.matching import Matcher
from rover_agent.catalog.results import Audit, Match
from rover_agent.errors import RoverError
from rover_agent.evidence import Progress, scaled_box
from rover_agent.memory import Session, StoredObject

# Stored boxes were not cut for logos, so they only rule out images that show no trace of one.
_TRACE_OF_LOGO, _TRACE_OF_PRODUCT = -0.13, -0.2
_PER_IMAGE = 20


def _frames(session: Session, source: str) -> Iterable[list[StoredObject]]:
    by_frame = defaultdict(list)
    for found in session.objects_in(source):
        by_frame[found.frame_id].append(found)
    return by_frame.values()


def _pixels(session: Session, found: StoredObject) -> tuple[Image.Image, tuple[int, int]]:
    if found.frame is not None:
        return session.preview(found)
    return session.opened(found.source, as_remembered=True)[1:]


def audit(
    session: Session,
    lessons: Lessons,
    sources: Sequence[str],
    rules: tuple[list[int], list[int]],
    thorough: bool,
    progress: Progress | None,
) -> Audit:
    """`rules` are the rows of the required and of the forbidden products."""
    if not sources:
        raise RoverError("No images are remembered. Remember the library first, then audit it.")
    lineup = lessons.lineup
    required, forbidden = ([lineup.products[row].sku for row in rows] for rows in rules)
    trace = np.where(lineup.is_logo, _TRACE_OF_LOGO, _TRACE_OF_PRODUCT)
    result = Audit(checked=list(sources), found={}, missing={}, forbidden={})
    for done, source in enumerate(sources, start=1):
        best: dict[str, Match] = {}
        for objects in _frames(session, source):
            fits = lineup.fits(np.array([found.percept.vector for found in objects]))
            if not thorough and not (fits > trace).any():
                continue
            image, size = _pixels(session, objects[0])
            matcher = Matcher(session.perceiver, lessons, image)
            for match in matcher.match(source, _PER_IMAGE, None):
                if match.sku not in best or match.score > best[match.sku].score:
                    place = {
                        "box": scaled_box(match.box, image.size, size),
                        "time": objects[0].time,
                    }
                    best[match.sku] = match.model_copy(update=place)
        for sku, match in best.items():
            result.found.setdefault(sku, []).append(match)
        if lacking := [sku for sku in required if sku not in best]:
            result.missing[source] = lacking
        if shown := [sku for sku in forbidden if sku in best]:
            result.forbidden[source] = shown
        if progress is not None:
            progress(done, len(sources), source)
    return result
