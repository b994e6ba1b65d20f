"""The requests that change the memory."""

import os
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends
from pydantic import BaseModel

from rover_agent import Evidence, Lesson, RoverError, Zone
from rover_agent.web.jobs import Job
from rover_agent.web.served import Given

_LISTED_FAILURES = 20


def _check_writable(served: Given) -> None:
    if served.memory.read_only:
        raise RoverError("This memory is open read-only, so nothing was changed.")


router = APIRouter(dependencies=[Depends(_check_writable)])

Text = Annotated[str, Body(embed=True)]
Number = Annotated[int, Body(embed=True)]
Corners = tuple[float, float, float, float]


@router.post("/add")
def add(served: Given, path: Text) -> Job:
    # File managers put quotes around a copied path.
    typed = path.strip().strip("\"'")
    place = os.path.expanduser(typed)
    if not os.path.exists(place):
        raise RoverError(f"There is no folder or file {typed}. Give its whole path.")

    def work(job: Job) -> dict[str, Any]:
        job.begin("Glancing at photos, and watching videos")
        glanced = served.memory.remember(Path(place), glance=True, progress=job.progress)
        job.begin("Looking at each photo, and reading text")
        looked = served.memory.remember(Path(place), progress=job.progress)
        added = {*glanced.added, *looked.added}
        reasons = {one.source: one.reason for one in (*looked.failed, *glanced.failed)}
        return {
            "added": len(added),
            "unchanged": len({*looked.unchanged} - added),
            "skipped": len(looked.skipped),
            "failed": len(reasons),
            "reasons": list(reasons.values())[:_LISTED_FAILURES],
        }

    return served.jobs.start("add", f"Adding {typed}", work)


class Examples(BaseModel):
    """With neither hits nor boxes, more pictures are examined for the name."""

    name: str
    hits: list[Evidence] = []
    # By photo. A fully marked photo may have none.
    boxes: dict[str, list[Corners]] = {}
    fully_marked: bool = False

    @property
    def has_videos(self) -> bool:
        return any(hit.time is not None for hit in self.hits)

    def given(self) -> dict[str, list[Any]] | list[Evidence | tuple[str, Corners]]:
        """In the form that `teach` takes."""
        if not self.fully_marked:
            drawn = [(source, box) for source, boxes in self.boxes.items() for box in boxes]
            return [*self.hits, *drawn]
        marked: dict[str, list[Any]] = {source: list(boxes) for source, boxes in self.boxes.items()}
        for hit in self.hits:
            marked.setdefault(hit.source, []).append(hit)
        return marked


@router.post("/teach")
def teach(served: Given, examples: Examples) -> Job:
    for source, boxes in examples.boxes.items():
        served.entry(source)
        if not boxes and not examples.fully_marked:
            raise RoverError(
                "A photo that shows none teaches only beside fully marked ones. "
                "Mark every one in the other photos, and tick that box."
                + (" Hits in videos need a lesson of their own." if examples.has_videos else "")
            )
    for hit in examples.hits:
        served.entry(hit.source)

    def work(job: Job) -> dict[str, Any]:
        job.begin("Learning")
        earlier = {lesson.id for lesson in served.memory.lessons()}
        lesson = served.memory.teach(examples.name, examples.given() or None, progress=job.progress)
        return lesson.model_dump() | {"is_new": lesson.id not in earlier}

    return served.jobs.start("teach", f"Teaching “{examples.name}”", work)


@router.post("/reject")
def reject(served: Given, query: Text, hit: Evidence) -> Lesson:
    return served.memory.reject(query, hit)


@router.post("/undo")
def undo(served: Given, lesson: Number) -> Job:
    def work(job: Job) -> Lesson:
        job.begin("Learning afresh from what is left")
        return served.memory.undo(lesson, progress=job.progress)

    return served.jobs.start("undo", f"Undoing lesson {lesson}", work)


@router.post("/name")
def name(
    served: Given, thing: Annotated[int | str, Body()], name: Annotated[str | None, Body()] = None
) -> dict[str, str]:
    return {"entity": served.memory.name(thing, name)}


@router.post("/link")
def link(served: Given, name: Text, hit: Number) -> dict[str, str]:
    return {"entity": served.memory.merge(name, hit)}


@router.post("/unlink")
def unlink(served: Given, hit: Number) -> dict[str, str]:
    return {"entity": served.memory.split(hit)}


@router.post("/zone")
def zone(
    served: Given,
    source: Text,
    name: Text,
    points: Annotated[list[tuple[float, float]] | None, Body()] = None,
) -> Zone:
    served.entry(source)
    return served.memory.zone(name, points, source=source)


@router.post("/stop")
def stop(served: Given, job: Number) -> None:
    served.jobs.stop(job)


@router.post("/reported")
def reported(served: Given, job: Number) -> None:
    served.jobs.mark_reported(job)
