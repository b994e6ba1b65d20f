"""From a photo to its matches: read it whole, search it for products and logos, and rank them."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from rover_agent.catalog.crops import CropReader, encode_together
from rover_agent.catalog.feedback import Feedback
from rover_agent.catalog.findings import DOUBT, Finding
from rover_agent.catalog.logo_search import find_logos
from rover_agent.catalog.product_search import find_products
from rover_agent.catalog.results import Match
from rover_agent.evidence import Box
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.tiling import whole_window

_ALTERNATIVES = 3


def readers_of(
    perceiver: Perceiver, feedback: Feedback, photos: Sequence[Image.Image]
) -> list[CropReader]:
    """Return a reader for each photo. Several photos have their first pass as one batch.

    Close-ups cannot join it, since each is chosen by what the one before it showed.
    """
    if len(photos) == 1:
        return [CropReader(perceiver, feedback, photos[0])]
    parts = [(photo, whole_window(photo.size)) for photo in photos]
    crops = encode_together(perceiver, parts, detect=not feedback.candidates.is_logo.all())
    return [CropReader(perceiver, feedback, whole.picture, whole) for whole in crops]


def match_photo(
    reader: CropReader, source: str, limit: int, min_score: float | None = None
) -> list[Match]:
    """Return up to `limit` products in the reader's photo, best first, each at its best box.

    Without `min_score`, each finding gives its best product, if that is listed. With it, each gives
    all that score so much. Boxes are in pixels of `reader.photo`, which is called `source`.
    """
    products = reader.feedback.candidates.products
    best: dict[int, Match] = {}
    for finding in _findings(reader, limit):
        if min_score is None and not finding.is_listed:
            continue
        order = np.argsort(-finding.ranking, kind="stable")[: limit + _ALTERNATIVES].tolist()
        rows = order[:1] if min_score is None else order[:limit]
        shares = finding.shares
        top_score = finding.score
        is_marginal = finding.margin < DOUBT.sure_margin
        for row in rows:
            # A runner-up scores less than the best product, by the root of the odds between them.
            odds = shares[row] / shares[order[0]]
            score = float(top_score * odds**0.5)
            is_enough = min_score is None or score >= min_score
            is_best_yet = row not in best or score > best[row].score
            if is_enough and is_best_yet:
                others = [products[other].sku for other in order if other != row]
                best[row] = Match(
                    **dict(products[row].product()),
                    score=score,
                    box=finding.box,
                    source=source,
                    doubtful=bool(is_marginal or shares[row] < DOUBT.sure_share),
                    alternatives=others[:_ALTERNATIVES],
                )
    return sorted(best.values(), key=lambda match: -match.score)[:limit]


@single_threaded_numpy()
def _findings(reader: CropReader, limit: int) -> list[Finding]:
    whole = reader.encode_whole()
    scene = reader.classify(whole, Box(*map(float, whole.window)))
    if scene.is_rejected:
        return [scene]
    is_logo = reader.feedback.candidates.is_logo
    findings = []
    if not is_logo.all():
        findings += find_products(reader, whole, scene, limit)
    if is_logo.any():
        findings += find_logos(reader, whole, scene, limit)
    return findings
