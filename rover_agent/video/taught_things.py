"""Taught names as further guesses of the detector's in a video, so that they are tracked."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.geometry import Floats, iou
from rover_agent.perception.few_shot.views import read_features
from rover_agent.perception.percepts import Percept
from rover_agent.perception.regions import Regions
from rover_agent.perception.tiling import to_fractions, whole_window
from rover_agent.search.backend import Backend
from rover_agent.search.learned import stored_detector
from rover_agent.search.merging import MERGING
from rover_agent.search.taught import as_confidence
from rover_agent.video.detections import class_of
from rover_agent.video.tracker import TRACK_LIFE

if TYPE_CHECKING:
    from rover_agent.perception.few_shot.detector import TaughtDetector

_log = logging.getLogger(__name__)


class TaughtThings:
    """It uses the heads as they are when its first frame comes."""

    def __init__(self, backend: Backend, namespace: str) -> None:
        self._backend = backend
        self._namespace = namespace
        self._detectors = cache(self._read_detectors)

    def _read_detectors(self) -> "dict[str, TaughtDetector]":
        """A name that the detector knows is tracked as it is."""
        lessons = self._backend.store.lessons
        detectors = {}
        for name in lessons.names(self._namespace):
            if name in self._backend.perceiver.detector.classes:
                continue
            try:
                stored = stored_detector(self._backend, self._namespace, name)
            except RoverError as fault:
                _log.warning("Taught names are not tracked: %s", fault)
                return {}
            if stored is not None:
                _, detectors[name] = stored
        return detectors

    @property
    def has_names(self) -> bool:
        return bool(self._detectors())

    def added_to(
        self, percepts: Sequence[Percept], image: Image.Image, regions: Regions
    ) -> list[Percept]:
        """Return a frame's percepts, with those of the taught things."""
        perceiver = self._backend.perceiver
        percepts = list(percepts)
        if not self.has_names:
            return percepts
        features = cache(partial(read_features, perceiver.backbone, image))
        new: list[tuple[str, Box, float]] = []
        for name, detector in self._detectors().items():
            fractions, scores, _ = detector.detect_in(features(detector.patches))
            boxes = fractions * np.array(image.size * 2, np.float32)
            for box, score in zip(boxes, map(as_confidence, scores.tolist()), strict=True):
                if score < TRACK_LIFE.min_confidence:
                    break
                if (row := _tracked_twin(box, percepts)) is None:
                    new.append((name, Box(*box.round(1).tolist()), score))
                else:
                    guesses = {**(percepts[row].guesses or {}), name: score}
                    percepts[row] = replace(percepts[row], guesses=guesses)
        return [*percepts, *self._read(image, regions, new)]

    def _read(
        self, image: Image.Image, regions: Regions, found: Sequence[tuple[str, Box, float]]
    ) -> list[Percept]:
        if not found:
            return []
        perceiver = self._backend.perceiver
        boxes = np.array([box for _, box, _ in found], np.float32)
        vectors = regions.read(to_fractions(boxes, whole_window(image.size)))
        backgrounds = perceiver.background(vectors).tolist()
        return [
            Percept(box, name, score, {name: score}, (), vector, background)
            for (name, box, score), vector, background in zip(
                found, vectors, backgrounds, strict=True
            )
        ]


def _tracked_twin(box: Floats, percepts: Sequence[Percept]) -> int | None:
    """The row of the percept on the same thing, if that would be tracked anyway."""
    (shares,) = iou(box[None], np.array([percept.box for percept in percepts], np.float32))
    shares *= [class_of(percept)[0] >= TRACK_LIFE.min_confidence for percept in percepts]
    shares[0] = 0  # the scene
    return int(shares.argmax()) if shares.max() > MERGING.same_object_iou else None
