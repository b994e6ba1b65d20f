"""Where a tool call stands in its conversation, and the working space that goes with it."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from rover_agent.evidence import Evidence, WorkingEntry
from rover_agent.memory import Call, Grounding, Session, sureness


def thread_of(config: Mapping[str, Any] | None) -> str | None:
    """The id of the thread that a run's `config` names, if it names one."""
    thread = (config or {}).get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def messages_of(state: object) -> list[BaseMessage]:
    """The messages of a graph's state, which may be a mapping, an object or a list."""
    if isinstance(state, Mapping):
        held = state.get("messages")
    else:
        held = getattr(state, "messages", state)
    if not isinstance(held, list):
        return []
    return [message for message in held if isinstance(message, BaseMessage)]


def artifact_of(message: BaseMessage, tool_name: str) -> Mapping[str, Any]:
    """Empty unless the message is a result of this tool."""
    if not isinstance(message, ToolMessage) or message.name != tool_name:
        return {}
    return message.artifact if isinstance(message.artifact, Mapping) else {}


@dataclass(frozen=True)
class Conversation:
    session: Session
    tool_name: str
    thread: str | None
    call_id: str | None
    messages: Sequence[BaseMessage] = ()
    # The tool's actions whose results join the working space.
    grounding_actions: frozenset[str] = frozenset()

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
        """What the conversation has grounded so far, in order."""
        if self._stored_thread is not None:
            return self.session.groundings(self._stored_thread)
        # With no thread nothing is stored: the run's own messages hold its working space.
        groundings = []
        for message in self.messages:
            artifact = artifact_of(message, self.tool_name)
            if artifact.get("action") not in self.grounding_actions:
                continue
            groundings += [_grounding_in(artifact, hit) for hit in artifact["evidence"]]
        return groundings

    def add(
        self, question: str, hits: Sequence[Evidence], *, searched: bool
    ) -> tuple[list[WorkingEntry], int]:
        """The entries for this call's hits, and the first step of its turn."""
        call = self._call(question)
        earlier = self.groundings()
        thread = self._stored_thread
        if thread is None:
            turn_start = max((grounding.step for grounding in earlier), default=0) + 1
            step = turn_start + call.index
        else:
            step, turn_start = self.session.record_call(thread, call, question, hits, searched)
        new = []
        for hit in hits:
            sure = sureness(hit, searched=searched)
            new.append(
                Grounding(hit.id, hit.score, question, step, turn_start, sure, hit.unchecked)
            )
        entries = self.session.entries([*earlier, *new], last=len(new)) if new else []
        return entries, turn_start


def _grounding_in(artifact: Mapping[str, Any], hit: Mapping[str, Any]) -> Grounding:
    """The artifacts of earlier releases say nothing of sureness."""
    is_judged = artifact.get("searched") or hit.get("sure")
    return Grounding(
        object_id=hit["id"],
        score=hit["score"],
        question=hit["question"],
        step=hit["step"],
        turn_start=artifact["turn_start"],
        sure=hit["sure"] if is_judged else None,
        unchecked=tuple(hit.get("unchecked", ())),
    )
