"""One call of a tool: what an action is given besides its arguments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence, Progress, WorkingEntry
from rover_agent.memory import Filters, Session
from rover_agent.tools.conversation import Conversation
from rover_agent.tools.evidence_wording import EvidenceWording
from rover_agent.tools.paths import ShortPaths, scope_name
from rover_agent.tools.where import metadata_filter
from rover_agent.tools.wording import listed, quoted

# Plain JSON, which the application gets and the model does not.
Artifact: TypeAlias = dict[str, Any]
# The text for the model, and the artifact.
Result: TypeAlias = tuple[str, Artifact]
# Artifacts are kept in every checkpoint, so a large folder's names are counted, not listed.
ARTIFACT_NAMES = 200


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


@dataclass(frozen=True)
class ToolCall:
    """Each tool has a subclass, which adds what its own actions need."""

    conversation: Conversation
    progress: Progress

    @property
    def session(self) -> Session:
        return self.conversation.session

    @cached_property
    def path(self) -> ShortPaths:
        """Gives a source's name as the model is shown it."""
        return ShortPaths(self.session)

    def wording(self, hits: Sequence[Evidence], *, with_colours: bool = False) -> EvidenceWording:
        """For putting these hits into words.

        Colours need the encoder, which an action that only reads the store should not load.
        """
        sizes = self.session.picture_sizes(hit.id for hit in hits)
        colours = self.session.colours(hits) if with_colours and hits else {}
        return EvidenceWording(self.path, sizes, colours, self.session.weakly_linked(hits))

    def window(
        self, source: str, since: str, until: str, where: Sequence[str] | None = None
    ) -> Filters:
        """Filters for these arguments as a model gives them. What is blank puts no limit."""
        name = scope_name(self.session, source) if source else None
        window = self.session.window(name, since.strip() or None, until.strip() or None)
        if not where:
            return window
        metadata = metadata_filter(where)
        # "Not seen" after a mistyped key would be taken for a fact about the pictures.
        if not self.session.listing(Filters(sources=window.sources, where=metadata)):
            within = f" in {quoted(source)}" if source else ""
            raise RoverError(
                f"Nothing remembered{within} has the metadata {listed(where)}. "
                "Check the keys and values, or leave out `where`."
            )
        return replace(window, where=metadata)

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
