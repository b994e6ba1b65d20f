"""An image to its objects: propose boxes, then read them all from one encoder pass."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice

import numpy as np
from PIL import Image
from scipy.special import logsumexp

from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.geometry import Floats, inside
from rover_agent.perception.adapters import as_detector, as_encoder
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.perception.hub import DEFAULT_BACKBONE, DEFAULT_SEGMENTER
from rover_agent.perception.proposing import PROPOSING, ImageView, ReadBoxes, find_objects
from rover_agent.perception.protocols import Backbone, Detector, Encoder, Proposals, Segmenter
from rover_agent.perception.regions import Regions
from rover_agent.perception.tiling import (
    Window,
    cropped,
    tiles,
    to_fractions,
    to_pixels,
    whole_window,
)
from rover_agent.perception.vocabulary import everyday_names, name_vectors, phrase_vectors

SCENE_LABEL = "scene"
# Turns the cosine between a region and a phrase into a logit.
LOGIT_SCALE = 60.0

# Search takes the logarithm of a quality.
_MIN_QUALITY = 1e-6
# That of a box from a taught head, which keeps it out of the way of every other name.
TAUGHT_QUALITY = 1e-7
# A tile holds a box if it has more than this share of it.
_HELD_SHARE = 0.99
_CACHED_NAME_LISTS = 16
_CACHED_QUERIES = 512
_CACHED_PHRASE_LISTS = 128

_OPENING = threading.Lock()


@dataclass(frozen=True)
class LabellingSettings:
    """How a box gets its label and its guesses. Tuned with benchmarks/search.py."""

    # The detector's class probabilities below this are not kept.
    min_guess: float = 0.02
    # What a class that the detector is sure of adds to the logit of its nearest everyday name.
    guess_bonus: float = 3.0


LABELLING = LabellingSettings()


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

    @property
    def is_taught(self) -> bool:
        return self.quality <= TAUGHT_QUALITY

    @property
    def is_read(self) -> bool:
        """Whether it has a vector. A taught box that no other object shares has only zeros."""
        return bool(self.vector.any())


@cache
def _shared_encoder(name: str, device: str | None) -> Encoder:
    from rover_agent.perception.siglip import SiglipEncoder

    return SiglipEncoder(name, device)


@cache
def _shared_detector(name: str, device: str | None) -> Detector:
    from rover_agent.perception.detectors import open_detector

    return open_detector(name, device)


@cache
def _shared_segmenter(name: str, device: str | None) -> Segmenter:
    from rover_agent.perception.sam import SamSegmenter

    return SamSegmenter(name, device)


@cache
def _shared_backbone(name: str, device: str | None) -> Backbone:
    from rover_agent.perception.backbone import DinoBackbone

    return DinoBackbone(name, device)


class Perceiver:
    """A memory's models at work. Those given by name load on first use, once a process."""

    def __init__(
        self,
        encoder: str | Encoder,
        detector: str | Detector,
        device: str | None = None,
        segmenter: str | Segmenter = DEFAULT_SEGMENTER,
        backbone: str | Backbone = DEFAULT_BACKBONE,
    ) -> None:
        self._encoder = encoder
        self._detector = detector
        self._segmenter = segmenter
        self._backbone = backbone
        self.device = device
        self.names = everyday_names()
        self.vectors_of = lru_cache(maxsize=_CACHED_NAME_LISTS)(self._vectors_of)
        self.embed_query = lru_cache(maxsize=_CACHED_QUERIES)(self._embed_query)
        self.embed_phrases = lru_cache(maxsize=_CACHED_PHRASE_LISTS)(self._embed_phrases)

    @property
    def encoder(self) -> Encoder:
        if not isinstance(self._encoder, str):
            return as_encoder(self._encoder)
        with _OPENING:
            return as_encoder(_shared_encoder(self._encoder, self.device))

    @property
    def detector(self) -> Detector:
        if not isinstance(self._detector, str):
            return as_detector(self._detector)
        with _OPENING:
            return as_detector(_shared_detector(self._detector, self.device))

    @property
    def segmenter(self) -> Segmenter:
        if not isinstance(self._segmenter, str):
            return self._segmenter
        with _OPENING:
            return _shared_segmenter(self._segmenter, self.device)

    @property
    def backbone(self) -> Backbone:
        if not isinstance(self._backbone, str):
            return self._backbone
        with _OPENING:
            return _shared_backbone(self._backbone, self.device)

    @property
    def recipe(self) -> tuple[str | Encoder, str | Detector, str | None]:
        """The arguments for the same perceiver in another process."""
        return self._encoder, self._detector, self.device

    @property
    def batch_size(self) -> int:
        """How many photos are worth gathering for one call of `perceive_many`."""
        return max(1, self.encoder.batch_size, self.detector.batch_size)

    @property
    def name_vectors(self) -> Floats:
        """The text vectors of the everyday names, with the shape (names, width)."""
        return self.vectors_of(self.names)

    def _vectors_of(self, names: tuple[str, ...]) -> Floats:
        return name_vectors(self.encoder, names)

    def _embed_query(self, phrase: str) -> Floats:
        if phrase in self.names:  # spares loading the text model
            return np.asarray(self.name_vectors[self.names.index(phrase)])
        return np.asarray(self.encoder.embed_text([phrase])[0])

    def _embed_phrases(self, phrases: tuple[str, ...]) -> Floats:
        return phrase_vectors(self.encoder, phrases)

    def background(self, vectors: Floats) -> Floats:
        """Return `Percept.background` for each of `vectors` (n, width)."""
        return np.asarray(logsumexp(self._name_logits(vectors), axis=1))

    def _name_logits(self, vectors: Floats) -> Floats:
        return np.asarray(LOGIT_SCALE * vectors @ self.name_vectors.T)

    def regions(self, image: Image.Image) -> Regions:
        """Encode an image once, and return what reads any number of boxes from it."""
        return Regions(self.encoder.encode(image), self.name_vectors)

    def regions_many(self, images: Sequence[Image.Image]) -> list[Regions]:
        """Return `regions(image)` for each image. The encoder is given them all at once."""
        encoder = self.encoder
        grids = list(encoder.encode_many(images))
        if len(grids) != len(images):
            raise RoverError(f"The encoder {encoder.name} must give a PatchGrid for each image.")
        return [Regions(grid, self.name_vectors) for grid in grids]

    def propose(self, image: Image.Image) -> Proposals:
        """Return the detector's proposals for one image."""
        return self._proposals([image])[0]

    def propose_many(self, images: Sequence[Image.Image]) -> list[Proposals]:
        """Return `propose(image)` for each image. The detector is given them all at once."""
        return self._proposals(images)

    def _proposals(self, pictures: Sequence[Image.Image]) -> list[Proposals]:
        detector = self.detector
        found = list(detector.propose_many(pictures))
        if len(found) != len(pictures):
            raise RoverError(f"The detector {detector.name} must give Proposals for each image.")
        for proposals in found:
            _check_proposals(detector, proposals)
        return found

    @single_threaded_numpy()
    def read_scene(self, image: Image.Image) -> Floats:
        """Return the whole picture's vector. It takes one encoder pass, and no detector."""
        return np.asarray(self.regions(image).read_scene()[0])

    @single_threaded_numpy()
    def read_boxes(self, image: Image.Image, boxes: Sequence[Box], tiling: bool = True) -> Floats:
        """Return a vector for each known box, read from the smallest tile that holds it."""
        whole, *tiled = _windows(image, tiling)
        windows = [*tiled, whole]
        corners = np.array(boxes, np.float32)
        is_held = inside(corners, np.array(windows, np.float32)) > _HELD_SHARE
        homes = is_held.argmax(axis=1)
        vectors = np.zeros((len(boxes), self.name_vectors.shape[1]), np.float32)
        for home in np.unique(homes):
            window = windows[home]
            regions = self.regions(cropped(image, image.size, window))
            is_here = homes == home
            vectors[is_here] = regions.read(to_fractions(corners[is_here], window))
            if window == whole:
                is_scene = (corners == whole).all(axis=1)
                vectors[is_scene] = regions.read_scene()
        return vectors

    def perceive(
        self, image: Image.Image, boxes: Sequence[Box] = (), tiling: bool = True
    ) -> list[Percept]:
        """Return the whole scene, then the caller's `boxes`, then the objects that were found."""
        return self.perceive_many([(image, boxes, tiling)])[0]

    @single_threaded_numpy()
    def perceive_many(
        self, jobs: Sequence[tuple[Image.Image, Sequence[Box], bool]]
    ) -> list[list[Percept]]:
        """Return `perceive(*job)` for each job. The models are given all the tiles at once."""
        windows_by_job = [_windows(image, tiling) for image, _, tiling in jobs]
        crops = [
            (image, window)
            for (image, _, _), windows in zip(jobs, windows_by_job, strict=True)
            for window in windows
        ]
        views = iter(self._views(crops))
        results = []
        for (_, boxes, _), windows in zip(jobs, windows_by_job, strict=True):
            whole, *tiled = islice(views, len(windows))
            results.append(self._percepts(whole, tiled, boxes))
        return results

    def _views(self, crops: Sequence[tuple[Image.Image, Window]]) -> list[ImageView]:
        encoder = self.encoder
        pictures = [cropped(image, image.size, window) for image, window in crops]
        grids = list(encoder.encode_many(pictures))
        if len(grids) != len(pictures):
            raise RoverError(f"The encoder {encoder.name} must give a PatchGrid for each image.")
        found = self._proposals(pictures)
        views = []
        for (image, window), grid, proposals in zip(crops, grids, found, strict=True):
            regions = Regions(grid, self.name_vectors)
            views.append(ImageView(image.size, window, regions, proposals))
        return views

    def _percepts(
        self, whole: ImageView, tiled: Sequence[ImageView], boxes: Sequence[Box]
    ) -> list[Percept]:
        percepts = [self._scene(whole)]
        if boxes:
            percepts += self._given(whole, boxes)
        percepts += self.objects_in(whole)
        for tile in tiled:
            best_first = sorted(self.objects_in(tile), key=lambda percept: -percept.quality)
            percepts += best_first[: PROPOSING.per_tile]
        return percepts

    def _scene(self, whole: ImageView) -> Percept:
        vectors = whole.regions.read_scene()
        return Percept(
            box=Box(*map(float, whole.window)),
            label=SCENE_LABEL,
            quality=PROPOSING.scene_quality,
            guesses={},
            surroundings=(),
            vector=vectors[0],
            background=float(self.background(vectors)[0]),
        )

    def _given(self, whole: ImageView, boxes: Sequence[Box]) -> list[Percept]:
        fractions = to_fractions(np.array(boxes, np.float32), whole.window)
        vectors = whole.regions.read(fractions)
        certain = np.ones(len(fractions), np.float32)
        given = ReadBoxes(fractions, vectors, certain, probabilities=None)
        return self.described(whole.regions, whole.window, given)

    def objects_in(self, view: ImageView) -> list[Percept]:
        """Return the objects that the two models find in one view."""
        objects = find_objects(view)
        return [] if objects is None else self.described(view.regions, view.window, objects)

    def described(self, regions: Regions, window: Window, objects: ReadBoxes) -> list[Percept]:
        """Return a percept for each box that was read in this window."""
        labels = self._labels(objects)
        guesses = self._guesses(objects)
        surroundings = regions.surroundings(objects.boxes, labels)
        background = self.background(objects.vectors)
        corners = to_pixels(objects.boxes, window)
        return [
            Percept(
                box=Box(*(round(float(edge), 1) for edge in corners[row])),
                label=self.names[labels[row]],
                quality=max(float(objects.quality[row]), _MIN_QUALITY),
                guesses=guesses[row],
                surroundings=tuple(self.names[index] for index in surroundings[row]),
                vector=objects.vectors[row],
                background=float(background[row]),
            )
            for row in range(len(corners))
        ]

    def _labels(self, objects: ReadBoxes) -> list[int]:
        """The index of each box's everyday name: the encoder's choice, swayed by the detector."""
        logits = self._name_logits(objects.vectors)  # (boxes, names)
        if objects.probabilities is not None and len(self.detector.classes):
            class_vectors = self.vectors_of(tuple(self.detector.classes))
            nearest_names = (class_vectors @ self.name_vectors.T).argmax(axis=1)
            np.add.at(logits.T, nearest_names, LABELLING.guess_bonus * objects.probabilities.T)
        return [int(index) for index in logits.argmax(axis=1)]

    def _guesses(self, objects: ReadBoxes) -> Sequence[dict[str, float] | None]:
        if objects.probabilities is None:
            return [None for _ in objects.boxes]
        classes = tuple(self.detector.classes)
        return [likely_classes(classes, row) for row in objects.probabilities]


def likely_classes(classes: Sequence[str], probabilities: Floats) -> dict[str, float]:
    """Return the guesses that are worth keeping."""
    likely = np.flatnonzero(probabilities >= LABELLING.min_guess).tolist()
    return {classes[index]: round(float(probabilities[index]), 3) for index in likely}


def _check_proposals(detector: Detector, proposals: Proposals) -> None:
    if not hasattr(proposals, "probabilities"):
        raise RoverError(
            f"The detector {detector.name} must return Proposals; got {type(proposals).__name__}."
        )
    columns = proposals.probabilities.shape[1]
    is_classless = len(detector.classes) == 0 and not proposals.probabilities.any()
    if columns != len(detector.classes) and not is_classless:
        raise RoverError(
            f"The detector {detector.name} has {len(detector.classes)} classes, but gave "
            f"probabilities for {columns}. Give one column for each of its `classes`."
        )


def _windows(image: Image.Image, tiling: bool) -> list[Window]:
    """The whole image, and then any tiles."""
    whole = whole_window(image.size)
    return [whole, *tiles(*image.size)] if tiling else [whole]
