"""Tasks on maps and cross-sections."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from rover_agent.geo.pack.canvas import SIDE, Canvas, Field, Sample, X, Y

_RED, _ZONE, _FIRST, _SECOND, _BOTH = "#d02020", "#f5c542", "#7fb2e5", "#8fd18a", "#b784c9"
_BEDS = ("#e8d28a", "#b5533c", "#7f9aa8", "#4f7d4a", "#5a4668")
_METRES = 10


def _map(c: Canvas) -> Field:
    contours = np.abs(c.noise(30) * 2.5 % 1 - 0.5) < 0.04
    return c.paint(np.full((SIDE, SIDE, 3), 0.96), contours, "#b9b2a5", 0)


def _buffer(c: Canvas, feature: Field, what: str) -> Sample:
    base, reach, distance = (
        _map(c),
        int(c.between(24, 40)),
        ndimage.distance_transform_edt(~feature),
    )

    def drawn(zone: Field) -> Field:
        return c.paint(c.paint(base, zone, _ZONE, 0), feature, _RED, 0)

    zone = distance <= reach
    check = {
        "type": "buffer",
        "around": _RED,
        "cover": _ZONE,
        "distance": reach * _METRES,
        "unit": "m",
    }
    wrong = {
        "too_wide": drawn(distance <= 1.4 * reach),
        "off_centre": drawn(np.roll(zone, 15, (0, 1))),
    }
    told = f"Fill in yellow a {reach * _METRES} m buffer around the {what}. A pixel is {_METRES} m."
    question = "Has the buffer the right width all round?"
    return Sample(
        told, question, check, drawn(feature), drawn(zone), wrong, options={"pixel_size": _METRES}
    )


def well_buffer(c: Canvas) -> Sample:
    wells = [np.hypot(X - x, Y - c.between(0.2, 0.8)) < 0.018 for x in (0.22, 0.5, 0.78)]
    return _buffer(c, np.any(wells, axis=0), "red wells")


def road_buffer(c: Canvas) -> Sample:
    _, _, along, across = c.facing()
    return _buffer(c, np.abs(across - 0.5 + c.wave(along, 0.1)) < 0.009, "red road")


def _overlay(c: Canvas, operation: str, told: str) -> Sample:
    a, b = (c.blob(x, c.between(0.42, 0.58)) < 0.22 for x in (0.39, 0.61))
    before = _map(c)
    for where, colour in ((a, _FIRST), (b, _SECOND), (a & b, _BOTH)):
        before = c.paint(before, where, colour, 0)
    results = {"intersection": a & b, "union": a | b, "difference": a & ~b, "reversed": b & ~a}
    drawn = {name: c.paint(before, where, _RED, 0) for name, where in results.items()}
    layers = {"first": [_FIRST, _BOTH], "second": [_SECOND, _BOTH]}
    check = {"type": "overlay", **layers, "operation": operation, "cover": _RED}
    right = drawn.pop(operation)
    return Sample(
        told, f"Is exactly the {operation} red?", check, before, right, dict([*drawn.items()][-2:])
    )


def zone_intersection(c: Canvas) -> Sample:
    return _overlay(c, "intersection", "Fill in red the land that is in both zones.")


def zone_difference(c: Canvas) -> Sample:
    return _overlay(c, "difference", "Fill in red the land of the blue zone that is in no other.")


def _section(c: Canvas, depth: Field, beds: Sequence[str | None]) -> Field:
    pixels = np.ones((SIDE, SIDE, 3))
    for number, colour in enumerate(beds):
        pixels = c.paint(pixels, depth > 0.14 * number, colour or "white", 0.6 if colour else 0)
    return pixels


def _bedding(c: Canvas) -> Field:
    return np.asarray(Y - 0.2 + c.between(-0.08, 0.08) * (X - 0.5) + c.wave(X, 0.008))


def _stack(
    c: Canvas, before: Sequence[str | None], after: Sequence[str | None], told: str
) -> Sample:
    depth, layers = _bedding(c), [bed for bed in after if bed]
    swapped = [after[1], after[0], *after[2:]] if after[0] else [*after[:3], after[4], after[3]]
    wrong = {"misordered": _section(c, depth, swapped)}
    check, question = (
        {"type": "layer_order", "layers": layers},
        "Are the layers in the right order?",
    )
    return Sample(
        told, question, check, _section(c, depth, before), _section(c, depth, after), wrong, "style"
    )


def deposition(c: Canvas) -> Sample:
    return _stack(c, [None, *_BEDS[1:]], _BEDS, "Deposit a bed of yellow sand on this section.")


def overturned_limb(c: Canvas) -> Sample:
    return _stack(c, [None, *_BEDS[1:]], [None, *_BEDS[:0:-1]], "Show these beds overturned.")


def _fault(c: Canvas, is_normal: bool) -> Sample:
    depth, dips_right = _bedding(c), bool(c.random.integers(2))
    plane = (X - c.between(0.45, 0.55)) * (1 if dips_right else -1) - 0.45 * (Y - 0.55)
    throw = c.between(0.05, 0.09) * (1 if is_normal else -1)

    def slipped(by: float) -> Field:
        beds = _section(c, depth - by * (plane > 0), _BEDS)
        return c.paint(beds, (np.abs(plane) < 0.003) & (depth > 0), "black", 0)

    down = "right" if dips_right == is_normal else "left"
    check = {"type": "fault_offset", "layer": _BEDS[2], "down": down}
    told = f"Show this fault after the crust is {'stretched' if is_normal else 'shortened'}."
    question = f"Is the {down} block the lower one?"
    return Sample(told, question, check, slipped(0), slipped(throw), {"opposite": slipped(-throw)})


def normal_fault(c: Canvas) -> Sample:
    return _fault(c, True)


def reverse_fault(c: Canvas) -> Sample:
    return _fault(c, False)
