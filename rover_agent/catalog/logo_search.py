"""Finding logos in a photo: name its main brand, then check the other likely ones close up."""

from dataclasses import dataclass, replace

import numpy as np

from rover_agent.catalog.crops import CropReader, EncodedCrop
from rover_agent.catalog.findings import LISTED_SCORE, Finding, listed
from rover_agent.catalog.logo_maps import LogoMap
from rover_agent.evidence import Box
from rover_agent.geometry import Floats, box_area

# A further logo scores at least this much less than the main one, so that it is listed after it.
_SCORE_GAP = 1e-3


@dataclass(frozen=True)
class LogoSearchSettings:
    """How logos are scored, and which get a close-up. Tuned with benchmarks/catalog.py."""

    # The weight of a picture's own vector in a brand's fit. Its best patches have the rest.
    scene_weight: float = 1 / 3
    # This is added to that blend.
    patch_bonus: float = 0.07
    # The main logo gets a close-up if it covers less than this share of the photo...
    small_area: float = 0.03
    # ...and its margin is above this.
    min_margin: float = -0.05
    # A further brand gets a close-up from this peak...
    min_further_peak: float = -0.02
    # ...until this many close-ups in a row have shown nothing new.
    max_misses: int = 2
    # The room on each side of a logo in its close-up, as a share of its size.
    padding: float = 0.6


LOGO_SEARCH = LogoSearchSettings()


def find_logos(reader: CropReader, whole: EncodedCrop, scene: Finding, limit: int) -> list[Finding]:
    """Return the findings of a search for `limit` logos. The first may show nothing listed.

    `whole` is the encoded photo, and `scene` is what it shows as a whole.
    """
    candidates = reader.feedback.candidates
    maps = [LogoMap(whole, candidates)]
    maps += [LogoMap(tile, candidates) for tile in reader.encode_tiles()]
    main = _main_logo(reader, scene, maps)
    return [main, *_further_logos(reader, main, maps, limit)]


def _main_logo(reader: CropReader, scene: Finding, maps: list[LogoMap]) -> Finding:
    peaks = np.array([logo_map.peaks for logo_map in maps])  # (maps, products)
    main = _with_patches(scene, peaks.max(axis=0), scene.box)
    clearest = maps[int(peaks[:, main.best].argmax())]
    main = replace(main, box=clearest.box_of(main.best))
    is_small = box_area(main.box) < LOGO_SEARCH.small_area * box_area(scene.box)
    if not is_small or main.margin <= LOGO_SEARCH.min_margin:
        return main
    close = _look_closely(reader, main.box, main.best)
    if close.is_rejected:
        return close
    if close.best == main.best and close.margin > 0:
        mean_presence = (main.presence + close.presence) / 2
        return Finding(close.box, main.ranking, np.maximum(main.presence, mean_presence))
    return main


def _further_logos(
    reader: CropReader, main: Finding, maps: list[LogoMap], limit: int
) -> list[Finding]:
    """Similar brands light up on one logo, so a further one must hold up at close range."""
    spots = [spot for logo_map in maps for spot in logo_map.spots()]
    max_score = max(main.score - _SCORE_GAP, LISTED_SCORE)
    findings: list[Finding] = []
    misses = 0
    for spot in sorted(spots, key=lambda spot: -spot.peak):
        known = listed([main, *findings])
        is_too_faint = spot.peak < LOGO_SEARCH.min_further_peak
        if len(known) >= limit or misses == LOGO_SEARCH.max_misses or is_too_faint:
            break
        if any(spot.row == finding.best for finding in [main, *findings]):
            continue
        close = _look_closely(reader, spot.box, spot.row)
        if close.is_new(known):
            findings.append(replace(close, max_score=max_score))
            misses = 0
        else:
            misses += 1
    return findings


def _look_closely(reader: CropReader, box: Box, row: int) -> Finding:
    """What a close-up of `box` shows, with a new box around the brand in `row`."""
    crop = reader.encode_close_up(box, LOGO_SEARCH.padding)
    logo_map = LogoMap(crop, reader.feedback.candidates)
    return _with_patches(reader.classify(crop, box), logo_map.peaks, logo_map.box_of(row))


def _with_patches(whole: Finding, peaks: Floats, box: Box) -> Finding:
    """A small logo leaves little trace in a picture's own vector, and shows in its patches."""
    if whole.is_rejected:
        return whole
    return Finding(box, _blend(whole.ranking, peaks), _blend(whole.presence, peaks))


def _blend(fits: Floats, peaks: Floats) -> Floats:
    weight = LOGO_SEARCH.scene_weight
    return np.asarray(weight * fits + (1 - weight) * peaks + LOGO_SEARCH.patch_bonus, np.float32)
