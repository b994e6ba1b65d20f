"""Pictures, multi-band GeoTIFFs and elevation models as one type."""

import io
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.errors import BadImage, missing_extra
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask
from rover_agent.media.decode import check_size, decode
from rover_agent.media.sources import Source

_READ_SIDE, _METRES_PER_DEGREE = 2048, 111_320
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_GEO_TAGS = (33550, 33922, 34264, 34735, 42113)
_ROLES = ("red", "green", "blue", "nir", "swir")
_SENTINEL_2 = {"blue": 2, "green": 3, "red": 4, "nir": 8}
# With no names, a stack is taken to begin as Landsat's does.
_STACKED = {"blue": 1, "green": 2, "red": 3, "nir": 4, "swir": 5}
Stretch = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Raster:
    """`picture` may be smaller than `size`, and the arrays have its shape."""

    picture: Image.Image
    size: tuple[int, int]
    valid: Mask | None = None
    # Heights, or whatever else a single deep band holds.
    values: Floats | None = None
    bands: Mapping[str, Floats] = field(default_factory=dict)
    # Metres across and down one full-size pixel.
    pixel: tuple[float, float] | None = None
    # The values shown as black and as white.
    stretch: Stretch | None = None


def read_raster(source: Source, bands: Mapping[str, int], like: Raster | None = None) -> Raster:
    """`like` lends its stretch, so that equal values look equal in both."""
    data = source.read()
    if data[:4] in _TIFF and _needs_gdal(data):
        return _from_geotiff(data, source.name, bands, like)
    picture = decode(data, source.name)
    if data[1:4] == b"PNG" and data[24:26] == b"\x10\0":  # 16-bit grey
        deep = np.asarray(Image.open(io.BytesIO(data)), np.float32)
        return Raster(picture, picture.size, values=deep)
    return Raster(picture, picture.size)


def _needs_gdal(data: bytes) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            image: Any = Image.open(io.BytesIO(data), formats=["TIFF"])
        is_deep = max(image.tag_v2.get(258, (8,))) > 8 or image.tag_v2.get(277, 1) > 4
        return bool(is_deep or any(tag in image.tag_v2 for tag in _GEO_TAGS))
    except (OSError, ValueError, SyntaxError, TypeError, Image.DecompressionBombError):
        return True


def _from_geotiff(data: bytes, name: str, given: Mapping[str, int], like: Raster | None) -> Raster:
    with missing_extra("geo"):
        import rasterio
    try:
        # The driver is named, never probed: a virtual raster would open other files and hosts.
        with (
            warnings.catch_warnings(action="ignore"),
            rasterio.MemoryFile(data) as held,
            held.open(driver="GTiff") as file,
        ):
            return _read(file, name, given, like)
    except rasterio.errors.RasterioError as fault:
        raise BadImage(f"{name} is cut off or damaged ({fault}). Export it again.") from fault


def _read(file: Any, name: str, given: Mapping[str, int], like: Raster | None) -> Raster:
    check_size(file.width, file.height, name)
    size, roles = (file.width, file.height), dict(given) or _roles(file)
    if (highest := max(roles.values(), default=1)) > file.count:
        if like is None:
            raise BadImage(
                f"`bands` names band {highest}, but {name} has {file.count}. Correct it."
            )
        roles = _roles(file)
    shown = [roles[c] for c in _ROLES[:3]] if all(c in roles for c in _ROLES[:3]) else None
    shown = shown or ([1, 2, 3] if file.count >= 3 else [1])
    shrink = max(1, max(size) / _READ_SIDE)
    shape = max(1, round(file.height / shrink)), max(1, round(file.width / shrink))
    layers = {
        n: file.read(n, out_shape=shape).astype(np.float32) for n in {*shown, *roles.values()}
    }
    stack = np.stack([layers[number] for number in shown], axis=-1)
    valid = (file.dataset_mask(out_shape=shape) > 0) & (np.abs(stack) < 1e30).all(axis=-1)
    if not valid.any():
        raise BadImage(f"{name} holds only nodata. Check its nodata value.")
    is_bytes, stretch = file.dtypes[0] == "uint8", None
    if file.colorinterp[0].name == "palette":
        palette = np.zeros((65536, 3), np.float32)
        for index, colour in file.colormap(1).items():
            palette[index] = colour[:3]
        stack, is_bytes = palette[stack[..., 0].astype(int)], True
    if not is_bytes or stack[valid].max() <= 1:
        low, high = np.quantile(stack[valid], [0, 1] if len(shown) == 1 else [0.005, 0.995])
        stretch = (like and like.stretch) or (float(low), float(max(high, low + 1e-6)))
    black, white = stretch or (0, 255)
    levels = (np.where(valid[..., None], stack, black) - black) * (255 / (white - black))
    pixels = np.broadcast_to(levels.clip(0, 255).round(), (*shape, 3)).astype(np.uint8)
    values = _filled(stack[..., 0], valid) if stack.shape[2] == 1 else None
    bands = {role: np.where(valid, layers[number], 0) for role, number in roles.items()}
    return Raster(Image.fromarray(pixels), size, valid, values, bands, _pixel_metres(file), stretch)


def _roles(file: Any) -> dict[str, int]:
    names = [(name or "").lower().replace("b0", "b") for name in file.descriptions]
    if "b8" in names and "b11" in names and "b8a" in names:
        numbers = _SENTINEL_2 | {"swir": 11}
        return {role: names.index(f"b{n}") + 1 for role, n in numbers.items() if f"b{n}" in names}
    named = {role: names.index(role) + 1 for role in _ROLES if role in names}
    return named or (dict(_STACKED) if file.count >= 6 else {})


def _filled(values: Floats, valid: Mask) -> Floats:
    """Voids take the nearest known value, so that they make no cliffs."""
    nearest = ndimage.distance_transform_edt(~valid, return_distances=False, return_indices=True)
    return np.asarray(values[tuple(nearest)])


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
        metres /= math.cosh(latitude / 6_378_137)
    return across * metres, down * metres


def hillshade(heights: Floats, exaggeration: float | None = None) -> Floats:
    """Lit from the north-west, from 0 to 1."""
    down, across = np.gradient(heights)
    scale = exaggeration or 0.5 / max(float(np.hypot(down, across).mean()), 1e-9)
    lit = (0.707 + 0.5 * scale * (across + down)) / np.sqrt(1 + scale**2 * (across**2 + down**2))
    return np.asarray(lit.clip(0, 1), np.float32)
