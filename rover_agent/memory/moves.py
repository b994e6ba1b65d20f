"""Recognising files that have moved, so that they keep their ids, metadata and entities."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from rover_agent.errors import BadImage
from rover_agent.media.access import (
    Access,
    content_digest,
    content_state,
    file_state,
    is_same_state,
    size_in,
)
from rover_agent.media.drives import is_absent
from rover_agent.media.filenames import composed, path_of
from rover_agent.media.sources import Source
from rover_agent.memory.drives import Drives
from rover_agent.memory.origins import follow_moves
from rover_agent.store.records import KnownFile
from rover_agent.store.store import Store
from rover_agent.video.footage import open_footage

# Up to this many files are simply hashed. For more, the memory is asked what has left its place.
_FEW_FILES = 32


@dataclass
class MoveFinder:
    """Works on one batch of files, before any model runs."""

    store: Store
    namespace: str
    access: Access
    frame_rate: float | None = None
    # Called with each file's name, before a large batch's file is read.
    on_read: Callable[[str], None] = lambda name: None
    _digests: dict[str, str | None] = field(default_factory=dict)

    def apply(self, sources: Sequence[Source], *, are_unlikely: bool = False) -> set[str]:
        """Give moved sources their new names, and return those.

        Files that `are_unlikely` to be remembered are read only if something has left its place.
        """
        if self.store.is_read_only:
            return set()
        files = {source.name: source.path for source in sources if source.path is not None}
        if not files:
            return set()
        held = self.store.sources.files(self.namespace, names=list(files))
        known = {file.name: file for file in held}
        arrivals = [name for name in files if name not in known or self._has_changed(known[name])]
        if not arrivals:
            return set()
        if len(arrivals) <= _FEW_FILES and not are_unlikely:
            departures = self._departures_like(arrivals)
        else:
            departures = self._departed(self.store.sources.files(self.namespace), arrivals)
            arrivals = self._plausible(arrivals, departures)
        moves = self._paired(arrivals, departures)
        if not moves:
            return set()
        with self.store.writing():
            done = self.store.sources.rename(self.namespace, moves)
            follow_moves(self.store, self.namespace, done)
        return set(done.values())

    def _digest(self, name: str) -> str | None:
        """Of what is under that name today. None if it cannot be read."""
        if name not in self._digests:
            self._digests[name] = None
            path = path_of(name)
            with suppress(BadImage):
                if not path.is_dir():
                    self._digests[name] = content_digest(path, self.access)
                elif self.frame_rate is not None:
                    frames = open_footage(name, path, self.frame_rate, self.access)
                    self._digests[name] = frames.digest()
        return self._digests[name]

    def _has_changed(self, file: KnownFile) -> bool:
        if is_same_state(file.file_state, file_state(path_of(file.name))[0]):
            return False
        return self._digest(file.name) not in (file.digest, None)

    def _departures_like(self, arrivals: Sequence[str]) -> list[KnownFile]:
        digests = [digest for name in arrivals if (digest := self._digest(name))]
        twins = self.store.sources.files(self.namespace, digests=digests)
        return self._departed(twins, arrivals)

    def _departed(self, files: Sequence[KnownFile], arrivals: Sequence[str]) -> list[KnownFile]:
        """Those that are gone, or whose name another picture in this batch has taken."""
        taken = set(arrivals)
        by_spelling = {_folded(name): name for name in arrivals}
        departed = [
            file
            for file in files
            if file.name in taken
            or is_absent(path_of(file.name))
            or _is_respelled(file.name, by_spelling.get(_folded(file.name)))
        ]
        return self._without_those_away(departed, arrivals)

    def _without_those_away(
        self, files: Sequence[KnownFile], arrivals: Sequence[str]
    ) -> list[KnownFile]:
        """A copy of a file on an absent drive is no move. That drive mounted elsewhere is one."""
        away = Drives(self.store, self.namespace).doubtful() if files else set()
        if not away:
            return list(files)
        # Even a backup that keeps times has its own time of the last change.
        untouched = {content_state(file_state(path_of(name))[0]) for name in arrivals} - {None}
        return [
            file
            for file in files
            if away.isdisjoint(path_of(file.name).parents)
            or content_state(file.file_state) in untouched
        ]

    def _plausible(self, arrivals: Sequence[str], departures: Sequence[KnownFile]) -> list[str]:
        """The arrivals that could be one of the departures, with their digests worked out."""
        sizes = {size_in(file.file_state) for file in departures}
        by_state = defaultdict(set)
        for file in departures:
            by_state[PurePath(file.name).name, file.file_state].add(file.digest)
        plausible = []
        for name in arrivals if departures else ():
            state = file_state(path_of(name))[0]
            # Renaming a folder leaves its files' times as they were, so they need not be read.
            if state and len(digests := by_state[PurePath(name).name, state]) == 1:
                self._digests.setdefault(name, *digests)
            elif state is None or None in sizes or size_in(state) in sizes:
                self.on_read(name)
            else:
                continue
            if self._digest(name):
                plausible.append(name)
        return plausible

    def _paired(
        self, arrivals: Sequence[str], departures: Sequence[KnownFile]
    ) -> dict[KnownFile, str]:
        """Among copies of one picture, those whose paths end most alike belong together."""
        moves: dict[KnownFile, str] = {}
        waiting = {name: digest for name in arrivals if (digest := self._digest(name))}
        deepest = max((len(PurePath(name).parts) for name in waiting), default=0)
        for depth in range(deepest, -1, -1):
            candidates = defaultdict(list)
            for file in departures:
                if file not in moves:
                    candidates[file.digest, _ending(file.name, depth)].append(file)
            for name, digest in list(waiting.items()):
                if twins := candidates[digest, _ending(name, depth)]:
                    moves[twins.pop()] = name
                    del waiting[name]
        return moves


def _ending(name: str, depth: int) -> tuple[str, ...]:
    return tuple(name.split(os.sep)[::-1][:depth])


def _folded(name: str) -> str:
    return composed(name).casefold()


def _is_respelled(old: str, new: str | None) -> bool:
    """On macOS and Windows, a file that was renamed only in case still answers to its old name."""
    with suppress(OSError):
        return new is not None and new != old and Path(new).samefile(old)
    return False
