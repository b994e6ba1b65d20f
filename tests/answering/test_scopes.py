"""Words such as "no", "every" and "in the video", which change what a question asks."""

import pytest

from rover_agent import ask
from rover_agent.answering.answerer import Answerer
from tests.clips import walk, write_video
from tests.fakes import LEFT, MIDDLE, RIGHT, picture
from tests.helpers import names


@pytest.fixture(autouse=True)
def no_model(monkeypatch):
    monkeypatch.setattr(Answerer, "generate", lambda *_: pytest.fail("a model was asked"))


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Is there no cup?", False),
        ("Are there no cups in shelf.png?", True),
        ("Is there neither a cup nor an apple?", False),
        ("Is the cup missing in shelf.png?", True),
        ("Isn't there a cup?", True),
        ("Do all photos show a cup?", False),
        ("Is there a cup in all the photos?", False),
        ("Does every photo have a cup or a banana?", True),
        ("Is there a cup in desk.png and hall.png?", True),
        ("Is there a cup in desk.png and shelf.png?", False),
        ("Is there a cup in desk.png or shelf.png?", True),
        ("How many cups are in all the photos?", 2),
        ("How many cups are in desk.png and hall.png?", 2),
        ("Can you tell me how many cups there are?", 2),
        ("What is the number of cups?", 2),
        ("Are there multiple cups in desk.png?", False),
        ("List the bananas", ["shelf.png"]),
        ("Which photos show at least two bananas?", ["shelf.png"]),
        ("Which photos show at least two cups?", []),
        ("Which photos have no more than one banana?", ["desk.png", "hall.png"]),
        ("Which photos have more than one banana?", ["shelf.png"]),
        ("How many photos have exactly one cup?", 2),
        ("Which photos don't have both a cup and a banana?", ["desk.png", "hall.png", "shelf.png"]),
        ("Are the apples on the left?", True),
        ("Are the bananas on the left?", False),
        ("Is the banana on the right?", True),
        ("Is the apple on the right?", False),
    ],
)
def test_clear_photos_give_sure_answers(filled, question, expected):
    answer = ask(filled, question)
    value = sorted(names(answer.value)) if isinstance(answer.value, list) else answer.value
    assert (value, answer.sure) == (expected, True)


@pytest.mark.parametrize(
    "question",
    [
        "Is there no cup in attic.png?",
        "Is there a cup in desk.png and attic.png?",
        "Which photos show exactly one cup?",
        "Is the cup on the left in attic.png?",
        "Are there two cups or apples?",
    ],
)
def test_doubt_is_passed_on(doubtful, question):
    answer = ask(doubtful, question)
    assert (answer.text[:6], answer.sure) == ("Unsure", False)


def test_the_leftmost_cup_need_not_be_on_the_left(memory):
    memory.remember(picture(cup=[(170, 60, 220, 140), (250, 60, 310, 140)]))
    for question in ("Is there a cup on the left?", "Which photos show a cup on the left?"):
        assert not ask(memory, question).sure
    assert ask(memory, "Is there a cup on the right?").sure


def test_a_photo_does_not_answer_for_a_video(filled, tmp_path):
    filled.remember(write_video(tmp_path / "dock.mp4", walk()))
    assert ask(filled, "Is there a banana in the video?").value is False
    assert ask(filled, "How many cups are in the videos?").value == 1
    assert ask(filled, "Is there a cup in every video?").value is True


def test_only_the_change_that_is_asked_about_counts(filled, photos):
    picture(apple=LEFT, cup=MIDDLE, banana=RIGHT).save(photos / "later.png")
    filled.remember(photos)
    for question, expected in [
        ("Did anything move between desk.png and later.png?", False),
        ("What is new in later.png compared to desk.png?", True),
        ("What is missing from later.png since desk.png?", False),
        ("Has the cup moved between desk.png and hall.png?", True),
        ("Did the apple move between desk.png and hall.png?", False),
    ]:
        assert ask(filled, question).value is expected, question


@pytest.mark.parametrize(
    "question",
    [
        "How many kinds of fruit are there?",
        "Which photo has more cups than apples?",
        "Are there as many cups as apples?",
        "Is there a cup in desk.png but not in hall.png?",
        "Are none of the cups red?",
    ],
)
def test_what_cannot_be_computed_is_not_guessed_by_the_local_model(filled, question):
    answer = ask(filled, question)
    assert (answer.value, answer.sure) == (None, False)
    assert "not understood" in answer.text


def test_a_file_name_adds_no_line_to_an_answer(memory, tmp_path):
    picture(cup=LEFT).save(tmp_path / "a\nb.png")
    memory.remember(tmp_path / "a\nb.png")
    assert "\n" not in ask(memory, "Is there a cup?").text
