"""A drawn route against the reference's. Many routes are right, but they have the same ends."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage import graph

from rover_agent.geo.changes import EIGHT_NEIGHBOURS, foreign_colours, main_change
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.overlap import share_of
from rover_agent.geo.scene import Scene
from rover_agent.media.alignment import Mask


@dataclass(frozen=True)
class RouteSettings:
    """How two routes are compared. Set by `benchmarks/geo.py --vary`."""

    # Dashes that are no further apart than this many pixels are one line.
    dash_gap: int = 13
    # A route is at least this many times as long as it is wide.
    min_slenderness: float = 12
    # Its ends may miss the reference's by this share of the picture's longer side.
    end_tolerance: float = 0.06
    # It may be this many times as long as the reference's.
    max_detour: float = 1.6
    # It may stray from the reference's by this share of that one's length.
    max_drift: float = 0.25
    # The ground within this many pixels of the reference's route is the right kind to cross.
    corridor: int = 5
    # The share of the route that may be on other ground.
    max_off_ground: float = 0.04


SETTINGS = RouteSettings()


def same_route(scene: Scene) -> Measurement | None:
    """Return whether the edit's line joins the reference's ends. None if that draws no one line."""
    wanted = main_change(scene.expected.change)
    truth = _longest_line(wanted)
    if truth is None or len(truth) ** 2 < SETTINGS.min_slenderness * wanted.sum():
        return None
    made = main_change(scene.change)
    line = _longest_line(made)
    if line is None:
        return Measurement(False, 0.0, "share", "No unbroken route was drawn.", made)
    gaps = np.linalg.norm(line[:, None] - truth[None], axis=2)  # (line, truth)
    end_gap = float(gaps[:, [0, -1]].min(axis=0).max())
    length, unit = scene.length(end_gap)
    if end_gap > SETTINGS.end_tolerance * max(scene.shape):
        reason = f"The route misses an end of the reference's by {length:,.0f} {unit}."
        return Measurement(False, length, unit, reason, made)

    corridor = ndimage.maximum_filter(wanted, SETTINGS.corridor)
    pixels = scene.before.pixels
    other_ground = foreign_colours(pixels, pixels[corridor], min_share=0.02)
    off_ground = made & other_ground
    own_share = share_of(other_ground, wanted)
    share = share_of(off_ground, made)
    if share > own_share + SETTINGS.max_off_ground:
        reason = f"{share:.0%} of the route crosses ground of a kind that the reference avoids."
        return Measurement(False, share, "share", reason, off_ground)
    detour = len(line) / len(truth)
    reason = f"The route joins the reference's ends, and is {detour:.2g} times as long."
    is_near = gaps.min(axis=1).max() <= SETTINGS.max_drift * len(truth)
    holds = True if is_near and detour <= SETTINGS.max_detour else None
    return Measurement(holds, detour, "times as long", reason, made)


def _longest_line(mask: Mask) -> np.ndarray | None:
    """The (points, 2) between the far ends of `mask`. None unless most of it is one piece."""
    parts, count = ndimage.label(ndimage.maximum_filter(mask, SETTINGS.dash_gap), EIGHT_NEIGHBOURS)
    sizes = np.bincount(parts[mask], minlength=count + 1)
    if not count or sizes.max() < 0.7 * sizes.sum():
        return None
    piece = parts == sizes.argmax()
    walk = graph.MCP_Geometric(np.where(piece, 1.0, np.inf))
    end = tuple(np.argwhere(piece & mask)[0])
    # The point furthest from any point is an end, and the one furthest from that is the other.
    for _ in range(2):
        distances, _steps = walk.find_costs([end])
        end = np.unravel_index(np.where(piece & mask, distances, -1).argmax(), mask.shape)
    return np.array(walk.traceback(end))
