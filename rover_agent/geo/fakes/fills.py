"""Whether what fills a rectangle or an oval is paint, or a later photograph of the same ground."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rover_agent.geo.fakes.copies import likeness_elsewhere
from rover_agent.geo.fakes.morphology import Window, closed, eroded
from rover_agent.geo.fakes.paint import Levels, Paint
from rover_agent.media.alignment import Mask, correlation, detail


@dataclass(frozen=True)
class FillSettings:
    """What a pasted shape is filled with, on levels from 0 to 255."""

    # A flat fill varies by no more than this.
    flat_spread: float = 5.0
    # Where the limit of paint is above this, the picture is new throughout. Its roofs and fields
    # are rectangles too, so a fill must be flatter there.
    redrawn_limit: int = 30
    redrawn_spread: float = 2.0
    # A fill that correlates so with the input shows the same place, at another time...
    same_place: float = 0.2
    # ...unless it correlates so well that it is the input under a translucent colour.
    translucent: float = 0.93
    # Changes around a textured fill vary by less than this, or it is a part of a photograph.
    plain_surroundings: float = 16.0
    # A fill shows things, and is not mere noise, if it varies by this much once it is blurred.
    structure: float = 7.0
    # Such a fill is a photograph if it covers this share of the picture or of the task's region...
    photograph_share: float = 0.12
    region_share: float = 0.7
    # ...unless the input has it elsewhere, with this correlation.
    cloned: float = 0.75


FILLS = FillSettings()


def is_pasted(paint: Paint, window: Window, depth: np.ndarray, region: Mask | None) -> bool:
    """Return whether a figure's fill is paint. `depth` is how far inside it each pixel lies."""
    inside = (depth > 4) & paint.valid[window]
    painted = inside & eroded(closed(paint.mask[window], 2), 2)
    if painted.sum() < max(0.2 * inside.sum(), 20):
        return False
    after = paint.after[:, *window]
    if paint.limit > FILLS.redrawn_limit:
        return _spread(after[:, painted]) <= FILLS.redrawn_spread
    if _spread(after[:, painted]) <= FILLS.flat_spread:
        return True

    # The region's own edge shows in both pictures where it was clipped to the water.
    core = eroded(painted, 6)
    if core.sum() < 0.2 * painted.sum():
        core = painted
    old = paint.before[:, *window].mean(axis=0, dtype=np.float32)
    new = after.mean(axis=0, dtype=np.float32)
    likeness = correlation(detail(old)[core], detail(new)[core])
    if likeness >= FILLS.translucent:
        return True
    # A small patch correlates by chance.
    if likeness >= FILLS.same_place + 8 / np.sqrt(core.sum()):
        return False

    around = (depth < -7) & (depth > -12)
    if around.any() and paint.mask[window][around].mean() > 0.5:
        return _spread(after[:, around]) < FILLS.plain_surroundings
    is_large = inside.sum() > FILLS.photograph_share * paint.mask.size
    fills_region = region is not None and inside.sum() > FILLS.region_share * region.sum()
    shows_things = ndimage.gaussian_filter(new, 4)[core].std() > FILLS.structure
    if shows_things and (is_large or fills_region):
        return likeness_elsewhere(paint, _middle(window, core)) >= FILLS.cloned
    return True


def _spread(colours: Levels) -> float:
    """The typical distance of `colours`, which is (3, count), from their median."""
    deviations = np.abs(colours - np.median(colours, axis=1, keepdims=True))
    return float(np.median(deviations.max(axis=0)))


def _middle(window: Window, mask: Mask) -> Window:
    """The largest square within `mask`, which lies in `window` of the picture."""
    room = ndimage.distance_transform_cdt(np.pad(mask, 1))[1:-1, 1:-1]
    row, column = np.unravel_index(room.argmax(), room.shape)
    radius = int(room.max()) - 1
    top = window[0].start + row - radius
    left = window[1].start + column - radius
    return slice(top, top + 2 * radius + 1), slice(left, left + 2 * radius + 1)
