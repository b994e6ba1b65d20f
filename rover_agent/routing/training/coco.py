"""Two-image questions with grounded reasoning, built from COCO-style labels."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, FiniteFloat

from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.files import read_json
from rover_agent.limits import MAX_CLASSES_PER_IMAGE, MAX_PIXELS
from rover_agent.routing.training.examples import Example, FileName, existing_image
from rover_agent.routing.training.questions import KnownPhoto, Thing, examples_about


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
    def box(self) -> Box:
        left, top, width, height = self.bbox
        return Box(left, top, left + width, top + height)


class _Labels(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def _annotations_by_image(labels: _Labels, path: Path) -> dict[int | str, list[_Annotation]]:
    category_ids = {category.id for category in labels.categories}
    by_image: dict[int | str, list[_Annotation]] = {image.id: [] for image in labels.images}
    for annotation in labels.annotations:
        if annotation.category_id not in category_ids or annotation.image_id not in by_image:
            raise RoverError(
                f"{path}: a box names the category {annotation.category_id!r} and the image "
                f"{annotation.image_id!r}, and one of them is not listed. Correct the file."
            )
        by_image[annotation.image_id].append(annotation)
    return by_image


def _photos(path: Path, folder: Path) -> Iterator[KnownPhoto]:
    labels = read_json(path, _Labels, "COCO-style labels")
    names = {category.id: " ".join(category.name.split()) for category in labels.categories}
    annotations = _annotations_by_image(labels, path)
    for image in labels.images:
        remedy = "Give the images' folder with --images."
        file = existing_image(folder / image.file_name, str(path), remedy)
        things = [
            Thing(names[one.category_id], one.box, is_sure=not one.iscrowd)
            for one in annotations[image.id]
        ]
        shown = frozenset(thing.name for thing in things)
        size = (image.width, image.height)
        photo = KnownPhoto(str(file.resolve()), size, things, partial(_lacks, shown))
        if len({thing.name for thing in photo.visible}) > MAX_CLASSES_PER_IMAGE:
            raise RoverError(
                f"{path}: the image {image.id!r} has large boxes of over {MAX_CLASSES_PER_IMAGE} "
                "classes. Correct the file."
            )
        yield photo


def _lacks(names: frozenset[str], name: str) -> bool:
    return name not in names


def from_coco(path: Path, folder: Path, seed: int) -> list[Example]:
    """Return examples from the labels at `path`, whose images are in `folder`."""
    examples = examples_about(list(_photos(path, folder)), seed)
    if not examples:
        raise RoverError(
            f"{path} gives no questions. They need two images, and a clearly visible object."
        )
    return examples
