"""Exporting once, checking against torch, and running. Whatever fails here, torch is used."""

import hashlib
import json
import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import torch
from PIL import Image
from torch import Tensor

from rover_agent.errors import RoverError
from rover_agent.files import replace_atomically
from rover_agent.perception.hub import cache_folder
from rover_agent.perception.int8.hardware import cpu_kind
from rover_agent.perception.runtime import pick_device

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

# Raised whenever the graphs change, so that old exports are not used.
_RECIPE = 4
# An export is used only if it agrees this well with torch, and is this many times as fast.
_MIN_COSINE = 0.97
_MIN_GAIN = 1.15
_TIMED_RUNS = 2
_RUNTIMES = ("auto", "int8", "torch")
_ERRORS_ONLY = 3

_log = logging.getLogger("rover_agent")

# What some layers take. Each tensor's first axis runs over the images.
Inputs = tuple[Tensor, ...]
# From `Inputs`, as separate arguments, to the layers' output.
Runner = Callable[..., Tensor]


@dataclass(frozen=True)
class Exportable:
    """The heavy layers of a model, which can run in torch or be exported to int8."""

    name: str
    fingerprint: str
    # Turns a sample photo into the layers' inputs.
    sample: Callable[[Image.Image], Inputs]
    in_torch: Runner
    # Returns an ONNX file that is fitted to these inputs.
    export: Callable[[Sequence[Inputs]], bytes]


class ExportRecord(TypedDict):
    """How an export compared with torch. It is kept as JSON beside the export."""

    name: str
    fingerprint: str
    cosine: float
    # How many times as fast as torch it ran.
    gain: float
    sha256: str


def chosen_runtime() -> str:
    """Return what ROVER_RUNTIME asks for: "auto", "int8" or "torch"."""
    choice = os.environ.get("ROVER_RUNTIME", "").lower() or "auto"
    if choice not in _RUNTIMES:
        raise RoverError(f"ROVER_RUNTIME must be auto, int8 or torch; got {choice!r}.")
    return choice


def record_of(fingerprint: str) -> Path:
    """Return where the record is kept for these weights, on this CPU and this ONNX Runtime."""
    setting = f"{_RECIPE} {fingerprint} {cpu_kind()} {version('onnxruntime')}"
    key = hashlib.sha256(setting.encode()).hexdigest()[:20]
    return cache_folder() / "int8" / f"{key}.json"


def is_used(record: ExportRecord) -> bool:
    """Return whether an export is accurate enough, and either fast enough or asked for."""
    is_wanted = record["gain"] >= _MIN_GAIN or chosen_runtime() == "int8"
    return record["cosine"] >= _MIN_COSINE and is_wanted


def int8_runner(layers: Exportable, device: torch.device) -> Runner | None:
    """Return what runs `layers` in int8, exported on first use, or None if torch should."""
    if device.type != "cpu" or chosen_runtime() == "torch":
        return None
    try:
        path = record_of(layers.fingerprint)
        graph, record = _kept_export(path) or _new_export(layers, path)
        return _Sessions(graph) if is_used(record) else None
    except Exception as fault:  # noqa: BLE001 (ONNX Runtime's errors have no common base)
        _log.warning("%s runs in torch, since int8 failed: %s", layers.name, fault)
        return None


def describe_runtime(name: str) -> str:
    """Return a phrase that says how the model of this name runs on this machine."""
    device = pick_device()
    if device.type == "cuda":
        return f"torch on {device}, in half precision"
    if device.type != "cpu":
        return f"torch on {device}"
    if chosen_runtime() == "torch":
        return "torch, as ROVER_RUNTIME asks"
    for path in (cache_folder() / "int8").glob("*.json"):
        with suppress(OSError, ValueError, KeyError):
            record: ExportRecord = json.loads(path.read_bytes())
            if record["name"] == name and path == record_of(record["fingerprint"]):
                return _in_words(record)
    return "torch, until int8 has been tried on first use"


