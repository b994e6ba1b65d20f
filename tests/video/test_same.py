"""Knowing an object again: `same`, names across photos, and counts of different objects."""

import logging
from pathlib import Path

import pytest
from PIL import ImageDraw

from rover_agent import RoverError, RoverTool, VisualMemory, ask
from rover_agent.search.names import SURE_LINK, among_others, singled_out
from rover_agent.video.census import CENSUS
from rover_agent.video.recognition import RECOGNITION
from rover_agent.video.sameness import DIFFERENCE
from tests.clips import box_at, walk, write_video
from tests.fakes import LEFT, MIDDLE, RIGHT, ColourBackbone, open_memory, picture
from tests.helpers import names, store_of, vary
from tests.tools.calls import call

# The fake encoder takes this for a cup like any other, and the fake backbone does not.
VIOLET = (120, 0, 250)
TINY = (100, 60, 130, 90)


def violet_cup(box=MIDDLE, serial=0):
    image = picture(cup=box, serial=serial)
    ImageDraw.Draw(image).rectangle((box[0], box[1], box[2] - 1, box[3] - 1), VIOLET)
    return image


def cup_in(memory, image):
    (source,) = memory.remember(image).added
    return memory.find("cup", source=source)[0]


def sureness(memory, query):
    return {hit.id: hit.sure for hit in memory.find(query, 20)}


class MissingBackbone(ColourBackbone):
    def features(self, image, columns, rows):
        self.passes += 1
        raise RoverError("The model is not on this machine.")


def test_same_goes_by_detail_that_the_encoder_misses(memory):
    first = cup_in(memory, picture(cup=LEFT))
    again = memory.same(first, cup_in(memory, picture(cup=RIGHT)))
    other = memory.same(first.id, cup_in(memory, violet_cup()))
    assert again.verdict == "yes"
    assert other.verdict != "yes"
    assert other.score < 0.5 < again.score
    assert memory.find("cup")[0].entity is None


def test_same_is_unsure_of_twins_and_of_tiny_things(memory):
    single = cup_in(memory, picture(cup=MIDDLE))
    twin = cup_in(memory, picture(cup=[LEFT, RIGHT]))
    tiny = cup_in(memory, picture(cup=TINY))
    assert memory.same(single, twin).verdict == memory.same(tiny, single).verdict == "unsure"


def test_two_cut_off_boxes_must_differ_by_more(memory, monkeypatch):
    vary(monkeypatch, DIFFERENCE, seen_whole=0, cut_off=0, glimpsed=-1000, side=0, quality=0)
    whole = cup_in(memory, picture(cup=MIDDLE))
    left_end = cup_in(memory, picture(cup=(0, 60, 70, 140)))
    right_end = cup_in(memory, violet_cup((250, 60, 320, 140)))
    assert memory.same(whole, right_end).verdict == "no"
    assert memory.same(left_end, right_end).verdict == "unsure"


def test_two_boxes_in_one_frame_are_two_things(filled):
    left, right = filled.find("banana")
    assert (filled.same(left, right).verdict, filled.same(left, left).verdict) == ("no", "yes")
    assert filled.same(filled.find("cup")[0], filled.find("apple")[0]).verdict == "no"


@pytest.mark.contract
def test_same_respects_what_a_person_said(filled):
    first, second = filled.find("cup")
    filled.name(first, "Blue")
    filled.split(second)
    filled.name("Blue", "Blue")
    assert (filled.same(first, second).verdict, len(filled.find("Blue"))) == ("no", 1)
    apple = filled.find("apple")[0]
    filled.merge("Blue", apple)
    assert filled.same("Blue", apple).model_dump() == {"verdict": "yes", "score": 1.0}


def test_same_refuses_what_is_not_there(filled, tmp_path):
    cup = filled.find("cup")[0]
    with pytest.raises(RoverError, match="No entity is called Rex"):
        filled.same(cup, "Rex")
    other = open_memory(tmp_path / "memory", "other")
    with other, pytest.raises(RoverError, match="no evidence"):
        other.same(cup, cup)


@pytest.mark.contract
def test_a_name_finds_earlier_and_later_photos_and_no_look_alike(memory):
    named = cup_in(memory, picture(cup=LEFT))
    earlier = cup_in(memory, picture(cup=RIGHT))
    cup_in(memory, violet_cup())
    memory.name(named, "Blue")
    later = cup_in(memory, picture(cup=MIDDLE))
    cup_in(memory, violet_cup(LEFT))
    assert sureness(memory, "Blue") == {named.id: True, earlier.id: True, later.id: True}


