"""Where a tool call stands in its conversation, and the working space that goes with it."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from rover_agent.evidence import Evidence, WorkingEntry
from rover_agent.memory import Call, Grounding, Session

GROUNDING_ACTIONS = ("find", "ground", "ask", "timeline", "changes")


def thread_of(config: Mapping[str, Any] | None) -> str | None:
    thread = (config or {}).get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def messages_of(state: Any) -> list[BaseMessage]:
    held = (
        state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
    )
    return [m for m in held if isinstance(m, BaseMessage)] if isinstance(held, list) else []


def artifact_of(message: BaseMessage, tool_name: str) -> Mapping[str, Any]:
    """Empty unless the message is a result of this tool."""
    ours = isinstance(message, ToolMessage) and message.name == tool_name
    artifact = getattr(message, "artifact", None)
    return artifact if ours and isinstance(artifact, Mapping) else {}


@dataclass(frozen=True)
class Conversation:
    session: Session
    tool_name: str
    thread: str | None
    call_id: str | None
    messages: Sequence[BaseMessage]

    @property
    def _stored_thread(self) -> str | None:
        return None if self.session.is_read_only else self.thread

    def _call(self, question: str) -> Call:
        # Some models number their calls from zero in every turn, so the id alone is no key.
        for position, message in reversed(list(enumerate(self.messages))):
            calls = message.tool_calls if isinstance(message, AIMessage) else []
            ids = [call["id"] for call in calls if call["name"] == self.tool_name]
            if self.call_id in ids:
                asked = [(call["id"], call["args"]) for call in calls]
                key = uuid.uuid5(uuid.NAMESPACE_OID, f"{message.id or position} {asked}")
                return Call(key.hex, ids.index(self.call_id), len(ids))
        if self.call_id is None:
            return Call(uuid.uuid4().hex)
        return Call(uuid.uuid5(uuid.NAMESPACE_OID, f"{self.call_id} {question}").hex)

    def groundings(self) -> list[Grounding]:
        if (thread := self._stored_thread) is not None:
            return self.session.groundings(thread)
        # With no thread nothing is stored: the run's own messages hold its working space.
        artifacts = [artifact_of(message, self.tool_name) for message in self.messages]
        return [
            Grounding(hit["id"], hit["score"], hit["question"], hit["step"], made["turn_start"])
            for made in artifacts
            if made.get("action") in GROUNDING_ACTIONS
            for hit in made["evidence"]
        ]

    def add(self, question: str, hits: Sequence[Evidence]) -> tuple[list[WorkingEntry], int]:
        """The entries for this call's hits, and the first step of its turn."""
        call, earlier = self._call(question), self.groundings()
        if (thread := self._stored_thread) is None:
            turn_start = max((grounding.step for grounding in earlier), default=0) + 1
            step = turn_start + call.index
        else:
            step, turn_start = self.session.record_call(thread, call, question, hits)
        new = [Grounding(hit.id, hit.score, question, step, turn_start) for hit in hits]
        entries = self.session.entries([*earlier, *new], last=len(new)) if new else []
        return entries, turn_start
