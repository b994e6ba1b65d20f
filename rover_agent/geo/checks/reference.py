"""An edit's agreement with the reference."""

from typing import ClassVar, Literal, get_args

from pydantic import Field

from rover_agent.geo import wording
from rover_agent.geo.changes import find_change
from rover_agent.geo.checks.arrows import arrows_like_reference
from rover_agent.geo.checks.base import Check
from rover_agent.geo.checks.rotation import Rotation
from rover_agent.geo.checks.sections import fault_like_reference
from rover_agent.geo.comparing.local import ChangePair
from rover_agent.geo.comparing.routes import same_route
from rover_agent.geo.comparing.shifts import other_shift
from rover_agent.geo.comparing.views import same_view
from rover_agent.geo.flows import Sense
from rover_agent.geo.layout import changes_view
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.scene import Scene, Undecidable


class Reference(Check):
    """The same kind of change as the reference's, in the same place, to about the same extent."""

    name: ClassVar[str] = "reference"
    min_agreement: float = Field(default=0.5, ge=0, le=1)
    # How closely the outline must match. Left out, the instruction's words say.
    match: Literal["loose", "close", "exact"] | None = None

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
        pair = ChangePair(scene, any_colour=wording.leaves_colour_open(scene.instruction))
        match = self.match or wording.precision_asked(scene.instruction)
        if match == "loose" or self.min_agreement < 0.5:
            return pair.loosely(self.min_agreement)
        return pair.exactly() if match == "exact" else pair.closely()

    def advice(self) -> str:
        return "Make the change in full, only where the process acts."


class RestKept(Check):
    """What the reference leaves alone is left alone."""

    name: ClassVar[str] = "rest_kept"

    def measure(self, scene: Scene) -> Measurement:
        if changes_view(scene):
            return _same_spiral(scene) or same_view(scene)
        if not scene.expected.change.mask.any():
            raise Undecidable("The reference changes nothing, so it does not say what to keep.")
        found = _of_a_known_figure(scene)
        # Another right route, or a fault in another place, changes other pixels.
        if found is not None and found.holds:
            return found
        return ChangePair(scene).rest_is_kept()

    def advice(self) -> str:
        return "Change only where the process acts, and copy the rest from the input."


def is_copy_of_reference(scene: Scene) -> bool:
    """Return whether the edit differs from the reference in no more than compression."""
    return not find_change(scene.reference.pixels, scene.after.pixels, scene.valid).mask.any()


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
