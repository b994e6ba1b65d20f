"""Zones, events and watches in words, for a model and for the command line."""

from collections import Counter
from collections.abc import Callable, Sequence

from rover_agent.events import Event, Watch, Zone
from rover_agent.tools.wording import counted, quoted, rounded

# From a source's name to what is shown.
Shortener = Callable[[str], str]

_LISTED_POINTS = 12
_NOUNS = {"cross": "crossing", "enter": "entrance", "stay": "stay", "leave": "exit"}


def zone_in_words(zone: Zone, path: Shortener) -> str:
    points = " ".join(str(rounded(point)) for point in zone.points[:_LISTED_POINTS])
    points += " ..." if len(zone.points) > _LISTED_POINTS else ""
    shape = "a line" if zone.is_line else "an area"
    return f"{quoted(zone.name)} in {quoted(path(zone.source))}: {shape}, {points}"


def watch_in_words(watch: Watch, path: Shortener) -> str:
    parts = [watch.query, *watch.attributes, watch.relation, watch.other, watch.pick]
    words = ", ".join(part for part in parts if part)
    text = f"Watch {watch.id}: {quoted(words) if words else 'anything tracked'}"
    text += " in view" if watch.zone is None else f" at {quoted(watch.zone)}"
    if watch.direction:
        text += f" going {watch.direction}"
    if watch.longer_than:
        text += f" for {watch.longer_than:g} s"
    if watch.source is not None:
        text += f", in {quoted(path(watch.source))}"
    return f"{text}. Fired {counted(watch.fired, 'time')}."


def event_in_words(event: Event, path: Shortener) -> str:
    return event.model_copy(update={"source": path(event.source)}).in_words()


def event_counts(events: Sequence[Event]) -> dict[str, object]:
    """The numbers of each kind and direction, of distinct objects, and of unsure events."""
    return {
        "kinds": dict(Counter(event.kind for event in events)),
        "directions": dict(Counter(event.direction for event in events if event.direction)),
        "objects": len({event.entity or event.evidence.id for event in events}),
        "unsure": sum(not event.sure for event in events),
    }


def events_summary(events: Sequence[Event]) -> str:
    """Such as "5 crossings (3 going left, 2 going right; 1 unsure), by 4 distinct objects."."""
    parts = []
    for kind, noun in _NOUNS.items():
        if own := [event for event in events if event.kind == kind]:
            details = "; ".join(_details(own))
            parts.append(counted(len(own), noun) + (f" ({details})" if details else ""))
    labels = {event.entity or event.evidence.id: event.evidence.label for event in events}
    kinds = Counter(labels.values()).most_common()
    each = ", ".join(f"{count:,} {quoted(label)}" for label, count in kinds)
    return f"{', '.join(parts)}, by {counted(len(labels), 'distinct object')}: {each}."


def _details(events: Sequence[Event]) -> list[str]:
    details = []
    directions = Counter(event.direction for event in events if event.direction)
    if directions:
        details.append(", ".join(f"{n:,} going {way}" for way, n in sorted(directions.items())))
    if events[0].kind == "stay":
        details.append(f"the longest {max(event.dwell or 0 for event in events):.1f} s")
    if unsure := sum(not event.sure for event in events):
        details.append(f"{unsure:,} unsure")
    return details
