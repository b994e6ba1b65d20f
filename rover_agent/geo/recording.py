"""Verdicts and changed regions in the memory."""

from rover_agent.evidence import Box, scaled_box
from rover_agent.geo.results import SCORES, Verdict, in_words
from rover_agent.media.rasters import Raster
from rover_agent.media.sources import Source
from rover_agent.memory import Mark, Session

CHANGED = "changed region"
VERDICT = "verdict"
_MAX_FAILURES = 50
_MAX_QUESTION_CHARACTERS = 300


def remember_edit(
    session: Session, edit: Source, raster: Raster, **facts: object
) -> tuple[str, tuple[int, int]]:
    """Remember `edit` with `facts` as metadata, and return its name and size in the memory."""
    size = raster.size
    if raster.valid is not None or edit.is_remembered:
        facts["file"] = edit.name
    # A reader of the file would not know the task's `bands`, or would not find the file.
    if raster.is_recoloured or edit.is_remembered:
        edit = Source.of_image(raster.picture)
        size = raster.picture.size
    old = session.own_record(edit.name)
    metadata = {**old.metadata, **facts} if old else facts
    session.remember_photo(edit, metadata, tiling=False)
    return edit.name, size


def record(session: Session, edit: Source, raster: Raster, verdict: Verdict) -> None:
    """Remember `edit`, and mark the verdict and the changed regions on it."""
    fields = verdict.as_json()
    failures = verdict.failures[:_MAX_FAILURES]
    facts = {
        "task": verdict.task,
        "verdict": in_words(verdict),
        "failed": [failure.question[:_MAX_QUESTION_CHARACTERS] for failure in failures],
        **{score: fields[score] for score in SCORES},
    }
    name, size = remember_edit(session, edit, raster, **facts)
    verdict_mark = Mark(Box(0, 0, *size), VERDICT, f"{in_words(verdict)} edit", fields)
    region_marks = [
        Mark(scaled_box(box, verdict.size, size), CHANGED, CHANGED, {})
        for box in verdict.changed.boxes
    ]
    marks = session.marks(f"edit:{verdict.task}")
    stored = marks.put(name, raster.picture, size, [verdict_mark, *region_marks])
    # An edit that is verified again has its mark already, with the earlier verdict.
    marks.revise(stored[0], verdict_mark)