def test_the_backbone_runs_neither_in_a_write_nor_in_a_search(tmp_path, photos):
    class Watched(ColourBackbone):
        def features(self, image, columns, rows):
            with open_memory(tmp_path / "memory") as other, store_of(other).writing():
                return super().features(image, columns, rows)

    backbone = Watched()
    with open_memory(tmp_path / "memory", backbone=backbone) as memory:
        memory.remember(photos)
        assert backbone.passes == 0
        memory.name(memory.find("cup")[0], "Blue")
        memory.remember(picture(cup=LEFT))
        passes = backbone.passes
        assert len(memory.find("Blue")) == 3
        ask(memory, "How many cups are there?")
        assert backbone.passes == passes > 0


def test_a_weak_link_is_unsure_until_a_person_confirms_it(memory):
    named = cup_in(memory, picture(cup=LEFT))
    tiny = cup_in(memory, picture(cup=TINY))
    memory.name(named, "Blue")
    assert list(sureness(memory, "Blue").items()) == [(named.id, True), (tiny.id, False)]
    assert [seen.evidence.sure for seen in memory.timeline("Blue")] == [True, False]
    assert not ask(memory, "Where is Blue?", source=tiny.source).sure
    reply = call(RoverTool(memory=memory), action="find", query="cup", source=tiny.source)
    assert 'perhaps the one named "Blue"' in reply.text
    memory.merge("Blue", tiny)
    assert sureness(memory, "Blue") == {named.id: True, tiny.id: True}


def test_naming_a_weakly_linked_hit_does_not_rename_the_other(memory):
    named = cup_in(memory, picture(cup=LEFT))
    tiny = cup_in(memory, picture(cup=TINY))
    memory.name(named, "Blue")
    memory.name(tiny, "Little")
    assert sureness(memory, "Blue") == {named.id: True}
    assert sureness(memory, "Little") == {tiny.id: True}
    assert memory.same("Blue", "Little").verdict == "no"


def test_a_thing_that_suits_two_names_is_unsure(memory):
    first = cup_in(memory, picture(cup=LEFT))
    second = cup_in(memory, picture(cup=RIGHT))
    memory.name(first, "One")
    memory.name(memory.split(second), "Two")
    third = cup_in(memory, picture(cup=MIDDLE))
    assert (sureness(memory, "One") | sureness(memory, "Two"))[third.id] is False


def test_a_name_is_sure_on_the_track_that_it_was_given_to(memory, tmp_path, monkeypatch):
    vary(monkeypatch, SURE_LINK, score=0.9999)
    memory.remember(write_video(tmp_path / "a.mp4", walk(frames=6)))
    memory.remember(write_video(tmp_path / "b.mp4", walk(frames=6, start=200, step=-10)))
    (linked,) = [seen for seen in memory.timeline("cup") if seen.link_score]
    memory.name(linked, "Blue")
    verdicts = {seen.source: seen.evidence.sure for seen in memory.timeline("Blue")}
    assert verdicts.pop(linked.source) is True
    assert list(verdicts.values()) == [False]


def test_tracks_that_are_in_view_at_once_are_two_things(memory, tmp_path):
    frames = [picture(cup=[box_at(10, 20), box_at(200, 150)])] * 6
    memory.remember(write_video(tmp_path / "a.mp4", frames))
    assert memory.same(*memory.timeline("cup")).verdict == "no"


def test_naming_keeps_to_its_budget_and_goes_on_when_repeated(memory, monkeypatch, caplog):
    vary(monkeypatch, RECOGNITION, photos=2)
    cups = [cup_in(memory, picture(cup=LEFT, serial=serial)) for serial in range(5)]
    memory.name(cups[0], "Blue")
    assert len(memory.find("Blue")) == 3
    assert "Name it again" in caplog.text
    memory.name("Blue", "Blue")
    assert len(memory.find("Blue")) == 5


def test_naming_again_gets_past_the_photos_that_were_turned_down(memory, monkeypatch):
    vary(monkeypatch, RECOGNITION, photos=6, patience=2)
    named = cup_in(memory, picture(cup=LEFT))
    for serial in range(1, 5):
        memory.remember([picture(cup=LEFT, serial=serial), violet_cup(LEFT, serial)])
    memory.name(named, "Blue")
    assert len(memory.find("Blue")) == 4
    memory.name("Blue", "Blue")
    assert len(memory.find("Blue")) == 5


def test_without_the_backbone_names_work_as_they_used_to(tmp_path, photos, caplog):
    backbone = MissingBackbone()
    with open_memory(tmp_path / "memory", backbone=backbone) as memory:
        memory.remember(photos)
        memory.name(memory.find("cup")[0], "Blue")
        report = memory.remember([picture(cup=LEFT), picture(cup=MIDDLE)])
        assert (len(report.added), len(memory.find("Blue")), backbone.passes) == (2, 4, 2)
        assert [record.levelno for record in caplog.records] == [logging.WARNING] * 2
        with pytest.raises(RoverError, match="not on this machine"):
            memory.same(*memory.find("apple"))


