"""Value types that every layer shares."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from rover_agent.errors import BadImage

ENTITY_PREFIX = "entity:"

# Called with the number done, the total if it is known, and the source. A video that is under
# way counts as a fraction.
Progress: TypeAlias = Callable[[float, int | None, str], None]


class Box(NamedTuple):
    """Corners in pixels of the upright, full-size image."""

    x0: float
    y0: float
    x1: float
    y1: float


def checked_box(corners: Iterable[float], size: tuple[int, int]) -> Box:
    """A caller's box, clipped to an image of `size`."""
    try:
        x0, y0, x1, y1 = (float(value) for value in corners)
    except (TypeError, ValueError):
        raise BadImage(f"A box is four numbers, x0, y0, x1, y1; got {corners!r}.") from None
    width, height = size
    box = Box(max(x0, 0.0), max(y0, 0.0), min(x1, float(width)), min(y1, float(height)))
    if not (math.isfinite(x0 + y0 + x1 + y1) and box.x0 < box.x1 and box.y0 < box.y1):
        raise BadImage(
            f"The box {[x0, y0, x1, y1]} covers no part of the {width}x{height} image. "
            "Give its corners in pixels as x0, y0, x1, y1, with x0 < x1 and y0 < y1, "
            "and not a width and a height."
        )
    return box


def scaled_box(box: Box, size: tuple[int, int], new_size: tuple[int, int]) -> Box:
    """The same box on a resized copy of its image."""
    return Box(*(value * new_size[at % 2] / size[at % 2] for at, value in enumerate(box)))


class Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Evidence(Value):
    """One object in one image."""

    id: int
    source: str
    box: Box
    score: float = Field(ge=0, le=1)
    label: str
    frame: int | None = None
    time: float | None = None
    entity: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    # The entity's name, if it has been given one.
    name: str | None = None
    seen_at: datetime | None = None
    # Latitude and longitude.
    gps: tuple[float, float] | None = None
    # Whether every part of the query was checked, and clearly holds.
    sure: bool = False
    # The query's words that could not be checked.
    unchecked: tuple[str, ...] = ()
    # What a line of text or a barcode says. Of an object, the line on it that was asked for.
    text: str | None = None
    # The object that a line or a barcode is on.
    on: "Evidence | None" = None

    def __hash__(self) -> int:
        return hash((self.id, self.score))


class Appearance(Value):
    """One object's stretch in view. `start` and `end` are seconds into a recording."""

    entity: str | None
    name: str | None
    label: str
    source: str
    start: float | None
    end: float | None
    first_seen: datetime
    last_seen: datetime
    # How sure the link to an earlier appearance is. None for an entity's first.
    link_score: float | None
    evidence: Evidence


def count_distinct(appearances: Iterable[Appearance]) -> int:
    """An entity counts once, and so does each object that has none."""
    return len({seen.entity or seen.evidence.id for seen in appearances})


class Track(Appearance):
    """An appearance with its path: one sighting for each sampled frame."""

    sightings: list[Evidence]


class Changes(Value):
    """Between two moments. What `passed` was there at neither of them."""

    appeared: list[Appearance]
    disappeared: list[Appearance]
    passed: list[Appearance]


class Sameness(Value):
    """Whether two hits show one object. `score` runs from 0, surely not, to 1."""

    verdict: Literal["yes", "no", "unsure"]
    score: float = Field(ge=0, le=1)


class DistinctCount(Value):
    """How many different objects some hits show.

    `groups` has the evidence ids of each of the `estimate` objects. Hits that were `not_compared`,
    for lack of budget, are taken to be like no other.
    """

    estimate: int
    at_least: int
    at_most: int
    groups: list[list[int]]
    not_compared: int = 0

    def in_words(self) -> str:
        """Such as "about 8 (at least 4, at most 20)"."""
        if self.at_least == self.at_most:
            return f"{self.estimate:,}"
        return f"about {self.estimate:,} (at least {self.at_least:,}, at most {self.at_most:,})"


