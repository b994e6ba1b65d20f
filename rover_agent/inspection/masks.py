"""Areas of a part that are not inspected."""

import base64
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from rover_agent.errors import RoverError
from rover_agent.evidence import checked_box, scaled_box
from rover_agent.media.alignment import Mask
from rover_agent.media.decode import decode, encode, reduced
from rover_agent.memory import Session

_KEPT_SIDE, _ANY_SIZE = 1024, (10**6, 10**6)


def stored_mask(areas: object, session: Session) -> dict[str, Any]:
    """Boxes in pixels, or an image that is white where the part is to be ignored."""
    if areas is None:
        return {}
    if isinstance(areas, list | tuple):
        boxes = [areas] if areas and isinstance(areas[0], Real) else areas
        return {"boxes": [list(checked_box(box, _ANY_SIZE)) for box in boxes]}
    picture = reduced(session.pixels_of(areas)[0], _KEPT_SIDE).convert("L")
    white = np.asarray(picture) > np.asarray(picture).max() / 2
    if white.all():
        raise RoverError("The mask is white all over. Leave black what is to be inspected.")
    return {"image": base64.b64encode(encode(Image.fromarray(white), "PNG")).decode()}


def ignored(stored: Mapping[str, Any], size: tuple[int, int], shape: tuple[int, ...]) -> Mask:
    """The cells of a map of `shape`, over an image of `size`, that touch a masked area."""
    fine = shape[1] * 4, shape[0] * 4
    if not stored:
        return np.zeros(shape[:2], bool)
    if "image" in stored:
        canvas = decode(base64.b64decode(stored["image"]), "The mask").convert("L").resize(fine)
    else:
        canvas = Image.new("L", fine)
        for box in stored["boxes"]:
            ImageDraw.Draw(canvas).rectangle(scaled_box(box, size, fine), 255)
    return np.asarray(canvas.reduce(4)) > 0
