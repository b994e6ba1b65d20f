"""Finding the labels, shapes, clouds and shadows that an edit laid over its input."""

from dataclasses import dataclass
from typing import Literal

from rover_agent.geo.fakes.paint import Paint
from rover_agent.geo.fakes.shapes import find_shapes
from rover_agent.geo.fakes.text import find_text
from rover_agent.geo.fakes.veils import find_veils
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask

FakeKind = Literal["text", "shape", "cloud", "shadow"]
# A fake that has this share of itself within another is a part of that one.
_SAME_FAKE = 0.6


@dataclass(frozen=True, eq=False)
class Fake:
    kind: FakeKind
    # On the scene's grid. It covers the whole fake, with its rim, its plate and its holes.
    mask: Mask


def find_fakes(scene: Scene) -> list[Fake]:
    """Return what the edit of `scene` laid over its input, whether or not it was asked to.

    A scene with no input has no fakes, since nothing in it was added.
    """
    if not scene.has_input or not scene.valid[::3, ::3].any():
        return []
    paint = Paint(scene)
    if not paint.mask.any():
        return []
    found = [Fake("text", mask) for mask in find_text(paint)]
    found += [Fake(kind, mask) for kind, mask in find_veils(paint, _heights(scene))]
    found += [Fake("shape", mask) for mask in find_shapes(paint, scene.region)]
    return _merged(found)


def _heights(scene: Scene) -> Floats | None:
    try:
        return scene.elevation
    except Undecidable:
        return None


def _merged(found: list[Fake]) -> list[Fake]:
    """A plate is also a shape, and a smooth cloud an oval. The first kind that was found stays."""
    fakes: list[Fake] = []
    for fake in found:
        for index, other in enumerate(fakes):
            smaller = min(fake.mask.sum(), other.mask.sum())
            if (fake.mask & other.mask).sum() >= _SAME_FAKE * smaller:
                fakes[index] = Fake(other.kind, other.mask | fake.mask)
                break
        else:
            fakes.append(fake)
    return fakes
