"""Sweeping the remembered images for a catalog's logos or products."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from rover_agent.catalog.candidates import Candidates
from rover_agent.catalog.crops import batch_size
from rover_agent.catalog.feedback import Feedback
from rover_agent.catalog.matching import match_photo, readers_of
from rover_agent.catalog.packs import PackWords
from rover_agent.catalog.results import Audit, Match
from rover_agent.errors import RoverError
from rover_agent.evidence import Progress, scaled_box
from rover_agent.memory import Session, StoredObject
from rover_agent.perception.feeding import in_batches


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


class _Frame(NamedTuple):
    # Any of its objects.
    stored: StoredObject
    image: Image.Image
    full_size: tuple[int, int]


def audit_sources(
    session: Session,
    feedback: Feedback,
    packs: PackWords | None,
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
    frames = _frames_to_match(session, feedback.candidates, sources, thorough, progress)
    best = _best_matches(session, feedback, packs, frames)
    for source in sources:
        matches = best.get(source, {})
        for sku, match in matches.items():
            result.found.setdefault(sku, []).append(match)
        if lacking := [sku for sku in required if sku not in matches]:
            result.missing[source] = lacking
        if shown := [sku for sku in forbidden if sku in matches]:
            result.forbidden[source] = shown
    return result


def _frames_to_match(
    session: Session,
    candidates: Candidates,
    sources: Sequence[str],
    thorough: bool,
    progress: Progress | None,
) -> Iterator[StoredObject]:
    """One object of each frame that is worth a look. `progress` leads by what is read ahead."""
    for done, source in enumerate(sources, start=1):
        for objects in _objects_by_frame(session, source):
            # A glance would miss a small logo.
            if thorough or objects[0].is_glanced or _shows_a_trace(objects, candidates):
                yield objects[0]
        if progress is not None:
            progress(done, len(sources), source)


def _best_matches(
    session: Session, feedback: Feedback, packs: PackWords | None, frames: Iterable[StoredObject]
) -> dict[str, dict[str, Match]]:
    """By source and by SKU: each product's best match over all the frames of a source."""
    by_source: dict[str, dict[str, Match]] = defaultdict(dict)
    size = batch_size(session.perceiver, feedback)
    for batch in in_batches(frames, partial(_read, session), size):
        readers = readers_of(session.perceiver, feedback, [frame.image for frame in batch])
        for (stored, image, full_size), reader in zip(batch, readers, strict=True):
            best = by_source[stored.source]
            for match in match_photo(reader, packs, stored.source, AUDIT.matches_per_image):
                if match.sku not in best or match.score > best[match.sku].score:
                    box = scaled_box(match.box, image.size, full_size)
                    best[match.sku] = match.model_copy(update={"box": box, "time": stored.time})
    return by_source


def _objects_by_frame(session: Session, source: str) -> Iterable[list[StoredObject]]:
    by_frame = defaultdict(list)
    for stored in session.objects_in(source):
        by_frame[stored.frame_id].append(stored)
    return by_frame.values()


def _shows_a_trace(objects: list[StoredObject], candidates: Candidates) -> bool:
    vectors = np.array([stored.percept.vector for stored in objects])
    min_fits = np.where(candidates.is_logo, AUDIT.min_logo_fit, AUDIT.min_product_fit)
    return bool((candidates.fits(vectors) > min_fits).any())


def _read(session: Session, stored: StoredObject) -> _Frame:
    """The picture that an object is in. A video's frame has only a preview."""
    if stored.frame is not None:
        return _Frame(stored, *session.preview(stored))
    _, image, full_size = session.opened(stored.source, as_remembered=True)
    return _Frame(stored, image, full_size)
