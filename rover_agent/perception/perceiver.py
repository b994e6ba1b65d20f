"""A memory's models, and what can be asked of them about one image."""

import threading
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from PIL import Image
from scipy.special import logsumexp

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, inside
from rover_agent.perception.adapters import as_detector, as_encoder
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.perception.calls import encoded, proposed
from rover_agent.perception.hub import DEFAULT_BACKBONE, DEFAULT_SEGMENTER
from rover_agent.perception.labelling import Labeller
from rover_agent.perception.percepts import LOGIT_SCALE, Percept
from rover_agent.perception.proposing import DetectedView, ImageView, ReadBoxes, find_objects
from rover_agent.perception.protocols import Backbone, Detector, Encoder, Proposals, Segmenter
from rover_agent.perception.regions import Regions
from rover_agent.perception.tiling import (
    Window,
    cropped,
    tiles,
    to_fractions,
    whole_window,
)
from rover_agent.perception.vocabulary import everyday_names, name_vectors, phrase_vectors

# A tile holds a box if it has more than this share of it.
_HELD_SHARE = 0.99
_CACHED_NAME_LISTS = 16
_CACHED_QUERIES = 512
_CACHED_PHRASE_LISTS = 128

_OPENING = threading.Lock()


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
        self.labeller = lru_cache(maxsize=_CACHED_NAME_LISTS)(self._labeller)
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
        """How many photos are worth gathering for one call of the first look."""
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
        return np.asarray(logsumexp(LOGIT_SCALE * vectors @ self.name_vectors.T, axis=1))

    def regions(self, image: Image.Image) -> Regions:
        """Encode an image once, and return what reads any number of boxes from it."""
        return Regions(self.encoder.encode(image), self.name_vectors)

    def regions_many(self, images: Sequence[Image.Image]) -> list[Regions]:
        """Return `regions` of each image. The encoder is given them all at once."""
        return [Regions(grid, self.name_vectors) for grid in encoded(self.encoder, images)]

    def propose(self, image: Image.Image) -> Proposals:
        """Return the detector's proposals for one image."""
        return self.propose_many([image])[0]

    def propose_many(self, images: Sequence[Image.Image]) -> list[Proposals]:
        """Return `propose` of each image. The detector is given them all at once."""
        return proposed(self.detector, images)

    @single_threaded_numpy()
    def read_scene(self, image: Image.Image) -> Floats:
        """Return the whole picture's vector. It takes one encoder pass, and no detector."""
        return np.asarray(self.regions(image).read_scene()[0])

    @single_threaded_numpy()
    def read_boxes(self, image: Image.Image, boxes: Sequence[Box], tiling: bool = True) -> Floats:
        """Return a vector for each known box, read from the smallest tile that holds it."""
        whole = whole_window(image.size)
        windows = [*tiles(*image.size), whole] if tiling else [whole]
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

    def objects_in(self, view: ImageView) -> list[Percept]:
        """Return the objects that the two models find in one view."""
        detected = DetectedView(view.image_size, view.window, view.proposals)
        (objects,) = find_objects(view.regions.batch, [detected])
        return self.described(view.regions, view.window, objects)

    def described(self, regions: Regions, window: Window, objects: ReadBoxes) -> list[Percept]:
        """Return a percept for each box that was read in this window."""
        classes = () if objects.probabilities is None else tuple(self.detector.classes)
        return self.labeller(classes).percepts(regions.batch, [window], [objects])[0]

    def _labeller(self, classes: tuple[str, ...]) -> Labeller:
        if not classes:
            return Labeller(self.names, classes, np.zeros(0, np.int64))
        cosines = self.vectors_of(classes) @ self.name_vectors.T
        return Labeller(self.names, classes, cosines.argmax(axis=1))
