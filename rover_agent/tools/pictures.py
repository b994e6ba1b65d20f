"""Pictures for a model, which come out the same each time that they are drawn.

Their words and boxes come from the messages, and their pixels from the memory's reduced copies.
So naming an entity, relabelling a defect, or moving or deleting a file changes none of them.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence
from rover_agent.media.decode import reduced
from rover_agent.media.drawing import Panel, contact_sheet, image_block, with_doubt
from rover_agent.memory import Session, StoredObject

CAPTION = "The evidence from the tool, with each box marked by its id."
ImageBlock = dict[str, str]

_EVIDENCE_PER_SHEET = 9
# In base64, so that fifty pictures make a request of under 20 MB.
_MOST_CHARACTERS = 380_000
# A picture that is too large has its sides multiplied by this, until it fits.
_SHRINK = 0.85
_CACHED_PICTURES = 128


def best_evidence(
    artifacts: Iterable[Mapping[str, Any]], grounding_actions: Collection[str]
) -> list[Evidence]:
    """For one sheet, on which each of the parallel calls gets its best hits."""
    ranked = [
        (rank, hit, bool(artifact.get("searched")))
        for artifact in artifacts
        if artifact.get("action") in grounding_actions
        for rank, hit in enumerate(artifact["evidence"])
    ]
    ranked.sort(key=lambda entry: entry[0])
    distinct = {hit["id"]: (hit, searched) for _, hit, searched in ranked}
    best = []
    for hit, searched in list(distinct.values())[:_EVIDENCE_PER_SHEET]:
        evidence = Evidence.model_validate(hit)
        best.append(with_doubt(evidence) if searched else evidence)
    return best


class Pictures:
    """Drawings are cached, but the memory is asked each time, so nothing forgotten is shown."""

    def __init__(self) -> None:
        self._sheet = lru_cache(_CACHED_PICTURES)(_draw_sheet)
        self._whole = lru_cache(_CACHED_PICTURES)(_draw_whole)

    def sheet(self, session: Session, evidence: Sequence[Evidence]) -> ImageBlock | None:
        """None if all of the evidence has been forgotten."""
        held = session.objects(hit.id for hit in evidence)
        kept = tuple(hit for hit in evidence if hit.id in held)
        return dict(self._sheet(session, kept)) if kept else None

    def whole(self, session: Session, scene: StoredObject) -> ImageBlock:
        return dict(self._whole(session, scene.id))


def _held(session: Session, object_id: int) -> StoredObject:
    found = session.objects([object_id]).get(object_id)
    if found is None:
        raise RoverError(f"Evidence #{object_id} has just been forgotten. Search again.")
    return found


def _draw_whole(session: Session, scene_id: int) -> ImageBlock:
    picture, _ = session.preview(_held(session, scene_id))
    return _bounded_block(picture)


def _draw_sheet(session: Session, evidence: tuple[Evidence, ...]) -> ImageBlock:
    panels: dict[int, Panel] = {}
    for hit in evidence:
        found = _held(session, hit.id)
        if hit.frame != found.frame:
            # Only the video has the frames between a track's stored views, and it may go away.
            view = {"box": found.percept.box, "frame": found.frame, "time": found.time}
            hit = hit.model_copy(update=view)
        if found.frame_id not in panels:
            preview, size = session.preview(found)
            panels[found.frame_id] = Panel(preview, size, evidence=[])
        panels[found.frame_id].evidence.append(hit)
    return _bounded_block(contact_sheet(list(panels.values())))


def _bounded_block(picture: Image.Image) -> ImageBlock:
    side = max(picture.size)
    block = image_block(picture)
    while len(block["base64"]) > _MOST_CHARACTERS:
        side = int(side * _SHRINK)
        block = image_block(reduced(picture, side))
    return block
