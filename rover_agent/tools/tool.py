"""RoverTool: the memory as one LangChain tool."""

from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import PositiveFloat

from rover_agent.answering.answerer import Answerer
from rover_agent.evidence import Progress
from rover_agent.tools import schema
from rover_agent.tools.actions import Actions
from rover_agent.tools.base import MemoryTool
from rover_agent.tools.call import Result
from rover_agent.tools.conversation import Conversation


class RoverTool(MemoryTool):
    """Lets an agent remember images, find objects in them, and say what it has not seen.

    `namespace`, `shared`, `roots` and `hosts` are values, or functions of the graph's runtime. The
    language model can set none of them.
    """

    allow_forget: bool = False
    fps: PositiveFloat | None = None
    """How many frames a second of video are sampled."""
    answer_model: BaseChatModel | str | None = None
    """For the ask action: a multimodal chat model, or a local model's hub name or folder."""
    plugin: str | Path | None = None
    """For the ask action: a folder written by `rover-agent train`."""

    name: str = "rover"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.args_schema = schema.request_schema(self.allow_forget)
        forget = schema.FORGET_DESCRIPTION if self.allow_forget else ""
        self.description = self.description or (
            schema.DESCRIPTION + forget + schema.RESULTS_DESCRIPTION + self._folders_note()
        )

    def _perform(
        self, arguments: dict[str, Any], conversation: Conversation, progress: Progress
    ) -> Result:
        request = schema.request_schema(self.allow_forget)(**arguments)
        answerer = Answerer(conversation.session, self.answer_model, self.plugin)
        return Actions(request, conversation, progress, answerer, self.fps).run()
