"""Turning boxes that have been read into percepts, with labels and surroundings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, Ints
from rover_agent.perception.percepts import LOGIT_SCALE, MIN_QUALITY, SCENE_LABEL, Percept
from rover_agent.perception.proposing import PROPOSING, ReadBoxes
from rover_agent.perception.tiling import Window, to_pixels

if TYPE_CHECKING:
    from rover_agent.perception.region_batch import Naming, RegionBatch


@dataclass(frozen=True)
class LabellingSettings:
    """How a box gets its label and its guesses. Tuned with benchmarks/search.py."""

    # The detector's class probabilities below this are not kept.
    min_guess: float = 0.02
    # What a class that the detector is sure of adds to the logit of its nearest everyday name.
    guess_bonus: float = 3.0


LABELLING = LabellingSettings()


@dataclass(frozen=True)
class Labeller:
    """A box's label is the encoder's choice among the everyday names, swayed by the detector."""

    names: Sequence[str]
    # The detector's classes, and the index of each one's nearest everyday name.
    classes: Sequence[str]
    nearest_names: Ints

    def percepts(
        self, batch: "RegionBatch", windows: Sequence[Window], found: Sequence[ReadBoxes]
    ) -> list[list[Percept]]:
        """Return a percept for each box that was read in each of a batch's windows."""
        boxes = [objects.boxes for objects in found]
        if not any(map(len, boxes)):
            return [[] for _ in found]
        vectors = [objects.vectors for objects in found]
        bonuses = [self._bonuses(objects) for objects in found]
        namings = batch.name(boxes, vectors, bonuses, LOGIT_SCALE)
        return list(map(self._in_window, windows, found, namings))

    def _bonuses(self, objects: ReadBoxes) -> Floats:
        """(boxes, names)."""
        bonuses = np.zeros((len(self.names), len(objects.boxes)), np.float32)
        if objects.probabilities is not None and len(self.classes):
            np.add.at(bonuses, self.nearest_names, LABELLING.guess_bonus * objects.probabilities.T)
        return bonuses.T

    def _in_window(self, window: Window, objects: ReadBoxes, naming: "Naming") -> list[Percept]:
        corners = to_pixels(objects.boxes, window).astype(np.float64).round(1).tolist()
        qualities = objects.quality.tolist()
        guesses = self._guesses(objects)
        return [
            Percept(
                box=Box(*corners[row]),
                label=self.names[naming.labels[row]],
                quality=max(qualities[row], MIN_QUALITY),
                guesses=guesses[row],
                surroundings=tuple(self.names[index] for index in naming.surroundings[row]),
                vector=objects.vectors[row],
                background=naming.backgrounds[row],
            )
            for row in range(len(corners))
        ]

    def _guesses(self, objects: ReadBoxes) -> Sequence[dict[str, float] | None]:
        if objects.probabilities is None:
            return [None for _ in objects.boxes]
        return _guesses_by_box(self.classes, objects.probabilities)


def likely_classes(classes: Sequence[str], probabilities: Floats) -> dict[str, float]:
    """Return the guesses that are worth keeping."""
    return _guesses_by_box(classes, probabilities[None])[0]


def _guesses_by_box(classes: Sequence[str], probabilities: Floats) -> list[dict[str, float]]:
    guesses: list[dict[str, float]] = [{} for _ in probabilities]
    rows, columns = np.nonzero(probabilities >= LABELLING.min_guess)
    likely = probabilities[rows, columns].tolist()
    for row, column, probability in zip(rows.tolist(), columns.tolist(), likely, strict=True):
        guesses[row][classes[column]] = round(probability, 3)
    return guesses


def scene_percept(window: Window, vector: Floats, background: float) -> Percept:
    """Return the percept that stands for a whole image."""
    box = Box(*map(float, window))
    return Percept(box, SCENE_LABEL, PROPOSING.scene_quality, {}, (), vector, background)
