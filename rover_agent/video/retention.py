"""Dropping the detail of old footage."""

from collections.abc import Sequence

from rover_agent.search.backend import Backend

DAY_SECONDS = 86_400


def summarise(backend: Backend, namespace: str, before: float, names: Sequence[str]) -> int:
    """Reduce the tracks in these sources that ended by then. Returns how many there were."""
    with backend.erasing(namespace):
        count = backend.store.retention.summarise(namespace, before, names)
    backend.store.database.erase_log(patience=0)  # a camera cannot wait for a backup
    return count
