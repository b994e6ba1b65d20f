"""Storing a recording in chunks, each one transaction, and going on from the last of them."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from rover_agent.errors import BadImage
from rover_agent.media import sampling
from rover_agent.memory.backend import Backend
from rover_agent.memory.database import Sql
from rover_agent.memory.records import SourceRecord
from rover_agent.memory.rows import insert, pack, unpack
from rover_agent.memory.video.entities import Entities
from rover_agent.memory.video.paths import ends_of
from rover_agent.memory.video.watching import Look, Trail, Watcher, label_of
from rover_agent.perception.perceiver import Percept
from rover_agent.tracking.looks import COLOUR_WIDTH
from rover_agent.tracking.tracker import LiveTrack, Tracker, centre_and_size

_CHUNK_LOOKS, _CHUNK_SAMPLES = 12, 600
# A track is linked to an earlier entity once it has ended or has been seen for this long.
_SETTLING_SECONDS = 3.0


@dataclass(frozen=True)
class Recording:
    source_id: int
    fps: float
    frame_rate: float | None
    size: tuple[int, int]
    complete: bool
    problem: str | None
    # The position and time of the last frame stored.
    reached: tuple[int, float]


def recording_of(backend: Backend, namespace: str, name: str) -> Recording | None:
    with backend.database.reading() as sql:
        row = sql.execute(
            "SELECT r.* FROM recordings r JOIN sources s ON s.id = r.source_id"
            " WHERE s.namespace = ? AND s.role = 'seen' AND s.name = ?",
            (namespace, name),
        ).fetchone()
    if row is None:
        return None
    size, reached = (row["width"], row["height"]), (row["last_position"], row["last_time"])
    return Recording(
        row["source_id"],
        row["fps"],
        row["frame_rate"],
        size,
        row["complete"],
        row["problem"],
        reached,
    )


class Recorder:
    """After a failed commit it must be replaced by one that resumes from the store."""

    def __init__(
        self,
        backend: Backend,
        namespace: str,
        record: SourceRecord,
        fps: float,
        frame_rate: float | None = None,
        resume: Recording | None = None,
    ) -> None:
        self._backend, self._namespace, self._record = backend, namespace, record
        self._fps, self._frame_rate, self._stored = fps, frame_rate, resume
        self._space = backend.space()
        self._size = resume.size if resume else None
        self.reached = resume.reached if resume else None
        self._samples: list[tuple[int, float]] = []
        self._looks = 0
        self._watcher = (
            self._resumed(resume) if resume else Watcher(backend.perceiver, Tracker(), [])
        )

    def _resumed(self, recording: Recording) -> Watcher:
        vectors, trails = defaultdict(list), {}
        with self._backend.database.reading() as sql:
            for track_id, blob in sql.execute(
                "SELECT o.track_id, v.vector FROM frames f JOIN objects o ON o.frame_id = f.id"
                " JOIN vectors v ON v.object_id = o.id AND v.space_id = ?"
                " LEFT JOIN tracks t ON t.id = o.track_id"
                " WHERE f.source_id = ? AND (t.id IS NULL OR t.is_open) ORDER BY o.id",
                (self._space.id, recording.source_id),
            ):
                vectors[track_id].append(unpack(blob))
            for row in sql.execute(
                "SELECT * FROM tracks WHERE source_id = ? AND is_open", (recording.source_id,)
            ).fetchall():
                last, views = ends_of(sql, row["id"])[1], vectors[row["id"]]
                colours = list(unpack(row["colours"]).reshape(-1, COLOUR_WIDTH))
                track = LiveTrack(
                    *(row["start"], row["end"], *centre_and_size(last[0])),
                    vector=views[-1],
                    colours=colours[-1],
                    votes=Counter(json.loads(row["votes"])),
                    confirmed=True,
                    frames=len(views) + 5,
                    missed=2,  # so that it lapses if a live source was away for long
                    velocity=last[1],
                )
                trails[track] = Trail(
                    row["id"], views, colours[:-1], backdrop=unpack(row["backdrop"])
                )
        watcher = Watcher(self._backend.perceiver, Tracker(list(trails)), vectors[None])
        watcher.trails = trails
        return watcher

    def is_due(self, time: float) -> bool:
        last_sampled = None if self.reached is None else self.reached[1]
        return sampling.is_due(time, last_sampled, self._fps)

    def add(self, position: int, time: float, image: Image.Image) -> None:
        self._size = self._size or image.size
        image = image if image.size == self._size else image.resize(self._size)
        self._looks += self._watcher.see(position, time, image)
        self.reached = position, time
        self._samples.append(self.reached)

    @property
    def has_full_chunk(self) -> bool:
        return self._looks >= _CHUNK_LOOKS or len(self._samples) >= _CHUNK_SAMPLES

    def commit(self, *, final: bool = False, problem: str | None = None) -> None:
        if self.reached is None or self._size is None:
            return
        store, watcher = self._backend.store, self._watcher
        with self._backend.database.writing() as sql:
            store.check_active(self._space)
            source_id = self._source_id(sql, self._size)
            sql.executemany(
                "INSERT INTO samples VALUES (?, ?, ?)", [(source_id, *s) for s in self._samples]
            )
            kept: dict[Look, list[tuple[Percept, int | None]]] = defaultdict(list)
            for look, percept in watcher.new_things:
                kept[look].append((percept, None))
            for track, trail in list(watcher.trails.items()):
                is_open = track in watcher.tracker.tracks
                # In footage of a moment, nothing has had the time to be confirmed.
                if track.confirmed or (final and self.reached[1] < 0.5):
                    if view := trail.take_view():
                        trail.colours.append(track.colours)
                    label = self._save_track(sql, source_id, track, trail, is_open)
                    if view is not None:
                        kept[view[0]].append((replace(view[1], label=label), trail.id))
                if not is_open:
                    del watcher.trails[track]
            for look, objects in sorted(kept.items(), key=lambda pair: pair[0].position):
                place = {"source_id": source_id, "position": look.position, "time": look.time}
                store.add_frame(
                    self._namespace, self._space, place, self._size, look.preview, objects
                )
            sql.execute(
                "UPDATE recordings SET last_position = ?, last_time = ?, complete = ?, problem = ?"
                " WHERE source_id = ?",
                (*self.reached, final, problem, source_id),
            )
            Entities(self._backend, self._namespace).settle(
                source_id, 0 if final else _SETTLING_SECONDS
            )
            self._stored = recording_of(self._backend, self._namespace, self._record.name)
        self._samples, self._looks, watcher.new_things = [], 0, []

    def _source_id(self, sql: Sql, size: tuple[int, int]) -> int:
        store, name = self._backend.store, self._record.name
        if self._stored is not None:
            if recording_of(self._backend, self._namespace, name) != self._stored:
                raise BadImage(
                    f"{name} was forgotten, or another writer is remembering it. "
                    "Remember it again once that has finished."
                )
            return self._stored.source_id
        store.remove_sources(self._namespace, [name])
        detector = self._backend.perceiver.detector
        source_id = store.add_source(self._namespace, self._record, detector.name, detector.classes)
        width, height = size
        settings = {
            "fps": self._fps,
            "frame_rate": self._frame_rate,
            "width": width,
            "height": height,
        }
        insert(sql, "recordings", source_id=source_id, **settings)
        return source_id

    def _save_track(
        self, sql: Sql, source_id: int, track: LiveTrack, trail: Trail, is_open: bool
    ) -> str:
        label = label_of(track.votes, trail.views, self._backend.perceiver)
        if trail.id is None:
            entity = insert(sql, "entities", namespace=self._namespace)
            trail.id = insert(
                sql, "tracks", source_id=source_id, entity_id=entity, start=track.first_seen
            )
        assert trail.backdrop is not None
        sql.execute(
            "UPDATE tracks SET label = ?, end = ?, is_open = ?, colours = ?, backdrop = ?,"
            " votes = ? WHERE id = ?",
            (
                *(
                    label,
                    track.last_seen,
                    is_open,
                    pack(np.array([*trail.colours, track.colours])),
                    pack(trail.backdrop),
                ),
                *(json.dumps(track.votes), trail.id),
            ),
        )
        sql.execute("UPDATE objects SET label = ? WHERE track_id = ?", (label, trail.id))
        sql.executemany(
            "INSERT INTO points VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(trail.id, p.position, p.until, p.time, *p.box, p.score) for p in trail.points],
        )
        trail.points = []
        return label
