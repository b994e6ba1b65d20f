"""An input, an edit and a reference on one grid, which is what checks measure."""

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from rover_agent.evidence import Box, Evidence, scaled_box
from rover_agent.geo import wording
from rover_agent.geo.changes import ChangeMap, brightest, find_change
from rover_agent.geo.rasters import hillshade
from rover_agent.geo.rendering import rendered_like
from rover_agent.geo.results import Location, encode_mask
from rover_agent.geo.tones import match_tones
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask, align, grey, levels
from rover_agent.media.rasters import Raster

# The grid's longer side lies between these.
_SMALLEST_SIDE = 384
_LARGEST_SIDE = 768
_MAX_BOXES = 12
# A part gets a box if the largest is no more than this many times its size.
_BOX_SIZE_RATIO = 30


@dataclass(frozen=True)
class EditAlignmentSettings:
    """When an edit is moved onto its input. Set by `benchmarks/geo.py --vary`."""

    # The largest move that is undone, as a share of the picture. Anything more is a different
    # view, which consistency must see as it is.
    max_move: float = 0.08
    # The likeness that the two pictures must have once they are aligned.
    min_likeness: float = 0.3
    # A move may leave the pixels this many times as unlike as they were.
    max_worse: float = 1.02
    # Nothing has moved if this share of the input's edges differs by less than `untouched`.
    untouched_share: float = 0.2
    untouched: float = 0.006
    # The step between two pixels that is an edge.
    edge: float = 0.04


ALIGNMENT = EditAlignmentSettings()


class Undecidable(Exception):
    """A check cannot tell, for the reason given."""


class TaskLacks(Undecidable):
    """A check cannot tell of any edit, since the task lacks what it needs."""


@dataclass(frozen=True, eq=False)
class View:
    """One picture on the scene's grid: (height, width, 3) from 0 to 1."""

    pixels: Floats
    bands: Mapping[str, Floats] = field(default_factory=dict)

    @property
    def image(self) -> Image.Image:
        return Image.fromarray((self.pixels * 255).round().astype(np.uint8))


def resized(values: NDArray[np.generic], shape: tuple[int, ...]) -> Floats:
    """Return a one-channel array as floats of `shape`, which is (height, width)."""
    image = Image.fromarray(values.astype(np.float32))
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


