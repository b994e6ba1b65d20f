"""The tool's actions on time and entities."""

from collections.abc import Sequence

from rover_agent.evidence import Appearance, Box, count_distinct
from rover_agent.memory import checked_text
from rover_agent.tools import wording
from rover_agent.tools.call import Result, ToolCall, evidence_id

_ACROSS, _DOWN = ("left", "centre", "right"), ("top", "middle", "bottom")


def _place(box: Box, size: Sequence[int]) -> str:
    across, down = (min(2, int(1.5 * (box[at] + box[at + 2]) / size[at])) for at in (0, 1))
    return f"{_DOWN[down]} {_ACROSS[across]}"


class VideoActions(ToolCall):
    def _route(self, seen: Appearance) -> str:
        """Where in the picture a track begins and ends."""
        if (route := self._session.route(seen.evidence)) is None:
            return ""
        first, last, size = route
        places = dict.fromkeys([_place(first, size), _place(last, size)])
        return f", {' to '.join(places)} of the picture"

    def _timeline(self) -> Result:
        k, query = self.request.k, self.request.query.strip()
        found = self._session.timeline(query or None, self._window())
        if not found:
            return f"Not seen: nothing matches {wording.quoted(query or 'a tracked object')}.", {
                "count": 0
            }
        # The first and the latest are what "when?" usually means.
        shown = (
            found if len(found) <= k else [*found[: (k + 1) // 2], *found[len(found) - k // 2 :]]
        )
        count, first, last = (
            count_distinct(found),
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
        groups: dict[str, list[Appearance]] = dict(self._session.changes(self._window()))
        lines, shown = [], {kind: found[: self.request.k] for kind, found in groups.items()}
        for kind, found in groups.items():
            lines += [f"{kind.capitalize()}: {len(found)}.", *map(wording.appearance, shown[kind])]
        artifact = self._record(question, [s.evidence for found in shown.values() for s in found])[
            1
        ]
        entities = {kind: [seen.entity for seen in found] for kind, found in shown.items()}
        return "\n".join(lines), artifact | entities

    def _thing(self, argument: str) -> int | str:
        text = checked_text(self._required(argument), argument)
        return evidence_id(text) or text

    def _name(self) -> Result:
        name = checked_text(self._required("query"), "query").strip()
        entity = self._session.name(self._thing("source"), name)
        return f"{entity} is now called {wording.quoted(name)}.", {"entity": entity}

    def _merge(self) -> Result:
        entity = self._session.merge(self._thing("source"), self._thing("query"))
        return f"Both are now {entity}.", {"entity": entity}

    def _split(self) -> Result:
        entity = self._session.split(self._thing("source"))
        return f"That track is now {entity}, on its own.", {"entity": entity}
