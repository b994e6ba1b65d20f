"""Short ways to write the descriptions that the tests expect."""

from rover_agent.language.structure import Attribute, Description, Pick, Relation

RED = Attribute("colour", "red")
WHITE = Attribute("colour", "white")
WOODEN = Attribute("material", "wooden")


def thing(name, *parts):
    """Return a description. Each part is an attribute, a relation, a pick or unchecked words."""
    return Description(
        name,
        tuple(part for part in parts if isinstance(part, Attribute)),
        tuple(part for part in parts if isinstance(part, Relation)),
        next((part for part in parts if isinstance(part, Pick)), None),
        tuple(part for part in parts if isinstance(part, str)),
    )


def related(kind, *others, negated=False):
    others = [Description(other) if isinstance(other, str) else other for other in others]
    return Relation(kind, tuple(others), negated)


def state(value, negated=False):
    return Attribute("state", value, negated=negated)


def wearing(garment, colour=None, negated=False):
    return Attribute("clothing", garment, colour, negated)
