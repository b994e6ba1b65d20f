"""Spaces: the named sets of vectors, one for each model."""

from sqlalchemy import delete, select, update

from rover_agent.errors import RoverError
from rover_agent.store.database import TableGroup
from rover_agent.store.records import Space
from rover_agent.store.tables import spaces

# The name of the encoder's spaces. There are two only while a re-embedding is under way.
_OBJECTS = "objects"
_ALL = select(spaces.c.id, spaces.c.fingerprint, spaces.c.model)
_ACTIVE = _ALL.where(spaces.c.name == _OBJECTS, spaces.c.active)


class Spaces(TableGroup):
    def all(self) -> list[Space]:
        return [Space(*row) for row in self._rows(_ALL)]

    def active(self) -> Space | None:
        """The space that is searched with words. None while the memory is new."""
        rows = self._kept_rows(_ACTIVE)
        return Space(*rows[0]) if rows else None

    def check_active(self, space: Space) -> None:
        active = self.active()
        if active is None or active.id != space.id:
            raise RoverError("The memory was re-embedded meanwhile. Open it again.")

    def of_encoder(self, fingerprint: str, model: str) -> Space:
        """The space with this fingerprint. The first one made is the active one."""
        with self._database.writing():
            space_id = self._id_of(_OBJECTS, fingerprint)
            if space_id is None:
                space_id = self._add(_OBJECTS, fingerprint, model, active=self.active() is None)
            self._write(update(spaces).where(spaces.c.id == space_id).values(model=model))
        return Space(space_id, fingerprint, model)

    def side(self, name: str, fingerprint: str) -> Space:
        """A space for vectors that are never searched with words."""
        space_id = self._id_of(name, fingerprint)
        if space_id is None:
            with self._database.writing():
                space_id = self._id_of(name, fingerprint) or self._add(name, fingerprint, "")
        return Space(space_id, fingerprint, "")

    def activate(self, space: Space) -> None:
        """Search this space from now on, and delete the former encoder's vectors."""
        self._write(
            delete(spaces).where(spaces.c.name == _OBJECTS, spaces.c.id != space.id),
            update(spaces).where(spaces.c.id == space.id).values(active=True),
        )

    def _id_of(self, name: str, fingerprint: str) -> int | None:
        query = select(spaces.c.id).where(
            spaces.c.name == name, spaces.c.fingerprint == fingerprint
        )
        space_id: int | None = self._value(query)
        return space_id

    def _add(self, name: str, fingerprint: str, model: str, *, active: bool = False) -> int:
        return self._insert(spaces, name=name, fingerprint=fingerprint, model=model, active=active)
