"""Which pixels are water, ice, vegetation, or a map's colour."""

import re
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from PIL import ImageColor
from pydantic import AfterValidator
from scipy import ndimage

from rover_agent.geo.changes import brightest, main_change, smoothed, without_specks
from rover_agent.geo.looks import Trend, could_be, look_of
from rover_agent.geo.scene import Scene, Undecidable, View
from rover_agent.geo.water import new_muddy_water
from rover_agent.media.alignment import Mask

_NATURAL = ("water", "land", "ice", "snow", "vegetation", "forest")
_SAME_AS = {"snow": "ice", "forest": "vegetation"}
_OPPOSITE: dict[Trend | None, Trend | None] = {
    "increase": "decrease",
    "decrease": "increase",
    None: None,
}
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


def cover_in(scene: Scene, view: View, cover: Cover, trend: Trend | None = None) -> Mask:
    """Return a mask of `cover` in `view`, which is one of the scene's pictures.

    `trend` is what the task asks of the cover, by which its look can be read off the reference.
    """
    names = [cover] if isinstance(cover, str) else cover
    found = np.zeros(scene.shape, bool)
    for name in names:
        if _MASK_FILE.fullmatch(name):
            found |= scene.mask_file(name)
        elif name in _NATURAL:
            found |= _natural(scene, view, name, trend)
        else:
            found |= _coloured(view, name)
    return without_specks(found & scene.valid)


def input_cover(scene: Scene, cover: Cover) -> Mask:
    """Return a mask of `cover` in the input. Raises Undecidable if none is recognised."""
    found = cover_in(scene, scene.before, cover)
    # Where no water is recognised, all would pass for land.
    if not found.any() or (cover == "land" and found[scene.valid].all()):
        name = "water" if cover == "land" and found.any() else cover_name(cover)
        raise Undecidable(f"No {name} is recognised in the input.")
    return found


def gained_and_lost(
    scene: Scene, cover: Cover, trend: Trend | None = None
) -> tuple[Mask, Mask, Mask]:
    """Return masks of `cover` in the input, of what joined it, and of what left it."""
    before = cover_in(scene, scene.before, cover, trend)
    after = cover_in(scene, scene.after, cover, trend)
    if scene.region is not None:
        before = before & scene.region
        after = after & scene.region
    changed = _plainly_changed(scene)
    gained = after & ~before & changed
    lost = before & ~after & changed
    return before, gained, lost


def may_be_missed(scene: Scene, cover: Cover, where: Mask, trend: Trend) -> bool:
    """Return whether the change `where` could be that of `cover`, in colours not known for it."""
    if cover == "land":
        return may_be_missed(
            scene, "water", where, "decrease" if trend == "increase" else "increase"
        )
    if not isinstance(cover, str) or cover not in _NATURAL or _has_bands(scene):
        return False
    covered = scene.after if trend == "increase" else scene.before
    bare = scene.before if trend == "increase" else scene.after
    return could_be(_SAME_AS.get(cover, cover), covered.pixels, bare.pixels, where)


def _has_bands(scene: Scene) -> bool:
    """Bands and colours disagree a little, so bands are used only if both pictures have them."""
    bands = scene.as_drawn.bands.keys()
    return bool(bands) and (not scene.has_input or scene.before.bands.keys() == bands)


def _plainly_changed(scene: Scene) -> Mask:
    """A colour on the fence between two covers may tip either way without any edit."""
    if _has_bands(scene):
        return scene.valid
    gap = brightest(np.abs(smoothed(scene.after.pixels - scene.before.pixels, 0.6)))
    changed = scene.change.mask | main_change(scene.change)
    return np.asarray(changed | ((gap > SETTINGS.min_change) & ndimage.maximum_filter(changed, 7)))


def _natural(scene: Scene, view: View, name: str, trend: Trend | None) -> Mask:
    if name == "land":
        return ~_natural(scene, view, "water", _OPPOSITE[trend])
    name = _SAME_AS.get(name, name)
    by_index = _by_index(view, name) if _has_bands(scene) else None
    if by_index is not None:
        return by_index
    if (view, name, trend) not in scene.learned:
        found = look_of(scene, name, trend).found_in(view.pixels)
        if name == "water" and scene.has_input and view is scene.after:
            found |= new_muddy_water(scene, _natural(scene, scene.before, name, trend))
        scene.learned[view, name, trend] = found
    return np.asarray(scene.learned[view, name, trend])


def _by_index(view: View, name: str) -> Mask | None:
    index = _INDICES[name]
    if name == "water" and "swir" in view.bands:  # muddy water is bright in the near infrared
        index = index._replace(low="swir")
    if index.high not in view.bands or index.low not in view.bands:
        return None
    high = view.bands[index.high]
    low = view.bands[index.low]
    # Corrected reflectance falls a little below zero over dark water.
    found = (high - low) > index.limit * (np.abs(high) + np.abs(low))
    if name == "ice":  # water has the same index, but is dark
        found &= view.pixels.min(axis=2) > 0.4
    return np.asarray(found)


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
