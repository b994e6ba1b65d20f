"""Entities: linking tracks to earlier ones, and the user's corrections."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rover_agent.errors import RoverError
from rover_agent.evidence import ENTITY_PREFIX, scaled_box
from rover_agent.media.decode import decode
from rover_agent.memory.backend import Backend
from rover_agent.memory.database import Sql
from rover_agent.memory.filtering import IN_LIST
from rover_agent.memory.records import Filters, StoredObject
from rover_agent.memory.rows import insert, pack, unpack
from rover_agent.memory.scoring import ExampleQuery, phrase_of
from rover_agent.memory.search import Hit, merge_duplicates
from rover_agent.memory.video.paths import ends_of
from rover_agent.tracking import looks
from rover_agent.tracking.identity import End, Profile, links

_CANDIDATES, _LATEST_TRACKS, _EDGE_SECONDS = 40, 60, 0.7
_PHOTO_COSINE, _PHOTO_QUALITY = 0.88, 0.15


def entities_called(backend: Backend, namespaces: Sequence[str], text: str) -> list[int]:
    """Those with this id or name. An id that was merged stands for what it became."""
    with backend.database.reading() as sql:
        spaces = json.dumps(list(namespaces))
        if given := re.fullmatch(rf"{ENTITY_PREFIX}([0-9]{{1,18}})", text.strip()):
            query = "SELECT coalesce(merged_into, id) FROM entities WHERE id = ? AND namespace "
            return [row[0] for row in sql.execute(query + IN_LIST, (int(given[1]), spaces))]
        query = f"SELECT id, name FROM entities WHERE name IS NOT NULL AND namespace {IN_LIST}"
        return [row[0] for row in sql.execute(query, (spaces,)) if _same_name(row[1], text)]


def _same_name(first: str, second: str) -> bool:
    return len({phrase_of(name).casefold().replace("\u2019", "'") for name in (first, second)}) == 1


@dataclass(frozen=True)
class Entities:
    """Every method joins its caller's transaction, if there is one."""

    backend: Backend
    namespace: str

    def _profiles(self, sql: Sql, track_ids: Iterable[int]) -> list[Profile]:
        space, profiles = self.backend.space(), []
        for row in sql.execute(
            "SELECT t.*, r.last_time, s.captured_at FROM tracks t"
            " JOIN sources s ON s.id = t.source_id"
            f" LEFT JOIN recordings r USING (source_id) WHERE t.id {IN_LIST}",
            (json.dumps(list(track_ids)),),
        ).fetchall():
            views = sql.execute(
                "SELECT vector FROM objects o JOIN vectors v ON v.object_id = o.id"
                " WHERE o.track_id = ? AND v.space_id = ?",
                (row["id"], space.id),
            )
            (first, last), length = ends_of(sql, row["id"]), row["last_time"]
            profiles.append(
                Profile(
                    *(
                        row["id"],
                        row["entity_id"],
                        row["source_id"],
                        row["label"],
                        row["start"],
                        row["end"],
                    ),
                    views=np.array([unpack(view[0]) for view in views]),
                    began=row["captured_at"],
                    colours=unpack(row["colours"]).reshape(-1, looks.COLOUR_WIDTH),
                    backdrop=unpack(row["backdrop"]),
                    first=End(*first, length is not None and row["start"] <= _EDGE_SECONDS),
                    last=End(*last, length is not None and length - row["end"] <= _EDGE_SECONDS),
                )
            )
        return profiles

    def _candidates(self, sql: Sql, tracks: Sequence[Profile]) -> set[int]:
        """The settled tracks that look most alike, and the latest ones."""
        rows = sql.execute(
            "SELECT o.id, t.id FROM tracks t JOIN entities e ON e.id = t.entity_id"
            " JOIN objects o ON o.track_id = t.id"
            f" WHERE e.namespace = ? AND t.is_settled AND t.label {IN_LIST} ORDER BY t.id",
            (self.namespace, json.dumps([track.label for track in tracks])),
        ).fetchall()
        track_of = {row[0]: row[1] for row in rows}
        found = set(list(dict.fromkeys(track_of.values()))[-_LATEST_TRACKS:])
        if len(found) == _LATEST_TRACKS:
            index, allowed = (
                self.backend.index(self.namespace, self.backend.space()),
                np.array(list(track_of)),
            )
            for track in tracks:
                probe = ExampleQuery(track.views[0]).probe
                found.update(track_of[view] for view in index.search(probe, _CANDIDATES, allowed))
        return found

    def settle(self, source_id: int, seconds: float) -> None:
        """Link a source's new tracks, once they have ended or lasted `seconds`."""
        with self.backend.database.writing() as sql:
            rows = sql.execute(
                "SELECT id, NOT is_open OR end - start >= ? FROM tracks"
                " WHERE source_id = ? AND NOT is_settled",
                (seconds, source_id),
            ).fetchall()
            if not (ripe := {track for track, is_ripe in rows if is_ripe}):
                return
            # The unripe take part too, as rivals.
            tracks = self._profiles(sql, (row[0] for row in rows))
            barred = {(t.track, entity) for t in tracks for entity in self._beside(sql, t)}
            known = self._profiles(sql, self._candidates(sql, tracks))
            for track, entity, score in links(tracks, known, barred):
                if track.track in ripe:
                    self._join(sql, entity, track.entity, score)
            sql.execute(
                f"UPDATE tracks SET is_settled = TRUE WHERE id {IN_LIST}", (json.dumps(list(ripe)),)
            )

    @staticmethod
    def _beside(sql: Sql, track: Profile) -> list[int]:
        rows = sql.execute(
            "SELECT entity_id FROM tracks WHERE source_id = ? AND end >= ? AND start <= ?",
            (track.source, track.start, track.end),
        )
        return [row[0] for row in rows]

    @staticmethod
    def _join(sql: Sql, kept: int, other: int, score: float) -> None:
        sql.execute(
            "UPDATE tracks SET entity_id = ?, link_score = ?, is_settled = TRUE"
            " WHERE entity_id = ?",
            (kept, round(score, 3), other),
        )
        sql.execute(
            "UPDATE entities SET name = coalesce(name, (SELECT name FROM entities WHERE id = ?))"
            " WHERE id = ?",
            (other, kept),
        )
        sql.execute(
            "UPDATE entities SET merged_into = ?, name = NULL WHERE ? IN (id, merged_into)",
            (kept, other),
        )

    # Objects in photos

    def _track_in_photo(self, sql: Sql, found: StoredObject, label: str) -> tuple[int, int]:
        """A track of one view, with an entity of its own."""
        pixels = self.backend.store.pixels(found.frame_id)
        assert pixels is not None
        preview = decode(pixels[1], found.source)
        box = scaled_box(found.percept.box, pixels[0], preview.size)
        entity = insert(sql, "entities", namespace=self.namespace)
        source_id, time = sql.execute(
            "SELECT source_id, coalesce(time, 0) FROM frames WHERE id = ?", (found.frame_id,)
        ).fetchone()
        appearance = {
            "colours": pack(looks.colours(preview, box)),
            "backdrop": pack(looks.backdrop(preview)),
        }
        track = insert(
            sql,
            "tracks",
            source_id=source_id,
            entity_id=entity,
            label=label,
            start=time,
            end=time,
            **appearance,
        )
        sql.execute("UPDATE objects SET track_id = ? WHERE id = ?", (track, found.id))
        return entity, source_id

    def recognise(self, ids: Iterable[int]) -> None:
        """Link these objects in photos to known entities. Those without a match get none."""
        store, space = self.backend.store, self.backend.space()
        with self.backend.database.writing() as sql:
            rows = sql.execute(
                "SELECT o.id FROM entities e JOIN tracks t ON t.entity_id = e.id"
                " JOIN objects o ON o.track_id = t.id WHERE e.namespace = ?"
                " ORDER BY e.name IS NULL, t.id DESC LIMIT ?",
                (self.namespace, 50 * _CANDIDATES),
            ).fetchall()
            if not (views := store.objects([self.namespace], space, (row[0] for row in rows))):
                return
            vectors = np.array([view.percept.vector for view in views])
            objects = store.objects([self.namespace], space, ids)
            usable = [o for o in objects if o.frame is None and o.percept.quality > _PHOTO_QUALITY]
            hits = merge_duplicates(
                [Hit(o, float((vectors @ o.percept.vector).max())) for o in usable]
            )
            for hit in hits:
                if hit.score < _PHOTO_COSINE or hit.found.track is not None:
                    continue
                nearest = views[int((vectors @ hit.found.percept.vector).argmax())]
                (label,) = sql.execute(
                    "SELECT label FROM tracks WHERE id = ?", (nearest.track,)
                ).fetchone()
                entity, source_id = self._track_in_photo(sql, hit.found, label)
                self.settle(source_id, 0)
                sql.execute("DELETE FROM tracks WHERE entity_id = ?", (entity,))
                sql.execute("DELETE FROM entities WHERE id = ?", (entity,))

    # Corrections

    def _object(self, object_id: int) -> StoredObject:
        for found in self.backend.store.objects(
            [self.namespace], self.backend.space(), [object_id]
        ):
            return found
        raise RoverError(f"There is no evidence #{object_id} of your own. Search again.")

    def resolve(self, which: int | str) -> int:
        """The entity with this id or name, or of this evidence, which gets one if need be."""
        with self.backend.database.writing() as sql:
            if isinstance(which, int):
                found = self._object(which)
                entity = found.entity or self._track_in_photo(sql, found, found.percept.label)[0]
            elif called := entities_called(self.backend, [self.namespace], which):
                entity = called[0]
            else:
                raise RoverError(
                    f"No entity of your own is called {which}. Give its id or evidence."
                )
            # What a person has decided is not linked away later.
            sql.execute("UPDATE tracks SET is_settled = TRUE WHERE entity_id = ?", (entity,))
            return entity

    def name(self, which: int | str, name: str | None) -> int:
        with self.backend.database.writing() as sql:
            entity = self.resolve(which)
            taken = set(entities_called(self.backend, [self.namespace], name or "")) - {entity}
            if taken or (name or "").startswith(ENTITY_PREFIX):
                raise RoverError(f"{name} already means another entity. Merge the two, or rename.")
            sql.execute("UPDATE entities SET name = ? WHERE id = ?", (name, entity))
            if name is not None:
                self.recognise(self._look_alikes(entity))
            return entity

    def _look_alikes(self, entity: int) -> set[int]:
        store, space = self.backend.store, self.backend.space()
        own = store.object_ids(self.namespace, Filters(entities=(entity,)))
        index, views = (
            self.backend.index(self.namespace, space),
            store.objects([self.namespace], space, own[:_CANDIDATES]),
        )
        probes = (ExampleQuery(view.percept.vector).probe for view in views)
        return {found for probe in probes for found in index.search(probe, 10 * _CANDIDATES, None)}

    def merge(self, first: int | str, second: int | str) -> int:
        with self.backend.database.writing() as sql:
            kept, other = self.resolve(first), self.resolve(second)
            if kept != other:
                self._join(sql, kept, other, 1.0)
            return kept

    def split(self, object_id: int | str) -> int:
        """The track of this evidence becomes an entity of its own."""
        if not isinstance(object_id, int):
            raise RoverError("To split, give the evidence that does not belong, not the entity.")
        with self.backend.database.writing() as sql:
            found = self._object(object_id)
            (count,) = sql.execute(
                "SELECT count(*) FROM tracks WHERE entity_id = ?", (found.entity,)
            ).fetchone()
            if count < 2:
                raise RoverError(
                    f"Evidence #{object_id} is linked to nothing else, so it cannot be split off."
                )
            entity = insert(sql, "entities", namespace=self.namespace)
            sql.execute(
                "UPDATE tracks SET entity_id = ?, link_score = NULL, is_settled = TRUE"
                " WHERE id = ?",
                (entity, found.track),
            )
            return entity
