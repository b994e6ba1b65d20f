"""Encoded bytes, PIL images and arrays to the upright 8-bit RGB picture that models see."""

import io
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, TiffImagePlugin
from PIL.ExifTags import Base

from rover_agent.errors import BadImage
from rover_agent.media.deep_colour import deep_colour
from rover_agent.media.formats import RAW_SUFFIXES, SUFFIXES, check_size, decoding, looks_like_image
from rover_agent.media.levels import CONTRAST, readings, stretch_for, to_bytes
from rover_agent.media.rasters import Raster, measure_raster, raster_picture
from rover_agent.media.raw import develop, is_raw
from rover_agent.media.repairs import JPEG_START, load_drafted, load_photo, load_pixels
from rover_agent.media.stacks import is_left_to_pillow, is_raster
from rover_agent.media.tags import TAG_FAULTS

__all__ = [
    "PREVIEW_SIDE",
    "RAW_SUFFIXES",
    "SUFFIXES",
    "check_size",
    "decode",
    "decode_reduced",
    "decode_with_values",
    "encode",
    "from_array",
    "looks_like_image",
    "normalise",
    "preview_of",
    "reduced",
]

PREVIEW_SIDE = 896
_PREVIEW_QUALITY = 82
DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_WHITE_IS_ZERO = 0
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = {_TURNS[orientation] for orientation in (5, 6, 7, 8)}


def decode(data: bytes, name: str) -> Image.Image:
    """The first or primary frame of an encoded image, at full size."""
    if is_raster(data) and not is_raw(data, name):
        return _raster_or_photo(data, name)
    return decode_with_values(data, name, {}).picture


def decode_reduced(
    data: bytes, name: str, needed_side: Callable[[tuple[int, int]], int]
) -> tuple[Image.Image, tuple[int, int]]:
    """The picture of `decode` or a smaller copy of it, and the full size.

    Given a size, in either orientation, `needed_side` says how short the shorter side may become.
    """
    if data.startswith(JPEG_START):
        with suppress(BadImage):  # `decode` may still repair it
            drafted, size = load_drafted(data, name, needed_side)
            is_sideways = _turn_of(drafted) in _SIDEWAYS
            return _rendered(drafted, name).picture, size[::-1] if is_sideways else size
    image = decode(data, name)
    factor = min(image.size) // needed_side(image.size)
    return image.reduce(factor) if factor > 1 else image, image.size


def _raster_or_photo(data: bytes, name: str) -> Image.Image:
    """Without GDAL, a raster whose values cannot be had is still a picture."""
    try:
        return raster_picture(data, name)
    except BadImage:
        if is_left_to_pillow(data):
            with suppress(BadImage):
                return _photo(data, name).picture
        raise


def decode_with_values(
    data: bytes, name: str, bands: Mapping[str, int], like: Raster | None = None
) -> Raster:
    """The picture of `decode`, with the measurements behind it. A large raster is reduced.

    `bands` numbers a raster's bands by role. `like` lends its stretch, so that equal values
    look equal in both pictures.
    """
    if not data:
        raise BadImage(f"{name} is empty (0 bytes). Copy or export it again.")
    if is_raw(data, name):
        picture = develop(data, name)
        return Raster(picture, picture.size)
    if is_raster(data, has_bands=bool(bands)):
        return measure_raster(data, name, bands, like)
    return _photo(data, name, like)


def _photo(data: bytes, name: str, like: Raster | None = None) -> Raster:
    image = load_photo(data, name)
    with suppress(BadImage):
        _restore_deep_colour(image, data, name)
    return _rendered(image, name, like)


def normalise(image: Image.Image, name: str) -> Image.Image:
    """A new image, upright and in 8-bit sRGB, with transparency flattened and no metadata."""
    load_pixels(image, name)
    return _rendered(image, name).picture


