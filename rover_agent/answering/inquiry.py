"""A question, and the images that it is about."""

import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from rover_agent.errors import RoverError
from rover_agent.media.decode import SUFFIXES
from rover_agent.media.discovery import as_items
from rover_agent.media.filenames import composed
from rover_agent.media.signatures import SHARED_VIDEO_SUFFIXES, VIDEO_SUFFIXES
from rover_agent.media.sources import HANDLE_PREFIX
from rover_agent.memory import Filters, Session, checked_text

_ENDINGS = "|".join(map(re.escape, SUFFIXES | VIDEO_SUFFIXES | SHARED_VIDEO_SUFFIXES))
_IMAGE_NAME = re.compile(rf"\S+(?:{_ENDINGS})\b|{HANDLE_PREFIX}[0-9a-f]+", re.IGNORECASE)


class _Mention(NamedTuple):
    """Where a question names a source. Mentions sort by where they end."""

    end: int
    start: int
    source: str


@dataclass(frozen=True)
class Inquiry:
    # File names are replaced in it by "the image", or by "image 1", "image 2" and so on.
    question: str
    filters: Filters

    @classmethod
    def of(cls, session: Session, question: str, source: object = None) -> "Inquiry":
        """Check `question`, and limit it to the images in `source` and to those that it names."""
        question = composed(checked_text(question, "question"))
        named = [] if source is None else list(session.named(as_items(source)))
        mentions = _mentions(session, question)
        named += [mention.source for mention in mentions]
        named = list(dict.fromkeys(named))
        if len(mentions) > len({mention.end for mention in mentions}):
            raise RoverError(f"A name fits several of {', '.join(named[:5])}. Give its folder too.")
        for mention in reversed(mentions):
            number = named.index(mention.source) + 1
            words = "the image" if len(named) == 1 else f"image {number}"
            question = question[: mention.start] + words + question[mention.end :]
        if unknown := _IMAGE_NAME.search(question):
            raise RoverError(f"{unknown[0]} is not a remembered image. Remember it first.")
        if source is None and not named:
            return cls(question, Filters())
        return cls(question, Filters(sources=tuple(named)))


def _mentions(session: Session, question: str) -> list[_Mention]:
    """The remembered sources that `question` names, in its order."""
    if not _IMAGE_NAME.search(question):
        return []
    found = []
    for source in session.sources():
        if match := _name_in(question, source):
            found.append(_Mention(match.end(), match.start(), source))
    found.sort()
    # Of "my desk.png" and "desk.png", the longer name is the one meant.
    earliest_start: dict[int, int] = {}
    for mention in found:
        earliest_start.setdefault(mention.end, mention.start)
    return [mention for mention in found if mention.start == earliest_start[mention.end]]


def _name_in(question: str, source: str) -> re.Match[str] | None:
    """The longest end of the source's path that stands in the question as a whole name."""
    source = composed(source)
    path = PurePath(source)
    if path.name.lower() not in question.lower():
        return None
    ends = [str(PurePath(*path.parts[start:])) for start in range(len(path.parts))]
    names = "|".join(map(re.escape, [source, *ends]))
    return re.search(rf"[\"'`]?(?<![\w/\\\\.-])(?:{names})\b[\"'`]?", question, re.IGNORECASE)
