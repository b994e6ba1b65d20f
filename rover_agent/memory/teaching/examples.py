"""What a user gives to `teach`, as pictures with boxes."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from PIL import Image

from rover_agent.annotations.labels import LabelledImage
from rover_agent.annotations.reading import read_labels
from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Box, Evidence, Failure, checked_box
from rover_agent.geometry import areas, suppress
from rover_agent.limits import MAX_TEACHING_BOXES, MAX_TEACHING_PICTURES
from rover_agent.media.decode import encode, reduced
from rover_agent.media.sources import describe, path_text
from rover_agent.memory.pictures import Gallery
from rover_agent.memory.scope import Scope
from rover_agent.search.finder import Finder
from rover_agent.store.lessons import PictureRecord
from rover_agent.store.records import StoredObject

_KEPT_SIDE = 1600
_KEPT_QUALITY = 92
_LEAST_SIDE = 3
_LEAST_SHARE_IN_FRAME = 0.5
# Two boxes that overlap more than this mark one thing twice.
_REPEAT_IOU = 0.9
_FORMS = (
    "Give {image: [box, ...]} with every one marked, a list of hits or of (image, box) pairs, "
    "or a folder of COCO, YOLO or VOC labels."
)


class NewPicture(NamedTuple):
    source: str
    record: PictureRecord
    # The reduced copy that is kept.
    data: bytes


@dataclass
class Examples:
    pictures: list[NewPicture] = field(default_factory=list)
    # The files of a label folder that were not used.
    failed: list[Failure] = field(default_factory=list)


def frame_digest(source_digest: str, frame: int | None) -> str:
    """Return what a picture is known by, under any name."""
    return source_digest if frame is None else f"{source_digest}:{frame}"


class _Opened(NamedTuple):
    source: str
    digest: str
    image: Image.Image
    size: tuple[int, int]

    def marked(
        self, boxes: Sequence[Box], *, is_complete: bool, ignored: Sequence[Box] = ()
    ) -> NewPicture:
        if len(boxes) > MAX_TEACHING_BOXES:
            raise BadImage(
                f"{self.source} has over {MAX_TEACHING_BOXES:,} boxes. Teach from a part of it."
            )
        corners = np.array(boxes, np.float32).reshape(-1, 4)
        distinct = [
            boxes[row] for row in suppress(corners, np.zeros(len(boxes), np.float32), _REPEAT_IOU)
        ]
        record = PictureRecord(
            digest=self.digest,
            size=self.size,
            boxes=distinct,
            ignored=list(ignored),
            is_complete=is_complete,
        )
        data = encode(reduced(self.image, _KEPT_SIDE), "JPEG", quality=_KEPT_QUALITY)
        return NewPicture(self.source, record, data)


class ExampleReader:
    """A bad example that was given by itself raises. A label folder's bad files are reported."""

    def __init__(self, session: Scope, finder: Finder) -> None:
        self._session = session
        self._gallery = Gallery(finder, session.access)

    def read(self, name: str, given: object) -> Examples:
        if (location := path_text(given)) is not None:
            return self._from_labels(name, location)
        if isinstance(given, Mapping):
            _check_count(len(given))
            return Examples([self._fully_marked(image, boxes) for image, boxes in given.items()])
        if isinstance(given, Evidence) or _is_pair(given):
            given = [given]
        if not _is_list(given):
            raise RoverError(f"`teach` cannot learn from {type(given).__name__}. {_FORMS}")
        return Examples(self._partly_marked(given))

    def _fully_marked(self, item: object, boxes: object) -> NewPicture:
        opened = self._open(item)
        if not _is_list(boxes):
            raise RoverError(
                f"{opened.source} needs a list of boxes, or [] if it shows none; got {boxes!r:.80}."
            )
        listed = list(boxes)
        if listed and all(isinstance(value, Real) for value in listed):  # one box by itself
            listed = [listed]
        corners = [_checked(box, opened) for box in listed]
        for hit in listed:
            if isinstance(hit, Evidence):  # its photo may have changed since
                self._gallery.held(hit)
        return opened.marked(corners, is_complete=True)

    def _partly_marked(self, given: Iterable[object]) -> list[NewPicture]:
        opened: dict[object, _Opened] = {}
        boxes: dict[str, list[Box]] = {}
        for example in given:
            if isinstance(example, Evidence):
                found = self._gallery.held(example)
                if found.frame_id not in opened:
                    opened[found.frame_id] = self._open_frame(found)
                picture = opened[found.frame_id]
                box = found.percept.box
            elif isinstance(example, tuple | list) and _is_pair(example):
                picture = self._open(example[0])
                picture = opened.setdefault(picture.digest, picture)
                box = _checked(example[1], picture)
            else:
                raise RoverError(
                    f"{example!r:.80} is neither a hit nor an (image, box) pair. {_FORMS}"
                )
            boxes.setdefault(picture.digest, []).append(box)
            _check_count(len(boxes))
        by_digest = {picture.digest: picture for picture in opened.values()}
        return [by_digest[digest].marked(own, is_complete=False) for digest, own in boxes.items()]

    def _from_labels(self, name: str, location: str) -> Examples:
        labels = read_labels(location, self._session.access)
        written = labels.name_like(name)
        examples = Examples(failed=list(labels.failed))
        chosen = _spread(labels.images, written)
        for labelled in chosen:
            try:
                opened = self._open(labelled.path)
                boxes = labelled.boxes(written, opened.size)
                ignored = labelled.ignored(written, opened.size)
                examples.pictures.append(opened.marked(boxes, is_complete=True, ignored=ignored))
            except BadImage as fault:
                examples.failed.append(Failure(source=describe(labelled.path), reason=str(fault)))
        if unused := len(labels.images) - len(chosen):
            reason = f"A lesson takes {MAX_TEACHING_PICTURES} pictures. {unused:,} were not used."
            examples.failed.append(Failure(source=describe(location), reason=reason))
        return examples

    def _open(self, item: object) -> _Opened:
        known = self._session.scene(item) if path_text(item) is not None else None
        if known is not None and known.frame is not None:
            raise _no_still(known.source)
        source, image, size = self._session.opened(item)
        if not source.is_remembered:
            return _Opened(source.name, hashlib.sha256(source.read()).hexdigest(), image, size)
        scene = self._session.scene(source.name)
        if scene is None or scene.frame is not None:
            raise _no_still(source.name)
        return self._open_frame(scene)

    def _open_frame(self, found: StoredObject) -> _Opened:
        record = self._session.own_record(found.source)
        if record is None:
            raise RoverError(
                f"{found.source} belongs to a shared namespace, and a lesson keeps a copy of its "
                "pictures. Teach from pictures of your own."
            )
        image, size = self._gallery.best(found)
        return _Opened(found.source, frame_digest(record.digest, found.frame), image, size)