def _rendered(image: Image.Image, name: str, like: Raster | None = None) -> Raster:
    values = None
    stretch = None
    with decoding(name):
        is_white_zero = _is_white_zero(image)
        image = upright(image)
        profile = image.info.get("icc_profile")
        if image.mode in DEEP_MODES:
            samples = np.asarray(image)
            values = readings(samples)
            stretch = stretch_for(values, are_integers=image.mode != "F")
            if like and like.stretch and like.stretch.suits(values):
                stretch = like.stretch
            key = image.info.get("transparency")
            levels = stretch.levels(values)
            if is_white_zero:
                np.invert(levels, out=levels, where=~np.isnan(values))
            image = Image.fromarray(levels)
            if key is not None:
                image.putalpha(Image.fromarray(samples != key))
        if image.has_transparency_data:
            image = _flatten(image)
        image = _to_srgb(image, profile)
    image.info = {}
    valid = None if values is None else ~np.isnan(values)
    return Raster(image, image.size, valid, values, stretch=stretch)


def _is_white_zero(image: Image.Image) -> bool:
    """Pillow inverts such a TIFF only if its samples have up to 8 bits."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return False
    return image.tag_v2.get(Base.PhotometricInterpretation) == _WHITE_IS_ZERO


def upright(image: Image.Image) -> Image.Image:
    """A new image. `ImageOps.exif_transpose` also writes the tags back, which odd ones fail."""
    turn = _turn_of(image)
    return image.copy() if turn is None else image.transpose(turn)


def _turn_of(image: Image.Image) -> Image.Transpose | None:
    with suppress(*TAG_FAULTS):
        return _TURNS.get(image.getexif().get(Base.Orientation, 1))
    return None


def _restore_deep_colour(image: Image.Image, data: bytes, name: str) -> None:
    """Give contrast to 16-bit colour whose high bytes hardly vary, such as a 12-bit camera's."""
    if image.format not in ("PNG", "TIFF") or image.mode != "RGB" or image.has_transparency_data:
        return
    if np.ptp(np.asarray(image)) >= CONTRAST.narrow_colour * 255:
        return
    samples = deep_colour(image, data, name)
    if samples is not None and (samples % 257).any():  # else it was widened from 8 bits
        image.paste(Image.fromarray(to_bytes(samples)))


def _flatten(image: Image.Image) -> Image.Image:
    """On white, unless the artwork is itself white and would vanish there."""
    image = image.convert("RGBA")
    sample = np.asarray(image.resize((64, 64), Image.Resampling.NEAREST))
    visible = sample[sample[..., 3] > 0][:, :3]
    white_artwork = visible.size > 0 and visible.min() > 230 and sample[..., 3].min() < 128
    backdrop = Image.new("RGB", image.size, (48, 48, 48) if white_artwork else "white")
    backdrop.paste(image, mask=image)
    return backdrop


def _to_srgb(image: Image.Image, profile: object) -> Image.Image:
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    if isinstance(profile, bytes):
        # A broken or mismatched profile leaves a usable picture, so the pixels are kept as is.
        with suppress(ImageCms.PyCMSError, OSError):
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if not ImageCms.getProfileDescription(source).startswith("sRGB"):
                srgb = ImageCms.createProfile("sRGB")
                image = ImageCms.profileToProfile(image, source, srgb, outputMode="RGB") or image
    return image if image.mode == "RGB" else image.convert("RGB")


def from_array(array: NDArray[Any]) -> Image.Image:
    """A grey, RGB or RGBA array, channels last or first."""
    levels = to_bytes(channels_last(array))
    return normalise(Image.fromarray(np.ascontiguousarray(levels)), "The array")


def channels_last(array: NDArray[Any]) -> NDArray[Any]:
    """(height, width) or (height, width, channels). Refuses an array that is no image."""
    if array.ndim == 3 and array.shape[2] > 4 and array.shape[0] in (1, 3, 4):
        array = np.moveaxis(array, 0, -1)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (2, 3, 4))
    if not shaped or array.dtype.kind not in "biuf":
        raise BadImage(
            "An image array holds numbers shaped (height, width) or (height, width, 3 or 4); "
            f"got {array.dtype} shaped {array.shape}."
        )
    check_size(array.shape[1], array.shape[0], "The array")
    return array


def preview_of(image: Image.Image) -> bytes:
    """The reduced copy that the memory keeps."""
    return encode(reduced(image, PREVIEW_SIDE), "JPEG", quality=_PREVIEW_QUALITY)


def encode(image: Image.Image, kind: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def reduced(image: Image.Image, longest_side: int) -> Image.Image:
    """The image itself, or a smaller copy that fits `longest_side`."""
    scale = longest_side / max(image.size)
    if scale >= 1:
        return image
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
