"""How confirmed and rejected photos change a picture's fit with each product.

Treating confirmed photos as further catalog photos would not do: a photo from a shop resembles any
other from that shop, so confirmed products would swallow their unconfirmed siblings.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from rover_agent.catalog.candidates import Candidates
from rover_agent.catalog.findings import MATCH_SCORING, REJECTED
from rover_agent.evidence import Box
from rover_agent.geometry import Floats, Ints, unit
from rover_agent.memory import Collection

# The stored key of a rejected photo, which shows nothing from the catalog.
NOT_LISTED = ""
_NO_ROW = -1


@dataclass(frozen=True)
class FeedbackSettings:
    """Which confirmed and rejected photos bear on a picture. Tuned with benchmarks/catalog.py."""

    # Only this many of the closest count.
    nearest_photos: int = 160
    # This many of the best-fitting products are ranked again, along with the confirmed ones.
    shortlist: int = 40
    # From this cosine with a confirmed photo, a picture shows a listed product.
    same_product_cosine: float = 0.85
    # From this one it is nearly the same photo, and the confirmed product's fit is boosted...
    same_photo_cosine: float = 0.96
    # ...by up to this much, on a curve of this power.
    same_photo_boost: float = 5.0
    same_photo_power: int = 6
    # A picture is rejected if it is this much closer to a rejected photo than to the catalog's...
    rejection_lead: float = 0.05
    # ...or if its cosine with the rejected photo is above this.
    rejection_cosine: float = 0.99


@dataclass(frozen=True)
class DomainShiftSettings:
    """The regression from catalog photos to shop photos. Tuned with benchmarks/catalog.py."""

    # A wider kernel carries what one product showed to less similar products.
    kernel_width: float = 3.0
    # A larger penalty needs more confirmed photos for the same shift.
    ridge: float = 2.0


@dataclass(frozen=True)
class RerankingSettings:
    """The classifier among products that get confused. Tuned with benchmarks/catalog.py."""

    # A wider kernel lets a confirmed photo bear on less similar pictures.
    kernel_width: float = 0.2
    # The most that one photo can add to a fit, or take from it.
    strength: float = 0.1
    # How many steps it is trained for, and how far each one goes.
    steps: int = 60
    step_size: float = 0.1


FEEDBACK_SETTINGS = FeedbackSettings()
DOMAIN_SHIFT = DomainShiftSettings()
RERANKING = RerankingSettings()


@dataclass(frozen=True, eq=False)
class Feedback:
    """The photos that `Catalog.confirm` was given, and the candidates that they concern."""

    candidates: Candidates
    # (photos, width).
    vectors: Floats
    # (photos,): the row of the product that each shows, or `_NO_ROW` if it was rejected.
    rows: Ints
    # Whether any of them is a crop, and not a whole photo.
    has_close_ups: bool

    @classmethod
    def of(cls, candidates: Candidates, collections: list[Collection]) -> Self:
        """Return the feedback in `collections`. Where they disagree, the first one counts."""
        latest: dict[tuple[str, Box | None], tuple[int, Floats]] = {}
        for collection in reversed(collections):
            space = collection.space()
            embedded = collection.derived(partial(collection.embedded, space), space.id)
            for exemplar, vector in embedded:
                is_rejected = exemplar.key == NOT_LISTED
                row = _NO_ROW if is_rejected else candidates.rows_by_key.get(exemplar.key)
                if row is not None:
                    # Later feedback on a picture overrules earlier feedback, until it is undone.
                    latest[exemplar.digest, exemplar.box] = (row, vector)
        vectors = np.array([vector for _, vector in latest.values()], np.float32)
        return cls(
            candidates=candidates,
            vectors=vectors.reshape(-1, candidates.name_vectors.shape[1]),
            rows=np.array([row for row, _ in latest.values()], np.int64),
            has_close_ups=any(box is not None for _, box in latest),
        )

    def ranking_and_presence(self, vector: Floats) -> tuple[Floats, Floats]:
        """Return two fits of `vector` (width,) with each product, as a `Finding` holds them."""
        fits = self.candidates.fits(vector[None])[0]
        if not len(self.rows):
            return fits, fits
        cosines = self.vectors @ vector
        nearest = np.argsort(-cosines, kind="stable")[: FEEDBACK_SETTINGS.nearest_photos]
        confirmed = nearest[self.rows[nearest] != _NO_ROW]
        ranking = fits.copy()
        presence = fits.copy()
        if len(confirmed):
            rows = self.rows[confirmed]
            best_rows = np.argsort(-fits)[: FEEDBACK_SETTINGS.shortlist]
            shortlist = np.union1d(best_rows, rows)
            adapted = _Adaptation(self.candidates, shortlist, self.vectors[confirmed], rows)
            adapted_fits = adapted.fits(vector)
            # Products off the shortlist gain only as much as the one on it that gained least.
            ranking += (adapted_fits - fits[shortlist]).min()
            ranking[shortlist] = adapted_fits
            boosts = np.zeros_like(fits)
            np.maximum.at(boosts, rows, _same_photo_boosts(cosines[confirmed]))
            ranking += boosts
            closeness = cosines[confirmed] - FEEDBACK_SETTINGS.same_product_cosine
            np.maximum.at(presence, rows, closeness)
        closest = nearest[0]
        if self.rows[closest] == _NO_ROW and cosines[closest] > self._rejection_cosine(vector):
            presence[:] = REJECTED
        return ranking, presence

    def vouches_for(self, row: int, vector: Floats) -> bool:
        """Return whether a confirmed photo of this product is close to `vector`."""
        cosines = self.vectors[self.rows == row] @ vector
        return bool(cosines.max(initial=0) >= FEEDBACK_SETTINGS.same_product_cosine)

    def _rejection_cosine(self, vector: Floats) -> float:
        """The cosine with a rejected photo above which this picture is rejected too."""
        settings = FEEDBACK_SETTINGS
        with_catalog = float((self.candidates.photo_vectors @ vector).max(initial=0))
        to_beat = max(with_catalog, settings.same_product_cosine)
        return min(to_beat + settings.rejection_lead, settings.rejection_cosine)


class _Adaptation:
    """Fits with a shortlist of products, adapted to the confirmed photos.

    `shortlist` holds sorted rows. `confirmed` (photos, width) shows the products in `rows`.
    """

    def __init__(
        self, candidates: Candidates, shortlist: Ints, confirmed: Floats, rows: Ints
    ) -> None:
        self._candidates = candidates
        self._shortlist = shortlist
        self._confirmed = confirmed
        # (photos,): the place in the shortlist of the product that each confirmed photo shows.
        self._labels = np.searchsorted(shortlist, rows)
        # (shortlist, width) each. A product with no photo has a prototype of zeros, and no shift.
        prototypes = _prototypes(candidates, shortlist)
        self._in_the_shop = _shifted(prototypes, prototypes[self._labels], confirmed)
        has_photo = prototypes.any(axis=1, keepdims=True)
        self._shifts = ((self._in_the_shop - prototypes) * has_photo).astype(np.float32)

    def fits(self, vector: Floats) -> Floats:
        """(shortlist,). Confirmed products, and those mistaken for them, compete once more."""
        predicted = self._shifted_fits(self._confirmed).argmax(axis=1)
        mistaken = np.setdiff1d(predicted, self._labels)
        rivals = np.union1d(self._labels, mistaken)
        # A product with no confirmed photo is stood for by how it is expected to look in the shop.
        examples = np.vstack([self._confirmed, self._in_the_shop[mistaken]]).astype(np.float32)
        labels = np.append(self._labels, mistaken)
        weights = _classifier_weights(
            examples,
            targets=labels[:, None] == rivals,
            prior=self._shifted_fits(examples)[:, rivals],
        )
        corrections = _kernel(vector[None], examples, RERANKING.kernel_width) @ weights
        fits = self._shifted_fits(vector[None])[0]
        reranked = fits[rivals] + corrections[0]
        # Only the order among the rivals changes: their best fit stays what it was.
        fits[rivals] = reranked - reranked.max() + fits[rivals].max()
        return np.asarray(fits)

    def _shifted_fits(self, vectors: Floats) -> Floats:
        """(vectors, shortlist)."""
        fits = self._candidates.fits(vectors)[:, self._shortlist]
        return np.asarray(fits + vectors @ self._shifts.T)


def _kernel(first: Floats, second: Floats, width: float) -> Floats:
    """(first, second): 1 for equal unit vectors, and less the further they are apart."""
    return np.asarray(np.exp((first @ second.T - 1) / width))


def _same_photo_boosts(cosines: Floats) -> Floats:
    settings = FEEDBACK_SETTINGS
    above = (cosines - settings.same_photo_cosine).clip(min=0)
    sameness = above / (1 - settings.same_photo_cosine)
    return np.asarray(settings.same_photo_boost * sameness**settings.same_photo_power)


def _prototypes(candidates: Candidates, rows: Ints) -> Floats:
    """(rows, width): the mean direction of each product's catalog photos."""
    sums = [candidates.photo_vectors[candidates.photo_span(row)].sum(axis=0) for row in rows]
    return unit(np.array(sums))


