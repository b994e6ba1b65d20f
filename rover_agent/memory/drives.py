"""The mount points under which a namespace's files were found."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from rover_agent.media.drives import is_absent, mount_points
from rover_agent.media.filenames import path_of, printable
from rover_agent.store.job_records import CollectionKey
from rover_agent.store.store import Store

# All the mount points, and those at which one drive has taken another's place, as in a card reader.
_Group = Literal["mounts", "swapped"]
_SAMPLED_FILES = 8


class Drives:
    def __init__(self, store: Store, namespace: str) -> None:
        self._store = store
        self._namespace = namespace
        self._key = CollectionKey(namespace, "library", "drives")

    def doubtful(self) -> set[Path]:
        """The mount points under which a missing file may be on a drive that is elsewhere."""
        unmounted = {mount for mount in self._get("mounts") if not os.path.ismount(mount)}
        return unmounted | self._get("swapped")

    def note(self, folders: Iterable[Path]) -> None:
        """Keep in mind the drives that hold these folders, before their files are remembered."""
        mounts = mount_points(folders)
        if mounts and not self._store.is_read_only:
            self._add("mounts", mounts)
            self._add("swapped", set(filter(self._has_lost_every_file, mounts)))

    def drop_settled_doubts(self) -> None:
        """Where no file is missing, the folder or drive that is there is the right one."""
        settled = {mount for mount in self.doubtful() if not any(self._absences(mount))}
        if settled:
            with self._store.writing():
                self._set("swapped", self._get("swapped") - settled)
                plain_folders = {mount for mount in settled if not os.path.ismount(mount)}
                self._set("mounts", self._get("mounts") - plain_folders)

    def _has_lost_every_file(self, mount: Path) -> bool:
        sample = list(self._absences(mount, _SAMPLED_FILES))
        return bool(sample) and all(sample) and all(self._absences(mount))

    def _absences(self, mount: Path, limit: int | None = None) -> Iterable[bool]:
        """For each file that is remembered under the mount point, whether it is absent."""
        names = self._store.sources.names_under(self._namespace, printable(str(mount)), limit)
        return (is_absent(path_of(name)) for name in names)

    def _get(self, group: _Group) -> set[Path]:
        return {Path(name) for name in self._store.collections.settings(self._key).get(group, [])}

    def _set(self, group: _Group, mounts: set[Path]) -> None:
        self._store.collections.configure(self._key, {group: sorted(map(str, mounts))})

    def _add(self, group: _Group, mounts: set[Path]) -> None:
        if not mounts <= self._get(group):
            with self._store.writing():
                self._set(group, self._get(group) | mounts)
