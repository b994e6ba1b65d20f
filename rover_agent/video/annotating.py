"""Videos to look at: a whole recording with its zones and counts, and the clip of one event."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

from PIL import Image

from rover_agent.events import Event, Zone
from rover_agent.evidence import Evidence, scaled_box
from rover_agent.media.track_drawing import annotate, draw_legend, draw_zones
from rover_agent.media.video import Footage
from rover_agent.search.sightings import at_waypoint
from rover_agent.store.records import TIME_TOLERANCE
from rover_agent.store.video_records import Recording
from rover_agent.video.trajectories import Trajectory

_COUNTED_LABELS = 3
# A clip draws no box while its object is unseen for longer.
_BRIDGED_SECONDS = 1.5


class Tally:
    """The counts at each zone, by label, as they stand while a recording plays."""

    def __init__(self, zones: Sequence[Zone], events: Iterable[Event]) -> None:
        self._zones = zones
        self._coming = deque(sorted(events, key=lambda event: event.time))
        self._stays: list[Event] = []
        self._counts: dict[str | None, dict[str, Counter[str]]] = defaultdict(dict)

    def lines_at(self, time: float) -> list[str]:
        """The times must rise from call to call."""
        while self._coming and self._coming[0].time <= time:
            self._count(self._coming.popleft())
        self._stays = [stay for stay in self._stays if time <= stay.time + (stay.dwell or 0)]
        return [line for zone in self._zones for line in self._lines_of(zone)]

    def _count(self, event: Event) -> None:
        counts = self._counts[event.zone].setdefault(event.evidence.label, Counter())
        if event.kind == "stay":
            self._stays.append(event)
        elif event.kind != "leave":
            counts[event.direction or "entered"] += 1

    def _lines_of(self, zone: Zone) -> list[str]:
        by_label = self._counts[zone.name]
        lines = []
        for label in sorted(by_label, key=lambda one: -by_label[one].total())[:_COUNTED_LABELS]:
            counts = by_label[label]
            if zone.is_line:
                parts = [f"{counts[way]} going {way}" for way in sorted(counts)]
            else:
                here = [one for one in self._stays if one.zone == zone.name]
                inside = sum(one.evidence.label == label for one in here)
                parts = [f"{counts['entered']} entered", f"{inside} inside"]
            lines.append(f"{zone.name}, {label}: {', '.join(parts)}")
        return lines or [f"{zone.name}: none yet"]


def whole_recording(
    footage: Footage,
    recording: Recording,
    sightings: Mapping[int, list[Evidence]],
    zones: Sequence[Zone],
    events: Iterable[Event],
) -> Iterator[tuple[float, Image.Image]]:
    """Every frame up to the last one remembered, with the boxes of the latest sampled frame."""
    tally = Tally(zones, events)
    shown: list[Evidence] = []
    for frame in footage.frames():
        current = [hit for hit in shown if frame.time - (hit.time or 0) < 1 / recording.fps]
        shown = sightings.get(frame.position, current)
        picture = frame.load().resize(recording.size)
        draw_zones(picture, [(zone.name, zone.points) for zone in zones])
        annotate(picture, shown)
        draw_legend(picture, tally.lines_at(frame.time))
        yield frame.time, picture
        if frame.position >= recording.reached.position:
            break


def event_clip(
    event: Event,
    frames: Iterable[tuple[float, Image.Image]],
    recording: Recording,
    ways: Sequence[Trajectory],
    zone: Zone | None,
) -> Iterator[tuple[float, Image.Image]]:
    """The frames with the event's zone, its object's box and a caption. Their times start at 0."""
    caption = f"{event.evidence.name or event.evidence.label} {event.deed()}"
    caption += "" if event.sure else " (unsure)"
    gaps = [gap for way in ways for gap in way.gaps() if gap[1] - gap[0] > _BRIDGED_SECONDS]
    start = None
    for time, picture in frames:
        start = time if start is None else start
        across = picture.width / recording.size[0]
        down = picture.height / recording.size[1]
        if zone is not None:
            draw_zones(picture, [(zone.name, [(x * across, y * down) for x, y in zone.points])])
        for hit in _sightings_at(time, event, ways, gaps):
            box = scaled_box(hit.box, recording.size, picture.size)
            annotate(picture, [hit.model_copy(update={"box": box})])
        draw_legend(picture, [caption, f"{time - event.time:+.1f} s"])
        yield time - start, picture


def _sightings_at(
    time: float, event: Event, ways: Sequence[Trajectory], gaps: Sequence[tuple[float, float]]
) -> list[Evidence]:
    if event.entity is None:  # an untracked thing, which is known only where it was first seen
        return [event.evidence] if time >= event.time - TIME_TOLERANCE else []
    in_view = [way for way in ways if way.times[0] <= time <= way.times[-1]]
    if any(lost < time < found for lost, found in gaps):
        return []
    return [at_waypoint(event.evidence, way.at(time)) for way in in_view]
