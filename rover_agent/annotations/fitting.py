"""A label file's numbers to boxes, and those onto the image as it is now."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from PIL.ExifTags import Base

from rover_agent.errors import BadImage
from rover_agent.evidence import Box, checked_box, scaled_box
from rover_agent.media.tags import numbers_of, read_tags
from rover_agent.quoting import quoted

Size: TypeAlias = tuple[int, int]
Placement: TypeAlias = Callable[[Box], Box]

_UNIT = (1, 1)
# A box with less of its area in the frame was not drawn on this image.
_MIN_SHARE_INSIDE = 0.4
# How far past an edge, as a share of the side, a box may reach and still count as within it.
_EDGE_TOLERANCE = 0.02
# The EXIF orientations that exchange x and y, and whether each then mirrors x and y.
_MIRRORS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


def number(value: object) -> float:
    """Return a finite number, which may be text with a decimal comma. Raises ValueError."""
    if value is None:
        raise ValueError("a number is missing")
    try:
        parsed = float(str(value).replace(",", "."))
    except ValueError:
        parsed = math.nan
    if not math.isfinite(parsed):
        raise ValueError(f"{quoted(str(value))} is not a number")
    return parsed


def stated_size(width: object, height: object) -> Size | None:
    """Return the size that a file gives. Tools that do not know it write 0, or nothing."""
    try:
        size = (round(number(width)), round(number(height)))
    except ValueError:
        return None
    return size if min(size) > 0 else None


def box_around(points: Sequence[float]) -> Box:
    """Return the box around points that are given as x, y, x, y and so on."""
    xs = points[0::2]
    ys = points[1::2]
    return Box(min(xs), min(ys), max(xs), max(ys))


def placement(
    boxes: Sequence[Box],
    stated: Size | None,
    size: Size,
    *,
    is_relative: bool,
    read_image: Callable[[], bytes],
) -> Placement:
    """Return what takes each of an image's `boxes` to pixels of the upright image of `size`."""
    if is_relative:
        return lambda box: scaled_box(box, _UNIT, size)
    if boxes and max(map(max, boxes)) <= 1:
        raise BadImage("Its boxes are fractions of the image. COCO and VOC give them in pixels.")
    if stated is None or not boxes:
        return lambda box: box
    if _has_same_shape(stated, size):
        return lambda box: scaled_box(box, stated, size)
    swapped = (stated[1], stated[0])
    sizes = f"It states {stated[0]}x{stated[1]} pixels, but the image is {size[0]}x{size[1]}"
    if not _has_same_shape(swapped, size):
        raise BadImage(f"{sizes}. Use the image that was labelled, not a cropped or stretched one.")
    # Some tools draw on the stored pixels. Others draw on the upright photo, yet note the stored
    # size. Only a box that leaves one of the two frames tells them apart.
    fits_stored = _are_within(boxes, stated)
    fits_upright = _are_within(boxes, swapped)
    if fits_upright and not fits_stored:
        return lambda box: scaled_box(box, swapped, size)
    if fits_stored and not fits_upright:
        for orientation in numbers_of(read_tags(read_image()).exif, Base.Orientation):
            if orientation in _MIRRORS:
                return lambda box: scaled_box(_turned(box, orientation, swapped), swapped, size)
    raise BadImage(
        f"{sizes}: width and height are swapped, as by EXIF rotation, and it cannot be told which "
        "way up the boxes were drawn. Save the image upright, and label it again."
    )


def fitted(box: Box, size: Size) -> Box:
    """Return `box` clipped to the image. Raises BadImage if it is empty, or mostly outside."""
    corners = [round(value, 1) for value in box]
    if _area(box) == 0:
        raise BadImage(f"The box {corners} has no width or no height. Remove or redraw it.")
    width, height = size
    inside = Box(max(box.x0, 0), max(box.y0, 0), min(box.x1, width), min(box.y1, height))
    if _area(inside) < _MIN_SHARE_INSIDE * _area(box):
        raise BadImage(
            f"The box {corners} lies outside the {width}x{height} image, wholly or mostly. "
            "Check that this is the image that was labelled."
        )
    return checked_box(box, size)


def _area(box: Box) -> float:
    return max(box.x1 - box.x0, 0) * max(box.y1 - box.y0, 0)


def _has_same_shape(first: Size, second: Size) -> bool:
    """Resizing rounds each side of the smaller image by up to a pixel."""
    skew = abs(first[0] * second[1] - first[1] * second[0])
    return skew <= max(sum(first), sum(second))


def _are_within(boxes: Sequence[Box], size: Size) -> bool:
    width, height = (side * (1 + _EDGE_TOLERANCE) for side in size)
    return all(box.x1 <= width and box.y1 <= height for box in boxes)


def _turned(box: Box, orientation: int, upright: Size) -> Box:
    mirrors_x, mirrors_y = _MIRRORS[orientation]
    width, height = upright
    xs = [width - y if mirrors_x else y for y in (box.y0, box.y1)]
    ys = [height - x if mirrors_y else x for x in (box.x0, box.x1)]
    return Box(min(xs), min(ys), max(xs), max(ys))
