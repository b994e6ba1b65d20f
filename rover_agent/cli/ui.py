"""`rover-agent ui`."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Annotated

import typer

from rover_agent.cli import options, output
from rover_agent.errors import RoverError, missing_extra


def ui(
    context: typer.Context,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On 127.0.0.1. With 0, any free one.")
    ] = 0,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Only look: the memory is not changed.")
    ] = False,
    demo: Annotated[
        bool, typer.Option("--demo", help="Show sample photos, in a temporary memory.")
    ] = False,
    model: Annotated[
        str | None, typer.Option(help="For open questions: PROVIDER:MODEL, or a local model.")
    ] = None,
    device: options.Device = None,
) -> None:
    """Serve a page to see, search, correct and teach the memory."""
    with missing_extra("ui"):  # before a memory is made
        from rover_agent.web.server import listening_socket, serve
    from rover_agent.memory import VisualMemory

    origin = context.get_parameter_source("memory")
    if demo and origin is not None and origin.name == "COMMANDLINE":
        raise RoverError("--demo has a memory of its own. Give --demo or --memory.")
    # Other commands silence these. The page shows them beside its lists.
    for name in output.SHORTFALL_LOGGERS:
        logging.getLogger(name).setLevel(logging.WARNING)
    answerer = options.chat_or_local_model(model)
    with (
        listening_socket(port) as listener,
        _demo_memory(namespace, device) if demo else nullcontext(memory) as location,
        VisualMemory(location, namespace, device=device, read_only=read_only) as opened,
    ):
        serve(opened, listener, _announce, model=answerer)


@contextmanager
def _demo_memory(namespace: str, device: str | None) -> Iterator[str]:
    from rover_agent.graphs.demo import sample_photos
    from rover_agent.memory import VisualMemory

    output.note("Loading the models. The first run downloads about 1.7 GB.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as location:
        with (
            VisualMemory(location, namespace, device=device) as memory,
            output.progress_bar("Remembering", "Stopped.") as progress,
        ):
            memory.remember(sample_photos(), progress=progress)
        yield location


def _announce(address: str) -> None:
    print(address, flush=True)
    output.note("Open this address in a browser, and keep it to yourself. Ctrl-C stops.")
