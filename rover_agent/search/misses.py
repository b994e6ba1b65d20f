"""What came close, where a search has no hit."""

from collections.abc import Sequence

from rover_agent.language.phrasing import phrase, singular, with_article
from rover_agent.language.spelling import Closeness
from rover_agent.language.structure import Description
from rover_agent.quoting import quoted
from rover_agent.search.matches import Match, Miss
from rover_agent.search.text import TextSearch, of_pictures
from rover_agent.store.records import Filters

_MOST_REPORTED = 5


def near_misses(description: Description, matches: Sequence[Match]) -> list[Miss]:
    """Return the clearest objects of the right kind, each with what is wrong with it."""
    thing = with_article(singular(phrase(Description(description.thing))))
    failed = sorted((m for m in matches if not m.holds), key=lambda match: -match.name_score)
    misses = []
    for match in failed[:_MOST_REPORTED]:
        hedge = "" if match.surely_fails else " (unsure)"
        what = thing if match.found.text is None else _printed(match.found.text)
        seen = f"{what}, but {match.instead}{hedge}"
        misses.append(Miss(match.found.evidence(match.name_score), seen))
    return misses


def printed_instead(description: Description, filters: Filters, texts: TextSearch) -> list[Miss]:
    """Return the lines with the query's words. "AB 123 CD" may mean a text, and not a thing."""
    is_bare = description == Description(description.thing, unchecked=description.unchecked)
    if not is_bare or filters != of_pictures(filters):
        return []
    words = " ".join([*description.unchecked, description.thing])
    hits = texts.find(words, filters, _MOST_REPORTED)
    lines = [hit.stored for hit in hits if hit.closeness >= Closeness.WHOLE_WORDS]
    return [Miss(hit, _printed(hit.text)) for hit in texts.evidence(lines)]


def _printed(text: str | None) -> str:
    return f"the text {quoted(text or '')}"
