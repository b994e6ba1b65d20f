"""What confirmed photos teach. Tuned with benchmarks/catalog.py.

Treating them as further catalog photos would not do: a photo from a shop resembles any other from
that shop, so confirmed products would swallow their unconfirmed siblings.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.special import softmax

from rover_agent.catalog.lineup import Lineup
from rover_agent.geometry import Floats, Ints, unit
from rover_agent.memory import Collection

# The key of a photo that shows nothing from the catalog, and its row.
NOT_LISTED, _NO_ROW = "", -1
SHARPNESS, REJECTED = 50.0, -1.0
_NEAREST, _CANDIDATES = 160, 40
_SHIFT_WIDTH, _SHIFT_RIDGE = 3.0, 2.0
_CONTEST_WIDTH, _CONTEST_STRENGTH, _CONTEST_STEPS = 0.2, 0.1, 60
# Cosines from which a photo is of a confirmed thing, and from which it is nearly the same photo.
_SAME_THING, _SAME_PHOTO, _SAME_PHOTO_GAIN = 0.85, 0.96, 5.0


def _kernel(first: Floats, second: Floats, width: float) -> Floats:
    return np.asarray(np.exp((first @ second.T - 1) / width))


@dataclass(frozen=True, eq=False)
class Lessons:
    lineup: Lineup
    vectors: Floats
    rows: Ints
    has_close_ups: bool

    @classmethod
    def of(cls, lineup: Lineup, feedback: list[Collection]) -> Self:
        taught: dict[tuple[str, object], tuple[int, Floats]] = {}
        for collection in reversed(feedback):  # the caller's own comes first, and wins
            space = collection.space()
            # A later word on the same picture overrules an earlier one, until it is undone.
            for exemplar, vector in collection.derived(
                partial(collection.embedded, space), space.id
            ):
                row = _NO_ROW if exemplar.key == NOT_LISTED else lineup.rows.get(exemplar.key)
                if row is not None:
                    taught[exemplar.digest, exemplar.box] = row, vector
        vectors = np.array([vector for _, vector in taught.values()], np.float32)
        rows = np.array([row for row, _ in taught.values()], np.int64)
        has_close_ups = any(box is not None for _, box in taught)
        return cls(lineup, vectors.reshape(-1, lineup.words.shape[1]), rows, has_close_ups)

    def judge(self, vector: Floats) -> tuple[Floats, Floats]:
        """For each product: the fit that ranks it, and the fit that says whether it is there."""
        plain = self.lineup.fits(vector[None])[0]
        if not len(self.rows):
            return plain, plain
        cosines = self.vectors @ vector
        nearest = np.argsort(-cosines, kind="stable")[:_NEAREST]
        listed = nearest[self.rows[nearest] != _NO_ROW]
        ranking, presence = plain.copy(), plain.copy()
        if len(listed):
            seen, rows = self.vectors[listed], self.rows[listed]
            candidates = np.union1d(np.argsort(-plain)[:_CANDIDATES], rows)
            adapted = self._adapted(vector, seen, rows, candidates)
            ranking += (adapted - plain[candidates]).min()
            ranking[candidates] = adapted
            boost = np.zeros_like(plain)
            sameness = (cosines[listed] - _SAME_PHOTO).clip(min=0) / (1 - _SAME_PHOTO)
            np.maximum.at(boost, rows, _SAME_PHOTO_GAIN * sameness**6)
            ranking += boost
            np.maximum.at(presence, rows, cosines[listed] - _SAME_THING)
        if self.rows[nearest[0]] == _NO_ROW:
            # It is unknown if it is closer to a rejected photo than to anything known.
            known = max(float((self.lineup.pictures @ vector).max(initial=0)), _SAME_THING)
            if cosines[nearest[0]] > min(known + 0.05, 0.99):
                presence[:] = REJECTED
        return ranking, presence

    def _adapted(self, vector: Floats, seen: Floats, rows: Ints, candidates: Ints) -> Floats:
        lineup, own = self.lineup, np.searchsorted(candidates, rows)
        looks = unit(np.array([lineup.pictures[lineup.span(r)].sum(axis=0) for r in candidates]))
        # How a shop photo differs from a catalog photo carries over to similar products.
        pictured = looks[own].any(axis=1)
        anchors = looks[own][pictured]
        gram = _kernel(anchors, anchors, _SHIFT_WIDTH) + _SHIFT_RIDGE * np.eye(len(anchors))
        shifts = np.linalg.solve(gram, seen[pictured] - anchors)
        expected = unit(looks + _kernel(looks, anchors, _SHIFT_WIDTH) @ shifts)
        moved = ((expected - looks) * looks.any(axis=1, keepdims=True)).astype(np.float32)

        def fits(vectors: Floats) -> Floats:
            return np.asarray(lineup.fits(vectors)[:, candidates] + vectors @ moved.T)

        result = fits(vector[None])[0]
        # Confirmed products, and those mistaken for them, then compete among themselves.
        mistaken = np.setdiff1d(fits(seen).argmax(axis=1), own)
        rivals = np.union1d(own, mistaken)
        examples = np.vstack([seen, expected[mistaken]]).astype(np.float32)
        truth = np.append(own, mistaken)[:, None] == rivals
        prior, kinship = fits(examples)[:, rivals], _kernel(examples, examples, _CONTEST_WIDTH)
        pulls = np.zeros(truth.shape)
        for _ in range(_CONTEST_STEPS):
            errors = truth - softmax(SHARPNESS * (prior + kinship @ pulls), axis=1)
            pulls += 0.1 * (_CONTEST_STRENGTH * errors - pulls)
        contested = result[rivals] + (_kernel(vector[None], examples, _CONTEST_WIDTH) @ pulls)[0]
        result[rivals] = contested - contested.max() + result[rivals].max()
        return np.asarray(result)
