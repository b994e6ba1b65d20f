"""A TIFF's bands as they are stored: through GDAL, or through Pillow for the plainest kinds."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, TypeAlias

import numpy as np
from defusedxml import ElementTree
from numpy.typing import NDArray
from PIL.ExifTags import Base

from rover_agent.errors import BadImage
from rover_agent.limits import MAX_BYTES
from rover_agent.media.bands import COLOURS, Band
from rover_agent.media.deep_colour import deep_colour
from rover_agent.media.formats import (
    TIFF_SIGNATURES,
    check_size,
    decoding,
    needs_extra,
    open_image,
)
from rover_agent.media.metadata import text_of
from rover_agent.media.repairs import load_pixels
from rover_agent.media.tags import Directory, numbers_of, tiff_directory

Shape: TypeAlias = tuple[int, int]

_GDAL_METADATA = 42112
_GDAL_NODATA = 42113
# Pixel scale, tie points, transformation and keys, and GDAL's own two.
_GEO_TAGS = (33550, 33922, 34264, 34735, _GDAL_METADATA, _GDAL_NODATA)
_METRES_PER_DEGREE = 111_320
_EARTH_RADIUS_METRES = 6_378_137

# Values of PhotometricInterpretation, SampleFormat, ExtraSamples and Compression.
_GREY = 1
_RGB = 2
_PALETTE = 3
_YCBCR = 6
_UNSIGNED = 1
_SIGNED = 2
_FLOAT = 3
_UNSPECIFIED = 0
_PREMULTIPLIED = 1
_UNCOMPRESSED = 1
# Pillow holds these samples in a type of the other sign.
_OTHER_SIGN = {(8, _SIGNED): "int8", (32, _UNSIGNED): "uint32"}


@dataclass(frozen=True, eq=False)
class Stack:
    size: tuple[int, int]
    bands: Sequence[Band]
    is_deep: bool
    # Bands by their numbers, sampled to a shape: (bands, height, width).
    read: Callable[[Sequence[int], Shape], NDArray[Any]]
    nodata: float | None = None
    # A mask of valid pixels that is stored apart from the bands.
    read_mask: Callable[[Shape], NDArray[np.bool_]] | None = None
    # (colours, 3)
    palette: NDArray[np.uint8] | None = None
    # Metres across and down one pixel.
    pixel: tuple[float, float] | None = None


@dataclass(frozen=True)
class _Layout:
    count: int
    bits: int
    kind: int
    photometric: int
    extras: tuple[int, ...]
    is_compressed: bool

    @classmethod
    def of(cls, tags: Directory) -> "_Layout":
        def first(tag: Base, default: int) -> int:
            return next(iter(numbers_of(tags, tag)), default)

        return cls(
            count=first(Base.SamplesPerPixel, 1),
            bits=first(Base.BitsPerSample, 1),
            kind=first(Base.SampleFormat, _UNSIGNED),
            photometric=first(Base.PhotometricInterpretation, _GREY),
            extras=numbers_of(tags, Base.ExtraSamples),
            is_compressed=first(Base.Compression, _UNCOMPRESSED) != _UNCOMPRESSED,
        )


def is_raster(data: bytes, has_bands: bool = False) -> bool:
    """Whether a file is a TIFF of measurements, not a photo. `has_bands`: a caller says it is."""
    if not data.startswith(TIFF_SIGNATURES):
        return False
    tags = tiff_directory(data)
    if data.startswith(b"MM\0+") or any(tag in tags for tag in _GEO_TAGS):
        return True  # Pillow cannot parse the first kind, a big-endian BigTIFF
    layout = _Layout.of(tags)
    if has_bands and (layout.bits > 8 or _UNSPECIFIED in layout.extras):
        return True
    if layout.count == 1:
        return layout.bits > 32 or (layout.kind == _FLOAT and layout.bits < 32)
    if layout.photometric == _GREY:
        return layout.count > 2 or layout.bits > 8 or _UNSPECIFIED in layout.extras
    is_too_many = layout.count > 6 or (layout.count > 4 and layout.bits > 8)
    return layout.kind != _UNSIGNED or layout.bits > 16 or is_too_many


def is_left_to_pillow(data: bytes) -> bool:
    """Whether GDAL is missing, and Pillow shows this raster rightly if it opens it at all."""
    if find_spec("rasterio") is not None:
        return False
    layout = _Layout.of(tiff_directory(data))
    if layout.count == 1:
        return not _is_swapped_in_pillow(layout, data.startswith(b"II"))
    # Of many grey bands, it would show the first alone.
    return layout.photometric != _GREY or layout.count == 2


@contextmanager
def open_stack(data: bytes, name: str) -> Iterator[Stack]:
    if find_spec("rasterio") is None:
        with decoding(name):
            yield _by_pillow(data, name)
        return
    import rasterio

    try:
        # The driver is named, never probed: a virtual raster would open other files and hosts.
        with (
            decoding(name),
            warnings.catch_warnings(
                action="ignore", category=rasterio.errors.NotGeoreferencedWarning
            ),
            rasterio.MemoryFile(data) as held,
            held.open(driver="GTiff") as file,
        ):
            yield _by_gdal(file, name)
    except (rasterio.errors.RasterioError, rasterio._err.CPLE_BaseError) as fault:
        raise BadImage(f"{name} is cut off or damaged ({fault}). Export it again.") from fault


def _by_gdal(file: Any, name: str) -> Stack:
    check_size(file.width, file.height, name)
    # GDAL holds one whole block of every band, however little is asked for.
    if math.prod(file.block_shapes[0]) * file.count > MAX_BYTES:
        raise BadImage(f"{name} is stored in blocks too large to read. Export it with tiles.")
    described = zip(file.descriptions, file.colorinterp, file.scales, file.offsets, strict=True)
    bands = [
        Band(description or "", colour.name, scale, offset)
        for description, colour, scale, offset in described
    ]

    def read(numbers: Sequence[int], shape: Shape) -> NDArray[Any]:
        samples = np.asarray(file.read(list(numbers), out_shape=(len(numbers), *shape)))
        return np.abs(samples) if samples.dtype.kind == "c" else samples  # radar's amplitude

    def read_mask(shape: Shape) -> NDArray[np.bool_]:
        return np.asarray(file.read_masks(1, out_shape=shape) > 0)

    has_mask = [flag.name for flag in file.mask_flag_enums[0]] == ["per_dataset"]
    palette = None
    if bands[0].colour == "palette":
        with suppress(ValueError):  # some files claim a palette, and hold none
            palette = np.array([colour[:3] for colour in file.colormap(1).values()], np.uint8)
    return Stack(
        size=(file.width, file.height),
        bands=bands,
        is_deep=file.dtypes[0] != "uint8",
        read=read,
        nodata=file.nodata,
        read_mask=read_mask if has_mask else None,
        palette=palette,
        pixel=_pixel_metres(file),
    )


def _pixel_metres(file: Any) -> tuple[float, float] | None:
    if not file.crs:
        return None
    across, down = file.res
    latitude = (file.bounds.top + file.bounds.bottom) / 2
    if file.crs.is_geographic:
        across *= math.cos(math.radians(latitude))
        return across * _METRES_PER_DEGREE, down * _METRES_PER_DEGREE
    if not file.crs.is_projected:
        return None
    metres = file.crs.linear_units_factor[1]
    if file.crs.to_epsg() == 3857:  # Web Mercator's metres are true only at the equator
        metres /= math.cosh(latitude / _EARTH_RADIUS_METRES)
    return across * metres, down * metres


def _by_pillow(data: bytes, name: str) -> Stack:
    tags = tiff_directory(data)
    layout = _Layout.of(tags)
    refusal = needs_extra(f"{name} is a raster with many or deep bands", "rasterio", "geo")
    is_turned = numbers_of(tags, Base.Orientation) not in ((), (1,))
    if not tags or is_turned or not _is_exact_in_pillow(layout, data.startswith(b"II")):
        raise refusal
    image = open_image(data, name)
    load_pixels(image, name)
    samples = np.asarray(image)
    if layout.count > 1 and layout.bits > 8:
        if (whole := deep_colour(image, data, name)) is None:
            raise refusal
        samples = whole
    elif (layout.bits, layout.kind) in _OTHER_SIGN:
        samples = samples.view(_OTHER_SIGN[layout.bits, layout.kind])
    layers = np.atleast_3d(samples)

    def read(numbers: Sequence[int], shape: Shape) -> NDArray[Any]:
        if max(numbers) > layers.shape[2]:  # Pillow drops bands that have no stated meaning
            raise refusal
        rows, columns = (
            ((np.arange(wanted) + 0.5) * stored / wanted).astype(int)
            for wanted, stored in zip(shape, layers.shape, strict=False)
        )
        return np.stack([layers[..., number - 1][np.ix_(rows, columns)] for number in numbers])

    palette = None
    if layout.photometric == _PALETTE:
        palette = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
    return Stack(
        size=image.size,
        bands=_described_by_tags(tags, layout),
        is_deep=layout.bits > 8 or layout.kind == _SIGNED,
        read=read,
        nodata=float(text_of(tags[_GDAL_NODATA])) if _GDAL_NODATA in tags else None,
        palette=palette,
    )


def _is_exact_in_pillow(layout: _Layout, is_little_endian: bool) -> bool:
    """Pillow opens other kinds too, but drops bits or bands, or swaps bytes."""
    samples = (layout.bits, layout.kind)
    if layout.photometric in (_RGB, _YCBCR):
        is_plain = layout.count <= 4 and _PREMULTIPLIED not in layout.extras
        return is_plain and samples in ((8, _UNSIGNED), (16, _UNSIGNED))
    if layout.photometric not in (_GREY, _PALETTE):
        return False
    if layout.count > 1:
        return samples == (8, _UNSIGNED) and layout.count == 2 and layout.extras > (_PREMULTIPLIED,)
    if layout.photometric == _PALETTE:
        return layout.bits <= 8
    if samples in ((16, _SIGNED), (32, _SIGNED), (32, _FLOAT)):
        return not _is_swapped_in_pillow(layout, is_little_endian)
    if samples == (32, _UNSIGNED):
        return is_little_endian
    return samples in ((1, _UNSIGNED), (8, _UNSIGNED), (8, _SIGNED), (16, _UNSIGNED))


def _is_swapped_in_pillow(layout: _Layout, is_little_endian: bool) -> bool:
    """libtiff has put the bytes in order, and Pillow swaps them again."""
    is_wide = layout.bits > 8 and layout.kind != _UNSIGNED
    return is_wide and layout.is_compressed and not is_little_endian


def _described_by_tags(tags: Directory, layout: _Layout) -> list[Band]:
    colours = list(COLOURS) if layout.photometric in (_RGB, _YCBCR) else ["gray"]
    colours += ["undefined" if extra == _UNSPECIFIED else "alpha" for extra in layout.extras]
    colours += ["undefined"] * (layout.count - len(colours))
    bands = [Band(colour=colour) for colour in colours[: layout.count]]
    for item in ElementTree.fromstring(text_of(tags.get(_GDAL_METADATA)) or "<none/>"):
        at = int(item.get("sample", 0))
        text = item.text or ""
        match item.get("role"):
            case "description":
                bands[at] = replace(bands[at], name=text)
            case "colorinterp":
                bands[at] = replace(bands[at], colour=text.lower())
            case "scale":
                bands[at] = replace(bands[at], scale=float(text))
            case "offset":
                bands[at] = replace(bands[at], offset=float(text))
    return bands
