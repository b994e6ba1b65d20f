from itertools import product
from typing import get_args

import pytest

from rover_agent.language.attributes import COLOURS, GARMENTS, MATERIALS, PATTERNS, STATES
from rover_agent.language.parsing import parse
from rover_agent.language.phrasing import (
    is_person,
    phrase,
    plural,
    singular,
    unchecked_words,
    with_article,
)
from rover_agent.language.structure import Attribute, Order, Pick, RelationKind
from tests.language.parts import RED, WHITE, WOODEN, related, state, thing, wearing

WORDED = {
    "red and white wooden boat": thing("boat", RED, WHITE, WOODEN),
    "gate that is not open": thing("gate", state("open", negated=True)),
    "largest red mug left of an oven": thing(
        "mug", RED, related("left of", "oven"), Pick("largest")
    ),
    "mug near a pan, on the left": thing("mug", related("near", "pan"), Pick("leftmost")),
    "mug near the pan on the left": thing("mug", related("near", thing("pan", Pick("leftmost")))),
    "jar without a lid": thing("jar", related("with", "lid", negated=True)),
    "jar 22nd from the right": thing("jar", Pick("rightmost", 22)),
    "boy in red shorts and without a hat": thing(
        "boy", wearing("shorts", "red"), wearing("hat", negated=True)
    ),
}


def not_read_back(descriptions):
    return [phrase(each) for each in descriptions if parse(phrase(each)) != each]


@pytest.mark.parametrize("words", WORDED)
def test_a_description_is_worded_and_read_back(words):
    assert phrase(WORDED[words]) == words
    assert parse(words) == WORDED[words]


@pytest.mark.parametrize("negated", [False, True])
def test_every_attribute_is_read_back(negated):
    kinds = {"colour": COLOURS, "material": MATERIALS, "pattern": PATTERNS}
    kinds["state"] = sum(STATES, ())
    attributes = [Attribute(kind, value, None, negated) for kind in kinds for value in kinds[kind]]
    assert not_read_back(thing("goat", each) for each in attributes) == []


@pytest.mark.parametrize("negated", [False, True])
def test_every_garment_is_read_back_in_every_colour(negated):
    outfits = [*product(sum(GARMENTS, ()), (None, *COLOURS)), *product([""], COLOURS)]
    assert not_read_back(thing("boy", wearing(*outfit, negated)) for outfit in outfits) == []


@pytest.mark.parametrize("negated", [False, True])
def test_every_relation_is_read_back(negated):
    descriptions = []
    for kind in get_args(RelationKind):
        others = [thing("pan", RED), "jug"] if kind == "between" else [thing("pan", RED)]
        descriptions.append(thing("mug", related(kind, *others, negated=negated)))
    assert not_read_back(descriptions) == []


@pytest.mark.parametrize("rank", [1, 2, 11])
def test_every_pick_is_read_back(rank):
    descriptions = []
    for order in get_args(Order):
        other = thing("pan") if order in ("nearest", "farthest") else None
        # Nothing is counted from the middle.
        if rank == 1 or order != "middle":
            descriptions.append(thing("mug", Pick(order, rank, other)))
    assert not_read_back(descriptions) == []


def test_unchecked_words_are_gathered_and_are_no_part_of_the_phrase():
    description = parse("old mug near a rusty pan, closest to the new sink")
    assert unchecked_words(description) == ("old", "rusty", "new")
    assert phrase(description) == "mug near a pan, nearest to a sink"


@pytest.mark.parametrize(
    "words",
    ["a sofa", "an oven", "a unicycle", "an hourglass", "scissors", "rice", "cups on a tray"],
)
def test_a_name_takes_its_article(words):
    assert with_article(words.removeprefix("a ").removeprefix("an ")) == words


@pytest.mark.parametrize(
    ("one", "many"),
    [
        ("mug", "mugs"),
        ("bench", "benches"),
        ("bus", "buses"),
        ("puppy", "puppies"),
        ("cookie", "cookies"),
        ("bookshelf", "bookshelves"),
        ("person", "people"),
        ("wine glass", "wine glasses"),
        ("cup of tea", "cups of tea"),
        ("sheep", "sheep"),
        ("scissors", "scissors"),
    ],
)
def test_singular_and_plural(one, many):
    assert plural(one) == many
    assert singular(many) == one
    assert singular(one) == one


def test_people_are_told_from_machines_named_like_them():
    assert is_person("tennis players")
    assert not is_person("record player")
