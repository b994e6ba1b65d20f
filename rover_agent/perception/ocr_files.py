"""Finding a reader's two ONNX models, and the characters that it knows."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import yaml

from rover_agent.errors import RoverError
from rover_agent.files import replace_atomically
from rover_agent.perception.hub import cache_folder

_FILES = ["*.onnx", "*.yml"]
_ROLE_IN_NAME = re.compile(r"(?<=[_-])(?:det|rec)(?=[_-]|$)")


class OcrFiles(NamedTuple):
    detection: Path
    recognition: Path


def ocr_files(name: str, *, may_download: bool = True) -> OcrFiles:
    """Return the models of a folder or a hub name, downloaded if need be."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return _files_in([folder], name)
    # PaddlePaddle keeps each of the two in a repository of its own.
    repositories = list(dict.fromkeys(_ROLE_IN_NAME.sub(role, name) for role in ("det", "rec")))
    with suppress(RoverError):
        return _files_in([_snapshot(one, is_offline=True) for one in repositories], name)
    return _files_in([_snapshot(one, is_offline=not may_download) for one in repositories], name)


def _snapshot(repository: str, *, is_offline: bool) -> Path:
    from huggingface_hub import snapshot_download

    try:
        folder = snapshot_download(repository, allow_patterns=_FILES, local_files_only=is_offline)
    except Exception as fault:  # the hub client raises its HTTP library's errors as they come
        cause = str(fault).strip().partition("\n")[0][:200]
        raise RoverError(
            f"The reader {repository} is no folder, and could not be downloaded ({cause}). Check "
            "the connection, or give a folder with a detection and a recognition model as "
            "`reader=` or ROVER_READER."
        ) from fault
    return Path(folder)


def _files_in(folders: Sequence[Path], name: str) -> OcrFiles:
    if len(folders) == 2:
        detection, recognition = (sorted(folder.glob("*.onnx")) for folder in folders)
    else:
        detection, recognition = (_named(folders[0], role) for role in ("det", "rec"))
    if len(detection) != 1 or len(recognition) != 1:
        raise RoverError(
            f"The reader {name} has {len(detection)} detection and {len(recognition)} recognition "
            'models. It needs one .onnx file with "det" in its path, and one with "rec".'
        )
    return OcrFiles(detection[0], recognition[0])


def _named(folder: Path, role: str) -> list[Path]:
    """The models in a folder, or one level down, that have a word which begins with `role`."""
    word = re.compile(rf"(?<![a-z]){role}", re.IGNORECASE)
    models = sorted([*folder.glob("*.onnx"), *folder.glob("*/*.onnx")])
    return [model for model in models if word.search(str(model.relative_to(folder)))]


def characters_file(recognition: Path) -> Path | None:
    """Return a list of the model's characters, one on each line. None if it holds its own."""
    import onnx

    if any(entry.key == "character" for entry in onnx.load(recognition).metadata_props):
        return None
    settings = recognition.with_suffix(".yml")
    try:
        characters = yaml.safe_load(settings.read_bytes())["PostProcess"]["character_dict"]
        listed = "".join(f"{character}\n" for character in characters).encode()
    except (OSError, yaml.YAMLError, LookupError, TypeError) as fault:
        raise RoverError(
            f"{recognition} does not list its characters, and neither does {settings.name}. Put "
            "the .yml file that came with the model beside it, under that name."
        ) from fault
    path = cache_folder() / "characters" / f"{hashlib.sha256(listed).hexdigest()[:20]}.txt"
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_atomically(path, listed)
    return path
