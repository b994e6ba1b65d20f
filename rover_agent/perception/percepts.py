"""An object as the models saw it."""

from dataclasses import dataclass

from rover_agent.evidence import Box
from rover_agent.geometry import Floats

SCENE_LABEL = "scene"
# Turns the cosine between a region and a phrase into a logit.
LOGIT_SCALE = 60.0
# Search takes the logarithm of a quality.
MIN_QUALITY = 1e-6
# That of a glance's box once its photo has been looked at. Only its id still finds it.
SUPERSEDED_QUALITY = 5e-7
# That of a line of text or a barcode, which is likewise in no index of vectors and in no list.
LINE_QUALITY = 3e-7
# That of a box from a taught head, which keeps it out of the way of every other name.
TAUGHT_QUALITY = 1e-7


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
