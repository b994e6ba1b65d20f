"""Whether the product that fits best is the one in the photo, or only its nearest sibling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rover_agent.catalog.crops import CropReader
from rover_agent.catalog.findings import Finding
from rover_agent.catalog.packs import Disagreement, PackWords
from rover_agent.geometry import unit
from rover_agent.perception.lines import Line


@dataclass(frozen=True)
class VerifyingSettings:
    """A logistic regression, fitted on random quarters left out of benchmarks/catalog.py's."""

    # The log-odds of a listed product against which nothing speaks.
    best_odds: float = 3.8
    # They fall as the name fits the photo worse than it fits the catalog's own...
    name_weight: float = 4.7
    # ...as it lacks this lead over every everyday name, up to a limit...
    rival_weight: float = 61.0
    rival_lead: float = 0.02
    most_rival_lack: float = 0.07
    # ...with the product's words that are missing, and with foreign ones...
    missing_weight: float = 2.0
    foreign_weight: float = 3.6
    # ...and as more than the usual share of the difference is of the kind between products.
    difference_weight: float = 9.0
    usual_difference: float = 0.47
    # The margin that one unit of log-odds stands for.
    margin_per_odds: float = 0.016
    # Outside these margins, the fit alone decides.
    lowest_margin: float = -0.1
    highest_margin: float = 0.3
    # The words choose again among this many products, each disagreement costing this much fit.
    reranked: int = 4
    reranking_weight: float = 0.03


VERIFYING = VerifyingSettings()


def needs_verifying(finding: Finding, reader: CropReader) -> bool:
    """Return False for a logo, a clear case, and a product that confirmed photos vouch for."""
    candidates = reader.feedback.candidates
    if finding.vector is None or candidates.is_logo[finding.best]:
        return False
    is_close = VERIFYING.lowest_margin <= finding.margin <= VERIFYING.highest_margin
    return is_close and not reader.feedback.vouches_for(finding.best, finding.vector)


def verified(
    finding: Finding, reader: CropReader, packs: PackWords | None, lines: Sequence[Line]
) -> Finding:
    """Return the finding with the words on the pack in its ranking, and with a checked margin."""
    settings = VERIFYING
    disagreements = {}
    if packs is not None:
        rivals = np.argsort(-finding.ranking)[: settings.reranked].tolist()
        size = reader.photo.size
        box = finding.pack_box
        disagreements = {row: packs.disagreement(row, lines, box, size) for row in rivals}
        costs = settings.reranking_weight * np.array([sum(one) for one in disagreements.values()])
        ranking = finding.ranking.copy()
        ranking[rivals] += costs.max() - costs
        finding = replace(finding, ranking=ranking)
    words = disagreements.get(finding.best, Disagreement())
    doubt = settings.missing_weight * words.missing + settings.foreign_weight * words.foreign
    against_looks = _doubt_from_looks(finding, reader)
    if against_looks is None:
        margin = finding.margin - settings.margin_per_odds * doubt
    else:
        margin = settings.margin_per_odds * (settings.best_odds - against_looks - doubt)
    return replace(finding, checked_margin=margin)


def _doubt_from_looks(finding: Finding, reader: CropReader) -> float | None:
    """In log-odds. None for a product that lacks a photo, or a name which says what it shows."""
    settings = VERIFYING
    candidates = reader.feedback.candidates
    vector = finding.vector
    assert vector is not None
    photos = candidates.photo_vectors[candidates.photo_span(finding.best)]
    if not len(photos):
        return None
    photo = photos[(photos @ vector).argmax()]
    name = candidates.name_vectors[finding.best]
    everyday = reader.perceiver.name_vectors
    if name @ photo <= max((everyday @ photo).max() - settings.rival_lead, 0):
        return None
    name_lack = max(1 - (name @ vector) / (name @ photo), 0)
    lead = name @ vector - (everyday @ vector).max()
    rival_lack = np.clip(settings.rival_lead - lead, 0, settings.most_rival_lack)
    doubt = settings.name_weight * name_lack + settings.rival_weight * rival_lack
    # Light and clutter move a vector in other directions than a change of product does.
    if (directions := candidates.differences) is not None:
        difference = vector - photo
        share = np.linalg.norm(directions @ unit(difference))
        doubt += settings.difference_weight * (share - settings.usual_difference)
    return float(doubt)