@pytest.mark.parametrize(
    ("text", "alone", "with_others"),
    [
        ("Anna's backpack", [1], [1]),
        ("anna", [1, 2], [1, 2]),
        ("Anna\u2019s bikes", [2], [2]),
        ("backpacks", [], [1]),
        ("the red backpack", [], [1]),
        ("Rex", [4], [4]),
        ("rex", [], [4]),
        ("red", [], []),
        ("Anna's blue backpack", [], []),
        ("Ben's backpack", [], []),
        ("chef", [], []),
        ("the chef's bowl", [3], [3]),
        ("the", [], []),
    ],
)
def test_what_part_of_a_name_means(text, alone, with_others):
    given = {1: "Anna's red backpack", 2: "Anna's bike", 3: "Chef's big bowl", 4: "Rex the Red dog"}
    assert (singled_out(text, given), among_others(text, given)) == (alone, with_others)


@pytest.mark.parametrize(
    ("name", "meant", "not_meant"),
    [
        ("Anna's bag of apples", "bag", "apple"),
        ("the mug by the door", "mug", "door"),
        ("Anna's hot dog", "hot dog", "dog"),
        ("the compressor's valve", "valve", "compressor"),
        ("anna's cup", "Anna", "Anna's blue backpack"),
    ],
)
def test_a_name_is_not_found_by_another_thing_that_it_mentions(memory, name, meant, not_meant):
    cup = cup_in(memory, picture(cup=LEFT))
    memory.name(cup, name)
    assert sureness(memory, meant) == {cup.id: True}
    assert sureness(memory, not_meant) == {}


def test_part_of_a_name_finds_it_and_a_plain_noun_finds_all(filled, photos):
    cup_in(filled, violet_cup())
    filled.name(filled.find("cup", source=photos / "desk.png")[0], "Anna's blue cup")
    filled.name(filled.find("apple")[0], "Ben's gizmo")
    for query in ("Anna", "anna's cup"):
        assert sorted(names(filled.find(query))) == ["desk.png", "hall.png"]
    assert len(filled.find("cup")) == 3
    assert len(filled.find("gizmo")) == len(filled.find("apple left of Anna's cup")) == 2
    assert ask(filled, "Where is Anna's cup?").sure
    with pytest.raises(RoverError, match="No entity"):
        filled.merge("Anna", "Ben")


def test_an_inventory_counts_different_objects(filled):
    cup_in(filled, violet_cup())
    filled.remember(picture(banana=MIDDLE))
    assert all(kind.distinct is None for kind in filled.inventory())
    kinds = {kind.name: kind for kind in filled.inventory(distinct=True)}
    cups = kinds["cup"].distinct
    bananas = kinds["banana"].distinct
    assert (kinds["cup"].count, cups.at_least, cups.at_most) == (3, 1, 2)
    assert (bananas.at_least, bananas.estimate, bananas.at_most) == (2, 2, 3)
    assert sorted(map(len, bananas.groups)) == [1, 2]
    assert kinds["apple"].distinct.in_words() == "1"


def test_hits_beyond_the_budget_each_count(memory, monkeypatch):
    vary(monkeypatch, CENSUS, hits_of_a_kind=2)
    memory.remember([picture(cup=LEFT, serial=serial) for serial in range(3)])
    answer = ask(memory, "How many different cups are there?")
    assert (answer.value, answer.sure) == (2, False)
    assert "at least 1, and at most 2." in answer.text
    assert "not compared" in answer.text


def test_ask_tells_sightings_from_objects(filled):
    plain = ask(filled, "How many cups are there?")
    different = ask(filled, "How many different cups are there?")
    assert (plain.value, different.value, different.sure) == (2, 1, True)
    assert "sightings, of 1 to 2 different ones" in plain.text
    assert ask(filled, "How many distinct cacti are there?").value == 0


def test_the_tool_compares_and_counts(filled):
    tool = RoverTool(memory=filled)
    first, second = filled.find("cup")
    reply = call(tool, action="same", source=f"#{first.id}", other=f"#{second.id}")
    assert (reply.text[:3], reply.artifact["verdict"]) == ("Yes", "yes")
    counted = call(tool, action="inventory", closely=True)
    assert "different ones: 1" in counted.text
    assert [kind["distinct"]["estimate"] for kind in counted.artifact["inventory"]] == [1, 2, 1]


@pytest.mark.weights
def test_the_real_models_tell_a_named_toy_from_its_look_alike(data, tmp_path):
    folder = data / "instances"
    bears = [folder / "bear_plushie" / name for name in ("01.jpg", "03.jpg")]
    sloth = folder / "grey_sloth_plushie" / "01.jpg"
    with VisualMemory(tmp_path / "memory") as memory:
        memory.remember([*bears, sloth])
        bear, again, other = (memory.find("teddy bear", source=one)[0] for one in [*bears, sloth])
        assert memory.same(bear, again).verdict == "yes"
        assert memory.same(bear, other).verdict != "yes"
        memory.name(bear, "Bruno")
        assert {Path(hit.source) for hit in memory.find("Bruno")} == set(bears)
