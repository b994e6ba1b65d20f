"""Sources: the remembered files, URLs, handles and streams."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import bindparam, delete, distinct, exists, func, select, update

from rover_agent.evidence import Box
from rover_agent.media.sources import HANDLE_PREFIX
from rover_agent.store.changes import ChangeLog
from rover_agent.store.database import Database, TableGroup, has_table
from rover_agent.store.expressions import among
from rover_agent.store.filtering import IS_GLANCED, IS_UNLISTED, seen_in
from rover_agent.store.records import KnownFile, SourceRecord
from rover_agent.store.tables import (
    detectors,
    entities,
    objects,
    originals,
    placed_objects,
    sources,
    tracks,
    watches,
    zones,
)

_BY_NAME = select(sources).where(
    seen_in(bindparam("namespace")), sources.c.name == bindparam("name")
)
_NAMES = select(sources.c.name).where(seen_in(bindparam("namespace"))).order_by("name")
_GLANCED_COUNT = select(func.count()).where(seen_in(bindparam("namespace")), IS_GLANCED)
_DETECTOR_ID = select(detectors.c.id).where(
    detectors.c.model == bindparam("model"), detectors.c.classes == bindparam("classes")
)
_HAS_READ = exists().where(sources.c.detector_id == detectors.c.id, seen_in(bindparam("namespace")))
_CLASS_LISTS = select(detectors.c.classes).where(_HAS_READ).order_by(detectors.c.id)


class Sources(TableGroup):
    def __init__(self, database: Database, log: ChangeLog) -> None:
        super().__init__(database)
        self._log = log

    def names(self, namespace: str) -> list[str]:
        return self._column(_NAMES, namespace=namespace)

    def count(self, namespace: str) -> int:
        return int(self._value(select(func.count()).where(seen_in(namespace))))

    def page(self, namespace: str, start: int, limit: int) -> list[str]:
        """That part of `names`."""
        return self._column(_NAMES.offset(start).limit(limit), namespace=namespace)

    def names_under(self, namespace: str, folder: str, limit: int | None = None) -> list[str]:
        """Those in a folder, at any depth."""
        stem = folder.rstrip(os.sep)
        after_separator = chr(ord(os.sep) + 1)
        is_under = (sources.c.name > stem + os.sep) & (sources.c.name < stem + after_separator)
        return self._column(select(sources.c.name).where(seen_in(namespace), is_under).limit(limit))

    def get(self, namespace: str, name: str) -> SourceRecord | None:
        rows = self._rows(_BY_NAME, namespace=namespace, name=name)
        if not rows:
            return None
        row = rows[0]
        return SourceRecord(
            name=name,
            digest=row.digest,
            file_state=row.file_state,
            boxes=tuple(Box(*box) for box in row.boxes),
            tiling=row.tiling,
            metadata=row.metadata,
            captured_at=row.captured_at,
            place=None if row.latitude is None else (row.latitude, row.longitude),
            is_glanced=row.detector_id is None,
        )

    def glanced_count(self, namespace: str) -> int:
        """How many photos have only been glanced at."""
        return int(self._kept_rows(_GLANCED_COUNT, namespace=namespace)[0][0])

    def last_id(self, namespace: str) -> int:
        """That of the namespace's newest source."""
        return int(self._value(select(func.max(sources.c.id)).where(seen_in(namespace))) or 0)

    def files(
        self,
        namespace: str,
        *,
        names: Iterable[str] | None = None,
        digests: Iterable[str] | None = None,
    ) -> list[KnownFile]:
        """All of a namespace's sources, or those with these names or digests."""
        query = select(sources.c.name, sources.c.digest, sources.c.file_state)
        query = query.where(seen_in(namespace))
        if names is not None:
            query = query.where(among(sources.c.name, names))
        if digests is not None:
            query = query.where(among(sources.c.digest, digests))
        return [KnownFile(*row) for row in self._rows(query)]

    def untiled_handles(self, namespace: str) -> dict[str, dict[str, Any]]:
        """The metadata of the images that have no file and were read in one pass, by handle."""
        is_handle = sources.c.name.between(HANDLE_PREFIX, HANDLE_PREFIX + "~")
        query = select(sources.c.name, sources.c.metadata)
        rows = self._rows(query.where(seen_in(namespace), is_handle, ~sources.c.tiling))
        return {row.name: row.metadata for row in rows}

    def counts(self) -> dict[str, dict[str, int]]:
        """The numbers of sources and objects, by namespace."""
        query = select(sources.c.namespace, func.count(distinct(sources.c.id)), func.count())
        query = query.select_from(placed_objects).where(~IS_UNLISTED)
        rows = self._rows(query.group_by(sources.c.namespace))
        return {name: {"sources": held, "objects": found} for name, held, found in rows}

    def last_detector(self) -> str | None:
        query = select(detectors.c.model).join_from(sources, detectors)
        model: str | None = self._value(query.order_by(sources.c.id.desc()).limit(1))
        return model

    def detector_classes(self, namespaces: Sequence[str]) -> list[tuple[str, ...]]:
        """The classes of each detector that read a source of these namespaces, each list once."""
        class_lists: list[tuple[str, ...]] = []
        for namespace in namespaces:
            rows = self._kept_rows(_CLASS_LISTS, namespace=namespace)
            class_lists += [row.classes for row in rows]
        return list(dict.fromkeys(class_lists))

    def add(
        self, namespace: str, record: SourceRecord, detector: str | None, classes: Sequence[str]
    ) -> int:
        """Returns the new source's id."""
        with self._database.writing():
            return self._insert(
                sources,
                namespace=namespace,
                name=record.name,
                digest=record.digest,
                boxes=record.boxes,
                tiling=bool(record.tiling),
                detector_id=self._detector_id(detector, tuple(classes)),
                **_changeable_columns(record),
            )

    def note_look(
        self, namespace: str, record: SourceRecord, detector: str | None, classes: Sequence[str]
    ) -> None:
        """Record that a glanced photo has been looked at."""
        statement = update(sources).where(seen_in(namespace), sources.c.name == record.name)
        with self._database.writing():
            detector_id = self._detector_id(detector, tuple(classes))
            self._write(statement.values(detector_id=detector_id, tiling=bool(record.tiling)))

    def _detector_id(self, model: str | None, classes: tuple[str, ...]) -> int | None:
        if model is None:
            return None
        known: int | None = self._value(_DETECTOR_ID, model=model, classes=classes)
        return known or self._insert(detectors, model=model, classes=classes)

    def keep_original(self, source_id: int, data: bytes) -> None:
        self._insert_all(originals, [{"source_id": source_id, "data": data}])

    def update(self, namespace: str, record: SourceRecord) -> None:
        """Store what may change while the content does not."""
        is_same = (sources.c.name == record.name) & (sources.c.digest == record.digest)
        statement = update(sources).where(seen_in(namespace), is_same)
        self._write(statement.values(_changeable_columns(record)))

    def refresh(self, namespace: str, old: SourceRecord, new: SourceRecord) -> None:
        """Update a record if it differs. A read-only memory does without its file's new state."""
        is_optional = self._database.is_read_only and new.metadata == old.metadata
        if new != old and not is_optional:
            self.update(namespace, new)

    def rename(self, namespace: str, moves: Mapping[KnownFile, str]) -> dict[str, str]:
        """Returns the new names by the old. A source that another writer has changed stays."""
        involved = [name for file, new in moves.items() for name in (file.name, new)]
        with self._database.writing():
            digests = {file.name: file.digest for file in self.files(namespace, names=involved)}
            renamed = {
                file.name: new
                for file, new in moves.items()
                if digests.get(file.name) == file.digest and digests.get(new) != file.digest
            }
            overwritten = [new for new in renamed.values() if new in digests and new not in renamed]
            self.remove(namespace, overwritten)
            # In two steps, since files may have swapped their names.
            self._set_names(namespace, {old: f"moving:{old}" for old in renamed})
            self._set_names(namespace, {f"moving:{old}": new for old, new in renamed.items()})
        return renamed

    def _set_names(self, namespace: str, new_names: Mapping[str, str]) -> None:
        statement = update(sources).where(seen_in(namespace), sources.c.name == bindparam("old"))
        rows = [{"old": old, "new": new} for old, new in new_names.items()]
        if not rows:
            return
        with self._database.writing() as connection:
            connection.execute(statement.values(name=bindparam("new")), rows)
            for table in (zones, watches):
                if has_table(self._database, table):
                    is_its = (table.c.namespace == namespace) & (table.c.source == bindparam("old"))
                    renaming = update(table).where(is_its).values(source=bindparam("new"))
                    connection.execute(renaming, rows)

    def remove(self, namespace: str, names: Iterable[str]) -> None:
        """Delete these sources with all that hangs on them, and entities that are left empty."""
        chosen = (seen_in(namespace), among(sources.c.name, names))
        is_unused = ~exists().where(tracks.c.entity_id == entities.c.id)
        is_own = (entities.c.namespace == namespace) & entities.c.merged_into.is_(None)
        with self._database.writing():
            # The log already has a superseded object as removed, and never had a line.
            indexed = select(objects.c.id).select_from(placed_objects).where(~IS_UNLISTED)
            ids = self._column(indexed.where(*chosen))
            self._log.note(namespace, ids, removed=True)
            self._write(delete(sources).where(*chosen), delete(entities).where(is_own, is_unused))


def _changeable_columns(record: SourceRecord) -> dict[str, object]:
    latitude, longitude = record.place or (None, None)
    return {
        "file_state": record.file_state,
        "metadata": record.metadata,
        "captured_at": record.captured_at,
        "latitude": latitude,
        "longitude": longitude,
    }
