"""Looking at a photo again: mirrored, zoomed in, or through a segmenter.

A further view gives a second opinion on the objects that are known, and adds those that are new.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import compress

import numpy as np
from PIL import Image, ImageOps

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, Mask, inside, iou, unit
from rover_agent.perception.labelling import likely_classes
from rover_agent.perception.masks import Segments, point_grid, segments_of
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.percepts import SCENE_LABEL, Percept
from rover_agent.perception.proposing import ImageView, ReadBoxes
from rover_agent.perception.protocols import Proposals
from rover_agent.perception.regions import Regions
from rover_agent.perception.tiling import (
    ZOOM,
    Window,
    corner_zooms,
    cropped,
    cut_by_tile,
    to_fractions,
    to_pixels,
    whole_window,
)


@dataclass(frozen=True)
class OpinionSettings:
    """What a further view changes. Tuned with benchmarks/contents.py."""

    # A box of the detector's speaks of the known boxes that it overlaps by more than this.
    same_iou: float = 0.5
    # The first zoomed reading's share in an object's vector.
    zoomed_share: float = 0.75
    # The most objects that a zoom adds, and how far they are trusted beside the first look's.
    added_by_zoom: int = 12
    zoomed_trust: float = 0.1
    # A box that overlaps a known one by more than this is not new.
    known_iou: float = 0.7


@dataclass(frozen=True)
class SegmentingSettings:
    """How masks become objects. Tuned with benchmarks/contents.py."""

    # The whole photo is prompted at this many points each way, and keeps this many masks.
    grid_side: int = 10
    grid_masks: int = 40
    # A zoom is prompted at this many places that suit the query, and keeps this many masks.
    pointed_places: int = 6
    pointed_masks: int = 6
    # A mask's quality is its trust, times its box's fit to this power...
    fit_power: float = 0.25
    # ...and this share of it rests on a known box that agrees.
    agreement_share: float = 0.3
    # A mask repeats a known object with this IoU and share of its quality, and this cosine.
    repeat: float = 0.9
    repeat_cosine: float = 0.97


OPINION = OpinionSettings()
SEGMENTING = SegmentingSettings()


@dataclass
class Views:
    """The further views that have been taken of a photo. None is taken twice."""

    mirrored: bool = False
    segmented: bool = False
    zooms: list[Window] = field(default_factory=list)


class Examination:
    """One photo, whose `percepts` are revised and added to by each view.

    Boxes and windows are in pixels of the full size, even if `load` gives a reduced copy.
    """

    def __init__(
        self,
        perceiver: Perceiver,
        load: Callable[[], Image.Image],
        size: tuple[int, int],
        percepts: Sequence[Percept],
        views: Views,
        *,
        guarded: Collection[int],
        classes: Sequence[str],
    ) -> None:
        """No object is added on top of those at the `guarded` places. `classes` are the guessed."""
        self.percepts = list(percepts)
        self.views = views
        self.size = size
        self._perceiver = perceiver
        self._image = cache(load)
        self._whole = whole_window(size)
        self._guarded = self._boxes()[list(guarded)]
        self._classes = tuple(classes)
        # Another detector's guesses cannot be stored beside those of the first.
        self._can_guess = tuple(perceiver.detector.classes) == self._classes
        self._encoded: dict[Window, Regions] = {}

    def mirror(self) -> None:
        """Ask the detector about the mirror image, in which it makes other mistakes."""
        if self.views.mirrored or not (self._can_guess and self._classes):
            return
        proposals = self._perceiver.propose(ImageOps.mirror(self._image()))
        left, top, right, bottom = proposals.boxes.T
        turned_back = replace(proposals, boxes=np.column_stack([1 - right, top, 1 - left, bottom]))
        self._revise_guesses(self._whole, turned_back)
        self.views.mirrored = True

    def zoom(self, window: Window) -> None:
        """Show both models one part of the photo."""
        if window in self.views.zooms:
            return
        proposals = self._perceiver.propose(self._picture(window))
        view = ImageView(self.size, window, self._regions(window), proposals)
        self._revise_vectors(window)
        if self._can_guess:
            self._revise_guesses(window, proposals)
        self.views.zooms.append(window)
        found = sorted(self._perceiver.objects_in(view), key=lambda percept: -percept.quality)
        new = [percept for percept in found if self._is_new(percept.box)]
        for percept in new[: OPINION.added_by_zoom]:
            self._add(replace(percept, quality=percept.quality * OPINION.zoomed_trust))

    def survey(self) -> None:
        """Zoom in on each corner, and segment the whole photo, whatever is being looked for."""
        if self.views.segmented:
            return
        segments = self._segments(self._whole, point_grid(SEGMENTING.grid_side))
        corners = corner_zooms(self.size)
        self.mirror()
        for window in corners:
            self.zoom(window)
        self._add_segments(self._whole, segments, SEGMENTING.grid_masks, corners)
        self.views.segmented = True

    def point(self, window: Window, wanted: Floats) -> None:
        """Segment a window at the places that are most like the vector `wanted`."""
        places = self._regions(window).peaks(wanted, SEGMENTING.pointed_places)
        self._add_segments(window, self._segments(window, places), SEGMENTING.pointed_masks, [])

    def _picture(self, window: Window) -> Image.Image:
        return cropped(self._image(), self.size, window)

    def _regions(self, window: Window) -> Regions:
        if window not in self._encoded:
            self._encoded[window] = self._perceiver.regions(self._picture(window))
        return self._encoded[window]

    def _boxes(self) -> Floats:
        return np.array([percept.box for percept in self.percepts], np.float32)

    def _open_to_revision(self, window: Window) -> list[tuple[int, int]]:
        """The place of each percept that the window shows, and how many zooms showed it before."""
        is_held = _held(self._boxes(), [window])[:, 0]
        is_held &= [_is_found(percept) for percept in self.percepts]
        earlier = _held(self._boxes(), self.views.zooms).sum(axis=1)
        return [(int(row), int(earlier[row])) for row in np.flatnonzero(is_held)]

    def _revise_vectors(self, window: Window) -> None:
        readings = self._regions(window).read(to_fractions(self._boxes(), window))
        for row, zooms in self._open_to_revision(window):
            old = self.percepts[row]
            share = OPINION.zoomed_share / (1 + zooms)
            vector = unit((1 - share) * old.vector + share * readings[row])
            background = float(self._perceiver.background(vector[None])[0])
            self.percepts[row] = replace(old, vector=vector, background=background)

    def _revise_guesses(self, window: Window, proposals: Proposals) -> None:
        """An object's guesses are the mean over the views that have shown it."""
        proposed = to_pixels(proposals.boxes.clip(0, 1), window)
        speaks_of = iou(self._boxes(), proposed) > OPINION.same_iou
        for row, zooms in self._open_to_revision(window):
            old = self._probabilities(self.percepts[row])
            new = proposals.probabilities[speaks_of[row]].max(axis=0, initial=0)
            earlier_views = 1 + self.views.mirrored + zooms
            guesses = likely_classes(self._classes, old + (new - old) / (earlier_views + 1))
            self.percepts[row] = replace(self.percepts[row], guesses=guesses)

    def _probabilities(self, percept: Percept) -> Floats:
        guesses = percept.guesses or {}
        return np.array([guesses.get(name, 0) for name in self._classes], np.float32)

    def _is_new(self, box: Box) -> bool:
        return bool(iou(np.array([box], np.float32), self._boxes()).max() <= OPINION.known_iou)

    def _add(self, percept: Percept) -> None:
        overlaps = iou(np.array([percept.box], np.float32), self._guarded)
        if overlaps.max(initial=0) <= OPINION.same_iou:
            self.percepts.append(percept if self._can_guess else replace(percept, guesses=None))

    def _segments(self, window: Window, points: Floats) -> Segments:
        found = self._perceiver.segmenter.encode(self._picture(window)).at_points(points)
        segments = segments_of(found)
        return segments.taking(np.flatnonzero(~cut_by_tile(segments.boxes, window, self.size)))

    def _add_segments(
        self, window: Window, segments: Segments, limit: int, zooms: Sequence[Window]
    ) -> None:
        segments = segments.taking(np.arange(min(limit, len(segments.boxes))))
        if not len(segments.boxes):
            return
        vectors, fits = self._read_segments(window, segments, zooms)
        # A mask takes the detector's guesses from the known boxes that agree with it.
        agrees = iou(to_pixels(segments.boxes, window), self._boxes()) > OPINION.known_iou
        known = np.stack([self._probabilities(percept) for percept in self.percepts])
        probabilities = np.stack([known[row].max(axis=0, initial=0) for row in agrees])
        support = (agrees * [percept.quality for percept in self.percepts]).max(axis=1)
        agreement = 1 - SEGMENTING.agreement_share * (1 - np.sqrt(support))
        quality = segments.trust * fits**SEGMENTING.fit_power * agreement
        read = ReadBoxes(
            segments.boxes, vectors, quality, probabilities if self._can_guess else None
        )
        for percept in self._perceiver.described(self._regions(window), window, read):
            if not self._is_repeat(percept):
                self._add(percept)

    def _is_repeat(self, new: Percept) -> bool:
        """Whether a known object has the same box and vector, and about as much quality."""
        (in_place,) = iou(np.array([new.box], np.float32), self._boxes()) > SEGMENTING.repeat
        return any(
            known.vector @ new.vector > SEGMENTING.repeat_cosine
            and known.quality > SEGMENTING.repeat * new.quality
            for known in compress(self.percepts, in_place)
        )

    def _read_segments(
        self, window: Window, segments: Segments, zooms: Sequence[Window]
    ) -> tuple[Floats, Floats]:
        """Each mask's vector and fit, from its window and from those zooms that show it."""
        boxes = to_pixels(segments.boxes, window)
        is_held = _held(boxes, zooms)  # (masks, zooms)
        of_zooms = OPINION.zoomed_share * is_held / np.maximum(is_held.sum(axis=1)[:, None], 1)
        weights = np.column_stack([1 - of_zooms.sum(axis=1), of_zooms]).astype(np.float32)
        vectors = []
        fits = []
        for shown in (window, *zooms):
            regions = self._regions(shown)
            (part,) = to_fractions(np.array([shown], np.float32), window)
            vectors.append(regions.read_masks(segments.within(part, regions.shape)))
            fits.append(regions.fit(to_fractions(boxes, shown), vectors[-1]))
        return unit(np.einsum("nv,vnw->nw", weights, vectors)), np.einsum("nv,vn->n", weights, fits)


def _is_found(percept: Percept) -> bool:
    """Whether the first look's detector had its say, unlike for the scene or a user's box."""
    return percept.guesses is not None and percept.label != SCENE_LABEL


def _held(boxes: Floats, windows: Sequence[Window]) -> Mask:
    """(boxes, windows)."""
    return inside(boxes, np.array(windows, np.float32).reshape(-1, 4)) > ZOOM.held_share
