"""Photos to their objects, in three stages: detecting, encoding and reading.

Each stage takes a batch, and needs one model. So on a GPU the stages can work side by side.
Between them a photo is a list of views: the whole, and then any tiles.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from rover_agent.evidence import Box
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.perception.calls import BuiltInDetector, BuiltInEncoder, encoded
from rover_agent.perception.labelling import scene_percept
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.percepts import Percept
from rover_agent.perception.proposing import (
    PROPOSING,
    DetectedView,
    ReadBoxes,
    find_objects,
    glimpse_objects,
)
from rover_agent.perception.protocols import PatchGrid, Proposals
from rover_agent.perception.regions import Regions, region_batches
from rover_agent.perception.tiling import (
    Window,
    cropped,
    is_panorama,
    paying_tiles,
    tiles,
    to_fractions,
    whole_window,
)

if TYPE_CHECKING:
    from rover_agent.perception.region_batch import RegionBatch

# What a glance gives an encoder whose own side is not known.
_USUAL_SIDE = 384


@dataclass(frozen=True)
class ViewScales:
    """The share of its usual side at which the encoder sees. Tuned with benchmarks/speed.py."""

    glance: float = 0.67
    # A photo with this many tiles is crowded, and they would take too long at the usual side.
    crowded_from: int = 3
    crowded_tile: float = 0.75


VIEW_SCALES = ViewScales()


class Job(NamedTuple):
    """One photo, and how to look at it."""

    # It may be a reduced copy. Boxes are in pixels of the full `size`.
    image: Image.Image
    size: tuple[int, int]
    boxes: Sequence[Box] = ()
    tiling: bool = True
    # Whether to make only one cheap encoder pass.
    glance: bool = False


@dataclass
class PhotoView:
    """A whole photo or one of its tiles. Each stage fills in its part."""

    job: Job
    window: Window
    picture: Image.Image
    encoder_scale: float = 1
    proposals: Proposals = field(init=False)
    grid: PatchGrid = field(init=False)
    scene: Percept = field(init=False)
    objects: list[Percept] = field(init=False)


@dataclass(frozen=True)
class FirstLook:
    perceiver: Perceiver

    def percepts(self, jobs: Sequence[Job]) -> list[list[Percept]]:
        """Return each photo's whole scene, then its job's boxes, then the objects found in it."""
        return self.read(self.encode(self.detect(jobs)))

    def needed_side(self, size: tuple[int, int], *, tiling: bool, glance: bool) -> int:
        """Return how short a photo's shorter side may be made, and still fill the models."""
        encoder = self.perceiver.encoder
        is_built_in = isinstance(encoder, BuiltInEncoder)
        encoder_side = encoder.side if isinstance(encoder, BuiltInEncoder) else _USUAL_SIDE
        if glance:
            return round(encoder_side * VIEW_SCALES.glance) if is_built_in else encoder_side
        detector = self.perceiver.detector
        if not is_built_in or not isinstance(detector, BuiltInDetector):
            return min(size)  # a user's model may want every pixel
        windows = tiles(*size) if tiling else []
        left, top, right, bottom = windows[0] if windows else whole_window(size)
        zoom = min(size) / min(right - left, bottom - top)
        return round(zoom * max(encoder_side, detector.side))

    def may_use_threads(self, *, glance: bool) -> bool:
        """A user's model may count on being called from the thread that it was set up in."""
        return bool(self._built_in(glance))

    def lane_count(self, *, glance: bool) -> int:
        """Return how many threads may each take a photo through all the stages."""
        from rover_agent.perception.lanes import lane_count

        models = self._built_in(glance)
        is_on_cpu = bool(models) and all(model.is_on_cpu for model in models)
        return lane_count(glance=glance) if is_on_cpu else 1

    def _built_in(self, glance: bool) -> list[BuiltInEncoder | BuiltInDetector]:
        """The models that are needed, or none if one of them is a user's."""
        perceiver = self.perceiver
        needed = [perceiver.encoder] if glance else [perceiver.encoder, perceiver.detector]
        known = [model for model in needed if isinstance(model, BuiltInEncoder | BuiltInDetector)]
        return known if len(known) == len(needed) else []

    @single_threaded_numpy()
    def detect(self, jobs: Sequence[Job]) -> list[list[PhotoView]]:
        """Ask the detector about each whole photo, and then about the tiles that this calls for."""
        wholes = [PhotoView(job, whole_window(job.size), job.image) for job in jobs]
        self._propose([whole for whole in wholes if not whole.job.glance])
        photos = [[whole, *self._tiles_of(whole)] for whole in wholes]
        self._propose([tile for views in photos for tile in views[1:]])
        for views in photos:
            _set_scales(views)
        return photos

    def _tiles_of(self, whole: PhotoView) -> list[PhotoView]:
        job = whole.job
        if job.glance or not job.tiling:
            return []
        # Another detector's scores may give no sign of what it nearly saw.
        is_telling = isinstance(self.perceiver.detector, BuiltInDetector)
        windows = paying_tiles(job.size, whole.proposals) if is_telling else tiles(*job.size)
        return [PhotoView(job, window, cropped(job.image, job.size, window)) for window in windows]

    def _propose(self, views: Sequence[PhotoView]) -> None:
        if views:  # a glance must not even open the detector
            found = self.perceiver.propose_many([view.picture for view in views])
            for view, proposals in zip(views, found, strict=True):
                view.proposals = proposals

    @single_threaded_numpy()
    def encode(self, photos: list[list[PhotoView]]) -> list[list[PhotoView]]:
        """Give each view its patch grid."""
        encoder = self.perceiver.encoder
        is_built_in = isinstance(encoder, BuiltInEncoder)
        by_scale = _grouped(photos, lambda view: view.encoder_scale if is_built_in else 1)
        for scale, views in by_scale.items():
            grids = encoded(encoder, [view.picture for view in views], scale)
            for view, grid in zip(views, grids, strict=True):
                view.grid = grid
        return photos

    @single_threaded_numpy()
    def read(self, photos: list[list[PhotoView]]) -> list[list[Percept]]:
        """Find, read and label the objects in each view."""
        for views in _grouped(photos, lambda view: view.job.glance).values():
            self._read_views(views)
        return [self._joined(views) for views in photos]

    def _read_views(self, views: Sequence[PhotoView]) -> None:
        from rover_agent.perception.batching import halving

        def read(some: Sequence[PhotoView]) -> None:
            grids = [view.grid for view in some]
            for places, batch in region_batches(grids, self.perceiver.name_vectors):
                self._read_batch(batch, [some[place] for place in places])

        halving(read, views)

    def _read_batch(self, batch: "RegionBatch", views: Sequence[PhotoView]) -> None:
        if views[0].job.glance:
            found = glimpse_objects(batch)
            classes: tuple[str, ...] = ()
        else:
            detected = [DetectedView(view.job.size, view.window, view.proposals) for view in views]
            found = find_objects(batch, detected)
            classes = tuple(self.perceiver.detector.classes)
        windows = [view.window for view in views]
        labelled = self.perceiver.labeller(classes).percepts(batch, windows, found)
        for view, objects in zip(views, labelled, strict=True):
            view.objects = objects
        if any(view.window == whole_window(view.job.size) for view in views):
            scenes = batch.read_scenes()
            backgrounds = self.perceiver.background(scenes).tolist()
            for view, vector, background in zip(views, scenes, backgrounds, strict=True):
                view.scene = scene_percept(view.window, vector, background)

    def _joined(self, views: list[PhotoView]) -> list[Percept]:
        whole, *tiled = views
        percepts = [whole.scene, *self._given(whole), *whole.objects]
        for tile in tiled:
            best_first = sorted(tile.objects, key=lambda percept: -percept.quality)
            percepts += best_first[: PROPOSING.per_tile]
        return percepts

    def _given(self, whole: PhotoView) -> list[Percept]:
        if not whole.job.boxes:
            return []
        regions = Regions(whole.grid, self.perceiver.name_vectors)
        fractions = to_fractions(np.array(whole.job.boxes, np.float32), whole.window)
        certain = np.ones(len(fractions), np.float32)
        given = ReadBoxes(fractions, regions.read(fractions), certain, probabilities=None)
        return self.perceiver.described(regions, whole.window, given)


def perceive(perceiver: Perceiver, image: Image.Image, *, tiling: bool = True) -> list[Percept]:
    """Return one image's whole scene, and then the objects found in it."""
    return FirstLook(perceiver).percepts([Job(image, image.size, tiling=tiling)])[0]


def _set_scales(views: list[PhotoView]) -> None:
    whole, *tiled = views
    job = whole.job
    if job.glance:
        whole.encoder_scale = VIEW_SCALES.glance
    elif len(tiled) >= VIEW_SCALES.crowded_from and not is_panorama(*job.size):
        for tile in tiled:
            tile.encoder_scale = VIEW_SCALES.crowded_tile


def _grouped(
    photos: Iterable[list[PhotoView]], key: Callable[[PhotoView], float]
) -> dict[float, list[PhotoView]]:
    groups = defaultdict(list)
    for views in photos:
        for view in views:
            groups[key(view)].append(view)
    return groups
