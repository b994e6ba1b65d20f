"""RoverMiddleware: attached images go into the memory, and evidence is shown to the model."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cache
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import HumanMessage
from langgraph.runtime import Runtime

from rover_agent.errors import RoverError
from rover_agent.tools.attachments import has_images, with_handles
from rover_agent.tools.conversation import messages_of
from rover_agent.tools.illustration import Illustration
from rover_agent.tools.pictures import Pictures
from rover_agent.tools.tool import RoverTool


class RoverMiddleware(AgentMiddleware):
    """Brings `tool` to an agent, with its memory, namespace and limits.

    Set `show_images=False` for a model that cannot see, if its profile does not say so.
    `max_images` is the most pictures that the provider takes in one request.
    """

    def __init__(self, tool: RoverTool, *, show_images: bool = True, max_images: int = 50) -> None:
        super().__init__()
        if not isinstance(max_images, int) or max_images < 1:
            raise RoverError(f"`max_images` must be a whole number from 1; got {max_images!r}.")
        self.tools = [tool]
        self._tool = tool
        self._show_images = show_images
        self._max_images = max_images
        self._pictures = Pictures()

    def before_model(self, state: object, runtime: Runtime[Any]) -> dict[str, Any] | None:
        swapped = [
            with_handles(message, self._tool.session_for(runtime))
            for message in messages_of(state)
            if isinstance(message, HumanMessage) and has_images(message)
        ]
        return {"messages": swapped} if swapped else None

    async def abefore_model(self, state: object, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.before_model, state, runtime)

    def wrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]
    ) -> ModelResponse:
        if not self._can_see(request):
            return handler(request)
        shown = self._illustrated(request)
        response = handler(request.override(messages=shown.messages))
        return _stamped(response, shown)

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        if not self._can_see(request):
            return await handler(request)
        shown = await asyncio.to_thread(self._illustrated, request)
        response = await handler(request.override(messages=shown.messages))
        return _stamped(response, shown)

    def _can_see(self, request: ModelRequest) -> bool:
        profile = getattr(request.model, "profile", None) or {}
        return self._show_images and profile.get("image_inputs") is not False

    def _illustrated(self, request: ModelRequest) -> Illustration:
        """Pictures travel in requests alone: `override` never reaches the state."""
        # A chat without pictures needs neither the memory nor an identity.
        session = cache(lambda: self._tool.session_for(request.runtime))
        shown = Illustration(session, self._pictures, self._tool, self._max_images)
        shown.extend(request.messages)
        return shown


def _stamped(response: ModelResponse, shown: Illustration) -> ModelResponse:
    return replace(response, result=[shown.stamped(message) for message in response.result])
