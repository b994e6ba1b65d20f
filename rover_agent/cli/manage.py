"""`rover-agent forget`, `info`, `reembed` and `copy`."""

from typing import Annotated

import typer

from rover_agent.cli import options, output
from rover_agent.errors import RoverError


def forget(
    sources: Annotated[
        list[str] | None, typer.Argument(help="Images, folders or patterns.")
    ] = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    thread: Annotated[str | None, typer.Option(help="Erase this thread's working space.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Erase the whole namespace.")] = False,
    as_json: options.Json = False,
) -> None:
    """Erase images from the memory. The files themselves are not touched."""
    if bool(sources) + (thread is not None) + everything != 1:
        raise RoverError("Give images to forget, or --thread, or --all.")
    with options.open_existing(memory, namespace) as opened:
        whole = namespace if everything else None
        names = opened.forget(sources or None, thread=thread, namespace=whole)
    if sources and not names:
        raise RoverError(
            f"No remembered image matches {', '.join(sources)}. `rover-agent sources` lists them."
        )
    if as_json:
        output.print_json({"forgotten": names})
    else:
        output.say(f"Forgot the thread {thread}." if thread else f"Images forgotten: {len(names)}.")


def info(
    memory: options.Memory = options.DEFAULT_MEMORY,
    sources: Annotated[bool, typer.Option("--sources", help="List the images too.")] = False,
    as_json: options.Json = False,
) -> None:
    """Say what a memory holds."""
    from rover_agent.memory import describe_memory, only_glanced

    held = describe_memory(memory, counts=True, sources=sources)
    counts = held.namespaces
    facts = {
        "location": held.location,
        "format": held.format,
        "encoder": held.encoder,
        "detector": held.detector,
        "bytes": held.bytes,
    }
    listed = {"sources": held.sources} if sources else {}
    if as_json:
        glanced = {"glanced": held.glanced} if held.glanced else {}
        output.print_json({**facts, "namespaces": counts, **glanced, **listed})
        return
    for name, value in facts.items():
        output.say(f"{name}: {value:,}" if isinstance(value, int) else f"{name}: {value or '-'}")
    rows = ((name, count["sources"], count["objects"]) for name, count in counts.items())
    output.print_table(("Namespace", "Images", "Objects"), rows)
    for namespace, count in held.glanced.items():
        output.say(f"{namespace}: {only_glanced(count)}")
    for namespace, names in listed.get("sources", {}).items():
        output.say("\n".join(f"{namespace}: {name}" for name in names))


def reembed(
    encoder: Annotated[str, typer.Option(help="The new SigLIP model's hub name or folder.")],
    memory: options.Memory = options.DEFAULT_MEMORY,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Convert a memory to another encoder. The old one keeps working until this has finished."""
    with (
        output.progress_bar("Embedding") as progress,
        options.open_existing(memory, encoder=encoder, device=device) as opened,
    ):
        converted = opened.reembed(progress=progress)
    if as_json:
        output.print_json({"converted": converted})
    else:
        output.say(f"Images converted to {encoder}: {converted}.")


def copy(
    source: Annotated[str, typer.Argument(help="A memory's folder or postgresql:// URL.")],
    target: Annotated[str, typer.Argument(help="A new folder, or an empty database's URL.")],
    as_json: options.Json = False,
) -> None:
    """Copy a whole memory, even while it is in use. The copy serves as a backup."""
    from rover_agent.memory import copy_memory

    with output.progress_bar("Copying", "Stopped. The target is still empty.") as progress:
        rows = copy_memory(source, target, progress)
    text = f"Copied {rows['sources']:,} sources with {rows['objects']:,} objects."
    output.result({"sources": rows["sources"], "objects": rows["objects"]}, text, as_json)