def _no_still(source: str) -> BadImage:
    return BadImage(f"{source} is a video. Teach from hits in it, or from a still.")


def _is_list(value: object) -> TypeGuard[Iterable[Any]]:
    """Whether it has several items, as a text's letters and a hit's fields are not."""
    return np.iterable(value) and not isinstance(value, str | bytes | Evidence)


def _is_pair(value: object) -> bool:
    """Whether it is an image and one box."""
    if not isinstance(value, tuple | list) or len(value) != 2 or isinstance(value[0], Evidence):
        return False
    box = value[1]
    is_listed = isinstance(box, Sequence | np.ndarray) and _is_list(box)
    return is_listed and all(isinstance(edge, Real) for edge in box)


def _check_count(pictures: int) -> None:
    if pictures > MAX_TEACHING_PICTURES:
        raise RoverError(
            f"A lesson takes up to {MAX_TEACHING_PICTURES} pictures. Give the most varied ones."
        )


def _checked(given: object, opened: _Opened) -> Box:
    if isinstance(given, Evidence) and given.source != opened.source:
        raise BadImage(
            f"Evidence #{given.id} is in {given.source}, not in {opened.source}. "
            "List it under its own image."
        )
    edges = given.box if isinstance(given, Evidence) else given
    if not _is_list(edges):
        raise BadImage(
            f"{opened.source}: A box is four numbers, x0, y0, x1, y1; got {edges!r:.80}."
        )
    corners = list(edges)
    try:
        box = checked_box(corners, opened.size)
    except BadImage as fault:
        raise BadImage(f"{opened.source}: {fault}") from None
    whole, visible = areas(np.array([corners, box], np.float32))
    width, height = opened.size
    if visible < _LEAST_SHARE_IN_FRAME * whole:
        raise BadImage(
            f"{opened.source}: most of the box {corners} lies outside the {width}x{height} image. "
            "Give its corners in pixels of the upright image."
        )
    if min(box.x1 - box.x0, box.y1 - box.y0) < _LEAST_SIDE:
        raise BadImage(
            f"{opened.source}: the box {corners} is under {_LEAST_SIDE} pixels across. Give its "
            "corners in pixels, not as fractions of the image."
        )
    return box


def _spread(images: Sequence[LabelledImage], name: str) -> list[LabelledImage]:
    """As many as a lesson takes, evenly from the folder, and mostly such as show the thing."""
    if len(images) <= MAX_TEACHING_PICTURES:
        return list(images)
    showing = [one for one in images if any(note.name == name for note in one.annotations)]
    empty = [one for one in images if all(note.name != name for note in one.annotations)]
    empty = _evenly(empty, max(MAX_TEACHING_PICTURES // 5, MAX_TEACHING_PICTURES - len(showing)))
    return [*_evenly(showing, MAX_TEACHING_PICTURES - len(empty)), *empty]


def _evenly(images: Sequence[LabelledImage], count: int) -> list[LabelledImage]:
    count = min(count, len(images))
    return [images[number * len(images) // count] for number in range(count)]
