"""A conversation with its pictures put in, such that each request extends the one before.

Anthropic refuses a thinking block once anything before it has changed, and every provider's prompt
cache ends at the first change. So a picture stays where it was first shown, and whether it is
shown depends only on the messages before it.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolMessage

from rover_agent.errors import RoverError
from rover_agent.media.sources import is_image_block
from rover_agent.memory import Session
from rover_agent.tools.attachments import ATTACHED, attached_scene
from rover_agent.tools.base import MemoryTool
from rover_agent.tools.conversation import artifact_of
from rover_agent.tools.pictures import CAPTION, Pictures, best_evidence
from rover_agent.tools.wording import counted

# In a reply's metadata: the digest of all that had been put in before it.
_SEEN = "rover_seen"
_ATTACHMENTS_PER_MESSAGE = 4
# Evidence stops early, which leaves room for what a person attaches later.
_EVIDENCE_SHARE = 0.6


class Illustration:
    """The `messages` of one request."""

    def __init__(
        self, session: Callable[[], Session], pictures: Pictures, tool: MemoryTool, max_images: int
    ) -> None:
        self.messages: list[AnyMessage] = []
        self._session = session
        self._pictures = pictures
        self._tool = tool
        self._max_images = max_images
        # A forgotten picture keeps its place, or a later one would appear in its stead.
        self._places_taken = 0
        self._digest = ""

    def extend(self, messages: Sequence[AnyMessage]) -> None:
        for are_results, run in groupby(messages, lambda one: isinstance(one, ToolMessage)):
            group = list(run)
            for message in group:
                self._add(message)
            if are_results:
                self._add_sheet(group)

    def stamped(self, reply: BaseMessage) -> BaseMessage:
        """The reply to this request, with a note of the pictures that it has seen."""
        if not isinstance(reply, AIMessage) or not self._digest:
            return reply
        metadata = {**reply.response_metadata, _SEEN: self._digest}
        return reply.model_copy(update={"response_metadata": metadata})

    def _add(self, message: AnyMessage) -> None:
        self._places_taken += sum(map(is_image_block, message.content))
        if isinstance(message, HumanMessage):
            message = self._with_attachments(message)
        seen = message.response_metadata.get(_SEEN, "")
        if isinstance(message, AIMessage) and seen != self._digest:
            message = _without_thinking(message)
        self.messages.append(message)

    def _with_attachments(self, message: HumanMessage) -> HumanMessage:
        names = message.response_metadata.get(ATTACHED)
        if not names:
            return message
        room = max(0, self._max_images - self._places_taken)
        shown = names[: min(room, _ATTACHMENTS_PER_MESSAGE)]
        self._places_taken += len(shown)
        blocks = []
        for name in shown:
            with suppress(RoverError):  # forgotten meanwhile; the text still stands
                session = self._session()
                scene = attached_scene(message, name, session)
                if scene is not None:
                    blocks.append(self._pictures.whole(session, scene))
        left_out = len(names) - len(shown)
        if left_out:
            note = f"[Not shown: the last {counted(left_out, 'image')}. The tool can still look.]"
            blocks.append({"type": "text", "text": note})
        self._note(blocks)
        own = [message.content] if isinstance(message.content, str) else message.content
        return message.model_copy(update={"content": [*own, *blocks]})

    def _add_sheet(self, results: Sequence[BaseMessage]) -> None:
        if self._places_taken >= self._max_images * _EVIDENCE_SHARE:
            return
        artifacts = [artifact_of(result, self._tool.name) for result in results]
        evidence = best_evidence(artifacts, self._tool.grounding_actions)
        if not evidence:
            return
        self._places_taken += 1
        with suppress(RoverError):  # forgotten meanwhile; the text still stands
            sheet = self._pictures.sheet(self._session(), evidence)
            if sheet is not None:
                self._note([sheet])
                # A user message, because OpenAI rejects images in tool messages.
                self.messages.append(HumanMessage([{"type": "text", "text": CAPTION}, sheet]))

    def _note(self, blocks: Sequence[dict[str, str]]) -> None:
        for block in blocks:
            so_far = self._digest + json.dumps(block)
            self._digest = hashlib.sha256(so_far.encode()).hexdigest()[:16]


def _without_thinking(reply: AIMessage) -> AIMessage:
    """For a reply to pictures that have been forgotten since. Its thinking would be refused."""
    if isinstance(reply.content, str):
        return reply
    kinds = ["thinking", "redacted_thinking"]
    # LangChain's standard name. OpenAI's reasoning is not bound, and its tool calls need it.
    if reply.response_metadata.get("model_provider") == "anthropic":
        kinds.append("reasoning")
    content = [block for block in reply.content if _kind_of(block) not in kinds]
    return reply.model_copy(update={"content": content})


def _kind_of(block: str | dict[str, Any]) -> str | None:
    if isinstance(block, str):
        return "text"
    native = block["value"] if block.get("type") == "non_standard" else block
    return native.get("type")
