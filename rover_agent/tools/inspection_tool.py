"""InspectionTool: an inspector as one LangChain tool."""

from typing import Any, Literal

from pydantic import Field

from rover_agent.evidence import Progress
from rover_agent.inspection.inspector import DEFAULT_FALSE_ALARM_RATE, Inspector
from rover_agent.inspection.reporting import recurrence_in_words, tally
from rover_agent.inspection.results import Inspection
from rover_agent.memory import Session
from rover_agent.perception.hub import DEFAULT_SURFACE_MODEL
from rover_agent.tools.base import MemoryTool
from rover_agent.tools.call import Result
from rover_agent.tools.conversation import Conversation
from rover_agent.tools.schema import Arguments
from rover_agent.tools.wording import bounded, quoted

_ARTIFACT_RESULTS = 500
_DESCRIPTION = """\
Finds defects in a manufactured part. Actions:
- enroll: add the good images in `source` to the part. Only images that a person calls good.
- inspect: judge the image, folder or video `source`, against the good images or a `template`. \
A score of 0.5 or more is defective. "Retake" means that the shot is unfit, not the part.
- history: earlier defects like `defect`, where they were, and whether it is growing.
- label: record a person's name for `defect`, or "false alarm". Later inspections learn from it. \
Never label on your own judgement.\
"""


class InspectionRequest(Arguments):
    action: Literal["enroll", "inspect", "history", "label"]
    source: str = Field("", description="A path, folder, video or image handle (image:...).")
    template: str = Field("", description="For inspect: a flawless image of the same view.")
    unit: str = Field("", description="For inspect: the piece's serial number, if known.")
    defect: str = Field("", description="A defect's id, such as #12.")
    label: str = Field("", description="For label: such as 'scratch', or 'false alarm'.")


class InspectionTool(MemoryTool):
    """Lets an agent inspect the part called `part`."""

    part: str = "part"
    false_alarm_rate: float = Field(DEFAULT_FALSE_ALARM_RATE, gt=0, le=0.5)
    model: Any = DEFAULT_SURFACE_MODEL
    """A DINOv2 model's hub name or folder."""
    name: str = "inspection"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.args_schema = InspectionRequest
        self.description = self.description or _DESCRIPTION + self._folders_note()

    def _inspector(self, session: Session) -> Inspector:
        return Inspector(
            session, self.part, false_alarm_rate=self.false_alarm_rate, model=self.model
        )

    def _perform(
        self, arguments: dict[str, Any], conversation: Conversation, progress: Progress
    ) -> Result:
        request, inspector = InspectionRequest(**arguments), self._inspector(conversation.session)
        defect: Any = request.defect.strip()
        match request.action:
            case "enroll":
                enrolled = inspector.enroll(request.required("source"), progress=progress)
                artifact = enrolled.model_dump(mode="json")
                lines = [f"Good images: {enrolled.images}, of which {len(enrolled.added)} are new."]
                lines += [f"{quoted(name)} is unlike the rest." for name in enrolled.unusual]
                lines += [quoted(failure.reason) for failure in enrolled.failed]
            case "inspect":
                template, unit = request.template.strip() or None, request.unit.strip() or None
                results = inspector.inspect_all(
                    request.required("source"), template, unit=unit, progress=progress
                )
                results.sort(key=lambda result: (result.verdict == "good", -result.score))
                listed = [result.model_dump(mode="json") for result in results[:_ARTIFACT_RESULTS]]
                evidence = [found for result in listed for found in result["defects"]]
                artifact = {"evidence": evidence, "inspections": listed, "inspected": len(results)}
                lines = [f"{tally(results)}.", *map(_line, results)]
            case "history":
                request.required("defect")
                artifact = (history := inspector.history(defect)).model_dump(mode="json")
                artifact["evidence"] = artifact.pop("earlier")
                lines = [f"#{history.defect.id}: {quoted(recurrence_in_words(history))}"]
                lines += [
                    f"#{seen.id} {quoted(seen.label)} in {quoted(seen.source)}, {seen.seen_at}"
                    for seen in history.earlier
                ]
            case "label":
                request.required("defect")
                named = inspector.label(defect, request.required("label"))
                artifact = {"evidence": [named.model_dump(mode="json")]}
                lines = [f"Learned: #{named.id} is {quoted(named.label)}."]
        return bounded(lines), {"action": request.action, "evidence": [], **artifact}


def _line(result: Inspection) -> str:
    moment = "" if result.time is None else f" at {result.time:.1f} s"
    verdict = f"{result.verdict}{' (doubtful)' if result.doubtful else ''}"
    details = quoted(result.reason) if result.reason else f"score {result.score:.2f}"
    defects = "".join(
        f"; #{defect.id} {quoted(defect.label)} box {[round(value) for value in defect.box]}"
        for defect in result.defects[:8]
    )
    return f"{quoted(result.source)}{moment}: {verdict}, {details}{defects}"
