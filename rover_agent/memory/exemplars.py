"""Collections of reference pictures and phrases. They are not things seen, so `find` skips them."""

import json
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.geometry import Floats
from rover_agent.media.decode import decode
from rover_agent.memory.backend import Backend
from rover_agent.memory.filtering import IN_LIST
from rover_agent.memory.records import Space
from rover_agent.memory.rows import insert, pack, unpack

T = TypeVar("T")

# A part's pictures have vectors of another model. All other kinds use the memory's encoder.
PART = "part"
_THIS = "namespace = ? AND kind = ? AND name = ?"
_COLUMNS = "id, key, source, digest, file_state, box"
_OWN = f"collection_id = (SELECT id FROM collections WHERE {_THIS})"


@dataclass(frozen=True)
class Exemplar:
    # What it is an example of.
    key: str
    # A picture's source, or the phrase itself.
    source: str
    # Empty for a phrase.
    digest: str = ""
    file_state: str | None = None
    box: Box | None = None
    id: int = 0


@dataclass(frozen=True)
class Collection:
    """Every method joins its caller's transaction, if there is one."""

    backend: Backend
    namespace: str
    kind: str
    name: str

    def _rows(self, query: str, *values: Any) -> list[Any]:
        """`query` takes the collection's namespace, kind and name as its first three values."""
        with self.backend.database.reading() as sql:
            return sql.execute(query, (self.namespace, self.kind, self.name, *values)).fetchall()

    def revision(self) -> str:
        """Empty until something has been written."""
        rows = self._rows(f"SELECT revision FROM collections WHERE {_THIS}")
        return rows[0][0] if rows else ""

    def touch(self) -> int:
        """Create the collection, or note that it changes. Returns its id."""
        with self.backend.database.writing() as sql:
            row = sql.execute(
                "INSERT INTO collections (namespace, kind, name, revision, settings)"
                " VALUES (?, ?, ?, ?, '{}') ON CONFLICT (namespace, kind, name)"
                " DO UPDATE SET revision = excluded.revision RETURNING id",
                (self.namespace, self.kind, self.name, secrets.token_hex(8)),
            ).fetchone()
            return int(row[0])

    def settings(self) -> dict[str, Any]:
        rows = self._rows(f"SELECT settings FROM collections WHERE {_THIS}")
        return dict(json.loads(rows[0][0])) if rows else {}

    def configure(self, **changes: Any) -> None:
        with self.backend.database.writing() as sql:
            values = json.dumps(self.settings() | changes), self.touch()
            sql.execute("UPDATE collections SET settings = ? WHERE id = ?", values)

    def derived(self, compute: Callable[[], T], *variant: object) -> T:
        """`compute()`, kept until the collection changes in any process."""
        key = (self.kind, self.name, *variant)
        return self.backend.derived.get(self.namespace, key, self.revision(), compute)

    def exemplars(self, key: str | None = None) -> list[Exemplar]:
        condition, values = ("", []) if key is None else (" AND key = ?", [key])
        query = f"SELECT {_COLUMNS} FROM exemplars WHERE {_OWN}{condition} ORDER BY id"
        return list(map(_exemplar, self._rows(query, *values)))

    def add(self, exemplar: Exemplar, picture: bytes | None, space: Space, vector: Floats) -> int:
        with self.backend.database.writing() as sql:
            if self.kind != PART:
                self.backend.store.check_active(space)
            exemplar_id = insert(
                sql,
                "exemplars",
                collection_id=self.touch(),
                key=exemplar.key,
                source=exemplar.source,
                digest=exemplar.digest,
                file_state=exemplar.file_state,
                box=json.dumps(exemplar.box),
                picture=picture,
            )
            set_vector(self.backend, exemplar_id, space, vector)
            return exemplar_id

    def remove(self, ids: Iterable[int]) -> None:
        if ids := list(ids):
            with self.backend.database.writing() as sql:
                query = f"DELETE FROM exemplars WHERE collection_id = ? AND id {IN_LIST}"
                sql.execute(query, (self.touch(), json.dumps(ids)))

    def picture(self, exemplar: Exemplar) -> Image.Image:
        rows = self._rows(f"SELECT picture FROM exemplars WHERE {_OWN} AND id = ?", exemplar.id)
        if not rows:
            raise RoverError(f"{exemplar.source} has just been forgotten. Try again.")
        return decode(rows[0][0], exemplar.source)

    def work_on(self, exemplar: Exemplar, space: Space) -> tuple[bytes, Floats] | None:
        """The stored picture and vector of the same content, under any key."""
        rows = self._rows(
            "SELECT picture, vector FROM exemplars JOIN exemplar_vectors ON exemplar_id = id"
            f" WHERE {_OWN} AND digest = ? AND box = ? AND space_id = ? LIMIT 1",
            *(exemplar.digest, json.dumps(exemplar.box), space.id),
        )
        return (rows[0][0], unpack(rows[0][1])) if rows else None

    def embedded(self, space: Space) -> list[tuple[Exemplar, Floats]]:
        """The exemplars that have a vector in `space`, with it."""
        rows = self._rows(
            f"SELECT {_COLUMNS}, vector FROM exemplars JOIN exemplar_vectors ON exemplar_id = id"
            f" WHERE {_OWN} AND space_id = ? ORDER BY id",
            space.id,
        )
        return [(_exemplar(row), unpack(row["vector"])) for row in rows]


