"""What a search could not confirm, as JSON for artifacts and for the command line."""

from collections.abc import Mapping

from rover_agent.memory import GLANCED, UNREAD, Findings, not_examined


def shortfalls(findings: Findings) -> dict[str, object]:
    """The objects that fail a part of the query, the words not checked, and any pictures left."""
    misses = [
        {**miss.evidence.model_dump(mode="json"), "seen": miss.seen} for miss in findings.misses
    ]
    unchecked = list(findings.unchecked)
    return {"misses": misses, "unchecked": unchecked, **pictures_left(findings.unexamined)}


def pictures_left(unexamined: Mapping[str, int]) -> dict[str, object]:
    """The pictures yet to be examined by taught name, and the numbers only glanced at and unread.

    Each key is absent without any.
    """
    by_name = dict(unexamined)
    glanced = by_name.pop(GLANCED, 0)
    unread = by_name.pop(UNREAD, 0)
    counts = {"unexamined": by_name, "glanced": glanced, "unread": unread}
    return {key: count for key, count in counts.items() if count}


def with_pictures_left(text: str, unexamined: Mapping[str, int]) -> str:
    """Return a reply with a further line for each kind of picture that is left."""
    return "\n".join([text, *not_examined(unexamined)])
