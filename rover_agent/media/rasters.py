"""GeoTIFFs, many-band stacks and elevation models as pictures, with what their values mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rover_agent.errors import BadImage
from rover_agent.geometry import Floats
from rover_agent.media.bands import COLOURS, INFRARED, Band, Roles, roles_of
from rover_agent.media.levels import Stretch, between_quantiles, readings, with_contrast
from rover_agent.media.stacks import Shape, Stack, open_stack


@dataclass(frozen=True)
class RasterSettings:
    # Values are measured, and the stretch is chosen, at no more than this size.
    measured_side: int = 2048
    # The share of a colour picture's values that is clipped at each end: cloud, and shadow.
    clipped: float = 0.005
    # A band is transparency only if more than this share of what is not clear is fully opaque.
    opaque: float = 0.5


_SETTINGS = RasterSettings()
# Landsat Collection 2 states its scale outside the file. A reflectance of 0 is stored as 7,273.
_LANDSAT_SCALE = 2.75e-5
_LANDSAT_OFFSET = -0.2
_LANDSAT_LOWEST = 5000


@dataclass(frozen=True, eq=False)
class Raster:
    """`picture` may be smaller than `size`, and the arrays have its shape."""

    picture: Image.Image
    size: tuple[int, int]
    valid: NDArray[np.bool_] | None = None
    # Heights, or whatever else a single deep band holds.
    values: Floats | None = None
    # By role, after scale and offset. Empty unless one of them is infrared.
    bands: Mapping[str, Floats] = field(default_factory=dict)
    # Metres across and down one full-size pixel.
    pixel: tuple[float, float] | None = None
    stretch: Stretch | None = None
    # The caller's band numbers gave other colours than the file has by itself.
    is_recoloured: bool = False


@dataclass(frozen=True, eq=False)
class _Sampled:
    """The shown bands at one size."""

    # (bands, height, width), with NaN where the pixel is not valid.
    values: Floats
    valid: NDArray[np.bool_]
    transparent: NDArray[np.bool_] | None


def raster_picture(data: bytes, name: str) -> Image.Image:
    """The picture of `measure_raster`, at full size."""
    with open_stack(data, name) as opened:
        stack = _with_landsat_scale(opened)
        alpha = _alpha_band(stack)
        shown = _shown(stack, roles_of(stack.bands, stack.is_deep, alpha))
        sampled = _sampled(stack, shown, alpha, _measured_shape(stack))
        stretch = _stretch(stack, sampled, name)
        if sampled.valid.shape != stack.size[::-1]:
            sampled = _sampled(stack, shown, alpha, stack.size[::-1])
        return _picture(stack, sampled, stretch)


def measure_raster(data: bytes, name: str, given: Mapping[str, int], like: Raster | None) -> Raster:
    """`given` numbers the bands. `like` lends its stretch, so that equal values look equal."""
    with open_stack(data, name) as opened:
        stack = _with_landsat_scale(opened)
        alpha = _alpha_band(stack)
        own = roles_of(stack.bands, stack.is_deep, alpha)
        roles = dict(given) or own
        highest = max(roles.values(), default=1)
        if like is not None and (highest > len(stack.bands) or alpha in roles.values()):
            roles = own  # the numbers are the input's, and this is a rendering of it
        elif highest > len(stack.bands):
            raise BadImage(
                f"`bands` names band {highest}, but {name} has {len(stack.bands)}. Correct it."
            )
        shown = _shown(stack, roles, own)
        shape = _measured_shape(stack)
        sampled = _sampled(stack, shown, None if alpha in roles.values() else alpha, shape)
        stretch = _stretch(stack, sampled, name)
        if stretch and like and like.stretch and like.stretch.suits(sampled.values):
            stretch = like.stretch
        values = None
        if len(shown) == 1 and stack.palette is None:
            values = (
                sampled.values[0] if stack.is_deep else _scaled(sampled.values[0], stack.bands[0])
            )
        return Raster(
            picture=_picture(stack, sampled, stretch),
            size=stack.size,
            valid=sampled.valid,
            values=values,
            bands=_by_role(stack, roles, sampled.valid),
            pixel=stack.pixel,
            stretch=stretch,
            is_recoloured=shown != _shown(stack, own),
        )


def _measured_shape(stack: Stack) -> Shape:
    width, height = stack.size
    shrink = max(1, max(stack.size) / _SETTINGS.measured_side)
    return max(1, round(height / shrink)), max(1, round(width / shrink))


def _with_landsat_scale(stack: Stack) -> Stack:
    def is_bare(band: Band) -> bool:
        return "SR_B" in band.name.upper() and (band.scale, band.offset) == (1, 0)

    numbers = [number for number, band in enumerate(stack.bands, start=1) if is_bare(band)]
    if not numbers:
        return stack
    # Plain reflectance, or reflectance times 10,000, is well below that in the visible bands.
    samples = stack.read(numbers[:3], _measured_shape(stack))
    known = samples[samples > 0]
    if not known.size or np.quantile(known, 0.01) < _LANDSAT_LOWEST:
        return stack
    bands = [
        replace(band, scale=_LANDSAT_SCALE, offset=_LANDSAT_OFFSET) if is_bare(band) else band
        for band in stack.bands
    ]
    return replace(stack, bands=bands, nodata=stack.nodata or 0)


def _alpha_band(stack: Stack) -> int | None:
    """GDAL calls any fourth band of bytes alpha, even near infrared, so the values must agree."""
    for number, band in enumerate(stack.bands, start=1):
        if band.colour == "alpha":
            samples = stack.read([number], _measured_shape(stack))
            visible = samples[samples > 0]
            if visible.size and np.isin(visible, (255, 65535)).mean() > _SETTINGS.opaque:
                return number
    return None


def _shown(stack: Stack, *choices: Roles) -> list[int]:
    for roles in choices:
        if all(colour in roles for colour in COLOURS):
            return [roles[colour] for colour in COLOURS]
    return [1, 2, 3] if len(stack.bands) >= 3 else [1]


def _scaled(values: Floats, band: Band) -> Floats:
    return values * np.float32(band.scale) + np.float32(band.offset)


def _is_nodata(stack: Stack, samples: NDArray[Any]) -> NDArray[np.bool_]:
    if stack.nodata is None:
        return np.zeros(samples.shape, bool)
    with np.errstate(over="ignore"):
        return np.asarray(samples == stack.nodata)


def _sampled(stack: Stack, shown: Sequence[int], alpha: int | None, shape: Shape) -> _Sampled:
    samples = stack.read(shown, shape)
    values = readings(samples)
    missing = _is_nodata(stack, samples)
    # One channel of a real colour can be 0 or 255. Any other marker is never a reading.
    is_also_a_level = not stack.is_deep or stack.nodata == 0
    valid = ~np.asarray(missing.all(axis=0) if is_also_a_level else missing.any(axis=0))
    valid &= ~np.isnan(values).any(axis=0)
    if stack.read_mask is not None:
        valid &= stack.read_mask(shape)
    transparent = None
    if alpha is not None:
        transparent = stack.read([alpha], shape)[0] == 0
        valid &= ~transparent
    if stack.is_deep and stack.palette is None:
        for layer, number in zip(values, shown, strict=True):
            layer[:] = _scaled(layer, stack.bands[number - 1])
    values[:, ~valid] = np.nan
    return _Sampled(values, valid, transparent)


def _stretch(stack: Stack, sampled: _Sampled, name: str) -> Stretch | None:
    """None if the values are levels already."""
    known = sampled.values[:, sampled.valid]
    if not known.size:
        raise BadImage(f"{name} holds only nodata. Check its nodata value.")
    whole = Stretch(float(known.min()), float(known.max()))
    if stack.palette is not None or (not stack.is_deep and whole.white > 1):
        return None
    if whole.span == 0:  # a mask whose other value is nodata, or flat ground
        return Stretch(min(whole.black, 0), max(whole.white, 0))
    if len(known) == 1:
        return with_contrast(known, whole)
    return between_quantiles(known, _SETTINGS.clipped)


def _picture(stack: Stack, sampled: _Sampled, stretch: Stretch | None) -> Image.Image:
    """Nodata is black, and transparency white as in a photo."""
    pixels = np.zeros((*sampled.valid.shape, 3), np.uint8)
    if stack.palette is not None:
        indices = sampled.values[0][sampled.valid].astype(int)
        pixels[sampled.valid] = stack.palette.take(indices, axis=0, mode="clip")
    else:
        layers = [(stretch or Stretch(0, 255)).levels(layer) for layer in sampled.values]
        pixels[:] = np.stack(layers, axis=-1)
    if sampled.transparent is not None:
        pixels[sampled.transparent] = 255
    return Image.fromarray(pixels)


def _by_role(stack: Stack, roles: Roles, valid: NDArray[np.bool_]) -> dict[str, Floats]:
    if not any(role in roles for role in INFRARED):
        return {}
    layers = stack.read(list(roles.values()), (valid.shape[0], valid.shape[1]))
    bands = {}
    for (role, number), samples in zip(roles.items(), layers, strict=True):
        values = _scaled(readings(samples), stack.bands[number - 1])
        known = valid & ~np.isnan(values)
        if stack.is_deep:
            known &= ~_is_nodata(stack, samples)
        bands[role] = np.where(known, values, np.float32(0))
    return bands
