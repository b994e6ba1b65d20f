"""Encoded bytes, PIL images and arrays to the upright 8-bit RGB picture that models see."""

import io
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps

from rover_agent.errors import BadImage
from rover_agent.media.formats import (
    RAW_SUFFIXES,
    SUFFIXES,
    check_size,
    decoding,
    looks_like_image,
    open_image,
)

__all__ = [
    "RAW_SUFFIXES",
    "SUFFIXES",
    "check_size",
    "decode",
    "encode",
    "from_array",
    "looks_like_image",
    "normalise",
    "preview_of",
    "reduced",
]

_PREVIEW_SIDE = 896
_PREVIEW_QUALITY = 82
_DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")


def decode(data: bytes, name: str) -> Image.Image:
    """The first or primary frame of an encoded image."""
    if not data:
        raise BadImage(f"{name} is empty (0 bytes). Copy or export it again.")
    return normalise(open_image(data, name), name)


def normalise(image: Image.Image, name: str) -> Image.Image:
    """A new image, upright and in 8-bit sRGB, with transparency flattened and no metadata."""
    check_size(*image.size, name)
    with decoding(name):
        _restate_transparent_colour(image)
        image.load()
        image = ImageOps.exif_transpose(image)
        profile = image.info.get("icc_profile")
        if image.mode in _DEEP_MODES:
            image = _from_deep_grey(image)
        if image.has_transparency_data:
            image = _flatten(image)
        image = _to_srgb(image, profile)
    image.info = {}
    return image


def _restate_transparent_colour(image: Image.Image) -> None:
    """Pillow narrows a PNG's samples to 8 bits, but leaves its transparent colour as stored."""
    key, tiles = image.info.get("transparency"), getattr(image, "tile", None)
    if key is None or not tiles:
        return
    stored_as = tiles[0].args
    if stored_as == "RGB;16B" and max(key) > 255:
        image.info["transparency"] = tuple(value >> 8 for value in key)
    elif stored_as in ("L;2", "L;4") and key <= (top := 2 ** int(stored_as[-1]) - 1):
        image.info["transparency"] = key * 255 // top


def _from_deep_grey(image: Image.Image) -> Image.Image:
    samples = np.asarray(image)
    grey = Image.fromarray(_to_bytes(samples))
    if (key := image.info.get("transparency")) is not None:
        grey.putalpha(Image.fromarray(samples != key))
    return grey


def _to_bytes(samples: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale by the range that the samples use: sensors often fill 10 or 12 of 16 bits."""
    if samples.dtype == np.uint8:
        return samples
    values = samples.astype(np.float32)
    known = np.isfinite(values)
    low = float(values.min(where=known, initial=0))
    high = float(values.max(where=known, initial=0))
    if low == 0 and high <= 1 and samples.dtype.kind in "fb":
        high = 1
    elif low == 0 and high <= 255:
        high = 255
    elif low == 0 and samples.dtype.kind in "iu":
        high = 2 ** int(high).bit_length() - 1
    values[~known] = low
    return np.rint((values - low) * (255 / (high - low))).astype(np.uint8)


def _flatten(image: Image.Image) -> Image.Image:
    """On white, unless the artwork is itself white and would vanish there."""
    image = image.convert("RGBA")
    sample = np.asarray(image.resize((64, 64), Image.Resampling.NEAREST))
    visible = sample[sample[..., 3] > 0][:, :3]
    white_artwork = visible.size > 0 and visible.min() > 230 and sample[..., 3].min() < 128
    backdrop = Image.new("RGB", image.size, (48, 48, 48) if white_artwork else "white")
    backdrop.paste(image, mask=image)
    return backdrop


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    if profile:
        # A broken or mismatched profile leaves a usable picture, so the pixels are kept as is.
        with suppress(ImageCms.PyCMSError, OSError):
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if not ImageCms.getProfileDescription(source).startswith("sRGB"):
                srgb = ImageCms.createProfile("sRGB")
                image = ImageCms.profileToProfile(image, source, srgb, outputMode="RGB") or image
    return image if image.mode == "RGB" else image.convert("RGB")


def from_array(array: NDArray[Any]) -> Image.Image:
    """A grey, RGB or RGBA array, channels last or first."""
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
    return normalise(Image.fromarray(np.ascontiguousarray(_to_bytes(array))), "The array")


def preview_of(image: Image.Image) -> bytes:
    """The reduced copy that the memory keeps."""
    return encode(reduced(image, _PREVIEW_SIDE), "JPEG", quality=_PREVIEW_QUALITY)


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
