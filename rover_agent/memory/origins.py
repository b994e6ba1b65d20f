"""Pictures that came from a file, but are stored under other names.

An inspected video's frame and a GeoTIFF edit's rendering are remembered under handles, with the
file in their metadata. An enrolled video's frames are exemplars called `VIDEO/FRAME`.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from rover_agent.memory.collection import PART
from rover_agent.store.store import Store

_ENROLLED_FRAME = re.compile(r"(.+)/[0-9]+", re.DOTALL)


@dataclass(frozen=True)
class Extract:
    """A remembered picture whose metadata names, under `key`, the file that it came from."""

    name: str
    key: str
    metadata: dict[str, Any]

    @property
    def origin(self) -> str:
        return str(self.metadata[self.key])


def _origin_key(metadata: Mapping[str, Any]) -> str | None:
    if metadata.keys() >= {"video", "frame", "time"}:
        return "video"
    return "file" if metadata.keys() >= {"file", "task"} else None


def extracts(store: Store, namespace: str) -> list[Extract]:
    found = []
    for name, metadata in store.sources.untiled_handles(namespace).items():
        if key := _origin_key(metadata):
            found.append(Extract(name, key, metadata))
    return found


def enrolled_frames(store: Store, namespace: str) -> dict[str, list[str]]:
    """The names of enrolled frames, by their video."""
    frames = defaultdict(list)
    for name in store.exemplars.sources(namespace, PART):
        if numbered := _ENROLLED_FRAME.fullmatch(name):
            frames[numbered[1]].append(name)
    return frames


def pictures_by_origin(store: Store, namespace: str) -> dict[str, list[str]]:
    """For each file, the other names under which its pixels are stored."""
    pictures = defaultdict(list, enrolled_frames(store, namespace))
    for extract in extracts(store, namespace):
        pictures[extract.origin].append(extract.name)
    return dict(pictures)


def follow_moves(store: Store, namespace: str, new_names: Mapping[str, str]) -> None:
    """Point everything that came from a moved file at its new name."""
    frames = {
        frame: new_names[video] + frame.removeprefix(video)
        for video, names in enrolled_frames(store, namespace).items()
        if video in new_names
        for frame in names
    }
    store.exemplars.rename_sources(namespace, {**new_names, **frames})
    for extract in extracts(store, namespace):
        if extract.origin not in new_names:
            continue
        if record := store.sources.get(namespace, extract.name):
            metadata = extract.metadata | {extract.key: new_names[extract.origin]}
            store.sources.update(namespace, replace(record, metadata=metadata))
