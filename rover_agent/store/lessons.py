"""Lessons: what a namespace was taught about a name, and what was learned from it.

A name is a collection. Its settings hold a `NameRecord`, and its exemplars the pictures and the
fitted head. A detection is an object with a mark.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Text, bindparam, delete, func, select, type_coerce

from rover_agent.evidence import Box, HeldOut
from rover_agent.store.changes import ChangeLog
from rover_agent.store.collections import Collections
from rover_agent.store.database import Database, TableGroup
from rover_agent.store.exemplars import Exemplars
from rover_agent.store.expressions import Values, among
from rover_agent.store.filtering import IS_GLANCED, seen_in
from rover_agent.store.job_records import CollectionKey, Exemplar
from rover_agent.store.marks import TAUGHT
from rover_agent.store.tables import (
    collections,
    entries,
    frames,
    marks,
    objects,
    placed_objects,
    sources,
)
from rover_agent.store.taught_tracks import TaughtTracks

LESSONS = "lessons"
# The keys of a name's exemplars. A lesson has one only to get an id that is never reused.
_LESSON = "lesson"
_PICTURE = "picture"
_HEAD = "head"

_NAMES = select(*collections.c["namespace", "name", "revision"]).where(
    among(collections.c.namespace, bindparam("namespaces", type_=Values)),
    collections.c.kind == LESSONS,
)
# A head waits until a photo has been looked at.
_FRAMES = select(frames.c.id).join(sources).where(seen_in(bindparam("namespace")), ~IS_GLANCED)
_IN_FRAME = objects.alias("in_frame")
# A frame's first object keeps the tokens of the heads that have examined it, among its signals.
_FIRST_OBJECT = select(func.min(_IN_FRAME.c.id)).where(_IN_FRAME.c.frame_id == frames.c.id)
_SIGNALS = func.coalesce(type_coerce(objects.c.signals, Text), "")
_UNEXAMINED_FRAMES = _FRAMES.join(
    objects, objects.c.id == _FIRST_OBJECT.correlate(frames).scalar_subquery()
).where(~_SIGNALS.contains(bindparam("token")))


class LessonRecord(BaseModel):
    kind: Literal["taught", "rejected"]
    # In Unix seconds.
    made_at: float
    # The object that was rejected, and those that were ranked above it.
    object_id: int | None = None
    passed_over: list[int] = Field(default_factory=list)


class PictureRecord(BaseModel):
    """Its boxes are in pixels of the full-size picture, which is stored reduced."""

    lesson: int = 0
    # That of the content, and in a video the frame's number.
    digest: str
    size: tuple[int, int]
    boxes: list[Box]
    ignored: list[Box] = Field(default_factory=list)
    is_complete: bool


class HeadRecord(BaseModel):
    # A random token for this fit. A photo that was examined with it says so.
    token: str
    # The backbone's fingerprint.
    backbone: str
    # How far the name alone, and the head, are trusted. The larger of the two is 1.
    name_weight: float
    head_weight: float
    sure_from: float
    # A detection whose signature is less like every example's than this is never sure.
    familiar_from: float = 0.0
    held_out: HeldOut | None


class NameRecord(BaseModel):
    lessons: dict[int, LessonRecord] = Field(default_factory=dict)
    # By the ids of their exemplars.
    pictures: dict[int, PictureRecord] = Field(default_factory=dict)
    head: HeadRecord | None = None

    @property
    def has_examples(self) -> bool:
        return any(picture.boxes for picture in self.pictures.values())

    @property
    def rejections(self) -> dict[int, LessonRecord]:
        """The lessons that reject an object, by that object's id."""
        return {one.object_id: one for one in self.lessons.values() if one.object_id is not None}


def topic_of(name: str) -> str:
    """That of the marks on a name's detections."""
    return f"{TAUGHT}:{name}"


def _key(namespace: str, name: str) -> CollectionKey:
    return CollectionKey(namespace, LESSONS, name)