def _in_words(record: ExportRecord) -> str:
    runtime = "int8 on ONNX Runtime" if is_used(record) else "torch"
    facts = f"int8 is {record['gain']:.1f} times as fast, at cosine {record['cosine']:.3f}"
    return f"{runtime} ({facts})"


def _kept_export(path: Path) -> tuple[bytes, ExportRecord] | None:
    """None if it is missing or damaged."""
    with suppress(OSError, ValueError, KeyError):
        record: ExportRecord = json.loads(path.read_bytes())
        graph = path.with_suffix(".onnx").read_bytes()
        if record["sha256"] == hashlib.sha256(graph).hexdigest():
            return graph, record
    return None


def _new_export(layers: Exportable, path: Path) -> tuple[bytes, ExportRecord]:
    """Exports, compares with torch on a photo that the graph was not fitted to, and keeps both."""
    # First, since an export that cannot be kept costs more than it saves.
    path.parent.mkdir(parents=True, exist_ok=True)
    _log.warning("Tuning %s for this CPU. This takes under a minute, once.", layers.name)
    with torch.no_grad():
        *fitted, held_out = [layers.sample(photo) for photo in _sample_photos()]
        graph = layers.export(fitted)
        int8_output, int8_seconds = _timed(_Sessions(graph), held_out)
        torch_output, torch_seconds = _timed(layers.in_torch, held_out)
    record = ExportRecord(
        name=layers.name,
        fingerprint=layers.fingerprint,
        cosine=_agreement(_by_patch(int8_output), _by_patch(torch_output)),
        gain=torch_seconds / int8_seconds,
        sha256=hashlib.sha256(graph).hexdigest(),
    )
    replace_atomically(path.with_suffix(".onnx"), graph)
    replace_atomically(path, json.dumps(record).encode())
    return graph, record


def _by_patch(output: Tensor) -> Tensor:
    """(patches, width), from a (1, width, rows, columns) map or (1, patches, width) states."""
    return output.flatten(2)[0].T if output.ndim == 4 else output[0]


def _agreement(approximate: Tensor, exact: Tensor) -> float:
    """The cosine about the mean, or a graph that gave every patch the same vector would pass."""
    centre = exact.mean(dim=0)
    approximate = (approximate - centre).flatten()
    exact = (exact - centre).flatten()
    return float(torch.cosine_similarity(approximate, exact, dim=0))


class _Sessions:
    """Runs a graph on as many threads as torch would use. Each number needs its own session."""

    def __init__(self, graph: bytes) -> None:
        self._graph = graph
        self._lock = threading.Lock()
        self._by_threads: dict[int, InferenceSession] = {}
        self._session()  # a graph that cannot be run fails now

    def __call__(self, *inputs: Tensor) -> Tensor:
        session = self._session()
        names = [one.name for one in session.get_inputs()]
        outputs = []
        # A graph takes one image. An input that all images share is given once.
        for image in range(len(inputs[0])):
            arrays = [tensor[image % len(tensor)][None].contiguous().numpy() for tensor in inputs]
            outputs += session.run(None, dict(zip(names, arrays, strict=True)))
        return torch.cat([torch.from_numpy(output) for output in outputs])

    def _session(self) -> "InferenceSession":
        threads = torch.get_num_threads()
        with self._lock:
            if threads not in self._by_threads:
                self._by_threads[threads] = _opened(self._graph, threads)
            return self._by_threads[threads]


def _opened(graph: bytes, threads: int) -> "InferenceSession":
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _ERRORS_ONLY
    # Spinning would take the cores from torch, and a plan for each image size would pile up.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _sample_photos() -> list[Image.Image]:
    from skimage import data

    motorcycle, _, _ = data.stereo_motorcycle()
    photos = [data.astronaut(), data.coffee(), motorcycle, data.rocket(), data.chelsea()]
    return [Image.fromarray(photo) for photo in photos]


def _timed(run: Runner, inputs: Inputs) -> tuple[Tensor, float]:
    seconds = []
    for _ in range(_TIMED_RUNS):
        start = time.perf_counter()
        result = run(*inputs)
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)
