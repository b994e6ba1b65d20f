"""Finding products in a photo: name its main one, then look closely at the other things in it.

A box read from the patch grid tells a carton from a melon, but not one yoghurt from the next, so
here crops are worth their cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rover_agent.catalog.crops import CLOSE_UP, CropReader, EncodedCrop
from rover_agent.catalog.findings import DOUBT, LISTED_SCORE, Finding, listed
from rover_agent.catalog.spotting import Spot, find_spots, largest_gap
from rover_agent.evidence import Box
from rover_agent.geometry import box_area, inside


@dataclass(frozen=True)
class MainProductSettings:
    """When the whole photo is enough to name its main product. Tuned with benchmarks/catalog.py."""

    # A promising spot with more than this share of the main spot's weight is its rival.
    rival_weight: float = 0.5
    # With no rival, the whole photo is enough if the product covers this share of it...
    min_area: float = 0.2
    # ...or has more than this share among the products.
    clear_share: float = 0.9
    # A close-up is clearer than the whole photo if its best fit is this much higher.
    clearer_by: float = 0.04


@dataclass(frozen=True)
class ProductSearchSettings:
    """Which spots get a close-up. Tuned with benchmarks/catalog.py."""

    # A spot is promising if it fits some product better than this.
    min_fit: float = -0.22
    # How much the logarithm of a spot's weight adds to its fit, when spots are put in order.
    weight_bonus: float = 0.02
    # A spot with less than this share of the main spot's area is passed over.
    min_area_beside_main: float = 0.12
    # A box is covered by another if more than this share of it lies inside.
    covered_share: float = 0.7
    # The search goes on until it has this many products, even if fewer were asked for...
    min_products: int = 3
    # ...or until this many close-ups in a row have shown nothing new.
    max_misses: int = 3
    # The prominence of every product but the main one.
    background_prominence: float = 0.4
    # A spot that matches nothing is reported if the detector believes in it this much.
    thing_objectness: float = 0.5
    # So is any close-up that fits some product this well, since it knows few kinds of packaging.
    goods_fit: float = -0.12


MAIN_PRODUCT = MainProductSettings()
PRODUCT_SEARCH = ProductSearchSettings()


class Searched(NamedTuple):
    findings: list[Finding]
    # The things that were seen, whether or not they had a close-up.
    spots: list[Spot]


def find_products(reader: CropReader, whole: EncodedCrop, scene: Finding, limit: int) -> Searched:
    """Return the findings of a search for `limit` products. Some may show nothing listed.

    `whole` is the encoded photo, and `scene` is what it shows as a whole.
    """
    spots = _spots_in(reader, whole)
    if not spots:
        return Searched([scene], [])
    main_spot = max(spots, key=lambda spot: spot.fits[scene.best] + _weight_bonus(spot))
    main = _main_product(reader, scene, main_spot, spots)
    best_background_score = LISTED_SCORE + PRODUCT_SEARCH.background_prominence / 2
    if limit == 1 and main.score > best_background_score:
        return Searched([main], [])
    for tile in reader.encode_tiles(detect=True):
        spots += _spots_in(reader, tile)
    min_area = PRODUCT_SEARCH.min_area_beside_main * box_area(main_spot.box)
    others = [spot for spot in spots if spot is not main_spot and box_area(spot.box) >= min_area]
    findings = [main, *_background_products(reader, main, others, limit)]
    findings += _products_in_gaps(reader, listed(findings), limit)
    return Searched(findings, [main_spot, *others])


def unmatched(searched: Searched, taken: Sequence[Box]) -> list[tuple[Box, bool]]:
    """Return the things outside the `taken` boxes, each with whether it may yet be a product."""
    examined = {finding.box: finding for finding in searched.findings}
    # Without a spot, a finding is the whole photo, and points at nothing in it.
    findings = searched.findings if searched.spots else []
    things = [finding.box for finding in findings if _is_like_the_goods(finding)]
    for spot in searched.spots:
        is_clear = spot.objectness >= PRODUCT_SEARCH.thing_objectness or spot is searched.spots[0]
        if is_clear and not spot.is_bystander:
            things.append(spot.group)
    promising = {spot.group for spot in searched.spots if _is_promising(spot)}
    found: dict[Box, bool] = {}
    for box in things:
        finding = examined.get(box)
        is_covered = any(_either_covers(box, other) for other in (*taken, *found))
        if not is_covered and finding is None:
            found[box] = box in promising
        elif not is_covered and finding is not None and not finding.is_listed:
            found[box] = finding.margin > -DOUBT.sure_margin
    return list(found.items())


def _main_product(
    reader: CropReader, scene: Finding, main_spot: Spot, spots: list[Spot]
) -> Finding:
    """The photo as a whole names its main product, unless that is a small part of it."""
    from_scene = replace(scene, box=main_spot.group)
    is_alone = _is_alone(main_spot, spots)
    area = box_area(main_spot.group) / box_area(scene.box)
    is_clear = area >= MAIN_PRODUCT.min_area or scene.shares.max() > MAIN_PRODUCT.clear_share
    # Feedback on close-ups says nothing about a whole photo, so it needs a close-up to apply.
    stands_out = is_alone and is_clear and not reader.feedback.has_close_ups
    if scene.margin > 0 and (area >= CLOSE_UP.fills_photo or stands_out):
        return from_scene
    close = _look_closely(reader, main_spot.group)
    if close.is_rejected:
        return close
    # One fruit of a pile says less than the pile, so a close-up must be clearly better.
    is_clearer = close.ranking.max() > scene.ranking.max() + MAIN_PRODUCT.clearer_by
    is_scene_sure = scene.margin > DOUBT.sure_margin
    if not is_clearer and (is_alone or is_scene_sure or not close.is_listed):
        return from_scene
    return Finding(
        box=main_spot.group,
        ranking=(scene.ranking + close.ranking) / 2,
        presence=np.maximum(scene.presence, close.presence),
        vector=max(scene, close, key=lambda finding: finding.presence.max()).vector,
    )


def _background_products(
    reader: CropReader, main: Finding, spots: list[Spot], limit: int
) -> list[Finding]:
    """Close-ups of the other spots, the most promising first."""
    findings: list[Finding] = []
    misses = 0
    for spot in sorted(spots, key=lambda spot: -spot.fits.max() - _weight_bonus(spot)):
        known = listed([main, *findings])
        has_enough = len(known) >= max(limit, PRODUCT_SEARCH.min_products)
        if has_enough or misses == PRODUCT_SEARCH.max_misses:
            break
        is_taken = any(_either_covers(spot.box, other.box) for other in known)
        if is_taken or not _is_promising(spot):
            continue
        close = _look_closely(reader, spot.group)
        misses = 0 if close.is_new(known) else misses + 1
        findings.append(_in_background(close))
    return findings


def _products_in_gaps(reader: CropReader, known: list[Finding], limit: int) -> list[Finding]:
    """The detector knows few kinds of packaging, so what it passed over is looked at too."""
    findings = list(known)
    while 0 < len(findings) < limit:
        gap = largest_gap(reader.photo, [finding.box for finding in findings])
        if gap is None:
            break
        left, top, right, bottom = map(round, gap)
        close = reader.classify(reader.encode((left, top, right, bottom)), gap)
        is_unlisted_product = not close.is_listed and _is_like_the_goods(close)
        if not close.is_new(listed(findings)) and not is_unlisted_product:
            break
        findings.append(_in_background(close))
    return findings[len(known) :]


def _spots_in(reader: CropReader, crop: EncodedCrop) -> list[Spot]:
    return find_spots(crop, reader.perceiver, reader.feedback.candidates)


def _look_closely(reader: CropReader, box: Box) -> Finding:
    return reader.classify(reader.encode_close_up(box, CLOSE_UP.padding), box)


def _in_background(finding: Finding) -> Finding:
    return replace(finding, prominence=PRODUCT_SEARCH.background_prominence)


def _weight_bonus(spot: Spot) -> np.float64:
    return np.float64(PRODUCT_SEARCH.weight_bonus * np.log(spot.weight))


def _is_promising(spot: Spot) -> bool:
    return bool(spot.fits.max() > PRODUCT_SEARCH.min_fit)


def _is_like_the_goods(finding: Finding) -> bool:
    return bool(finding.presence.max() >= PRODUCT_SEARCH.goods_fit)


def _is_alone(main_spot: Spot, spots: list[Spot]) -> bool:
    """Whether no rival lies outside the main spot's group."""
    min_weight = MAIN_PRODUCT.rival_weight * main_spot.weight
    rivals = [spot for spot in spots if spot.weight > min_weight and _is_promising(spot)]
    return all(_covers(main_spot.group, rival.box) for rival in rivals)


def _covers(outer: Box, inner: Box) -> bool:
    share = inside(np.array([inner], np.float32), np.array([outer], np.float32))[0, 0]
    return bool(share > PRODUCT_SEARCH.covered_share)


def _either_covers(first: Box, second: Box) -> bool:
    return _covers(first, second) or _covers(second, first)
