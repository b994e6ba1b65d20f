"""Sweeping the remembered images for a catalog's logos or products."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from rover_agent.catalog.candidates import Candidates
from rover_agent.catalog.crops import CropReader
from rover_agent.catalog.feedback import Feedback
from rover_agent.catalog.matching import match_photo
from rover_agent.catalog.results import Audit, Match
from rover_agent.errors import RoverError
from rover_agent.evidence import Progress, scaled_box
from rover_agent.memory import Session, StoredObject


@dataclass(frozen=True)
class AuditSettings:
    """Which images an audit looks at, and for how much. No benchmark runs an audit yet.

    Stored boxes were not cut for logos, so they only rule out images that show no trace of one.
    """

    # An image is looked at if a stored object fits a logo, or a product, better than this.
    min_logo_fit: float = -0.13
    min_product_fit: float = -0.2
    # The most matches in one image.
    matches_per_image: int = 20


AUDIT = AuditSettings()


def audit_sources(
    session: Session,
    feedback: Feedback,
    sources: Sequence[str],
    *,
    required: Sequence[str],
    forbidden: Sequence[str],
    thorough: bool,
    progress: Progress | None,
) -> Audit:
    """Return where each product appears in `sources`, and which of them break the rules.

    `required` and `forbidden` hold exact SKUs. With `thorough`, no image is passed over.
    """
    if not sources:
        raise RoverError("No images are remembered. Remember the library first, then audit it.")
    result = Audit(checked=list(sources), found={}, missing={}, forbidden={})
    for done, source in enumerate(sources, start=1):
        matches = _best_matches(session, feedback, source, thorough)
        for sku, match in matches.items():
            result.found.setdefault(sku, []).append(match)
        if lacking := [sku for sku in required if sku not in matches]:
            result.missing[source] = lacking
        if shown := [sku for sku in forbidden if sku in matches]:
            result.forbidden[source] = shown
        if progress is not None:
            progress(done, len(sources), source)
    return result


def _best_matches(
    session: Session, feedback: Feedback, source: str, thorough: bool
) -> dict[str, Match]:
    """By SKU: each product's best match over all the frames of a source."""
    best: dict[str, Match] = {}
    for objects in _objects_by_frame(session, source):
        if not thorough and not _shows_a_trace(objects, feedback.candidates):
            continue
        image, full_size = _pixels(session, objects[0])
        reader = CropReader(session.perceiver, feedback, image)
        for match in match_photo(reader, source, AUDIT.matches_per_image):
            if match.sku not in best or match.score > best[match.sku].score:
                box = scaled_box(match.box, image.size, full_size)
                best[match.sku] = match.model_copy(update={"box": box, "time": objects[0].time})
    return best


def _objects_by_frame(session: Session, source: str) -> Iterable[list[StoredObject]]:
    by_frame = defaultdict(list)
    for stored in session.objects_in(source):
        by_frame[stored.frame_id].append(stored)
    return by_frame.values()


def _shows_a_trace(objects: list[StoredObject], candidates: Candidates) -> bool:
    vectors = np.array([stored.percept.vector for stored in objects])
    min_fits = np.where(candidates.is_logo, AUDIT.min_logo_fit, AUDIT.min_product_fit)
    return bool((candidates.fits(vectors) > min_fits).any())


def _pixels(session: Session, stored: StoredObject) -> tuple[Image.Image, tuple[int, int]]:
    """The picture that an object is in, and its full size. A video's frame has only a preview."""
    if stored.frame is not None:
        return session.preview(stored)
    _, image, full_size = session.opened(stored.source, as_remembered=True)
    return image, full_size
