"""Searching for a description through the public API, with each of its parts checked."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.language.attributes import COLOURS, GARMENTS, MATERIALS, PATTERNS, STATES
from rover_agent.language.structure import Attribute
from rover_agent.memory.visual_memory import session_of
from rover_agent.search.attributes import AttributeChecker
from rover_agent.search.ranking import SearchOptions
from tests.clips import box_at, walk, write_video
from tests.fakes import LEFT, MIDDLE, RIGHT, WHOLE, NamingDetector, open_memory, picture

ROW = [(20, 100, 60, 160), (100, 100, 140, 160), (180, 100, 220, 160), (260, 100, 300, 160)]
FAR = (280, 0, 320, 30)
TABLE = (60, 120, 200, 180)
# For each relation to a banana, a cup that clearly stands in it and one that clearly does not.
RELATED = {
    "left of": ((0, 120, 40, 180), (260, 120, 300, 180), TABLE),
    "right of": ((260, 120, 300, 180), (0, 120, 40, 180), TABLE),
    "above": ((100, 20, 160, 60), (100, 196, 160, 240), TABLE),
    "below": ((100, 196, 160, 240), (100, 20, 160, 60), TABLE),
    "on": ((100, 76, 160, 120), FAR, TABLE),
    "in": ((80, 120, 120, 166), FAR, (20, 60, 200, 240)),
    "near": ((80, 180, 120, 240), FAR, (20, 180, 80, 240)),
    "with": ((200, 120, 240, 180), FAR, TABLE),
    "holding": ((60, 60, 180, 210), FAR, (20, 120, 60, 166)),
    "in front of": ((100, 180, 160, 226), (100, 76, 160, 120), TABLE),
    "behind": ((100, 76, 160, 120), (100, 180, 160, 226), TABLE),
}


@pytest.fixture
def photo(memory, tmp_path):
    """Remembers a picture of the given things, and returns its path."""

    def remembered(name="photo", **things):
        path = tmp_path / f"{name}.png"
        picture(**things).save(path)
        memory.remember(path)
        return path

    return remembered


@pytest.fixture
def clip(memory, tmp_path):
    """A cup crosses from left to right in three seconds, and passes over a still apple."""
    path = write_video(tmp_path / "clip.mp4", walk("cup", apple=box_at(130, 160)))
    memory.remember(path)
    return path


def boxes(hits):
    return [tuple(round(value) for value in hit.box) for hit in hits]


def names(hits):
    return sorted(Path(hit.source).stem for hit in hits)


def search(memory, text):
    session = session_of(memory)
    return session.search(session.description(text), SearchOptions(5))


def checked(attribute, vector, encoder):
    """Check an object with this vector, whose upper half is red and lower half blue."""
    image = picture(apple=(20, 0, 80, 130), cup=(20, 130, 80, 240))
    perceiver = SimpleNamespace(embed_phrases=encoder.embed_text)
    percept = SimpleNamespace(vector=vector, is_read=True, box=Box(20, 0, 80, 240))
    checker = AttributeChecker(perceiver, lambda _: (image, image.size), lambda _: [])
    return checker.check(attribute, "cup", SimpleNamespace(percept=percept, frame_id=1))


@pytest.mark.parametrize(
    ("kind", "rivals"),
    [("material", MATERIALS), ("pattern", PATTERNS), *(("state", group) for group in STATES)],
)
def test_a_value_beats_its_rivals_and_is_named_in_their_place(encoder, kind, rivals):
    for seen in rivals:
        (vector,) = encoder.embed_text([f"{seen} cup"])
        for asked in rivals:
            check = checked(Attribute(kind, asked), vector, encoder)
            assert check.holds == check.sure == (asked == seen)
            assert check.instead == ("" if check.holds else seen)


@pytest.mark.parametrize(("garment", "colour"), [("jacket", "red"), ("trousers", "blue")])
def test_a_garments_colour_is_read_where_it_is_worn(encoder, garment, colour):
    # With a vector that favours no phrase, the pixels decide.
    (vector,) = 0 * encoder.embed_text(["person"])
    for asked in COLOURS:
        check = checked(Attribute("clothing", garment, asked), vector, encoder)
        assert check.holds == (asked == colour)
        assert not check.sure


def test_a_denial_holds_just_when_the_attribute_does_not(encoder):
    rng = np.random.default_rng(0)
    width = encoder.embed_text(["cup"]).shape[1]
    kinds = {"colour": COLOURS, "material": MATERIALS, "clothing": sum(GARMENTS, ())}
    for kind, values in kinds.items():
        for value in values:
            vector = rng.normal(0, 0.02, width)
            said = checked(Attribute(kind, value), vector, encoder)
            denied = checked(Attribute(kind, value, negated=True), vector, encoder)
            assert said.holds != denied.holds
            assert said.weight**2 + denied.weight**2 == pytest.approx(1)
            assert not (denied.sure and kind == "clothing")


def test_a_true_colour_is_sure_and_a_false_one_is_not_seen(memory, photo):
    photo(apple=LEFT, cup=RIGHT)
    (hit,) = memory.find("the blue cup")
    assert boxes([hit]) == [RIGHT]
    assert hit.sure
    assert hit.unchecked == ()
    assert memory.find("cup", attributes=["blue"]) == [hit]
    assert memory.find("red cup") == []
    assert memory.find("cup", attributes="red") == []


def test_a_colour_may_be_denied_or_stand_alone(memory, photo):
    photo(apple=LEFT, cup=RIGHT)
    assert boxes(memory.find("cup that is not red")) == [RIGHT]
    assert memory.find("cup", attributes=["not blue"]) == []
    assert boxes(memory.find("something red")) == [LEFT]


@pytest.mark.parametrize("relation", RELATED)
def test_a_relation_keeps_only_the_object_that_stands_in_it(memory, photo, relation):
    true, false, banana = RELATED[relation]
    # The cups are drawn last, so that one can lie within the banana.
    path = photo(banana=banana, cup=[true, false])
    assert len(memory.find("cup")) == 2
    hits = memory.find(f"cup {relation} the banana")
    assert boxes(hits) == [true]
    assert memory.find("cup", relation=relation, other="banana") == hits
    assert boxes(memory.ground(f"cup {relation} the banana", path)) == [true]
    assert boxes(memory.ground("cup", path, relation=relation, other="banana")) == [true]
    assert boxes(memory.find(f"cup not {relation} the banana")) == [false]


@pytest.mark.parametrize(
    ("relation", "is_sure"),
    [("left of", True), ("above", True), ("holding", False), ("behind", False)],
)
def test_only_what_boxes_can_show_is_sure(memory, photo, relation, is_sure):
    true, _, banana = RELATED[relation]
    photo(banana=banana, cup=true)
    (hit,) = memory.find(f"cup {relation} the banana")
    assert hit.sure == is_sure


def test_the_other_must_be_another_object_in_the_same_photo(memory, photo):
    photo("cup", cup=LEFT)
    photo("apple", apple=RIGHT)
    assert memory.find("cup left of an apple") == []
    assert memory.find("cup near a cup") == []


def test_near_adds_to_the_relations_in_the_words(memory, photo):
    photo("close", apple=ROW[0], cup=(60, 100, 100, 160))
    photo("apart", apple=ROW[0], cup=ROW[3])
    assert names(memory.find("cup", near="apple")) == ["close"]
    assert names(memory.find("cup right of an apple", near="red apple")) == ["close"]
    assert memory.find("cup left of an apple", near="apple") == []
    assert memory.find("cup", near="green apple") == []


def test_without_keeps_what_the_other_does_not_touch(memory, photo):
    photo("together", cup=LEFT, apple=(80, 60, 140, 140))
    photo("apart", cup=LEFT, apple=RIGHT)
    photo("alone", cup=LEFT)
    assert names(memory.find("cup without an apple")) == ["alone", "apart"]
    assert names(memory.find("cup", relation="without", other="apple")) == ["alone", "apart"]


def test_an_absence_is_sure_only_for_what_the_detector_knows(tmp_path):
    with open_memory(tmp_path / "named", detector=NamingDetector()) as memory:
        memory.remember(picture(cup=LEFT))
        assert [hit.sure for hit in memory.find("cup without an apple")] == [True]
        assert [hit.sure for hit in memory.find("cup without a banana")] == [False]


def test_between_needs_one_other_on_each_side(memory, photo):
    photo(apple=ROW[0], cup=[ROW[1], ROW[3]], banana=ROW[2])
    hits = memory.find("cup between the apple and the banana")
    assert boxes(hits) == [ROW[1]]
    assert boxes(memory.find("cup", relation="between", other="banana and apple")) == [ROW[1]]
    assert boxes(memory.find("banana between two cups")) == [ROW[2]]
    assert memory.find("apple between two cups") == []
    assert memory.find("cup between two apples") == []


def test_the_other_is_a_description_too(memory, photo):
    photo(cup=[ROW[0], ROW[2]], apple=[ROW[1], ROW[3]], banana=(100, 160, 140, 210))
    assert sorted(boxes(memory.find("cup left of a red apple"))) == [ROW[0], ROW[2]]
    assert memory.find("cup left of a green apple") == []
    assert boxes(memory.find("cup left of the leftmost apple")) == [ROW[0]]
    assert boxes(memory.find("cup left of an apple that is on a banana")) == [ROW[0]]
    assert boxes(memory.find("cup", relation="left of", other="apple on a banana")) == [ROW[0]]


def test_a_pick_is_made_in_each_photo_among_what_fits_the_rest(memory, photo):
    photo("first", cup=[ROW[0], ROW[2], ROW[3]], apple=ROW[1])
    photo("second", cup=[ROW[1], ROW[2]], apple=ROW[0])
    assert sorted(boxes(memory.find("leftmost cup"))) == [ROW[0], ROW[1]]
    assert sorted(boxes(memory.find("leftmost cup right of an apple"))) == [ROW[1], ROW[2]]


@pytest.mark.parametrize(
    ("text", "arguments", "words"),
    [
        ("expensive blue cup", {}, ("expensive",)),
        ("navy cup", {}, ("navy",)),
        ("cup", {"attributes": ["chipped"]}, ("chipped",)),
        ("cup right of a ripe apple", {}, ("ripe",)),
        ("cup", {"near": "ripe apple"}, ("ripe",)),
        ("cup nearest to the ripe apple", {}, ("ripe",)),
    ],
)
def test_unchecked_words_are_named_and_make_a_hit_unsure(filled, text, arguments, words):
    hits = filled.find(text, **arguments)
    assert hits
    assert {hit.unchecked for hit in hits} == {words}
    assert not any(hit.sure for hit in hits)


def test_unchecked_words_do_not_excuse_a_false_part(filled):
    findings = search(filled, "expensive red cup")
    assert findings.hits == []
    assert findings.unchecked == ("expensive",)


@pytest.mark.parametrize(
    "text",
    [
        "red cup",
        "cup that is not blue",
        "cup left of an apple",
        "cup near a cactus",
        "cup without an apple",
        "fifth cup from the left",
        "cup nearest to a cactus",
    ],
)
def test_a_min_score_of_0_refuses_nothing(memory, photo, text):
    photo(apple=LEFT, cup=(80, 60, 140, 140))
    assert memory.find(text) == []
    hits = memory.find(text, k=20, min_score=0)
    assert (80, 60, 140, 140) in boxes(hits)
    assert not any(hit.sure for hit in hits)


def test_with_a_min_score_what_fits_still_comes_first(memory, photo):
    photo(cup=[ROW[0], ROW[3]], apple=ROW[1])
    first, second = memory.find("cup right of an apple", k=2, min_score=0)
    assert boxes([first]) == [ROW[3]]
    assert first.score > second.score


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ("red cup", "a cup, but blue"),
        ("red cups", "a cup, but blue"),
        ("cup that is not blue", "a cup, but blue"),
        ("cup left of an apple", "a cup, but not left of an apple"),
        ("cup not right of an apple", "a cup, but right of an apple"),
        ("cup near a banana", "a cup, but no banana with it"),
        ("second cup from the left", "a cup, but only 1"),
    ],
)
def test_a_miss_says_which_part_failed(memory, photo, text, seen):
    photo(apple=LEFT, cup=RIGHT)
    findings = search(memory, text)
    assert findings.hits == []
    assert [miss.seen for miss in findings.misses] == [seen]
    assert boxes([findings.misses[0].evidence]) == [RIGHT]


@pytest.mark.parametrize("text", ["blue cup", "green cactus"])
def test_there_is_no_miss_beside_a_hit_or_without_the_thing(filled, text):
    assert search(filled, text).misses == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"relation": "orbiting", "other": "apple"}, "is not a relation"),
        ({"relation": "near"}, "needs another thing"),
        ({"relation": "between", "other": "apple"}, "needs two things"),
        ({"other": "apple"}, "Nothing says how"),
        ({"pick": "prettiest"}, "is not a pick"),
        ({"pick": 2}, "must be text"),
        ({"attributes": {"colour": "red"}}, "must be a list"),
        ({"attributes": ["red"] * 100_000}, "over the limit"),
    ],
)
def test_an_argument_that_cannot_be_used_is_an_error(filled, photos, arguments, message):
    with pytest.raises(RoverError, match=message):
        filled.find("cup", **arguments)
    with pytest.raises(RoverError, match=message):
        filled.ground("cup", photos / "desk.png", **arguments)


@pytest.mark.parametrize("near", ["", 3])
def test_near_must_be_words(filled, near):
    with pytest.raises(RoverError, match="`near` must be text"):
        filled.find("cup", near=near)


def test_find_runs_no_image_model(filled, encoder):
    passes = encoder.passes
    for text in ("cup", "old blue cup right of a red apple", "leftmost banana without a cup"):
        assert filled.find(text)
    assert filled.find("red cup near a cactus") == []
    assert encoder.passes == passes


def test_an_example_takes_the_other_parts(memory, photo):
    photo(cup=[ROW[0], ROW[2], ROW[3]], apple=ROW[1])
    example = picture(cup=WHOLE)
    assert boxes(memory.find(example=example, relation="left of", other="apple")) == [ROW[0]]
    assert boxes(memory.find(example=example, pick="rightmost")) == [ROW[3]]
    assert memory.find(example=example, attributes=["red"]) == []
    assert memory.find(example=example, near="banana") == []


def test_descriptions_are_counted_and_listed_in_photos(filled):
    assert filled.count("blue cups") == 2
    assert filled.count("red cups") == 0
    assert filled.count("cups left of an apple") == 0
    assert filled.count("leftmost banana") == 1
    timeline = filled.timeline("cup right of an apple")
    assert sorted(boxes(seen.evidence for seen in timeline)) == [MIDDLE, RIGHT]
    assert all(seen.evidence.sure for seen in timeline)


def test_descriptions_are_counted_and_listed_in_a_video(memory, clip):
    assert memory.count("blue cup") == 1
    assert memory.count("red cup") == 0
    assert memory.count("cup below an apple") == 0
    assert [seen.label for seen in memory.timeline("cup above an apple")] == ["cup"]


@pytest.mark.parametrize(
    ("text", "is_sure", "words"), [("blue cup", True, ()), ("old cup", False, ("old",))]
)
def test_a_videos_timeline_says_what_was_checked(memory, clip, text, is_sure, words):
    (seen,) = memory.timeline(text)
    assert seen.evidence.sure == is_sure
    assert seen.evidence.unchecked == words


def test_a_hit_in_a_video_shows_a_moment_at_which_the_relation_holds(memory, clip):
    (before,) = memory.find("cup left of an apple")
    (after,) = memory.find("cup right of an apple")
    assert before.box.x0 < 130 < after.box.x0
    assert before.time < after.time


def test_a_relation_must_hold_within_the_times_asked_for(memory, clip):
    assert memory.count("cup right of an apple", until=1) == 0
    assert memory.count("cup right of an apple", since=2.5) == 1


@pytest.mark.parametrize("name", ["Bruno", "Red Rover"])
def test_a_named_entity_may_be_the_subject(memory, clip, name):
    entity = memory.name(memory.find("cup")[0], name)
    assert [hit.entity for hit in memory.find(name, relation="above", other="apple")] == [entity]
    assert memory.find(name, relation="below", other="apple") == []
    assert [hit.entity for hit in memory.find(f"{name} above an apple")] == [entity]


@pytest.mark.parametrize("name", ["Bruno", "Red Rover"])
def test_a_named_entity_may_be_the_other(memory, clip, name):
    entity = memory.name(memory.find("cup")[0], name)
    assert [hit.label for hit in memory.find("apple", near=name)] == ["apple"]
    assert memory.find("apple", relation="above", other=name) == []
    assert len(memory.find("apple", relation="below", other=entity)) == 1
    assert len(memory.find("apple", relation="below", other=name)) == 1
    assert len(memory.find(f"apple below {name}")) == 1