def _shifted(prototypes: Floats, in_catalog: Floats, in_shop: Floats) -> Floats:
    """How `prototypes` would look in the shop, by kernel ridge regression on pairs of vectors."""
    has_photo = in_catalog.any(axis=1)
    anchors = in_catalog[has_photo]
    gram = _kernel(anchors, anchors, DOMAIN_SHIFT.kernel_width)
    penalty = DOMAIN_SHIFT.ridge * np.eye(len(anchors))
    weights = np.linalg.solve(gram + penalty, in_shop[has_photo] - anchors)
    shifts = _kernel(prototypes, anchors, DOMAIN_SHIFT.kernel_width) @ weights
    return unit(prototypes + shifts)


def _classifier_weights(
    examples: Floats, targets: NDArray[np.bool_], prior: Floats
) -> NDArray[np.float64]:
    """(examples, classes): kernel logistic regression, which corrects the fits in `prior`."""
    gram = _kernel(examples, examples, RERANKING.kernel_width)
    weights = np.zeros(targets.shape)
    for _ in range(RERANKING.steps):
        shares = softmax(MATCH_SCORING.sharpness * (prior + gram @ weights), axis=1)
        errors = targets - shares
        weights += RERANKING.step_size * (RERANKING.strength * errors - weights)
    return weights
