"""Sources, objects, vectors and pixels in SQL."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.geometry import Floats, Ints
from rover_agent.memory.database import Database, Row
from rover_agent.memory.filtering import IN_LIST, SEEN, conditions_for
from rover_agent.memory.records import (
    Change,
    Filters,
    KnownFile,
    Perceived,
    SourceRecord,
    Space,
    StoredObject,
)
from rover_agent.memory.rows import (
    class_names,
    insert,
    insert_object,
    log_change,
    pack,
    stored_object,
    unpack,
)
from rover_agent.perception.perceiver import Percept

_SPACE_NAME = "objects"
_OBJECTS = "objects o JOIN frames f ON f.id = o.frame_id JOIN sources s ON s.id = f.source_id"


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database

    def _rows(self, query: str, *values: Any) -> list[Row]:
        with self.database.reading() as sql:
            return sql.execute(query, values).fetchall()

    # Spaces

    def active_space(self) -> Space | None:
        rows = self._rows(
            "SELECT id, fingerprint, model FROM spaces WHERE name = ? AND active", _SPACE_NAME
        )
        return Space(*rows[0]) if rows else None

    def check_active(self, space: Space) -> None:
        if (active := self.active_space()) is None or active.id != space.id:
            raise RoverError("The memory was re-embedded meanwhile. Open it again.")

    def ensure_space(self, fingerprint: str, model: str) -> Space:
        """The space with this fingerprint. The first one made is the active one."""
        with self.database.writing() as sql:
            row = sql.execute(
                "INSERT INTO spaces (name, fingerprint, model, active) VALUES (?, ?, ?, ?)"
                " ON CONFLICT (name, fingerprint) DO UPDATE SET model = excluded.model"
                " RETURNING id",
                (_SPACE_NAME, fingerprint, model, self.active_space() is None),
            ).fetchone()
            return Space(row["id"], fingerprint, model)

    def side_space(self, name: str, fingerprint: str) -> Space:
        """A space for vectors that are never searched with words."""
        query = "SELECT id FROM spaces WHERE name = ? AND fingerprint = ?"
        if rows := self._rows(query, name, fingerprint):
            return Space(rows[0][0], fingerprint, "")
        with self.database.writing() as sql:
            (space_id,) = sql.execute(
                "INSERT INTO spaces (name, fingerprint, model, active) VALUES (?, ?, '', FALSE)"
                " ON CONFLICT (name, fingerprint) DO UPDATE SET active = FALSE RETURNING id",
                (name, fingerprint),
            ).fetchone()
        return Space(space_id, fingerprint, "")

    def activate(self, space: Space) -> None:
        with self.database.writing() as sql:
            sql.execute("DELETE FROM spaces WHERE name = ? AND id != ?", (_SPACE_NAME, space.id))
            sql.execute("UPDATE spaces SET active = TRUE WHERE id = ?", (space.id,))

    def frames_outside(self, space: Space) -> list[tuple[int, str]]:
        """Each frame whose objects have no vectors in `space`, with its namespace."""
        rows = self._rows(
            f"SELECT DISTINCT f.id, s.namespace FROM {_OBJECTS} WHERE NOT EXISTS"
            " (SELECT 1 FROM vectors v WHERE v.object_id = o.id AND v.space_id = ?)",
            space.id,
        )
        return [(frame_id, namespace) for frame_id, namespace in rows]

    def add_vectors(self, space: Space, rows: Iterable[tuple[int, float, Floats]]) -> None:
        """Rows of object id, background and vector. An object forgotten meanwhile is left out."""
        with self.database.writing() as sql:
            sql.executemany(
                "INSERT INTO vectors SELECT id, ?, ?, ? FROM objects WHERE id = ?"
                " ON CONFLICT DO NOTHING",
                [(space.id, float(level), pack(vector), id_) for id_, level, vector in rows],
            )

    # Sources

    def last_detector(self) -> str | None:
        rows = self._rows(
            "SELECT d.model FROM sources s JOIN detectors d ON d.id = s.detector_id"
            " ORDER BY s.id DESC LIMIT 1"
        )
        return rows[0][0] if rows else None

    def detector_classes(self) -> list[tuple[str, ...]]:
        return [class_names(row[0]) for row in self._rows("SELECT DISTINCT classes FROM detectors")]

    def source_names(self, namespace: str) -> list[str]:
        rows = self._rows(f"SELECT name FROM sources s WHERE {SEEN} ORDER BY name", namespace)
        return [row[0] for row in rows]

    def source(self, namespace: str, name: str) -> SourceRecord | None:
        rows = self._rows(f"SELECT * FROM sources s WHERE {SEEN} AND name = ?", namespace, name)
        if not rows:
            return None
        row = rows[0]
        return SourceRecord(
            name=name,
            digest=row["digest"],
            file_state=row["file_state"],
            boxes=tuple(Box(*box) for box in json.loads(row["boxes"])),
            tiling=bool(row["tiling"]),
            metadata=json.loads(row["metadata"]),
            captured_at=row["captured_at"],
            place=None if row["latitude"] is None else (row["latitude"], row["longitude"]),
        )

    def known_files(
        self,
        namespace: str,
        *,
        names: Sequence[str] | None = None,
        digests: Sequence[str] | None = None,
    ) -> list[KnownFile]:
        """All of a namespace's sources, or those with these names or digests."""
        query = f"SELECT name, digest, file_state FROM sources s WHERE {SEEN}"
        values = [namespace]
        for column, wanted in (("name", names), ("digest", digests)):
            if wanted is not None:
                query += f" AND {column} {IN_LIST}"
                values.append(json.dumps(wanted))
        return [KnownFile(*row) for row in self._rows(query, *values)]

    def rename_sources(self, namespace: str, moves: Mapping[KnownFile, str]) -> dict[str, str]:
        """Returns the new names by the old. A source that another writer has changed stays."""
        with self.database.writing() as sql:
            involved = [name for file, new in moves.items() for name in (file.name, new)]
            held = {f.name: f.digest for f in self.known_files(namespace, names=involved)}
            renamed = {
                file.name: new
                for file, new in moves.items()
                if held.get(file.name) == file.digest and held.get(new) != file.digest
            }
            overwritten = [new for new in renamed.values() if new in held and new not in renamed]
            self.remove_sources(namespace, overwritten)
            # In two steps, since files may have swapped their names.
            rename = f"UPDATE sources AS s SET name = ? WHERE {SEEN} AND name = ?"
            sql.executemany(rename, [(f"moving:{old}", namespace, old) for old in renamed])
            sql.executemany(
                rename, [(new, namespace, f"moving:{old}") for old, new in renamed.items()]
            )
            return renamed

    def update_source(self, namespace: str, record: SourceRecord) -> None:
        """Store what may change while the content does not."""
        latitude, longitude = record.place or (None, None)
        with self.database.writing() as sql:
            sql.execute(
                "UPDATE sources AS s SET file_state = ?, metadata = ?, captured_at = ?,"
                f" latitude = ?, longitude = ? WHERE {SEEN} AND name = ? AND digest = ?",
                (
                    *(record.file_state, json.dumps(record.metadata), record.captured_at),
                    *(latitude, longitude, namespace, record.name, record.digest),
                ),
            )

    def work_on_same_content(
        self, namespace: str, space: Space, record: SourceRecord
    ) -> Perceived | None:
        """What was perceived in a copy of this image under another name."""
        with self.database.reading():
            rows = self._rows(
                "SELECT f.id, f.width, f.height, p.data, d.model, d.classes FROM sources s"
                " JOIN frames f ON f.source_id = s.id JOIN previews p ON p.frame_id = f.id"
                f" JOIN detectors d ON d.id = s.detector_id WHERE {SEEN}"
                " AND f.position IS NULL AND s.digest = ? AND s.boxes = ? AND s.tiling = ? LIMIT 1",
                *(namespace, record.digest, json.dumps(record.boxes), bool(record.tiling)),
            )
            if not rows:
                return None
            frame_id, width, height, preview, detector, classes = rows[0]
            ids = self.object_ids(namespace, Filters(frame_ids=(frame_id,)))
            percepts = [found.percept for found in self.objects([namespace], space, ids)]
        return Perceived((width, height), preview, percepts, detector, class_names(classes))

    def put(
        self,
        namespace: str,
        space: Space,
        record: SourceRecord,
        work: Perceived,
        original: bytes | None,
    ) -> list[int]:
        """Add or replace one image. No object ids come back if another writer just did the same."""
        with self.database.writing() as sql:
            self.check_active(space)
            if (old := self.source(namespace, record.name)) is not None:
                if (old.digest, old.boxes) == (record.digest, record.boxes):
                    self.update_source(namespace, record)
                    return []
                self.remove_sources(namespace, [record.name])
            source_id = self.add_source(namespace, record, work.detector, work.classes)
            if original is not None:
                insert(sql, "originals", source_id=source_id, data=original)
            objects = [(percept, None) for percept in work.percepts]
            return self.add_frame(
                namespace, space, {"source_id": source_id}, work.size, work.preview, objects
            )

    def add_source(
        self, namespace: str, record: SourceRecord, detector: str, classes: Sequence[str]
    ) -> int:
        with self.database.writing() as sql:
            detector_id = sql.execute(
                "INSERT INTO detectors (model, classes) VALUES (?, ?)"
                " ON CONFLICT (model, classes) DO UPDATE SET model = excluded.model RETURNING id",
                (detector, json.dumps(list(classes))),
            ).fetchone()[0]
            latitude, longitude = record.place or (None, None)
            return insert(
                sql,
                "sources",
                namespace=namespace,
                name=record.name,
                digest=record.digest,
                file_state=record.file_state,
                boxes=json.dumps(record.boxes),
                tiling=bool(record.tiling),
                metadata=json.dumps(record.metadata),
                captured_at=record.captured_at,
                detector_id=detector_id,
                latitude=latitude,
                longitude=longitude,
            )

    def add_frame(
        self,
        namespace: str,
        space: Space,
        place: Mapping[str, float],
        size: tuple[int, int],
        preview: bytes,
        objects: Sequence[tuple[Percept, int | None]],
    ) -> list[int]:
        """`place` is the frame's source, position and time. Each object comes with its track."""
        with self.database.writing() as sql:
            frame_id = insert(sql, "frames", **place, width=size[0], height=size[1])
            insert(sql, "previews", frame_id=frame_id, data=preview)
            return self.add_objects(namespace, space, frame_id, objects)

    def add_objects(
        self,
        namespace: str,
        space: Space,
        frame_id: int,
        objects: Sequence[tuple[Percept, int | None]],
    ) -> list[int]:
        with self.database.writing() as sql:
            rows = [
                (insert_object(sql, frame_id, p, t), p.background, p.vector) for p, t in objects
            ]
            self.add_vectors(space, rows)
            log_change(sql, namespace, rows[0][0], rows[-1][0], removed=False)
            return [row[0] for row in rows]

    def remove_sources(self, namespace: str, names: Sequence[str]) -> None:
        chosen = f"{SEEN} AND s.name {IN_LIST}"
        values = (namespace, json.dumps(names))
        with self.database.writing() as sql:
            rows = sql.execute(f"SELECT o.id FROM {_OBJECTS} WHERE {chosen} ORDER BY 1", values)
            ids = np.fromiter((row[0] for row in rows), np.int64)
            # Marks join a frame later, so its ids need not be one run.
            for run in np.split(ids, np.flatnonzero(np.diff(ids) > 1) + 1) if len(ids) else ():
                log_change(sql, namespace, int(run[0]), int(run[-1]), removed=True)
            sql.execute(f"DELETE FROM sources AS s WHERE {chosen}", values)
            sql.execute(
                "DELETE FROM entities WHERE namespace = ? AND merged_into IS NULL"
                " AND NOT EXISTS (SELECT 1 FROM tracks WHERE entity_id = entities.id)",
                (namespace,),
            )

    def remove_namespace(self, namespace: str) -> None:
        with self.database.writing() as sql:
            for table in ("sources", "entities", "turns", "changes", "collections"):
                sql.execute(f"DELETE FROM {table} WHERE namespace = ?", (namespace,))

    # Objects and pixels

    def object_ids(self, namespace: str, filters: Filters) -> Ints:
        conditions, values = conditions_for(namespace, filters)
        with self.database.reading() as sql:
            rows = sql.execute(f"SELECT o.id FROM {_OBJECTS} WHERE {conditions}", values)
            return np.fromiter((row[0] for row in rows), np.int64)

    def guessed_ids(self, namespace: str, filters: Filters, guess: str, limit: int) -> list[int]:
        """The objects that the detector most surely took for the class `guess`."""
        conditions, values = conditions_for(namespace, filters)
        rows = self._rows(
            f"SELECT o.id FROM {_OBJECTS} WHERE {conditions} AND o.best_guess = ?"
            " ORDER BY o.best_guess_probability DESC LIMIT ?",
            *(*values, guess, limit),
        )
        return [row[0] for row in rows]

    def objects(
        self, namespaces: Sequence[str], space: Space, ids: Iterable[int]
    ) -> list[StoredObject]:
        """Those of `ids` that exist in these namespaces, in order of id."""
        rows = self._rows(
            "SELECT o.*, f.position, f.time, s.name, s.metadata, d.classes, v.background, v.vector,"
            " s.captured_at, s.latitude, s.longitude, t.entity_id, e.name entity_name"
            f" FROM {_OBJECTS} JOIN vectors v ON v.object_id = o.id AND v.space_id = ?"
            " LEFT JOIN detectors d ON d.id = s.detector_id"
            " LEFT JOIN tracks t ON t.id = o.track_id LEFT JOIN entities e ON e.id = t.entity_id"
            f" WHERE o.id {IN_LIST} AND +s.namespace {IN_LIST} ORDER BY o.id",
            *(space.id, json.dumps([int(id_) for id_ in ids]), json.dumps(list(namespaces))),
        )
        return [stored_object(row) for row in rows]

    def pixels(self, frame_id: int) -> tuple[tuple[int, int], bytes, bytes | None] | None:
        """A frame's full size, its reduced copy, and the original if it has no file."""
        rows = self._rows(
            "SELECT f.width, f.height, p.data, o.data FROM frames f"
            " JOIN previews p ON p.frame_id = f.id"
            " LEFT JOIN originals o ON o.source_id = f.source_id WHERE f.id = ?",
            frame_id,
        )
        return ((rows[0][0], rows[0][1]), rows[0][2], rows[0][3]) if rows else None

    def counts(self) -> dict[str, dict[str, int]]:
        rows = self._rows(
            f"SELECT s.namespace, count(DISTINCT s.id), count(*) FROM {_OBJECTS} GROUP BY 1"
        )
        return {name: {"sources": sources, "objects": objects} for name, sources, objects in rows}

    # What the index follows

    def changes_from(self, namespace: str, first_id: int) -> list[Change]:
        rows = self._rows(
            "SELECT id, token, removed, first_object, last_object FROM changes"
            " WHERE namespace = ? AND id >= ? ORDER BY id",
            *(namespace, first_id),
        )
        return [Change(*row) for row in rows]

    def indexed_rows(self, space: Space, ids: Ints) -> tuple[Ints, Floats, Floats, Floats]:
        """Ids, vectors, backgrounds and qualities of those of `ids` that still exist."""
        rows = self._rows(
            "SELECT o.id, v.vector, v.background, o.quality FROM objects o"
            f" JOIN vectors v ON v.object_id = o.id AND v.space_id = ? WHERE o.id {IN_LIST}",
            *(space.id, json.dumps(ids.tolist())),
        )
        return (
            np.array([row[0] for row in rows], np.int64),
            unpack(b"".join(row[1] for row in rows)).reshape(len(rows), -1 if rows else 0),
            np.array([row[2] for row in rows], np.float32),
            np.array([row[3] for row in rows], np.float32),
        )

    def make_searchable(self, space: Space, ids: Ints) -> None:
        """A local index follows the changes by itself."""
