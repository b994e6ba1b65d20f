"""Encoded bytes, PIL images and arrays to the upright 8-bit RGB picture that models see."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from typing import Any

import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from rover_agent.errors import BadImage
from rover_agent.limits import MAX_PIXELS
from rover_agent.media.metadata import Place, exif_place

# Raster formats only: Pillow hands EPS files to Ghostscript, which runs their code.
_FORMATS = (
    *("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "HEIF"),
    *("JPEG2000", "PPM", "ICO", "QOI"),
)
SUFFIXES = frozenset(
    {
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".gif"),
        *(".tif", ".tiff", ".bmp", ".avif", ".avifs", ".heic", ".heif", ".hif"),
        *(".jp2", ".j2k", ".pbm", ".pgm", ".ppm", ".pnm", ".ico", ".qoi"),
    }
)
_DECODER_FAULTS = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError),
    *(IndexError, KeyError, TypeError, struct.error),
)
_PREVIEW_SIDE, _PREVIEW_QUALITY = 896, 82
_DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")


@cache
def _prepare_pillow() -> None:
    Image.init()
    if "HEIF" not in Image.OPEN:
        pi_heif.register_heif_opener()
    # Pillow's default refuses a 200-megapixel phone photo. MAX_PIXELS is checked in its place.
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise BadImage(
            f"{name} is not a readable image: its format is unknown, or its header is damaged. "
            "Save it as JPEG, PNG, WebP, HEIC, AVIF, TIFF, GIF or BMP. A video must be a file."
        ) from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning, MemoryError):
        raise _too_large(name) from None
    except _DECODER_FAULTS as fault:
        raise BadImage(
            f"{name} is cut off or damaged ({str(fault).strip()}). Copy or export it again."
        ) from fault


def _too_large(name: str) -> BadImage:
    return BadImage(
        f"{name} is too large: the limit is {MAX_PIXELS // 10**6} megapixels. "
        "Scale it down, or cut it into parts."
    )


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large(name)
    if width * height == 0:
        raise BadImage(f"{name} is empty ({width}x{height} pixels). Give an image with content.")


def looks_like_image(head: bytes) -> bool:
    """Whether a file's first bytes are the signature of a supported format."""
    _prepare_pillow()
    # These signatures are two or four bytes long, and ordinary text or data can start with them.
    weak = ("BMP", "PPM", "ICO")
    checks = (Image.OPEN[name][1] for name in _FORMATS if name in Image.OPEN and name not in weak)
    return len(head) >= 16 and any(check is not None and check(head) is True for check in checks)


def decode(data: bytes, name: str) -> Image.Image:
    """The first or primary frame of an encoded image."""
    if not data:
        raise BadImage(f"{name} is empty (0 bytes). Copy or export it again.")
    return normalise(_open(data, name), name)


def _open(data: bytes, name: str) -> Image.Image:
    _prepare_pillow()
    with _decoding(name):
        return Image.open(io.BytesIO(data), formats=[f for f in _FORMATS if f in Image.OPEN])


def normalise(image: Image.Image, name: str) -> Image.Image:
    """A new image, upright and in 8-bit sRGB, with transparency flattened and no metadata."""
    check_size(*image.size, name)
    with _decoding(name):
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


def capture_time(data: bytes) -> float | None:
    """When a photo was taken, in Unix seconds. EXIF without a zone is read as local time."""
    try:
        tags = _open(data, "The image").getexif().get_ifd(ExifTags.IFD.Exif)
        stamp = str(tags[ExifTags.Base.DateTimeOriginal]).strip("\0 ").replace(":", "-", 2)
        zone = str(tags.get(ExifTags.Base.OffsetTimeOriginal, "")).strip("\0 :")
        return datetime.fromisoformat(stamp + zone).timestamp()
    except (*_DECODER_FAULTS, OverflowError):
        return None


def capture_place(data: bytes) -> Place | None:
    try:
        return exif_place(_open(data, "The image").getexif().get_ifd(ExifTags.IFD.GPSInfo))
    except (*_DECODER_FAULTS, ZeroDivisionError):
        return None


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
