"""Pictures that a caller holds in memory, as the files that they would be."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2, TiffImageFile

from rover_agent.media.access import Access
from rover_agent.media.decode import DEEP_MODES, channels_last, encode, from_array, upright
from rover_agent.media.formats import decoding
from rover_agent.media.repairs import load_pixels
from rover_agent.media.sources import Source, is_pixels, one_source

_NAME = "The image"
# Pixel scale, tie points, transformation, the projection's three, and GDAL's metadata and nodata.
_GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113)


def is_held(value: object) -> bool:
    """Return whether `value` is a picture itself, rather than a file's name or a box."""
    if isinstance(value, Image.Image | bytes | bytearray | memoryview):
        return True
    return is_pixels(value) and np.ndim(np.asarray(value)) > 1


def measurable_source(picture: object, access: Access) -> Source:
    """Return the source of a picture in any form.

    Unlike `one_source`, it keeps what is measured: deep values, their voids and the projection.
    """
    if isinstance(picture, Image.Image):
        return _from_image(picture, access)
    if is_pixels(picture):
        return _from_array(np.asanyarray(picture), access)
    return one_source(picture, access)


def _from_array(array: NDArray[Any], access: Access) -> Source:
    samples = channels_last(array)
    if samples.ndim == 3 or samples.dtype in (np.uint8, np.bool_):
        return Source.of_image(from_array(np.asarray(samples)))
    if np.ma.is_masked(samples):
        samples = np.ma.filled(samples.astype(np.float32), np.nan)
    elif samples.dtype.kind == "f":
        samples = samples.astype(np.float32)
    elif samples.dtype != np.uint16:
        samples = samples.astype(np.int32)
    return _from_image(Image.fromarray(np.ascontiguousarray(samples)), access)


def _from_image(image: Image.Image, access: Access) -> Source:
    if isinstance(image, TiffImageFile):
        _load_unmapped(image)
    tags = _tags_to_keep(image)
    if image.mode not in DEEP_MODES and not tags:
        return one_source(image, access)
    load_pixels(image, _NAME)
    with decoding(_NAME):
        turned = upright(image)
        # The orientation is applied, and a compression that the file had may be lossy.
        turned.info = {}
        clear_value = image.info.get("transparency")
        if clear_value is not None:
            data = encode(turned, "PNG", compress_level=1, transparency=clear_value)
        else:
            data = encode(turned, "TIFF", tiffinfo=tags)
    return Source.of_bytes(data)


def _load_unmapped(image: TiffImageFile) -> None:
    """Pillow maps a TIFF whose path it knows into memory, which scrambles one that is sideways."""
    path = image.filename
    image.filename = ""
    try:
        load_pixels(image, _NAME)
    finally:
        image.filename = path


def _tags_to_keep(image: Image.Image) -> ImageFileDirectory_v2:
    kept = ImageFileDirectory_v2()
    if not isinstance(image, TiffImageFile):
        return kept
    wanted = list(_GEO_TAGS)
    if image.mode in DEEP_MODES:
        wanted.append(Base.PhotometricInterpretation)  # it may say that zero is white
    for tag in wanted:
        if tag in image.tag_v2:
            kept.tagtype[tag] = image.tag_v2.tagtype[tag]
            kept[tag] = image.tag_v2[tag]
    return kept
