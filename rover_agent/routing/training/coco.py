"""Two-image questions with grounded reasoning, built from COCO-style labels."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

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
# How many photos are drawn in search of one without a class.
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

    @property
    def area(self) -> float:
        _, _, width, height = self.bbox
        return width * height

    @property
    def box(self) -> Box:
        left, top, width, height = self.bbox
        return Box(left, top, left + width, top + height)


class _Labels(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


@dataclass(frozen=True)
class _LabelledPhoto:
    path: str
    size: tuple[int, int]
    # Every class that it shows, however small.
    classes: frozenset[str]
    # Each class's largest box, as in the paper, where that is large enough.
    boxes: dict[str, Box]

    def pattern(self, name: str, place: int, phrase: str | None = None) -> str:
        """The pattern for a class's box, with this photo at index `place` of a pair."""
        return write_pattern(f"the {phrase or name}", place, self.boxes[name], self.size)


class _GroundedQuestion(NamedTuple):
    question: str
    reasoning: str
    answer: str


def _annotations_by_image(labels: _Labels, path: Path) -> dict[int | str, list[_Annotation]]:
    """Each image's annotations, the smallest first."""
    category_ids = {category.id for category in labels.categories}
    by_image: dict[int | str, list[_Annotation]] = {image.id: [] for image in labels.images}
    for annotation in sorted(labels.annotations, key=lambda annotation: annotation.area):
        if annotation.category_id not in category_ids or annotation.image_id not in by_image:
            raise RoverError(
                f"{path}: a box names the category {annotation.category_id!r} and the image "
                f"{annotation.image_id!r}, and one of them is not listed. Correct the file."
            )
        by_image[annotation.image_id].append(annotation)
    return by_image


def _photos(path: Path, folder: Path) -> Iterator[_LabelledPhoto]:
    labels = read_json(path, _Labels, "COCO-style labels")
    names = {category.id: " ".join(category.name.split()) for category in labels.categories}
    annotations = _annotations_by_image(labels, path)
    for image in labels.images:
        remedy = "Give the images' folder with --images."
        file = existing_image(folder / image.file_name, str(path), remedy)
        min_area = _MIN_AREA_SHARE * image.width * image.height
        classes = set()
        boxes = {}
        for annotation in annotations[image.id]:
            name = names[annotation.category_id]
            classes.add(name)
            if not annotation.iscrowd and annotation.area >= min_area:
                boxes[name] = annotation.box  # a larger one comes later, and replaces it
        if len(boxes) > MAX_CLASSES_PER_IMAGE:
            raise RoverError(
                f"{path}: the image {image.id!r} has large boxes of over {MAX_CLASSES_PER_IMAGE} "
                "classes. Correct the file."
            )
        size = (image.width, image.height)
        yield _LabelledPhoto(str(file.resolve()), size, frozenset(classes), boxes)


def _nearest_class(photo: _LabelledPhoto, name: str) -> str | None:
    """The other class whose box has its centre nearest to that of `name`."""
    others = [other for other in photo.boxes if other != name]
    if not others:
        return None
    boxes = np.array([photo.boxes[label] for label in (name, *others)], np.float32)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    points = np.tile(centres, 2)  # boxes of no size, whose gaps are their distances
    return others[int(gaps(points[:1], points[1:]).argmin())]


def _questions(photo: _LabelledPhoto, name: str, place: int) -> Iterator[_GroundedQuestion]:
    """For a pair in which only `photo`, at index `place`, shows `name`."""
    named = photo.pattern(name, place)
    yield _GroundedQuestion(f"Which image shows the {name}?", f"{named}.", str(place + 1))
    unnamed = photo.pattern(name, place, "object")
    yield _GroundedQuestion(f"What is {unnamed}?", "", name)
    nearest = _nearest_class(photo, name)
    if nearest is not None:
        reasoning = f"{named} is near {photo.pattern(nearest, place)}."
        yield _GroundedQuestion(f"What is nearest to the {name}?", reasoning, nearest)


def _partner(
    photos: list[_LabelledPhoto], name: str, chance: random.Random
) -> _LabelledPhoto | None:
    """A photo drawn at random that does not show `name`."""
    for photo in chance.choices(photos, k=_PARTNER_TRIES):
        if name not in photo.classes:
            return photo
    return None


def from_coco(path: Path, folder: Path, seed: int) -> list[Example]:
    """Return examples from the labels at `path`, whose images are in `folder`.

    Each clearly visible class of a photo is asked about, beside a photo without that class.
    `seed` decides the pairs, and the order within each.
    """
    chance = random.Random(seed)
    photos = list(_photos(path, folder))
    examples = []
    for photo in photos:
        for name in photo.boxes:
            partner = _partner(photos, name, chance)
            if partner is None:
                continue
            place = chance.randrange(2)
            images = [partner.path]
            images.insert(place, photo.path)
            for question, reasoning, answer in _questions(photo, name, place):
                examples.append(
                    Example(images=images, question=question, reasoning=reasoning, answer=answer)
                )
    if not examples:
        raise RoverError(
            f"{path} gives no questions. They need a clearly visible object in one image, and "
            "another image without its class."
        )
    return examples
