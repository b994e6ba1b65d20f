"""The tool's actions on time and entities."""

from collections.abc import Sequence

from rover_agent.evidence import ENTITY_PREFIX, Appearance, Box
from rover_agent.memory.arguments import checked_text
from rover_agent.memory.video import timeline
from rover_agent.memory.video.entities import Entities
from rover_agent.memory.video.paths import ends_of
from rover_agent.tools import wording
from rover_agent.tools.call import Result, ToolCall, evidence_id

_ACROSS, _DOWN = ("left", "centre", "right"), ("top", "middle", "bottom")


def _place(box: Box, size: Sequence[int]) -> str:
    across, down = (min(2, int(1.5 * (box[at] + box[at + 2]) / size[at])) for at in (0, 1))
    return f"{_DOWN[down]} {_ACROSS[across]}"


class VideoActions(ToolCall):
    def _route(self, seen: Appearance) -> str:
        """Where in the picture a track begins and ends."""
        found, backend = (
            self._scope.objects([seen.evidence.id]).get(seen.evidence.id),
            self._scope.backend,
        )
        if found is None or found.track is None or found.frame is None:
            return ""
        with backend.database.reading() as sql:
            size = sql.execute(
                "SELECT width, height FROM frames WHERE id = ?", (found.frame_id,)
            ).fetchone()
            boxes = [box for box, _ in ends_of(sql, found.track)] if size else []
        places = [_place(box, size) for box in boxes]
        return f", {' to '.join(dict.fromkeys(places))} of the picture" if places else ""

    def _timeline(self) -> Result:
        k, query = self.request.k, self.request.query.strip()
        found = timeline.timeline(
            self._scope, checked_text(query, "query") if query else None, self._window()
        )
        if not found:
            return f"Not seen: nothing matches {wording.quoted(query or 'a tracked object')}.", {
                "count": 0
            }
        # The first and the latest are what "when?" usually means.
        shown = (
            found if len(found) <= k else [*found[: (k + 1) // 2], *found[len(found) - k // 2 :]]
        )
        count, first, last = (
            timeline.distinct(found),
            found[0].first_seen,
            max(s.last_seen for s in found),
        )
        lines = [
            f"{wording.counted(count, 'distinct object')} "
            f"in {wording.counted(len(found), 'appearance')}. "
            f"First seen {wording.clock(first)}, last seen {wording.clock(last)}.",
            *(wording.appearance(seen, self._route(seen)) for seen in shown),
            *([f"({len(found) - k} more are left out: raise k.)"] if len(found) > k else []),
        ]
        artifact = self._record(query or "everything tracked", [seen.evidence for seen in shown])[1]
        return "\n".join(lines), artifact | {
            "count": count,
            "first_seen": first.isoformat(),
            "last_seen": last.isoformat(),
            "appearances": [seen.model_dump(mode="json", exclude={"evidence"}) for seen in shown],
        }

    def _changes(self) -> Result:
        question = f"changes from {self._required('since')} to {self._required('until')}"
        groups: dict[str, list[Appearance]] = dict(timeline.changes(self._scope, self._window()))
        lines, shown = [], {kind: found[: self.request.k] for kind, found in groups.items()}
        for kind, found in groups.items():
            lines += [f"{kind.capitalize()}: {len(found)}.", *map(wording.appearance, shown[kind])]
        artifact = self._record(question, [s.evidence for found in shown.values() for s in found])[
            1
        ]
        entities = {kind: [seen.entity for seen in found] for kind, found in shown.items()}
        return "\n".join(lines), artifact | entities

    @property
    def _entities(self) -> Entities:
        return Entities(self._scope.backend, self._scope.namespace)

    def _thing(self, argument: str) -> int | str:
        text = checked_text(self._required(argument), argument)
        return evidence_id(text) or text

    def _name(self) -> Result:
        name = checked_text(self._required("query"), "query").strip()
        entity = f"{ENTITY_PREFIX}{self._entities.name(self._thing('source'), name)}"
        return f"{entity} is now called {wording.quoted(name)}.", {"entity": entity}

    def _merge(self) -> Result:
        entity = (
            f"{ENTITY_PREFIX}{self._entities.merge(self._thing('source'), self._thing('query'))}"
        )
        return f"Both are now {entity}.", {"entity": entity}

    def _split(self) -> Result:
        entity = f"{ENTITY_PREFIX}{self._entities.split(self._thing('source'))}"
        return f"That track is now {entity}, on its own.", {"entity": entity}
