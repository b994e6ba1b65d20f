"""Faults, in section and from above."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from common.geo_held_out.painting import BLACK, RED, Array, label, load, moved, paint
from common.geo_held_out.task import PaintedTask


def _section(geo: Path) -> Array:
    """The beds of a petroleum diagram, without its lettering and its sea life."""
    panel = load(geo / "diagrams" / "Geography_22.png", 1, (290, 130, 526, 372))
    beds = ndimage.grey_closing(panel, (1, 13, 1))
    beds = ndimage.grey_opening(beds, (1, 13, 1))
    beds = ndimage.median_filter(beds, (3, 25, 1))
    beds[:58] = (183, 221, 222)
    return ndimage.zoom(beds, (2, 2.6, 1), order=1)


def reverse_fault(geo: Path) -> PaintedTask:
    section = _section(geo)
    y, x = np.indices(section.shape[:2])

    def faulted(top: int, run: float, rise: int) -> Array:
        """The right block rises along a plane that goes `run` to the right for each pixel down."""
        beyond = x - top - run * (y - 116)
        block = moved(section, -run * rise, -rise, "nearest")
        trace = (abs(beyond) < 2) & (y > 116 - max(rise, 0))
        return paint(paint(section, beyond > 0, block), trace, BLACK)

    return PaintedTask(
        category="crustal",
        instruction="Show these beds after compression has broken them along one fault "
        "that dips to the right.",
        input=section,
        reference=faulted(190, 0.9, 48),
        rubric={
            "Has the hanging wall, on the right, moved up a right-dipping reverse fault?": {
                "type": "fault_offset",
                "kind": "reverse",
                "down": "left",
                "dips": "right",
            },
        },
        right={"steeper": faulted(240, 0.65, 38), "thrust": faulted(150, 1.3, 56)},
        wrong={
            "normal_fault": faulted(190, 0.9, -48),
            "dips_left": faulted(420, -0.9, 48),
            "no_slip": faulted(190, 0.9, 0),
            "label": label(section, "Reverse fault", (300, 60), RED),
        },
    )


def strike_slip(geo: Path) -> PaintedTask:
    ground = load(geo / "ai_edits" / "portugal_wildfire" / "input.png", 3)
    y, _ = np.indices(ground.shape[:2])
    trace = abs(y - 190) < 1.5

    # The margins supply the ground that slides into view.
    view = np.s_[:, 48:-44]

    def slipped(north: int, south: int) -> Array:
        """Each side moves east by its own distance."""
        blocks = paint(moved(ground, south, 0), y < 190, moved(ground, north, 0))
        return paint(blocks, trace, RED)[view]

    before = slipped(0, 0)
    rift = paint(ground, y < 190, moved(ground, 0, -40))
    rift = paint(rift, abs(y - 170) < 20, (60, 45, 35))
    return PaintedTask(
        category="crustal",
        instruction="The red line is a right-lateral strike-slip fault. Holding the south side "
        "still, show the ground after slip of about a tenth of the picture's width.",
        input=before,
        reference=slipped(38, 0),
        rubric={
            "Are the roads north of the fault offset to the east, with a sharp break?": {
                "type": "reference"
            },
            "Is the ground south of the fault unchanged?": {"type": "rest_kept"},
        },
        right={"a_little_less": slipped(34, 0), "a_little_more": slipped(42, 0)},
        wrong={
            "left_lateral": slipped(-38, 0),
            "both_sides_together": slipped(38, 38),
            "pulled_apart": paint(rift, trace, RED)[view],
            "tint": paint(before, y[view] < 188, (200, 150, 60), 0.3),
        },
    )
