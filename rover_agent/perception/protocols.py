"""What is asked of each kind of model, and of a signal. None of this loads torch."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image
from pydantic import JsonValue

from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.geometry import Floats
from rover_agent.perception.lines import Line

# A box may overshoot the image, but not to twice its width and height.
_LARGEST_FRACTION = 2.0
# By how much a probability may pass 0 or 1 without a warning.
_ROUNDING = 0.01

_log = logging.getLogger(__name__)


class PatchGrid(Protocol):
    """One image after one encoder pass: a grid of patches, from which any region can be read."""

    # (rows, columns, feature width). Patches of one object have similar features.
    features: Floats

    @abstractmethod
    def read(self, weights: Floats, focus: float) -> Floats:
        """Pool the patches under each row of `weights` (n, rows * columns) into a unit vector.

        `focus` is how much of the model's own attention is kept, from 0 to 1. The result has the
        shape (n, width), and lies in the same space as the encoder's text vectors.
        """


class Encoder(Protocol):
    """Puts regions and words into one vector space.

    A subclass sets `name` and `fingerprint`, and writes `encode` and `embed_text`. One that is
    faster on several images at once also sets `batch_size` and writes `encode_many`.
    """

    name: str
    # Changes with the weights and preprocessing, but not with the device or precision.
    fingerprint: str
    # How many photos are worth gathering for one call of `encode_many`.
    batch_size: int = 1

    @abstractmethod
    def encode(self, image: Image.Image) -> PatchGrid:
        """Return the patch grid of one RGB image."""

    def encode_many(self, images: Sequence[Image.Image]) -> Sequence[PatchGrid]:
        """Return a grid for each image, in order. There may be more than `batch_size` images."""
        return [self.encode(image) for image in images]

    @abstractmethod
    def embed_text(self, phrases: Sequence[str]) -> Floats:
        """Return a unit vector for each phrase, as an array of the shape (phrases, width)."""


@dataclass(frozen=True)
class Proposals:
    """The places in one image where a detector thinks that objects may be, as NumPy arrays."""

    # (n, 4): left, top, right and bottom, as fractions of the image's width and height.
    boxes: Floats
    # (n,): how likely each box is to hold an object of any kind, from 0 to 1.
    objectness: Floats
    # (n, classes): how likely each box is to hold each of the detector's classes.
    probabilities: Floats

    def __post_init__(self) -> None:
        for name in ("boxes", "objectness", "probabilities"):
            object.__setattr__(self, name, _as_array(getattr(self, name)))
        self._check_shapes()
        self._make_usable()
        self._check_boxes()

    def _make_usable(self) -> None:
        """Leave out rows with NaN, as half precision can give, and keep scores from 0 to 1."""
        scores = np.column_stack([self.objectness, self.probabilities])
        is_finite = np.isfinite(self.boxes).all(axis=1) & np.isfinite(scores).all(axis=1)
        if not is_finite.all():
            _log.warning("A detector gave boxes or scores with NaN or infinity. They are left out.")
        scores = scores[is_finite]
        if (np.abs(scores - scores.clip(0, 1)) > _ROUNDING).any():
            _log.warning(
                "A detector gave scores from %g to %g, which are clipped to run from 0 to 1. "
                "Convert its logits or percentages.",
                scores.min(),
                scores.max(),
            )
        object.__setattr__(self, "boxes", self.boxes[is_finite])
        object.__setattr__(self, "objectness", self.objectness[is_finite].clip(0, 1))
        object.__setattr__(self, "probabilities", self.probabilities[is_finite].clip(0, 1))

    def _check_boxes(self) -> None:
        near_corners = self.boxes[:, :2]
        far_corners = self.boxes[:, 2:]
        if len(far_corners) and (far_corners > _LARGEST_FRACTION).all():
            raise RoverError(
                "The boxes of Proposals seem to be in pixels. Divide them by the image's width "
                "and height, so that they run from 0 to 1."
            )
        is_inside_out = (far_corners < near_corners).any(axis=1)
        if is_inside_out.sum() > len(self.boxes) / 2:
            raise RoverError(
                "The boxes of Proposals seem to end in a width and a height. Give their left, "
                "top, right and bottom edges."
            )

    def _check_shapes(self) -> None:
        count = self.objectness.size
        if (
            self.boxes.shape != (count, 4)
            or self.objectness.shape != (count,)
            or self.probabilities.shape[:-1] != (count,)
        ):
            raise RoverError(
                "Proposals takes boxes, objectness and probabilities of the shapes (n, 4), (n,) "
                f"and (n, classes), even if n is 0; got {self.boxes.shape}, "
                f"{self.objectness.shape} and {self.probabilities.shape}. Reshape them."
            )


def _as_array(values: object) -> Floats:
    if isinstance(values, np.ndarray):
        return values
    try:
        return np.asarray(values, np.float32)
    except (TypeError, ValueError, RuntimeError) as fault:
        raise RoverError(
            f"Proposals takes NumPy arrays, or what converts to them ({fault})."
        ) from fault


class Detector(Protocol):
    """Says where objects may be.

    A subclass sets `name`, perhaps `classes`, and writes `propose`. One that is faster on several
    images at once also sets `batch_size` and writes `propose_many`.
    """

    name: str
    # What the columns of `Proposals.probabilities` stand for. With none, the encoder alone names.
    classes: Sequence[str] = ()
    # How many photos are worth gathering for one call of `propose_many`.
    batch_size: int = 1

    @abstractmethod
    def propose(self, image: Image.Image) -> Proposals:
        """Return the proposals for one RGB image."""

    def propose_many(self, images: Sequence[Image.Image]) -> Sequence[Proposals]:
        """Return each image's proposals, in order. There may be more than `batch_size` images."""
        return [self.propose(image) for image in images]