class Lessons(TableGroup):
    def __init__(
        self,
        database: Database,
        log: ChangeLog,
        collection_table: Collections,
        exemplar_table: Exemplars,
    ) -> None:
        super().__init__(database)
        self._log = log
        self._collections = collection_table
        self._exemplars = exemplar_table
        self._tracks = TaughtTracks(database)

    def revisions(self, namespaces: Sequence[str]) -> dict[tuple[str, str], str]:
        """For each namespace and name that has lessons, a text that changes with each write."""
        rows = self._kept_rows(_NAMES, namespaces=list(namespaces))
        return {(row.namespace, row.name): row.revision for row in rows}

    def names(self, namespace: str) -> list[str]:
        return sorted(name for _, name in self.revisions([namespace]))

    def get(self, namespace: str, name: str) -> NameRecord:
        return NameRecord.model_validate(self._collections.settings(_key(namespace, name)))

    def put(self, namespace: str, name: str, record: NameRecord) -> None:
        self._collections.configure(_key(namespace, name), record.model_dump(mode="json"))

    def touch(self, namespace: str, name: str) -> None:
        """Note that the name's detections have changed."""
        self._collections.touch(_key(namespace, name))

    def new_id(self, namespace: str, name: str) -> int:
        with self._database.writing():
            lesson = self._exemplars.add(_key(namespace, name), Exemplar(_LESSON, ""), None)
            self._exemplars.remove(_key(namespace, name), [lesson])
        return lesson

    def rejected_ids(self) -> set[int]:
        """The objects rejected in any namespace, since a reader may reject a shared one."""
        held = self._rows(select(collections.c.settings).where(collections.c.kind == LESSONS))
        return {id_ for row in held for id_ in NameRecord.model_validate(row.settings).rejections}

    def unexamined(self, namespace: str, head: HeadRecord | None) -> list[int]:
        """The ids of the frames that a head has not seen. Without a head, those are all."""
        if head is None:
            return self._column(_FRAMES, namespace=namespace)
        return self._column(_UNEXAMINED_FRAMES, namespace=namespace, token=head.token)

    def photos_with(self, namespaces: Sequence[str], digests: Iterable[str]) -> dict[int, str]:
        """The digest of each remembered photo that has one of these, by the id of its frame."""
        query = select(frames.c.id, sources.c.digest).join(sources)
        query = query.where(among(sources.c.namespace, namespaces), frames.c.position.is_(None))
        rows = self._rows(query.where(among(sources.c.digest, digests)))
        return {row.id: row.digest for row in rows}

    # Pictures and heads

    def add_picture(self, namespace: str, name: str, source: str, digest: str, data: bytes) -> int:
        return self._exemplars.add(_key(namespace, name), Exemplar(_PICTURE, source, digest), data)

    def picture_sources(self, namespace: str, name: str) -> dict[int, str]:
        return {one.id: one.source for one in self._exemplars.of(_key(namespace, name), _PICTURE)}

    def content(self, exemplar_id: int) -> bytes | None:
        """A picture's or a head's bytes. None if it has been removed."""
        _, data = self._exemplars.content(exemplar_id) or (None, None)
        return data

    def head_bytes(self, namespace: str, name: str) -> bytes | None:
        with self._database.reading():
            heads = self._exemplars.of(_key(namespace, name), _HEAD)
            return self.content(heads[0].id) if heads else None

    def replace_head(self, namespace: str, name: str, data: bytes | None) -> None:
        key = _key(namespace, name)
        with self._database.writing():
            self._exemplars.remove(key, [old.id for old in self._exemplars.of(key, _HEAD)])
            if data is not None:
                self._exemplars.add(key, Exemplar(_HEAD, ""), data)

    # Taking lessons away

    def undo(self, namespace: str, name: str, lesson: int) -> None:
        with self._database.writing():
            record = self.get(namespace, name)
            del record.lessons[lesson]
            own = [id_ for id_, picture in record.pictures.items() if picture.lesson == lesson]
            self._exemplars.remove(_key(namespace, name), own)
            self._tidy(namespace, name, record)

    def tidy(self, namespace: str) -> None:
        """Remove all that rests on pictures and objects which are gone."""
        with self._database.writing():
            for name in self.names(namespace):
                self._tidy(namespace, name, self.get(namespace, name))

    def _tidy(self, namespace: str, name: str, record: NameRecord) -> None:
        held = self.picture_sources(namespace, name)
        if record.pictures.keys() - held.keys():
            record.pictures = {id_: one for id_, one in record.pictures.items() if id_ in held}
            record.head = None
            self.replace_head(namespace, name, None)
            self._tracks.drop_guesses(namespace, name)
            if not record.has_examples:
                self._tracks.drop_labels(namespace, name)
        with_pictures = {picture.lesson for picture in record.pictures.values()}
        existing = self._existing(record.rejections)
        record.lessons = {
            id_: lesson
            for id_, lesson in record.lessons.items()
            if id_ in with_pictures or lesson.object_id in existing
        }
        standing = self._existing(
            {id_ for one in record.lessons.values() for id_ in one.passed_over}
        )
        for lesson in record.lessons.values():
            lesson.passed_over = [id_ for id_ in lesson.passed_over if id_ in standing]
        self.put(namespace, name, record)
        if record.head is None:
            self._remove_detections(namespace, name)
        if not record.lessons:
            own = (collections.c.namespace == namespace) & (collections.c.kind == LESSONS)
            self._write(delete(collections).where(own, collections.c.name == name))

    def _existing(self, object_ids: Iterable[int]) -> set[int]:
        return set(self._column(select(objects.c.id).where(among(objects.c.id, object_ids))))

    def _remove_detections(self, namespace: str, name: str) -> None:
        """One that was rejected, named or cited stays as a box, without what was learned of it."""
        detected = (
            select(objects.c.id)
            .select_from(placed_objects.join(marks))
            .where(marks.c.topic == topic_of(name), sources.c.namespace == namespace)
        )
        is_unused = objects.c.track_id.is_(None) & objects.c.id.not_in(select(entries.c.object_id))
        unused = set(self._column(detected.where(is_unused)))
        if unused:
            unused -= self.rejected_ids()
        self._log.note(namespace, unused, removed=True)
        self._write(
            delete(objects).where(among(objects.c.id, unused)),
            marks.update()
            .where(among(marks.c.object_id, self._column(detected)))
            .values(details={}),
        )
