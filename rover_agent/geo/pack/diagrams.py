"""Tasks on maps and cross-sections."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from rover_agent.geo.pack.canvas import SIDE, Array, Canvas, GeneratedTask, X, Y

_RED = "#d02020"
_BUFFER = "#f5c542"
_FIRST_ZONE = "#7fb2e5"
_SECOND_ZONE = "#8fd18a"
_BOTH_ZONES = "#b784c9"
_CONTOUR = "#b9b2a5"
# From the top down.
_BEDS = ("#e8d28a", "#b5533c", "#7f9aa8", "#4f7d4a", "#5a4668")
_PIXEL_METRES = 10


def _map(canvas: Canvas) -> Array:
    paper = np.full((SIDE, SIDE, 3), 0.96)
    contours = np.abs(canvas.noise(30) * 2.5 % 1 - 0.5) < 0.04
    return canvas.paint(paper, contours, _CONTOUR, grain=0)


def _buffer(canvas: Canvas, feature: Array, feature_name: str) -> GeneratedTask:
    base = _map(canvas)
    reach = int(canvas.between(24, 40))
    metres = reach * _PIXEL_METRES
    distance = ndimage.distance_transform_edt(~feature)
    zone = distance <= reach

    def drawn(where: Array) -> Array:
        filled = canvas.paint(base, where, _BUFFER, grain=0)
        return canvas.paint(filled, feature, _RED, grain=0)

    return GeneratedTask(
        instruction=(
            f"Fill in yellow a {metres} m buffer around the {feature_name}. "
            f"A pixel is {_PIXEL_METRES} m."
        ),
        question="Has the buffer the right width all round?",
        check={"type": "buffer", "around": _RED, "cover": _BUFFER, "distance": metres, "unit": "m"},
        input=drawn(feature),
        correct=drawn(zone),
        wrong={
            "too_wide": drawn(distance <= 1.4 * reach),
            "off_centre": drawn(np.roll(zone, 15, (0, 1))),
        },
        options={"pixel_size": _PIXEL_METRES},
    )


def well_buffer(canvas: Canvas) -> GeneratedTask:
    wells = np.zeros((SIDE, SIDE), bool)
    for x in (0.22, 0.5, 0.78):
        y = canvas.between(0.2, 0.8)
        wells |= np.hypot(X - x, Y - y) < 0.018
    return _buffer(canvas, wells, "red wells")


def road_buffer(canvas: Canvas) -> GeneratedTask:
    _, _, along, across = canvas.facing()
    road = np.abs(across - 0.5 + canvas.wave(along, 0.1)) < 0.009
    return _buffer(canvas, road, "red road")


def _overlay(
    canvas: Canvas, instruction: str, operation: str, mistakes: Sequence[str]
) -> GeneratedTask:
    first = canvas.blob(0.39, canvas.between(0.42, 0.58)) < 0.22
    second = canvas.blob(0.61, canvas.between(0.42, 0.58)) < 0.22
    before = _map(canvas)
    before = canvas.paint(before, first, _FIRST_ZONE, grain=0)
    before = canvas.paint(before, second, _SECOND_ZONE, grain=0)
    before = canvas.paint(before, first & second, _BOTH_ZONES, grain=0)
    results = {
        "intersection": first & second,
        "union": first | second,
        "difference": first & ~second,
        "reversed": second & ~first,
    }
    return GeneratedTask(
        instruction=instruction,
        question=f"Is exactly the {operation} red?",
        check={
            "type": "overlay",
            "first": [_FIRST_ZONE, _BOTH_ZONES],
            "second": [_SECOND_ZONE, _BOTH_ZONES],
            "operation": operation,
            "cover": _RED,
        },
        input=before,
        correct=canvas.paint(before, results[operation], _RED, grain=0),
        wrong={name: canvas.paint(before, results[name], _RED, grain=0) for name in mistakes},
    )


def zone_intersection(canvas: Canvas) -> GeneratedTask:
    instruction = "Fill in red the land that is in both zones."
    return _overlay(canvas, instruction, "intersection", mistakes=["difference", "reversed"])


def zone_difference(canvas: Canvas) -> GeneratedTask:
    instruction = "Fill in red the land of the blue zone that is in no other."
    return _overlay(canvas, instruction, "difference", mistakes=["union", "reversed"])


def _section(canvas: Canvas, depth: Array, beds: Sequence[str | None]) -> Array:
    """A cross-section with `beds` from the top down. None is air."""
    pixels = np.ones((SIDE, SIDE, 3))
    for number, colour in enumerate(beds):
        below_top = depth > 0.14 * number
        if colour is None:
            pixels = canvas.paint(pixels, below_top, "white", grain=0)
        else:
            pixels = canvas.paint(pixels, below_top, colour, grain=0.6)
    return pixels


def _bedding(canvas: Canvas) -> Array:
    """Each pixel's depth below a surface that tilts and undulates a little."""
    tilt = canvas.between(-0.08, 0.08)
    return np.asarray(Y - 0.2 + tilt * (X - 0.5) + canvas.wave(X, 0.008))


def _stack(
    canvas: Canvas, instruction: str, after: Sequence[str | None], misordered: Sequence[str | None]
) -> GeneratedTask:
    depth = _bedding(canvas)
    return GeneratedTask(
        instruction=instruction,
        question="Are the layers in the right order?",
        check={"type": "layer_order", "layers": [bed for bed in after if bed]},
        input=_section(canvas, depth, [None, *_BEDS[1:]]),
        correct=_section(canvas, depth, after),
        wrong={"misordered": _section(canvas, depth, misordered)},
        consistency="style",
    )


def deposition(canvas: Canvas) -> GeneratedTask:
    sand, red, grey, green, purple = _BEDS
    return _stack(
        canvas,
        "Deposit a bed of yellow sand on this section.",
        after=[sand, red, grey, green, purple],
        misordered=[red, sand, grey, green, purple],
    )


def overturned_limb(canvas: Canvas) -> GeneratedTask:
    _, red, grey, green, purple = _BEDS
    return _stack(
        canvas,
        "Show these beds overturned.",
        after=[None, purple, green, grey, red],
        misordered=[None, purple, green, red, grey],
    )


def _fault(canvas: Canvas, *, is_normal: bool) -> GeneratedTask:
    depth = _bedding(canvas)
    dips_right = bool(canvas.random.integers(2))
    dip_sign = 1 if dips_right else -1
    # Positive in the hanging wall, which is the block above the fault.
    above_fault = (X - canvas.between(0.45, 0.55)) * dip_sign - 0.45 * (Y - 0.55)
    throw = canvas.between(0.05, 0.09)
    if not is_normal:
        throw = -throw

    def slipped(drop: float) -> Array:
        beds = _section(canvas, depth - drop * (above_fault > 0), _BEDS)
        fault_line = (np.abs(above_fault) < 0.003) & (depth > 0)
        return canvas.paint(beds, fault_line, "black", grain=0)

    down = "right" if dips_right == is_normal else "left"
    strain = "stretched" if is_normal else "shortened"
    return GeneratedTask(
        instruction=f"Show this fault after the crust is {strain}.",
        question=f"Is the {down} block the lower one?",
        check={"type": "fault_offset", "layer": _BEDS[2], "down": down},
        input=slipped(0),
        correct=slipped(throw),
        wrong={"opposite": slipped(-throw)},
    )


def normal_fault(canvas: Canvas) -> GeneratedTask:
    return _fault(canvas, is_normal=True)


def reverse_fault(canvas: Canvas) -> GeneratedTask:
    return _fault(canvas, is_normal=False)
