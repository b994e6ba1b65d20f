"""Answering a rubric's questions: by a check, by the judge, or against the reference."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ValidationError

from rover_agent.geo import wording
from rover_agent.geo.checks.base import Check, is_built_in, measured
from rover_agent.geo.checks.reference import (
    Reference,
    RestKept,
    has_references_colour,
    is_copy_of_reference,
)
from rover_agent.geo.judge_protocol import JudgeAnswer
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.questions import Reading, readings_of
from rover_agent.geo.results import ItemResult, Location, reply_for
from rover_agent.geo.scene import Scene, TaskLacks, Undecidable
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
        unsettled = _unknown(item, "No check fits its words, and there is no judge or reference.")
        unsettled = unsettled.model_copy(update={"advice": ""})
        for reading in readings_of(item.question, has_heights=self.scene.has_heights):
            result = self._by_reading(item, reading, "rule")
            if result is not None and result.answer != "unknown":
                return result
            unsettled = result or unsettled
        return unsettled

    def by_judge(
        self, item: RubricItem, answer: JudgeAnswer, judge: str, changed: Location
    ) -> ItemResult:
        """Return the answer of the check that the judge chose, or else the judge's own."""
        chosen = answer.check()
        result = None if chosen is None else self._by_reading(item, Reading(chosen), "judge")
        if result is not None and result.answer != "unknown":
            return result
        update = {"answer": answer.answer, "decided_by": f"judge:{judge}", "evidence": changed}
        return _unknown(item, answer.reason).model_copy(update=update)

    def by_reference(self, item: RubricItem, *, has_failed: bool) -> ItemResult:
        """Return whether the edit does what the reference does, whose answer is taken to be yes.

        `has_failed` says that another question has already got a no.
        """
        scene = self.genuine
        question = item.question
        if scene.has_input and not scene.expected.change.mask.any():
            result = _unknown(item, "The reference does not differ from the input.")
            return result.model_copy(update={"advice": ""})
        side = wording.half_named(question)
        precision = wording.precision_asked(f"{scene.instruction} {question}")
        check: Check = Reference(match=precision, side=side)
        if scene.has_input and wording.asks_what_is_kept(question):
            check = RestKept(side=side)
        result = self._measured(item, check, "rule")
        if result.answer == "unknown":
            return result
        if isinstance(check, Reference) and (doubt := self._doubt(item, result, has_failed)):
            return _unknown(item, doubt)
        advice = _unknown(item, "").advice
        return result.model_copy(update={"decided_by": "reference", "advice": advice})

    def _doubt(self, item: RubricItem, result: ItemResult, has_failed: bool) -> str:
        """Why the likeness to the reference does not answer this question. Empty if it does."""
        if result.answer == "no":
            if has_failed and wording.asks_what_goes_on(item.question):
                return "It is unlike the reference, but that may be for another question's fault."
            return ""
        if wording.needs_reading(item.question) and not is_copy_of_reference(self.genuine):
            return "It is like the reference, but words and counts need a judge."
        if wording.names_a_colour(item.question) and not has_references_colour(self.genuine):
            return "It changes what the reference changes, but to another colour."
        return ""

    def _by_reading(self, item: RubricItem, reading: Reading, by: Chooser) -> ItemResult | None:
        """None if the check cannot be trusted on this task, or confirms only a part of it."""
        try:
            check = check_from(reading.check)
        except (ValidationError, ValueError):  # a judge may name a cover that does not exist
            return None
        # A user's check may have taken the name, and mean something else by it.
        if not is_built_in(type(check)) or not self._is_trusted(check, reading):
            return None
        result = self._measured(item, check, by)
        return None if result.answer == "yes" and not reading.is_whole else result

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
        with suppress(Undecidable):
            return bool(measured(check, self.scene.expected).holds)
        return False

    def _measured(self, item: RubricItem, check: Check, by: Chooser) -> ItemResult:
        advice = check.advice() or _unknown(item, "").advice
        try:
            found = measured(check, self.genuine if is_built_in(type(check)) else self.scene)
        except Undecidable as why:
            found = Measurement(None, reason=str(why))
            if isinstance(why, TaskLacks):
                advice = ""
        update: dict[str, Any] = {
            "answer": reply_for(found.holds),
            "decided_by": None if found.holds is None else f"check:{check.name}",
            "check": spelled(check),
            "chosen_by": by,
            "value": None if found.value is None else float(found.value),
            "unit": found.unit,
            "evidence": self.scene.located(found.mask, found.boxes),
            "advice": advice,
        }
        return _unknown(item, found.reason).model_copy(update=update)


def _unknown(item: RubricItem, reason: str) -> ItemResult:
    return ItemResult(
        question=item.question,
        answer="unknown",
        weight=item.weight,
        reason=reason,
        advice=f"Change the picture so that the answer is yes: {item.question}",
    )
