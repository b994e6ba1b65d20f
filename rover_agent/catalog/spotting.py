"""Where in a photo products and logos may be. Tuned with benchmarks/catalog.py."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.catalog.lineup import Lineup
from rover_agent.evidence import Box
from rover_agent.geometry import Floats, areas, inside, iou, suppress
from rover_agent.media.alignment import grey
from rover_agent.perception.protocols import Detector
from rover_agent.perception.regions import Regions
from rover_agent.perception.tiling import Window

_MIN_OBJECTNESS, _MAX_IOU, _MIN_AREA, _MAX_AREA = 0.15, 0.6, 0.004, 0.8
_TRACED, _TRACED_WEIGHT = 16, 0.25
_SAME_KIND_COSINE, _SAME_PRODUCT_COSINE, _PILE, _COMPACT = 0.88, 0.97, 5, 0.35
_GAP_CELLS, _MIN_GAP = 12, 0.15
_LOGOS, _OUTLINE_LEVEL, _SAME_LOGO_IOU = 12, 0.6, 0.3
# The encoder keeps notes on the whole image in plain patches, which then pass for the logo.
_EDGE_STRENGTH, _PEAK_PATCHES = 0.05, 4


@dataclass(frozen=True, eq=False)
class Spot:
    # One thing, and it together with its like.
    box: Box
    group: Box
    # How well the place fits each product.
    fits: Floats
    weight: float
    # The product that it most likely is.
    row: int


def _placed(corners: Sequence[float] | Floats, window: Window) -> Box:
    """From fractions of a window to pixels of its image."""
    origin, extent = np.array(window[:2] * 2), np.subtract(window[2:], window[:2])
    return Box(*np.round(origin + np.tile(extent, 2) * corners, 1).tolist())


def things(
    picture: Image.Image, window: Window, regions: Regions, detector: Detector, lineup: Lineup
) -> list[Spot]:
    """One spot for each kind of thing, so that a pile or a row of facings is looked at once."""
    found, traced = detector.propose(picture), regions.trace(_TRACED)
    boxes = np.vstack([found.boxes.clip(0, 1), traced])
    trust = np.append(found.objectness, np.full(len(traced), _MIN_OBJECTNESS, np.float32))
    rows = suppress(boxes, trust, _MAX_IOU)
    size = areas(boxes[rows])
    rows = rows[(trust[rows] >= _MIN_OBJECTNESS) & (size > _MIN_AREA) & (size < _MAX_AREA)]
    if not len(rows):
        return []
    boxes, vectors = boxes[rows], regions.read(boxes[rows])
    weights = np.where(rows < len(found.boxes), trust[rows], _TRACED_WEIGHT) ** 2 * areas(boxes)
    fits, free, spots = lineup.fits(vectors), np.ones(len(rows), bool), []
    for row in np.argsort(-weights):
        if free[row]:
            alike = free & (vectors @ vectors[row] >= _SAME_KIND_COSINE)
            members = alike & (trust[rows] > 0.5)
            union = np.append(boxes[row, :2], boxes[row, 2:])
            if members.sum() >= _PILE:
                spread = np.append(boxes[members, :2].min(axis=0), boxes[members, 2:].max(axis=0))
                is_compact = areas(boxes[members]).sum() > _COMPACT * areas(spread[None])[0]
                union = spread if is_compact else union
            else:  # a few similar things side by side may well be different products
                overlapping = inside(boxes, boxes[row : row + 1])[:, 0] > 0.5
                alike &= overlapping | (vectors @ vectors[row] >= _SAME_PRODUCT_COSINE)
            free &= ~alike
            box, group = _placed(boxes[row], window), _placed(union, window)
            spots.append(
                Spot(box, group, fits[row], float(weights[alike].sum()), int(fits[row].argmax()))
            )
    return spots


class LogoMap:
    """How well each patch of a window fits each brand."""

    def __init__(
        self, picture: Image.Image, window: Window, regions: Regions, lineup: Lineup
    ) -> None:
        self._window, patches = window, regions.patch_vectors
        rows, columns = patches.shape[:2]
        self._heat = np.where(lineup.is_logo, np.stack([lineup.fits(row) for row in patches]), -1)
        self.peaks: Floats = np.sort(self._heat.reshape(rows * columns, -1), axis=0)[
            -_PEAK_PATCHES:
        ].mean(axis=0)
        values = grey(picture.resize((columns * 16, rows * 16), Image.Resampling.BILINEAR))
        edges = ndimage.gaussian_gradient_magnitude(values / max(float(np.ptp(values)), 0.1), 1.0)
        strength = edges.reshape(rows, 16, columns, 16).max(axis=(1, 3))
        self._drawn_on = (strength / _EDGE_STRENGTH).clip(0.01, 1)

    def box_of(self, row: int) -> Box:
        heat = self._heat[..., row]
        lift = ndimage.gaussian_filter((heat - np.quantile(heat, 0.3)) * self._drawn_on, 0.7)
        lift = ndimage.zoom(lift, 3, order=1, grid_mode=True, mode="nearest")
        above = (lift / max(lift.max(), 1e-6) - _OUTLINE_LEVEL).clip(min=0)
        parts, count = ndimage.label(above > 0)
        if not count:
            return _placed([0, 0, 1, 1], self._window)
        heaviest = np.argmax(ndimage.sum(above**2, parts, range(1, count + 1)))
        down, across = ndimage.find_objects(parts)[heaviest]
        corners = np.array([across.start, down.start, across.stop, down.stop])
        return _placed(corners / (lift.shape[::-1] * 2), self._window)

    def spots(self) -> list[Spot]:
        """One for each likely brand, best first, so that one logo is not taken for several."""
        spots: list[Spot] = []
        for row in np.argsort(-self.peaks)[:_LOGOS]:
            box = self.box_of(row)
            taken = np.array([spot.box for spot in spots], np.float32).reshape(-1, 4)
            if not (iou(np.array([box], np.float32), taken) > _SAME_LOGO_IOU).any():
                spots.append(Spot(box, box, self.peaks, float(self.peaks[row]), int(row)))
        return spots


def largest_gap(picture: Image.Image, taken: Sequence[Box]) -> Box | None:
    """The largest area outside these boxes that is neither a sliver nor plain."""
    values = grey(picture.resize((_GAP_CELLS * 8,) * 2))
    cell = np.array(picture.size * 2) / _GAP_CELLS
    used = np.zeros((_GAP_CELLS, _GAP_CELLS), bool)
    for x0, y0, x1, y1 in np.rint(np.reshape(taken, (-1, 4)) / cell).astype(int):
        used[y0:y1, x0:x1] = True
    spans = [(a, b) for a in range(_GAP_CELLS) for b in range(a + 3, _GAP_CELLS + 1)]
    open_areas = [
        ((y1 - y0) * (x1 - x0), x0, y0, x1, y1)
        for (x0, x1), (y0, y1) in product(spans, spans)
        if 0.45 < (x1 - x0) * cell[0] / ((y1 - y0) * cell[1]) < 2.2 and not used[y0:y1, x0:x1].any()
    ]
    area, x0, y0, x1, y1 = max(open_areas, default=(0, 0, 0, 0, 0))
    if area < _MIN_GAP * used.size or values[8 * y0 : 8 * y1, 8 * x0 : 8 * x1].std() < 0.05:
        return None
    return Box(*np.round(cell * (x0, y0, x1, y1), 1).tolist())
