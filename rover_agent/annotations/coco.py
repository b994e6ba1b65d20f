"""COCO's JSON: one file for many images, with boxes as left, top, width and height in pixels."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, TypeAlias

from rover_agent.annotations.fitting import box_around, number, stated_size
from rover_agent.annotations.folders import Folders
from rover_agent.annotations.labels import Annotation, LabelledImage, LabelSet, class_name
from rover_agent.annotations.pairing import image_pool
from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.files import parse_json
from rover_agent.limits import MAX_COCO_BYTES
from rover_agent.quoting import quoted

Record: TypeAlias = dict[str, Any]


def read_coco(path: Path, top: Path, folders: Folders) -> LabelSet:
    """Return the labels in one file. JSON of another kind, such as captions, has none."""
    document = parse_json(folders.text(path, MAX_COCO_BYTES), str(path))
    if not isinstance(document, dict) or not document.keys() >= {"images", "annotations"}:
        return LabelSet()
    images = _records(document, "images", ("id", "file_name"), path)
    annotations = _records(document, "annotations", ("image_id",), path)
    if annotations and all("caption" in record for record in annotations):
        return LabelSet()
    categories = _records(document, "categories", ("id", "name"), path)
    names = _class_names(categories, annotations, path)
    labels = LabelSet()
    labels.add_names(names.values())

    by_image = defaultdict(list)
    for record in annotations:
        by_image[_id(record["image_id"])].append(record)
    uses = Counter(_id(image["id"]) for image in images)
    if strays := [image_id for image_id in by_image if image_id not in uses]:
        reason = f"{path} has boxes for the image id {quoted(strays[0])}, which it does not list."
        labels.report(path, f"{reason} Export it again.")

    file_names = [str(image["file_name"]) for image in images]
    pool = image_pool(path.parent, file_names, top, folders, title=path.stem)
    for image, file_name in zip(images, file_names, strict=True):
        image_id = _id(image["id"])
        try:
            if uses[image_id] > 1:
                raise ValueError(f"another image has its id, {quoted(image_id)}")
            marked = tuple(_annotation(record, names) for record in by_image[image_id])
            size = stated_size(image.get("width"), image.get("height"))
            file = pool.find(path, file_name)
            labels.images.append(LabelledImage(file, path, marked, folders.access, size))
        except ValueError as fault:
            labels.report(path, f"{path}, image {quoted(file_name)}: {fault}. Correct the file.")
        except RoverError as fault:
            labels.report(path, fault)
    return labels


def _records(document: Record, section: str, fields: tuple[str, ...], path: Path) -> list[Record]:
    records = document.get(section)
    if not isinstance(records, list):
        raise RoverError(f"{path} has no list of `{section}`. Export it again as COCO.")
    for place, record in enumerate(records, start=1):
        for field in fields:
            if not isinstance(record, dict) or not isinstance(record.get(field), str | int | float):
                raise RoverError(f"{path}: entry {place} of `{section}` has no `{field}`. Add it.")
    return records


def _id(value: object) -> str:
    """One file may spell an id as 7, 7.0 and "7"."""
    return str(value).strip().removesuffix(".0")


def _class_names(categories: list[Record], annotations: list[Record], path: Path) -> dict[str, str]:
    used = {_id(record.get("category_id")) for record in annotations}
    # Roboflow lists the project as an unused parent class: "helmets" above "helmet".
    parents = {
        class_name(category.get("supercategory"))
        for category in categories
        if category.get("supercategory") != category["name"]
    }
    names: dict[str, str] = {}
    for category in categories:
        category_id = _id(category["id"])
        name = class_name(category["name"])
        if name in parents and category_id not in used:
            continue
        if names.setdefault(category_id, name) != name:
            raise RoverError(f"{path}: two categories have the id {quoted(category_id)}. Mend it.")
    return names


def _annotation(record: Record, names: dict[str, str]) -> Annotation:
    category_id = _id(record.get("category_id"))
    if category_id not in names:
        raise ValueError(f"a box has the category {quoted(category_id)}, which is not listed")
    flags = (record.get("iscrowd"), record.get("ignore"))
    is_ignored = any(_id(flag).lower() in ("1", "true") for flag in flags)
    return Annotation(names[category_id], _box(record), is_ignored)


def _box(record: Record) -> Box:
    match record.get("bbox") or None, record.get("segmentation"):
        case [_, _, _, _] as values, _:
            left, top, width, height = map(number, values)
            return box_around([left, top, left + width, top + height])
        case None, [_, *_] as polygons if all(map(_is_polygon, polygons)):
            return box_around([number(value) for polygon in polygons for value in polygon])
    raise ValueError("an annotation has neither a `bbox` of four numbers nor a polygon")


def _is_polygon(values: object) -> bool:
    return isinstance(values, list) and len(values) > 0 and len(values) % 2 == 0
