"""Questions on pairs of photos, with grounded reasoning, from what is known to be in them."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rover_agent.evidence import Box
from rover_agent.geometry import box_area, inside
from rover_agent.routing.patterns import write_pattern
from rover_agent.routing.training.examples import Example


@dataclass(frozen=True)
class Margins:
    """A question is asked only where it has one clear answer."""

    # A smaller share of the photo is less than one of a small model's visual tokens.
    least_share: float = 0.015
    # "The cup" is the largest one, if it is this many times the next.
    size_lead: float = 1.5
    # The nearest thing is so, if any other kind is this many times as far.
    distance_lead: float = 1.25
    # A thing is around another if it is this many times as large, and holds this share of it.
    around_size: float = 2.0
    around_share: float = 0.8


MARGINS = Margins()

QUESTIONS_PER_PAIR = 6
# A photo is in a pair of its own for every so many of its kinds of thing.
_KINDS_PER_PAIR = 3
# How often a photo's partner is chosen to share a kind with it.
_SHARING_CHANCE = 0.6
_ABSENT_TRIES = 2


class Thing(NamedTuple):
    name: str
    box: Box
    # If not, it is never asked about, but it can make another answer unclear.
    is_sure: bool = True
    # The same in each photo of one object, where that is known.
    entity: str | None = None


class KnownPhoto:
    """`lacks` says whether the photo is known to show nothing of a name."""

    def __init__(
        self,
        path: str,
        size: tuple[int, int],
        things: Sequence[Thing],
        lacks: Callable[[str], bool],
    ) -> None:
        self.path = path
        self.size = size
        self.lacks = lacks
        # Largest first.
        self.things = sorted(things, key=lambda thing: -box_area(thing.box))
        least_area = MARGINS.least_share * math.prod(size)
        self.visible = [thing for thing in self.things if box_area(thing.box) >= least_area]
        by_name = defaultdict(list)
        for thing in self.things:
            by_name[thing.name].append(thing)
        # The thing that each name means, where it means one.
        self.meant = {
            name: first
            for name, (first, *others) in by_name.items()
            if first.is_sure and box_area(first.box) >= least_area and _leads(first, others)
        }


def _leads(thing: Thing, smaller: Sequence[Thing]) -> bool:
    return not smaller or box_area(thing.box) >= MARGINS.size_lead * box_area(smaller[0].box)


class _Question(NamedTuple):
    kind: str
    question: str
    reasoning: str
    answer: str


@dataclass(frozen=True)
class _Pair:
    """`place` is always a photo's index in the pair."""

    photos: tuple[KnownPhoto, KnownPhoto]

    def questions(self, absent_names: Sequence[str]) -> Iterator[_Question]:
        for place, photo in enumerate(self.photos):
            for thing in photo.visible:
                if thing.is_sure:
                    yield from self._pointed_at(thing, place)
            for thing in photo.meant.values():
                yield from self._around(thing, place)
                yield from self._nearest(thing, place)
                yield from self._which_image(thing.name)
            yield from self._difference(place)
        for name in absent_names:
            yield from self._which_image(name)

    def _pattern(self, thing: Thing, place: int, name: str | None = None) -> str:
        return write_pattern(f"the {name or thing.name}", place, thing.box, self.photos[place].size)

    def _called(self, thing: Thing, place: int) -> str:
        """Its image is named only if the other may show one too."""
        is_only_one = self.photos[1 - place].lacks(thing.name)
        return f"the {thing.name}" + ("" if is_only_one else f" in image {place + 1}")

    def _pointed_at(self, thing: Thing, place: int) -> Iterator[_Question]:
        pointed = self._pattern(thing, place, "object")
        yield _Question("name", f"What is {pointed}?", "", thing.name)
        elsewhere = 1 - place
        if (other := self.photos[elsewhere].meant.get(thing.name)) is not None:
            is_itself = thing.entity is not None and thing.entity == other.entity
            relation = "the very same as" if is_itself else "of the same kind as"
            question = f"What in image {elsewhere + 1} is {relation} {pointed}?"
            yield _Question("same", question, f"{self._pattern(other, elsewhere)}.", thing.name)

    def _around(self, thing: Thing, place: int) -> Iterator[_Question]:
        photo = self.photos[place]
        boxes = np.array([other.box for other in photo.visible], np.float32)
        (shares,) = inside(np.array([thing.box], np.float32), boxes)
        least_area = MARGINS.around_size * box_area(thing.box)
        around = [
            other
            for other, share in zip(photo.visible, shares, strict=True)
            if share >= MARGINS.around_share and box_area(other.box) >= least_area
        ]
        if len(around) == 1 and photo.meant.get(around[0].name) is around[0]:
            yield self._related("around", "around", "is within", thing, around[0], place)

    def _nearest(self, thing: Thing, place: int) -> Iterator[_Question]:
        photo = self.photos[place]
        others = [other for other in photo.things if other.name != thing.name]
        if not others:
            return
        nearest = min(others, key=lambda other: _distance(thing, other))
        reach = MARGINS.distance_lead * _distance(thing, nearest)
        rivals = {other.name for other in others if _distance(thing, other) <= reach}
        if len(rivals) == 1 and photo.meant.get(nearest.name) is nearest:
            yield self._related("nearest", "nearest to", "is near", thing, nearest, place)

    def _related(
        self, kind: str, asked: str, told: str, thing: Thing, other: Thing, place: int
    ) -> _Question:
        question = f"What is {asked} {self._called(thing, place)}?"
        reasoning = f"{self._pattern(thing, place)} {told} {self._pattern(other, place)}."
        return _Question(kind, question, reasoning, other.name)

    def _difference(self, place: int) -> Iterator[_Question]:
        photo = self.photos[place]
        elsewhere = 1 - place
        partner = self.photos[elsewhere]
        unshared = [thing for thing in photo.visible if thing.name not in partner.meant]
        if not unshared:
            return
        largest = unshared[0]
        others = [thing for thing in unshared if thing.name != largest.name]
        is_clear = photo.meant.get(largest.name) is largest and _leads(largest, others)
        if is_clear and partner.lacks(largest.name):
            question = f"What is the largest thing in image {place + 1} that the other lacks?"
            yield _Question(
                "difference", question, f"{self._pattern(largest, place)}.", largest.name
            )

    def _which_image(self, name: str) -> Iterator[_Question]:
        things = [photo.meant.get(name) for photo in self.photos]
        patterns = []
        for place, (photo, thing) in enumerate(zip(self.photos, things, strict=True)):
            if thing is None and not photo.lacks(name):
                return
            patterns.append(write_pattern(f"the {name}", place, thing and thing.box, photo.size))
        showing = [str(place + 1) for place, thing in enumerate(things) if thing is not None]
        answer = {0: "neither", 2: "both"}.get(len(showing)) or showing[0]
        reasoning = f"{' and '.join(patterns)}."
        yield _Question("absent", f"Which image shows the {name}?", reasoning, answer)


