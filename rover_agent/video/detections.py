"""The boxes of one frame that are worth tracking, from the detector alone or from both models."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, box_area, edge_margin, suppress
from rover_agent.perception.labelling import likely_classes
from rover_agent.perception.percepts import Percept
from rover_agent.perception.proposing import PROPOSING
from rover_agent.perception.protocols import Proposals
from rover_agent.perception.tiling import to_pixels, whole_window
from rover_agent.video import pixel_cues
from rover_agent.video.association import Detection
from rover_agent.video.tracker import TRACK_LIFE


@dataclass(frozen=True)
class Trackable:
    """Which boxes are tracked. Tuned with benchmarks/frames.py."""

    # A box that covers more of the frame is not.
    max_share: float = 0.9
    # The quality from which a box without classes is. Traced boxes never reach it.
    classless_quality: float = 0.5
    # A box within this share of the frame's shorter side touches its edge.
    edge_share: float = 0.01


TRACKABLE = Trackable()


@dataclass(frozen=True)
class Proposal:
    """One of the detector's boxes, in pixels."""

    box: Box
    objectness: float
    guesses: dict[str, float]

    @property
    def needs_encoder(self) -> bool:
        """Whether it may be tracked by its quality, for want of a class."""
        best_quality = self.objectness**PROPOSING.objectness_power
        return not self.guesses and best_quality >= TRACKABLE.classless_quality


def best_of(proposals: Proposals, classes: Sequence[str], size: tuple[int, int]) -> list[Proposal]:
    """The proposals that would become percepts if the frame were encoded."""
    fractions = proposals.boxes.clip(0, 1)
    rows = suppress(fractions, proposals.objectness, PROPOSING.detected_iou)[: PROPOSING.detected]
    corners = to_pixels(fractions, whole_window(size)).tolist()
    found = [
        Proposal(
            box=Box(*(round(edge, 1) for edge in corners[row])),
            objectness=float(proposals.objectness[row]),
            guesses=likely_classes(classes, proposals.probabilities[row]),
        )
        for row in rows
    ]
    return [one for one in found if one.box.x0 < one.box.x1 and one.box.y0 < one.box.y1]


def class_of(percept: Percept) -> tuple[float, dict[str, float]]:
    """How sure it is that this is one whole object, and of which classes."""
    if percept.guesses:
        return _confidence(percept.guesses), percept.guesses
    # A detector without classes, or a user's box.
    return (1.0 if percept.quality >= TRACKABLE.classless_quality else 0.0), {percept.label: 1.0}


def _confidence(guesses: dict[str, float]) -> float:
    return min(1.0, sum(guesses.values()))


def from_proposals(image: Image.Image, proposals: Sequence[Proposal]) -> list[Detection]:
    found = (
        _detection(image, one.box, _confidence(one.guesses), one.guesses, None) for one in proposals
    )
    return [seen for seen in found if seen is not None]


def from_percepts(image: Image.Image, percepts: Sequence[Percept]) -> list[Detection]:
    found = (_detection(image, one.box, *class_of(one), one.vector) for one in percepts)
    return [seen for seen in found if seen is not None]


def _detection(
    image: Image.Image,
    box: Box,
    confidence: float,
    classes: dict[str, float],
    vector: Floats | None,
) -> Detection | None:
    share = box_area(box) / (image.width * image.height)
    if confidence < TRACK_LIFE.min_confidence or share > TRACKABLE.max_share:
        return None
    is_cut = edge_margin(box, image.size) < TRACKABLE.edge_share * min(image.size)
    return Detection(box, confidence, classes, vector, pixel_cues.colours(image, box), is_cut)
