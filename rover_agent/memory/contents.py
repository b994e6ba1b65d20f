"""What is in a photo or a recording, without being told what to look for."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rover_agent.evidence import Evidence, InventoryEntry
from rover_agent.language.structure import Description
from rover_agent.search.finder import Finder
from rover_agent.search.ranking import SearchOptions
from rover_agent.store.records import Filters


@dataclass(frozen=True)
class Contents:
    finder: Finder

    def of_source(self, source: str, window: Filters | None = None) -> list[Evidence]:
        """Return one source's things, the clearest first."""
        filters = replace(window or Filters(), sources=(source,))
        labels = {found.percept.label for found in self.finder.objects_where(filters)} - {"scene"}
        things = [
            hit
            for label in labels
            for hit in self.finder.search(Description(label), SearchOptions(filters=filters)).hits
            if hit.label == label and label != "wall"
        ]
        return sorted(things, key=lambda hit: (-hit.score, hit.id))

    def inventory(self, sources: Sequence[str], window: Filters) -> list[InventoryEntry]:
        """Return the kinds of things in these sources, the commonest first."""
        by_name = defaultdict(list)
        for source in sources:
            for hit in self.of_source(source, window):
                by_name[hit.label].append(hit)
        entries = [_entry(name, hits) for name, hits in by_name.items()]
        return sorted(entries, key=lambda entry: (-entry.sure_count, -entry.count, entry.name))


def _entry(name: str, hits: Sequence[Evidence]) -> InventoryEntry:
    clearest_first = sorted(hits, key=lambda hit: (-hit.score, hit.id))
    sure_count = sum(hit.sure for hit in hits)
    return InventoryEntry(
        name=name, count=len(hits), sure_count=sure_count, evidence=clearest_first
    )