class Masks(NamedTuple):
    # (n, rows, columns), over the whole image. A mask is where they are positive.
    logits: Floats
    # (n,): the IoU that the model expects each mask to have with a real object.
    ratings: Floats


class SegmentedImage(Protocol):
    """One image that a segmenter is ready to be prompted on. Prompts are fractions of it."""

    @abstractmethod
    def at_points(self, points: Floats) -> Masks:
        """Return masks for `points` (n, 2). A point may give several: a part, and its whole."""

    @abstractmethod
    def in_boxes(self, boxes: Floats) -> Masks:
        """Return one mask for each of `boxes` (n, 4)."""


class Segmenter(Protocol):
    """Outlines whatever is pointed at."""

    name: str

    @abstractmethod
    def encode(self, image: Image.Image) -> SegmentedImage:
        """Do the work that all prompts on one RGB image share."""


class Backbone(Protocol):
    """Describes each patch of a picture, for learning a user's things and knowing one again."""

    @property
    def fingerprint(self) -> str:
        """Changes with the weights and preprocessing, but not with the device or precision."""

    def features(self, image: Image.Image, columns: int, rows: int) -> Floats:
        """Return unit vectors of the shape (rows, columns, layers, width), the last layer last."""


class Signal(Protocol):
    """Something further to know about an object, such as its colour or the text on it."""

    # Values are stored under this name, so change it when the method changes.
    name: str

    @abstractmethod
    def measure(self, image: Image.Image, boxes: Sequence[Box]) -> Sequence[JsonValue]:
        """Return a value that JSON can hold for each box, in whole pixels of this RGB image."""


class SurfaceModel(Protocol):
    """Describes each patch of a surface, for inspection."""

    @property
    def fingerprint(self) -> str:
        """Changes with the weights and preprocessing, but not with the device or precision."""

    def patches(self, image: Image.Image) -> Floats:
        """Return two unit vectors for each patch, with the shape (rows, columns, 2, width)."""

    def signature(self, crop: Image.Image) -> Floats:
        """Return a unit vector for what is in the middle of a crop."""


class Reader(Protocol):
    """Reads printed text."""

    name: str

    def read(self, image: Image.Image) -> Sequence[Line]:
        """Return the lines in an RGB image, with boxes in its pixels."""
