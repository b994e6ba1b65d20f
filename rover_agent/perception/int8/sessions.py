"""Exporting once, checking against torch, and running. Whatever fails here, torch is used."""

import hashlib
import json
import logging
import os
import platform
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from rover_agent.errors import RoverError
from rover_agent.files import replace_atomically
from rover_agent.perception.hub import cache_folder
from rover_agent.perception.runtime import pick_device

# Raised whenever the graphs change, so that old exports are not used.
_RECIPE = 3
_MIN_COSINE, _MIN_GAIN = 0.97, 1.15
_log = logging.getLogger("rover_agent")
Runner = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Part:
    """A part of a model that can be exported."""

    name: str
    fingerprint: str
    pixels: Callable[[Image.Image], Tensor]
    in_torch: Runner
    export: Callable[[Sequence[Tensor]], bytes]


def chosen_runtime() -> str:
    if (choice := os.environ.get("ROVER_RUNTIME", "").lower() or "auto") not in (
        "auto",
        "int8",
        "torch",
    ):
        raise RoverError(f"ROVER_RUNTIME must be auto, int8 or torch; got {choice!r}.")
    return choice


def record_of(fingerprint: str) -> Path:
    machine = (
        f"{_RECIPE} {fingerprint} {platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    )
    key = hashlib.sha256(f"{machine} {version('onnxruntime')}".encode()).hexdigest()[:20]
    return cache_folder() / "int8" / f"{key}.json"


def _session(graph: bytes) -> Runner:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    # Spinning would take the cores from torch, and a plan for each image size would pile up.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.enable_mem_pattern = False
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    return lambda pixels: torch.from_numpy(
        session.run(None, {"pixels": pixels.contiguous().numpy()})[0]
    )


def _sample_photos() -> list[Image.Image]:
    from skimage import data

    photos = data.astronaut(), data.coffee(), data.stereo_motorcycle()[0], data.rocket()
    return [Image.fromarray(photo) for photo in (*photos, data.chelsea())]


def _timed(run: Runner, pixels: Tensor) -> tuple[Tensor, float]:
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        result = run(pixels)
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def _exported(part: Part) -> tuple[bytes, dict[str, Any]]:
    """The graph, and how it compares with torch on a photo that it was not fitted to."""
    *fitted, held_out = map(part.pixels, _sample_photos())
    with torch.no_grad():
        graph = part.export(fitted)
        (own, fast), (true, slow) = (
            _timed(run, held_out) for run in (_session(graph), part.in_torch)
        )
    # About the mean, or a graph that gave every patch the same vector would pass.
    own, true = (x.flatten(2)[0].T if x.ndim == 4 else x[0] for x in (own, true))
    centre = true.mean(dim=0)
    cosine = torch.cosine_similarity((own - centre).flatten(), (true - centre).flatten(), dim=0)
    checksum = hashlib.sha256(graph).hexdigest()
    return graph, {
        "name": part.name,
        "fingerprint": part.fingerprint,
        "cosine": float(cosine),
        "gain": slow / fast,
        "sha256": checksum,
    }


def is_used(record: dict[str, Any]) -> bool:
    wins = record["gain"] >= _MIN_GAIN or chosen_runtime() == "int8"
    return bool(record["cosine"] >= _MIN_COSINE and wins)


def int8_runner(part: Part, device: torch.device) -> Runner | None:
    if device.type != "cpu" or chosen_runtime() == "torch":
        return None
    try:
        path = record_of(part.fingerprint)
        try:
            record, graph = json.loads(path.read_bytes()), path.with_suffix(".onnx").read_bytes()
            if record["sha256"] != hashlib.sha256(graph).hexdigest():
                raise ValueError("damaged")
        except (OSError, ValueError, KeyError):
            path.parent.mkdir(
                parents=True, exist_ok=True
            )  # unkept, an export costs more than it saves
            _log.warning("Tuning %s for this CPU. This takes under a minute, once.", part.name)
            graph, record = _exported(part)
            replace_atomically(path.with_suffix(".onnx"), graph)
            replace_atomically(path, json.dumps(record).encode())
        return _session(graph) if is_used(record) else None
    except Exception as fault:  # noqa: BLE001 (ONNX Runtime's errors have no common base)
        _log.warning("%s runs in torch, since int8 failed: %s", part.name, fault)
        return None


def describe_runtime(name: str) -> str:
    if (device := pick_device()).type != "cpu":
        return f"torch on {device}" + (", in half precision" if device.type == "cuda" else "")
    if chosen_runtime() == "torch":
        return "torch, as ROVER_RUNTIME asks"
    for path in (cache_folder() / "int8").glob("*.json"):
        with suppress(OSError, ValueError, KeyError):
            record = json.loads(path.read_bytes())
            if record["name"] == name and path == record_of(record["fingerprint"]):
                facts = (
                    f"int8 is {record['gain']:.1f} times as fast, at cosine {record['cosine']:.3f}"
                )
                return f"{'int8 on ONNX Runtime' if is_used(record) else 'torch'} ({facts})"
    return "torch, until int8 has been tried on first use"
