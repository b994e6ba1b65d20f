"""Which image formats are read, and opening them with Pillow within the limits."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import pi_heif
from PIL import Image, TiffImagePlugin, UnidentifiedImageError

from rover_agent.errors import BadImage
from rover_agent.limits import MAX_PIXELS

# Raster formats only: Pillow hands EPS files to Ghostscript, which runs their code.
_FORMATS = (
    *("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "HEIF"),
    *("JPEG2000", "PPM", "ICO", "QOI"),
)
RAW_SUFFIXES = frozenset(
    {
        *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".srf", ".orf"),
        *(".rw2", ".rwl", ".raf", ".pef", ".srw", ".3fr", ".fff", ".iiq", ".erf", ".mef"),
        *(".mos", ".mrw", ".kdc", ".dcr", ".x3f"),
    }
)
SUFFIXES = frozenset(
    {
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".gif"),
        *(".tif", ".tiff", ".bmp", ".avif", ".avifs", ".heic", ".heif", ".hif"),
        *(".jp2", ".j2k", ".pbm", ".pgm", ".ppm", ".pnm", ".ico", ".qoi"),
        *RAW_SUFFIXES,
    }
)
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# Olympus and Panasonic raw files are TIFFs under other signatures.
TIFF_LIKE_SIGNATURES = (b"IIRO", b"IIRS", b"MMOR", b"IIU\0")
_RAW_SIGNATURE = re.compile(
    rb"""II\*\0.{4}CR\x02 | .{4}ftypcrx | II.{4}HEAPCCDR  # Canon
    | (IIRO|IIRS)\x08\0 | MMOR\0\0  # Olympus
    | IIU\0 | FUJIFILMCCD-RAW | \0MRM | FOVb  # Panasonic, Fujifilm, Minolta, Sigma""",
    re.VERBOSE | re.DOTALL,
)
# What Pillow and the other parsers raise on bytes that they cannot make sense of.
PARSER_FAULTS = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError, LookupError),
    *(TypeError, AttributeError, ArithmeticError, struct.error),
)


@cache
def _prepare_pillow() -> None:
    Image.init()
    if "HEIF" not in Image.OPEN:
        pi_heif.register_heif_opener()
    # Pillow knows 16-bit grey in which zero is white only in the other byte order.
    TiffImagePlugin.OPEN_INFO.setdefault((b"MM", 0, (1,), 1, (16,), ()), ("I;16B", "I;16B"))
    # Pillow's default refuses a 200-megapixel phone photo. MAX_PIXELS is checked in its place.
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Turn a decoder's faults into a BadImage about `name`."""
    try:
        yield
    except UnidentifiedImageError:
        raise BadImage(
            f"{name} is not a readable image: its format is unknown, or its header is damaged. "
            "Save it as JPEG, PNG, WebP, HEIC, AVIF, TIFF, GIF or BMP. A video must be a file."
        ) from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning, MemoryError):
        raise _too_large(name) from None
    except PARSER_FAULTS as fault:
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


def needs_extra(cause: str, package: str, extra: str) -> BadImage:
    """Only this file needs the package, so the rest of a batch goes on."""
    return BadImage(
        f"{cause}, which needs the package {package}. Export it as JPEG or PNG, or in "
        f'rover-agent\'s checkout run: pip install ".[{extra}]"'
    )


def has_raw_signature(head: bytes) -> bool:
    """Many other camera raw files begin as any TIFF does."""
    return _RAW_SIGNATURE.match(head) is not None


def looks_like_image(head: bytes) -> bool:
    """Whether a file's first bytes are the signature of a supported format."""
    if has_raw_signature(head):
        return True
    _prepare_pillow()
    # These signatures are two or four bytes long, and ordinary text or data can start with them.
    weak = ("BMP", "PPM", "ICO")
    checks = (Image.OPEN[name][1] for name in _FORMATS if name in Image.OPEN and name not in weak)
    return len(head) >= 16 and any(check is not None and check(head) is True for check in checks)


def open_image(data: bytes, name: str) -> Image.Image:
    """Read the header of an encoded image. Its pixels are decoded on demand."""
    _prepare_pillow()
    with decoding(name):
        image = Image.open(io.BytesIO(data), formats=[f for f in _FORMATS if f in Image.OPEN])
    check_size(*image.size, name)
    return image
