import pytest

from rover_agent import RoverError
from rover_agent.evidence import Box
from rover_agent.memory import session_of
from rover_agent.routing.patterns import last_pattern
from rover_agent.routing.training.questions import KnownPhoto, Thing, examples_about
from rover_agent.routing.training.remembered import from_memory
from tests.fakes import LEFT, picture
from tests.helpers import names

SIZE = (400, 300)
TABLE = Thing("table", Box(0, 100, 300, 300))
CUP = Thing("cup", Box(20, 120, 80, 180), entity="entity:1")
BOOK = Thing("book", Box(90, 120, 150, 180))
DOG = Thing("dog", Box(200, 0, 400, 200))


def known(path, *things):
    return KnownPhoto(path, SIZE, things, lambda name: all(one.name != name for one in things))


def answers(*photos):
    """Over many seeds, for the pairs that are in the given order."""
    examples = [one for seed in range(60) for one in examples_about(photos, seed)]
    order = [photo.path for photo in photos]
    return {one.question: one.answer for one in examples if one.images == order}


def test_each_kind_of_question_has_its_true_answer():
    asked = answers(known("a", TABLE, CUP, BOOK), known("b", DOG, CUP))
    pointed = "<obj>the object in image 1</obj><box>[20, 120, 80, 180]</box>"
    assert (
        asked.items()
        >= {
            f"What is {pointed}?": "cup",
            f"What in image 2 is the very same as {pointed}?": "cup",
            "What is around the book?": "table",
            "What is nearest to the cup in image 1?": "book",
            "What is the largest thing in image 2 that the other lacks?": "dog",
            "Which image shows the dog?": "2",
            "Which image shows the cup?": "both",
        }.items()
    )


def test_what_is_in_doubt_is_not_asked_about():
    twin = Thing("cup", Box(300, 220, 360, 280))
    doubted = BOOK._replace(is_sure=False)
    asked = answers(known("a", CUP, doubted, DOG), known("b", CUP, twin))
    assert not any("book" in f"{question} {answer}" for question, answer in asked.items())
    assert not any("the cup" in question for question in asked)


def test_a_small_thing_that_is_nearer_leaves_nearest_unasked():
    left, top, _, _ = CUP.box
    spoon = Thing("spoon", Box(left, top, left + 8, top + 8))
    question = "What is nearest to the cup?"
    assert answers(known("a", CUP, BOOK), known("b", DOG))[question] == "book"
    assert question not in answers(known("a", CUP, BOOK, spoon), known("b", DOG))


def test_a_memory_gives_model_labelled_examples_on_the_photos_that_it_has(filled, photos):
    filled.remember(picture(cactus=LEFT))
    picture(cactus=LEFT).save(photos / "shelf.png")
    examples, left_out = from_memory(session_of(filled), seed=0)
    assert left_out == 2
    assert {name for one in examples for name in names(one.images)} == {"desk.png", "hall.png"}
    assert {one.labelled_by for one in examples} == {"model"}
    for example in (one for one in examples if one.kind == "name"):
        box = last_pattern(example.question, [(320, 240)] * 2).box
        assert example.answer == ("apple" if box == LEFT else "cup")
    assert examples == from_memory(session_of(filled), seed=0).examples


def test_a_memory_with_one_photo_says_why_it_gives_none(memory, photos):
    memory.remember(photos / "desk.png")
    with pytest.raises(RoverError, match="Of its 1 photos, 1 have been looked at"):
        from_memory(session_of(memory), seed=0)
