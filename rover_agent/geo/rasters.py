"""Pictures, multi-band GeoTIFFs and elevation models, made ready for measuring."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import ndimage

from rover_agent.errors import BadImage, missing_extra
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask
from rover_agent.media.decode import decode_with_values
from rover_agent.media.rasters import Raster
from rover_agent.media.sources import Source
from rover_agent.media.stacks import is_raster


def read_raster(source: Source, bands: Mapping[str, int], like: Raster | None = None) -> Raster:
    """Decode `source`, with the band numbers in `bands`, and fill the voids in its values.

    `like` lends its stretch, so that equal values look equal in both.
    """
    data = source.read()
    if is_raster(data, has_bands=bool(bands)):
        # Some can be shown without it, but their areas and lengths need the projection.
        with missing_extra("geo"):
            import rasterio  # noqa: F401
    raster = decode_with_values(data, source.name, bands, like)
    if raster.values is None or raster.valid is None or raster.valid.all():
        return raster
    if not raster.valid.any():
        raise BadImage(f"{source.name} holds only nodata. Check its nodata value.")
    return replace(raster, values=_filled(raster.values, raster.valid))


def _filled(values: Floats, valid: Mask) -> Floats:
    """Voids take the nearest known value, so that they make no cliffs."""
    nearest = ndimage.distance_transform_edt(~valid, return_distances=False, return_indices=True)
    return np.asarray(values[tuple(nearest)])


def hillshade(heights: Floats, exaggeration: float | None = None) -> Floats:
    """Return the relief of `heights` as lit from the north-west, from 0 to 1."""
    down, across = np.gradient(heights)
    mean_slope = max(float(np.hypot(down, across).mean()), 1e-9)
    scale = exaggeration or 0.5 / mean_slope
    # The cosine between the ground's normal and a sun that stands 45 degrees high.
    towards_sun = 0.707 + 0.5 * scale * (across + down)
    normal_length = np.sqrt(1 + scale**2 * (across**2 + down**2))
    return np.asarray((towards_sun / normal_length).clip(0, 1), np.float32)
