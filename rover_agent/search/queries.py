"""How well an object answers a query, and when the answer is "not seen"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit, softmax

from rover_agent.geometry import Floats
from rover_agent.media.filenames import composed
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.percepts import LOGIT_SCALE
from rover_agent.store.index_rows import text_probes
from rover_agent.store.records import StoredObject

_OBJECTS_PER_PHOTO = 100
_MOST_IN_ONE_PHOTO = 200


@dataclass(frozen=True)
class TextScoring:
    """Tuned with benchmarks/search.py."""

    # Names with this cosine to the query mean the same thing, and from the second on are its name.
    synonym_cosine: float = 0.955
    same_name_cosine: float = 0.977
    # The detector's part in the score, where it knows the class.
    detector_weight: float = 0.5
    # Added to its belief. "Vehicle" is close to its "car", but a bus must not lose by that.
    doubt_for_same_name: float = 0.003
    doubt_for_close_name: float = 0.2
    # Spreads scores so that they read roughly as the chance that a hit is right.
    power: float = 0.5


@dataclass(frozen=True)
class CutOff:
    """The score from which a thing counts as seen. Tuned with benchmarks/not_seen.py."""

    at_ten_photos: float = 0.125
    # The power of the number of objects searched by which it grows.
    growth: float = 0.27
    lowest: float = 0.1
    highest: float = 0.55
    # Further sightings need a share of the cut-off, and a share of the best score up to a cap.
    further_share_of_cut: float = 0.7
    further_share_of_best: float = 0.5
    further_cap: float = 0.3
    # A glance's scores stay below a large memory's cut-off. From this one on, they count anyway.
    clear_glimpse: float = 0.33


@dataclass(frozen=True)
class SureScore:
    """The score from which a name is sure. Tuned with benchmarks/contents.py."""

    # Within one photo, for a name that the detector knows, and for any other.
    detector_name: float = 0.3
    other_name: float = 0.42
    # The second of those once a close look has doubled a photo's objects, since masks score high.
    other_name_among_masks: float = 0.58
    # The power of the number of objects searched by which they grow.
    growth: float = 0.12
    highest: float = 0.75
    # Under this many times that score, a sure hit is still worth a second look.
    firm_factor: float = 1.4
    # What is not sure leaves an answer in doubt from this share of the cut-off on.
    doubtful_share: float = 0.6
    # So does a nested box in which the detector has this belief.
    doubtful_belief: float = 0.3


@dataclass(frozen=True)
class ExampleScoring:
    """Tuned with benchmarks/search.py."""

    # The cosine that scores 0.5.
    midpoint: float = 0.82
    sharpness: float = 25.0
    quality_weight: float = 0.02
    # The score from which a likeness is sure.
    sure: float = 0.9


TEXT_SCORING = TextScoring()
CUT_OFF = CutOff()
SURE_SCORE = SureScore()
EXAMPLE_SCORING = ExampleScoring()


class Query(Protocol):
    @property
    def probe(self) -> Floats:
        """What to ask the index."""

    @property
    def detector_classes(self) -> frozenset[str]:
        """The detector's names for the same thing."""

    def scores(self, objects: Sequence[StoredObject]) -> Floats:
        """From 0 to 1, for each object."""

    def cut_off(self, searched: int) -> float:
        """The score that the best of `searched` objects needs, for the thing to count as seen."""

    def sure_from(self, searched: int) -> float:
        """The score that one of `searched` objects needs, to be sure."""


def phrase_of(text: str) -> str:
    """The words that go into the encoder's prompt, which brings its own article."""
    phrase = " ".join(composed(text).lower().split()).strip(".?! ")
    return re.sub(r"^(an? (photo|picture|image) of )?((a|an|the|my|any) )?", "", phrase) or text


def _vectors_of(objects: Sequence[StoredObject]) -> Floats:
    return np.stack([found.percept.vector for found in objects])


def _qualities_of(objects: Sequence[StoredObject]) -> Floats:
    return np.array([found.percept.quality for found in objects], np.float32)


def _quality_probe(width: int) -> Floats:
    probe = np.zeros(width + 2, np.float32)
    probe[-1] = 1  # an index row's last term is its quality
    return probe


