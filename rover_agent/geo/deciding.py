"""Answering a rubric's questions: by a check, by the judge, or against the reference."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ValidationError

from rover_agent.geo import wording
from rover_agent.geo.checks.base import Check, is_built_in, measured
from rover_agent.geo.checks.reference import Reference, RestKept, is_copy_of_reference
from rover_agent.geo.judge_protocol import JudgeAnswer
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.questions import Reading, readings_of
from rover_agent.geo.results import ItemResult, Location, reply_for
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.geo.tasks import RubricItem, check_from, spelled

Chooser = Literal["task", "rule", "judge"]


@dataclass(frozen=True)
class Decider:
    """Answers questions about one edit."""

    scene: Scene
    # The scene without what the edit has faked, which is what the built-in checks measure.
    genuine: Scene

    def by_check(self, item: RubricItem) -> ItemResult:
        """Return the answer of the item's own check, or else of one that its words call for."""
        if item.check is not None:
            return self._measured(item, item.check, "task")
        for reading in readings_of(item.question, has_heights=self.scene.has_heights):
            result = self._by_reading(item, reading, "rule")
            if result is not None:
                return result
        return _unknown(item, "Its words name no check, and there is no judge or reference.")

    def by_judge(
        self, item: RubricItem, answer: JudgeAnswer, judge: str, changed: Location
    ) -> ItemResult:
        """Return the answer of the check that the judge chose, or else the judge's own."""
        chosen = answer.check()
        result = None if chosen is None else self._by_reading(item, Reading(chosen), "judge")
        if result is not None:
            return result
        update = {"answer": answer.answer, "decided_by": f"judge:{judge}", "evidence": changed}
        return _unknown(item, answer.reason).model_copy(update=update)

    def by_reference(self, item: RubricItem) -> ItemResult:
        """Return whether the edit does what the reference does, whose answer is taken to be yes."""
        scene = self.genuine
        if scene.has_input and not scene.expected.change.mask.any():
            return _unknown(item, "The reference does not differ from the input.")
        precision = wording.precision_asked(f"{scene.instruction} {item.question}")
        check: Check = Reference(match=precision)
        if scene.has_input and wording.asks_what_is_kept(item.question):
            check = RestKept()
        result = self._measured(item, check, "rule")
        if result.answer == "unknown":
            return result
        must_be_read = isinstance(check, Reference) and wording.needs_reading(item.question)
        if must_be_read and result.answer == "yes" and not is_copy_of_reference(scene):
            return _unknown(item, "It is like the reference, but words and counts need a judge.")
        advice = _unknown(item, "").advice
        return result.model_copy(update={"decided_by": "reference", "advice": advice})

    def _by_reading(self, item: RubricItem, reading: Reading, by: Chooser) -> ItemResult | None:
        """None if the check does not settle the question, or cannot be trusted on this task."""
        try:
            check = check_from(reading.check)
        except (ValidationError, ValueError):  # a judge may name a cover that does not exist
            return None
        # A user's check may have taken the name, and mean something else by it.
        if not is_built_in(type(check)) or not self._is_trusted(check, reading):
            return None
        result = self._measured(item, check, by)
        is_settled = result.answer == "no" or (result.answer == "yes" and reading.is_whole)
        return result if is_settled else None

    def _is_trusted(self, check: Check, reading: Reading) -> bool:
        """A check that the reference fails was misread, or cannot see what it should."""
        if not self.scene.has_reference:
            return reading.is_whole
        if self._holds_in_reference(check):
            return True
        # Unless it plainly sees the opposite. Then the task is at fault, and the question stands.
        opposite = reading.opposite if reading.is_whole else None
        return opposite is not None and self._holds_in_reference(check_from(opposite))

    def _holds_in_reference(self, check: Check) -> bool:
        return bool(_measurement(check, self.scene.expected).holds)

    def _measured(self, item: RubricItem, check: Check, by: Chooser) -> ItemResult:
        found = _measurement(check, self.genuine if is_built_in(type(check)) else self.scene)
        update: dict[str, Any] = {
            "answer": reply_for(found.holds),
            "decided_by": None if found.holds is None else f"check:{check.name}",
            "check": spelled(check),
            "chosen_by": by,
            "value": None if found.value is None else float(found.value),
            "unit": found.unit,
            "evidence": self.scene.located(found.mask, found.boxes),
        }
        if advice := check.advice():
            update["advice"] = advice
        return _unknown(item, found.reason).model_copy(update=update)


def _measurement(check: Check, scene: Scene) -> Measurement:
    try:
        return measured(check, scene)
    except Undecidable as why:
        return Measurement(None, reason=str(why))


def _unknown(item: RubricItem, reason: str) -> ItemResult:
    return ItemResult(
        question=item.question,
        answer="unknown",
        weight=item.weight,
        reason=reason,
        advice=f"Change the picture so that the answer is yes: {item.question}",
    )
