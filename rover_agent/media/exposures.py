"""Pictures that keep their deep samples, so that several can be given the same levels."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rover_agent.errors import BadImage
from rover_agent.media.decode import DEEP_MODES, channels_last, decode, normalise, upright
from rover_agent.media.deep_colour import deep_colour
from rover_agent.media.formats import decoding
from rover_agent.media.levels import Stretch, full_range, readings
from rover_agent.media.raw import is_raw
from rover_agent.media.repairs import load_photo, load_pixels
from rover_agent.media.stacks import is_raster, open_stack

# Gives each 16-bit sample its high byte, as Pillow reads colour files.
_HIGH_BYTE = Stretch(127.5, 127.5 + 255 * 256)
_FRACTIONS = Stretch(0, 1)
_WHITE_16_BIT = 65535
# On a surface that is brighter than this share of white, a bright flaw would not show.
_NEARLY_WHITE = 0.95


@dataclass(frozen=True, eq=False)
class Exposure:
    """Grey or colour samples of more than 8 bits, upright."""

    # (height, width) or (height, width, 3)
    samples: NDArray[Any]
    # The range by bit depth alone. Stored good images without a range of their part's have it.
    own_range: Stretch
    alpha: Image.Image | None = None
    profile: object = None

    def picture(self, shared: Stretch | None = None) -> Image.Image:
        """In the `shared` range, unless that is in other units."""
        values = readings(self.samples)
        stretch = self.own_range
        if shared and shared.suits(values) and stretch != _FRACTIONS:
            stretch = shared
        image = Image.fromarray(np.ascontiguousarray(stretch.levels(values)))
        if self.alpha is not None:
            image.putalpha(self.alpha)
        image.info["icc_profile"] = self.profile
        return normalise(image, "The image")

    def range_to_share(self) -> Stretch:
        """A range for other shots of the same thing, with room for brighter ones."""
        values = readings(self.samples)
        full = full_range(values, self.samples.dtype.kind in "iu")
        is_bright = np.mean(values > _NEARLY_WHITE * full.white) > 0.5
        if is_bright and full.white > 255 and full.white != _WHITE_16_BIT:
            return Stretch(full.black, 2 * full.white + 1)
        return full


Exposed = Exposure | Image.Image


def picture_of(exposed: Exposed) -> Image.Image:
    return exposed.picture() if isinstance(exposed, Exposure) else exposed


def exposed_file(data: bytes, name: str) -> Exposed:
    """An encoded image's deep samples, or its picture if it has none."""
    if not data or is_raw(data, name):
        return decode(data, name)
    if not is_raster(data):
        return _of_photo(data, name)
    with suppress(BadImage), open_stack(data, name) as stack:
        if stack.is_deep and stack.palette is None:
            numbers = [1, 2, 3] if len(stack.bands) >= 3 else [1]
            return _of_file_samples(np.moveaxis(stack.read(numbers, stack.size[::-1]), 0, -1))
    picture = decode(data, name)  # refuses what Pillow would misread
    with suppress(BadImage):
        return _of_photo(data, name)
    return picture


def exposed_pixels(pixels: object) -> Exposed:
    """The same for a PIL image or an array."""
    if isinstance(pixels, Image.Image):
        load_pixels(pixels, "The image")
        return _of_image(pixels, "The image")
    samples = channels_last(np.array(pixels))
    if samples.dtype == np.uint8:
        return normalise(Image.fromarray(np.ascontiguousarray(samples)), "The array")
    return _of_samples(samples)


def _of_photo(data: bytes, name: str) -> Exposed:
    image = load_photo(data, name)
    samples = None
    with suppress(BadImage):
        samples = deep_colour(image, data, name)
    if samples is None:
        return _of_image(image, name)
    with decoding(name):
        bands = [_upright_like(image, band) for band in np.moveaxis(samples[..., :3], -1, 0)]
        alpha = None
        if image.has_transparency_data:
            alpha = upright(image).convert("RGBA").getchannel("A")
    return Exposure(np.dstack(bands), _HIGH_BYTE, alpha, image.info.get("icc_profile"))


def _upright_like(image: Image.Image, band: NDArray[np.uint16]) -> NDArray[np.uint16]:
    layer = Image.fromarray(band)
    layer.getexif().update(image.getexif())
    return np.asarray(upright(layer))


def _of_image(image: Image.Image, name: str) -> Exposed:
    if image.mode not in DEEP_MODES:
        return normalise(image, name)
    samples = np.asarray(upright(image))
    key = image.info.get("transparency")
    alpha = None if key is None else Image.fromarray(samples != key)
    return replace(_of_samples(samples), alpha=alpha, profile=image.info.get("icc_profile"))


def _of_file_samples(samples: NDArray[Any]) -> Exposure:
    if samples.shape[2] == 3 and samples.dtype == np.uint16:
        return Exposure(samples, _HIGH_BYTE)
    return _of_samples(channels_last(samples))


def _of_samples(samples: NDArray[Any]) -> Exposure:
    with np.errstate(over="ignore"):
        values = samples.astype(np.float32)
    own_range = full_range(values, samples.dtype.kind in "iu")
    if samples.ndim == 2 or samples.shape[2] == 3:
        return Exposure(samples, own_range)
    colour = samples[..., 0] if samples.shape[2] == 2 else samples[..., :3]
    return Exposure(colour, own_range, Image.fromarray(own_range.levels(values[..., -1])))
