"""InspectionTool: an inspector as one LangChain tool."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import Field

from rover_agent.errors import RoverError
from rover_agent.evidence import Progress
from rover_agent.inspection.inspector import DEFAULT_FALSE_ALARM_RATE, Inspector
from rover_agent.inspection.reporting import (
    MARKS_AND_TEMPLATES,
    recurrence_in_words,
    tally,
    verdict_in_words,
)
from rover_agent.inspection.results import Defect, Inspection
from rover_agent.memory import Session
from rover_agent.perception.hub import DEFAULT_SURFACE_MODEL
from rover_agent.tools.actions import action
from rover_agent.tools.base import MemoryTool, ToolDefinition
from rover_agent.tools.call import Result, ToolCall
from rover_agent.tools.conversation import Conversation
from rover_agent.tools.paths import ShortPaths, source_name
from rover_agent.tools.wording import bounded, quoted, rounded

_ARTIFACT_RESULTS = 500
_DEFECTS_PER_LINE = 8

SourceText = Annotated[str, "A path, folder, video or image handle (image:...)."]
# It serves `mark` too, because providers limit the optional parameters of all tools together.
DefectText = Annotated[
    str, "A defect's id, such as #12. For mark: its box in pixels, as 'x0, y0, x1, y1'."
]
LabelText = Annotated[str, "For label and mark: such as 'scratch'. For label also 'false alarm'."]


@dataclass(frozen=True)
class InspectionCall(ToolCall):
    inspector: Inspector


@action
def enroll(call: InspectionCall, source: SourceText) -> Result:
    """Add the good images in `source` to the part. Only images that a person calls good."""
    enrolled = call.inspector.enroll(source_name(call.session, source), progress=call.progress)
    lines = [f"Good images: {enrolled.images}, of which {len(enrolled.added)} are new."]
    lines += [f"{quoted(call.path(name))} is unlike the rest." for name in enrolled.unusual]
    lines += [quoted(call.path.within(one.reason, one.source)) for one in enrolled.failed]
    return bounded(lines), enrolled.model_dump(mode="json")


@action(destructive=True)
def unenroll(call: InspectionCall, source: SourceText) -> Result:
    """Remove the good images in `source` from the part. Only when a person asks for it."""
    removed = call.inspector.unenroll(source_name(call.session, source))
    lines = [f"Good images removed: {len(removed)}."]
    lines += [quoted(call.path(name)) for name in removed]
    return bounded(lines), {"removed": removed}


@action
def inspect(
    call: InspectionCall,
    source: SourceText,
    template: Annotated[str, "For inspect: a flawless image of the same view."] = "",
    unit: Annotated[str, "For inspect: the piece's serial number, if known."] = "",
) -> Result:
    """Judge the image, folder or video `source`, against the good images or a `template`. A score
    of 0.5 or more is defective. "Retake" means that the shot is unfit, not the part. "Doubtful"
    means that a person should look.
    """
    template = template.strip()
    results = call.inspector.inspect_all(
        source_name(call.session, source),
        source_name(call.session, template) if template else None,
        unit=unit.strip() or None,
        progress=call.progress,
    )
    results.sort(key=lambda result: (result.verdict == "good", -result.score))
    lines = [f"{tally(results)}."]
    if template and call.inspector.marks():
        lines.append(MARKS_AND_TEMPLATES)
    lines += [_result_line(result, call.path) for result in results]
    listed = [result.model_dump(mode="json") for result in results[:_ARTIFACT_RESULTS]]
    evidence = [found for result in listed for found in result["defects"]]
    return bounded(lines), {"evidence": evidence, "inspections": listed, "inspected": len(results)}


@action(read_only=True)
def history(call: InspectionCall, defect: DefectText) -> Result:
    """Earlier defects like `defect`, where they were, and whether it is growing."""
    past = call.inspector.history(defect.strip())
    lines = [f"#{past.defect.id}: {quoted(recurrence_in_words(past))}"]
    for seen in past.earlier:
        image = quoted(call.path(seen.source))
        lines.append(f"#{seen.id} {quoted(seen.label)} in {image}, {seen.seen_at}")
    artifact = past.model_dump(mode="json")
    artifact["evidence"] = artifact.pop("earlier")
    return bounded(lines), artifact


@action
def label(call: InspectionCall, defect: DefectText, label: LabelText) -> Result:
    """Record a person's name for `defect`, or "false alarm". Later inspections learn from it.
    Never label on your own judgement.
    """
    named = call.inspector.label(defect.strip(), label)
    text = f"Learned: #{named.id} is {quoted(named.label)}."
    return text, {"evidence": [named.model_dump(mode="json")]}


@action
def mark(
    call: InspectionCall, source: SourceText, defect: DefectText, label: LabelText = ""
) -> Result:
    """Record a defect that a person points out in the image `source`, with its box as `defect`.
    Inspections against good images learn from it. Never mark on your own judgement.
    """
    image = source_name(call.session, source)
    marked = call.inspector.mark(image, _boxes_in(defect), label.strip() or None)
    return _listed(f"Marked: {len(marked)}.", marked, call.path)


@action(read_only=True)
def marks(call: InspectionCall) -> Result:
    """List the defects that people have marked or named."""
    confirmed = call.inspector.marks()
    return _listed(f"Confirmed defects: {len(confirmed)}.", confirmed[::-1], call.path)


@action
def unmark(call: InspectionCall, defect: DefectText) -> Result:
    """Take back the mark or label on `defect`, when a person says that it was a mistake."""
    taken = call.inspector.unmark(defect.strip())
    return f"Taken back: #{taken.id} as {quoted(taken.label)}.", {"unmarked": taken.id}


class InspectionTool(MemoryTool):
    """Lets an agent inspect the part called `part`."""

    definition: ClassVar[ToolDefinition] = ToolDefinition(
        title="Part inspection",
        summary="Finds defects in a manufactured part.",
        actions=(enroll, inspect, history, label, mark, marks, unmark, unenroll),
    )

    part: str = "part"
    false_alarm_rate: float = Field(DEFAULT_FALSE_ALARM_RATE, gt=0, le=0.5)
    model: Any = DEFAULT_SURFACE_MODEL
    """A DINOv2 model's hub name or folder, or an object that stands in for one."""
    allow_forget: bool = False
    """Whether the model may remove good images."""
    name: str = "inspection"

    def _allows_destructive(self) -> bool:
        return self.allow_forget

    def inspector_in(self, session: Session) -> Inspector:
        """Return the inspector of the tool's part, for one caller."""
        return Inspector(
            session, self.part, false_alarm_rate=self.false_alarm_rate, model=self.model
        )

    def _call(self, conversation: Conversation, progress: Progress) -> InspectionCall:
        return InspectionCall(conversation, progress, self.inspector_in(conversation.session))