def _exemplar(row: Any) -> Exemplar:
    corners = json.loads(row["box"])
    box = None if corners is None else Box(*corners)
    return Exemplar(row["key"], row["source"], row["digest"], row["file_state"], box, row["id"])


def set_vector(backend: Backend, exemplar_id: int, space: Space, vector: Floats) -> None:
    with backend.database.writing() as sql:
        sql.execute(
            "INSERT INTO exemplar_vectors SELECT id, ?, ? FROM exemplars WHERE id = ?"
            " ON CONFLICT DO NOTHING",
            (space.id, pack(vector), exemplar_id),
        )


def embed_missing(backend: Backend, space: Space) -> None:
    """Give each exemplar a vector in the space of the backend's encoder."""
    with backend.database.reading() as sql:
        pending = sql.execute(
            "SELECT e.id FROM exemplars e JOIN collections c ON c.id = e.collection_id"
            " WHERE c.kind != ? AND NOT EXISTS (SELECT 1 FROM exemplar_vectors"
            " WHERE exemplar_id = e.id AND space_id = ?)",
            (PART, space.id),
        ).fetchall()
    for (exemplar_id,) in pending:
        with backend.database.reading() as sql:
            query = "SELECT source, picture FROM exemplars WHERE id = ?"
            rows = sql.execute(query, (exemplar_id,)).fetchall()
        for source, picture in rows:
            if picture is None:
                vector = backend.perceiver.encoder.embed_text([source])[0]
            else:
                vector = backend.perceiver.read_scene(decode(picture, source))
            set_vector(backend, exemplar_id, space, vector)


def exemplar_sources(backend: Backend, namespace: str) -> list[str]:
    with backend.database.reading() as sql:
        rows = sql.execute(
            "SELECT DISTINCT source FROM exemplars JOIN collections c ON c.id = collection_id"
            " WHERE c.namespace = ? AND digest != ''",
            (namespace,),
        )
        return [row[0] for row in rows]


def remove_exemplars_of(backend: Backend, namespace: str, sources: Sequence[str]) -> None:
    with backend.database.writing() as sql:
        changed = sql.execute(
            f"DELETE FROM exemplars WHERE source {IN_LIST} AND digest != '' AND collection_id IN"
            " (SELECT id FROM collections WHERE namespace = ?) RETURNING collection_id",
            (json.dumps(sources), namespace),
        ).fetchall()
        sql.execute(
            f"UPDATE collections SET revision = ? WHERE id {IN_LIST}",
            (secrets.token_hex(8), json.dumps(list({row[0] for row in changed}))),
        )


def rename_exemplars(backend: Backend, namespace: str, new_names: Mapping[str, str]) -> None:
    with backend.database.writing() as sql:
        rows = sql.execute(
            "SELECT e.id, e.source, c.id FROM exemplars e JOIN collections c"
            f" ON c.id = collection_id WHERE c.namespace = ? AND digest != '' AND source {IN_LIST}",
            (namespace, json.dumps(list(new_names))),
        ).fetchall()
        for exemplar_id, source, collection_id in rows:
            sql.execute(
                "UPDATE exemplars SET source = ? WHERE id = ?", (new_names[source], exemplar_id)
            )
            sql.execute(
                "UPDATE collections SET revision = ? WHERE id = ?",
                (secrets.token_hex(8), collection_id),
            )
