"""One memory's store: its groups of tables, and the transactions that span them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from sqlalchemy import delete

from rover_agent.store import opening, tables
from rover_agent.store.alerts import Alerts
from rover_agent.store.changes import ChangeLog
from rover_agent.store.collections import Collections
from rover_agent.store.database import Database, has_table, read_only
from rover_agent.store.entities import Entities
from rover_agent.store.exemplars import Exemplars
from rover_agent.store.lessons import Lessons
from rover_agent.store.lines import Lines
from rover_agent.store.listing import Listing
from rover_agent.store.marks import MarkTable
from rover_agent.store.objects import Objects
from rover_agent.store.paths import Paths
from rover_agent.store.recordings import Recordings
from rover_agent.store.records import Filters, NewFrame, NewObject, Perceived, SourceRecord, Space
from rover_agent.store.retention import Retention
from rover_agent.store.signals import SignalValues
from rover_agent.store.sources import Sources
from rover_agent.store.spaces import Spaces
from rover_agent.store.threads import Threads
from rover_agent.store.tracks import Tracks
from rover_agent.store.vectors import Vectors
from rover_agent.store.watches import Watches
from rover_agent.store.zones import Zones


class Store:
    """Each method is a transaction. Within `reading` or `writing`, several share one."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.log = ChangeLog(database)
        self.spaces = Spaces(database)
        self.sources = Sources(database, self.log)
        self.listing = Listing(database)
        self.vectors = Vectors(database)
        self.objects = Objects(database, self.log, self.vectors)
        self.lines = Lines(database, self.objects)
        self.signals = SignalValues(database)
        self.threads = Threads(database)
        self.recordings = Recordings(database)
        self.tracks = Tracks(database)
        self.entities = Entities(database)
        self.paths = Paths(database)
        self.zones = Zones(database)
        self.watches = Watches(database)
        self.alerts = Alerts(database)
        self.collections = Collections(database)
        self.exemplars = Exemplars(database, self.collections)
        self.marks = MarkTable(database)
        self.lessons = Lessons(database, self.log, self.collections, self.exemplars)
        self.retention = Retention(database, self.log, self.lessons)

    @classmethod
    def open(
        cls, location: opening.Location, *, create: bool = True, read_only: bool = False
    ) -> Self:
        return cls(opening.open_database(location, create=create, read_only=read_only))

    @property
    def is_read_only(self) -> bool:
        return self.database.is_read_only

    def check_writable(self) -> None:
        """For refusing before the models have done work that could not be stored."""
        if self.is_read_only:
            raise read_only(self.database.location)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """One consistent view, whatever others commit meanwhile."""
        with self.database.reading():
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        """All or nothing. Writers take turns, so what is read inside still holds at the end."""
        with self.database.writing():
            yield

    def put_photo(
        self,
        namespace: str,
        space: Space,
        record: SourceRecord,
        work: Perceived,
        original: bytes | None,
    ) -> list[int]:
        """Add or replace one image. No object ids come back if another writer just did the same."""
        with self.writing():
            self.spaces.check_active(space)
            old = self.sources.get(namespace, record.name)
            if old is not None and old.digest == record.digest and old.boxes == record.boxes:
                self.sources.update(namespace, record)
                return self.deepen_photo(namespace, space, record, work)
            if old is not None:
                self.sources.remove(namespace, [record.name])
            source_id = self.sources.add(namespace, record, work.detector, work.classes)
            if original is not None:
                self.sources.keep_original(source_id, original)
            frame = NewFrame(source_id, work.size, work.preview)
            new = [NewObject(percept) for percept in work.percepts]
            return self.objects.add_frame(namespace, space, frame, new)

    def deepen_photo(
        self, namespace: str, space: Space, record: SourceRecord, work: Perceived
    ) -> list[int]:
        """Add a look to a glanced photo, and return the ids of its scene and its new objects.

        None come back if it has meanwhile been looked at, changed or forgotten.
        """
        with self.writing():
            self.spaces.check_active(space)
            old = self.sources.get(namespace, record.name)
            is_awaited = old is not None and old.is_glanced and old.digest == record.digest
            if not is_awaited or work.detector is None:
                return []
            ids = self.objects.ids(namespace, Filters(sources=(record.name,)))
            scene, *glimpsed = self.objects.get([namespace], space, ids)
            new_scene, *percepts = work.percepts
            self.sources.note_look(namespace, record, work.detector, work.classes)
            self.objects.replace_preview(scene.frame_id, work.preview)
            self.objects.revise(space, {scene.id: new_scene})
            # One with an identity stays as it is, and so does a mark, which has no guesses.
            unnamed = [one for one in glimpsed if one.track is None and not one.percept.is_taught]
            plain = [one for one in unnamed if one.percept.guesses is not None]
            self.objects.supersede(namespace, [one.id for one in plain])
            new = [NewObject(percept) for percept in percepts]
            added = self.objects.add(namespace, space, scene.frame_id, new) if new else []
            return [scene.id, *added]

    def remove_namespace(self, namespace: str) -> None:
        """Every other table's rows hang on one of these, and go with them."""
        roots = (tables.sources, tables.entities, tables.turns, tables.changes, tables.collections)
        later = [one for one in (tables.zones, tables.watches) if has_table(self.database, one)]
        with self.database.writing() as connection:
            for table in (*roots, *later):
                connection.execute(delete(table).where(table.c.namespace == namespace))

    def close(self) -> None:
        self.database.close()
