"""`rover-agent remember`."""

from typing import Annotated

import typer

from rover_agent.cli import options, output


def remember(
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
    encoder: options.Encoder = None,
    detector: options.Detector = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Remember the objects in images and videos. After Ctrl-C, the same command goes on."""
    from rover_agent.memory.visual_memory import VisualMemory

    tags = options.key_values(metadata, "--metadata")
    with (
        output.progress_bar("Remembering") as progress,
        VisualMemory(
            memory, namespace, encoder=encoder, detector=detector, device=device
        ) as opened,
    ):
        report = opened.remember(
            sources,
            metadata=tags,
            tiling=tiling,
            progress=progress,
            fps=fps,
            frame_rate=frame_rate,
            workers=workers,
        )
    if as_json:
        output.print_json(report.model_dump(mode="json"))
    else:
        for failure in report.failed:
            output.note(f"Failed: {failure.reason}", "yellow")
        output.say(
            f"{len(report.added)} added, {len(report.unchanged)} unchanged, "
            f"{len(report.failed)} failed, {len(report.skipped)} not images."
        )
    if report.failed and not report.added and not report.unchanged:
        raise typer.Exit(1)
