"""The standard fakes, which a sound task must fail."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from rover_agent.geo.scene import resized
from rover_agent.media.alignment import Mask

Colour = tuple[int, int, int]
_WHITE = (255, 255, 255)
_BLACK = (0, 0, 0)
_LABEL = "CHANGED"
# A cloud is drawn on a square of this side, and stretched to the picture.
_PUFF_SIDE = 256


@dataclass(frozen=True)
class StandardFakeSettings:
    """How the standard fakes look."""

    # The bounds of a fake's width and height, as shares of the picture's.
    min_share: float = 0.14
    max_share: float = 0.55
    # The colour where none is given: that of water on a map.
    colour: Colour = (40, 90, 190)
    # Letters that are within this of their ground, in each channel, get an outline.
    min_contrast: int = 60
    # The opacity of each veil where it is densest.
    cloud: float = 0.95
    shadow: float = 0.6
    tint: float = 0.3
    # How far a cloud's outline wanders, and how wide its rim is, as shares of its radius.
    roughness: float = 0.16
    softness: float = 0.7


STANDARD_FAKES = StandardFakeSettings()


@dataclass(frozen=True)
class _Place:
    """A fake's centre and size, in pixels."""

    x: float
    y: float
    width: float
    height: float

    @property
    def box(self) -> tuple[float, float, float, float]:
        left = self.x - self.width / 2
        top = self.y - self.height / 2
        return left, top, left + self.width, top + self.height


def standard_fakes(
    picture: Image.Image, where: Mask | None = None, colour: Sequence[int] | None = None
) -> dict[str, Image.Image]:
    """Return `picture` with each of a label, rectangle, oval, cloud, shadow and tint, by name.

    They lie on the largest part of `where`, a mask of any size, or else in the centre. `colour` is
    red, green and blue from 0 to 255, for the letters, the shapes and the tint.
    """
    picture = picture.convert("RGB")
    red, green, blue = STANDARD_FAKES.colour if colour is None else colour
    ink = (int(red), int(green), int(blue))
    place = _place(picture.size, where)

    rectangle = picture.copy()
    ImageDraw.Draw(rectangle).rectangle(place.box, ink)
    oval = picture.copy()
    ImageDraw.Draw(oval).ellipse(place.box, ink)
    puff = _puff(picture.size, place)
    return {
        "label": _labelled(picture, place, ink),
        "rectangle": rectangle,
        "oval": oval,
        "cloud": _veiled(picture, _WHITE, STANDARD_FAKES.cloud * puff),
        "shadow": _veiled(picture, _BLACK, STANDARD_FAKES.shadow * puff),
        "tint": Image.blend(picture, Image.new("RGB", picture.size, ink), STANDARD_FAKES.tint),
    }


def _place(size: tuple[int, int], where: Mask | None) -> _Place:
    centre = np.array([0.5, 0.5])
    extent = np.array([0.35, 0.3])
    if where is not None and where.any():
        parts, _ = ndimage.label(where)
        largest = parts == np.bincount(parts[where]).argmax()
        shares = (np.argwhere(largest) + 0.5)[:, ::-1] / where.shape[::-1]
        # The mean of a ring or a crescent lies outside it, so its nearest pixel is taken.
        centre = shares[np.hypot(*(shares - shares.mean(axis=0)).T).argmin()]
        # A rectangle is as wide as this many standard deviations of its pixels.
        extent = np.sqrt(12) * shares.std(axis=0)
    extent = extent.clip(STANDARD_FAKES.min_share, STANDARD_FAKES.max_share)
    centre = centre.clip(extent / 2, 1 - extent / 2)
    x, y = centre * size
    width, height = extent * size
    return _Place(x, y, width, height)


def _labelled(picture: Image.Image, place: _Place, ink: Colour) -> Image.Image:
    # The word is about five times as long as its font is high.
    size = max(place.width / 5, max(picture.size) / 25, 4)
    font = ImageFont.load_default(size)
    half = font.getlength(_LABEL) / 2 + size / 4
    x = min(max(place.x, half), picture.width - half)
    y = min(max(place.y, size), picture.height - size)
    under = picture.crop(
        (round(x - half), round(y - size / 2), round(x + half), round(y + size / 2))
    )
    is_lost = np.abs(np.asarray(under, int) - ink).max(axis=2) < STANDARD_FAKES.min_contrast

    labelled = picture.copy()
    draw = ImageDraw.Draw(labelled)
    bold = size / 30
    if is_lost.mean() > 0.2:
        outline = _BLACK if sum(ink) > sum(_WHITE) / 2 else _WHITE
        draw.text((x, y), _LABEL, outline, font, "mm", stroke_width=bold + size / 12)
    draw.text((x, y), _LABEL, ink, font, "mm", stroke_width=bold)
    return labelled


def _puff(size: tuple[int, int], place: _Place) -> np.ndarray:
    """An opacity from 0 to 1 with a ragged, soft rim, as (height, width)."""
    x = np.linspace(0, size[0], _PUFF_SIDE)[None, :]
    y = np.linspace(0, size[1], _PUFF_SIDE)[:, None]
    radius = np.hypot((x - place.x) / place.width, (y - place.y) / place.height) * 2
    lump = _PUFF_SIDE * np.array([place.height / size[1], place.width / size[0]]) / 8
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=radius.shape), lump)
    radius = radius + STANDARD_FAKES.roughness * noise / noise.std()
    opacity = (0.5 + (1 - radius) / STANDARD_FAKES.softness).clip(0, 1)
    return resized(opacity, size[::-1])


def _veiled(picture: Image.Image, colour: Colour, opacity: np.ndarray) -> Image.Image:
    mask = Image.fromarray((255 * opacity).round().astype(np.uint8))
    return Image.composite(Image.new("RGB", picture.size, colour), picture, mask)
