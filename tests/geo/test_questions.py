"""Rubrics as people write them, and the checks that their words call for."""

import pytest

from rover_agent.geo import wording
from rover_agent.geo.questions import readings_of
from rover_agent.geo.tasks import Task, check_from

SHRINKS = {"type": "area_change", "cover": "water", "direction": "decrease"}


@pytest.mark.parametrize(
    ("rubric", "questions"),
    [
        ("Has it shrunk?", ["Has it shrunk?"]),
        ("Has it shrunk? Is it dry?", ["Has it shrunk?", "Is it dry?"]),
        ("Check:\r\n1. It is 2.5 km\r\n2) It is\r\n   dry.", ["It is 2.5 km", "It is dry."]),
        ("- one\n\u2022 two\n\n* three", ["one", "two", "three"]),
        ("The lake shrinks. Mt. Kenya stays.", ["The lake shrinks.", "Mt. Kenya stays."]),
        (
            "Does the shore of\nLake Mead move? Answer yes or no.",
            ["Does the shore of Lake Mead move?"],
        ),
        ("1. The lake shrinks 2. The bed is dry", ["The lake shrinks", "The bed is dry"]),
        ("The lake shrinks\nThe bed is dry (yes/no)", ["The lake shrinks", "The bed is dry"]),
        (["A? B?", {"question": "C?", "weight": 2}], ["A? B?", "C?"]),
    ],
)
def test_a_rubric_may_be_text(rubric, questions):
    task = Task(instruction="Edit it.", rubric=rubric)
    assert [item.question for item in task.rubric] == questions


@pytest.mark.parametrize(
    ("question", "check"),
    [
        ("Has the lake shrunk?", SHRINKS),
        ("THE RESERVOIR\u2019S SURFACE AREA MUST BE SMALLER THAN BEFORE.", SHRINKS),
        ("Has the sea receded?", SHRINKS),
        ("Is there less sea ice?", SHRINKS | {"cover": "ice"}),
        ("Has the forest expanded?", SHRINKS | {"cover": "vegetation", "direction": "increase"}),
        (
            "Has the glacier's snout retreated north-eastwards?",
            {"type": "front", "cover": "ice", "motion": "retreat", "direction": "northeast"},
        ),
        (
            "Does the storm turn anti-clockwise rather than clockwise?",
            {"type": "rotation", "sense": "counterclockwise"},
        ),
        ("Do the arrows point towards each other?", {"type": "arrows", "direction": "together"}),
        ("Is it a thrust fault?", {"type": "fault_offset", "kind": "reverse"}),
        ("Has an ox-bow lake formed?", {"type": "cutoff"}),
        ("Does the route avoid all land?", {"type": "avoids", "area": "land"}),
        ("Does the track stay entirely at sea?", {"type": "within", "area": "water"}),
        ("Is the snowline at 1,200 m?", {"type": "snowline", "height": 1200}),
        ("Does the shore follow a contour?", {"type": "flooding", "level": True, "height": "any"}),
        ("Is the water at -400 m?", {"type": "flooding", "height": -400}),
        ("Do the streams run down the valleys?", {"type": "drainage"}),
    ],
)
def test_words_that_name_a_check(question, check):
    reading = next(readings_of(question, has_heights=True))
    assert (reading.check, reading.is_whole) == (check, True)
    assert check_from(reading.check).name == check["type"]


@pytest.mark.parametrize(
    "question",
    [
        "Has the lake not shrunk?",
        "Hasn't the lake grown?",
        "Has the lake grown or shrunk?",
        "Has the forest grown where the lake was?",
        "Does the bed look like a salt flat?",
        "Does the shore follow a contour?",
    ],
)
def test_words_that_name_none(question):
    assert not list(readings_of(question, has_heights=False))


@pytest.mark.parametrize(
    "question",
    [
        "Has the lake shrunk by half?",
        "Has the northern lake shrunk?",
        "Is the lake smaller and pink?",
    ],
)
def test_a_check_may_answer_only_a_part(question):
    (reading,) = readings_of(question, has_heights=False)
    assert (reading.check, reading.is_whole) == (SHRINKS, False)


@pytest.mark.parametrize(
    ("text", "height"),
    [
        ("Flood the valley to 1,250 m.", 1250),
        ("Show the coast after the sea rises by 7.5 metres.", 7.5),
        ("Raise the lake by 20 m.", None),
        ("Flood it to 700 m. The model has cells of 30 m.", 700),
        ("Build a dam of 40 m.", None),
        ("Flood it to 1,000 ft.", pytest.approx(304.8)),
        ("Show it after 500 years.", None),
    ],
)
def test_heights_in_an_instruction(text, height):
    assert wording.height_in(text) == height


def test_what_is_forbidden_is_not_asked_for():
    assert wording.asks_for("text", "Label each plate.")
    assert not wording.asks_for("text", "Dry the lake. Do not add labels.")
    assert wording.asks_for_no_change("Leave the picture as it is.")
    assert not wording.asks_for_no_change("Return the river to its old course.")
    assert not wording.asks_for_no_change("Keep the town, but flood the fields.")


@pytest.mark.parametrize(
    "question",
    [
        "Was the lake larger before?",
        "Is the original lake bigger than the edited lake?",
        "Did the input storm turn clockwise?",
        "Has the land dried out?",
        "Are there more lakes?",
        "Are the arrows in the east?",
        "Are the arrows right?",
        "Do the arrows point the right way?",
        "Has the lake shrunk and not turned red?",
        "Is the water level lower?",
        "Is the snowline higher than before?",
        "Is there snow only below 700 m?",
        "Has the glacier retreated " + "very " * 10_000 + "far?",
    ],
    ids=lambda question: question[:50],
)
def test_no_check_is_taken_for_the_whole_of_another_question(question):
    assert not any(reading.is_whole for reading in readings_of(question, has_heights=True))


@pytest.mark.parametrize(
    ("text", "precision"),
    [
        (
            "Dry this lake at 45\u00b0N, in a 30 m Landsat scene, after 2 degrees of warming.",
            "loose",
        ),
        ("Move the shore inland by about 600 m.", "close"),
        ("Has the lake shrunk by half?", "close"),
        ("Fill in red all of the forest that lies between the two roads.", "exact"),
        ("Fill all the valleys below the dam.", "loose"),
    ],
)
def test_only_an_amount_of_the_change_asks_for_its_outline(text, precision):
    assert wording.precision_asked(text) == precision


@pytest.mark.parametrize(
    ("kind", "text", "is_asked"),
    [
        ("shape", "Add a round pond.", True),
        ("shape", "Enlarge the pond.", False),
        ("cloud", "Show a bank of fog over the bay.", True),
        ("cloud", "Show the snow after the storm.", False),
        ("text", "Without changing the ground, label the lake.", True),
        ("text", "Dry the lake; keep the labels.", False),
        ("tint", "Show it at night.", True),
    ],
)
def test_what_an_instruction_asks_to_have_added(kind, text, is_asked):
    assert wording.asks_for(kind, text) is is_asked