class TextQuery:
    """Words compete with the everyday names for each object, and the detector has its say."""

    def __init__(
        self, text: str, perceiver: Perceiver, class_lists: Sequence[tuple[str, ...]]
    ) -> None:
        self._vector = perceiver.embed_query(phrase_of(text))
        self.probe = text_probes(self._vector[None])[0]
        # A query would never beat its own name, so its synonyms leave the competition.
        self._names = perceiver.name_vectors
        self._is_rival = self._names @ self._vector < TEXT_SCORING.synonym_cosine
        closest = {}
        for classes in filter(None, class_lists):
            cosines = perceiver.vectors_of(classes) @ self._vector
            closest[classes[cosines.argmax()]] = cosines.max()
        self.detector_classes = frozenset(
            name for name, cosine in closest.items() if cosine >= TEXT_SCORING.synonym_cosine
        )
        self.is_detector_name = any(
            cosine >= TEXT_SCORING.same_name_cosine for cosine in closest.values()
        )

    def belief(self, found: StoredObject) -> float | None:
        """The detector's probability for this thing. None if it could not have named it."""
        known = self.detector_classes.intersection(found.classes)
        guesses = found.percept.guesses
        if not known or guesses is None:
            return None
        return max(guesses.get(name, 0) for name in known)

    def scores(self, objects: Sequence[StoredObject]) -> Floats:
        vectors = _vectors_of(objects)
        own = np.exp(LOGIT_SCALE * (vectors @ self._vector).astype(np.float64))
        cosines = (vectors @ self._names.T)[:, self._is_rival]  # (objects, rivals)
        rivals = np.exp(LOGIT_SCALE * cosines.astype(np.float64)).sum(axis=1)
        scores = own / (own + rivals) * _qualities_of(objects)
        if self.detector_classes:
            for row, found in enumerate(objects):
                scores[row] = self._fused(scores[row], self.belief(found))
        return np.asarray(scores**TEXT_SCORING.power, np.float32)

    def rival_shares(self, found: StoredObject) -> Floats:
        """Each everyday name's share of the object, where it competes with this query."""
        cosines = np.where(self._is_rival, self._names @ found.percept.vector, -np.inf)
        own = self._vector @ found.percept.vector
        return np.asarray(softmax(LOGIT_SCALE * np.append(cosines, own))[:-1])

    def _fused(self, score: float, belief: float | None) -> float:
        """The weighted geometric mean of the encoder's score and the detector's belief."""
        if belief is None:
            return score
        if self.is_detector_name:
            belief += TEXT_SCORING.doubt_for_same_name
        else:
            belief += TEXT_SCORING.doubt_for_close_name
        weight = TEXT_SCORING.detector_weight
        return float(score ** (1 - weight) * min(1, belief) ** weight)

    def cut_off(self, searched: int) -> float:
        # The more is searched, the better the best look-alike of an absent thing.
        growth = (searched / (10 * _OBJECTS_PER_PHOTO)) ** CUT_OFF.growth
        return float(np.clip(CUT_OFF.at_ten_photos * growth, CUT_OFF.lowest, CUT_OFF.highest))

    def sure_from(self, searched: int) -> float:
        in_one = SURE_SCORE.detector_name
        if not self.is_detector_name:
            sizes = (_OBJECTS_PER_PHOTO, _MOST_IN_ONE_PHOTO)
            bars = (SURE_SCORE.other_name, SURE_SCORE.other_name_among_masks)
            in_one = float(np.interp(searched, sizes, bars))
        growth = max(1, searched / _MOST_IN_ONE_PHOTO) ** SURE_SCORE.growth
        return min(in_one * growth, SURE_SCORE.highest)

    def may_be_sure(self, found: StoredObject) -> bool:
        """Whether a high score is all that this object needs to be sure."""
        return True


class AnyQuery:
    """For a description that names no thing, as "something red" does. The clearest come first."""

    detector_classes: frozenset[str] = frozenset()

    def __init__(self, width: int) -> None:
        self.probe = _quality_probe(width)

    def scores(self, objects: Sequence[StoredObject]) -> Floats:
        return np.asarray(_qualities_of(objects) ** TEXT_SCORING.power)

    def cut_off(self, searched: int) -> float:
        return CUT_OFF.highest

    def sure_from(self, searched: int) -> float:
        return SURE_SCORE.highest


class ExampleQuery:
    """Things that look like one vector."""

    detector_classes: frozenset[str] = frozenset()

    def __init__(self, vector: Floats) -> None:
        self._vector = vector
        self.probe = np.append(vector, np.array([0, EXAMPLE_SCORING.quality_weight], np.float32))

    def scores(self, objects: Sequence[StoredObject]) -> Floats:
        likeness = _vectors_of(objects) @ self._vector
        likeness += EXAMPLE_SCORING.quality_weight * np.log(_qualities_of(objects))
        return np.asarray(expit(EXAMPLE_SCORING.sharpness * (likeness - EXAMPLE_SCORING.midpoint)))

    def cut_off(self, searched: int) -> float:
        return 0.5

    def sure_from(self, searched: int) -> float:
        return EXAMPLE_SCORING.sure


class NamedQuery:
    """For views that a filter has already identified. The clearest come first."""

    detector_classes: frozenset[str] = frozenset()

    def __init__(self, width: int) -> None:
        self.probe = _quality_probe(width)

    def scores(self, objects: Sequence[StoredObject]) -> Floats:
        return np.asarray(0.9 + 0.1 * _qualities_of(objects))

    def cut_off(self, searched: int) -> float:
        return 0.0

    def sure_from(self, searched: int) -> float:
        return 0.0


def weakest_kept(best: float, cut_off: float) -> float:
    """Once a thing counts as seen, further sightings need less proof, but not much less."""
    if best < cut_off:
        return float("inf")
    by_best = min(CUT_OFF.further_share_of_best * best, CUT_OFF.further_cap)
    return max(CUT_OFF.further_share_of_cut * cut_off, by_best)
