"""Reads the phrases that say where in a picture a thing is, such as "second from the left"."""

from dataclasses import dataclass

from rover_agent.language.noun_phrases import peek_noun_phrase
from rover_agent.language.reader import Reader
from rover_agent.language.structure import Order, RelationKind
from rover_agent.language.tokens import Token
from rover_agent.language.words import Role

ORDER_OF_PLACE: dict[str, Order] = {
    "left": "leftmost",
    "right": "rightmost",
    "top": "top",
    "bottom": "bottom",
    "middle": "middle",
    "front": "in front",
    "back": "at the back",
}
# A distance with nothing to measure from is from the viewer.
ORDER_OF_DISTANCE: dict[str, Order] = {"nearest": "in front", "farthest": "at the back"}
_LEADS = ("on", "in", "at", "to", "from", "toward", "towards", "near", "up", "down")


@dataclass(frozen=True)
class PlacePhrase:
    # The preposition that it begins with, or "".
    lead: str
    has_article: bool
    places: list[Token]

    @property
    def length(self) -> int:
        """How many tokens it takes."""
        return bool(self.lead) + self.has_article + len(self.places)

    @property
    def relation(self) -> RelationKind | None:
        """The relation that it makes when "of" follows."""
        match [place.value for place in self.places]:
            case ["left"]:
                return "left of"
            case ["right"]:
                return "right of"
            case ["front"] if not self.has_article:
                return "in front of"
            case ["back"] if self.lead == "in" and not self.has_article:
                return "behind"
            case ["top"] if self.lead in ("on", ""):
                return "on"
            case ["middle"]:
                return "between"
        return None


def read_place(reader: Reader) -> PlacePhrase | None:
    """Take the place that comes next. If there is none, take nothing and return None."""
    start = reader.at
    lead = reader.take().value if reader.peek().value in _LEADS else ""
    has_article = reader.skip("the")
    places = reader.take_while(Role.PLACE)
    # In "second from left car", the name comes after the place.
    is_origin = lead == "from" and not has_article
    if not places or (lead and not is_origin and _modifies_a_noun(reader, has_article)):
        reader.at = start
        return None
    return PlacePhrase(lead, has_article, places)


def peek_place(reader: Reader, ahead: int = 0) -> PlacePhrase | None:
    """Return the place that begins this many tokens ahead, and take nothing."""
    return reader.preview(read_place, ahead)


def _modifies_a_noun(reader: Reader, has_article: bool) -> bool:
    """Whether the place just taken is another thing's, as in "on the top shelf"."""
    role = reader.peek().role
    may_modify = role in (Role.COLOUR, Role.MATERIAL, Role.PATTERN) and has_article
    if role is not Role.NAME and not may_modify:
        return False
    # Without an article, "man on left beard" is more common than "man on left horse".
    is_terse = not has_article and reader.peek(-1).value in ("left", "right")
    phrase = peek_noun_phrase(reader)
    if phrase is None or phrase.is_worn:
        return False
    if phrase.is_body_part:
        return has_article and not phrase.modifiers
    return not is_terse or reader.peek(1).role is Role.END
