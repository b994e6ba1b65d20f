"""Computed answers. To the fake models, apples are red, cups blue and bananas yellow."""

import re

import pytest

from rover_agent import ask
from rover_agent.answering.answerer import Answerer
from rover_agent.evidence import Comparison, InventoryEntry
from rover_agent.memory import Session, session_of
from tests.clips import box_at, walk, write_video
from tests.fakes import LEFT, MIDDLE, RIGHT, picture
from tests.helpers import names


@pytest.fixture(autouse=True)
def no_model(monkeypatch):
    monkeypatch.setattr(Answerer, "generate", lambda *_: pytest.fail("a model was asked"))


@pytest.fixture
def looks(monkeypatch):
    """The look of each search."""
    taken = []
    search = Session.search

    def recording(session, description, options, look=None, like=None):
        taken.append(look)
        return search(session, description, options, look, like)

    monkeypatch.setattr(Session, "search", recording)
    return taken


def plain(answer):
    """Its text without the citations, which must be those of its evidence."""
    cited = [int(number) for number in re.findall(r"#(\d+)", answer.text)]
    assert cited == [hit.id for hit in answer.evidence]
    return re.sub(r" ?\[#\d+\]", "", answer.text)


def value_of(answer):
    return sorted(names(answer.value)) if isinstance(answer.value, list) else answer.value


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Is there a blue cup?", True),
        ("Is there a red cup?", False),
        ("Is the cup blue?", True),
        ("Is the cup red?", False),
        ("Is the apple left of the cup?", True),
        ("Is the cup left of the apple?", False),
        ("Is there a cup but no apple?", False),
        ("Where is the yellow banana?", ["shelf.png"]),
        ("Where is the green banana?", []),
        ("What colour is the cup?", ["blue"]),
        ("What colour are the bananas?", ["yellow"]),
        ("How many red apples are there?", 2),
        ("Are there two cups?", True),
        ("Are there two cups in desk.png?", False),
        ("Are there more than two cups?", False),
        ("Are there fewer than two cacti?", True),
        ("Are the cups blue?", True),
        ("Are all the cups red?", False),
        ("How many apples are blue?", 0),
        ("How many cups and apples are in desk.png?", 2),
        ("Which photos have a banana?", ["shelf.png"]),
        ("Which photos have no cup?", ["shelf.png"]),
        ("Which photos have no cup or banana?", []),
        ("How many photos do not show a banana?", 2),
        ("Is there a photo without an apple?", True),
        ("Which photos do you remember?", ["desk.png", "hall.png", "shelf.png"]),
        ("How many photos are there?", 3),
        ("Which videos do you remember?", []),
        ("What is in desk.png?", ["apple", "cup"]),
        ("What objects are there?", ["apple", "banana", "cup"]),
        ("How many objects are in shelf.png?", 2),
        ("Are there more bananas than cups in shelf.png?", True),
        ("Are there more bananas than cups?", False),
        ("Are there fewer cacti than cups?", True),
        ("Are there more cups in desk.png than in shelf.png?", True),
        ("Are there more cups in shelf.png than in desk.png?", False),
        ("Are there more cups or cacti?", ["cup"]),
        ("Which photo has the most bananas?", ["shelf.png"]),
        ("Which photo has the fewest bananas?", ["desk.png", "hall.png"]),
    ],
)
def test_clear_photos_give_sure_answers(filled, question, expected):
    answer = ask(filled, question)
    assert (value_of(answer), type(answer.value), answer.sure) == (expected, type(expected), True)
    assert "sure" not in plain(answer).lower()


def test_a_miss_says_what_was_seen_and_is_no_evidence(filled):
    answer = ask(filled, "Is there a red cup?")
    assert answer.evidence == []
    assert answer.text == (
        "Not seen: nothing in the remembered images matches red cup. "
        "Seen instead: a cup, but blue, in desk.png, hall.png."
    )
    assert "a cup, but blue" in ask(filled, "What is in the red cup?").text


def test_a_denial_speaks_only_of_the_images_that_were_searched(filled, photos):
    answer = ask(filled, "Which photos have no cup?", source=photos / "desk.png")
    assert answer.text == "Not seen: no image that was searched is without cup."


def test_only_the_missing_thing_is_called_not_seen(filled):
    assert ask(filled, "Is there a cup and a cactus?").text.endswith("matches cactus.")
    assert plain(ask(filled, "Is there a banana or a cactus?")) == "Yes: banana, in shelf.png."
    assert plain(ask(filled, "Where are the banana and the cactus?")) == (
        "1 image shows banana: shelf.png. Not seen: cactus."
    )


