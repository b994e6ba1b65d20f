"""What a YOLO data set says beside its labels: class names, and where its splits are."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from rover_agent.annotations.folders import Folders, folded, path_parts, with_suffix
from rover_agent.annotations.labels import class_name
from rover_agent.annotations.pairing import label_folder_of
from rover_agent.errors import RoverError
from rover_agent.limits import MAX_CLASS_LIST_ALIASES, MAX_CLASS_LIST_BYTES
from rover_agent.media.access import real_path

YAML_SUFFIXES = (".yaml", ".yml")
_LIST_NAMES = ("classes.txt", "labels.txt", "names.txt", "_classes.txt", "_darknet.labels")
_SPLIT_KEYS = ("train", "val", "valid", "test")
_SPLIT_FOLDER = re.compile(r"(train|val|valid|validation|test)\d*", re.IGNORECASE)
_NAMES_KEY = re.compile(r"""\bnames["']?\s*:""")


@dataclass(frozen=True)
class ClassList:
    file: Path
    # By class number.
    names: dict[int, str]
    # Whether each line's box is followed by key points.
    has_keypoints: bool = False


def is_class_list(file: Path) -> bool:
    """Return whether `file` is named as a list of classes, one on each line."""
    return folded(file.name) in _LIST_NAMES or file.suffix.lower() == ".names"


def nearest_classes(folder: Path, top: Path, folders: Folders) -> ClassList | None:
    """Return the class list for the labels in `folder`, from the nearest folder that has one."""
    for place in _data_set_folders(folder, top):
        files = folders.listing(place).files
        settings = [
            file
            for file in with_suffix(files, *YAML_SUFFIXES)
            if _NAMES_KEY.search(folders.text(file, MAX_CLASS_LIST_BYTES))
        ]
        candidates = settings or list(filter(is_class_list, files))
        found = [read_classes(file, folders) for file in candidates]
        for other in found[1:]:
            if other.names != found[0].names:
                raise RoverError(
                    f"{found[0].file} and {other.file} name different classes. "
                    "Give the path of the right one."
                )
        if found:
            return found[0]
    return None


def _data_set_folders(folder: Path, top: Path) -> list[Path]:
    """From `folder` upwards. Above `top`, only the layout says that the data set goes on."""
    labels = label_folder_of(folder)
    root = folder if labels is None else labels.parent
    if _SPLIT_FOLDER.fullmatch(root.name):
        root = root.parent
    upwards = [folder, *folder.parents]
    return [place for place in upwards if place.is_relative_to(root) or place.is_relative_to(top)]


def read_classes(file: Path, folders: Folders) -> ClassList:
    """Read a data.yaml, or a file with a class on each line."""
    if file.suffix.lower() not in YAML_SUFFIXES:
        text = folders.text(file, MAX_CLASS_LIST_BYTES)
        lines = [class_name(line) for line in text.strip().splitlines()]
        if not lines:
            raise RoverError(f"{file} is empty. List the classes in it, one on each line.")
        if "" in lines:
            raise RoverError(
                f"{file} has an empty line between classes, so their numbers are unclear. "
                "Remove it, or name that class."
            )
        return ClassList(file, dict(enumerate(lines)))
    settings = _settings(file, folders)
    written = settings.get("names")
    if isinstance(written, list):
        written = dict(enumerate(written))
    if not isinstance(written, dict) or not all(str(key).isdecimal() for key in written):
        raise RoverError(f"{file} needs `names`: a list of classes, or numbers with their classes.")
    for key, name in written.items():
        if type(name) not in (str, int, float):  # YAML reads no, on and off as truth values
            raise RoverError(f"{file}: the name of class {key} is not text. Write it in quotes.")
    names = {int(key): class_name(name) for key, name in written.items()}
    return ClassList(file, dict(sorted(names.items())), "kpt_shape" in settings)


def _settings(file: Path, folders: Folders) -> dict[Any, Any]:
    text = folders.text(file, MAX_CLASS_LIST_BYTES)
    try:
        # Aliases of aliases multiply.
        aliases = sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(text))
        if aliases > MAX_CLASS_LIST_ALIASES:
            raise ValueError(f"it has over {MAX_CLASS_LIST_ALIASES} aliases")
        settings = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as fault:
        cause = " ".join(str(fault).split())
        raise RoverError(f"{file} is not readable YAML ({cause:.400}). Mend it.") from None
    return settings if isinstance(settings, dict) else {}


def split_folders(file: Path, folders: Folders) -> list[Path]:
    """Return the label folders of the splits that a data.yaml names, and that are there."""
    settings = _settings(file, folders)
    root = settings.get("path")
    roots = [file.parent]
    if isinstance(root, str):
        roots = [*_readings(root, file.parent), file.parent]
    found = []
    for key in _SPLIT_KEYS:
        value = settings.get(key)
        for split in value if isinstance(value, list) else [value]:
            if isinstance(split, str):
                places = (place for root in roots for place in _readings(split, root))
                found += _first_label_folder(places, folders)
    return list(dict.fromkeys(found))


def _readings(written: str, base: Path) -> Iterator[Path]:
    """A path as written, then its ever shorter ends, for a data set that has been moved."""
    yield base / written.replace("\\", "/")
    parts = path_parts(written)
    for start in range(1, len(parts)):
        yield base.joinpath(*parts[start:])


def _first_label_folder(places: Iterator[Path], folders: Folders) -> list[Path]:
    for place in places:
        if not folders.access.allows(real_path(place)) or not os.path.exists(place):
            continue
        images = Path(os.path.normpath(place))
        if not images.is_dir():  # a list of images, which lies at the top of its data set
            return [images.parent]
        for parent in [images, *images.parents][:2]:
            if folded(parent.name) == "images":
                for labels in folders.called(["labels"], parent.parent):
                    return [labels / images.relative_to(parent)]
        return [images]
    return []
