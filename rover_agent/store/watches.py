"""Standing questions, and how far each has been checked in each recording."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import delete, func, insert, literal, select, update

from rover_agent.events import Watch
from rover_agent.store.database import TableGroup, has_table, require_table
from rover_agent.store.expressions import among
from rover_agent.store.filtering import seen_in
from rover_agent.store.tables import alerts, recordings, sources, watch_progress, watches

_OUTSIDE_QUESTION = {"id", "source", "thread", "fired"}


class WatchProgress(NamedTuple):
    """In seconds into one recording. Both are negative where all of it is new to the watch."""

    # Where the recording stood when the watch was set.
    began: float = -1.0
    # The tracks that ended before this have been dealt with.
    checked: float = -1.0
    # But for these, which ended standing in the zone and may have been overlooked since.
    parked: tuple[int, ...] = ()


class Watches(TableGroup):
    def listed(self, namespace: str) -> list[Watch]:
        """The oldest first."""
        if not has_table(self._database, watches):
            return []
        fired = select(func.count()).where(alerts.c.watch_id == watches.c.id).scalar_subquery()
        query = select(watches, fired.label("fired")).where(watches.c.namespace == namespace)
        return [
            Watch(id=row.id, source=row.source, thread=row.thread, fired=row.fired, **row.question)
            for row in self._rows(query.order_by(watches.c.id))
        ]

    def add(self, namespace: str, watch: Watch) -> Watch:
        """Return it with its id. One that asks the same is returned in its place."""
        require_table(self._database, watches)
        with self._database.writing():
            for old in self.listed(namespace):
                if watch.model_copy(update={"id": old.id, "fired": old.fired}) == old:
                    return old
            watch_id = self._insert(
                watches,
                namespace=namespace,
                source=watch.source,
                thread=watch.thread,
                question=watch.model_dump(mode="json", exclude=_OUTSIDE_QUESTION),
            )
            reached = recordings.c.last_time
            known = select(literal(watch_id), sources.c.id, reached, reached.label("checked"))
            known = known.join_from(recordings, sources).where(seen_in(namespace))
            self._write(insert(watch_progress).from_select(list(watch_progress.c)[:4], known))
        return watch.model_copy(update={"id": watch_id})

    def exists(self, watch_id: int) -> bool:
        return self._value(select(watches.c.id).where(watches.c.id == watch_id)) is not None

    def remove(self, watch_id: int) -> None:
        self._write(delete(watches).where(watches.c.id == watch_id))

    def remove_sources(self, namespace: str, names: Iterable[str]) -> None:
        """Delete the watches that are about these sources alone."""
        if has_table(self._database, watches):
            is_theirs = (watches.c.namespace == namespace) & among(watches.c.source, names)
            self._write(delete(watches).where(is_theirs))

    def forget_thread(self, namespace: str, thread: str) -> None:
        """Its watches stay, and belong to no conversation."""
        if has_table(self._database, watches):
            is_its = (watches.c.namespace == namespace) & (watches.c.thread == thread)
            self._write(update(watches).where(is_its).values(thread=None))

    def progress(self, watch_id: int, source_id: int) -> WatchProgress:
        query = select(*watch_progress.c["began", "checked", "parked"]).where(
            watch_progress.c.watch_id == watch_id, watch_progress.c.source_id == source_id
        )
        for began, checked, parked in self._rows(query):
            return WatchProgress(began, checked, tuple(parked or ()))
        return WatchProgress()

    def advance(self, watch_id: int, source_id: int, progress: WatchProgress) -> None:
        key = {"watch_id": watch_id, "source_id": source_id}
        self._write(
            delete(watch_progress).filter_by(**key),
            insert(watch_progress).values(**key, **progress._asdict()),
        )
