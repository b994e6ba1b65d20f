"""Which pixels are water, ice, vegetation, or a map's colour."""

import re
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from PIL import ImageColor
from pydantic import AfterValidator
from scipy import ndimage

from rover_agent.geo.changes import smoothed, without_specks
from rover_agent.geo.scene import Scene, View
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask

_NATURAL = ("water", "land", "ice", "snow", "vegetation")
_MASK_FILE = re.compile(r".+\.(png|tiff?|jpe?g|bmp|webp)", re.IGNORECASE)
# The range of hue, in degrees, that a plain colour's name stands for.
_HUES = {
    "red": (340, 15),
    "orange": (15, 42),
    "yellow": (42, 70),
    "green": (70, 165),
    "cyan": (165, 195),
    "blue": (195, 260),
    "purple": (260, 300),
    "magenta": (300, 340),
}


class _BandIndex(NamedTuple):
    """Two bands, and the normalised difference above which they mean a cover."""

    high: str
    low: str
    limit: float


_INDICES = {
    "water": _BandIndex("green", "nir", 0.0),
    "vegetation": _BandIndex("nir", "red", 0.3),
    "ice": _BandIndex("green", "swir", 0.4),
}


@dataclass(frozen=True)
class CoverSettings:
    """How colours are told apart, on levels from 0 to 1. Set by `benchmarks/geo.py --vary`."""

    # How far in RGB a pixel may be from an exact colour such as "#c04020".
    colour_tolerance: float = 0.13
    # The saturation times value that a pixel needs to have a hue.
    min_chroma: float = 0.2
    # Every channel of ice is brighter than this, and some channel of water is darker.
    white: float = 0.68
    # Every channel of deep water is darker than this.
    dark: float = 0.3
    # A picture whose channels typically differ by less than this is grey.
    grey_spread: float = 0.03
    # How much a pixel must change to join or leave a cover.
    min_change: float = 0.06


SETTINGS = CoverSettings()


def _checked(cover: str | list[str]) -> str | list[str]:
    if isinstance(cover, str):
        return _checked_name(cover)
    if not cover:
        raise ValueError("give at least one cover")
    return [_checked_name(name) for name in cover]


def _checked_name(given: str) -> str:
    if _MASK_FILE.fullmatch(given):
        return given
    name = given.strip().lower()
    if name in _NATURAL or _MASK_FILE.fullmatch(name):
        return name
    try:
        ImageColor.getrgb(name)
    except ValueError:
        raise ValueError(
            f"{name!r} is none of {', '.join(_NATURAL)}, a colour such as red or "
            "'#c04020', or a mask file"
        ) from None
    return name


# One cover, or several that count as one.
Cover = Annotated[str | list[str], AfterValidator(_checked)]


def cover_name(cover: Cover) -> str:
    """Return `cover` as words for a sentence."""
    return cover if isinstance(cover, str) else " and ".join(cover)


def cover_in(scene: Scene, view: View, cover: Cover) -> Mask:
    """Return a mask of `cover` in `view`, which is one of the scene's pictures."""
    # Bands and colours disagree a little, so bands are used only if both pictures have them.
    use_bands = not scene.has_input or scene.before.bands.keys() == scene.after.bands.keys()
    names = [cover] if isinstance(cover, str) else cover
    found = np.zeros(scene.shape, bool)
    for name in names:
        if _MASK_FILE.fullmatch(name):
            found |= scene.mask_file(name)
        elif name in _NATURAL:
            found |= _natural(view, name, use_bands)
        else:
            found |= _coloured(view, name)
    return without_specks(found & scene.valid)


def gained_and_lost(scene: Scene, cover: Cover) -> tuple[Mask, Mask, Mask]:
    """Return masks of `cover` in the input, of what joined it, and of what left it."""
    before = cover_in(scene, scene.before, cover)
    after = cover_in(scene, scene.after, cover)
    if scene.region is not None:
        before = before & scene.region
        after = after & scene.region
    changed = _plainly_changed(scene)
    gained = after & ~before & changed
    lost = before & ~after & changed
    return before, gained, lost


def _plainly_changed(scene: Scene) -> Mask:
    """A colour on the fence between two covers may tip either way without any edit."""
    if scene.before.bands and scene.before.bands.keys() == scene.after.bands.keys():
        return scene.valid
    gap = np.abs(smoothed(scene.after.pixels - scene.before.pixels, 0.6)).max(axis=2)
    near_change = ndimage.maximum_filter(scene.change.mask, 7)
    return np.asarray((gap > SETTINGS.min_change) & near_change)


def _natural(view: View, name: str, use_bands: bool) -> Mask:
    if name == "land":
        return ~_natural(view, "water", use_bands)
    if name == "snow":
        name = "ice"
    index = _INDICES[name]
    if name == "water" and "swir" in view.bands:  # muddy water is bright in the near infrared
        index = index._replace(low="swir")
    if not (use_bands and index.high in view.bands and index.low in view.bands):
        return _by_colour(smoothed(view.pixels, 0.6), name)
    high = view.bands[index.high]
    low = view.bands[index.low]
    # Corrected reflectance falls a little below zero over dark water.
    found = (high - low) > index.limit * (np.abs(high) + np.abs(low))
    if name == "ice":  # water has the same index, but is dark
        found &= view.pixels.min(axis=2) > 0.4
    return np.asarray(found)


def _by_colour(pixels: Floats, name: str) -> Mask:
    red, green, blue = np.moveaxis(pixels, -1, 0)
    if name == "ice":
        is_bright = pixels.min(axis=2) > SETTINGS.white
        return np.asarray(is_bright & (red < blue + 0.06) & (blue < red + 0.22))
    if name == "vegetation":
        is_green = (green > red + 0.02) & (green > blue + 0.04)
        return np.asarray(is_green & ~_water(pixels))
    return _water(pixels)


def _water(pixels: Floats) -> Mask:
    red, green, blue = np.moveaxis(pixels, -1, 0)
    is_blue = (blue > red + 0.09) & (blue > green - 0.1) & (pixels.min(axis=2) < SETTINGS.white)
    # From orbit, deep water is nearly black. In a grey picture, black is only shadow.
    if np.median(np.ptp(pixels[::4, ::4], axis=2)) < SETTINGS.grey_spread:
        return np.asarray(is_blue)
    is_dark = (pixels.max(axis=2) < SETTINGS.dark) & (red < green + 0.04) & (green < blue + 0.09)
    return np.asarray(is_blue | is_dark)


def _coloured(view: View, name: str) -> Mask:
    if name not in _HUES:
        wanted = np.array(ImageColor.getrgb(name)[:3]) / 255
        distance = np.linalg.norm(view.pixels - wanted, axis=2)
        return np.asarray(distance < SETTINGS.colour_tolerance)
    hsv = np.asarray(view.image.convert("HSV")) / 255
    hue, saturation, value = np.moveaxis(hsv, -1, 0)
    low, high = _HUES[name]
    has_hue = (hue * 360 - low) % 360 < (high - low) % 360
    return np.asarray(has_hue & (saturation * value > SETTINGS.min_chroma))
