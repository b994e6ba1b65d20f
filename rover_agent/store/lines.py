"""Lines of text and barcodes, their index, and how far each picture has been read."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np
from sqlalchemy import (
    ColumnElement,
    bindparam,
    func,
    literal_column,
    select,
    union_all,
    update,
)

from rover_agent.evidence import Box
from rover_agent.geometry import Floats
from rover_agent.language.spelling import Piece, key_of
from rover_agent.media.filenames import printable
from rover_agent.perception.lines import CODE_LABEL, TEXT_LABEL, Line
from rover_agent.perception.percepts import LINE_QUALITY, Percept
from rover_agent.store.database import AnyRow, Database, TableGroup, has_table
from rover_agent.store.expressions import among, unindexed
from rover_agent.store.filtering import AnySelect, filtered, seen_in
from rover_agent.store.objects import Objects
from rover_agent.store.records import Filters, Space, StoredObject
from rover_agent.store.tables import (
    frames,
    lines,
    objects,
    placed_objects,
    sources,
    suffixes,
    vectors,
)
from rover_agent.store.text_records import StoredLine, UnreadFrame

# The values of `frames.reading`.
_SCANNED = 1
_READ = 2
_SUFFIX_LENGTH = 12
_AFTER_ALL_CHARACTERS = "\U0010ffff"

# With a literal, since SQLite uses a partial index only if it can see that it applies.
_IS_UNREAD = frames.c.reading < literal_column(str(_READ))
_LINES = select(
    *objects.c["id", "frame_id", "x0", "y0", "x1", "y1", "label"],
    *frames.c["source_id", "position"],
    *lines.c["text", "key", "confidence"],
).select_from(lines.join(objects).join(frames).join(sources))
_FRAMES = select(*frames.c["id", "position", "time"], sources.c.name)
_UNREAD_COUNT = (
    select(func.count())
    .select_from(frames.join(sources))
    .where(seen_in(bindparam("namespace")), _IS_UNREAD)
)
_UNREAD_FRAMES = _FRAMES.add_columns(frames.c.reading).where(_IS_UNREAD)
_FRAMES_OF_OLDER_FORMAT = _FRAMES.add_columns(literal_column("0").label("reading"))
_AS_OBJECTS = select(
    *objects.c["id", "frame_id", "x0", "y0", "x1", "y1", "label"],
    *frames.c["position", "time"],
    *sources.c["name", "metadata", "captured_at", "latitude", "longitude"],
    lines.c.text,
).select_from(placed_objects.join(lines))


class Lines(TableGroup):
    def __init__(self, database: Database, object_table: Objects) -> None:
        super().__init__(database)
        self._objects = object_table

    @property
    def _exist(self) -> bool:
        """Not on a server that awaits its migration."""
        return has_table(self._database, lines)

    @property
    def can_be_kept(self) -> bool:
        return self._exist and not self._database.is_read_only

    # Writing

    def put(self, frame_id: int, found: Sequence[Line], *, with_text: bool) -> None:
        """Keep a picture's barcodes, and `with_text` its text. What it already has stays."""
        if not self.can_be_kept:
            return
        reached = _READ if with_text else _SCANNED
        is_behind = (frames.c.id == frame_id) & (frames.c.reading < reached)
        with self._database.writing() as connection:
            # Meanwhile it may have been forgotten, or read by another process.
            marked = connection.execute(update(frames).where(is_behind).values(reading=reached))
            if marked.rowcount and found:
                held = {stored.line.text for stored in self.in_frames([frame_id])}
                tidied = [line._replace(text=_storable(line.text)) for line in found]
                self._add(
                    frame_id, [one for one in tidied if not one.is_code or one.text not in held]
                )

    def _add(self, frame_id: int, found: Sequence[Line]) -> None:
        ids = self._objects.insert(frame_id, [_object_row(frame_id, line) for line in found])
        line_rows = []
        suffix_rows = []
        for object_id, line in zip(ids, found, strict=True):
            key = key_of(line.text)
            line_rows.append(
                {
                    "object_id": object_id,
                    "text": line.text,
                    "key": key,
                    "confidence": line.confidence,
                }
            )
            distinct = {key[start : start + _SUFFIX_LENGTH] for start in range(len(key))}
            suffix_rows += [
                {"object_id": object_id, "suffix": suffix} for suffix in sorted(distinct)
            ]
        self._insert_all(lines, line_rows)
        self._insert_all(suffixes, suffix_rows)

    # Lines

    def with_pieces(
        self, namespace: str, filters: Filters, pieces: Sequence[Piece], limit: int | None = None
    ) -> list[StoredLine]:
        """The lines that have one of the pieces, and perhaps a few that only have its start."""
        if not pieces:
            return []
        values: dict[str, object] = {}
        for at, (start, then) in enumerate(pieces):
            values[f"from_{at}"] = start[:_SUFFIX_LENGTH]
            values[f"to_{at}"] = start[:_SUFFIX_LENGTH] + _AFTER_ALL_CHARACTERS
            values[f"like_{at}"] = f"{start}%{then}%"
        query = _with_pieces(tuple(bool(piece.then) for piece in pieces))
        return self._kept_by(query, namespace, filters, limit, values)

    def with_key(
        self, namespace: str, filters: Filters, key: str, limit: int | None
    ) -> list[StoredLine]:
        """Some of the lines that have just this key."""
        values = {"whole": key, "first_suffix": key[:_SUFFIX_LENGTH]}
        return self._kept_by(_WITH_KEY, namespace, filters, limit, values)

    def within(
        self, namespace: str, filters: Filters, limit: int | None = None
    ) -> list[StoredLine]:
        """The lines that the filters keep."""
        return self._kept_by(_LINES, namespace, filters, limit, {})

    def _kept_by(
        self,
        query: AnySelect,
        namespace: str,
        filters: Filters,
        limit: int | None,
        values: Mapping[str, object],
    ) -> list[StoredLine]:
        if not self._exist:
            return []
        query, of_filters = filtered(query, namespace, filters, with_unlisted=True)
        return [_stored_line(row) for row in self._rows(query.limit(limit), **values, **of_filters)]

    def in_frames(self, frame_ids: Iterable[int]) -> list[StoredLine]:
        if not self._exist:
            return []
        rows = self._rows(_LINES.where(among(objects.c.frame_id, frame_ids)))
        return [_stored_line(row) for row in rows]

    def of_copy(self, namespace: str, digest: str) -> list[Line] | None:
        """Those of a photo with the same content that has been read, if there is one."""
        is_copy = (sources.c.digest == digest) & frames.c.position.is_(None) & ~_IS_UNREAD
        query = select(frames.c.id).join_from(sources, frames).where(seen_in(namespace))
        with self._database.reading():
            copies = self._column(query.where(is_copy).limit(1))
            return [stored.line for stored in self.in_frames(copies)] if copies else None

    def as_objects(
        self, namespaces: Sequence[str], space: Space, ids: Sequence[int]
    ) -> list[StoredObject]:
        """Those of `ids` that are lines in these namespaces."""
        if not self._exist or not ids:
            return []
        is_readable = among(unindexed(sources.c.namespace), namespaces)
        rows = self._rows(_AS_OBJECTS.where(among(objects.c.id, ids), is_readable))
        if not rows:
            return []
        zeros = np.zeros(self._width(space), np.float32)
        return [_as_object(row, zeros) for row in rows]

    def _width(self, space: Space) -> int:
        vector = self._value(
            select(vectors.c.vector).where(vectors.c.space_id == space.id).limit(1)
        )
        return 0 if vector is None else len(vector)

    # Pictures

    def unread(self, namespace: str, filters: Filters) -> list[UnreadFrame]:
        """The pictures that the filters keep, and whose text has not been read."""
        known = _UNREAD_FRAMES if self._exist else _FRAMES_OF_OLDER_FORMAT
        query, values = filtered(_with_objects(known), namespace, filters)
        rows = sorted(self._rows(query, **values), key=lambda row: row.id)
        return [
            UnreadFrame(row.id, row.name, row.position, row.time, bool(row.reading)) for row in rows
        ]

    def unread_count(self, namespace: str, filters: Filters) -> int:
        """How many pictures `unread` gives."""
        if self._exist:
            count = int(self._kept_rows(_UNREAD_COUNT, namespace=namespace)[0][0])
            if not count or filters == Filters():
                return count
        return len(self.unread(namespace, filters))


