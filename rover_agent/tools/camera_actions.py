"""RoverTool's actions on zones, events and standing questions."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from rover_agent.errors import RoverError
from rover_agent.events import Event
from rover_agent.evidence import ENTITY_PREFIX
from rover_agent.memory import Filters, FoundEvents, Time
from rover_agent.tools import event_wording, wording
from rover_agent.tools.actions import action
from rover_agent.tools.call import Result, ToolCall
from rover_agent.tools.memory_actions import RoverCall
from rover_agent.tools.memory_arguments import (
    DEFAULT_HITS,
    AttributeList,
    HitLimit,
    OtherText,
    PickText,
    QueryText,
    RelationText,
    SinceText,
    SourceText,
    UntilText,
)
from rover_agent.tools.parts import Parts
from rover_agent.tools.paths import cited_object, scope_name, source_name
from rover_agent.tools.shortfalls import shortfalls, with_pictures_left
from rover_agent.tools.video_actions import first_and_latest

ZoneName = Annotated[str, "The name of a line or an area in a video."]
ZonePoints = Annotated[
    list[float], "x, y of each point in pixels: two points for a line, and more for an area."
]
AreaBox = Annotated[list[float], "x0, y0, x1, y1 of an area, in place of `zone`."]
Duration = Annotated[float, Field(ge=0), "Only stays of at least so many seconds. Or 0."]

_NAME_CHARACTERS = 12
_NOT_YET_REMEMBERED = "Nothing of that source is remembered yet."


@action
def zone(
    call: ToolCall, zone: ZoneName = "", source: SourceText = "", box: ZonePoints | None = None
) -> Result:
    """Keep the points in `box` as the line or area `zone` of the video `source`. Without `box`,
    list the zones.
    """
    cameras = call.session.cameras
    name = source_name(call.session, source) if source else None
    if not box:
        found = [one for one in cameras.zones(name) if zone.casefold() in ("", one.name.casefold())]
        lines = [event_wording.zone_in_words(one, call.path) for one in found]
        text = wording.bounded(lines) or "There is no such zone. To set one, give `box` too."
        return text, {"zones": [one.model_dump(mode="json") for one in found]}
    if len(box) % 2 or not zone.strip():
        raise RoverError("To set a zone, give its name in `zone`, and x, y, x, y... in `box`.")
    name = name or _only_recording(call)
    earlier = [one for one in cameras.zones(name) if one.name.casefold() == zone.strip().casefold()]
    kept = cameras.set_zone(zone, list(zip(box[::2], box[1::2], strict=True)), name)
    lines = [f"Kept {event_wording.zone_in_words(kept, call.path)}."]
    lines += [f"It replaces {event_wording.zone_in_words(one, call.path)}." for one in earlier]
    if call.session.remembered(kept.source) is None:
        lines.append(_NOT_YET_REMEMBERED)
    return "\n".join(lines), {"zones": [kept.model_dump(mode="json")]}


def _only_recording(call: ToolCall) -> str:
    first, *others = call.session.cameras.recordings()
    if others:
        raise RoverError(f"Give `source`, one of {wording.listed([first, *others], call.path)}.")
    return first


@action(read_only=True, grounds=True)
def events(
    call: ToolCall,
    query: QueryText = "",
    source: SourceText = "",
    since: SinceText = "",
    until: UntilText = "",
    k: HitLimit = DEFAULT_HITS,
    zone: ZoneName = "",
    box: AreaBox | None = None,
    longer_than: Duration = 0,
    attributes: AttributeList | None = None,
    relation: RelationText = "",
    other: OtherText = "",
    pick: PickText = "",
) -> Result:
    """Count and list when `query` (or anything tracked) crossed the line `zone`, and which way,
    or entered, stayed in and left the area `zone`.
    """
    session = call.session
    query = query.strip()
    parts = Parts(attributes, relation, other, pick)
    description = parts.optional_description(query, session)
    subject = "anything tracked" if description is None else parts.question(query, description)
    sources = scope_name(session, source) if source else None
    window = call.window("", since, until)
    place = _place(zone.strip(), box)
    found = session.cameras.events(description, place, sources, window, None, longer_than)
    question = f"{subject} at {zone.strip()}" if zone.strip() else subject
    if found.events:
        text, artifact = _listed(call, question, found.events, k, searched=bool(query))
    else:
        text = _none_seen(call, subject, zone.strip(), found)
        artifact = {"events": []}
    text = with_pictures_left("\n".join([text, *found.caveats()]), found.findings.unexamined)
    counts = {"counts": event_wording.event_counts(found.events)}
    return text, artifact | counts | shortfalls(found.findings)


def _place(name: str, box: Sequence[float] | None) -> object:
    if not box:
        return name or None
    if name or len(box) != 4:
        raise RoverError("Give either `zone`, or an area's x0, y0, x1, y1 in `box`.")
    x0, y0, x1, y1 = box
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]


def _none_seen(call: ToolCall, subject: str, name: str, found: FoundEvents) -> str:
    if found.findings.misses:
        return call.wording([]).not_seen(subject, "", found.findings)
    place = f" at {wording.quoted(name)}" if name else " there"
    text = f"No such event of {wording.quoted(subject)} was seen{place}."
    unchecked = found.findings.unchecked
    return text + (f" Not checked: {wording.listed(unchecked)}." if unchecked else "")


def _listed(call: ToolCall, question: str, found: list[Event], k: int, *, searched: bool) -> Result:
    shown = first_and_latest(found, k)
    lines = [event_wording.events_summary(found)]
    lines += [event_wording.event_in_words(event, call.path) for event in shown]
    if len(found) > k:
        lines.append(f"({len(found) - k} more are left out: raise k.)")
    hits = {event.evidence.id: event.evidence for event in reversed(shown)}
    _, artifact = call.record(question, list(hits.values())[::-1], searched=searched)
    return "\n".join(lines), artifact | {"events": list(map(_as_json, shown))}


def _as_json(event: Event) -> dict[str, object]:
    hit = event.evidence
    own = event.model_dump(mode="json", exclude={"evidence", "thread"})
    return own | {"evidence_id": hit.id, "frame": hit.frame, "box": list(hit.box)}


@action
def watch(
    call: ToolCall,
    query: QueryText = "",
    source: SourceText = "",
    zone: ZoneName = "",
    longer_than: Duration = 0,
    attributes: AttributeList | None = None,
    relation: RelationText = "",
    other: OtherText = "",
    pick: PickText = "",
) -> Result:
    """Keep a standing question on footage to come. It fires once for each `query` that crosses
    or is in `zone`, or stays there for `longer_than`.
    """
    session = call.session
    query = query.strip()
    parts = Parts(attributes, relation, other, pick)
    parts.optional_description(query, session)
    name = source_name(session, source) if source else None
    others = parts.as_fields() | {"thread": call.conversation.thread}
    kept = session.cameras.watch(query or None, zone.strip() or None, name, longer_than, **others)
    lines = [event_wording.watch_in_words(kept, call.path), *session.cameras.caveats(kept)]
    if kept.source is not None and session.remembered(kept.source) is None:
        lines.append(_NOT_YET_REMEMBERED)
    lines.append("It fires only while a camera is being read, or a video is remembered.")
    return "\n".join(lines), {"watch": kept.model_dump(mode="json", exclude={"thread"})}


@action(read_only=True, grounds=True)
def alerts(call: ToolCall, k: HitLimit = DEFAULT_HITS) -> Result:
    """List the standing questions, and the latest events that they have fired."""
    cameras = call.session.cameras
    watches = cameras.watches()
    latest = cameras.alerts(last=k)
    listed = [event_wording.watch_in_words(one, call.path) for one in watches]
    lines = [wording.bounded(listed) or "There is no standing question."]
    for event in latest:
        lines.append(f"Watch {event.watch}: {event_wording.event_in_words(event, call.path)}")
    hits = {event.evidence.id: event.evidence for event in latest}
    _, artifact = call.record("alerts", list(hits.values()), searched=False)
    artifact["watches"] = [one.model_dump(mode="json", exclude={"thread"}) for one in watches]
    return "\n".join(lines), artifact | {"events": list(map(_as_json, latest))}


@action
def unwatch(call: RoverCall, query: Annotated[str, "A watch's number."]) -> Result:
    """Stop the standing question whose number is in `query`."""
    number = query.strip().casefold().removeprefix("watch").strip(" #:")
    cameras = call.session.cameras
    found = cameras.own_watch(int(number) if number.isdecimal() and len(number) < 18 else query)
    is_its_own = found.thread is not None and found.thread == call.conversation.thread
    if not is_its_own and not call.may_erase:
        raise RoverError(
            f"Watch {found.id} was not set in this conversation, so stopping it needs "
            "allow_forget=True."
        )
    cameras.unwatch(found)
    return f"Watch {found.id} is stopped.", {"watch": found.id}


@action
def export(
    call: RoverCall, source: SourceText, zone: ZoneName = "", since: SinceText = ""
) -> Result:
    """Write a video for the user to look at: all of `source` with boxes, zones and counts, or for
    evidence or an entity, a short clip of its event at `zone` that is nearest to `since`.
    """
    session = call.session
    cited = cited_object(session, source)
    moment = call.window("", since, "").since
    what: Event | str
    if cited is not None and cited.entity is None:
        raise RoverError(f"{source} is not tracked, so it has no events. Give its video.")
    if cited is not None:
        what = _nearest_event(call, f"{ENTITY_PREFIX}{cited.entity}", zone, cited.source, moment)
    elif source.strip().startswith(ENTITY_PREFIX):
        what = _nearest_event(call, source, zone, None, moment)
    elif zone or since:
        raise RoverError("`zone` and `since` choose an event. Give its evidence in `source`.")
    else:
        what = session.cameras.recording_name(source_name(session, source))
    # The model has no say in the name, and asking twice writes one file.
    digest = hashlib.sha256(repr((session.namespace, what)).encode()).hexdigest()
    path = Path(call.exports, f"{digest[:_NAME_CHARACTERS]}.mp4").absolute()
    session.cameras.export(what, path)
    lines = [f"The video is in {wording.quoted(str(path))}."]
    if isinstance(what, Event):
        lines.append(event_wording.event_in_words(what, call.path))
    return "\n".join(lines), {"path": str(path)}


def _nearest_event(
    call: ToolCall, entity: str, name: str, source: str | None, since: Time | None
) -> Event:
    description = call.session.description(entity)
    found = call.session.cameras.events(description, name.strip() or None, source, Filters()).events
    if not found:
        raise RoverError(f"{entity} has no such event. List its events first.")
    if since is None:
        return found[0]
    return min(found, key=lambda event: abs(_seconds_after(since, event)))


def _seconds_after(moment: Time, event: Event) -> float:
    return moment.seconds_to(event.time, event.seen_at.timestamp() - event.time)
