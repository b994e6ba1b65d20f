"""Finding products in a photo: read it whole, spot the things in it, and look closely at each.

A box read from the patch grid tells a carton from a melon, but not one yoghurt from the next, so
here crops are worth their cost. The constants are tuned with benchmarks/catalog.py.
"""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image
from scipy.special import softmax

from rover_agent.catalog import spotting
from rover_agent.catalog.lessons import REJECTED, SHARPNESS, Lessons
from rover_agent.catalog.results import Match
from rover_agent.catalog.spotting import LogoMap, Spot
from rover_agent.evidence import Box
from rover_agent.geometry import Floats, inside
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.regions import Regions
from rover_agent.perception.tiling import Window, tiles

# A product that fills less of the photo than this is read from a crop.
_CLOSE_UP_BELOW, _CLOSE_UP_MARGIN, _CLOSE_UP_MIN_SHARE = 0.2, 0.08, 0.2
_FILLS_THE_PHOTO, _CLEARER = 0.55, 0.04
_WORTH_A_LOOK, _SMALLEST_BESIDE_MAIN, _SIZE_PULL, _MISSES_IN_A_ROW = -0.22, 0.12, 0.02, 3
_BACKDROP_PROMINENCE = 0.4
_LOGO_WORTH_A_LOOK, _FURTHER_LOGO, _LOGO_MISSES_IN_A_ROW = -0.05, -0.02, 2
_SMALL_LOGO, _LOGO_MARGIN, _SCENE_SHARE, _PATCH_CREDIT = 0.03, 0.6, 1 / 3, 0.07
_PRESENCE_SCALE, _MAX_LEAD = 0.025, 0.04
_SURE_SHARE, _SURE_MARGIN = 0.75, 0.02
_ALTERNATIVES = 3


@dataclass(frozen=True, eq=False)
class _Finding:
    box: Box
    ranking: Floats
    presence: Floats
    prominence: float = 1.0
    ceiling: float = 1.0

    @property
    def best(self) -> int:
        return int(self.ranking.argmax())

    @property
    def margin(self) -> float:
        """Above 0 for a product of the catalog. A clear lead over the next one helps."""
        top = np.sort(self.ranking)[-2:]
        lead = min(top[-1] - top[0], _MAX_LEAD) if len(top) > 1 else _MAX_LEAD
        return float(self.presence[self.best] + lead - _MAX_LEAD)

    @property
    def shares(self) -> Floats:
        return np.asarray(softmax(SHARPNESS * self.ranking.astype(np.float64)))

    @property
    def score(self) -> float:
        """From 0.5 upwards if it is listed."""
        # A slow rise, so that two sure findings still rank by their margins.
        rise = self.margin / (abs(self.margin) + _PRESENCE_SCALE)
        if rise < 0:
            return (1 + rise) / 2 * self.prominence
        sure = rise * (0.7 + 0.3 * float(self.shares.max())) * self.prominence
        return min(0.5 + sure / 2, self.ceiling)


def _with_patches(whole: _Finding, peaks: Floats, box: Box) -> _Finding:
    """A small logo leaves little trace in a picture's own vector, and shows in its patches."""
    if whole.presence.max() == REJECTED:
        return whole
    ranking, presence = (
        np.asarray(_SCENE_SHARE * fits + (1 - _SCENE_SHARE) * peaks + _PATCH_CREDIT, np.float32)
        for fits in (whole.ranking, whole.presence)
    )
    return _Finding(box, ranking, presence)


def _area(box: Box) -> float:
    return (box.x1 - box.x0) * (box.y1 - box.y0)


def close_up(box: Box, size: tuple[int, int], margin: float = _CLOSE_UP_MARGIN) -> Window:
    """The part of a photo from which the product in `box` is read."""
    extent = np.array([box.x1 - box.x0, box.y1 - box.y0]) * (1 + 2 * margin)
    extent = np.maximum(extent, max(extent.max() / 2, _CLOSE_UP_MIN_SHARE * min(size), 1))
    centre = np.array([box.x0 + box.x1, box.y0 + box.y1]) / 2
    low = np.floor((centre - extent / 2).clip(0))
    high = np.ceil(np.minimum(centre + extent / 2, size))
    return int(low[0]), int(low[1]), int(high[0]), int(high[1])


