"""How well an object answers a query, and when the answer is "not seen".

The constants are tuned with benchmarks/search.py and benchmarks/not_seen.py.
"""

import re
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy.special import expit

from rover_agent.geometry import Floats
from rover_agent.memory.records import StoredObject
from rover_agent.perception.perceiver import LOGIT_SCALE, Perceiver

SYNONYM_COSINE = 0.955
_DETECTOR_WEIGHT = 0.5
# "Vehicle" is close to the detector's "car", but a bus that is no car must not lose by it.
_SAME_NAME_COSINE, _DOUBT_FOR_SAME_NAME, _DOUBT_FOR_CLOSE_NAME = 0.977, 0.003, 0.2
# Spreads scores so that they read roughly as the chance that a hit is right.
_SCORE_POWER = 0.5

_OBJECTS_PER_PHOTO = 100
_CUT_AT_TEN_PHOTOS, _CUT_GROWTH, _LOWEST_CUT, _HIGHEST_CUT = 0.125, 0.27, 0.1, 0.55

_EXAMPLE_MIDPOINT, _EXAMPLE_SHARPNESS, _EXAMPLE_QUALITY_WEIGHT = 0.82, 25.0, 0.02


def index_rows(vectors: Floats, background: Floats, quality: Floats) -> Floats:
    """Vectors with the per-object terms appended, so that an inner product tracks the score."""
    return np.column_stack([vectors, background / LOGIT_SCALE, np.log(quality)]).astype(np.float32)


def text_probes(vectors: Floats) -> Floats:
    """Text vectors with the weights of those terms appended."""
    weights = np.tile(np.array([-1, 1 / LOGIT_SCALE], np.float32), (len(vectors), 1))
    return np.hstack([vectors, weights])


class Query(Protocol):
    @property
    def probe(self) -> Floats:
        """What to ask the index."""

    @property
    def detector_classes(self) -> frozenset[str]:
        """The detector's names for the same thing."""

    def scores(self, objects: Sequence[StoredObject]) -> Floats: ...

    def cut_off(self, searched: int) -> float:
        """The score that the best of `searched` objects needs, for the thing to count as seen."""


def phrase_of(text: str) -> str:
    """The words that go into the encoder's prompt, which brings its own article."""
    phrase = " ".join(text.lower().split()).strip(".?! ")
    return re.sub(r"^(an? (photo|picture|image) of )?((a|an|the|my|any) )?", "", phrase) or text


def _columns(objects: Sequence[StoredObject]) -> tuple[Floats, Floats]:
    vectors = np.stack([found.percept.vector for found in objects])
    return vectors, np.array([found.percept.quality for found in objects], np.float32)


class TextQuery:
    def __init__(
        self, text: str, perceiver: Perceiver, class_lists: Sequence[tuple[str, ...]]
    ) -> None:
        self._vector = perceiver.embed_query(phrase_of(text))
        self.probe = text_probes(self._vector[None])[0]
        # A query would never beat its own name, so its synonyms leave the competition.
        names = perceiver.name_vectors
        self._rivals = names[names @ self._vector < SYNONYM_COSINE]
        likeness = [(c, perceiver.vectors_of(c) @ self._vector) for c in class_lists if c]
        self.detector_classes = frozenset(
            classes[cosines.argmax()]
            for classes, cosines in likeness
            if cosines.max() >= SYNONYM_COSINE
        )
        self.is_detector_name = any(cosines.max() >= _SAME_NAME_COSINE for _, cosines in likeness)
        self._doubt = _DOUBT_FOR_SAME_NAME if self.is_detector_name else _DOUBT_FOR_CLOSE_NAME

    def belief(self, found: StoredObject) -> float | None:
        """The detector's probability for this thing. None if it could not have named it."""
        known, guesses = self.detector_classes.intersection(found.classes), found.percept.guesses
        return (
            max(guesses.get(name, 0) for name in known) if known and guesses is not None else None
        )

    def scores(self, objects: Sequence[StoredObject]) -> Floats:
        vectors, quality = _columns(objects)
        own = np.exp(LOGIT_SCALE * (vectors @ self._vector).astype(np.float64))
        rivals = np.exp(LOGIT_SCALE * (vectors @ self._rivals.T).astype(np.float64)).sum(axis=1)
        scores = own / (own + rivals) * quality
        for row, found in enumerate(objects if self.detector_classes else ()):
            if (belief := self.belief(found)) is not None:
                belief = min(1, belief + self._doubt)
                scores[row] = scores[row] ** (1 - _DETECTOR_WEIGHT) * belief**_DETECTOR_WEIGHT
        return np.asarray(scores**_SCORE_POWER, np.float32)

    def cut_off(self, searched: int) -> float:
        # The more is searched, the better the best look-alike of an absent thing.
        cut = _CUT_AT_TEN_PHOTOS * (searched / (10 * _OBJECTS_PER_PHOTO)) ** _CUT_GROWTH
        return float(np.clip(cut, _LOWEST_CUT, _HIGHEST_CUT))


class ExampleQuery:
    detector_classes: frozenset[str] = frozenset()

    def __init__(self, vector: Floats) -> None:
        self._vector = vector
        self.probe = np.append(vector, np.array([0, _EXAMPLE_QUALITY_WEIGHT], np.float32))

    def scores(self, objects: Sequence[StoredObject]) -> Floats:
        vectors, quality = _columns(objects)
        likeness = vectors @ self._vector + _EXAMPLE_QUALITY_WEIGHT * np.log(quality)
        return np.asarray(expit(_EXAMPLE_SHARPNESS * (likeness - _EXAMPLE_MIDPOINT)))

    def cut_off(self, searched: int) -> float:
        return 0.5


class NamedQuery:
    """For views that a filter has already identified. The clearest come first."""

    detector_classes: frozenset[str] = frozenset()

    def __init__(self, width: int) -> None:
        self.probe = np.eye(1, width + 2, width + 1, np.float32)[0]

    def scores(self, objects: Sequence[StoredObject]) -> Floats:
        return np.asarray(0.9 + 0.1 * _columns(objects)[1])

    def cut_off(self, searched: int) -> float:
        return 0.0


def weakest_kept(best: float, cut_off: float) -> float:
    """Once a thing counts as seen, further sightings need less proof, but not much less."""
    return float("inf") if best < cut_off else max(0.7 * cut_off, min(0.5 * best, 0.3))