def _has_suffix(*conditions: ColumnElement[bool]) -> AnySelect:
    return select(suffixes.c.object_id).where(*conditions)


_WITH_KEY = _LINES.where(
    lines.c.object_id.in_(_has_suffix(suffixes.c.suffix == bindparam("first_suffix"))),
    lines.c.key == bindparam("whole"),
)


@cache
def _with_pieces(have_ends: tuple[bool, ...]) -> AnySelect:
    """Each piece is one range of the index."""
    ranges = []
    for at, has_end in enumerate(have_ends):
        bounds = suffixes.c.suffix.between(bindparam(f"from_{at}"), bindparam(f"to_{at}"))
        ending = [suffixes.c.suffix.like(bindparam(f"like_{at}"))] if has_end else []
        ranges.append(_has_suffix(bounds, *ending))
    return _LINES.where(lines.c.object_id.in_(union_all(*ranges)))


@cache
def _with_objects(query: AnySelect) -> AnySelect:
    """Filters are conditions on objects."""
    return query.distinct().select_from(placed_objects)


def _storable(text: str) -> str:
    """A QR code may hold any bytes, and PostgreSQL's text cannot hold a NUL."""
    return printable(text).replace("\0", "\\x00")


def _object_row(frame_id: int, line: Line) -> dict[str, object]:
    return {
        "frame_id": frame_id,
        **line.box._asdict(),
        "label": CODE_LABEL if line.is_code else TEXT_LABEL,
        "quality": LINE_QUALITY,
        "surroundings": (),
    }


def _stored_line(row: AnyRow) -> StoredLine:
    object_id, frame_id, x0, y0, x1, y1, label, source_id, position, text, key, confidence = row
    line = Line(text, Box(x0, y0, x1, y1), confidence, is_code=label == CODE_LABEL)
    return StoredLine(object_id, frame_id, None if position is None else source_id, key, line)


def _as_object(row: AnyRow, zeros: Floats) -> StoredObject:
    box = Box(row.x0, row.y0, row.x1, row.y1)
    return StoredObject(
        id=row.id,
        frame_id=row.frame_id,
        source=row.name,
        frame=row.position,
        time=row.time,
        metadata=row.metadata,
        classes=(),
        percept=Percept(box, row.label, LINE_QUALITY, None, (), zeros, background=0.0),
        captured_at=row.captured_at,
        place=None if row.latitude is None else (row.latitude, row.longitude),
        track=None,
        entity=None,
        name=None,
        text=row.text,
    )
