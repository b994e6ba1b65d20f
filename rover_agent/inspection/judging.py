"""One shot to one verdict."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from rover_agent.geometry import Floats
from rover_agent.inspection import masks, shots
from rover_agent.inspection.bank import Bank, threshold, worst
from rover_agent.inspection.defects import Defects, as_defect, described, outline
from rover_agent.inspection.feeds import Taken
from rover_agent.inspection.part import Part, kept_copy
from rover_agent.inspection.results import Defect, Inspection, as_score
from rover_agent.inspection.template import compare
from rover_agent.media.decode import encode, reduced
from rover_agent.media.sources import Source
from rover_agent.memory import Mark, Session

# In multiples of the threshold.
_DOUBTFUL_FROM, _DOUBTFUL_TO = 0.92, 1.12
_REVIEWED_PER_ALARM = 4
_JOINED_PIXELS, _JOINED_PATCHES, _SHOWN_SIDE = 6, 1, 640


@dataclass(frozen=True)
class Judge:
    session: Session
    part: Part
    # Holds the caller's own false alarms, if `part` is in a shared namespace.
    own_part: Part
    defects: Defects
    false_alarm_rate: float
    unit: str | None
    remember: bool

    def inspect(self, taken: Taken, template: Taken | None) -> Inspection:
        shared = self.part.sample_range()
        if template is None:
            return self._verdict(taken.in_range(shared), None)
        shared = shared or template.range_to_share()
        return self._verdict(taken.in_range(shared), template.in_range(shared).image)

    def _verdict(self, taken: Taken, template: Image.Image | None) -> Inspection:
        usual = self.part.standard().shots if template is None else [shots.measure(template)]
        if (fault := shots.fault_of(taken.image, usual)) is not None:
            return _result(taken, None, verdict="retake", reason=fault)
        mask = self.part.collection.settings().get("mask", {})
        if template is None:
            heat, reach = self._against_good_parts(taken), _JOINED_PATCHES
        elif (compared := compare(taken.image, template)).fits:
            heat, reach = compared.heat, _JOINED_PIXELS
        else:
            reason = "The shot cannot be aligned with the template. Check the part and the view."
            return _result(taken, None, verdict="retake", reason=reason)
        heat = heat * ~masks.ignored(mask, taken.size, heat.shape)

        def level() -> float:
            return worst(heat) if template is None else float(heat.max())

        spots = outline(heat, taken.size, reach) if level() >= 1 else []
        found = [described(s, taken.image, taken.size, self.part.model, self.unit) for s in spots]
        standing, dismissed = self.defects.apply_labels(found) if found else ([], [])
        if dismissed:
            heat *= ~masks.ignored({"boxes": [m.box for m in dismissed]}, taken.size, heat.shape)
        # What is left around a dismissed spot must not bring the verdict back.
        strength = max(level(), 1.0) if standing else min(level(), 0.99)
        return _result(
            taken,
            heat,
            verdict="defective" if standing else "good",
            score=float(as_score(strength)),
            doubtful=self._doubtful_from(template) <= strength <= _DOUBTFUL_TO
            and bool(standing or not dismissed),
            defects=self._recorded(taken, standing),
        )

    def _doubtful_from(self, template: Image.Image | None) -> float:
        """Where good parts vary widely, defects hide well below the threshold."""
        if template is not None:
            return _DOUBTFUL_FROM
        held_out, rate = self.part.standard().held_out, self.false_alarm_rate
        lenient = threshold(held_out, min(_REVIEWED_PER_ALARM * rate, 0.5))
        return min(lenient / threshold(held_out, rate), _DOUBTFUL_FROM)

    def _against_good_parts(self, taken: Taken) -> Floats:
        standard = self.part.standard()
        bank = standard.bank
        if self.own_part.collection != self.part.collection:
            own = self.own_part.standard(required=False).bank.harmless
            bank = Bank(bank.good, [*bank.harmless, *own])
        heat = bank.heat(self.part.model.patches(kept_copy(taken.image)))
        return heat / np.float32(threshold(standard.held_out, self.false_alarm_rate))

    def _recorded(self, taken: Taken, marks: list[Mark]) -> list[Defect]:
        source, session = taken.source, self.session
        is_own = session.own_record(source.name) is not None
        if not self.remember or not marks or (source.is_remembered and not is_own):
            return [as_defect(mark, source.name) for mark in marks]
        where = None
        if taken.frame is not None:  # a frame is kept as a photo that says where it is from
            where = {"video": source.name, "frame": taken.frame, "time": taken.time}
            source = self._frame_as_photo(taken)
        if not source.is_remembered:
            session.remember_photo(source, where, tiling=False)
        ids = self.defects.marks.put(source.name, taken.image, taken.size, marks)
        stored = map(self.defects.one, ids)
        return [as_defect(mark, source.name, found) for found, mark in stored]

    def _frame_as_photo(self, taken: Taken) -> Source:
        """The same pixels from another place get another handle, to be forgotten by themselves."""
        source = Source.of_image(taken.image)
        held = self.session.own_record(source.name)
        if held is None or held.metadata.get("video") == taken.source.name:
            return source
        distinct = Source.of_bytes(f"{taken.source.name} {source.name}".encode()).name
        return replace(source, name=distinct)


def _result(taken: Taken, heat: Floats | None, **fields: Any) -> Inspection:
    result = Inspection(
        source=taken.source.name, size=taken.size, frame=taken.frame, time=taken.time, **fields
    )
    result._preview = encode(reduced(taken.image, _SHOWN_SIDE), "JPEG", quality=80)
    if heat is not None:
        levels = Image.fromarray((as_score(heat) * 255).round().astype(np.uint8))
        result._heat = encode(levels, "PNG", compress_level=3)
    return result
