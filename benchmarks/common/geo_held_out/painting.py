"""Brushes. A picture is (height, width, 3), from 0 to 255, and a point is (x, y)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

Array = NDArray[Any]
Point = tuple[float, float]
Box = tuple[int, int, int, int]

RED = (220, 30, 30)
BLUE = (40, 100, 210)
WHITE = (248, 250, 253)
BLACK = (20, 20, 20)


def as_image(picture: Array) -> Image.Image:
    return Image.fromarray(picture.clip(0, 255).round().astype(np.uint8))


def enlarged(picture: Array, scale: int) -> Array:
    image = as_image(picture)
    size = (image.width * scale, image.height * scale)
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC), float)


def load(path: Path, scale: int, box: Box | None = None) -> Array:
    with Image.open(path) as image:
        return enlarged(np.asarray(image.convert("RGB").crop(box)), scale)


def paint(picture: Array, mask: Array, colour: ArrayLike, opacity: float = 1) -> Array:
    """`colour` may be another picture."""
    alpha = opacity * ndimage.gaussian_filter(mask.astype(float), 0.6)[..., None]
    return picture * (1 - alpha) + np.asarray(colour) * alpha


def noise(picture: Array, size: float, seed: int) -> Array:
    """Blobs of about `size` pixels, with a standard deviation of 1."""
    white = np.random.default_rng(seed).normal(size=picture.shape[:2])
    smooth = ndimage.gaussian_filter(white, size)
    return (smooth - smooth.mean()) / smooth.std()


def distance_to(mask: Array) -> Array:
    return ndimage.distance_transform_edt(~mask)


def moved(picture: Array, right: ArrayLike, down: ArrayLike, edge: str = "mirror") -> Array:
    """The distances may differ from pixel to pixel."""
    y, x = np.indices(picture.shape[:2])
    sources = [y - down, x - right]
    bands = [
        ndimage.map_coordinates(band, sources, mode=edge) for band in picture.transpose(2, 0, 1)
    ]
    return np.dstack(bands)


def stroke(picture: Array, points: Sequence[Point], width: int) -> Array:
    """Return the mask of a line through `points`."""
    mask = Image.new("1", picture.shape[1::-1])
    ImageDraw.Draw(mask).line(points, 1, width, joint="curve")
    return np.array(mask)


def arrows(
    picture: Array, bearings: dict[Point, float], length: int, width: int, colour: ArrayLike = RED
) -> Array:
    """Draw an arrow centred on each point, pointing to its compass bearing."""
    mask = Image.new("1", picture.shape[1::-1])
    pen = ImageDraw.Draw(mask)
    for centre, degrees in bearings.items():
        ahead = np.array([np.sin(np.radians(degrees)), -np.cos(np.radians(degrees))])
        barb = 2 * width * np.array([-ahead[1], ahead[0]])
        tip = centre + ahead * length / 2
        neck = tip - ahead * 4 * width
        pen.line([tuple(tip - ahead * length), tuple(neck + ahead)], 1, width)
        pen.polygon([tuple(tip), tuple(neck + barb), tuple(neck - barb)], 1)
    return paint(picture, np.array(mask), colour)


def label(picture: Array, text: str, centre: Point, colour: tuple[int, int, int]) -> Array:
    image = as_image(picture)
    font = ImageFont.load_default(image.width // 18)
    ImageDraw.Draw(image).text(centre, text, colour, font, anchor="mm", stroke_width=1)
    return np.asarray(image, float)


def rectangle(picture: Array, box: Box, colour: ArrayLike) -> Array:
    mask = Image.new("1", picture.shape[1::-1])
    ImageDraw.Draw(mask).rectangle(box, 1)
    return paint(picture, np.array(mask), colour)


def oval(picture: Array, box: Box, colour: ArrayLike) -> Array:
    mask = Image.new("1", picture.shape[1::-1])
    ImageDraw.Draw(mask).ellipse(box, 1)
    return paint(picture, np.array(mask), colour)


def cloud(picture: Array, centre: Point, radius: float) -> Array:
    y, x = np.indices(picture.shape[:2])
    reach = np.hypot(x - centre[0], y - centre[1]) / radius
    billows = 0.15 * noise(picture, 14, 1) + 0.05 * noise(picture, 4, 2)
    return paint(picture, (2.5 * (1.1 - reach + billows)).clip(0, 1), WHITE)
