"""One call of the tool: its arguments, and the conversation that it is part of."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence, WorkingEntry
from rover_agent.memory import Filters, Session, StoredObject
from rover_agent.tools.conversation import Conversation
from rover_agent.tools.schema import Request

Result: TypeAlias = tuple[str, dict[str, Any]]


def as_json(entry: WorkingEntry) -> dict[str, Any]:
    related = [{"id": r.evidence.id, "step": r.step, "relation": r.relation} for r in entry.related]
    return {
        **entry.evidence.model_dump(mode="json"),
        **entry.model_dump(mode="json", include={"step", "question", "surroundings"}),
        "related": related,
    }


def evidence_id(text: str) -> int | None:
    cited = re.fullmatch(r"#([0-9]{1,18})", text.strip())
    return int(cited[1]) if cited else None


@dataclass(frozen=True)
class ToolCall:
    request: Request
    conversation: Conversation

    @property
    def _session(self) -> Session:
        return self.conversation.session

    def _required(self, name: str) -> str:
        return self.request.required(name)

    def _cited(self) -> StoredObject | None:
        """The evidence that `source` names by id, if it does."""
        if (cited := evidence_id(self.request.source)) is None:
            return None
        if not (objects := self._session.objects([cited])):
            raise RoverError(f"There is no evidence #{cited}. Use an id from an earlier result.")
        return objects[cited]

    def _source(self) -> str:
        """A model often gives an evidence id, or just a file's name, for a remembered image."""
        text = self._required("source")
        if (cited := self._cited()) is not None:
            return cited.source
        session = self._session
        if session.remembered(text) or any(
            os.path.exists(path) for path in session.access.candidates(text)
        ):
            return text
        return session.source_ending_in(text) or text

    def _window(self, *, within_source: bool = True) -> Filters:
        request = self.request
        source = self._source() if within_source and request.source.strip() else None
        return self._session.window(
            source, request.since.strip() or None, request.until.strip() or None
        )

    def _record(
        self, question: str, hits: Sequence[Evidence]
    ) -> tuple[list[WorkingEntry], dict[str, Any]]:
        """Adds the hits to the working space. Returns their entries, and those as an artifact."""
        entries, turn_start = self.conversation.add(question, hits)
        # An entry holds a stored view, but a hit may be a sighting of that track at another time.
        given = {hit.id: hit for hit in hits}
        entries = [e.model_copy(update={"evidence": given[e.evidence.id]}) for e in entries]
        return entries, {"evidence": list(map(as_json, entries)), "turn_start": turn_start}
