"""Erasing sources with everything that came from them."""

from collections.abc import Iterable

from rover_agent.media.access import Access
from rover_agent.memory import naming
from rover_agent.memory.origins import pictures_by_origin
from rover_agent.search.backend import Backend


def forget_sources(
    backend: Backend, namespace: str, items: Iterable[object], access: Access
) -> list[str]:
    """Erase the images, folders and patterns that `items` name. Returns what was removed."""
    store = backend.store
    own = {
        *store.sources.names(namespace),
        *store.exemplars.sources(namespace),
        *pictures_by_origin(store, namespace),
        *(zone.source for zone in store.zones.listed([namespace])),
        *(watch.source for watch in store.watches.listed(namespace) if watch.source),
    }
    names = {name for item in items for name in naming.matching(item, own, access)}
    forgotten = remove(backend, namespace, names)
    backend.erase_log()  # also with no names: an earlier call may have been held up
    return forgotten


def remove(backend: Backend, namespace: str, names: Iterable[str]) -> list[str]:
    """Remove exactly these sources, and the pictures that came from them. Returns all of those."""
    store = backend.store
    store.check_writable()
    removed = set(names)
    if not removed:
        return []
    with backend.erasing(namespace):
        pictures = pictures_by_origin(store, namespace)
        for origin in removed & pictures.keys():
            removed.update(pictures[origin])
        store.sources.remove(namespace, removed)
        store.exemplars.remove_sources(namespace, removed)
        store.zones.remove_sources(namespace, removed)
        store.watches.remove_sources(namespace, removed)
        store.lessons.tidy(namespace)
    return sorted(removed)


def forget_thread(backend: Backend, namespace: str, thread: str) -> None:
    with backend.store.writing():
        backend.store.threads.remove(namespace, thread)
        backend.store.watches.forget_thread(namespace, thread)
    backend.erase_log()


def forget_namespace(backend: Backend, namespace: str) -> list[str]:
    with backend.erasing(namespace):
        names = backend.store.sources.names(namespace)
        backend.store.remove_namespace(namespace)
    backend.erase_log()
    return names
