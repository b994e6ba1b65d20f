"""The mount points under which a namespace's files were found."""

import os
from collections.abc import Iterable
from pathlib import Path

from rover_agent.media.drives import is_absent, mount_points
from rover_agent.media.filenames import path_of, printable
from rover_agent.store.records import CollectionKey
from rover_agent.store.store import Store


class Drives:
    def __init__(self, store: Store, namespace: str) -> None:
        self._store = store
        self._namespace = namespace
        self._key = CollectionKey(namespace, "library", "drives")

    def known(self) -> set[Path]:
        return {
            Path(name) for name in self._store.collections.settings(self._key).get("mounts", [])
        }

    def unmounted(self) -> set[Path]:
        return {mount for mount in self.known() if not os.path.ismount(mount)}

    def note(self, folders: Iterable[Path]) -> None:
        """Keep in mind the drives that hold these folders."""
        found = mount_points(folders)
        if found and not found <= self.known() and not self._store.is_read_only:
            with self._store.writing():
                self._keep(self.known() | found)

    def drop_replaced(self) -> None:
        """A drive whose files are all back under their names has become a plain folder."""
        if replaced := {mount for mount in self.unmounted() if not self._lacks_files(mount)}:
            with self._store.writing():
                self._keep(self.known() - replaced)

    def _lacks_files(self, mount: Path) -> bool:
        names = self._store.sources.names_under(self._namespace, printable(str(mount)))
        return any(is_absent(path_of(name)) for name in names)

    def _keep(self, mounts: set[Path]) -> None:
        self._store.collections.configure(self._key, {"mounts": sorted(map(str, mounts))})
