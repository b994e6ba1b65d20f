"""An object's local detail, and how well that of two objects matches."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image
from skimage.color import rgb2lab

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, Mask, edge_margin, unit
from rover_agent.perception.protocols import Backbone


@dataclass(frozen=True)
class DetailSettings:
    """Tuned with benchmarks/instances.py."""

    # About this many patches cover a box, and one more ring of them its surroundings.
    patches: int = 196
    longest_aspect: float = 3.0
    # The middle of a box is taken for the object, and its corners for the backdrop. In half sides.
    middle_radius: float = 0.7
    corner_radius: float = 1.25
    # How much more the most similar patches count, in deciding which of the two a patch is.
    sharpness: float = 8.0
    least_object_share: float = 0.3
    # The number of matched patches by which detail is judged.
    best_matches: int = 10
    # A colour of this CIELAB chroma is halfway between grey and vivid.
    half_chroma: float = 15.0
    # A box reaches the picture's edge if it is within this share of the longer side.
    edge_share: float = 0.01


DETAILS = DetailSettings()


class Detail(NamedTuple):
    """What the backbone sees in one box."""

    # (patches, width), of those that show the object and not its backdrop.
    patches: Floats
    # (patches, 2): their hues, which light and shade change little.
    hues: Floats
    # The mean of all the box's patches.
    gist: Floats
    # The box's shorter side, in the pixels that were read.
    side: float
    # Whether the box reaches the picture's edge, so that a part may be out of view.
    is_cut_off: bool


class Agreement(NamedTuple):
    # The mean cosine of the best pairs of patches that choose each other.
    detail: float
    gist: float
    # The mean distance in hue between each patch and its closest in the other object.
    hue_gap: float


def read_detail(backbone: Backbone, image: Image.Image, box: Box) -> Detail:
    """Return the detail of `box`, which costs one pass of the backbone."""
    width = max(box.x1 - box.x0, 1.0)
    height = max(box.y1 - box.y0, 1.0)
    aspect = np.clip(width / height, 1 / DETAILS.longest_aspect, DETAILS.longest_aspect)
    across = round(np.sqrt(DETAILS.patches * aspect))
    down = round(np.sqrt(DETAILS.patches / aspect))
    left, right = _widened(box.x0, box.x1, width / across, image.width)
    top, bottom = _widened(box.y0, box.y1, height / down, image.height)
    crop = image.crop((left, top, right, bottom))
    columns = across + 2
    rows = down + 2
    patches = backbone.features(crop, columns, rows)[:, :, -1].reshape(rows * columns, -1)

    xs = (_centres(left, right, columns) - (box.x0 + box.x1) / 2) / (width / 2)
    ys = (_centres(top, bottom, rows) - (box.y0 + box.y1) / 2) / (height / 2)
    places = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    reach = np.abs(places).max(axis=1)
    is_inside = reach <= max(1.0, reach.min())
    is_object = _object_patches(patches, places, is_inside)
    edge = DETAILS.edge_share * max(image.size)
    colours = np.asarray(crop.convert("RGB").resize((columns, rows), Image.Resampling.BOX))
    return Detail(
        patches=patches[is_object],
        hues=_hues(colours)[is_object],
        gist=unit(patches[is_inside].mean(axis=0)),
        side=min(width, height),
        is_cut_off=edge_margin(box, image.size) < edge,
    )


def _widened(low: float, high: float, margin: float, limit: int) -> tuple[int, int]:
    start = min(max(0, round(low - margin)), limit - 1)
    return start, max(start + 1, min(limit, round(high + margin)))


def _centres(start: int, end: int, count: int) -> Floats:
    return np.asarray(start + (np.arange(count) + 0.5) * (end - start) / count, np.float32)


def _object_patches(patches: Floats, places: Floats, is_inside: Mask) -> Mask:
    """Those that are more like the box's middle than like its corners and surroundings."""
    radii = np.linalg.norm(places, axis=1)
    middle = np.exp(-((radii / DETAILS.middle_radius) ** 2)) * is_inside
    rim = ~is_inside | (radii > DETAILS.corner_radius)
    if not rim.any() or not middle.any():
        return is_inside
    affinities = np.exp(DETAILS.sharpness * (patches @ patches.T))
    np.fill_diagonal(affinities, 0)
    as_object = affinities @ middle / middle.sum()
    as_backdrop = affinities @ rim / rim.sum()
    shares = as_object / (as_object + as_backdrop)
    bar = min(0.5, np.quantile(shares[is_inside], 1 - DETAILS.least_object_share))
    return np.asarray(is_inside & (shares >= bar))


def _hues(colours: Floats) -> Floats:
    chromas = rgb2lab(colours).reshape(-1, 3)[:, 1:]
    lengths = np.linalg.norm(chromas, axis=1, keepdims=True)
    return np.asarray(chromas / (lengths + DETAILS.half_chroma), np.float32)


def agreement(first: Detail, second: Detail) -> Agreement:
    """Return how well two objects match. Their order makes no difference."""
    cosines = first.patches @ second.patches.T
    forward = cosines.argmax(axis=1)
    backward = cosines.argmax(axis=0)
    is_mutual = backward[forward] == np.arange(len(forward))
    best = np.sort(cosines.max(axis=1)[is_mutual])[-DETAILS.best_matches :]
    gaps = np.concatenate([first.hues - second.hues[forward], second.hues - first.hues[backward]])
    return Agreement(
        detail=float(best.mean()),
        gist=float(first.gist @ second.gist),
        hue_gap=float(np.linalg.norm(gaps, axis=1).mean()),
    )
