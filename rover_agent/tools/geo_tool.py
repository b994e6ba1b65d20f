"""GeoTool: verifying geoscience edits as one LangChain tool."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

from langchain_core.language_models import BaseChatModel
from pydantic import PrivateAttr

from rover_agent.errors import BadImage
from rover_agent.evidence import Progress
from rover_agent.geo.judges import Judge, as_judge
from rover_agent.geo.results import Verdict, in_words
from rover_agent.geo.task_files import read_task
from rover_agent.geo.verifier import Verifier
from rover_agent.media.sources import Source, one_source
from rover_agent.memory import Session
from rover_agent.tools.actions import action
from rover_agent.tools.base import MemoryTool, ToolDefinition
from rover_agent.tools.call import Result, ToolCall
from rover_agent.tools.conversation import Conversation
from rover_agent.tools.paths import source_name
from rover_agent.tools.wording import bounded, quoted, rounded

_BOXES_PER_LINE = 3


@dataclass(frozen=True)
class GeoCall(ToolCall):
    verifier: Verifier


@action
def verify(
    call: GeoCall,
    task: Annotated[str, "The task's .yaml or .json file."],
    edit: Annotated[str, "The edited picture's path, or its image handle (image:...)."],
) -> Result:
    """Checks whether an edit of an earth-science picture is right, against the rubric in a task
    file. It says which items failed, where, and what to tell the editor. "Undecided" means that
    nothing failed but something could not be told: do not call that a pass.
    """
    edited = _edited_picture(call.session, source_name(call.session, edit))
    placed = read_task(task, call.session.access, edited.name)
    verdict = call.verifier.verify(placed, edited)
    evidence = [{"source": verdict.edit, "box": list(box)} for box in verdict.changed.boxes]
    return bounded(_verdict_lines(verdict)), verdict.as_json() | {"evidence": evidence}


class GeoTool(MemoryTool):
    """Lets an agent verify edits. Verdicts and changed regions go into the memory."""

    definition: ClassVar[ToolDefinition] = ToolDefinition(
        title="Geoscience edit verifier",
        summary="Verifies edits of earth-science pictures.",
        actions=(verify,),
        implied=verify,
    )

    judge: Judge | BaseChatModel | str | None = None
    name: str = "verify_edit"

    _judge: Judge | None = PrivateAttr()

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._judge = as_judge(self.judge)

    def _call(self, conversation: Conversation, progress: Progress) -> GeoCall:
        return GeoCall(conversation, progress, Verifier(self._judge, conversation.session))


def _edited_picture(session: Session, name: str) -> Source:
    try:
        return one_source(name, session.access)
    except BadImage:  # it may be a handle
        source, image, _ = session.opened(name)
        return replace(source, data=Source.of_image(image).data)


def _verdict_lines(verdict: Verdict) -> list[str]:
    lines = [f"{in_words(verdict).capitalize()}. {verdict.scores_in_words()}."]
    unmet = [measure for measure in verdict.measures if measure.answer != "yes"]
    for item in verdict.items + unmet:
        line = f"{item.answer}: {quoted(item.question)} {quoted(item.reason)}"
        if item.answer == "no":
            boxes = [rounded(box) for box in item.evidence.boxes[:_BOXES_PER_LINE]]
            line += f" Where: {boxes}. To mend it: {quoted(item.advice)}"
        lines.append(line)
    return lines
