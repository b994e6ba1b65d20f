"""Loading a photo whose pixels are whole, though what surrounds them is not."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeGuard

from PIL import Image, TiffImagePlugin
from PIL.ExifTags import IFD, Base

from rover_agent.errors import BadImage
from rover_agent.media.formats import check_size, decoding, open_image
from rover_agent.media.tags import TAG_FAULTS, is_thumbnail, numbers_of, read_tags

JPEG_START = b"\xff\xd8"
_JPEG_END = b"\xff\xd9"
_PNG_START = b"\x89PNG\r\n\x1a\n"
# Not a stuffed zero, a restart marker or a fill byte, which lie among a scan's data.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_START_OF_SCAN = 0xDA
_FRAME_HEADERS = (0xC0, 0xC1, 0xC2)
# The application segments and comments, but for Adobe's, which says how colour is coded.
_JPEG_METADATA = {*range(0xE0, 0xF0), 0xFE} - {0xEE}
_COEFFICIENTS = 64
# As many bytes as the decoder reads ahead, in two fillings that decode differently.
_FILLINGS = (b"\0" * 8, b"\xaa\x55" * 4)
_PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
_MOST_SEGMENTS = 200_000
_SEPARATE_PLANES = 2


class _Segment(NamedTuple):
    marker: int
    start: int
    end: int


def load_photo(data: bytes, name: str) -> Image.Image:
    """The first or primary frame, decoded, in its own mode and not yet upright."""
    try:
        return _loaded(data, name)
    except BadImage:
        with suppress(BadImage):
            if (image := _repaired(data, name)) is not None:
                return image
        raise


def load_drafted(
    data: bytes, name: str, needed_side: Callable[[tuple[int, int]], int]
) -> tuple[Image.Image, tuple[int, int]]:
    """`load_photo` without repairs, and the stored size. A JPEG is decoded at up to an eighth."""
    image = open_photo(data, name)
    size = image.size
    side = needed_side(size)
    with decoding(name):
        image.draft(None, (side, side))
    load_pixels(image, name)
    return image, size


def open_photo(data: bytes, name: str) -> Image.Image:
    """The first or primary frame, not yet decoded."""
    image = open_image(data, name)
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        with decoding(name):
            if is_thumbnail(image.tag_v2) and image.is_animated:
                image.seek(1)
        # Pillow parses these while it loads a TIFF, and gives up the pixels if one is odd.
        image.info.pop("xmp", None)
        with suppress(*TAG_FAULTS):
            exif = image.getexif()
            for pointer in (IFD.Exif, IFD.GPSInfo, IFD.Interop):
                if pointer in exif:
                    del exif[pointer]
    return image


def _loaded(data: bytes, name: str) -> Image.Image:
    image = open_photo(data, name)
    load_pixels(image, name)
    return image


def load_pixels(image: Image.Image, name: str) -> None:
    check_size(*image.size, name)
    with decoding(name):
        _restate_transparent_colour(image)
        restate_deep_planes(image, name)
        image.load()


def has_deep_planes(image: Image.Image) -> TypeGuard[TiffImagePlugin.TiffImageFile]:
    """Whether this is a TIFF that stores its 16-bit bands one after the other."""
    return (
        isinstance(image, TiffImagePlugin.TiffImageFile)
        and image.tag_v2.get(Base.PlanarConfiguration) == _SEPARATE_PLANES
        and 16 in numbers_of(image.tag_v2, Base.BitsPerSample)
        and len(image.getbands()) > 1
    )


def restate_deep_planes(image: Image.Image, name: str) -> None:
    """Pillow takes uncompressed planes for bytes, unless each tile is told its depth."""
    if not has_deep_planes(image) or image.use_load_libtiff:
        return
    byte_order = "L" if image.tag_v2.prefix == b"II" else "B"
    tiles = []
    for tile in image.tile:
        assert isinstance(tile.args, tuple)
        packing, *rest = tile.args
        band = packing[0]
        if band not in "RGBA":
            raise BadImage(
                f"{name} has uncompressed 16-bit planes that are not plain RGB or RGBA. "
                "Save it as RGB, or with interleaved bands."
            )
        tiles.append(tile._replace(args=(f"{band};16{byte_order}", *rest)))
    image.tile = tiles


def _restate_transparent_colour(image: Image.Image) -> None:
    """Pillow narrows a PNG's samples to 8 bits, but leaves its transparent colour as stored."""
    key = image.info.get("transparency")
    tiles = getattr(image, "tile", None)
    if key is None or not tiles:
        return
    stored_as = tiles[0].args
    if stored_as == "RGB;16B" and max(key) > 255:
        image.info["transparency"] = tuple(value >> 8 for value in key)
    elif stored_as in ("L;2", "L;4") and key <= (top := 2 ** int(stored_as[-1]) - 1):
        image.info["transparency"] = key * 255 // top


