"""Pictures that came from a file, but are stored under other names.

An inspected video's frame and a GeoTIFF edit's rendering are remembered under handles, with the
file in their metadata. An enrolled video's frames are exemplars called `VIDEO/FRAME`.
"""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from rover_agent.media.sources import HANDLE_PREFIX
from rover_agent.memory.backend import Backend
from rover_agent.memory.exemplars import PART, rename_exemplars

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
    return "file" if "file" in metadata else None


def extracts(backend: Backend, namespace: str) -> list[Extract]:
    with backend.database.reading() as sql:
        rows = sql.execute(
            "SELECT name, metadata FROM sources WHERE namespace = ? AND role = 'seen'"
            " AND name >= ? AND name < ? AND NOT tiling",
            (namespace, HANDLE_PREFIX, HANDLE_PREFIX + "~"),
        ).fetchall()
    found = []
    for name, stored in rows:
        metadata = json.loads(stored)
        if key := _origin_key(metadata):
            found.append(Extract(name, key, metadata))
    return found


def enrolled_frames(backend: Backend, namespace: str) -> dict[str, list[str]]:
    """The names of enrolled frames, by their video."""
    with backend.database.reading() as sql:
        rows = sql.execute(
            "SELECT DISTINCT source FROM exemplars JOIN collections c ON c.id = collection_id"
            " WHERE c.namespace = ? AND c.kind = ?",
            (namespace, PART),
        ).fetchall()
    frames = defaultdict(list)
    for (name,) in rows:
        if numbered := _ENROLLED_FRAME.fullmatch(name):
            frames[numbered[1]].append(name)
    return frames


def pictures_by_origin(backend: Backend, namespace: str) -> dict[str, list[str]]:
    """For each file, the other names under which its pixels are stored."""
    pictures = defaultdict(list, enrolled_frames(backend, namespace))
    for extract in extracts(backend, namespace):
        pictures[extract.origin].append(extract.name)
    return dict(pictures)


def follow_moves(backend: Backend, namespace: str, new_names: Mapping[str, str]) -> None:
    """Point everything that came from a moved file at its new name."""
    frames = {
        frame: new_names[video] + frame.removeprefix(video)
        for video, names in enrolled_frames(backend, namespace).items()
        if video in new_names
        for frame in names
    }
    rename_exemplars(backend, namespace, {**new_names, **frames})
    for extract in extracts(backend, namespace):
        if extract.origin not in new_names:
            continue
        if record := backend.store.source(namespace, extract.name):
            metadata = extract.metadata | {extract.key: new_names[extract.origin]}
            backend.store.update_source(namespace, replace(record, metadata=metadata))
