"""Answers worked out from evidence alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from rover_agent.answering.citations import cite
from rover_agent.answering.plans import Plan, Thing
from rover_agent.evidence import Answer, Evidence
from rover_agent.memory import Filters, Session

_MAX_CITED = 50
_MAX_LISTED_IMAGES = 10
_ABOUT_WHOLE_IMAGES = ("exists_together", "count_images", "which_images")


@dataclass(frozen=True)
class ObjectCountSettings:
    """Which hits are sure enough to count. Tuned with `benchmarks/ask.py`."""

    # The belief that a hit needs, if the detector knows the name.
    min_belief: float = 0.7
    # Otherwise, the share of the best hit's score that it needs.
    min_share_of_best: float = 0.6


COUNTING = ObjectCountSettings()


def compute(plan: Plan, session: Session, filters: Filters) -> Answer:
    """Carry out `plan` on the images that pass `filters`, and return the cited answer."""
    hits = _matching(plan, session, filters)
    images = list(dict.fromkeys(hit.source for hit in hits))
    order = {image: place for place, image in enumerate(images)}
    cited = sorted(hits, key=lambda hit: order[hit.source])[:_MAX_CITED]
    values: dict[str, bool | int | list[str]] = {
        "exists": bool(hits),
        "exists_together": bool(hits),
        "count": len(hits),
        "count_images": len(images),
        "which_images": images,
        "where": images,
    }
    text = _sentence(plan, len(hits), images, cited)
    return Answer(text=text, kind="computed", value=values[plan.form], evidence=cited)


def _matching(plan: Plan, session: Session, filters: Filters) -> list[Evidence]:
    found = [_sightings(session, thing, filters) for thing in plan.things]
    if plan.form == "count":
        found = [
            _countable(session, filters, thing, hits)
            for thing, hits in zip(plan.things, found, strict=True)
        ]
    if plan.form == "exists" and not plan.either and not all(found):
        return []
    by_id = {hit.id: hit for hits in found for hit in hits}
    if plan.form not in _ABOUT_WHOLE_IMAGES:
        return list(by_id.values())
    shown_in = [{hit.source for hit in hits} for hits in found]
    wanted = set.union(*shown_in) if plan.either else set.intersection(*shown_in)
    for thing in plan.without:
        wanted -= {hit.source for hit in _sightings(session, thing, filters)}
    return [hit for hit in by_id.values() if hit.source in wanted]


def _sightings(session: Session, thing: Thing, filters: Filters) -> list[Evidence]:
    return session.find(thing.name, None, near=thing.near, filters=filters)


def _countable(
    session: Session, filters: Filters, thing: Thing, hits: Sequence[Evidence]
) -> list[Evidence]:
    """A search may well list a doubtful box, or a part of an object. A count must not."""
    query = session.words(thing.name)
    objects = session.objects(hit.id for hit in hits)

    def is_sure(hit: Evidence) -> bool:
        if query.is_detector_name and hit.id in objects:
            belief = query.belief(objects[hit.id])
            if belief is not None:
                return belief >= COUNTING.min_belief
        return hit.score >= COUNTING.min_share_of_best * hits[0].score

    videos = {hit.source for hit in hits if hit.frame is not None and not thing.near}
    sure = [hit for hit in hits if hit.source not in videos and is_sure(hit)]
    if videos:
        timeline = session.timeline(thing.name, replace(filters, sources=tuple(videos)))
        sure += [seen.evidence for seen in timeline]
    distinct = {hit.entity or hit.id: hit for hit in sure}
    # What a search finds is there at least once.
    return list(distinct.values()) or list(hits[:1])


def _sentence(plan: Plan, count: int, images: Sequence[str], cited: Sequence[Evidence]) -> str:
    subject = _subject(plan)
    if not count:
        return f"Not seen: nothing in the remembered images matches {subject}."
    places = _places(images, cited)
    if plan.form == "count":
        text = f"I count {count:,} ({subject}), in {places}."
        if len(images) > 1:
            text += " An object in several photos counts in each."
        return text
    if plan.form in ("exists", "exists_together"):
        return f"Yes: {subject}, in {places}."
    showing = "image shows" if len(images) == 1 else "images show"
    return f"{len(images):,} {showing} {subject}: {places}."


def _subject(plan: Plan) -> str:
    conjunction = " or " if plan.either else " and "
    wanted = conjunction.join(map(str, plan.things))
    return wanted + "".join(f", without {thing}" for thing in plan.without)


def _places(images: Sequence[str], hits: Sequence[Evidence]) -> str:
    places = []
    for image in images[:_MAX_LISTED_IMAGES]:
        citations = cite(hit for hit in hits if hit.source == image)
        places.append(f"{PurePath(image).name} {citations}".strip())
    text = ", ".join(places)
    if len(images) > _MAX_LISTED_IMAGES:
        text += f" and {len(images) - _MAX_LISTED_IMAGES:,} more"
    return text
