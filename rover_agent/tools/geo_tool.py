"""GeoTool: verifying geoscience edits as one LangChain tool."""

from dataclasses import replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import Field, PrivateAttr

from rover_agent.errors import BadImage
from rover_agent.evidence import Progress
from rover_agent.geo.judges import Judge, as_judge
from rover_agent.geo.results import Verdict, in_words
from rover_agent.geo.task_files import read_task
from rover_agent.geo.verifier import Verifier
from rover_agent.media.sources import Source, one_source
from rover_agent.memory import Session
from rover_agent.tools.base import MemoryTool
from rover_agent.tools.call import Result
from rover_agent.tools.conversation import Conversation
from rover_agent.tools.schema import Arguments
from rover_agent.tools.wording import bounded, quoted

_DESCRIPTION = """\
Checks whether an edit of an earth-science picture is right, against the rubric in a task file. \
It says which items failed, where, and what to tell the editor. "Undecided" means that nothing \
failed but something could not be told: do not call that a pass.\
"""


class GeoRequest(Arguments):
    task: str = Field(description="The task's .yaml or .json file.")
    edit: str = Field(description="The edited picture's path, or its image handle (image:...).")


class GeoTool(MemoryTool):
    """Lets an agent verify edits. Verdicts and changed regions go into the memory."""

    judge: Judge | BaseChatModel | str | None = None
    name: str = "verify_edit"

    _judge: Judge | None = PrivateAttr()

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.args_schema, self._judge = GeoRequest, as_judge(self.judge)
        self.description = self.description or _DESCRIPTION + self._folders_note()

    def _perform(
        self, arguments: dict[str, Any], conversation: Conversation, progress: Progress
    ) -> Result:
        request, session = GeoRequest(**arguments), conversation.session
        edit = _edit(session, request.edit)
        placed = read_task(request.task, session.access, edit.name)
        verdict = Verifier(self._judge, session).verify(placed, edit)
        evidence = [{"source": verdict.edit, "box": list(box)} for box in verdict.changed.boxes]
        return bounded(verdict_lines(verdict)), verdict.as_json() | {"evidence": evidence}


def _edit(session: Session, name: str) -> Source:
    try:
        return one_source(name, session.access)
    except BadImage:  # it may be a handle
        source, image, _ = session.opened(name)
        return replace(source, data=Source.of_image(image).data)


def verdict_lines(verdict: Verdict) -> list[str]:
    lines = [f"{in_words(verdict).capitalize()}. {verdict.scores_in_words()}."]
    for outcome in verdict.items + [one for one in verdict.measures if one.answer != "yes"]:
        boxes = [[round(value) for value in box] for box in outcome.evidence.boxes[:3]]
        remedy = f" Where: {boxes}. To mend it: {quoted(outcome.advice)}" * (outcome.answer == "no")
        lines.append(
            f"{outcome.answer}: {quoted(outcome.question)} {quoted(outcome.reason)}{remedy}"
        )
    return lines
