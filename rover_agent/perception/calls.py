"""Calling an encoder or a detector on several images, and checking what comes back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.perception.protocols import Detector, Encoder, PatchGrid, Proposals


class BuiltInEncoder(Encoder, ABC):
    """An encoder whose ways are known, and which can save work by seeing fewer pixels."""

    # The side of the square at which it usually sees an image.
    side: int

    @property
    @abstractmethod
    def is_on_cpu(self) -> bool:
        """If so, several threads may use it at once."""

    @abstractmethod
    def encode_scaled(self, images: Sequence[Image.Image], scale: float) -> Sequence[PatchGrid]:
        """Return `encode_many`, at this share of the usual side."""


class BuiltInDetector(Detector, ABC):
    """A detector whose ways are known."""

    # The length at which it sees an image's shorter side.
    side: int

    @property
    @abstractmethod
    def is_on_cpu(self) -> bool:
        """If so, several threads may use it at once."""


def encoded(encoder: Encoder, images: Sequence[Image.Image], scale: float = 1) -> list[PatchGrid]:
    """Return each image's grid. A user's encoder works at its usual size."""
    if not images:
        return []
    if scale != 1 and isinstance(encoder, BuiltInEncoder):
        return list(encoder.encode_scaled(images, scale))
    grids = list(encoder.encode_many(images))
    if len(grids) != len(images):
        raise RoverError(f"The encoder {encoder.name} must give a PatchGrid for each image.")
    return grids


def proposed(detector: Detector, images: Sequence[Image.Image]) -> list[Proposals]:
    """Return each image's proposals."""
    if not images:
        return []
    found = list(detector.propose_many(images))
    if len(found) != len(images):
        raise RoverError(f"The detector {detector.name} must give Proposals for each image.")
    for proposals in found:
        _check_proposals(detector, proposals)
    return found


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
