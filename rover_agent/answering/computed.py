"""Answers worked out from evidence alone."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePath

from rover_agent.answering.plans import Plan, Thing
from rover_agent.evidence import Answer, Evidence
from rover_agent.memory import Filters, Session

_CITED, _LISTED = 50, 10
# Tuned with benchmarks/ask.py.
_COUNTED_BELIEF, _COUNTED_SHARE_OF_BEST = 0.7, 0.6


def sightings(session: Session, thing: Thing, filters: Filters) -> list[Evidence]:
    return session.find(thing.name, None, near=thing.near, filters=filters)


def _countable(
    session: Session, filters: Filters, thing: Thing, hits: Sequence[Evidence]
) -> list[Evidence]:
    """A search may well list a doubtful box, or a part of an object. A count must not."""
    query, objects = session.words(thing.name), session.objects(hit.id for hit in hits)

    def is_sure(hit: Evidence) -> bool:
        known = query.is_detector_name and hit.id in objects
        if known and (belief := query.belief(objects[hit.id])) is not None:
            return belief >= _COUNTED_BELIEF
        return hit.score >= _COUNTED_SHARE_OF_BEST * hits[0].score

    filmed = tuple({hit.source for hit in hits if hit.frame is not None and not thing.near})
    in_photos = {hit.source for hit in hits}.difference(filmed)
    sure = [hit for hit in hits if hit.source in in_photos and is_sure(hit)]
    if filmed:
        sure += [
            seen.evidence for seen in session.timeline(thing.name, replace(filters, sources=filmed))
        ]
    return list({hit.entity or hit.id: hit for hit in sure}.values()) or list(hits[:1])


def _cite(hits: Iterable[Evidence]) -> str:
    return "".join(f"[#{hit.id}]" for hit in hits)


def _places(images: Sequence[str], hits: Sequence[Evidence]) -> str:
    places = [
        f"{PurePath(image).name} {_cite(hit for hit in hits if hit.source == image)}".strip()
        for image in images[:_LISTED]
    ]
    return ", ".join(places) + (
        f" and {more:,} more" if (more := len(images) - _LISTED) > 0 else ""
    )


def _subject(plan: Plan) -> str:
    wanted = (" or " if plan.either else " and ").join(map(str, plan.things))
    return wanted + "".join(f", without {thing}" for thing in plan.without)


def compute(plan: Plan, session: Session, filters: Filters) -> Answer:
    found = [sightings(session, thing, filters) for thing in plan.things]
    if plan.form == "count":
        found = [
            _countable(session, filters, *pair) for pair in zip(plan.things, found, strict=True)
        ]
    hits = list({hit.id: hit for group in found for hit in group}.values())
    shown_in = [{hit.source for hit in group} for group in found]
    if plan.form in ("exists_together", "count_images", "which_images"):
        wanted = set.union(*shown_in) if plan.either else set.intersection(*shown_in)
        wanted -= {
            hit.source for thing in plan.without for hit in sightings(session, thing, filters)
        }
        hits = [hit for hit in hits if hit.source in wanted]
    elif plan.form == "exists" and not plan.either and not all(found):
        hits = []
    images = list(dict.fromkeys(hit.source for hit in hits))
    order = {image: place for place, image in enumerate(images)}
    cited = sorted(hits, key=lambda hit: order[hit.source])[:_CITED]
    values: dict[str, bool | int | list[str]] = {
        "exists": bool(hits),
        "exists_together": bool(hits),
        "count": len(hits),
        "count_images": len(images),
    }
    subject, places = _subject(plan), _places(images, cited)
    if not hits:
        text = f"Not seen: nothing in the remembered images matches {subject}."
    elif plan.form == "count":
        text = f"I count {len(hits):,} ({subject}), in {places}."
        text += " An object in several photos counts in each." if len(images) > 1 else ""
    elif plan.form.startswith("exists"):
        text = f"Yes: {subject}, in {places}."
    else:
        showing = "image shows" if len(images) == 1 else "images show"
        text = f"{len(images):,} {showing} {subject}: {places}."
    return Answer(text=text, kind="computed", value=values.get(plan.form, images), evidence=cited)
