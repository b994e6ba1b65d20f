"""Barcodes and QR codes, through zxing-cpp."""

import zxingcpp
from PIL import Image

from rover_agent.evidence import Box
from rover_agent.perception.lines import Line

_Format = zxingcpp.BarcodeFormat
# These have no check digit, or a weak one, so stripes and fences pass for short ones.
_UNCHECKED_FORMATS = (_Format.ITF, _Format.Codabar, _Format.DXFilmEdge, _Format.AztecRune)
_UNCHECKED_CONFIDENCE = 0.8
# A linear code may be known from a single row of pixels. Its box is at least this thick for its
# length.
_LEAST_THICKNESS = 0.1


def scan(image: Image.Image) -> list[Line]:
    """Return the codes in a picture, with boxes in its pixels."""
    return [
        Line(
            code.text,
            _box_of(code, image.size),
            _UNCHECKED_CONFIDENCE if code.format in _UNCHECKED_FORMATS else 1.0,
            is_code=True,
        )
        for code in zxingcpp.read_barcodes(image.convert("L"))
        if code.text.strip()
    ]


def _box_of(code: zxingcpp.Barcode, size: tuple[int, int]) -> Box:
    place = code.position
    corners = (place.top_left, place.top_right, place.bottom_right, place.bottom_left)
    across = [corner.x for corner in corners]
    down = [corner.y for corner in corners]
    least = _LEAST_THICKNESS * max(max(across) - min(across), max(down) - min(down))
    x0, x1 = _span(across, least, size[0])
    y0, y1 = _span(down, least, size[1])
    return Box(x0, y0, x1, y1)


def _span(positions: list[int], least: float, limit: int) -> tuple[float, float]:
    start = min(positions)
    stop = max(positions) + 1
    added = max(0.0, least - (stop - start)) / 2
    return max(0.0, start - added), min(float(limit), stop + added)
