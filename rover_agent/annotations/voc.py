"""Pascal VOC's XML: a file for each image, with boxes as corners in pixels."""

from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from rover_agent.annotations.fitting import box_around, number, stated_size
from rover_agent.annotations.folders import Folders
from rover_agent.annotations.labels import Annotation, LabelledImage, LabelSet, class_name
from rover_agent.annotations.pairing import ImagePool, image_pool, unlabelled
from rover_agent.errors import RoverError
from rover_agent.limits import MAX_LABEL_BYTES
from rover_agent.quoting import quoted

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(files: list[Path], top: Path, folders: Folders) -> LabelSet:
    """Return the labels in one folder's XML files. XML of another kind has none."""
    labels = LabelSet()
    documents = {}
    for file in files:
        try:
            root = _parse(file, folders)
        except RoverError as fault:
            labels.report(file, fault)
            continue
        if root.tag.rpartition("}")[2].lower() == "annotation":
            documents[file] = root
    if not documents:
        return labels
    wanted = [name for file, root in documents.items() for name in _spellings(file, root)]
    pool = image_pool(files[0].parent, wanted, top, folders)
    for file, root in documents.items():
        try:
            labels.images.append(_image(file, root, pool, folders))
        except RoverError as fault:
            labels.report(file, fault)
    labels.add_names(sorted({mark.name for image in labels.images for mark in image.annotations}))
    labels.unlabelled = unlabelled(pool, files)
    return labels


def _parse(file: Path, folders: Folders) -> Element:
    try:
        root: Element = ElementTree.fromstring(folders.text(file, MAX_LABEL_BYTES).strip())
    except (ElementTree.ParseError, DefusedXmlException, ValueError) as fault:
        raise RoverError(f"{file} is not readable XML ({fault}). Mend it.") from None
    return root


def _text(element: Element, *tags: str) -> str:
    """The text at a path of tags, in any namespace."""
    return element.findtext("/".join("{*}" + tag for tag in tags), "").strip()


def _spellings(file: Path, root: Element) -> list[str]:
    """The file's own name comes first, since renaming a pair leaves the name inside stale."""
    return [file.name, *filter(None, (_text(root, "filename"), _text(root, "path")))]


def _image(file: Path, root: Element, pool: ImagePool, folders: Folders) -> LabelledImage:
    annotations = []
    for place, element in enumerate(root.iterfind(".//{*}object"), start=1):
        try:
            annotations.append(_annotation(element))
        except ValueError as fault:
            raise RoverError(f"{file}, object {place}: {fault}. Correct the file.") from None
    size = stated_size(_text(root, "size", "width"), _text(root, "size", "height"))
    path = pool.find(file, *_spellings(file, root))
    return LabelledImage(path, file, tuple(annotations), folders.access, size)


def _annotation(element: Element) -> Annotation:
    name = class_name(_text(element, "name"))
    if not name:
        raise ValueError("it has no <name>")
    corners = [_text(element, "bndbox", corner) for corner in _CORNERS]
    if not all(corners):
        raise ValueError(f"{quoted(name)} has no <bndbox> with {', '.join(_CORNERS)}")
    is_difficult = _text(element, "difficult").lower() in ("1", "true")
    return Annotation(name, box_around([number(corner) for corner in corners]), is_difficult)
