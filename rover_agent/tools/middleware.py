"""RoverMiddleware: attached images go into the memory, and evidence is shown to the model."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage
from PIL import Image

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Evidence
from rover_agent.media.drawing import image_block
from rover_agent.media.sources import is_image_block, one_source
from rover_agent.memory.ingest import Ingest
from rover_agent.memory.scope import Scope
from rover_agent.tools.conversation import GROUNDING_ACTIONS, artifact_of, messages_of
from rover_agent.tools.tool import RoverTool
from rover_agent.tools.wording import quoted

ATTACHED = "rover_attached"
_SHOWN_ATTACHMENTS, _SHOWN_EVIDENCE = 4, 9


class RoverMiddleware(AgentMiddleware):
    """Brings `tool` to an agent, with its memory, namespace and limits.

    Set `show_images=False` for a model that cannot see, if its profile does not say so.
    """

    def __init__(self, tool: RoverTool, *, show_images: bool = True) -> None:
        super().__init__()
        self.tools = [tool]
        self._tool, self._show_images = tool, show_images

    def before_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        swapped = [
            with_handles(message, self._tool._scope(runtime))
            for message in messages_of(state)
            if isinstance(message, HumanMessage) and any(map(is_image_block, message.content))
        ]
        return {"messages": swapped} if swapped else None

    async def abefore_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.before_model, state, runtime)

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], Any]) -> Any:
        return handler(self._with_pictures(request))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[Any]]
    ) -> Any:
        return await handler(await asyncio.to_thread(self._with_pictures, request))

    def _with_pictures(self, request: ModelRequest) -> ModelRequest:
        """Pictures travel in this request alone: `override` never reaches the state."""
        profile = getattr(request.model, "profile", None) or {}
        if not self._show_images or profile.get("image_inputs") is False:
            return request
        messages = list(request.messages)
        asked = [at for at, message in enumerate(messages) if isinstance(message, HumanMessage)]
        if asked and (names := messages[asked[-1]].response_metadata.get(ATTACHED)):
            latest = messages[asked[-1]]
            pictures = _attachments(self._tool._scope(request.runtime), names)
            content = [*latest.content, *map(image_block, pictures)]
            messages[asked[-1]] = latest.model_copy(update={"content": content})
        if evidence := self._fresh_evidence(messages):
            with suppress(RoverError):  # forgotten in the same turn; the text still stands
                sheet = self._tool._scope(request.runtime).show(evidence)
                caption = "The evidence from the tool, with each box marked by its id."
                # A user message, because OpenAI rejects images in tool messages.
                messages.append(
                    HumanMessage([{"type": "text", "text": caption}, image_block(sheet)])
                )
        return request.override(messages=messages)

    def _fresh_evidence(self, messages: Sequence[BaseMessage]) -> list[Evidence]:
        results = takewhile(lambda message: isinstance(message, ToolMessage), reversed(messages))
        artifacts = [artifact_of(message, self._tool.name) for message in results]
        ranked = [
            (rank, Evidence.model_validate(hit))
            for artifact in reversed(artifacts)
            if artifact.get("action") in GROUNDING_ACTIONS
            for rank, hit in enumerate(artifact["evidence"])
        ]
        ranked.sort(key=lambda pair: pair[0])  # every parallel call gets its best hits shown
        return list({hit.id: hit for _, hit in ranked}.values())[:_SHOWN_EVIDENCE]


def with_handles(message: HumanMessage, scope: Scope) -> HumanMessage:
    """The same message, so that it replaces the one in the state, with handles for pixels."""
    content, names = [], []
    for block in message.content:
        if is_image_block(block):
            try:
                source = one_source(block, scope.access)
                Ingest(scope.backend, scope.namespace).one(source)
                names.append(source.name)
                note = f"[Attached image, remembered as {quoted(source.name)}]"
            except BadImage as fault:
                note = f"[An attached image could not be read: {quoted(str(fault))}]"
            block = {"type": "text", "text": note}
        content.append(block)
    metadata = {**message.response_metadata, ATTACHED: names}
    return message.model_copy(update={"content": content, "response_metadata": metadata})


def _attachments(scope: Scope, names: Sequence[str]) -> list[Image.Image]:
    scenes = (scope.scene(name) for name in names[:_SHOWN_ATTACHMENTS])
    return [scope.preview(scene)[0] for scene in scenes if scene is not None]