def teaching_window(box: Box, size: tuple[int, int]) -> Window | None:
    """What a later match of this product would read. None for the whole photo."""
    is_whole = _area(box) >= _FILLS_THE_PHOTO * size[0] * size[1]
    return None if is_whole else close_up(box, size)


def _covered(box: Box, other: Box) -> bool:
    return bool(inside(np.array([box], np.float32), np.array([other], np.float32))[0, 0] > 0.7)


@dataclass(frozen=True)
class Matcher:
    perceiver: Perceiver
    lessons: Lessons
    image: Image.Image

    def _read(self, window: Window) -> tuple[Image.Image, Window, Regions]:
        picture = self.image.crop(window)
        return picture, window, self.perceiver.regions(picture)

    def _judged(self, regions: Regions, box: Box) -> _Finding:
        return _Finding(box, *self.lessons.judge(regions.read_scene()[0]))

    def _looked_at(self, box: Box) -> _Finding:
        return self._judged(self._read(close_up(box, self.image.size))[2], box)

    def _things(self, picture: Image.Image, window: Window, regions: Regions) -> list[Spot]:
        lineup = self.lessons.lineup
        return spotting.things(picture, window, regions, self.perceiver.detector, lineup)

    def _subject(self, scene: _Finding, spots: list[Spot]) -> tuple[_Finding, Spot | None]:
        """The photo as a whole names its main product, unless that is a small part of it."""
        if not spots:
            return scene, None
        main = max(spots, key=lambda s: s.fits[scene.best] + _SIZE_PULL * np.log(s.weight))
        rivals = [s for s in spots if s.weight > main.weight / 2 and s.fits.max() > _WORTH_A_LOOK]
        is_alone = all(_covered(s.box, main.group) for s in rivals)
        share = _area(main.group) / _area(scene.box)
        is_plain = share >= _CLOSE_UP_BELOW or scene.shares.max() > 0.9
        is_enough = share >= _FILLS_THE_PHOTO or (is_alone and is_plain)
        if self.lessons.has_close_ups:  # which say nothing about a whole photo
            is_enough = share >= _FILLS_THE_PHOTO
        if scene.margin > 0 and is_enough:
            return replace(scene, box=main.group), main
        close = self._looked_at(main.group)
        if close.presence.max() == REJECTED:
            return close, main
        # One fruit of a pile says less than the pile, so a close-up must be clearly better.
        is_clearer = close.ranking.max() > scene.ranking.max() + _CLEARER
        if not is_clearer and (is_alone or scene.margin > _SURE_MARGIN or close.margin < 0):
            return replace(scene, box=main.group), main
        ranking = (scene.ranking + close.ranking) / 2
        return _Finding(main.group, ranking, np.maximum(scene.presence, close.presence)), main

    def _products(self, scene: _Finding, spots: list[Spot], most: int) -> list[_Finding]:
        subject, main = self._subject(scene, spots)
        found, misses = [subject], 0
        if main is None or (most == 1 and subject.score > 0.5 + _BACKDROP_PROMINENCE / 2):
            return found
        for window in tiles(*self.image.size):
            spots = spots + self._things(*self._read(window))
        smallest = _SMALLEST_BESIDE_MAIN * _area(main.box)
        spots = [s for s in spots if s is not main and _area(s.box) >= smallest]
        for spot in sorted(spots, key=lambda s: -s.fits.max() - _SIZE_PULL * np.log(s.weight)):
            seen = [finding for finding in found if finding.margin >= 0]
            if len(seen) >= max(most, 3) or misses == _MISSES_IN_A_ROW:
                break
            is_taken = any(
                _covered(spot.box, other.box) or _covered(other.box, spot.box) for other in seen
            )
            if spot.fits.max() > _WORTH_A_LOOK and not is_taken:
                close = self._looked_at(spot.group)
                is_new = close.margin >= 0 and all(close.best != other.best for other in seen)
                misses = 0 if is_new else misses + 1
                found.append(replace(close, prominence=_BACKDROP_PROMINENCE))
        return found + self._in_the_gaps([f for f in found if f.margin >= 0], most)

    def _in_the_gaps(self, seen: list[_Finding], most: int) -> list[_Finding]:
        """The detector knows few kinds of packaging, so what it passed over is looked at too."""
        found: list[_Finding] = []
        while seen and len(seen + found) < most:
            gap = spotting.largest_gap(self.image, [finding.box for finding in seen + found])
            if gap is None:
                break
            left, top, right, bottom = map(round, gap)
            close = self._judged(self._read((left, top, right, bottom))[2], gap)
            if close.margin < 0 or any(close.best == other.best for other in seen + found):
                break
            found.append(replace(close, prominence=_BACKDROP_PROMINENCE))
        return found

    def _logo_at(self, spot: Spot) -> _Finding:
        view = self._read(close_up(spot.box, self.image.size, _LOGO_MARGIN))
        close, inner = self._judged(view[2], spot.box), LogoMap(*view, self.lessons.lineup)
        return _with_patches(close, inner.peaks, inner.box_of(spot.row))

    def _logos(self, scene: _Finding, whole: LogoMap, most: int) -> list[_Finding]:
        lineup = self.lessons.lineup
        maps = [whole, *(LogoMap(*self._read(tile), lineup) for tile in tiles(*self.image.size))]
        peaks = np.array([one.peaks for one in maps])
        main = _with_patches(scene, peaks.max(axis=0), scene.box)
        box = maps[int(peaks[:, main.best].argmax())].box_of(main.best)
        found, misses = [replace(main, box=box)], 0
        is_small = _area(box) < _SMALL_LOGO * _area(scene.box)
        if is_small and main.margin > _LOGO_WORTH_A_LOOK:
            close = self._logo_at(Spot(box, box, main.ranking, 0, main.best))
            if close.presence.max() == REJECTED:
                found = [close]
            elif close.best == main.best and close.margin > 0:
                presence = np.maximum(main.presence, (main.presence + close.presence) / 2)
                found = [_Finding(close.box, main.ranking, presence)]
        # Similar brands light up on one logo, so a further one must hold up at close range.
        for spot in sorted((s for one in maps for s in one.spots()), key=lambda s: -s.weight):
            seen = [finding for finding in found if finding.margin >= 0]
            if len(seen) >= most or misses == _LOGO_MISSES_IN_A_ROW or spot.weight < _FURTHER_LOGO:
                break
            if all(spot.row != finding.best for finding in found):
                close = self._logo_at(spot)
                is_new = close.margin >= 0 and all(close.best != other.best for other in seen)
                misses = 0 if is_new else misses + 1
                if is_new:
                    found.append(replace(close, ceiling=max(found[0].score - 1e-3, 0.5)))
        return found

    @single_threaded_numpy()
    def findings(self, most: int) -> list[_Finding]:
        lineup, whole = self.lessons.lineup, self._read((0, 0, *self.image.size))
        scene = self._judged(whole[2], Box(*map(float, whole[1])))
        if scene.presence.max() == REJECTED:
            return [scene]
        found = []
        if not lineup.is_logo.all():
            found += self._products(scene, self._things(*whole), most)
        if lineup.is_logo.any():
            found += self._logos(scene, LogoMap(*whole, lineup), most)
        return found

    def match(self, source: str, k: int, min_score: float | None) -> list[Match]:
        products, best = self.lessons.lineup.products, dict[int, Match]()
        for finding in self.findings(k):
            shares, top = finding.shares, finding.score
            order = np.argsort(-finding.ranking, kind="stable")[: k + _ALTERNATIVES].tolist()
            for row in order[: 1 if min_score is None else k]:
                score = float(top * (shares[row] / shares[order[0]]) ** 0.5)
                is_kept = finding.margin >= 0 if min_score is None else score >= min_score
                if is_kept and (row not in best or score > best[row].score):
                    best[row] = Match(
                        **dict(products[row].product()),
                        score=score,
                        box=finding.box,
                        source=source,
                        doubtful=bool(shares[row] < _SURE_SHARE or finding.margin < _SURE_MARGIN),
                        alternatives=[products[r].sku for r in order if r != row][:_ALTERNATIVES],
                    )
        return sorted(best.values(), key=lambda match: -match.score)[:k]
