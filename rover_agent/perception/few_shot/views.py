"""Teaching pictures as the backbone sees them: whole, and as collages of their examples."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, pairwise, product
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from rover_agent.geometry import Floats, Ints, areas
from rover_agent.perception.protocols import Backbone

# Pixels of a collage for each patch. The backbone resizes it if its patches differ.
_PATCH_PIXELS = 14
# Its multiples spread evenly over 0 to 1, however many are taken.
_GOLDEN_STEP = 0.618
_MAX_ASPECT = 16


@dataclass(frozen=True)
class ViewSettings:
    """Sizes are in patches. Tuned with benchmarks/teaching.py."""

    # A picture is read with one of a few numbers of patches, so that names can share a pass.
    # The coarse one serves if the median example has the first size in it.
    coarse_patches: int = 500
    usual_patches: int = 1000
    ample_size: float = 6.0
    # Finer ones, which are read in quarters, only serve examples that would be smaller than this.
    fine_patches: tuple[int, ...] = (2000, 4000)
    least_size: float = 1.5
    # How many pictures are read whole.
    whole_pictures: int = 8
    # A collage has this many tiles each way, each with one example at a size from this range.
    collages: int = 6
    tiles_across: int = 3
    tile_side: int = 10
    sizes_in_tile: tuple[float, float] = (2.0, 6.0)
    # By how much of a tile's side an example is off its centre, and its brightness varies.
    shift: float = 0.15
    brightness: float = 0.3
    # A box that a tile cuts still counts if this share of it is left.
    visible_share: float = 0.35


VIEWS = ViewSettings()


@dataclass(frozen=True, eq=False)
class MarkedPicture:
    """Boxes have the shape (n, 4), and are in pixels of `image`."""

    image: Image.Image
    boxes: Floats
    # Areas that are neither examples nor background.
    ignored: Floats
    # Whether every one of the things in it is marked.
    is_complete: bool


class View(NamedTuple):
    """Boxes have the shape (n, 4), and are in patches."""

    # (rows, columns, layers, width)
    features: Floats
    boxes: Floats
    ignored: Floats
    # (rows, columns): the index of the picture that each patch is from.
    owners: Ints


def relative_size(pictures: Sequence[MarkedPicture]) -> float:
    """Return the median example's side, as a share of its picture's."""
    shares = [areas(one.boxes) / (one.image.width * one.image.height) for one in pictures]
    return float(np.sqrt(np.median(np.concatenate(shares))))


def patches_for(size: float) -> int:
    """Return how many patches a picture needs, for things of this relative size."""
    if size * math.sqrt(VIEWS.coarse_patches) >= VIEWS.ample_size:
        return VIEWS.coarse_patches
    choices = (VIEWS.usual_patches, *VIEWS.fine_patches)
    return next((one for one in choices if size * math.sqrt(one) >= VIEWS.least_size), choices[-1])


def read_features(backbone: Backbone, image: Image.Image, patches: int) -> Floats:
    """Return (rows, columns, layers, width), with about that many patches in all."""
    aspect = float(np.clip(image.width / image.height, 1 / _MAX_ASPECT, _MAX_ASPECT))
    columns = round(math.sqrt(patches * aspect))
    rows = round(math.sqrt(patches / aspect))
    if patches <= VIEWS.usual_patches:
        return backbone.features(image, columns, rows)
    # Attention costs the square of the patches, so quarters are cheaper than the whole.
    pixels = image.resize((columns * _PATCH_PIXELS, rows * _PATCH_PIXELS))
    bands = []
    for top, bottom in pairwise((0, rows // 2, rows)):
        band = []
        for left, right in pairwise((0, columns // 2, columns)):
            x0, y0, x1, y1 = (edge * _PATCH_PIXELS for edge in (left, top, right, bottom))
            quarter = pixels.crop((x0, y0, x1, y1))
            band.append(backbone.features(quarter, right - left, bottom - top))
        bands.append(np.concatenate(band, axis=1))
    return np.concatenate(bands)


def chosen_whole(pictures: Sequence[MarkedPicture]) -> list[int]:
    """Return the indices of those that are read whole. Fully marked ones teach the most."""
    newest_first = range(len(pictures) - 1, -1, -1)
    marked = [index for index in newest_first if len(pictures[index].boxes)]
    marked.sort(key=lambda index: not pictures[index].is_complete)
    empty = [index for index in newest_first if not len(pictures[index].boxes)]
    room_for_empty = max(VIEWS.whole_pictures - len(marked), VIEWS.whole_pictures // 3)
    return sorted([*empty[:room_for_empty], *marked][: VIEWS.whole_pictures])


def whole_view(backbone: Backbone, picture: MarkedPicture, index: int, patches: int) -> View:
    features = read_features(backbone, picture.image, patches)
    rows, columns = features.shape[:2]
    scale = np.tile(np.divide((columns, rows), picture.image.size), 2).astype(np.float32)
    owners = np.full((rows, columns), index)
    return View(features, picture.boxes * scale, picture.ignored * scale, owners)


class _Tile(NamedTuple):
    image: Image.Image
    boxes: Floats
    ignored: Floats
    owner: int


def collage_views(backbone: Backbone, pictures: Sequence[MarkedPicture]) -> Iterator[View]:
    """Yield views that show each example at several sizes, which a few pictures never do."""
    tiles = _tiles(pictures)
    side = VIEWS.tile_side
    across = VIEWS.tiles_across * side
    for _ in range(VIEWS.collages):
        collage = Image.new("RGB", (across * _PATCH_PIXELS, across * _PATCH_PIXELS))
        owners = np.zeros((across, across), np.int64)
        boxes = []
        ignored = []
        for top, left in product(range(0, across, side), repeat=2):
            tile = next(tiles)
            collage.paste(tile.image, (left * _PATCH_PIXELS, top * _PATCH_PIXELS))
            owners[top : top + side, left : left + side] = tile.owner
            corner = np.array([left, top, left, top], np.float32)
            boxes.append(tile.boxes + corner)
            ignored.append(tile.ignored + corner)
        features = backbone.features(collage, across, across)
        yield View(features, np.concatenate(boxes), np.concatenate(ignored), owners)


def _tiles(pictures: Sequence[MarkedPicture]) -> Iterator[_Tile]:
    chance = random.Random(0)
    examples = [(index, box) for index, one in enumerate(pictures) for box in one.boxes]
    chance.shuffle(examples)
    smallest, largest = VIEWS.sizes_in_tile
    for number, (index, box) in enumerate(cycle(examples)):
        size = smallest * (largest / smallest) ** (number * _GOLDEN_STEP % 1)
        window = _window_around(box, size, pictures[index].image.size, chance)
        yield _tile(pictures[index], index, window, chance)


def _window_around(
    box: Floats, size: float, image_size: Sequence[int], chance: random.Random
) -> Floats:
    """A square in which the box has `size`. It stays within the image, or else around it."""
    side = max(math.sqrt(areas(box[None])[0]) * VIEWS.tile_side / size, 1)
    shift = np.array([chance.uniform(-VIEWS.shift, VIEWS.shift) for _ in range(2)])
    corner = (box[:2] + box[2:]) / 2 + (shift - 0.5) * side
    room = np.subtract(image_size, side)
    corner = corner.clip(np.minimum(room, 0), np.maximum(room, 0))
    return np.concatenate([corner, corner + side]).round().astype(np.float32)


def _tile(picture: MarkedPicture, index: int, window: Floats, chance: random.Random) -> _Tile:
    pixels = VIEWS.tile_side * _PATCH_PIXELS
    x0, y0, x1, y1 = window.tolist()
    image = picture.image.crop((x0, y0, x1, y1)).resize((pixels, pixels), Image.Resampling.BILINEAR)
    gain = 1 + chance.uniform(-VIEWS.brightness, VIEWS.brightness)
    image = ImageEnhance.Brightness(image).enhance(gain)
    is_mirrored = chance.random() < 0.5

    def placed(boxes: Floats) -> Floats:
        shares = (boxes - np.tile(window[:2], 2)) / np.tile(window[2:] - window[:2], 2)
        if is_mirrored:
            shares[:, [0, 2]] = 1 - shares[:, [2, 0]]
        return np.asarray(shares * VIEWS.tile_side)

    boxes = placed(picture.boxes)
    visible = boxes.clip(0, VIEWS.tile_side)
    is_kept = areas(visible) > VIEWS.visible_share * areas(boxes)
    ignored = placed(picture.ignored).clip(0, VIEWS.tile_side)
    return _Tile(ImageOps.mirror(image) if is_mirrored else image, visible[is_kept], ignored, index)
