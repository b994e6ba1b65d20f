"""From a photo to its matches: read it whole, search it for products and logos, and rank them."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from rover_agent.catalog.crops import CropReader, encode_together
from rover_agent.catalog.feedback import Feedback
from rover_agent.catalog.findings import DOUBT, Finding, listed
from rover_agent.catalog.logo_search import find_logos
from rover_agent.catalog.packs import PackWords
from rover_agent.catalog.product_search import Searched, find_products, unmatched
from rover_agent.catalog.products import StoredProduct
from rover_agent.catalog.results import Match, Matches, Unlisted
from rover_agent.catalog.scanning import Scanned, settled
from rover_agent.catalog.verifying import needs_verifying, verified
from rover_agent.evidence import Box
from rover_agent.memory import holds
from rover_agent.perception.barcodes import scan
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.perception.lines import in_reading_order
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
    reader: CropReader,
    packs: PackWords | None,
    source: str,
    limit: int,
    min_score: float | None = None,
) -> Matches:
    """Return up to `limit` products in the reader's photo, best first, each at its best box.

    Without `min_score`, each finding gives its best product, if that is listed. With it, each gives
    all that score so much. Boxes are in pixels of `reader.photo`, which is called `source`.
    `packs` is None if there is nothing to read words with.
    """
    candidates = reader.feedback.candidates
    findings, spots = _searched(reader, limit)
    are_close = [needs_verifying(finding, reader) for finding in findings]
    lines = packs.reader.read(reader.photo) if packs and any(are_close) else []
    findings = [
        verified(finding, reader, packs, lines) if is_close else finding
        for finding, is_close in zip(findings, are_close, strict=True)
    ]
    codes = scan(reader.photo)
    scanned, findings = settled(findings, codes, candidates)
    best = _best_matches(findings, candidates.products, source, limit, min_score)
    best |= {one.row: _scanned_match(one, candidates.products, source) for one in scanned}
    matches = sorted(best.values(), key=lambda match: -match.score)[:limit]

    taken = [finding.box for finding in listed(findings)] + [one.box for one in scanned]
    printed = in_reading_order([*lines, *codes], lambda line: line.box)
    unlisted = [
        Unlisted(
            source=source,
            box=box,
            doubtful=is_doubtful,
            text=[line.text for line in printed if holds(box, line.box)],
        )
        for box, is_doubtful in unmatched(Searched(findings, spots), taken)
    ]
    return Matches(matches, unlisted)


def _best_matches(
    findings: Sequence[Finding],
    products: Sequence[StoredProduct],
    source: str,
    limit: int,
    min_score: float | None,
) -> dict[int, Match]:
    """By the product's row."""
    best: dict[int, Match] = {}
    for finding in findings:
        if min_score is None and not finding.is_listed:
            continue
        order = np.argsort(-finding.ranking, kind="stable")[: limit + _ALTERNATIVES].tolist()
        rows = order[:1] if min_score is None else order[:limit]
        shares = finding.shares
        top_score = finding.score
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
                    doubtful=bool(finding.is_marginal or shares[row] < DOUBT.sure_share),
                    alternatives=others[:_ALTERNATIVES],
                )
    return best


def _scanned_match(scanned: Scanned, products: Sequence[StoredProduct], source: str) -> Match:
    return Match(
        **dict(products[scanned.row].product()),
        score=1.0,
        box=scanned.box,
        source=source,
        doubtful=bool(scanned.rivals),
        alternatives=[products[row].sku for row in scanned.rivals[:_ALTERNATIVES]],
        code=scanned.code,
    )


@single_threaded_numpy()
def _searched(reader: CropReader, limit: int) -> Searched:
    whole = reader.encode_whole()
    scene = reader.classify(whole, Box(*map(float, whole.window)))
    if scene.is_rejected:
        return Searched([scene], [])
    is_logo = reader.feedback.candidates.is_logo
    searched = Searched([], []) if is_logo.all() else find_products(reader, whole, scene, limit)
    if is_logo.any():
        searched.findings.extend(find_logos(reader, whole, scene, limit))
    return searched
