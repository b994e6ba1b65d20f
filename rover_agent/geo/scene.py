"""An input, an edit and a reference on one grid, which is what checks measure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from rover_agent.evidence import Box, Evidence, scaled_box
from rover_agent.geo.changes import Change, find_change, in_tones_of
from rover_agent.geo.rasters import hillshade
from rover_agent.geo.results import Located, packed
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask, align, correlation, detail, grey, levels
from rover_agent.media.rasters import Raster

_SMALLEST_SIDE, _LARGEST_SIDE = 384, 768
# Anything more is a different view, which consistency must see as it is.
_SLIGHT_MOVE, _ALIGNED_LIKENESS = 0.08, 0.3
_MOST_BOXES = 12


class Undecidable(Exception):
    """A check cannot tell, for the reason given."""


@dataclass(frozen=True, eq=False)
class View:
    """One picture on the scene's grid: (height, width, 3) from 0 to 1."""

    pixels: Floats
    bands: Mapping[str, Floats] = field(default_factory=dict)

    @property
    def image(self) -> Image.Image:
        return Image.fromarray((self.pixels * 255).round().astype(np.uint8))


def resized(values: NDArray[Any], shape: tuple[int, ...]) -> Floats:
    image = Image.fromarray(values.astype(np.float32))
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