def most_at_once(hits: Iterable[Evidence]) -> int:
    """The most sure hits in one picture, which must be different objects."""
    pictures = Counter((hit.source, hit.frame) for hit in hits if hit.sure)
    return max(pictures.values(), default=0)


class InventoryEntry(Value):
    """One kind of thing. `count` is the length of `evidence`, of which `sure_count` are sure."""

    name: str
    count: int
    sure_count: int
    evidence: list[Evidence]
    # How many different objects the evidence shows, if that was asked for.
    distinct: DistinctCount | None = None


class Move(Value):
    """One object at its two places."""

    before: Evidence
    after: Evidence


class Comparison(Value):
    """What differs between two photos. Each hit's `sure` says whether the change is sure.

    Without `same_view` the photos could not be laid over each other. Then only the numbers of
    things are compared, nothing has `moved`, and no change is sure.
    """

    appeared: list[Evidence]
    disappeared: list[Evidence]
    moved: list[Move]
    same_view: bool


class Failure(Value):
    """A source that could not be remembered."""

    source: str
    reason: str


class HeldOut(Value):
    """How a taught name did on examples whose picture it had not seen.

    Of those `examples` it `found` so many, where the name alone finds `found_by_name`.
    `false_alarms` are counted in the fully marked pictures, and are None without any.
    """

    examples: int
    found: int
    found_by_name: int
    false_alarms: int | None


class Lesson(Value):
    """One call of `teach`, with its pictures and its number of `boxes`, or one of `reject`.

    `held_out` and `remaining`, the number of remembered pictures that are yet to be examined,
    are those of the name with all its lessons. Only `teach` itself reports what `failed`.
    """

    id: int
    name: str
    kind: Literal["taught", "rejected"]
    made_at: datetime
    sources: list[str]
    boxes: int = 0
    # The hit that was rejected.
    evidence: Evidence | None = None
    held_out: HeldOut | None = None
    remaining: int = 0
    failed: list[Failure] = Field(default_factory=list)


class RememberReport(Value):
    """What `remember` did with each source.

    `skipped` lists files that are not images, or that accompany a photo. `moved` has the new names
    of files that were recognised, and `missing` the remembered files that are no longer there.
    """

    added: list[str] = Field(default_factory=list)
    unchanged: list[str] = Field(default_factory=list)
    failed: list[Failure] = Field(default_factory=list)
    skipped: list[str] = Field(default_factory=list)
    moved: list[str] = Field(default_factory=list)
    missing: list[str] = Field(default_factory=list)


class SyncReport(RememberReport):
    """What `sync` did. For missing files that are not `forgotten`, `failed` gives the reason."""

    forgotten: list[str] = Field(default_factory=list)


class Answer(Value):
    """What `ask` returns. Every `[#id]` in `text` is in `evidence`.

    A computed answer has a `value`: yes or no, a count, or a list of sources, of names of things
    or of colours. `rejected` lists the ids that a model cited without having been given them. Only
    a computed answer can be `sure`, and `unchecked` has the question's words that could not be
    checked.
    """

    text: str
    kind: Literal["computed", "generated"]
    value: bool | int | list[str] | None = None
    evidence: list[Evidence] = Field(default_factory=list)
    rejected: list[int] = Field(default_factory=list)
    sure: bool = False
    unchecked: tuple[str, ...] = ()


Relation = Literal["same object", "same image", "similar"]


class Related(Value):
    """An earlier working-space entry that bears on a later one."""

    step: int
    relation: Relation
    evidence: Evidence


class WorkingEntry(Value):
    """An object that a thread has grounded.

    Link is `step` and `question`, Sift is `surroundings`, and Weave is `related`.
    """

    evidence: Evidence
    step: int
    question: str
    surroundings: tuple[str, ...] = ()
    related: tuple[Related, ...] = ()
