"""What to look up for a question. English rules or a chat model make the plan."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from rover_agent.language.structure import Description

Form: TypeAlias = Literal[
    "exists",
    # Whether the one that the first thing picks also fits the second: "Is the left cup red?"
    "picked_is",
    # Whether all that fit the first thing also fit the second: "Are the cups red?"
    "all_are",
    "count",
    # An object in several photos counts once: "How many different chairs are there?"
    "count_distinct",
    # Whether the count lies within the plan's bounds: "Are there two cups?"
    "count_is",
    # Whether they lie in the half of the picture that the pick names: "Are the cups on the left?"
    "on_side",
    "where",
    "colour",
    # What is printed on the thing, or with none anywhere: "What does the label say?"
    "reading",
    "exists_together",
    "every_image",
    "count_images",
    "which_images",
    "more",
    "fewer",
    "most",
    "fewest",
    "contents",
    "count_contents",
    "commonest",
    "changes",
    # A model must look at the images. The plan's things, if it has any, say which.
    "open",
]
Medium: TypeAlias = Literal["photo", "video"]
Change: TypeAlias = Literal["appeared", "disappeared", "moved"]

# Each thing costs a search of the whole memory.
MAX_THINGS = 8
ABOUT_WHOLE_IMAGES = ("exists_together", "every_image", "count_images", "which_images")
ABOUT_EVERYTHING = ("contents", "count_contents", "commonest")
COUNTING = ("count", "count_distinct", "count_is", "more", "fewer", "most", "fewest")


class Bounds(NamedTuple):
    """The least and the greatest count that a question allows. None puts no limit."""

    least: int
    most: int | None

    def allow(self, count: int) -> bool:
        return self.least <= count and (self.most is None or count <= self.most)

    def in_words(self) -> str:
        if self.most is None:
            return f"at least {self.least:,}"
        if self.most < self.least:
            return f"fewer than {self.least:,}"
        return f"exactly {self.most:,}" if self.least == self.most else f"at most {self.most:,}"


NONE_AT_ALL = Bounds(0, 0)


@dataclass(frozen=True)
class Plan:
    form: Form
    things: tuple[Description, ...] = ()
    # Whether one of the things is enough.
    either: bool = False
    # What an image must not show.
    without: tuple[Description, ...] = ()
    # The named images that the question speaks of, counted from 1, in the question's order.
    images: tuple[int, ...] = ()
    # None means photos and videos alike.
    medium: Medium | None = None
    # For the forms about whole images, they hold of each image.
    bounds: Bounds | None = None
    # Whether an image need lack only one of `without`, as in "does not show both".
    lacks_either: bool = False
    # The one kind of change that is asked about.
    change: Change | None = None

    @property
    def is_coherent(self) -> bool:
        """Whether its form can use all of its other fields, and has those that it needs."""
        count = len(self.things)
        if count + len(self.without) > MAX_THINGS:
            return False
        if self.form in (*ABOUT_WHOLE_IMAGES, "open"):
            return self.form != "every_image" or bool(self.things or self.without)
        if self.without:
            return False
        if self.form == "changes":
            return True
        if self.form in ABOUT_EVERYTHING:
            return count == 0
        # A pick keeps one object of each image, so "the cups on the left" would always be one.
        if self.form in COUNTING and any(thing.pick for thing in self.things):
            return False
        if self.form in ("more", "fewer"):
            return count == 2 or (count == 1 and len(self.images) == 2)
        if self.form == "count_is":
            return self.bounds is not None and (count == 1 or self.bounds == NONE_AT_ALL)
        if self.form == "reading":
            return count <= 1
        if self.form == "colour":
            return count == 1
        return count > 0
