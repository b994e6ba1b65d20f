"""Two-image questions with grounded reasoning, built from COCO-style labels."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.files import read_json
from rover_agent.geometry import gaps
from rover_agent.limits import MAX_CLASSES_PER_IMAGE, MAX_PIXELS
from rover_agent.routing.patterns import write_pattern
from rover_agent.routing.training.examples import Example, FileName, existing_image

# A smaller object is less than one of a small model's visual tokens.
_MIN_AREA_SHARE = 0.015
_PARTNER_TRIES = 20


class _Image(BaseModel):
    id: int | str
    file_name: FileName
    width: int = Field(gt=0, le=MAX_PIXELS)
    height: int = Field(gt=0, le=MAX_PIXELS)


class _Category(BaseModel):
    id: int | str
    name: Annotated[str, Field(pattern=r"^[^<>]+$")]


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    iscrowd: bool = False


class _Labels(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


@dataclass(frozen=True)
class _Photo:
    path: str
    size: tuple[int, int]
    classes: frozenset[str]
    # Each class's largest box, as in the paper, where that is large enough.
    boxes: dict[str, Box]

    def pattern(self, name: str, place: int, phrase: str | None = None) -> str:
        return write_pattern(f"the {phrase or name}", place, self.boxes[name], self.size)


def _photos(path: Path, folder: Path) -> Iterator[_Photo]:
    labels = read_json(path, _Labels, "COCO-style labels")
    names = {category.id: " ".join(category.name.split()) for category in labels.categories}
    notes = defaultdict(list)
    known = {image.id for image in labels.images}
    for note in sorted(labels.annotations, key=lambda note: note.bbox[2] * note.bbox[3]):
        if note.category_id not in names or note.image_id not in known:
            raise RoverError(
                f"{path}: a box names the category {note.category_id!r} and the image "
                f"{note.image_id!r}, and one of them is not listed. Correct the file."
            )
        notes[note.image_id].append(note)
    for image in labels.images:
        remedy = "Give the images' folder with --images."
        file = existing_image(folder / image.file_name, str(path), remedy)
        boxes = {}
        for note in notes[image.id]:
            x, y, width, height = note.bbox
            if not note.iscrowd and width * height >= _MIN_AREA_SHARE * image.width * image.height:
                boxes[names[note.category_id]] = Box(x, y, x + width, y + height)
        classes = frozenset(names[note.category_id] for note in notes[image.id])
        if len(boxes) > MAX_CLASSES_PER_IMAGE:
            raise RoverError(
                f"{path}: the image {image.id!r} has large boxes of over {MAX_CLASSES_PER_IMAGE} "
                "classes. Correct the file."
            )
        yield _Photo(str(file.resolve()), (image.width, image.height), classes, boxes)


def _questions(photo: _Photo, name: str, place: int) -> Iterator[tuple[str, str, str]]:
    """Questions, reasoning and answers, for a pair in which only `photo` shows `name`."""
    grounded = photo.pattern(name, place)
    yield f"Which image shows the {name}?", f"{grounded}.", str(place + 1)
    yield f"What is {photo.pattern(name, place, 'object')}?", "", name
    if others := [other for other in photo.boxes if other != name]:
        boxes = np.array([photo.boxes[one] for one in (name, *others)], np.float32)
        centres = np.tile((boxes[:, :2] + boxes[:, 2:]) / 2, 2)
        nearest = others[int(gaps(centres[:1], centres[1:]).argmin())]
        reasoning = f"{grounded} is near {photo.pattern(nearest, place)}."
        yield f"What is nearest to the {name}?", reasoning, nearest


def from_coco(path: Path, folder: Path, seed: int) -> list[Example]:
    chance = random.Random(seed)
    photos = list(_photos(path, folder))
    examples = []
    for photo in photos:
        for name in photo.boxes:
            tried = chance.choices(photos, k=_PARTNER_TRIES)
            partner = next((other for other in tried if name not in other.classes), None)
            if partner is None:
                continue
            place = chance.randrange(2)
            images = [partner.path, photo.path] if place else [photo.path, partner.path]
            examples += [
                Example(images=images, question=question, reasoning=reasoning, answer=answer)
                for question, reasoning, answer in _questions(photo, name, place)
            ]
    if not examples:
        raise RoverError(
            f"{path} gives no questions. They need a clearly visible object in one image, and "
            "another image without its class."
        )
    return examples
