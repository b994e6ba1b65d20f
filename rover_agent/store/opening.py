"""From a memory's location to its database."""

import os
import re
from typing import TypeAlias

from rover_agent.errors import RoverError, missing_extra
from rover_agent.media.access import real_path
from rover_agent.memory_files import DATABASE_NAME
from rover_agent.store.database import Database, no_memory
from rover_agent.store.sqlite import SqliteDatabase

Location: TypeAlias = str | os.PathLike[str]

_SERVER_URL = re.compile(r"\s*postgres(ql)?(\+\w+)?://", re.IGNORECASE)


def open_database(location: Location, *, create: bool = True, read_only: bool = False) -> Database:
    """Open a folder or a postgresql:// URL. Without `create`, a memory must already be there."""
    create = create and not read_only
    if not isinstance(location, str | os.PathLike) or not os.fspath(location).strip():
        raise RoverError(
            f"A memory's location is a folder or a postgresql:// URL; got {location!r}."
        )
    if isinstance(location, str) and _SERVER_URL.match(location):
        with missing_extra("postgres"):
            from rover_agent.store.postgres import PostgresDatabase
        return PostgresDatabase(location, create, is_read_only=read_only)
    # A Path has already turned a URL's two slashes into one.
    if re.search(r"://|^postgres(ql)?:", os.fspath(location)):
        raise RoverError("A memory's location is a folder, or a postgresql:// URL given as text.")
    folder = real_path(location)
    if not create and not (folder / DATABASE_NAME).is_file():
        raise no_memory(os.fspath(location))
    return SqliteDatabase(folder, is_read_only=read_only)
