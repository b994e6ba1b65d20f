"""What one place in a photo may show, and how that becomes a score."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from rover_agent.evidence import Box
from rover_agent.geometry import Floats, areas

# The presence of every product in a picture that looks like a rejected photo.
REJECTED = -1.0
# From this score upwards, a match is a product of the catalog.
LISTED_SCORE = 0.5
_LEAST_PACK_SHARE = 0.1


@dataclass(frozen=True)
class MatchScoringSettings:
    """How fits become a score. Tuned with benchmarks/catalog.py."""

    # Multiplies the fits before the products compete for a picture.
    sharpness: float = 50.0
    # What the best product's lead over the next one lacks of this is taken off the margin.
    full_lead: float = 0.04
    # The margin at which a score has risen half of its way.
    half_rise_margin: float = 0.025
    # One part of that rise is always given, and the other in proportion to the product's share.
    base_weight: float = 0.7
    share_weight: float = 0.3


@dataclass(frozen=True)
class MatchDoubtSettings:
    """Below any of these, a match is doubtful. Tuned with benchmarks/catalog.py."""

    # Its product's share among all the products.
    sure_share: float = 0.75
    # Its finding's margin, by the fit alone and after the checks.
    sure_margin: float = 0.02
    sure_checked_margin: float = 0.028


MATCH_SCORING = MatchScoringSettings()
DOUBT = MatchDoubtSettings()


@dataclass(frozen=True, eq=False)
class Finding:
    """A box in a photo, and its fits with every product. The two differ only by feedback."""

    box: Box
    # (products,): the fits that say which product it is.
    ranking: Floats
    # (products,): the fits that say whether it is that product at all.
    presence: Floats
    # Less than 1 for a product beside the photo's main one, which then scores lower.
    prominence: float = 1.0
    max_score: float = 1.0
    # (width,): what the fits are of. None for a logo.
    vector: Floats | None = None
    # The part of the photo that the vector was read from.
    window: Box | None = None
    # The margin after the checks for an unlisted sibling, if they were made.
    checked_margin: float | None = None

    @property
    def best(self) -> int:
        """The row of the product that it most likely is."""
        return int(self.ranking.argmax())

    @property
    def margin(self) -> float:
        """From 0 on, it shows a listed product."""
        return self._fit_margin if self.checked_margin is None else self.checked_margin

    @property
    def pack_box(self) -> Box:
        """Its box, or the window that it was named from if the box is a small part of that."""
        window = self.window or self.box
        own, whole = areas(np.array([self.box, window], np.float32))
        return window if own < _LEAST_PACK_SHARE * whole else self.box

    @property
    def is_marginal(self) -> bool:
        if self.checked_margin is not None and self.checked_margin < DOUBT.sure_checked_margin:
            return True
        return self._fit_margin < DOUBT.sure_margin

    @property
    def _fit_margin(self) -> float:
        """The best product's presence, less a penalty if the next one is close behind."""
        full_lead = MATCH_SCORING.full_lead
        lead = full_lead
        if len(self.ranking) > 1:
            second, first = np.sort(self.ranking)[-2:]
            lead = min(first - second, full_lead)
        return float(self.presence[self.best] + lead - full_lead)

    @property
    def is_listed(self) -> bool:
        """Whether it shows a product of the catalog."""
        return self.margin >= 0

    @property
    def is_rejected(self) -> bool:
        """Whether it looks like a photo that was said to show nothing listed."""
        return bool(self.presence.max() == REJECTED)

    @property
    def shares(self) -> Floats:
        """(products,): how likely each product is, if it is one of them. They sum to 1."""
        return np.asarray(softmax(MATCH_SCORING.sharpness * self.ranking.astype(np.float64)))

    @property
    def score(self) -> float:
        """From 0 to 1, and at least `LISTED_SCORE` if it is listed."""
        scoring = MATCH_SCORING
        # From -1 to 1, and slowly, so that two sure findings still rank by their margins.
        rise = self.margin / (abs(self.margin) + scoring.half_rise_margin)
        if rise < 0:
            return (1 + rise) / 2 * self.prominence
        weight = scoring.base_weight + scoring.share_weight * float(self.shares.max())
        # The checks have weighed the product against its siblings already.
        confidence = rise * (weight if self.checked_margin is None else 1) * self.prominence
        return min(LISTED_SCORE + confidence / 2, self.max_score)

    def is_new(self, others: Iterable["Finding"]) -> bool:
        """Return whether it shows a listed product that none of `others` shows."""
        return self.is_listed and all(self.best != other.best for other in others)


def listed(findings: Iterable[Finding]) -> list[Finding]:
    """Return those of `findings` that show a product of the catalog."""
    return [finding for finding in findings if finding.is_listed]