def test_unchecked_words_are_named_and_leave_the_answer_unsure(filled):
    answer = ask(filled, "Is there a hot cup in desk.png?")
    assert (answer.value, answer.sure, answer.unchecked) == (True, False, ("hot",))
    assert plain(answer) == 'Unsure: perhaps cup, in desk.png. Could not check: "hot".'


def test_a_pick_comes_before_the_claim(memory):
    memory.remember(picture(cup=[LEFT, RIGHT], apple=MIDDLE))
    assert ask(memory, "Is the left cup right of the apple?").value is False
    answer = ask(memory, "Is the right cup right of the apple?")
    assert (answer.value, [hit.box for hit in answer.evidence]) == (True, [RIGHT])


def test_a_name_that_the_user_gave_is_not_parsed(memory, tmp_path):
    memory.remember(write_video(tmp_path / "dock.mp4", walk()))
    memory.name(memory.find("cup")[0].entity, "Red James")
    assert plain(ask(memory, "Where is Red James?")) == "1 image shows Red James: dock.mp4."
    assert ask(memory, "Is Red James blue?").value is True
    memory.remember(write_video(tmp_path / "yard.mp4", walk("banana", apple=box_at(130, 160))))
    memory.name(memory.find("banana")[0].entity, "Old Tom")
    for question in ("Is there an apple below Old Tom?", "Is the apple below Old Tom?"):
        answer = ask(memory, question)
        assert (answer.value, answer.unchecked) == (True, ())


def test_one_that_fails_a_claim_about_all_decides_it(memory):
    memory.remember(picture(cup=[LEFT, RIGHT], apple=MIDDLE))
    answer = ask(memory, "Are the cups left of the apple?")
    assert (answer.value, answer.sure) == (False, True)
    assert plain(answer).startswith("No: I count 1 of 2 (cup) as cup left of an apple, in ")
    assert [hit.box for hit in answer.evidence] == [LEFT, RIGHT]


def test_doubt_matters_only_where_it_could_change_the_answer(doubtful):
    for question, value, is_sure in [
        ("Are there at least two cups?", True, True),
        ("Is there only one cup?", False, True),
        ("Are there three cups?", True, False),
        ("Are the cups blue?", True, False),
        ("Are there fewer than two old cacti?", True, False),
    ]:
        answer = ask(doubtful, question)
        assert (answer.value, answer.sure) == (value, is_sure)
        assert answer.text.startswith("Unsure") != is_sure


def test_unsure_hits_alone_give_no_plain_yes(doubtful):
    answer = ask(doubtful, "Is there a cup in attic.png?")
    assert (answer.value, answer.sure) == (True, False)
    assert plain(answer) == "Unsure: perhaps cup, in attic.png."
    for question in ("How many cups", "Where is the cup", "What colour is the cup"):
        answer = ask(doubtful, f"{question} in attic.png?")
        assert (answer.text[:7], answer.sure) == ("Unsure:", False)


def test_sure_and_unsure_hits_are_told_apart(doubtful):
    answer = ask(doubtful, "Is there a cup?")
    assert answer.sure
    assert plain(answer) == "Yes: cup, in desk.png, hall.png. Perhaps also in attic.png."
    answer = ask(doubtful, "Which photos have a cup?")
    assert (names(answer.value)[-1], answer.sure) == ("attic.png", False)
    assert plain(answer) == (
        "3 images show cup, 2 of them for sure: desk.png, hall.png. Unsure: attic.png."
    )
    answer = ask(doubtful, "Are there more cups than bananas?")
    assert (answer.value, answer.sure, answer.text[:6]) == (True, False, "Unsure")
    answer = ask(doubtful, "Which photos have no cup?")
    assert (value_of(answer), answer.sure) == (["shelf.png"], False)


def test_a_count_is_what_find_lists(doubtful):
    answer = ask(doubtful, "How many cups are there?")
    assert set(answer.evidence) == set(session_of(doubtful).find("cups", None))
    assert (answer.value, answer.sure) == (3, False)
    assert answer.text.startswith("I count 3 (cup), 2 of them sure, in ")


def test_a_video_counts_through_the_timeline(memory, tmp_path):
    frames = walk(frames=6) + [picture()] * 40 + walk(frames=6)
    memory.remember(write_video(tmp_path / "dock.mp4", frames))
    for words in ("cups", "blue cups"):
        answer = ask(memory, f"How many {words} are there?")
        assert (answer.value, answer.sure) == (1, True)
    assert len(memory.timeline("cup")) == 2
    memory.remember(picture(cup=[LEFT, RIGHT]))
    assert ask(memory, "How many cups are there?").value == memory.count("cup") > 1
    assert value_of(ask(memory, "Which videos show a cup?")) == ["dock.mp4"]
    assert ask(memory, "How many photos do you remember?").value == 1


