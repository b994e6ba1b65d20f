"""A folder or a file to its labels, whichever formats it holds."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from rover_agent.annotations.coco import read_coco
from rover_agent.annotations.folders import Folders, with_suffix
from rover_agent.annotations.labels import LabelledImage, LabelSet
from rover_agent.annotations.voc import read_voc
from rover_agent.annotations.yolo import read_yolo
from rover_agent.annotations.yolo_classes import (
    YAML_SUFFIXES,
    ClassList,
    is_class_list,
    read_classes,
    split_folders,
)
from rover_agent.errors import RoverError
from rover_agent.media.access import Access, real_path
from rover_agent.media.filenames import printable
from rover_agent.media.sources import locate


def read_labels(location: str | os.PathLike[str], access: Access) -> LabelSet:
    """Return the COCO, YOLO or VOC labels in a folder, or those of one file.

    A file that cannot be used is listed in `failed`. Raises RoverError if no labelled image is
    left.
    """
    path = locate(os.fsdecode(location), access)
    folders = Folders(access)
    if path.is_dir():
        labels = _merged(_in_folder(path, folders))
    elif path.suffix.lower() in YAML_SUFFIXES or is_class_list(path):
        labels = _merged(_of_class_list(path, folders))
    else:
        labels = _merged(_in_files([path], path.parent, folders))
        labels.unlabelled.clear()  # its neighbours were not asked for
    if not labels.images:
        raise RoverError(printable(_why_none(path, labels)))
    _report_unlabelled(labels)
    return labels


def _in_folder(top: Path, folders: Folders, classes: ClassList | None = None) -> Iterator[LabelSet]:
    for folder in folders.walk(top):
        listing = folders.listing(folder)
        if listing.refusal:
            yield _failure(folder, listing.refusal)
        files = with_suffix(listing.files, ".txt") if classes else listing.files
        yield from _in_files(files, top, folders, classes)


def _of_class_list(file: Path, folders: Folders) -> Iterator[LabelSet]:
    classes = read_classes(file, folders)
    splits = split_folders(file, folders) if file.suffix.lower() in YAML_SUFFIXES else []
    for top in splits or [file.parent]:
        yield from _in_folder(top, folders, classes)


def _in_files(
    files: list[Path], top: Path, folders: Folders, classes: ClassList | None = None
) -> Iterator[LabelSet]:
    """`files` share a folder."""
    for file in with_suffix(files, ".json"):
        yield _attempt(partial(read_coco, file, top, folders), file)
    if voc := with_suffix(files, ".xml"):
        yield _attempt(partial(read_voc, voc, top, folders), voc[0].parent)
    if yolo := with_suffix(files, ".txt"):
        yield _attempt(partial(read_yolo, yolo, top, folders, classes), yolo[0].parent)


def _attempt(read: Callable[[], LabelSet], path: Path) -> LabelSet:
    try:
        return read()
    except RoverError as fault:
        return _failure(path, str(fault))


def _failure(path: Path, reason: str) -> LabelSet:
    labels = LabelSet()
    labels.report(path, reason)
    return labels


def _merged(parts: Iterator[LabelSet]) -> LabelSet:
    """Of two files that label one image the first is kept, so that no object counts twice."""
    labels = LabelSet()
    kept: dict[Path, LabelledImage] = {}
    repeats = []
    for part in parts:
        count = len(kept)
        for image in part.images:
            first = kept.setdefault(image.path, image)
            if (first.label_file, first.annotations) != (image.label_file, image.annotations):
                repeats.append(image)
        if len(kept) > count:
            labels.add_names(part.names)
            labels.numbered |= part.numbered
        labels.failed += part.failed
        labels.unlabelled += part.unlabelled
    labels.images = list(kept.values())
    labels.failed = list(dict.fromkeys(labels.failed))
    if repeats:
        image = repeats[0]
        labels.report(
            image.label_file,
            f"{_some(image.path, len(repeats))}: labelled twice, as in "
            f"{kept[image.path].label_file} and {image.label_file}. The first was read. "
            "To choose, give one label file or folder.",
        )
    return labels


def _report_unlabelled(labels: LabelSet) -> None:
    """One report covers them all, since a folder is often labelled only in part."""
    labelled = {image.path for image in labels.images}
    distinct = dict.fromkeys(labels.unlabelled)
    labels.unlabelled = [path for path in distinct if real_path(path) not in labelled]
    if labels.unlabelled:
        first = labels.unlabelled[0]
        labels.report(
            first,
            f"{_some(first, len(labels.unlabelled))}: left out, for want of a label file. "
            "For an image that shows none of the classes, save a label file without boxes.",
        )


def _some(first: Path, count: int) -> str:
    return str(first) if count == 1 else f"{first} and {count - 1:,} more"


def _why_none(path: Path, labels: LabelSet) -> str:
    if not labels.failed:
        return (
            f"No labelled images were found in {path}. Give a folder or a file with COCO (.json), "
            "YOLO (.txt) or Pascal VOC (.xml) labels. Export other formats as one of these."
        )
    others = len(labels.failed) - 1
    more = f" ({others:,} more failed.)" if others else ""
    return f"No labelled image could be read from {path}. {labels.failed[0].reason}{more}"