class Scene:
    """The pictures of one edit, on a grid of `shape`, which is (height, width).

    `before` is the input. `as_drawn` is the aligned edit, and `after` is that in the input's
    overall colours. `size` is the input's own (width, height), in which boxes are given.
    """

    def __init__(
        self,
        source: Raster | None,
        edit: Raster,
        reference: Raster | None = None,
        heights: Raster | None = None,
        instruction: str = "",
    ) -> None:
        self.instruction = instruction
        self.source = source
        self.edit = edit
        self.reference_raster = reference
        self._heights = heights or source
        base = source or edit
        self.size = base.size
        self.shape = _grid_shape(self.size)
        # A pixel's width and height in metres, if they are known.
        self.pixel = base.pixel
        if not self.pixel and heights and heights.pixel:
            # The elevation model covers the same ground, in cells of its own size.
            across = heights.pixel[0] * heights.size[0] / self.size[0]
            down = heights.pixel[1] * heights.size[1] / self.size[1]
            self.pixel = (across, down)
        # Where both the input and the edit have data.
        self.valid = self._valid_of(base)
        # Where the task allows changes, if it says.
        self.region: Mask | None = None
        # Overall colour can be undone only if the same things stay in the same places.
        self.keeps_layout = True
        # What has been learned from the input and the reference, which copies of the scene share.
        self.learned: dict[Hashable, Any] = {}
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

    def _view_of(self, raster: Raster, fitted: Image.Image) -> View:
        bands = {role: resized(band, self.shape) for role, band in raster.bands.items()}
        return View(levels(fitted), bands)

    def _rendered_like_the_edit(self, source: Raster) -> View:
        plain = self._view_of(source, self._fitted(source.picture))
        if source.values is None or self.edit.values is not None:
            return plain
        pixels = rendered_like(
            levels(self._fitted(self.edit.picture)),
            greys=plain.pixels,
            heights=resized(source.values, self.shape),
            relief=resized(hillshade(source.values), self.shape),
            valid=self.valid,
            has_snow=wording.says(r"snow\w*|ice|glaci\w+", self.instruction),
        )
        return View(pixels, plain.bands)

    def _aligned(self, raster: Raster) -> tuple[View, Mask]:
        """The raster on the grid, and where it has data there."""
        picture = self._fitted(raster.picture)
        valid = self._valid_of(raster)
        view = self._view_of(raster, picture)
        if self._before is None or _is_in_place(self._before, view):
            return view, valid
        move = align(self._before.image, picture, any_pose=False)
        if move.likeness < ALIGNMENT.min_likeness or move.reach(picture.size) > ALIGNMENT.max_move:
            return view, valid
        pixels, covered = move.apply(view.pixels, order=3)
        # Paint can make a wrong move look alike, but it then leaves more pixels unlike.
        old = self._before.pixels[covered]
        if _unlike(old, pixels[covered]) > ALIGNMENT.max_worse * _unlike(old, view.pixels[covered]):
            return view, valid
        bands = {role: move.apply(band)[0] for role, band in view.bands.items()}
        moved_valid, _ = move.apply(valid)
        return View(pixels.clip(0, 1), bands), covered & (moved_valid > 0.99)

    @property
    def has_input(self) -> bool:
        return self._before is not None

    @property
    def before(self) -> View:
        if self._before is None:
            raise TaskLacks("The task has no input image to compare with.")
        return self._before

    def _toned(self, view: View) -> View:
        if self._before is None or not self.keeps_layout:
            return view
        kept = self.valid
        # What lies outside the region shows the overall colour, if there is enough of it.
        if self.region is not None and self.region.mean() <= 0.9:
            kept = self.valid & ~self.region
        return View(match_tones(self._before.pixels, view.pixels, kept), view.bands)

    @cached_property
    def after(self) -> View:
        """The edit, aligned and in the input's overall colours."""
        return self._toned(self.as_drawn)

    @property
    def has_reference(self) -> bool:
        return self.reference_raster is not None

    @cached_property
    def expected(self) -> "Scene":
        """This scene with the reference as its edit, in which a right result can be measured."""
        if self.reference_raster is None:
            raise TaskLacks("The task has no reference image.")
        scene = Scene(
            self.source,
            self.reference_raster,
            self.reference_raster,
            self._heights,
            self.instruction,
        )
        if scene.shape != self.shape:  # with no input, the edit sets the grid
            scene = self._showing(self._aligned(self.reference_raster)[0])
        scene.region = self.region
        scene.keeps_layout = self.keeps_layout
        scene.mask_file = self.mask_file
        scene.learned = self.learned
        scene.expected = scene
        return scene

    @property
    def reference(self) -> View:
        return self.expected.after

    def keep_colours(self) -> None:
        """Measure the edit and the reference as they are drawn, with no tone undone."""
        self.keeps_layout = False
        self.learned.clear()
        for measured in ("after", "change", "expected"):
            vars(self).pop(measured, None)

    def without(self, where: Mask) -> "Scene":
        """Return this scene with the input put back `where` the edit has faked something."""
        pixels = np.where(where[..., None], self.before.pixels, self.after.pixels)
        scene = self._showing(View(pixels, self.as_drawn.bands))
        scene.after = scene.as_drawn
        return scene

    def unedited(self) -> "Scene":
        """Return this scene with the input as its edit."""
        return self.without(np.ones(self.shape, bool))

    def _showing(self, drawn: View) -> "Scene":
        """A copy whose edit is `drawn`, with nothing measured yet."""
        scene = copy.copy(self)
        scene.as_drawn = drawn
        for measured in ("after", "change"):
            vars(scene).pop(measured, None)
        return scene

    @cached_property
    def change(self) -> ChangeMap:
        return find_change(self.before.pixels, self.after.pixels, self.valid)

    @cached_property
    def elevation(self) -> Floats:
        if self._heights is None:
            raise TaskLacks("The task has no elevation model.")
        values = self._heights.values
        if values is None:
            pixels = np.asarray(self._heights.picture, np.int16)
            if self._heights is self.source and np.ptp(pixels, axis=2).mean() > 2:
                raise TaskLacks("The input is not an elevation model, and the task names none.")
            values = grey(self._heights.picture)
        return resized(values, self.shape)

    @property
    def has_heights(self) -> bool:
        """Whether there is an elevation model with real heights, and not only a grey picture."""
        return self._heights is not None and self._heights.values is not None

    @property
    def known_ground(self) -> Mask:
        """Where the pictures and the elevation model all have data."""
        if self._heights is None:
            return self.valid
        return self.valid & self._valid_of(self._heights)

    @property
    def cell(self) -> float:
        """Grid pixels across one cell of the elevation model, and at least 1."""
        return max(1.0, self.shape[1] / (self._heights or self.edit).size[0])

    @property
    def zoom(self) -> float:
        """Grid pixels to one pixel of the full-size input."""
        return self.shape[1] / self.size[0]

    def area(self, cells: float) -> tuple[float, str]:
        """Return a number of grid pixels as an area, with its unit."""
        pixels = cells * self.size[0] * self.size[1] / (self.shape[0] * self.shape[1])
        if self.pixel:
            return pixels * self.pixel[0] * self.pixel[1] / 1e6, "km2"
        return pixels, "px2"

    def area_in_words(self, cells: float) -> str:
        """Return a number of grid pixels as words such as "10.72 km2"."""
        area, unit = self.area(cells)
        return f"{area:,.0f} {unit}" if abs(area) >= 1000 else f"{area:.4g} {unit}"

    def length(self, cells: float) -> tuple[float, str]:
        """Return a distance in grid pixels as a length, with its unit."""
        pixels = cells / self.zoom
        if self.pixel:
            return pixels * float(np.mean(self.pixel)), "m"
        return pixels, "px"

    def located(self, mask: Mask | None, boxes: Sequence[Box] = ()) -> Location:
        """Return `mask` as evidence, with `boxes` or else with a box around each large part."""
        if mask is None:
            return Location(boxes=list(boxes))
        return Location(boxes=list(boxes) or self._boxes_around(mask), mask_png=encode_mask(mask))

    def _boxes_around(self, mask: Mask) -> list[Box]:
        # Parts within a few pixels of each other share a box.
        parts, count = ndimage.label(ndimage.maximum_filter(mask, 7))
        sizes = np.bincount(parts[mask], minlength=count + 1)[1:]
        windows = ndimage.find_objects(np.where(mask, parts, 0))
        boxes = []
        for number in np.argsort(-sizes)[:_MAX_BOXES]:
            if sizes[number] >= sizes.max() / _BOX_SIZE_RATIO:
                rows, columns = windows[number]
                on_grid = Box(columns.start, rows.start, columns.stop, rows.stop)
                in_input = scaled_box(on_grid, self.shape[::-1], self.size)
                boxes.append(Box._make(round(value, 1) for value in in_input))
        return boxes


