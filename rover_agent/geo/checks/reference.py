"""An edit's agreement with the reference."""

from typing import ClassVar, get_args

import numpy as np
from pydantic import Field

from rover_agent.geo import wording
from rover_agent.geo.changes import find_change, main_change
from rover_agent.geo.checks.arrows import arrows_like_reference
from rover_agent.geo.checks.base import Check
from rover_agent.geo.checks.rotation import Rotation
from rover_agent.geo.checks.sections import fault_like_reference
from rover_agent.geo.comparing.local import loosely, rest_is_kept
from rover_agent.geo.comparing.outlines import closely, exactly
from rover_agent.geo.comparing.pair import ChangePair
from rover_agent.geo.comparing.routes import same_route
from rover_agent.geo.comparing.shifts import other_shift
from rover_agent.geo.comparing.views import same_view
from rover_agent.geo.flows import Sense
from rover_agent.geo.layout import changes_view
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.scene import Scene, Undecidable

# The distance in RGB, on levels from 0 to 1, within which two colours have one name.
_SAME_COLOUR = 0.22


class Reference(Check):
    """The same kind of change as the reference's, in the same place, to about the same extent."""

    name: ClassVar[str] = "reference"
    min_agreement: float = Field(default=0.5, ge=0, le=1)
    # How closely the outline must match. Left out, the instruction's words say.
    match: wording.Precision | None = None
    # A half of the reference's change that must match by itself too.
    side: wording.Half | None = None

    def measure(self, scene: Scene) -> Measurement:
        if not scene.has_input:
            return same_view(scene)
        if changes_view(scene):
            return _same_spiral(scene) or same_view(scene)
        if not scene.expected.change.mask.any():
            if scene.change.mask.any():
                reason = "It changes the picture, and the reference does not."
                return Measurement(False, 0.0, "share", reason, scene.change.mask)
            return Measurement(True, 1.0, "share", "Neither it nor the reference changes anything.")
        found = _of_a_known_figure(scene)
        if found is not None:
            return found
        whole = self._compared(scene, None)
        return self._compared(scene, self.side) if whole.holds and self.side else whole

    def _compared(self, scene: Scene, side: wording.Half | None) -> Measurement:
        any_colour = wording.leaves_colour_open(scene.instruction)
        pair = ChangePair(scene, any_colour=any_colour, side=side)
        if not pair.wanted.any():
            raise Undecidable("The edit has no data where the reference has its change.")
        match = self.match or wording.precision_asked(scene.instruction)
        if match == "loose" or self.min_agreement < 0.5:
            return loosely(pair, self.min_agreement)
        return exactly(pair) if match == "exact" else closely(pair)

    def advice(self) -> str:
        return "Make the change in full, only where the process acts."


class RestKept(Check):
    """What the reference leaves alone is left alone."""

    name: ClassVar[str] = "rest_kept"
    # The half of the picture that is meant, as seen from the reference's change.
    side: wording.Half | None = None

    def measure(self, scene: Scene) -> Measurement:
        if changes_view(scene):
            return _same_spiral(scene) or same_view(scene)
        if not scene.expected.change.mask.any():
            raise Undecidable("The reference changes nothing, so it does not say what to keep.")
        found = _of_a_known_figure(scene)
        # Another right route, or a fault in another place, changes other pixels.
        if found is not None and found.holds:
            return found
        return rest_is_kept(ChangePair(scene, side=self.side))

    def advice(self) -> str:
        return "Change only where the process acts, and copy the rest from the input."


def is_copy_of_reference(scene: Scene) -> bool:
    """Return whether the edit differs from the reference in no more than compression."""
    return not find_change(scene.reference.pixels, scene.after.pixels, scene.valid).mask.any()


def has_references_colour(scene: Scene) -> bool:
    """Return whether what both changed has about the same colour in both, if a paler one."""
    if not scene.has_input:
        return True
    both = main_change(scene.change) & main_change(scene.expected.change)
    if not both.any():
        return True
    drawn = np.median(scene.after.pixels[both], axis=0)
    truth = np.median(scene.reference.pixels[both], axis=0)
    # Translucent paint lies on the way from the ground's colour to the full one.
    ground = np.median(scene.before.pixels[both], axis=0)
    blends = np.linspace((ground + truth) / 2, truth + (truth - ground) / 2, 12).clip(0, 1)
    return bool(np.linalg.norm(blends - drawn, axis=1).min() < _SAME_COLOUR)


def _of_a_known_figure(scene: Scene) -> Measurement | None:
    """A route, a fault, arrows and a storm are right by what they mean, not by their pixels."""
    text = scene.instruction
    found = same_route(scene) if wording.asks_for_route(text) else None
    found = found or fault_like_reference(scene) or arrows_like_reference(scene)
    if found is None and wording.asks_for_sliding(text):
        return other_shift(scene)
    return found or _same_spiral(scene)


def _same_spiral(scene: Scene) -> Measurement | None:
    """None unless the reference has a storm turn another way than the input has it."""
    if not wording.asks_for_storm(scene.instruction):
        return None
    for sense in get_args(Sense):
        check = Rotation(sense=sense)
        if check.measure(scene.expected).holds:
            return None if check.measure(scene.unedited()).holds else check.measure(scene)
    return None