def test_not_seen_is_sure_only_if_it_is_settled(filled, monkeypatch):
    monkeypatch.setattr(Session, "is_settled", lambda *_: False)
    for question in ("Is there a cactus?", "How many cacti?", "What is on the cactus?"):
        answer = ask(filled, question)
        assert not answer.sure
        assert answer.text.endswith("matches cactus. This is not sure.")
    answer = ask(filled, "How many bananas are there?")
    assert (answer.value, answer.sure) == (2, False)
    assert "There may be more" in answer.text


@pytest.mark.parametrize(
    ("question", "closely", "expected"),
    [
        ("How many bananas are there?", False, [None]),
        ("Is there a cup?", False, [None]),
        ("Is there a cup in attic.png?", False, [None, "quick"]),
        ("How many cups are there?", False, [None, "quick"]),
        ("How many cups are there?", True, ["close"]),
        ("What is in desk.png?", True, ["close"]),
        ("What changed between desk.png and hall.png?", True, ["close"]),
    ],
)
def test_a_look_is_taken_only_in_doubt_or_on_request(doubtful, looks, question, closely, expected):
    ask(doubtful, question, closely=closely)
    assert looks == expected


def test_a_colour_that_is_not_sure_is_given_as_a_guess(filled, monkeypatch):
    monkeypatch.setattr(Session, "colours", lambda *_: {})
    answer = ask(filled, "What colour is the cup in desk.png?")
    assert (answer.value, answer.sure) == (["blue"], False)
    assert plain(answer) == "Unsure: the cup may be blue in desk.png."


def test_lists_and_comparisons_in_words(filled):
    for question, text in [
        ("What is in shelf.png?", "I see 2 bananas."),
        ("Which photos have no cup?", "1 image shows no cup: shelf.png."),
        ("Which photos do you remember?", "I remember 3 images: desk.png, hall.png, shelf.png."),
        ("Are there more cups than apples in desk.png?", "No: I count 1 (cup) and 1 (apple)."),
        ("Which photo has the most bananas?", "The most (banana) is 2, in shelf.png."),
    ]:
        assert plain(ask(filled, question)) == text
    filled.remember(picture(cup=LEFT))
    assert ask(filled, "What is the most common object?").value == ["cup"]


def test_a_list_keeps_unsure_things_apart(doubtful, monkeypatch):
    cups = doubtful.find("cup")
    apple = doubtful.find("apple")[0].model_copy(update={"sure": False})
    entries = [
        InventoryEntry(name="cup", count=3, sure_count=2, evidence=cups),
        InventoryEntry(name="apple", count=1, sure_count=0, evidence=[apple]),
    ]
    monkeypatch.setattr(Session, "inventory", lambda *_: entries)
    answer = ask(doubtful, "What objects are there?")
    assert (answer.value, answer.sure) == (["cup", "apple"], False)
    assert plain(answer).startswith("I see 3 cups (2 sure). Unsure: perhaps 1 apple.")


def test_a_file_that_the_question_names_narrows_the_source(filled, photos):
    assert ask(filled, "How many cups are in hall.png?", source=photos).value == 1


def test_what_changed_follows_the_order_of_the_question(filled, photos):
    picture(apple=LEFT, banana=RIGHT).save(photos / "later.png")
    filled.remember(photos)
    answer = ask(filled, "What changed between desk.png and later.png?")
    assert answer.value is True
    assert plain(answer) == (
        "Changed from desk.png to later.png: a banana appeared, a cup disappeared."
    )
    assert "a cup appeared" in ask(filled, "Compare later.png with desk.png").text
    moved = ask(filled, "What changed?", source=[photos / "desk.png", photos / "hall.png"])
    assert [hit.box for hit in moved.evidence] == [MIDDLE, RIGHT]


def test_changes_need_two_photos_and_say_their_limits(filled, monkeypatch):
    answer = ask(filled, "What changed?")
    assert (answer.value, answer.text[:15]) == (None, "Name two photos")
    unaligned = Comparison(appeared=[], disappeared=[], moved=[], same_view=False)
    monkeypatch.setattr(Session, "compare", lambda *_: unaligned)
    answer = ask(filled, "What changed between desk.png and hall.png?")
    assert (answer.value, answer.sure) == (False, False)
    assert "different views" in answer.text


def test_an_empty_memory_has_answers_too(memory):
    for question, expected in [
        ("Which photos do you remember?", []),
        ("Which photos have no cup?", []),
        ("What objects are there?", []),
        ("Which photo has the fewest cups?", []),
        ("Are there more cups than apples?", False),
    ]:
        assert ask(memory, question).value == expected
