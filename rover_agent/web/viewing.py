"""The requests that ask the memory something."""

import base64
import io
from collections import defaultdict
from itertools import groupby
from typing import Annotated, Any

from fastapi import APIRouter, Query
from PIL import Image

from rover_agent import Event, ask
from rover_agent.web.caveats import logged_caveats
from rover_agent.web.served import Given, Served

router = APIRouter()

# How many of a list's items one screen shows.
_PAGE = 48
_STEPS_ON_A_PAGE = 10
_MOST_HITS = 480
# A search that examples fill is made again for this many times the hits, and then for the most.
_WIDENING = 4
_DEEPEST = 10_000
_STORED_SIDE = 896
_LARGEST_SIDE = 2000
_JPEG_QUALITY = 85
_IN_AN_AREA = {"enter": "entered", "stay": "stayed", "leave": "left"}

Start = Annotated[int, Query(ge=0)]
Json = dict[str, Any]


def _page(items: list[Any], start: int, size: int = _PAGE) -> Json:
    return {"total": len(items), "size": size, "items": items[start : start + size]}


@router.get("/state")
def state(served: Given) -> Json:
    return {"read_only": served.memory.read_only, "jobs": served.jobs.listed()}


@router.get("/sources")
def sources(
    served: Given,
    containing: str = "",
    start: Start = 0,
    k: Annotated[int, Query(le=_PAGE)] = _PAGE,
) -> Json:
    listing = served.memory.browse(containing=containing, start=start, k=k)
    return {"total": listing.total, "size": k, "items": listing.sources}


@router.get("/source")
def source(served: Given, source: str) -> Json:
    return served.entry(source)


@router.get("/picture")
def picture(
    served: Given,
    source: str,
    side: Annotated[int, Query(ge=16, le=_LARGEST_SIDE)],
    time: float = 0,
) -> Json:
    shown = served.memory.picture(source, time=time, full=side > _STORED_SIDE)
    return {"address": _data_url(shown.image, side), "size": shown.size, "time": shown.time}


def _data_url(image: Image.Image, side: int) -> str:
    image.thumbnail((side, side))
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=_JPEG_QUALITY)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"


@router.get("/objects")
def objects(served: Given, source: str) -> Json:
    served.entry(source)
    with logged_caveats() as caveats:
        return {"items": served.memory.describe(source), "caveats": caveats}


@router.get("/text")
def text(served: Given, source: str, start: Start = 0) -> Json:
    served.entry(source)
    with logged_caveats() as caveats:
        return _page(served.memory.read(source), start) | {"caveats": caveats}


@router.get("/appearances")
def appearances(served: Given, source: str, start: Start = 0) -> Json:
    page = _page(served.memory.timeline(source=source), start)
    return page | {"rejected": _rejected(served, source)}


def _rejected(served: Served, source: str) -> dict[int, list[str]]:
    """What each object was said not to be. A list that no words chose still has its label."""
    names = defaultdict(list)
    for lesson in served.memory.lessons():
        if lesson.evidence is not None and lesson.evidence.source == source:
            names[lesson.evidence.id].append(lesson.name)
    return names


@router.get("/sightings")
def sightings(served: Given, source: str, time: float) -> Json:
    tracks = served.memory.tracks(source, since=time, until=time)
    return {"items": [hit for track in tracks for hit in track.sightings]}


@router.get("/find")
def find(
    served: Given,
    k: Annotated[int, Query(ge=1, le=_MOST_HITS)],
    query: str | None = None,
    text: str | None = None,
) -> Json:
    """The user's own examples score best, so they come apart, and do not use up the `k`."""
    for asked in (k, _WIDENING * k, _DEEPEST):
        found = served.memory.explain(query, asked, text=text)
        hits = [hit for hit in found.hits if not hit.is_example]
        if len(hits) >= k or len(found.hits) < asked:
            break
    examples = [hit for hit in found.hits if hit.is_example]
    return found.model_dump(exclude={"hits"}) | {"hits": hits[:k], "examples": examples[:k]}


@router.get("/ask")
def answer(served: Given, question: str) -> Json:
    return ask(served.memory, question, model=served.model).model_dump()


@router.get("/zones")
def zones(served: Given, source: str) -> Json:
    return {"items": served.memory.zones(source)}


@router.get("/events")
def events(served: Given, source: str, zone: str, query: str = "", start: Start = 0) -> Json:
    with logged_caveats() as caveats:
        found = served.memory.events(query.strip() or None, zone=zone, source=source)
    page = _page(found, start)
    page["items"] = [event.model_dump() | {"deed": event.deed()} for event in page["items"]]
    return page | {
        "caveats": caveats,
        "counts": _counts(found),
        "rejected": _rejected(served, source),
    }


def _counts(events: list[Event]) -> list[Json]:
    """Crossings by their direction, and the others by their kind."""
    sureness = defaultdict(list)
    for event in events:
        words = f"going {event.direction}" if event.direction else _IN_AN_AREA[event.kind]
        sureness[words].append(event.sure)
    return [{"words": words, "all": len(own), "sure": sum(own)} for words, own in sureness.items()]


@router.get("/lessons")
def lessons(served: Given, start: Start = 0) -> Json:
    return _page(served.memory.lessons()[::-1], start)


@router.get("/threads")
def threads(served: Given, start: Start = 0) -> Json:
    return _page(list(served.memory.threads().items()), start)


@router.get("/thread-size")
def thread_size(served: Given, thread: str) -> Json:
    return {"entries": served.memory.threads().get(thread, 0)}


@router.get("/steps")
def steps(served: Given, thread: str, start: Start = 0) -> Json:
    """`numbers` has every step's number, so that a link can lead to another page."""
    entries = served.memory.working_space(thread)
    by_step = {step: list(own) for step, own in groupby(entries, lambda entry: entry.step)}
    return _page(list(by_step.values()), start, _STEPS_ON_A_PAGE) | {"numbers": list(by_step)}
