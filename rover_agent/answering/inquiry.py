"""A question, and the images that it is about."""

import re
from dataclasses import dataclass
from pathlib import PurePath

from rover_agent.errors import RoverError
from rover_agent.media.decode import SUFFIXES
from rover_agent.media.discovery import as_items
from rover_agent.media.filenames import composed
from rover_agent.media.signatures import SHARED_VIDEO_SUFFIXES, VIDEO_SUFFIXES
from rover_agent.media.sources import HANDLE_PREFIX
from rover_agent.memory import Filters, Session, checked_text

_ENDINGS = "|".join(map(re.escape, SUFFIXES | VIDEO_SUFFIXES | SHARED_VIDEO_SUFFIXES))
_IMAGE_NAME = re.compile(rf"\S+(?:{_ENDINGS})\b|{HANDLE_PREFIX}[0-9a-f]+", re.IGNORECASE)


def _mention(source: str, question: str) -> re.Match[str] | None:
    """The longest end of the source's path that stands in the question as a whole name."""
    source = composed(source)
    path = PurePath(source)
    if path.name.lower() not in question.lower():
        return None
    ends = [source, *(str(PurePath(*path.parts[start:])) for start in range(len(path.parts)))]
    names = "|".join(map(re.escape, ends))
    return re.search(rf"[\"'`]?(?<![\w/\\\\.-])(?:{names})\b[\"'`]?", question, re.IGNORECASE)


@dataclass(frozen=True)
class Inquiry:
    question: str
    filters: Filters

    @classmethod
    def of(cls, session: Session, question: str, source: object = None) -> "Inquiry":
        """Images that the question names limit it, as `source` does."""
        question = composed(checked_text(question, "question"))
        named = [] if source is None else list(session.named(as_items(source)))
        sources = session.sources() if _IMAGE_NAME.search(question) else []
        found = [(m.end(), m.start(), name) for name in sources if (m := _mention(name, question))]
        # Of "my desk.png" and "desk.png", the longer name is the one meant.
        starts = {end: start for end, start, _ in sorted(found, reverse=True)}
        mentions = [
            (end, start, name) for end, start, name in sorted(found) if starts[end] == start
        ]
        named = list(dict.fromkeys([*named, *(name for *_, name in mentions)]))
        if len(mentions) > len(starts):
            raise RoverError(f"A name fits several of {', '.join(named[:5])}. Give its folder too.")
        for end, start, name in reversed(mentions):
            words = "the image" if len(named) == 1 else f"image {named.index(name) + 1}"
            question = question[:start] + words + question[end:]
        if unknown := _IMAGE_NAME.search(question):
            raise RoverError(f"{unknown[0]} is not a remembered image. Remember it first.")
        return cls(
            question, Filters(sources=None if source is None and not named else tuple(named))
        )
