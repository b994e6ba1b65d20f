"""What is not seen, or not so, is sure only if nothing leaves it in doubt."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from rover_agent import ask
from rover_agent.evidence import Box
from rover_agent.language.structure import Attribute
from rover_agent.memory.visual_memory import session_of
from rover_agent.search.attributes import AttributeChecker
from rover_agent.search.finder import Finder
from rover_agent.search.ranking import SearchOptions
from rover_agent.store.records import Filters
from tests.fakes import LEFT, RIGHT, NamingDetector, open_memory, picture
from tests.helpers import store_of
from tests.memory.test_looks import ShortSighted

# The cup's centre is a little to the left of the apple's, but not by enough.
BORDERLINE = {"cup": (100, 20, 160, 80), "apple": (128, 140, 188, 200)}


class FruitDetector(NamingDetector):
    name = "fruit"
    classes = ("apple", "banana")


@pytest.fixture
def memory(tmp_path):
    """Its detector knows apples and cups, and no bananas."""
    with open_memory(tmp_path / "named", detector=NamingDetector()) as opened:
        yield opened


def is_settled(memory, text):
    session = session_of(memory)
    return session.is_settled(session.description(text), Filters())


def misses(memory, text):
    session = session_of(memory)
    return [miss.seen for miss in session.search(session.description(text), SearchOptions()).misses]


def sureness(memory, text):
    return [hit.sure for hit in memory.find(text)]


@pytest.mark.parametrize(
    ("text", "seen", "is_sure"),
    [
        ("red cup", "a cup, but blue", True),
        ("cup that is not blue", "a cup, but blue", True),
        ("cup left of an apple", "a cup, but not left of an apple", True),
        ("cup not right of an apple", "a cup, but right of an apple", True),
        ("cup behind an apple", "a cup, but not behind an apple (unsure)", False),
        ("red cup behind an apple", "a cup, but blue", True),
        ("cup near a banana", "a cup, but no banana with it (unsure)", False),
    ],
)
def test_only_a_sure_miss_settles_a_question_and_others_are_hedged(memory, text, seen, is_sure):
    memory.remember(picture(apple=LEFT, cup=RIGHT))
    assert misses(memory, text) == [seen]
    assert is_settled(memory, text) == is_sure


@pytest.mark.parametrize("word", ["wooden", "metal", "striped", "empty", "full"])
def test_a_material_pattern_or_state_is_never_ruled_out(memory, word):
    memory.remember(picture(cup=RIGHT))
    answer = ask(memory, f"Is there a {word} cup?")
    assert answer.value or not answer.sure
    assert not any(hit.sure for hit in memory.find("cup", attributes=f"not {word}"))


def test_a_relation_that_nearly_holds_is_not_surely_false(memory):
    memory.remember(picture(**BORDERLINE))
    answer = ask(memory, "Is there a cup left of the apple?")
    assert answer.value is False
    assert not answer.sure


def test_an_unsure_miss_beside_a_sure_hit_leaves_the_count_in_doubt(memory):
    memory.remember(picture(cup=LEFT, apple=RIGHT))
    assert is_settled(memory, "cup left of an apple")
    memory.remember(picture(**BORDERLINE))
    assert sureness(memory, "cup left of an apple") == [True]
    assert not is_settled(memory, "cup left of an apple")


@pytest.mark.parametrize(
    "text", ["cup near a banana", "cup left of an apple on a banana", "cup nearest to a banana"]
)
def test_an_unfamiliar_anchor_leaves_a_question_open(memory, text):
    memory.remember(picture(apple=LEFT, cup=RIGHT))
    assert not is_settled(memory, text)


@pytest.mark.parametrize(("colour", "is_ruled_out"), [("red", False), ("green", True)])
def test_a_two_coloured_thing_surely_lacks_only_a_third_colour(encoder, colour, is_ruled_out):
    image = picture(apple=(20, 0, 80, 100), cup=(20, 100, 80, 240))
    (vector,) = encoder.embed_text(["blue object"])
    percept = SimpleNamespace(vector=vector, is_read=True, box=Box(20, 0, 80, 240))
    found = SimpleNamespace(percept=percept, frame_id=1)
    perceiver = SimpleNamespace(embed_phrases=encoder.embed_text)
    checker = AttributeChecker(perceiver, lambda _: (image, image.size), lambda _: [])
    said = checker.check(Attribute("colour", colour), "bus", found)
    denied = checker.check(Attribute("colour", colour, negated=True), "bus", found)
    assert not said.holds
    assert said.surely_fails == denied.sure == is_ruled_out
    assert max(said.rivals, key=lambda rival: rival[1])[0] == "blue"
    assert denied.rivals == ((colour, pytest.approx(said.weight**2)),)


@pytest.mark.parametrize(
    ("faint_cup", "is_sure"), [((250, 90, 290, 135), False), ((20, 180, 60, 226), True)]
)
def test_a_faint_anchor_leaves_an_absence_in_doubt_if_it_fits(tmp_path, faint_cup, is_sure):
    with open_memory(tmp_path / "faint", detector=ShortSighted()) as memory:
        memory.remember(picture(cup=[LEFT, faint_cup], apple=(180, 60, 250, 140)))
        assert len(memory.find("cup")) == 1
        assert sureness(memory, "apple without a cup") == [is_sure]
        assert not is_settled(memory, "apple with a cup")


@pytest.mark.parametrize("relation", ["behind", "in front of", "holding"])
def test_what_boxes_cannot_show_is_not_surely_absent(memory, relation):
    memory.remember([picture(apple=LEFT, cup=RIGHT), picture(cup=RIGHT)])
    assert sureness(memory, f"cup not {relation} the apple") == [False, False]


@pytest.mark.parametrize(
    ("label", "garment"), [("sunglasses", "glasses"), ("cap", "hat"), ("scarf", "scarf")]
)
@pytest.mark.parametrize(
    ("box", "is_worn"), [((80, 44, 120, 90), True), ((240, 44, 280, 90), False)]
)
def test_a_garment_stored_within_the_box_is_worn(memory, encoder, label, garment, box, is_worn):
    memory.remember(picture(cup=(40, 30, 160, 226), apple=box))
    (wearer,) = memory.find("cup")
    (worn,) = memory.find("apple")
    store_of(memory).objects.relabel(worn.id, label)
    finder = Finder(memory._backend, ["default"])
    found = finder.objects([wearer.id])[wearer.id]
    # By its vector, the wearer has none of these garments.
    bare = encoder.embed_text(["person", "bare-headed person", "person wearing a shirt"])
    person = replace(found, percept=replace(found.percept, vector=bare.mean(axis=0)))
    checker = finder.attribute_checker()
    said = checker.check(Attribute("clothing", garment), "person", person)
    denied = checker.check(Attribute("clothing", garment, negated=True), "person", person)
    assert said.holds == is_worn
    assert denied.holds != is_worn
    assert not any([said.sure, said.surely_fails, denied.sure, denied.surely_fails])


@pytest.mark.parametrize("min_score", [0.001, 0.5])
def test_a_min_score_above_0_lets_no_failed_part_through(memory, min_score):
    memory.remember(picture(**BORDERLINE))
    for text in ("cup left of the apple", "cup above a green apple", "cup above a banana"):
        assert memory.find(text, min_score=min_score) == []
        assert memory.find(text, min_score=0)
    assert memory.find("cup above the apple", min_score=min_score)[0].box == BORDERLINE["cup"]


def test_another_namespaces_detector_makes_nothing_familiar(memory, tmp_path):
    memory.remember(picture(apple=LEFT))
    with open_memory(tmp_path / "named", "other", detector=FruitDetector()) as other:
        other.remember(picture(apple=RIGHT))
        assert is_settled(other, "banana")
    assert not is_settled(memory, "banana")
    assert is_settled(memory, "cup")


def test_a_name_is_familiar_only_if_every_detector_knows_it(memory, tmp_path):
    memory.remember(picture(apple=LEFT))
    with open_memory(tmp_path / "named", detector=FruitDetector()) as same:
        same.remember(picture(apple=RIGHT))
    assert is_settled(memory, "apple")
    assert not is_settled(memory, "cup")
    assert not is_settled(memory, "banana")


def test_a_count_warns_of_the_words_that_it_ignores(memory, caplog):
    memory.remember(picture(cup=LEFT))
    assert memory.count("blue cup") == 1
    assert caplog.messages == []
    assert memory.count("antique cup") == 1
    assert caplog.messages == ['The count ignores words that cannot be checked: "antique".']
