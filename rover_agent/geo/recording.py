"""Verdicts and changed regions in the memory."""

from rover_agent.evidence import Box, scaled_box
from rover_agent.geo.results import SCORES, Verdict, in_words
from rover_agent.media.rasters import Raster
from rover_agent.media.sources import Source
from rover_agent.memory import Mark, Session

CHANGED, VERDICT = "changed region", "verdict"


def remembered(
    session: Session, edit: Source, raster: Raster, **facts: object
) -> tuple[str, tuple[int, int]]:
    """Its name in the memory, and its size there."""
    size = raster.size
    if raster.valid is not None or edit.is_remembered:
        facts["file"] = edit.name
    # A reader of the file would not know the task's `bands`, or would not find the file.
    if raster.is_recoloured or edit.is_remembered:
        edit = Source.of_image(raster.picture)
        size = raster.picture.size
    old = session.own_record(edit.name)
    metadata = {**(old.metadata if old else {}), **facts}
    session.remember_photo(edit, metadata, tiling=False)
    return edit.name, size


def record(session: Session, edit: Source, raster: Raster, verdict: Verdict) -> None:
    whole = verdict.as_json()
    facts = {
        "task": verdict.task,
        "verdict": in_words(verdict),
        "failed": [outcome.question[:300] for outcome in verdict.failures][:50],
        **{name: whole[name] for name in SCORES},
    }
    name, size = remembered(session, edit, raster, **facts)
    marks = [Mark(Box(0, 0, *size), VERDICT, f"{in_words(verdict)} edit", whole)]
    marks += [
        Mark(scaled_box(b, verdict.size, size), CHANGED, CHANGED, {}) for b in verdict.changed.boxes
    ]
    kept = session.marks(f"edit:{verdict.task}")
    kept.revise(kept.put(name, raster.picture, size, marks)[0], marks[0])
