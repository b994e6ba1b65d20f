"""Which pixels are water, ice, vegetation, or a map's colour."""

import re
from typing import Annotated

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
    **{"red": (340, 15), "orange": (15, 42), "yellow": (42, 70), "green": (70, 165)},
    **{"cyan": (165, 195), "blue": (195, 260), "purple": (260, 300), "magenta": (300, 340)},
}
_COLOUR_TOLERANCE = 0.13
# Two bands, and the normalised difference above which they mean the cover.
_INDICES = {
    "water": ("green", "nir", 0.0),
    "vegetation": ("nir", "red", 0.3),
    "ice": ("green", "swir", 0.4),
}


def _checked(cover: str | list[str]) -> str | list[str]:
    names = [cover] if isinstance(cover, str) else cover
    tidy = [name if _MASK_FILE.fullmatch(name) else name.strip().lower() for name in names]
    for name in tidy:
        if name not in _NATURAL and not _MASK_FILE.fullmatch(name):
            try:
                ImageColor.getrgb(name)
            except ValueError:
                raise ValueError(
                    f"{name!r} is none of {', '.join(_NATURAL)}, a colour such as red or "
                    "'#c04020', or a mask file"
                ) from None
    if not tidy:
        raise ValueError("give at least one cover")
    return tidy[0] if isinstance(cover, str) else tidy


# One cover, or several that count as one.
Cover = Annotated[str | list[str], AfterValidator(_checked)]


def spoken(cover: Cover) -> str:
    return cover if isinstance(cover, str) else " and ".join(cover)


def _water(pixels: Floats) -> Mask:
    red, green, blue = np.moveaxis(pixels, -1, 0)
    is_blue = (blue > red + 0.09) & (blue > green - 0.1) & (pixels.min(axis=2) < 0.68)
    # From orbit, deep water is nearly black. In a grey picture, black is only shadow.
    if np.median(np.ptp(pixels[::4, ::4], axis=2)) < 0.03:
        return np.asarray(is_blue)
    is_dark = (pixels.max(axis=2) < 0.3) & (red < green + 0.04) & (green < blue + 0.09)
    return np.asarray(is_blue | is_dark)


def _natural(view: View, name: str, use_bands: bool) -> Mask:
    name = "ice" if name == "snow" else name
    if name == "land":
        return ~_natural(view, "water", use_bands)
    first, second, limit = _INDICES[name]
    if name == "water" and "swir" in view.bands:  # muddy water is bright in the near infrared
        second = "swir"
    if use_bands and first in view.bands and second in view.bands:
        a, b = view.bands[first], view.bands[second]
        # Corrected reflectance falls a little below zero over dark water.
        found = (a - b) > limit * (np.abs(a) + np.abs(b))
        return np.asarray(found & (view.pixels.min(axis=2) > 0.4) if name == "ice" else found)
    pixels = smoothed(view.pixels, 0.6)
    red, green, blue = np.moveaxis(pixels, -1, 0)
    if name == "ice":
        return np.asarray((pixels.min(axis=2) > 0.68) & (red < blue + 0.06) & (blue < red + 0.22))
    if name == "vegetation":
        return np.asarray((green > red + 0.02) & (green > blue + 0.04) & ~_water(pixels))
    return _water(pixels)


def _coloured(view: View, name: str) -> Mask:
    if name not in _HUES:
        wanted = np.array(ImageColor.getrgb(name)[:3]) / 255
        return np.asarray(np.linalg.norm(view.pixels - wanted, axis=2) < _COLOUR_TOLERANCE)
    hue, saturation, value = np.moveaxis(np.asarray(view.image.convert("HSV")) / 255, -1, 0)
    low, high = _HUES[name]
    return np.asarray(((hue * 360 - low) % 360 < (high - low) % 360) & (saturation * value > 0.2))


def cover_in(scene: Scene, view: View, cover: Cover) -> Mask:
    # Bands and colours disagree a little, so bands are used only if both pictures have them.
    use_bands = not scene.has_input or scene.before.bands.keys() == scene.after.bands.keys()
    found = np.zeros(scene.shape, bool)
    for name in [cover] if isinstance(cover, str) else cover:
        if _MASK_FILE.fullmatch(name):
            found |= scene.mask_file(name)
        else:
            found |= _natural(view, name, use_bands) if name in _NATURAL else _coloured(view, name)
    return without_specks(found & scene.valid)


def gained_and_lost(scene: Scene, cover: Cover) -> tuple[Mask, Mask, Mask]:
    """The cover before, and what joined and left it. A pixel on the fence does not count."""
    before, after = (cover_in(scene, view, cover) for view in (scene.before, scene.after))
    plainly = np.abs(smoothed(scene.after.pixels - scene.before.pixels, 0.6)).max(axis=2) > 0.06
    moved = plainly & ndimage.maximum_filter(scene.change.mask, 7)
    if scene.before.bands and scene.before.bands.keys() == scene.after.bands.keys():
        moved = scene.valid
    if scene.region is not None:
        before, after = before & scene.region, after & scene.region
    return before, after & ~before & moved, before & ~after & moved
