"""What can be said of a memory as a whole, without its models."""

from contextlib import closing
from dataclasses import dataclass

from rover_agent.store.migrations import FORMAT_VERSION
from rover_agent.store.opening import Location
from rover_agent.store.store import Store


@dataclass(frozen=True)
class MemoryFacts:
    # Without a password.
    location: str
    format: int
    # The models' names, which are None while nothing is remembered.
    encoder: str | None
    detector: str | None
    bytes: int
    # The numbers of `sources` and `objects` in each namespace, and the sources' names.
    namespaces: dict[str, dict[str, int]]
    sources: dict[str, list[str]]
    # How many photos have only been glanced at, in each namespace that has any.
    glanced: dict[str, int]


def require_memory(location: Location) -> None:
    """Raise NoMemory unless one is there. A mistyped folder must not become an empty memory."""
    Store.open(location, create=False).close()


def check_memory(location: Location) -> str:
    """Raise a RoverError if the memory is damaged. Returns its location, without a password."""
    with closing(Store.open(location, create=False)) as store:
        store.database.check()
        return store.database.location


def describe_memory(
    location: Location, *, counts: bool = False, sources: bool = False
) -> MemoryFacts:
    """The namespaces' counts, and their sources, take long in a large memory, so are optional."""
    with closing(Store.open(location, create=False)) as store, store.reading():
        space = store.spaces.active()
        namespaces = store.sources.counts() if counts or sources else {}
        glanced = {name: store.sources.glanced_count(name) for name in namespaces}
        return MemoryFacts(
            location=store.database.location,
            format=FORMAT_VERSION,
            encoder=space.model if space else None,
            detector=store.sources.last_detector(),
            bytes=store.database.size(),
            namespaces=namespaces,
            sources={name: store.sources.names(name) for name in namespaces} if sources else {},
            glanced={name: count for name, count in glanced.items() if count},
        )
