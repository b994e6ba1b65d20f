"""Camera raw files, developed in full by LibRaw. Pillow would open their thumbnails."""

import io
from pathlib import PurePath

from PIL import Image
from PIL.ExifTags import Base

from rover_agent.errors import BadImage
from rover_agent.media.formats import (
    RAW_SUFFIXES,
    TIFF_SIGNATURES,
    check_size,
    has_raw_signature,
    needs_extra,
)
from rover_agent.media.tags import Directory, is_thumbnail, numbers_of, tiff_directory

# The photometric interpretations of a colour filter array, and of linear raw.
_SENSOR_DATA = {32803, 34892}
_MOST_SUBDIRECTORIES = 16
# Developing trims a sensor's margins. A picture under this share of it is a preview.
_LEAST_SHARE_OF_SENSOR = 0.4


def _directories(data: bytes) -> list[Directory]:
    first = tiff_directory(data)
    offsets = numbers_of(first, Base.SubIFDs)[:_MOST_SUBDIRECTORIES]
    return [first, *(tiff_directory(data, offset) for offset in offsets)]


def is_raw(data: bytes, name: str) -> bool:
    if has_raw_signature(data):
        return True
    if not data.startswith(TIFF_SIGNATURES):
        return False
    first, *others = _directories(data)
    return (
        PurePath(name).suffix.lower() in RAW_SUFFIXES
        or (is_thumbnail(first) and (bool(others) or Base.DNGVersion in first))
        or any(
            _SENSOR_DATA.intersection(numbers_of(tags, Base.PhotometricInterpretation))
            for tags in (first, *others)
        )
    )


def develop(data: bytes, name: str) -> Image.Image:
    """Upright sRGB at the sensor's size, with the camera's white balance."""
    try:
        import rawpy
    except ModuleNotFoundError:
        raise needs_extra(f"{name} is a camera raw file", "rawpy", "raw") from None
    try:
        with rawpy.imread(io.BytesIO(data)) as raw:
            check_size(raw.sizes.raw_width, raw.sizes.raw_height, name)
            if raw.sizes.width * raw.sizes.height < _LEAST_SHARE_OF_SENSOR * _stated_pixels(data):
                raise _unreadable(name)
            pixels = raw.postprocess(use_camera_wb=True)
    except (rawpy.LibRawError, OSError, MemoryError) as fault:
        raise _unreadable(name) from fault
    # A monochrome sensor gives one channel.
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).convert("RGB")


def _stated_pixels(data: bytes) -> int:
    def side(tags: Directory, tag: Base) -> int:
        return max(numbers_of(tags, tag), default=0)

    return max(
        side(tags, Base.ImageWidth) * side(tags, Base.ImageLength) for tags in _directories(data)
    )


def _unreadable(name: str) -> BadImage:
    return BadImage(
        f"{name} is a camera raw file that cannot be developed: it is cut off or damaged, or "
        "LibRaw does not know its camera or compression. Export it as JPEG or TIFF."
    )
