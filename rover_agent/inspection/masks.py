"""Areas of a part that are not inspected."""

import base64
from collections.abc import Iterable
from numbers import Real
from typing import TypedDict

import numpy as np
from PIL import Image, ImageDraw

from rover_agent.errors import RoverError
from rover_agent.evidence import Box, checked_box, scaled_box
from rover_agent.media.alignment import Mask
from rover_agent.media.decode import decode, encode, reduced
from rover_agent.memory import Session

_KEPT_SIDE = 1024
# Boxes are given before the size of the shots is known.
_ANY_SIZE = (10**6, 10**6)
# Masks are drawn this many times finer than the heat map, so that a partly masked cell counts.
_OVERSAMPLING = 4


class StoredMask(TypedDict, total=False):
    """A part's mask as its settings hold it. It has one of the keys, or none."""

    # In pixels of the full-size shot.
    boxes: list[list[float]]
    # A PNG in base64.
    image: str


def stored_mask(areas: object, session: Session) -> StoredMask:
    """The mask for boxes in pixels, or for an image that is white where it is to be ignored."""
    if areas is None:
        return {}
    if isinstance(areas, list | tuple):
        is_one_box = bool(areas) and isinstance(areas[0], Real)
        boxes = [areas] if is_one_box else areas
        return mask_of_boxes(checked_box(box, _ANY_SIZE) for box in boxes)
    image, _ = session.pixels_of(areas)
    levels = np.asarray(reduced(image, _KEPT_SIDE).convert("L"))
    white = levels > levels.max() / 2
    if white.all():
        raise RoverError("The mask is white all over. Leave black what is to be inspected.")
    png = encode(Image.fromarray(white), "PNG")
    return {"image": base64.b64encode(png).decode()}


def mask_of_boxes(boxes: Iterable[Box]) -> StoredMask:
    return {"boxes": [list(box) for box in boxes]}


def ignored(mask: StoredMask, size: tuple[int, int], shape: tuple[int, ...]) -> Mask:
    """The cells of a heat map of `shape`, over an image of `size`, that touch a masked area."""
    rows, columns = shape[:2]
    if not mask:
        return np.zeros((rows, columns), bool)
    canvas_size = (columns * _OVERSAMPLING, rows * _OVERSAMPLING)
    if "image" in mask:
        image = decode(base64.b64decode(mask["image"]), "The mask")
        canvas = image.convert("L").resize(canvas_size)
    else:
        canvas = Image.new("L", canvas_size)
        for box in mask["boxes"]:
            ImageDraw.Draw(canvas).rectangle(scaled_box(Box(*box), size, canvas_size), 255)
    return np.asarray(canvas.reduce(_OVERSAMPLING)) > 0
