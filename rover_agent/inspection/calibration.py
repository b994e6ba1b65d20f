"""Scoring a part's good images against each other, which gives its threshold."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from rover_agent.geometry import Floats
from rover_agent.inspection.bank import PatchBank, image_score
from rover_agent.inspection.quality import ShotQuality
from rover_agent.media.alignment import Mask
from rover_agent.perception.protocols import SurfaceModel


@dataclass(frozen=True)
class CalibrationSettings:
    """Set by `benchmarks/inspection.py --vary`. An enrolled part keeps its stored scores."""

    # A good image that scores less has no real rival, and a moved copy of it is scored instead.
    same_shot: float = 0.01
    # That copy is turned by so many degrees, and shifted by so many pixels across and down.
    turn: float = 4.0
    shift: tuple[int, int] = (3, 2)
    # Two shots of one part differ this many times as much as a shot and its moved copy.
    copy_margin: float = 2.0
    # The score that is guessed from a copy is kept between these.
    lowest_guess: float = 0.05
    highest_guess: float = 0.35
    # A good image that scores over this many times the median is reported as unusual.
    unusual: float = 1.5


CALIBRATION_SETTINGS = CalibrationSettings()


class GoodImage(NamedTuple):
    # That of its exemplar.
    id: int
    # Its full size in pixels, and its rows and columns of patches.
    size: tuple[int, int]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Baseline:
    """What a good part looks like. Each list has one entry for each good image."""

    bank: PatchBank
    sources: list[str]
    images: list[GoodImage]
    # Each good image's score against the others.
    held_out: list[float]
    qualities: list[ShotQuality]
    # A digest of the good images, the mask and the model that the scores are of.
    basis: str

    def unusual_sources(self) -> list[str]:
        """The good images that look unlike the rest, and so make the threshold lenient."""
        limit = CALIBRATION_SETTINGS.unusual * np.median(self.held_out)
        scored = zip(self.sources, self.held_out, strict=True)
        return [source for source, score in scored if score > limit]


def held_out_score(
    bank: PatchBank,
    index: int,
    grid: Floats,
    picture: Image.Image,
    inspected: Mask,
    model: SurfaceModel,
) -> float:
    """The score of the bank's good image at `index`, as if it were a new part.

    `grid` and `picture` are that image's patches and pixels. Only `inspected` patches count.
    """
    settings = CALIBRATION_SETTINGS
    if len(bank.good) > 1:
        score = image_score(bank.heat(grid, without=index) * inspected)
        if score >= settings.same_shot:
            return score
    copy_score = image_score(bank.heat(model.patches(_moved(picture))) * inspected)
    guess = settings.copy_margin * copy_score
    return float(np.clip(guess, settings.lowest_guess, settings.highest_guess))


def _moved(picture: Image.Image) -> Image.Image:
    """Turned and shifted a little, with mirrored borders so that no corner is empty."""
    margin = max(picture.size) // 10 + 1
    padding = ((margin, margin), (margin, margin), (0, 0))
    padded = Image.fromarray(np.pad(np.asarray(picture), padding, "symmetric"))
    moved = padded.rotate(
        CALIBRATION_SETTINGS.turn, Image.Resampling.BICUBIC, translate=CALIBRATION_SETTINGS.shift
    )
    return moved.crop((margin, margin, margin + picture.width, margin + picture.height))