def _boxes_in(text: str) -> list[list[float]]:
    """One box or several, from their numbers with any brackets, commas or semicolons."""
    words = re.findall(r"[^\s,;()\[\]]+", text)
    are_numbers = all(re.fullmatch(r"-?[0-9]+(\.[0-9]*)?", word) for word in words)
    if not words or len(words) % 4 or not are_numbers:
        raise RoverError(
            f"For mark, `defect` is a box in pixels, such as '40, 40, 70, 70'; got {text!r:.80}. "
            "To confirm a defect that has an id, use label."
        )
    numbers = [float(word) for word in words]
    return [numbers[start : start + 4] for start in range(0, len(numbers), 4)]


def _listed(heading: str, defects: list[Defect], path: ShortPaths) -> Result:
    lines = [f"{_defect_in_words(one)} in {quoted(path(one.source))}" for one in defects]
    evidence = [one.model_dump(mode="json") for one in defects[:_ARTIFACT_RESULTS]]
    return bounded([heading, *lines]), {"evidence": evidence}


def _defect_in_words(defect: Defect) -> str:
    return f"#{defect.id} {quoted(defect.label)} box {rounded(defect.box)}"


def _result_line(result: Inspection, path: ShortPaths) -> str:
    moment = "" if result.time is None else f" at {result.time:.1f} s"
    details = f"score {result.score:.2f}"
    if result.reason:
        details = quoted(path.within(result.reason, result.source))
    parts = [f"{quoted(path(result.source))}{moment}: {verdict_in_words(result)}, {details}"]
    parts += [_defect_in_words(defect) for defect in result.defects[:_DEFECTS_PER_LINE]]
    return "; ".join(parts)
