"""Pieces of the short text that the model reads. Names are quoted, so that they stay data."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from rover_agent.quoting import quoted as quoted

MOST_NAMES = 5
MOST_LINES = 40


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def enumerated(words: Sequence[str]) -> str:
    """Such as "find, timeline and changes"."""
    if len(words) == 1:
        return words[0]
    return f"{', '.join(words[:-1])} and {words[-1]}"


def rounded(box: Iterable[float]) -> list[int]:
    return [round(value) for value in box]


def clock(moment: datetime) -> str:
    return moment.astimezone().isoformat(" ", "seconds")


def listed(names: Sequence[str], shown_as: Callable[[str], str] = str) -> str:
    """The first few names, and the number of the rest."""
    rest = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return ", ".join(quoted(shown_as(name)) for name in names[:MOST_NAMES]) + rest


def only_where(where: Sequence[str] | None) -> str:
    """A sentence to follow an answer, which holds only for what was searched."""
    return f" Only sources with {listed(where)} were searched." if where else ""


def bounded(lines: Sequence[str]) -> str:
    """The lines as one text, with those beyond MOST_LINES counted instead."""
    shown = list(lines[:MOST_LINES])
    if len(lines) > MOST_LINES:
        shown.append(f"... and {len(lines) - MOST_LINES} more.")
    return "\n".join(shown)
