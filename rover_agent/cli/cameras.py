"""The commands on zones, events and live cameras."""

import json
import re
import signal
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rover_agent.cli import options, output
from rover_agent.errors import RoverError

if TYPE_CHECKING:
    from rover_agent.events import Event
    from rover_agent.memory import VisualMemory

ZoneName = Annotated[str | None, typer.Option("--zone", help="A line or area, set with `zone`.")]
LongerThan = Annotated[float | None, typer.Option(help="Only stays of at least so many seconds.")]
Clips = Annotated[Path | None, typer.Option(help="Write a clip of each event to this folder.")]


def _points(texts: Sequence[str]) -> list[tuple[float, float]]:
    words = re.findall(r"[^\s,;()\[\]]+", " ".join(texts))
    try:
        numbers = [float(word) for word in words]
        return list(zip(numbers[::2], numbers[1::2], strict=True))
    except ValueError:
        raise RoverError(f"Give each point as X,Y, as in 0,300 640,320; got {texts}.") from None


def zone(
    name: Annotated[str | None, typer.Argument(help="Left out, the zones are listed.")] = None,
    points: Annotated[
        list[str] | None, typer.Argument(help="X,Y in pixels: two for a line, more for an area.")
    ] = None,
    source: Annotated[str | None, typer.Option(help="A video, or a stream's name.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the zone.")] = False,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Keep a named line or area for a video or a camera, or list those that are kept."""
    from rover_agent.memory import VisualMemory
    from rover_agent.tools.event_wording import zone_in_words

    if name is None and not remove:
        with options.open_existing(memory, namespace) as opened:
            found = opened.zones(source)
    elif name is None or source is None or bool(points) == remove:
        raise RoverError("Give a name, --source, and either the points or --remove.")
    else:
        corners = _points(points) if points else None
        # A camera's zones are set before its first frame, so this may begin a memory.
        with (options.open_existing if remove else VisualMemory)(memory, namespace) as opened:
            found = [opened.zone(name, corners, source=source)]
    lines = [zone_in_words(one, output.short_path) for one in found]
    text = ("Removed " if remove else "") + ("\n".join(lines) or "There is no zone.")
    output.result([one.model_dump(mode="json") for one in found], text, as_json)


def events(
    words: Annotated[list[str] | None, typer.Argument(help="Words, or an entity's name.")] = None,
    zone: ZoneName = None,
    source: options.Sources = None,
    since: options.Since = None,
    until: options.Until = None,
    kind: Annotated[str | None, typer.Option(help="cross, enter, stay or leave.")] = None,
    longer_than: LongerThan = None,
    attribute: options.Attributes = None,
    relation: options.Relation = None,
    other: options.Other = None,
    pick: options.Pick = None,
    clips: Clips = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Count and list who crossed a line, or entered, stayed in and left an area."""
    from rover_agent.memory import session_of
    from rover_agent.tools.event_wording import event_counts, event_in_words, events_summary
    from rover_agent.tools.shortfalls import shortfalls

    if not words and any([attribute, relation, other, pick]):
        raise RoverError("--attribute, --relation, --other and --pick are about a thing. Name it.")
    with options.open_existing(memory, namespace) as opened:
        session = session_of(opened)
        description = None
        if words:
            description = session.description(" ".join(words), attribute, relation, other, pick)
        window = session.window(None, since, until)
        found = session.cameras.events(description, zone, source or None, window, kind, longer_than)
        for event in found.events:
            _write_clip(opened, event, clips)
    if as_json:
        listed = [event.model_dump(mode="json") for event in found.events]
        counts = event_counts(found.events)
        doubts = {"caveats": found.caveats(), **shortfalls(found.findings)}
        output.print_json({"counts": counts, "events": listed, **doubts})
        return
    for event in found.events:
        output.say(event_in_words(event, output.short_path))
    output.say(events_summary(found.events) if found.events else "No such event was seen.")
    for sentence in found.caveats():
        output.say(sentence)
    output.print_shortfalls(found.findings)


def _write_clip(memory: "VisualMemory", event: "Event", folder: Path | None) -> None:
    if folder is None:
        return
    number = re.sub(r"\W", "-", event.entity or str(event.evidence.id))
    path = folder / f"{event.seen_at.astimezone():%Y%m%d-%H%M%S}-{number}-{event.kind}.mp4"
    try:
        memory.export(event, path)
    except RoverError as fault:
        output.note(f"No clip at {event.time:.1f} s: {fault}", "yellow")
    else:
        output.note(f"The clip is in {path}")


def watch(
    url: Annotated[
        str,
        typer.Argument(
            envvar="ROVER_CAMERA", help="An rtsp:// or http:// camera, or a video to try it on."
        ),
    ],
    name: Annotated[
        str | None, typer.Option(help="The stream's name. By default, it comes from the URL.")
    ] = None,
    query: Annotated[
        str | None, typer.Option("--for", help="Also keep a watch for this thing.")
    ] = None,
    zone: ZoneName = None,
    longer_than: LongerThan = None,
    fps: Annotated[float, typer.Option(help="The most frames to sample a second.")] = 8.0,
    keep_days: Annotated[float | None, typer.Option(help="Summarise older footage.")] = None,
    clips: Clips = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    encoder: options.Encoder = None,
    detector: options.Detector = None,
    device: options.Device = None,
) -> None:
    """Remember a live camera, and print each event that a watch fires as a line of JSON."""
    from rover_agent.media.camera_address import check_camera, check_no_login, is_url
    from rover_agent.memory import VisualMemory

    check_camera(url)
    check_no_login(name or "")
    name = name or (url if is_url(url) else Path(url).name)
    with VisualMemory(
        memory, namespace, encoder=encoder, detector=detector, device=device
    ) as opened:
        stream = opened.stream(name, fps=fps, keep_days=keep_days)
        if query is not None or zone is not None or longer_than is not None:
            opened.watch(query, zone=zone, source=stream.source, longer_than=longer_than)
        _announce(opened, stream.source)
        with _stopping_on_termination(), closing(stream.follow(url)) as fired:
            for event in fired:
                _print_event(opened, event, clips)
        for event in stream.close():
            _print_event(opened, event, clips)


@contextmanager
def _stopping_on_termination() -> Iterator[None]:
    """Ctrl-C and a service manager's SIGTERM end the block, so the last frames are kept."""
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _announce(memory: "VisualMemory", source: str) -> None:
    from rover_agent.memory import session_of
    from rover_agent.tools.event_wording import watch_in_words

    output.note(f"Remembering {source}. Stop with Ctrl-C.")
    applying = session_of(memory).cameras.applying_to(source)
    for one in applying:
        output.note(watch_in_words(one, str))
    if not applying:
        output.note("No watch applies to it, so no event will be printed. Give --for THING.")


def _print_event(memory: "VisualMemory", event: "Event", clips: Path | None) -> None:
    print(json.dumps(event.model_dump(mode="json")), flush=True)
    _write_clip(memory, event, clips)


def alerts(
    watch_id: Annotated[int | None, typer.Option("--watch", help="Only this watch's.")] = None,
    after: Annotated[int, typer.Option(help="Only those after the alert with this id.")] = 0,
    clips: Clips = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """List the watches, and the events that they have fired."""
    from rover_agent.tools.event_wording import event_in_words, watch_in_words

    with options.open_existing(memory, namespace) as opened:
        watches = [one for one in opened.watches() if watch_id in (None, one.id)]
        fired = opened.alerts(watch_id, after=after)
        for event in fired:
            _write_clip(opened, event, clips)
    lines = [watch_in_words(one, output.short_path) for one in watches] or ["There is no watch."]
    for event in fired:
        words = event_in_words(event, output.short_path)
        lines.append(f"Alert {event.id}, of watch {event.watch}: {words}")
    listed = {
        "watches": [one.model_dump(mode="json") for one in watches],
        "events": [event.model_dump(mode="json") for event in fired],
    }
    output.result(listed, "\n".join(lines), as_json)


def unwatch(
    watch_id: Annotated[int, typer.Argument(metavar="WATCH", help="Its id, from `alerts`.")],
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Remove a watch, with the events that it has fired."""
    with options.open_existing(memory, namespace) as opened:
        opened.unwatch(watch_id)
    output.result({"watch": watch_id}, f"Watch {watch_id} is removed.", as_json)
