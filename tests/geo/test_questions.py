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
        ("Does the shore follow a contour?", {"type": "flooding", "level": True}),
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
        ("Show it after 500 years.", None),
    ],
)
def test_heights_in_an_instruction(text, height):
    assert wording.height_in(text) == height


def test_what_is_forbidden_is_not_asked_for():
    assert wording.asks_for("text", "Label each plate.")
    assert not wording.asks_for("text", "Dry the lake. Do not add labels.")
    assert wording.asks_for_no_change("Leave the picture as it is.")
    assert not wording.asks_for_no_change("Keep the town, but flood the fields.")
