"""Finding model files, and saying what to do when they cannot be had."""

import json
import os
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Any

from rover_agent.errors import RoverError

DEFAULT_ENCODER = "google/siglip2-base-patch16-384"
DEFAULT_DETECTOR = "facebook/detr-resnet-50"
DEFAULT_SEGMENTER = "facebook/sam2.1-hiera-tiny"
DEFAULT_BACKBONE = "facebook/dinov2-small"
DEFAULT_READER = "PaddlePaddle/PP-OCRv6_small_det_onnx"
DEFAULT_SURFACE_MODEL = DEFAULT_BACKBONE
DEFAULT_VLM = "HuggingFaceTB/SmolVLM-256M-Instruct"

# No .bin files: they are pickles.
_MODEL_FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]
_COMPLETE = "complete-downloads"


def cache_folder() -> Path:
    """Return the folder for what can be made again, such as int8 exports and name vectors."""
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base) / "rover_agent"


def model_name(model: str | os.PathLike[str]) -> str:
    """Return a hub name as it is, and a folder in full, so that it is found from anywhere."""
    folder = Path(model).expanduser()
    return str(folder.resolve()) if folder.is_dir() else os.fspath(model)


def _marker(folder: Path) -> Path:
    """The file whose presence says that this snapshot was downloaded whole."""
    return cache_folder() / _COMPLETE / folder.name


def local_folder(model: str) -> Path | None:
    """Return the folder of a hub name or a local path, or None if it must be downloaded."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        return folder
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(model, "config.json")
    except ValueError:
        return None
    if not isinstance(config, str):
        return None
    snapshot = Path(config).parent
    # An interrupted download leaves a folder with some of the files.
    is_complete = _marker(snapshot).exists() and _has_weights(snapshot)
    return snapshot if is_complete else None


def _has_weights(folder: Path) -> bool:
    return any(folder.glob("*.safetensors"))


def model_folder(model: str) -> Path:
    """Return the folder of a hub name or a local path, downloaded if need be."""
    return local_folder(model) or _download(model)


def _download(model: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(model, allow_patterns=_MODEL_FILES))
        if not _has_weights(folder):
            raise FileNotFoundError("it has no .safetensors weights")
    except Exception as fault:  # the hub client raises its HTTP library's errors as they come
        cause = textwrap.shorten(str(fault).strip().partition("\n")[0], 200)
        raise RoverError(
            f"The model {model} is not on this machine and could not be downloaded ({cause}). "
            "Check its name and the connection; `rover-agent doctor --fetch` downloads a memory's "
            "models. Offline, copy the Hugging Face cache from another machine, or give a model "
            "folder instead. If it is a class of your own, which this memory last used, pass it "
            "again as `detector=` or `encoder=`, or name another."
        ) from fault
    marker = _marker(folder)
    with suppress(OSError):  # with a read-only cache the hub is simply asked again next time
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    return folder


def read_config(model: str, file: str = "config.json") -> dict[str, Any]:
    """Return the contents of one of a model's JSON files."""
    path = model_folder(model) / file
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError) as fault:
        raise RoverError(f"{path} is missing or damaged. {how_to_repair(model)}") from fault


def how_to_repair(model: str) -> str:
    """Advice for a model whose files are faulty. A user's own folder may be the only copy."""
    if Path(model).expanduser().is_dir():
        return "The folder needs all that `save_pretrained` writes, of the model and its processor."
    return f"To download it again, delete {model_folder(model)}."