def _is_in_place(before: View, after: View) -> bool:
    """Whether many of the input's edges are still there, untouched, so that nothing has moved."""
    old = before.pixels[..., 1]
    is_same = np.abs(after.pixels[..., 1] - old) < ALIGNMENT.untouched
    for values, same in ((old, is_same), (old.T, is_same.T)):
        is_edge = np.abs(values[1:] - values[:-1]) > ALIGNMENT.edge
        is_kept = same[1:] & same[:-1]
        if not is_edge.any() or is_kept[is_edge].mean() < ALIGNMENT.untouched_share:
            return False
    return True


def _unlike(old: Floats, new: Floats) -> float:
    """The mean difference of (samples, 3), in which a painted pixel counts no more than an edge."""
    gap = new - old
    gap -= np.median(gap[::20], axis=0)
    return float(brightest(np.abs(gap)).clip(max=0.15).mean())


def _grid_shape(size: tuple[int, int]) -> tuple[int, int]:
    width, height = size
    zoom = float(np.clip(max(size), _SMALLEST_SIDE, _LARGEST_SIDE)) / max(size)
    return max(8, round(height * zoom)), max(8, round(width * zoom))


def _unavailable(name: str) -> NoReturn:
    raise Undecidable(f"{name} cannot be looked up here.")
