"""One shot to one verdict."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from rover_agent.geometry import Floats
from rover_agent.inspection.bank import (
    PatchBank,
    fitted_threshold,
    flattened,
    image_score,
    threshold,
)
from rover_agent.inspection.confirmed import Learner
from rover_agent.inspection.defects import Defects, as_defect, as_mark
from rover_agent.inspection.masks import ignored, mask_of_boxes
from rover_agent.inspection.part import EnrolledPart, kept_copy
from rover_agent.inspection.quality import measure_quality, reason_to_retake
from rover_agent.inspection.results import Defect, Inspection, as_score
from rover_agent.inspection.shots import Shot
from rover_agent.inspection.spots import SPOT_SETTINGS, hot_spots
from rover_agent.inspection.template import compare
from rover_agent.media.decode import encode, reduced
from rover_agent.media.sources import Source
from rover_agent.memory import Mark, Session

HIGHEST_FALSE_ALARM_RATE = 0.5
_JUST_UNDER_THRESHOLD = 0.99
_SHOWN_SIDE = 640
_NOT_ALIGNED = "The shot cannot be aligned with the template. Check the part and the view."


@dataclass(frozen=True)
class DoubtfulBand:
    """The scores at which a person should look. Set by `benchmarks/inspection.py --vary`."""

    # The band's ends, in multiples of the threshold.
    lowest: float = 0.92
    highest: float = 1.12
    # It reaches lower if that is where this many times the false-alarm rate puts the threshold.
    reviewed_per_alarm: float = 4


DOUBTFUL_BAND = DoubtfulBand()


@dataclass(frozen=True)
class ShotGrader:
    """Gives verdicts on the shots of one call, and remembers the defective ones."""

    session: Session
    part: EnrolledPart
    # Holds the caller's own false alarms, if `part` is in a shared namespace.
    own_part: EnrolledPart
    defects: Defects
    false_alarm_rate: float
    unit: str | None
    remember: bool

    def inspect(self, shot: Shot, template: Shot | None) -> Inspection:
        """Judge a shot against the template, or without one against the part's good images."""
        sample_range = self.part.sample_range()
        if template is None:
            return self._against_good_images(shot.in_range(sample_range))
        sample_range = sample_range or template.range_to_share()
        return self._against_template(
            shot.in_range(sample_range), template.in_range(sample_range).image
        )

    def _against_good_images(self, shot: Shot) -> Inspection:
        baseline = self.part.baseline()
        if reason := reason_to_retake(shot.image, baseline.qualities):
            return _retake(shot, reason)
        bank = baseline.bank
        if self.own_part.collection != self.part.collection:
            own_bank = self.own_part.baseline(required=False).bank
            bank = PatchBank(bank.good, [*bank.harmless, *own_bank.harmless])
        grid = shot.patches
        if grid is None:
            grid = self.part.model.patches(kept_copy(shot.image))
        neighbours = bank.neighbours(flattened(grid))
        held_out = baseline.held_out
        limit = threshold(held_out, self.false_alarm_rate)
        heat = bank.distances(neighbours) / np.float32(limit)

        learned = Learner(self.part, self.own_part, not self.session.is_read_only).learned()
        if learned is not None:
            held_out = learned.held_out
            limit = fitted_threshold(held_out, self.false_alarm_rate)
            # The higher of the two, so that a defect unlike any marked one is still found.
            heat = np.maximum(heat, learned.heat(neighbours, bank.harmless) / np.float32(limit))

        # Where good parts vary widely, defects hide well below the threshold.
        reviewed_rate = DOUBTFUL_BAND.reviewed_per_alarm * self.false_alarm_rate
        review_limit = threshold(held_out, min(reviewed_rate, HIGHEST_FALSE_ALARM_RATE))
        return self._verdict(
            shot,
            heat.reshape(grid.shape[:2]),
            level_of=image_score,
            reach=SPOT_SETTINGS.joined_patches,
            doubtful_from=min(review_limit / limit, DOUBTFUL_BAND.lowest),
            learned_from=learned.count if learned else 0,
        )

    def _against_template(self, shot: Shot, template: Image.Image) -> Inspection:
        if reason := reason_to_retake(shot.image, [measure_quality(template)]):
            return _retake(shot, reason)
        difference = compare(shot.image, template)
        if not difference.is_aligned:
            return _retake(shot, _NOT_ALIGNED)
        return self._verdict(
            shot,
            difference.heat,
            level_of=_peak,
            reach=SPOT_SETTINGS.joined_pixels,
            doubtful_from=DOUBTFUL_BAND.lowest,
        )

    def _verdict(
        self,
        shot: Shot,
        heat: Floats,
        *,
        level_of: Callable[[Floats], float],
        reach: int,
        doubtful_from: float,
        learned_from: int = 0,
    ) -> Inspection:
        """`heat` is in multiples of the threshold, and `level_of` sums it up in one number."""
        heat = heat * ~ignored(self.part.mask(), shot.size, heat.shape)
        spots = hot_spots(heat, shot.size, reach) if level_of(heat) >= 1 else []
        marks = [as_mark(spot, shot, self.part.model, self.unit) for spot in spots]
        standing, dismissed = self.defects.apply_labels(marks)
        if dismissed:
            heat *= ~ignored(mask_of_boxes(mark.box for mark in dismissed), shot.size, heat.shape)

        # What is left around a dismissed spot must not bring the verdict back.
        level = level_of(heat)
        level = max(level, 1.0) if standing else min(level, _JUST_UNDER_THRESHOLD)
        is_all_dismissed = bool(dismissed) and not standing
        result = Inspection(
            source=shot.source.name,
            verdict="defective" if standing else "good",
            score=float(as_score(level)),
            doubtful=doubtful_from <= level <= DOUBTFUL_BAND.highest and not is_all_dismissed,
            defects=self._recorded(shot, standing),
            frame=shot.frame,
            time=shot.time,
            size=shot.size,
            learned_from=learned_from,
        )
        result._preview = _preview(shot)
        heat_levels = (as_score(heat) * 255).round().astype(np.uint8)
        result._heat = encode(Image.fromarray(heat_levels), "PNG", compress_level=3)
        return result

    def _recorded(self, shot: Shot, marks: list[Mark]) -> list[Defect]:
        """The marks as defects, which have ids if the shot is to be remembered and may be."""
        source = shot.source
        is_shared = source.is_remembered and self.session.own_record(source.name) is None
        if not self.remember or not marks or is_shared:
            return [as_defect(mark, source.name) for mark in marks]
        metadata = None
        if shot.frame is not None:  # a frame is kept as a photo that says where it is from
            metadata = {"video": source.name, "frame": shot.frame, "time": shot.time}
            source = self._frame_as_photo(shot)
        if not source.is_remembered:
            self.session.remember_photo(source, metadata, tiling=False)
        defects = []
        for defect_id in self.defects.marks.put(source.name, shot.image, shot.size, marks):
            stored, mark = self.defects.one(defect_id)
            defects.append(as_defect(mark, source.name, stored))
        return defects

    def _frame_as_photo(self, shot: Shot) -> Source:
        """The same pixels from another video get another handle, to be forgotten by themselves."""
        source = Source.of_image(shot.image)
        held = self.session.own_record(source.name)
        if held is None or held.metadata.get("video") == shot.source.name:
            return source
        distinct_name = Source.of_bytes(f"{shot.source.name} {source.name}".encode()).name
        return replace(source, name=distinct_name)


def _peak(heat: Floats) -> float:
    return float(heat.max())


def _retake(shot: Shot, reason: str) -> Inspection:
    result = Inspection(
        source=shot.source.name,
        verdict="retake",
        reason=reason,
        frame=shot.frame,
        time=shot.time,
        size=shot.size,
    )
    result._preview = _preview(shot)
    return result


def _preview(shot: Shot) -> bytes:
    return encode(reduced(shot.image, _SHOWN_SIDE), "JPEG", quality=80)
