"""An image file's EXIF, XMP and text, as far as each can be parsed."""

import io
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from PIL import Image, TiffImagePlugin
from PIL.ExifTags import IFD, Base

from rover_agent.errors import BadImage
from rover_agent.media.formats import (
    PARSER_FAULTS,
    TIFF_LIKE_SIGNATURES,
    TIFF_SIGNATURES,
    open_image,
)

# Pillow warns of corrupt tags, and a caller's filters may turn that into an exception.
TAG_FAULTS = (*PARSER_FAULTS, MemoryError, Warning)
_HEADER_BYTES = 1 << 18
# How an EXIF block begins in a JPEG, an AVIF or a PNG.
_EXIF_START = re.compile(rb"(?:Exif\0\0|\0\0\0\0|eXIf)(?=II\*\0|MM\0\*)")

Directory = Mapping[int, Any]


@dataclass(frozen=True)
class Tags:
    # The first directory together with the Exif one, since writers mix the two up.
    exif: Directory = field(default_factory=dict)
    gps: Directory = field(default_factory=dict)
    xmp: bytes = b""
    # A PNG's text chunks, by lower-case keyword.
    text: Mapping[str, str] = field(default_factory=dict)


def read_tags(data: bytes) -> Tags:
    """Never raises: what cannot be parsed is left out."""
    if data.startswith(TIFF_SIGNATURES):
        return _from_tiff(data)
    if data.startswith(TIFF_LIKE_SIGNATURES):
        signature = b"II*\0" if data.startswith(b"II") else b"MM\0*"
        return _from_tiff(signature + data[4:])
    if data[4:12] == b"ftypcrx ":
        return _from_cr3(data[:_HEADER_BYTES])
    try:
        return _from_image(open_image(data, "The image"))
    except (BadImage, Warning):
        # Fujifilm's raw files hold a JPEG's tags, and one odd tag can stop Pillow opening a photo.
        match = _EXIF_START.search(data, endpos=_HEADER_BYTES)
        return _from_tiff(data[match.end() :]) if match else Tags()


def tiff_directory(data: bytes, offset: int | None = None) -> dict[int, Any]:
    """The tags of the TIFF directory at `offset`, or of the first, whatever its pixels are."""
    with suppress(*TAG_FAULTS):
        is_big = data[2:4] in (b"+\0", b"\0+")
        directory = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if is_big else 8])
        file = io.BytesIO(data)
        file.seek(directory.next if offset is None else offset)
        with suppress(*TAG_FAULTS):  # the tags before the damage are still good
            directory.load(file)
        return _parsed(directory)
    return {}


def numbers_of(tags: Directory, tag: int) -> tuple[int, ...]:
    """A tag's whole numbers, whether it has none, one or several."""
    value = tags.get(tag, ())
    values = value if isinstance(value, tuple | bytes) else (value,)
    return tuple(number for number in values if isinstance(number, int))


def is_thumbnail(tags: Directory) -> bool:
    return any(flags & 1 for flags in numbers_of(tags, Base.NewSubfileType))


def _parsed(directory: Directory) -> dict[int, Any]:
    """Pillow parses a tag when it is asked for, so that each can fail alone."""
    tags = {}
    for tag in list(directory):
        with suppress(*TAG_FAULTS):
            tags[tag] = directory[tag]
    return tags


def _from_tiff(data: bytes) -> Tags:
    first = tiff_directory(data)

    def linked(pointer: IFD) -> Directory:
        return tiff_directory(data, first[pointer]) if pointer in first else {}

    return Tags(
        {**first, **linked(IFD.Exif)}, linked(IFD.GPSInfo), _as_bytes(first.get(Base.XMLPacket))
    )


def _from_cr3(head: bytes) -> Tags:
    """Canon keeps each directory as a small TIFF in a box of its own."""

    def boxed(name: bytes) -> dict[int, Any]:
        return tiff_directory(head.partition(name)[2])

    return Tags(boxed(b"CMT1") | boxed(b"CMT2"), boxed(b"CMT4"))


def _from_image(image: Image.Image) -> Tags:
    if image.format == "PNG" and "exif" not in image.info:
        with suppress(*TAG_FAULTS):
            image.load()  # chunks may follow the pixels
    text = {str(key).lower(): value for key, value in image.info.items() if isinstance(value, str)}
    block = _as_bytes(image.info.get("exif"))
    with suppress(ValueError):  # ImageMagick's form: three lines of header, then hexadecimal
        lines = text.get("raw profile type exif", "").split("\n")
        block = block or bytes.fromhex("".join(lines[3:]))
    tags = _from_tiff(block.removeprefix(b"Exif\0\0").removeprefix(b"Exif\0\0"))
    xmp = _as_bytes(image.info.get("xmp") or text.get("xml:com.adobe.xmp"))
    return Tags(tags.exif, tags.gps, xmp or tags.xmp, text)


def _as_bytes(value: object) -> bytes:
    if isinstance(value, tuple) and len(value) == 1:
        return _as_bytes(value[0])
    if isinstance(value, str):
        return value.encode(errors="replace")
    return value if isinstance(value, bytes) else b""
