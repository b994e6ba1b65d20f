"""What appeared, disappeared or moved between two photos."""

from rover_agent.evidence import Comparison, Move
from rover_agent.memory.contents import Contents
from rover_agent.search.backend import Backend
from rover_agent.search.finder import Finder


def compared(backend: Backend, before: tuple[str, str], after: tuple[str, str]) -> Comparison:
    """Each photo is given by its namespace and its name."""
    first, second = (
        {hit.label: hit for hit in Contents(Finder(backend, [namespace])).of_source(name)}
        for namespace, name in (before, after)
    )
    pairs = [Move(before=hit, after=second[name]) for name, hit in first.items() if name in second]
    return Comparison(
        appeared=[hit for name, hit in second.items() if name not in first],
        disappeared=[hit for name, hit in first.items() if name not in second],
        moved=[pair for pair in pairs if pair.before.box != pair.after.box],
        same_view=True,
    )
