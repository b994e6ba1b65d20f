"""Where in a picture logos may be, from how well each patch fits each brand."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.catalog.candidates import Candidates
from rover_agent.catalog.crops import EncodedCrop
from rover_agent.evidence import Box
from rover_agent.geometry import Floats, iou
from rover_agent.media.alignment import grey

# Edges are measured on a copy with this many pixels along each patch.
_PATCH_PIXELS = 16


@dataclass(frozen=True)
class LogoMapSettings:
    """Which brands a picture may show. Tuned with benchmarks/catalog.py."""

    # A brand's peak is its mean fit over this many of its best patches.
    peak_patches: int = 4
    # This many brands with the highest peaks are outlined.
    brands: int = 12
    # Two outlines that overlap by more than this are of one logo.
    same_logo_iou: float = 0.3


@dataclass(frozen=True)
class LogoOutlineSettings:
    """How a box is drawn around a brand's patches. Tuned with benchmarks/catalog.py."""

    # A patch counts by how far it lies above this quantile of the brand's fits.
    background_quantile: float = 0.3
    # The blur of that map, in patches.
    smoothing: float = 0.7
    # The outline is drawn on a grid this many times as fine as the patches...
    upsampling: int = 3
    # ...at this share of the map's peak.
    level: float = 0.6


@dataclass(frozen=True)
class PlainPatchSettings:
    """How patches without edges are discounted. Tuned with benchmarks/catalog.py.

    The encoder keeps notes on the whole image in plain patches, which then pass for the logo.
    """

    # Brightness is divided by its range over the picture, or by this if that is smaller.
    min_range: float = 0.1
    # The blur with which edges are measured, in pixels.
    smoothing: float = 1.0
    # A patch with an edge of this strength counts in full.
    full_edge: float = 0.05
    # No patch counts for less than this.
    min_weight: float = 0.01


LOGO_MAP = LogoMapSettings()
LOGO_OUTLINE = LogoOutlineSettings()
PLAIN_PATCH = PlainPatchSettings()


@dataclass(frozen=True)
class LogoSpot:
    """A place that may hold the logo of the brand in `row`, and that brand's peak."""

    box: Box
    row: int
    peak: float


class LogoMap:
    """How well each patch of a crop fits each brand."""

    def __init__(self, crop: EncodedCrop, candidates: Candidates) -> None:
        self._crop = crop
        patches = crop.regions.patch_vectors  # (rows, columns, width)
        rows, columns = patches.shape[:2]
        fits = np.stack([candidates.fits(patch_row) for patch_row in patches])
        self._fits = np.where(candidates.is_logo, fits, -1)  # (rows, columns, products)
        ascending = np.sort(self._fits.reshape(rows * columns, -1), axis=0)
        # (products,): the mean fit of each one's best patches.
        self.peaks: Floats = ascending[-LOGO_MAP.peak_patches :].mean(axis=0)
        self._patch_weights = _patch_weights(crop.picture, rows, columns)

    def box_of(self, row: int) -> Box:
        """Return the box, in pixels of the photo, where the brand in `row` shows most."""
        outline = LOGO_OUTLINE
        fits = self._fits[..., row]
        background = np.quantile(fits, outline.background_quantile)
        heat = ndimage.gaussian_filter((fits - background) * self._patch_weights, outline.smoothing)
        heat = ndimage.zoom(heat, outline.upsampling, order=1, grid_mode=True, mode="nearest")
        above = (heat / max(heat.max(), 1e-6) - outline.level).clip(min=0)
        blobs, count = ndimage.label(above > 0)
        if not count:
            return self._crop.in_photo([0, 0, 1, 1])
        masses = ndimage.sum(above**2, blobs, range(1, count + 1))
        down, across = ndimage.find_objects(blobs)[np.argmax(masses)]
        corners = np.array([across.start, down.start, across.stop, down.stop])
        height, width = heat.shape
        return self._crop.in_photo(corners / (width, height, width, height))

    def spots(self) -> list[LogoSpot]:
        """Return a spot for each likely brand, best first. One logo is not taken for several."""
        spots: list[LogoSpot] = []
        for row in np.argsort(-self.peaks)[: LOGO_MAP.brands]:
            box = self.box_of(row)
            taken = np.array([spot.box for spot in spots], np.float32).reshape(-1, 4)
            overlaps = iou(np.array([box], np.float32), taken)
            if not (overlaps > LOGO_MAP.same_logo_iou).any():
                spots.append(LogoSpot(box, int(row), float(self.peaks[row])))
        return spots


def _patch_weights(picture: Image.Image, rows: int, columns: int) -> Floats:
    """(rows, columns): 1 for a patch with something drawn on it, and nearly 0 for a plain one."""
    size = (columns * _PATCH_PIXELS, rows * _PATCH_PIXELS)
    brightness = grey(picture.resize(size, Image.Resampling.BILINEAR))
    spread = max(float(np.ptp(brightness)), PLAIN_PATCH.min_range)
    edges = ndimage.gaussian_gradient_magnitude(brightness / spread, PLAIN_PATCH.smoothing)
    strongest = edges.reshape(rows, _PATCH_PIXELS, columns, _PATCH_PIXELS).max(axis=(1, 3))
    return np.asarray((strongest / PLAIN_PATCH.full_edge).clip(PLAIN_PATCH.min_weight, 1))
