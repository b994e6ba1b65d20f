"""An image to its objects: propose boxes, then read them all from one encoder pass."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np
from PIL import Image
from scipy.special import logsumexp

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, areas, inside, suppress
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.perception.protocols import Detector, Encoder, Proposals
from rover_agent.perception.regions import Regions
from rover_agent.perception.tiling import Window, cut_by_tile, tiles
from rover_agent.perception.vocabulary import everyday_names, name_vectors

SCENE_LABEL = "scene"
LOGIT_SCALE = 60.0

# Tuned with benchmarks/search.py.
_DETECTED_BOXES, _TRACED_BOXES, _BOXES_PER_TILE = 64, 32, 32
_DETECTED_IOU = 0.75
_OBJECTNESS_POWER = 0.35
_TRACED_TRUST = 0.3
_SCENE_QUALITY = 0.15
_MIN_GUESS = 0.02
_GUESS_LABEL_BONUS = 3.0
_MIN_BOX_SIDE = 1e-3

_OPENING = threading.Lock()


@dataclass(frozen=True)
class Percept:
    """One object as the models saw it."""

    box: Box
    label: str
    # How likely the box is to frame one whole object, from 0 to 1.
    quality: float
    # The detector's class probabilities. None where it was not asked, as for a user's box.
    guesses: dict[str, float] | None
    surroundings: tuple[str, ...]
    vector: Floats
    # The log-sum-exp of the vector's logits against the everyday names.
    background: float


@cache
def _shared_encoder(name: str, device: str | None) -> Encoder:
    from rover_agent.perception.siglip import SiglipEncoder

    return SiglipEncoder(name, device)


@cache
def _shared_detector(name: str, device: str | None) -> Detector:
    from rover_agent.perception.detectors import open_detector

    return open_detector(name, device)


class Perceiver:
    """Models given by name load on first use, once per process."""

    def __init__(
        self, encoder: str | Encoder, detector: str | Detector, device: str | None = None
    ) -> None:
        self._encoder, self._detector, self.device = encoder, detector, device
        self.names = everyday_names()
        self.vectors_of = lru_cache(maxsize=16)(self._vectors_of)
        self.embed_query = lru_cache(maxsize=512)(self._embed_query)

    @property
    def encoder(self) -> Encoder:
        if not isinstance(self._encoder, str):
            return self._encoder
        with _OPENING:
            return _shared_encoder(self._encoder, self.device)

    @property
    def detector(self) -> Detector:
        if not isinstance(self._detector, str):
            return self._detector
        with _OPENING:
            return _shared_detector(self._detector, self.device)

    @property
    def name_vectors(self) -> Floats:
        return self.vectors_of(self.names)

    def _vectors_of(self, names: tuple[str, ...]) -> Floats:
        return name_vectors(self.encoder, names)

    def _embed_query(self, phrase: str) -> Floats:
        if phrase in self.names:  # spares loading the text model
            return np.asarray(self.name_vectors[self.names.index(phrase)])
        return np.asarray(self.encoder.embed_text([phrase])[0])

    def background(self, vectors: Floats) -> Floats:
        return np.asarray(logsumexp(LOGIT_SCALE * vectors @ self.name_vectors.T, axis=1))

    @property
    def recipe(self) -> tuple[str | Encoder, str | Detector, str | None]:
        """The arguments for the same perceiver in another process."""
        return self._encoder, self._detector, self.device

    @property
    def batch_size(self) -> int:
        batches = getattr(self.encoder, "batches", None)
        return int(batches.size) if batches else 1

    def perceive(
        self, image: Image.Image, boxes: Sequence[Box] = (), tiling: bool = True
    ) -> list[Percept]:
        """The whole scene, the caller's boxes, and the objects found."""
        return self.perceive_many([(image, boxes, tiling)])[0]

    @single_threaded_numpy()
    def perceive_many(
        self, jobs: Sequence[tuple[Image.Image, Sequence[Box], bool]]
    ) -> list[list[Percept]]:
        """Each job is what `perceive` takes. Models that can are given all the views at once."""
        windows = [
            [(0, 0, *image.size), *(tiles(*image.size) if tiling else ())]
            for image, _, tiling in jobs
        ]
        pictures = [
            image.crop(window) if at else image
            for (image, _, _), own in zip(jobs, windows, strict=True)
            for at, window in enumerate(own)
        ]
        encoder, detector = self.encoder, self.detector
        grids = getattr(encoder, "encode_many", partial(map, encoder.encode))(pictures)
        found = getattr(detector, "propose_many", partial(map, detector.propose))(pictures)
        views = zip((Regions(grid, self.name_vectors) for grid in grids), found, strict=True)
        return [
            self._percepts(image, boxes, [(window, *next(views)) for window in own])
            for (image, boxes, _), own in zip(jobs, windows, strict=True)
        ]

    def _percepts(
        self,
        image: Image.Image,
        boxes: Sequence[Box],
        views: list[tuple[Window, Regions, Proposals]],
    ) -> list[Percept]:
        whole, regions, _ = views[0]
        scene = regions.read_scene()
        percepts = [
            Percept(
                Box(*map(float, whole)),
                SCENE_LABEL,
                _SCENE_QUALITY,
                {},
                (),
                scene[0],
                float(self.background(scene)[0]),
            )
        ]
        if boxes:
            given = _fractions(np.array(boxes, np.float32), whole)
            certain = np.ones(len(given), np.float32)
            percepts += self._describe(regions, whole, given, regions.read(given), certain, None)
        percepts += self._find_objects(*views[0], image.size)
        for view in views[1:]:
            found = self._find_objects(*view, image.size)
            percepts += sorted(found, key=lambda percept: -percept.quality)[:_BOXES_PER_TILE]
        return percepts

    @single_threaded_numpy()
    def read_boxes(self, image: Image.Image, boxes: Sequence[Box], tiling: bool = True) -> Floats:
        """Vectors for known boxes, each from the smallest tile that holds it."""
        whole = (0, 0, *image.size)
        corners = np.array(boxes, np.float32)
        windows = [*(tiles(*image.size) if tiling else ()), whole]
        homes = (inside(corners, np.array(windows, np.float32)) > 0.99).argmax(axis=1)
        vectors = np.zeros((len(boxes), self.name_vectors.shape[1]), np.float32)
        for home in np.unique(homes):
            window = windows[home]
            regions = self.regions(image if window == whole else image.crop(window))
            vectors[homes == home] = regions.read(_fractions(corners[homes == home], window))
            if window == whole:
                vectors[(corners == whole).all(axis=1)] = regions.read_scene()
        return vectors

    @single_threaded_numpy()
    def read_scene(self, image: Image.Image) -> Floats:
        """The whole picture's vector: one encoder pass, and no detector."""
        return np.asarray(self.regions(image).read_scene()[0])

    def regions(self, image: Image.Image) -> Regions:
        return Regions(self.encoder.encode(image), self.name_vectors)

    def _find_objects(
        self, window: Window, regions: Regions, proposals: Proposals, size: tuple[int, int]
    ) -> list[Percept]:
        detected = proposals.boxes.clip(0, 1)
        rows = suppress(detected, proposals.objectness, _DETECTED_IOU)[:_DETECTED_BOXES]
        traced = regions.trace(_TRACED_BOXES)
        boxes = np.vstack([detected[rows], traced])
        trust = np.append(
            proposals.objectness[rows] ** _OBJECTNESS_POWER, _TRACED_TRUST * regions.support(traced)
        )
        probabilities = np.pad(proposals.probabilities[rows], ((0, len(traced)), (0, 0)))
        keep = (areas(boxes) > _MIN_BOX_SIDE**2) & ~cut_by_tile(boxes, window, size)
        if not keep.any():
            return []
        boxes, vectors = boxes[keep], regions.read(boxes[keep])
        quality = trust[keep] * regions.fit(boxes, vectors)
        return self._describe(regions, window, boxes, vectors, quality, probabilities[keep])

    def _describe(
        self,
        regions: Regions,
        window: Window,
        boxes: Floats,
        vectors: Floats,
        quality: Floats,
        probabilities: Floats | None,
    ) -> list[Percept]:
        logits = LOGIT_SCALE * vectors @ self.name_vectors.T
        classes = () if probabilities is None else tuple(self.detector.classes)
        if probabilities is not None and classes:
            everyday = (self.vectors_of(classes) @ self.name_vectors.T).argmax(axis=1)
            np.add.at(logits.T, everyday, _GUESS_LABEL_BONUS * probabilities.T)
        labels = logits.argmax(axis=1).tolist()
        around = regions.surroundings(boxes, labels)
        background = self.background(vectors)
        origin, extent = _frame(window)
        return [
            Percept(
                box=Box(*(round(float(value), 1) for value in boxes[row] * extent + origin)),
                label=self.names[labels[row]],
                quality=max(float(quality[row]), 1e-6),
                guesses=None if probabilities is None else _guesses(classes, probabilities[row]),
                surroundings=tuple(self.names[name] for name in around[row]),
                vector=vectors[row],
                background=float(background[row]),
            )
            for row in range(len(boxes))
        ]


def _guesses(classes: Sequence[str], probabilities: Floats) -> dict[str, float]:
    likely = np.flatnonzero(probabilities >= _MIN_GUESS).tolist()
    return {classes[index]: round(float(probabilities[index]), 3) for index in likely}


def _frame(window: Window) -> tuple[Floats, Floats]:
    left, top, right, bottom = window
    origin, extent = np.array([[left, top] * 2, [right - left, bottom - top] * 2], np.float32)
    return origin, extent


def _fractions(boxes: Floats, window: Window) -> Floats:
    origin, extent = _frame(window)
    return ((boxes - origin) / extent).clip(0, 1)
