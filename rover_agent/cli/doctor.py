"""`rover-agent doctor`."""

import platform
import re
from collections.abc import Callable
from functools import partial
from importlib.metadata import distributions, version
from typing import Annotated

import typer

from rover_agent.cli import options, output
from rover_agent.errors import NoMemory, RoverError
from rover_agent.perception import hub

_HUB_NAME = re.compile(r"[\w.-]+/[\w.-]+")
_SEGMENTER_USES = "close looks and outlines"
_BACKBONE_USES = "teaching, telling objects apart and inspection"


def _versions() -> str:
    packages = ("rover-agent", "torch", "transformers", "langgraph")
    return ", ".join(
        [f"Python {platform.python_version()}", *(f"{p} {version(p)}" for p in packages)]
    )


def _device() -> str:
    from rover_agent.perception.runtime import pick_device

    return str(pick_device())


def _faiss() -> str:
    builds = [name for name in ("faiss-cpu", "faiss-gpu") if any(distributions(name=name))]
    if len(builds) > 1:
        raise RoverError(
            "faiss-cpu and faiss-gpu overwrite each other. Run `make gpu` to keep one."
        )
    from rover_agent.memory import faiss_version, gpu_count

    place = "GPU" if gpu_count() else "CPU"
    return f"{builds[0] if builds else 'faiss'} {faiss_version()}, on the {place}"


def _runtime(name: str) -> str:
    from rover_agent.perception.int8.sessions import describe_runtime

    return describe_runtime(name)


def _model(name: str, fetch: bool) -> str:
    folder = hub.model_folder(name) if fetch else hub.local_folder(name)
    if folder:
        return f"{name}: ready"
    if not _HUB_NAME.fullmatch(name):
        return f"{name}: neither a folder nor a hub name, so a program must pass it as an object"
    return f"{name}: downloads on first use, or now with --fetch"


def _optional_model(name: str, uses: str, fetch: bool) -> str:
    """Many never need it, so a failed download is reported but fails no check."""
    try:
        state = _model(name, fetch)
    except RoverError as fault:
        return f"Missing, but only {uses} need it. {fault}"
    return f"{state} (for {uses})"


def _reader(fetch: bool) -> str:
    """Many never need it, so a fault is reported but fails no check."""
    from rover_agent.perception.ocr_files import ocr_files
    from rover_agent.perception.readers import ReaderChoice, has_text_extra

    choice = ReaderChoice(None)
    if choice.is_off:
        return "off, as ROVER_READER asks; barcodes are read"
    if not has_text_extra():
        return "only barcodes are read; text needs rover-agent[text]"
    try:
        ocr_files(choice.name, may_download=fetch)
    except RoverError as fault:
        if fetch or not _HUB_NAME.fullmatch(choice.name):
            return f"Missing, but only reading text needs it. {fault}"
        return f"{choice.name}: downloads on first use, or now with --fetch"
    return f"{choice.name}: ready (for reading text)"


def _memory(location: str) -> str:
    from rover_agent.memory import check_memory

    try:
        return f"{check_memory(location)} is intact"
    except NoMemory:
        return "none yet"


def _models_of(location: str) -> tuple[str, str]:
    from rover_agent.memory import describe_memory

    try:
        held = describe_memory(location)
    except RoverError:  # the memory's own check reports it
        return hub.DEFAULT_ENCODER, hub.DEFAULT_DETECTOR
    return held.encoder or hub.DEFAULT_ENCODER, held.detector or hub.DEFAULT_DETECTOR


def doctor(
    fetch: Annotated[bool, typer.Option("--fetch", help="Download the models now.")] = False,
    memory: options.Memory = options.DEFAULT_MEMORY,
    as_json: options.Json = False,
) -> None:
    """Check the installation, the models and the memory."""
    encoder, detector = _models_of(memory)
    checks: dict[str, Callable[[], str]] = {
        "versions": _versions,
        "device": _device,
        "faiss": _faiss,
        "encoder": partial(_model, encoder, fetch),
        "detector": partial(_model, detector, fetch),
        "segmenter": partial(_optional_model, hub.DEFAULT_SEGMENTER, _SEGMENTER_USES, fetch),
        "backbone": partial(_optional_model, hub.DEFAULT_BACKBONE, _BACKBONE_USES, fetch),
        "reader": partial(_reader, fetch),
        "encoder runtime": partial(_runtime, encoder),
        "detector runtime": partial(_runtime, detector),
        "memory": partial(_memory, memory),
    }
    results = {}
    for name, check in checks.items():
        try:
            results[name] = {"ok": True, "detail": check()}
        except (RoverError, ImportError, OSError) as fault:
            results[name] = {"ok": False, "detail": str(fault)}
    if as_json:
        output.print_json(results)
    else:
        rows = ((name, "ok" if r["ok"] else "FAILED", r["detail"]) for name, r in results.items())
        output.print_table(("Check", "State", "Detail"), rows)
    if not all(result["ok"] for result in results.values()):
        raise typer.Exit(1)
