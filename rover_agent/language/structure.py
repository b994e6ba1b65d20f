"""A query as its parts: a thing, its attributes, its relations to other things, and a pick."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

AttributeKind: TypeAlias = Literal["colour", "material", "pattern", "state", "clothing"]
RelationKind: TypeAlias = Literal[
    "left of",
    "right of",
    "above",
    "below",
    "on",
    "in",
    "near",
    "between",
    "holding",
    "with",
    "in front of",
    "behind",
]
Order: TypeAlias = Literal[
    "leftmost",
    "rightmost",
    "top",
    "bottom",
    "middle",
    "top left",
    "top right",
    "bottom left",
    "bottom right",
    "largest",
    "smallest",
    "tallest",
    "shortest",
    "in front",
    "at the back",
    "nearest",
    "farthest",
]


@dataclass(frozen=True)
class Attribute:
    """A value that is checked against its rivals, as "red" is against the other colours."""

    kind: AttributeKind
    # As `attributes.py` spells it. Clothing is a garment, and is empty in "a man in red".
    value: str
    # The garment's colour, for clothing.
    colour: str | None = None
    negated: bool = False


@dataclass(frozen=True)
class Relation:
    """Where a thing must lie. "Without" is a negated "with"."""

    kind: RelationKind
    # Two for "between", and otherwise one.
    others: tuple["Description", ...]
    negated: bool = False


@dataclass(frozen=True)
class Pick:
    """Which of several such things in one picture is meant."""

    order: Order
    # 2 in "second from the left".
    rank: int = 1
    # What "nearest" and "farthest" are measured from. Those two always have one.
    other: "Description | None" = None


@dataclass(frozen=True)
class Description:
    """All that a query says of one thing."""

    thing: str
    attributes: tuple[Attribute, ...] = ()
    relations: tuple[Relation, ...] = ()
    pick: Pick | None = None
    # Runs of words that fit none of the parts, such as "smiling at the camera".
    unchecked: tuple[str, ...] = ()
    # What is printed on it, as it was typed.
    text: str | None = None

    @property
    def anchors(self) -> list["Description"]:
        """The other things that its relations and its pick refer to."""
        others = [other for relation in self.relations for other in relation.others]
        if self.pick is not None and self.pick.other is not None:
            others.append(self.pick.other)
        return others

    @property
    def is_only_text(self) -> bool:
        """Whether it asks for some text, whatever that is on."""
        return self.text is not None and self == Description("", text=self.text)

    @property
    def mentions_text(self) -> bool:
        """Whether it, or another thing that it refers to, must say something."""
        return self.text is not None or any(other.mentions_text for other in self.anchors)

    @property
    def is_plain(self) -> bool:
        """Whether it only names a thing."""
        return self == Description(self.thing)