def _repaired(data: bytes, name: str) -> Image.Image | None:
    if data[4:8] == b"ftyp":
        # Under another type the EXIF item is passed over. The container holds the orientation.
        return _loaded(data.replace(b"Exif", b"skip", 1), name)
    image = None
    if data.startswith(_PNG_START):
        image = _loaded(_png_without_metadata(data), name)
    elif data.startswith(JPEG_START):
        image = _repaired_jpeg(data, name)
    if image is not None:
        image.getexif()[Base.Orientation] = read_tags(data).exif.get(Base.Orientation, 1)
    return image


def _repaired_jpeg(data: bytes, name: str) -> Image.Image | None:
    try:
        open_image(data, name)
    except BadImage:
        data = _jpeg_without_metadata(data)
        with suppress(BadImage):
            return _loaded(data, name)
    return _without_end_marker(data.removesuffix(b"\xff"), name)


def _without_end_marker(data: bytes, name: str) -> Image.Image | None:
    """Every pixel is there if no scan is missing, and what follows the last makes no difference."""
    scans, is_complete = _scans(data)
    if not is_complete:
        return None
    # Given the marker, a decoder paints what is missing grey. Only several scans need it.
    ending = _JPEG_END if scans > 1 else b""
    first, second = (_loaded(data + filling + ending, name) for filling in _FILLINGS)
    return first if first.tobytes() == second.tobytes() else None


def _segments(data: bytes) -> Iterator[_Segment]:
    position = len(JPEG_START)
    for _ in range(_MOST_SEGMENTS):
        match = _MARKER.search(data, position)
        if match is None or match[0] == _JPEG_END:
            return
        position = match.end() + int.from_bytes(data[match.end() : match.end() + 2])
        yield _Segment(match[0][1], match.start(), position)


def _scans(data: bytes) -> tuple[int, bool]:
    """How many scans begin, and whether they give every coefficient its last bit."""
    count = 0
    awaited: set[tuple[int, int]] = set()
    for marker, start, end in _segments(data):
        body = data[start + 4 : end]
        if marker in _FRAME_HEADERS:
            awaited = {(part, at) for part in body[6::3] for at in range(_COEFFICIENTS)}
        elif marker == _START_OF_SCAN and len(body) >= 6:
            count += 1
            first, last, bits = body[-3:]
            if bits & 0x0F == 0:
                parts = body[1:-3:2][:4]
                awaited -= {(part, at) for part in parts for at in range(first, last + 1)}
    return count, count > 0 and not awaited


def _jpeg_without_metadata(data: bytes) -> bytes:
    kept = [JPEG_START]
    for marker, start, end in _segments(data):
        if marker == _START_OF_SCAN:
            return b"".join([*kept, data[start:]])
        if marker not in _JPEG_METADATA:
            kept.append(data[start:end])
    return data


def _png_without_metadata(data: bytes) -> bytes:
    kept = [_PNG_START]
    position = len(_PNG_START)
    for _ in range(_MOST_SEGMENTS):
        if position >= len(data):
            break
        # A length, a type, the content and a checksum.
        end = position + 12 + int.from_bytes(data[position : position + 4])
        if data[position + 4 : position + 8] in _PNG_PIXEL_CHUNKS:
            kept.append(data[position:end])
        position = end
    return b"".join(kept)
