"""YOLO's text: a file for each image, with a class number and fractions on each line."""

import re
from pathlib import Path

from rover_agent.annotations.fitting import box_around, number
from rover_agent.annotations.folders import Folders, folded
from rover_agent.annotations.labels import Annotation, LabelledImage, LabelSet
from rover_agent.annotations.pairing import image_pool, label_folder_of, unlabelled
from rover_agent.annotations.yolo_classes import (
    YAML_SUFFIXES,
    ClassList,
    is_class_list,
    nearest_classes,
)
from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.limits import MAX_LABEL_BYTES

# A fraction may overshoot the image a little. A larger value is in pixels.
_MAX_FRACTION = 2
_BOX_VALUES = 4
_LABEL_LINE = re.compile(r"\s*\d[\d.]*([ \t,;]+-?[\d.][\d.eE+-]*){4}")


def read_yolo(
    files: list[Path], top: Path, folders: Folders, classes: ClassList | None = None
) -> LabelSet:
    """Return the labels in one folder's text files. Without `classes`, the nearest are used."""
    labels = LabelSet()
    folder = files[0].parent
    files = [file for file in files if not is_class_list(file)]
    pool = image_pool(folder, [file.name for file in files], top, folders)
    files = [file for file in files if pool.matches(file.name) or _holds_labels(file, folders)]
    if not files:
        return labels
    classes = classes or nearest_classes(folder, top, folders)
    for file in files:
        try:
            annotations = _annotations(file, folders, classes)
            path = pool.find(file, file.name)
            labels.images.append(
                LabelledImage(path, file, annotations, folders.access, is_relative=True)
            )
        except RoverError as fault:
            labels.report(file, fault)

    used = {int(mark.name) for image in labels.images for mark in image.annotations if not classes}
    names = classes.names if classes else {index: str(index) for index in sorted(used)}
    labels.add_names(names.values())
    labels.numbered = {(str(index), name) for index, name in names.items()}

    others = unlabelled(pool, files)
    # A label file without its image may be a misnamed one of these.
    are_paired = all(pool.matches(file.name) for file in files)
    if classes and are_paired and _omits_empty(folder, others, classes):
        _add_backgrounds(others, classes, labels, folders)
    else:
        labels.unlabelled = others
    return labels


def _holds_labels(file: Path, folders: Folders) -> bool:
    """Tells a label file whose image is missing from a read-me or a list of images."""
    try:
        return _LABEL_LINE.match(folders.text(file, MAX_LABEL_BYTES)) is not None
    except RoverError:
        return False


def _omits_empty(folder: Path, images: list[Path], classes: ClassList) -> bool:
    """In Ultralytics' layout, an image that shows nothing needs no label file."""
    labels = label_folder_of(folder)
    if labels is None or folded(labels.name) != "labels":
        return False
    mirror = labels.with_name("images") / folder.relative_to(labels)
    is_mirrored = all(folded(str(image.parent)) == folded(str(mirror)) for image in images)
    return is_mirrored and classes.file.suffix.lower() in YAML_SUFFIXES


def _add_backgrounds(
    images: list[Path], classes: ClassList, labels: LabelSet, folders: Folders
) -> None:
    for image in images:
        try:
            path = folders.allowed(image)
            labels.images.append(LabelledImage(path, classes.file, (), folders.access))
        except RoverError as fault:
            labels.report(image, fault)


def _annotations(file: Path, folders: Folders, classes: ClassList | None) -> tuple[Annotation, ...]:
    annotations = []
    for place, line in enumerate(folders.text(file, MAX_LABEL_BYTES).split("\n"), start=1):
        try:
            if values := _values(line):
                name = _class_name(values[0], classes)
                box = _box(values[1:], classes is not None and classes.has_keypoints)
                annotations.append(Annotation(name, box))
        except ValueError as fault:
            raise RoverError(f"{file}, line {place}: {fault}. Correct the file.") from None
    # Ultralytics too counts a repeated line once.
    return tuple(dict.fromkeys(annotations))


def _values(line: str) -> list[float]:
    """Commas part the values only where nothing else does. Otherwise they are decimal."""
    content = line.partition("#")[0].replace(";", " ")
    words = [word.strip(",") for word in content.split()]
    if len(words) == 1:
        words = words[0].split(",")
    return [number(word) for word in words if word]


def _class_name(index: float, classes: ClassList | None) -> str:
    if index < 0 or not index.is_integer():
        raise ValueError(f"it starts with {index:g}, which is not a class number")
    if classes is None:
        return str(int(index))
    if int(index) not in classes.names:
        raise ValueError(f"class {index:g} is not in {classes.file}, which counts from 0")
    return classes.names[int(index)]


def _box(values: list[float], has_keypoints: bool) -> Box:
    if len(values) < _BOX_VALUES:
        raise ValueError("a class number needs a centre x and y, a width and a height after it")
    if has_keypoints:
        values = values[:_BOX_VALUES]
    elif len(values) % 2:  # the last is a confidence
        if not 0 <= values[-1] <= 1:
            raise ValueError(
                f"its last value, {values[-1]:g}, is not a confidence from 0 to 1. "
                "Key points need `kpt_shape` in data.yaml"
            )
        values = values[:-1]
    if max(values) >= _MAX_FRACTION:
        raise ValueError(
            f"{max(values):g} looks like pixels, but YOLO gives fractions from 0 to 1. "
            "Divide by the image's width and height"
        )
    if len(values) > _BOX_VALUES:  # a polygon, or an oriented box's corners
        return box_around(values)
    x, y, width, height = values
    return box_around([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
