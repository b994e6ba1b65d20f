"""`rover-agent remember` and `sync`."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from rover_agent.cli import options, output

if TYPE_CHECKING:
    from collections.abc import Callable

    from rover_agent.evidence import RememberReport
    from rover_agent.memory import ListedSource, Session

SYNC_HELP = "Remember folders, and forget the files that are gone from them."
_SUCCESSES = ("added", "unchanged", "moved", "forgotten")
_LISTED_MISSING = 10
_LISTED_VIDEOS = 10
# From this many new files on, looking takes minutes.
_LARGE_FOLDER = 100
_NOW_SEARCHABLE = (
    "Everything has been glanced at, and can be searched. Each photo is now looked at properly. "
    "You can search meanwhile, or stop with Ctrl-C."
)


def remember(
    context: typer.Context,
    sources: Annotated[
        list[str], typer.Argument(help="Images, videos, folders, patterns or URLs.")
    ],
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    metadata: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Kept with every image.")
    ] = None,
    tiling: Annotated[bool, typer.Option(help="Also read large photos in tiles.")] = True,
    fps: Annotated[
        float | None, typer.Option(help="Frames to sample a second; 8 if left out.")
    ] = None,
    frame_rate: Annotated[
        float | None, typer.Option(help="Take each folder as frames recorded at this rate.")
    ] = None,
    workers: Annotated[int | None, typer.Option(help="Perceive on this many Ray workers.")] = None,
    glance: Annotated[
        bool | None,
        typer.Option(
            help="Only glance at photos, or look properly at once. If left out, a large folder is "
            "glanced at first, and then looked at."
        ),
    ] = None,
    read: Annotated[bool, typer.Option(help="Read printed text, with the text extra.")] = True,
    reader: options.Reader = None,
    encoder: options.Encoder = None,
    detector: options.Detector = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Remember the objects in images and videos. After Ctrl-C, the same command goes on."""
    from rover_agent.memory import GLANCED, Filters, VisualMemory, session_of
    from rover_agent.tools.shortfalls import pictures_left

    sources, companions = _without_companions(sources)
    tags = options.key_values(metadata, "--metadata")
    with VisualMemory(
        memory,
        namespace,
        encoder=encoder,
        detector=detector,
        device=device,
        reader=reader,
        read=read,
    ) as opened:
        session = session_of(opened)

        def take(method: "Callable[..., RememberReport]", *, glance: bool) -> "RememberReport":
            with output.progress_bar("Glancing" if glance else "Remembering") as progress:
                return method(
                    sources,
                    metadata=tags,
                    tiling=tiling,
                    progress=progress,
                    fps=fps,
                    frame_rate=frame_rate,
                    workers=workers,
                    glance=glance,
                )

        # The two commands have the same options, so this function serves both.
        method = opened.sync if context.info_name == "sync" else opened.remember
        if glance is None and _glances_first(session, sources, frame_rate):
            first = take(method, glance=True)
            if session.glanced_count(Filters()):
                output.note(_NOW_SEARCHABLE)
            report = _joined(first, take(opened.remember, glance=False))
        else:
            report = take(method, glance=bool(glance))
        kept = session.listing(Filters(sources=(*report.added, *report.unchanged)))
        glanced = session.glanced_count(Filters(sources=tuple(one.source for one in kept)))
    videos = [one for one in kept if one.kind != "image"]
    left = {GLANCED: glanced} if glanced else {}
    report.skipped.extend(companions)
    if as_json:
        listed = [video.model_dump(mode="json") for video in videos]
        output.print_json(report.model_dump(mode="json") | {"videos": listed} | pictures_left(left))
    else:
        _print_videos(videos)
        _print(report)
        output.print_unexamined(left)
    lists = dict(report)
    if report.failed and not any(lists.get(outcome) for outcome in _SUCCESSES):
        raise typer.Exit(1)


def _glances_first(session: "Session", sources: list[str], frame_rate: float | None) -> bool:
    """Photos that await a look count too, so that a glance which was stopped goes on."""
    from rover_agent.memory import Filters

    new = session.new_count(sources, frame_rate)
    return bool(new) and new + session.glanced_count(Filters()) >= _LARGE_FOLDER


def _joined(first: "RememberReport", second: "RememberReport") -> "RememberReport":
    """One report for a glance at some sources, and the look that followed it."""
    failed = {failure.source: failure for failure in (*second.failed, *first.failed)}
    forgotten = dict(first).get("forgotten", [])
    looked = set(second.added)
    lists = {
        "added": list(dict.fromkeys([*first.added, *second.added])),
        "unchanged": [name for name in first.unchanged if name not in looked],
        "failed": [one for one in failed.values() if os.path.abspath(one.source) not in forgotten],
    }
    return first.model_copy(update=lists)


def _without_companions(sources: list[str]) -> tuple[list[str], list[str]]:
    """A shell expands `photos/*` to a Live Photo's two files. Returns the rest, and the clips."""
    from rover_agent.media.access import real_path
    from rover_agent.media.companions import companions

    files = {source: real_path(source) for source in sources if os.path.isfile(source)}
    beside = companions(files.values())
    kept = [source for source in sources if files.get(source) not in beside]
    return kept, sorted(map(str, beside))


def _print_videos(videos: "list[ListedSource]") -> None:
    for video in videos[:_LISTED_VIDEOS]:
        output.say(f"{output.short_path(video.source)}: {video.in_words()}.")
    if len(videos) > _LISTED_VIDEOS:
        left_out = len(videos) - _LISTED_VIDEOS
        output.say(f"More videos: {left_out:,}. `rover-agent sources` lists them.")


def _print(report: "RememberReport") -> None:
    from rover_agent.media.companions import has_companion_ending

    for failure in report.failed:
        output.note(f"Failed: {failure.reason}", "yellow")
    for name in report.missing[:_LISTED_MISSING]:
        output.note(f"Missing: {output.short_path(name)}")
    companions = sum(map(has_companion_ending, report.skipped))
    always = {
        "added": len(report.added),
        "unchanged": len(report.unchanged),
        "failed": len(report.failed),
        "not images": len(report.skipped) - companions,
    }
    if_any = {
        "raw files or clips beside their photos": companions,
        "moved": len(report.moved),
        "missing": len(report.missing),
        "forgotten": len(dict(report).get("forgotten", [])),
    }
    counts = always | {outcome: count for outcome, count in if_any.items() if count}
    output.say(", ".join(f"{count} {outcome}" for outcome, count in counts.items()) + ".")
