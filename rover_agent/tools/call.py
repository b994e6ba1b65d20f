"""One call of a tool: what an action is given besides its arguments."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence, Progress, WorkingEntry
from rover_agent.memory import Filters, Session, StoredObject
from rover_agent.tools.conversation import Conversation

# Plain JSON, which the application gets and the model does not.
Artifact: TypeAlias = dict[str, Any]
# The text for the model, and the artifact.
Result: TypeAlias = tuple[str, Artifact]


def as_json(entry: WorkingEntry) -> Artifact:
    """An entry as an artifact lists it: its evidence, with the working space's fields."""
    related = [
        {"id": link.evidence.id, "step": link.step, "relation": link.relation}
        for link in entry.related
    ]
    return {
        **entry.evidence.model_dump(mode="json"),
        **entry.model_dump(mode="json", include={"step", "question", "surroundings"}),
        "related": related,
    }


def evidence_id(text: str) -> int | None:
    """The number in a text such as "#12", or None for any other text."""
    cited = re.fullmatch(r"#([0-9]{1,18})", text.strip())
    return int(cited[1]) if cited else None


def cited_object(session: Session, text: str) -> StoredObject | None:
    """The evidence that `text` names by id, if it does."""
    cited = evidence_id(text)
    if cited is None:
        return None
    objects = session.objects([cited])
    if not objects:
        raise RoverError(f"There is no evidence #{cited}. Use an id from an earlier result.")
    return objects[cited]


def source_name(session: Session, text: str) -> str:
    """A model often gives an evidence id, or just a file's name, for a remembered image."""
    cited = cited_object(session, text)
    if cited is not None:
        return cited.source
    if session.remembered(text):
        return text
    if any(os.path.exists(path) for path in session.access.candidates(text)):
        return text
    return session.source_ending_in(text) or text


@dataclass(frozen=True)
class ToolCall:
    """Each tool has a subclass, which adds what its own actions need."""

    conversation: Conversation
    progress: Progress

    @property
    def session(self) -> Session:
        return self.conversation.session

    def window(self, source: str, since: str, until: str) -> Filters:
        """Filters for a source and two times as a model gives them. Blank text puts no limit."""
        name = source_name(self.session, source) if source else None
        return self.session.window(name, since.strip() or None, until.strip() or None)

    def record(
        self, question: str, hits: Sequence[Evidence], *, searched: bool
    ) -> tuple[list[WorkingEntry], Artifact]:
        """Add the hits to the working space. Returns their entries, and those as an artifact.

        `searched` says that they are a search's results, so that those not `sure` are unsure.
        """
        stored, turn_start = self.conversation.add(question, hits, searched=searched)
        # An entry holds a stored view, but a hit may be a sighting of that track at another time.
        given = {hit.id: hit for hit in hits}
        entries = [
            entry.model_copy(update={"evidence": given[entry.evidence.id]}) for entry in stored
        ]
        evidence = list(map(as_json, entries))
        return entries, {"evidence": evidence, "turn_start": turn_start, "searched": searched}
