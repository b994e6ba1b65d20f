"""Sources as a model reads and writes them: short paths out, and full names back in."""

import os
import re
from collections import defaultdict
from functools import cache, partial
from pathlib import Path, PurePath

from rover_agent.errors import RoverError
from rover_agent.media.filenames import composed, printable
from rover_agent.media.sources import path_text
from rover_agent.memory import Session, StoredObject


def evidence_id(text: str) -> int | None:
    """The number in a text such as "#12", or None for any other text."""
    cited = re.fullmatch(r"#([0-9]{1,18})", text.strip())
    return int(cited[1]) if cited else None


def cited_object(session: Session, text: str) -> StoredObject | None:
    """The evidence that `text` names by id, if it does."""
    cited = evidence_id(text)
    if cited is None:
        return None
    objects = session.objects([cited])
    if not objects:
        raise RoverError(f"There is no evidence #{cited}. Use an id from an earlier result.")
    return objects[cited]


def source_name(session: Session, text: str) -> str:
    """A model often gives an evidence id, or just the end of its path, for a remembered image."""
    cited = cited_object(session, text)
    if cited is not None:
        return cited.source
    if session.remembered(text):
        return text
    if any(os.path.exists(path) for path in session.access.candidates(text)):
        return text
    return session.source_ending_in(text) or text


def scope_name(session: Session, text: str) -> str:
    """As `source_name`, but the end of a folder's path will do too. For limiting a search."""
    name = source_name(session, text)
    if os.path.isabs(name) or session.remembered(name):
        return name
    if any(os.path.exists(path) for path in session.access.candidates(name)):
        return name
    ending = os.sep + composed(name).rstrip(os.sep) + os.sep
    folders = set()
    for source in filter(os.path.isabs, session.sources()):
        above, found, _ = composed(source).partition(ending)
        if found:
            folders.add(above + ending)
    if len(folders) > 1:
        some = ", ".join(sorted(folders)[:5])
        raise RoverError(f"{text} could be any of {some}. Give the full path.")
    return folders.pop() if folders else name


class ShortPaths:
    """Shortens paths for one reply, such that `source_name` leads back from each."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._known: dict[str, str] = {}
        self._by_file_name = cache(partial(_sources_by_file_name, session))

    def __call__(self, name: str) -> str:
        """The path from its root or, outside the roots, its file's name.

        Folders are added in front while it could mean another file. URLs and handles stay whole.
        """
        if name not in self._known:
            self._known[name] = self._shortest(name) if os.path.isabs(name) else name
        return self._known[name]

    def within(self, message: str, name: str) -> str:
        """A message about the source `name`, with that name shortened."""
        return message.replace(name, self(name))

    def _shortest(self, name: str) -> str:
        path = PurePath(name)
        for length in range(self._least_parts(path), len(path.parts)):
            ending = os.sep.join(path.parts[-length:])
            if _reads_as_path(ending) and self._means_only(ending, name):
                return ending
        return name

    def _least_parts(self, path: PurePath) -> int:
        roots = [root for root in self._session.access.roots or () if root in path.parents]
        return min((len(path.parts) - len(root.parts) for root in roots), default=1)

    def _means_only(self, ending: str, name: str) -> bool:
        namesakes = self._by_file_name().get(_file_name(name), [])
        tail = os.sep + composed(ending)
        if any(other != name and composed(other).endswith(tail) for other in namesakes):
            return False
        # A link may lead from this spelling to a source with quite another name.
        known = self._session.remembered(ending)
        if known is not None and known.record.name != name:
            return False
        access = self._session.access
        meanings = {printable(str(path)): path for path in access.candidates(ending)}
        if any(other != name and os.path.exists(path) for other, path in meanings.items()):
            return False
        # What is neither remembered nor readable is not accepted under any spelling.
        return name in namesakes or name in meanings or not access.allows(Path(name))


def _sources_by_file_name(session: Session) -> dict[str, list[str]]:
    names = defaultdict(list)
    for name in session.sources():
        names[_file_name(name)].append(name)
    return names


def _file_name(name: str) -> str:
    return composed(name.rpartition(os.sep)[2])


def _reads_as_path(text: str) -> bool:
    """A file may be called "#12", "data:x" or " a", none of which would come back as its path."""
    return evidence_id(text) is None and path_text(text) == text.strip()
