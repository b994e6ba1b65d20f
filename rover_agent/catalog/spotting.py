"""Where in a photo products may be: the boxes of the things in it, and the gaps between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rover_agent.catalog.candidates import Candidates
from rover_agent.catalog.crops import EncodedCrop
from rover_agent.evidence import Box
from rover_agent.geometry import Floats, areas, inside, suppress
from rover_agent.media.alignment import grey
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.protocols import Detector
from rover_agent.perception.vocabulary import BODY_PARTS, PEOPLE, backdrop_names

# A gap's contrast is measured on a thumbnail with this many pixels along each cell.
_CELL_PIXELS = 8


@dataclass(frozen=True)
class SpottingSettings:
    """Which boxes may hold a product. Tuned with benchmarks/catalog.py."""

    # A box that the detector believes in less is dropped.
    min_objectness: float = 0.15
    # Of two boxes that overlap by more than this, the weaker is dropped.
    max_iou: float = 0.6
    # A box covers between these shares of the picture.
    min_area: float = 0.004
    max_area: float = 0.8
    # How many boxes are traced around like patches, besides the detector's.
    traced: int = 16
    # The objectness with which a traced box is weighed.
    traced_objectness: float = 0.25


@dataclass(frozen=True)
class PileSettings:
    """Which boxes are looked at together. Tuned with benchmarks/catalog.py."""

    # From this cosine, two boxes hold the same kind of thing.
    same_kind_cosine: float = 0.88
    # A pile has at least this many boxes of one kind, each with more than this objectness.
    min_members: int = 5
    member_objectness: float = 0.5
    # A pile gets one box only if its members' areas add up to more than this share of it.
    min_density: float = 0.35
    # Outside a pile, a like box joins another if more than this share of it lies inside...
    min_overlap: float = 0.5
    # ...or from this cosine.
    same_product_cosine: float = 0.97


@dataclass(frozen=True)
class GapSettings:
    """Which area between the products found is worth a look. Tuned with benchmarks/catalog.py."""

    # Gaps are sought on a grid with this many cells along each side.
    cells: int = 12
    # A gap has at least this many cells along each side, and covers this share of the photo.
    min_cells: int = 3
    min_area: float = 0.15
    # Its width over its height lies between these.
    min_aspect: float = 0.45
    max_aspect: float = 2.2
    # With a lower standard deviation of brightness, it is plain background.
    min_contrast: float = 0.05


SPOTTING = SpottingSettings()
PILES = PileSettings()
GAPS = GapSettings()


@dataclass(frozen=True, eq=False)
class Spot:
    """A place that may hold a product."""

    box: Box
    # The box around the pile that it belongs to, or else its own.
    group: Box
    # (products,): how well it fits each, as read from the patch grid.
    fits: Floats
    # How much of the picture it takes up, together with its like, weighted by objectness.
    weight: float
    objectness: float
    # Whether it is most like a person, a hand or a backdrop, which no shop sells.
    is_bystander: bool


def find_spots(crop: EncodedCrop, perceiver: Perceiver, candidates: Candidates) -> list[Spot]:
    """Return one spot for each kind of thing in `crop`, so that a pile is looked at only once."""
    boxes, objectness, weights = _proposals(crop, perceiver.detector)
    if not len(boxes):
        return []
    vectors = crop.regions.read(boxes)  # (boxes, width)
    fits = candidates.fits(vectors)  # (boxes, products)
    names = [perceiver.names[at] for at in (vectors @ perceiver.name_vectors.T).argmax(axis=1)]
    bystanders = {*PEOPLE, *BODY_PARTS, *backdrop_names()}
    is_free = np.ones(len(boxes), bool)
    spots = []
    for index in np.argsort(-weights):
        if not is_free[index]:
            continue
        cosines = vectors @ vectors[index]
        is_alike = is_free & (cosines >= PILES.same_kind_cosine)
        members = boxes[is_alike & (objectness > PILES.member_objectness)]
        group = boxes[index]
        if len(members) >= PILES.min_members:
            group = _pile_box(members, otherwise=boxes[index])
        else:
            # A few similar things side by side may well be different products.
            overlaps = inside(boxes, boxes[index][None])[:, 0] > PILES.min_overlap
            is_alike &= overlaps | (cosines >= PILES.same_product_cosine)
        is_free &= ~is_alike
        spot = Spot(
            box=crop.in_photo(boxes[index]),
            group=crop.in_photo(group),
            fits=fits[index],
            weight=float(weights[is_alike].sum()),
            objectness=float(objectness[index]),
            is_bystander=names[index] in bystanders,
        )
        spots.append(spot)
    return spots


def _proposals(crop: EncodedCrop, detector: Detector) -> tuple[Floats, Floats, Floats]:
    """Detected and traced boxes (n, 4) in fractions of the crop, their objectness and weights."""
    detected = crop.proposals or detector.propose(crop.picture)
    traced = crop.regions.trace(SPOTTING.traced)
    boxes = np.vstack([detected.boxes.clip(0, 1), traced])
    # Traced boxes only just pass, so that they give way to any detected box in the same place.
    just_passing = np.full(len(traced), SPOTTING.min_objectness, np.float32)
    objectness = np.append(detected.objectness, just_passing)
    kept = suppress(boxes, objectness, SPOTTING.max_iou)
    sizes = areas(boxes[kept])
    has_usable_size = (sizes > SPOTTING.min_area) & (sizes < SPOTTING.max_area)
    kept = kept[has_usable_size & (objectness[kept] >= SPOTTING.min_objectness)]
    is_detected = kept < len(detected.boxes)
    belief = np.where(is_detected, objectness[kept], SPOTTING.traced_objectness)
    return boxes[kept], objectness[kept], belief**2 * areas(boxes[kept])


def _pile_box(members: Floats, otherwise: Floats) -> Floats:
    """The box around all of `members`, unless they are scattered."""
    around = np.append(members[:, :2].min(axis=0), members[:, 2:].max(axis=0))
    is_dense = areas(members).sum() > PILES.min_density * areas(around[None])[0]
    return around if is_dense else otherwise


def largest_gap(photo: Image.Image, taken: Sequence[Box]) -> Box | None:
    """Return the largest area outside the `taken` boxes, or None if that is small or plain."""
    cell_width = photo.width / GAPS.cells
    cell_height = photo.height / GAPS.cells
    cell = np.array([cell_width, cell_height, cell_width, cell_height])
    is_taken = np.zeros((GAPS.cells, GAPS.cells), bool)
    for x0, y0, x1, y1 in np.rint(np.reshape(taken, (-1, 4)) / cell).astype(int):
        is_taken[y0:y1, x0:x1] = True
    area, x0, y0, x1, y1 = _largest_free_rectangle(is_taken, cell_width, cell_height)
    if area < GAPS.min_area * is_taken.size:
        return None
    side = GAPS.cells * _CELL_PIXELS
    thumbnail = grey(photo.resize((side, side)))
    down = slice(y0 * _CELL_PIXELS, y1 * _CELL_PIXELS)
    across = slice(x0 * _CELL_PIXELS, x1 * _CELL_PIXELS)
    if thumbnail[down, across].std() < GAPS.min_contrast:
        return None
    return Box(*np.round(cell * (x0, y0, x1, y1), 1).tolist())


def _largest_free_rectangle(
    is_taken: NDArray[np.bool_], cell_width: float, cell_height: float
) -> tuple[int, int, int, int, int]:
    """Its area and corners, in cells. Slivers do not count. All are 0 if there is none."""
    spans = [
        (start, stop)
        for start in range(GAPS.cells)
        for stop in range(start + GAPS.min_cells, GAPS.cells + 1)
    ]
    largest = (0, 0, 0, 0, 0)
    for (x0, x1), (y0, y1) in product(spans, spans):
        aspect = (x1 - x0) * cell_width / ((y1 - y0) * cell_height)
        if GAPS.min_aspect < aspect < GAPS.max_aspect and not is_taken[y0:y1, x0:x1].any():
            area = (y1 - y0) * (x1 - x0)
            largest = max(largest, (area, x0, y0, x1, y1))
    return largest
