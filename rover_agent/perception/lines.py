"""Printed text and barcodes, as they are read from a picture."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from rover_agent.evidence import Box, scaled_box

T = TypeVar("T")

TEXT_LABEL = "text"
CODE_LABEL = "barcode"


class Line(NamedTuple):
    """One line of text, or the content of one barcode or QR code."""

    text: str
    box: Box
    # How likely it is to be read right, from 0 to 1.
    confidence: float
    is_code: bool = False

    def scaled(self, size: tuple[int, int], new_size: tuple[int, int]) -> "Line":
        """Return the same line on a resized copy of its picture."""
        box = scaled_box(self.box, size, new_size)
        return self._replace(box=Box(*(round(edge, 1) for edge in box)))


def in_reading_order(items: Iterable[T], box_of: Callable[[T], Box]) -> list[T]:
    """Return the items in rows from the top, each from the left."""
    rows: list[list[T]] = []
    for item in sorted(items, key=lambda item: _middle(box_of(item))):
        if rows and all(_are_side_by_side(box_of(other), box_of(item)) for other in rows[-1]):
            rows[-1].append(item)
        else:
            rows.append([item])
    return [item for row in rows for item in sorted(row, key=lambda item: box_of(item).x0)]


def _middle(box: Box) -> float:
    return (box.y0 + box.y1) / 2


def _are_side_by_side(first: Box, second: Box) -> bool:
    height = min(first.y1 - first.y0, second.y1 - second.y0)
    width = min(first.x1 - first.x0, second.x1 - second.x0)
    shared_width = min(first.x1, second.x1) - max(first.x0, second.x0)
    # The boxes of slanted lines overlap in height, though one line is below the other.
    return abs(_middle(first) - _middle(second)) < height / 2 and shared_width < width / 2