def _distance(first: Thing, second: Thing) -> float:
    """Between the boxes' centres."""
    centres = [np.reshape(thing.box, (2, 2)).mean(axis=0) for thing in (first, second)]
    return math.dist(*centres)


class _Pairing:
    """Finds a photo a partner: one with the same object, one with the same kind, or any."""

    def __init__(self, photos: Sequence[KnownPhoto], chance: random.Random) -> None:
        self._photos = photos
        self._chance = chance
        self._showing: dict[str | None, list[KnownPhoto]] = defaultdict(list)
        for photo in photos:
            for thing in photo.meant.values():
                self._showing[thing.name].append(photo)
                self._showing[thing.entity].append(photo)

    def partner(self, photo: KnownPhoto) -> KnownPhoto:
        things = photo.meant.values()
        entities = self._shared([thing.entity for thing in things if thing.entity])
        keys = entities or self._shared([thing.name for thing in things])
        candidates = self._photos
        if keys and self._chance.random() < _SHARING_CHANCE:
            # The rarer kinds come first, or nearly every pair would share a person.
            weights = [1 / len(self._showing[key]) for key in keys]
            candidates = self._showing[self._chance.choices(keys, weights)[0]]
        first, second = self._chance.sample(candidates, 2)
        return second if first is photo else first

    def _shared(self, keys: Sequence[str]) -> list[str]:
        return [key for key in keys if len(self._showing[key]) > 1]


def examples_about(
    photos: Sequence[KnownPhoto], seed: int, labelled_by: str | None = None
) -> list[Example]:
    """Return up to six questions on each of some pairs. `seed` decides the pairs and questions."""
    chance = random.Random(seed)
    pairing = _Pairing(photos, chance)
    names = sorted({name for photo in photos for name in photo.meant})
    asked: Counter[tuple[str, str]] = Counter()
    examples = []
    for photo in photos if len(photos) > 1 else ():
        for _ in range(math.ceil(len(photo.meant) / _KINDS_PER_PAIR)):
            first, second = chance.sample([photo, pairing.partner(photo)], 2)
            questions = _Pair((first, second)).questions(chance.choices(names, k=_ABSENT_TRIES))
            for question in _varied(list(dict.fromkeys(questions)), asked, chance):
                images = [first.path, second.path]
                examples.append(
                    Example(images=images, labelled_by=labelled_by, **question._asdict())
                )
    return examples


def _varied(
    questions: list[_Question], asked: Counter[tuple[str, str]], chance: random.Random
) -> list[_Question]:
    """As many kinds as there are, each with the answer that it has had least. `asked` counts."""
    chance.shuffle(questions)
    chosen: list[_Question] = []
    while questions and len(chosen) < QUESTIONS_PER_PAIR:
        kinds = Counter(one.kind for one in chosen)
        best = min(questions, key=lambda one: (kinds[one.kind], asked[one.kind, one.answer]))
        questions.remove(best)
        asked[best.kind, best.answer] += 1
        chosen.append(best)
    return chosen
