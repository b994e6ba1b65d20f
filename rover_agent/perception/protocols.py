"""What perception asks of an encoder and of a detector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from PIL import Image

from rover_agent.geometry import Floats


class PatchGrid(Protocol):
    """One image after one encoder pass."""

    @property
    def features(self) -> Floats:
        """(rows, columns, width). Patches of one object have similar features."""

    def read(self, weights: Floats, focus: float) -> Floats:
        """Pool the patches under each row of `weights` (n, rows * columns) into a unit vector.

        `focus` is how much of the model's own attention is kept, from 0 to 1.
        """


class Encoder(Protocol):
    """Puts regions and words into one vector space."""

    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str:
        """Changes with the weights and preprocessing, not with the device or precision."""

    def encode(self, image: Image.Image) -> PatchGrid: ...

    def embed_text(self, phrases: Sequence[str]) -> Floats: ...


@dataclass(frozen=True)
class Proposals:
    """Boxes (n, 4) as fractions of the image, and each one's class probabilities (n, classes)."""

    boxes: Floats
    objectness: Floats
    probabilities: Floats


class Detector(Protocol):
    """Says where objects may be."""

    @property
    def name(self) -> str: ...

    @property
    def classes(self) -> Sequence[str]: ...

    def propose(self, image: Image.Image) -> Proposals: ...


class SurfaceModel(Protocol):
    """Describes each patch of a surface, for inspection."""

    @property
    def fingerprint(self) -> str: ...

    def patches(self, image: Image.Image) -> Floats:
        """(rows, columns, 2, width): two unit vectors for each patch."""

    def signature(self, crop: Image.Image) -> Floats:
        """A unit vector for what is in the middle of a crop."""