class Scene:
    def __init__(
        self,
        source: Raster | None,
        edit: Raster,
        reference: Raster | None = None,
        heights: Raster | None = None,
    ) -> None:
        self.source, self.edit, self._reference = source, edit, reference
        base = source or edit
        self.size = base.size
        zoom = float(np.clip(max(self.size), _SMALLEST_SIDE, _LARGEST_SIDE)) / max(self.size)
        self.shape = max(8, round(self.size[1] * zoom)), max(8, round(self.size[0] * zoom))
        self._heights = heights or source
        self.pixel = base.pixel or (
            heights.pixel if heights and heights.size == self.size else None
        )
        self.valid = self._valid_of(base)
        self.region: Mask | None = None
        # Overall colour can be undone only if the same things stay in the same places.
        self.keeps_layout = True
        # Set by the verifier: a mask file by its name, and the memory's grounding in the edit.
        self.mask_file: Callable[[str], Mask] = _unavailable
        self.ground: Callable[[str], list[Evidence]] = _unavailable
        self._before = None if source is None else self._rendered_like_the_edit(source)
        self.as_drawn, covered = self._aligned(edit)
        self.valid = self.valid & covered

    def _valid_of(self, raster: Raster) -> Mask:
        if raster.valid is None:
            return np.ones(self.shape, bool)
        return resized(raster.valid, self.shape) > 0.99

    def _fitted(self, picture: Image.Image) -> Image.Image:
        return picture.resize(self.shape[::-1], Image.Resampling.LANCZOS)

    def _rendered_like_the_edit(self, source: Raster) -> View:
        bands = {role: resized(band, self.shape) for role, band in source.bands.items()}
        plain = View(levels(self._fitted(source.picture)), bands)
        if source.values is None or self.edit.values is not None:
            return plain
        # An elevation model has no look of its own: it may come back as greys, tints or relief.
        drawn = levels(self._fitted(self.edit.picture))
        heights, relief = (
            resized(v, self.shape) for v in (source.values, hillshade(source.values))
        )
        options = [plain.pixels, *(_coloured_by(v, drawn, self.valid) for v in (heights, relief))]
        errors = [float(np.median(np.abs(one - drawn).max(axis=2)[self.valid])) for one in options]
        best = int(np.argmin(np.array(errors) - [0.01, 0, 0]))
        if correlation(detail(relief), detail(drawn.mean(axis=2))) > 0.5:
            best = 2
        return View(options[best], bands)

    def _aligned(self, raster: Raster) -> tuple[View, Mask]:
        picture, valid = self._fitted(raster.picture), self._valid_of(raster)
        view = View(levels(picture), {r: resized(b, self.shape) for r, b in raster.bands.items()})
        if self._before is None:
            return view, valid
        found = align(self._before.image, picture, any_pose=False)
        if found.likeness < _ALIGNED_LIKENESS or found.reach(picture.size) > _SLIGHT_MOVE:
            return view, valid
        pixels, covered = found.apply(view.pixels, order=3)
        bands = {role: found.apply(band)[0] for role, band in view.bands.items()}
        return View(pixels.clip(0, 1), bands), covered & (found.apply(valid)[0] > 0.99)

    @property
    def has_input(self) -> bool:
        return self._before is not None

    @property
    def before(self) -> View:
        if self._before is None:
            raise Undecidable("The task has no input image to compare with.")
        return self._before

    def _toned(self, view: View) -> View:
        if self._before is None or not self.keeps_layout:
            return view
        is_free = self.region is None or self.region.mean() > 0.9
        kept = self.valid if is_free or self.region is None else self.valid & ~self.region
        return View(in_tones_of(self._before.pixels, view.pixels, kept), view.bands)

    @cached_property
    def after(self) -> View:
        """The edit, aligned and in the input's overall colours."""
        return self._toned(self.as_drawn)

    @cached_property
    def reference(self) -> View:
        if self._reference is None:
            raise Undecidable("The task has no reference image.")
        return self._toned(self._aligned(self._reference)[0])

    @cached_property
    def change(self) -> Change:
        return find_change(self.before.pixels, self.after.pixels, self.valid)

    @cached_property
    def elevation(self) -> Floats:
        if self._heights is None:
            raise Undecidable("The task has no elevation model.")
        values = self._heights.values
        if values is None:
            pixels = np.asarray(self._heights.picture, np.int16)
            if self._heights is self.source and np.ptp(pixels, axis=2).mean() > 2:
                raise Undecidable("The input is not an elevation model, and the task names none.")
            values = grey(self._heights.picture)
        return resized(values, self.shape)

    @property
    def known_ground(self) -> Mask:
        return self.valid if self._heights is None else self.valid & self._valid_of(self._heights)

    @property
    def cell(self) -> float:
        """Grid pixels across one cell of the elevation model, and at least 1."""
        return max(1.0, self.shape[1] / (self._heights or self.edit).size[0])

    @property
    def zoom(self) -> float:
        """Grid pixels to one pixel of the full-size input."""
        return self.shape[1] / self.size[0]

    def area(self, cells: float) -> tuple[float, str]:
        pixels = cells * self.size[0] * self.size[1] / (self.shape[0] * self.shape[1])
        return (
            (pixels * self.pixel[0] * self.pixel[1] / 1e6, "km2") if self.pixel else (pixels, "px2")
        )

    def length(self, cells: float) -> tuple[float, str]:
        pixels = cells / self.zoom
        return (pixels * float(np.mean(self.pixel)), "m") if self.pixel else (pixels, "px")

    def located(self, mask: Mask | None, boxes: Sequence[Box] = ()) -> Located:
        if mask is None:
            return Located(boxes=list(boxes))
        parts, _ = ndimage.label(ndimage.maximum_filter(mask, 7))
        sizes, found = np.bincount(parts[mask], minlength=parts.max() + 1)[1:], list(boxes)
        windows = ndimage.find_objects(np.where(mask, parts, 0))
        for number in np.argsort(-sizes)[: 0 if boxes else _MOST_BOXES]:
            if sizes[number] >= sizes.max() / 30:
                down, across = windows[number]
                box = Box(across.start, down.start, across.stop, down.stop)
                found.append(
                    Box(*(round(v, 1) for v in scaled_box(box, self.shape[::-1], self.size)))
                )
        return Located(boxes=found, mask_png=packed(mask))


def _unavailable(name: str) -> Any:
    raise Undecidable(f"{name} cannot be looked up here.")


def _coloured_by(values: Floats, drawn: Floats, valid: Mask) -> Floats:
    """The colours that `drawn` mostly gives each level of `values`. Water is not its colouring."""
    dry = valid & (drawn[..., 2] - drawn[..., 0] < 0.08)
    dry = dry if dry.mean() > 0.2 * valid.mean() else valid
    order = np.argsort(values[dry][::3])
    groups = np.array_split(order, min(32, max(len(order), 1)))
    steps = [np.median(values[dry][::3][group]) for group in groups]
    colours = np.array([np.median(drawn[dry][::3][group], axis=0) for group in groups])
    painted = np.stack([np.interp(values, steps, channel) for channel in colours.T], axis=-1)
    return np.where(valid[..., None], painted, drawn).astype(np.float32)
