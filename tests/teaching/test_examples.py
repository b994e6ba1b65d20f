"""What `teach` learns from, and what it refuses."""

import math

import numpy as np
import pytest

from rover_agent import RoverError
from rover_agent.perception.few_shot import fitting
from tests.annotations.samples import voc
from tests.fakes import LEFT, MIDDLE, RIGHT, picture
from tests.helpers import names
from tests.teaching.gadgets import (
    GADGETS,
    PHOTOS,
    found,
    fully_marked,
    hit_in,
    interrupt,
    one_box,
    results,
)
from tests.tools.teaching import label_folder


def test_one_box_already_helps(untaught, album):
    assert found(untaught) == []
    lesson = untaught.teach("gadget", one_box(album))
    assert (lesson.kind, lesson.boxes, names(lesson.sources)) == ("taught", 1, ["desk.png"])
    assert lesson.held_out is None
    assert found(untaught) == GADGETS
    assert hit_in(untaught, album / "desk.png").sure


def test_evidence_is_an_example(untaught, album):
    untaught.teach("gadget", hit_in(untaught, album / "desk.png", "cup"))
    assert found(untaught) == GADGETS


def test_fully_marked_images_are_also_tried_held_out(taught):
    (lesson,) = taught.lessons()
    assert (lesson.boxes, len(lesson.sources), lesson.remaining) == (2, 3, 0)
    trial = lesson.held_out
    assert trial.examples == 2
    assert trial.found > trial.found_by_name == 0
    assert trial.false_alarms is not None
    assert found(taught) == GADGETS


def test_a_label_folder_teaches_but_is_not_remembered(untaught, tmp_path, brief_training):
    remembered = untaught.sources()
    labels = label_folder(tmp_path / "labels")
    lesson = untaught.teach("mugs", labels)
    assert (lesson.name, lesson.boxes) == ("mug", 2)
    assert names(lesson.failed) == ["broken.txt"]
    assert untaught.sources() == remembered
    assert set(names(untaught.find("mug", 50, min_score=0))) <= set(PHOTOS)
    untaught.remember(labels / "1.png")
    assert found(untaught, "mug", source=labels / "1.png") == [("1.png", RIGHT)]


def test_a_good_name_keeps_its_hits_and_their_sureness(untaught, album):
    assert found(untaught, "cup") == GADGETS
    untaught.teach("cup", fully_marked(album))
    assert found(untaught, "cup") == GADGETS
    assert all(hit.sure for hit in untaught.find("cup", 50))


def test_a_fully_marked_photo_shows_only_what_was_marked(untaught, album, brief_training):
    untaught.teach("cup", {album / "pair.png": [LEFT], album / "porch.png": []})
    assert found(untaught, "cup", source=album / "pair.png") == [("pair.png", LEFT)]
    assert found(untaught, "cup", source=album / "porch.png") == []
    assert "cup" not in [hit.label for hit in untaught.describe(album / "porch.png")]


def test_the_same_examples_again_cost_nothing(taught, album, backbone):
    lessons = taught.lessons()
    assert [taught.teach("gadget", fully_marked(album))] == lessons
    assert [taught.teach("Gadgets", one_box(album))] == lessons
    assert taught.lessons() == lessons
    assert backbone.passes == 0


def test_bad_examples_get_a_clear_message_and_change_nothing(taught, album, tmp_path):
    porch = album / "porch.png"
    (tmp_path / "notes.png").write_text("no picture")
    (tmp_path / "empty").mkdir()
    stale = hit_in(taught, porch).model_copy(update={"id": 99_999})
    before = (taught.lessons(), results(taught))
    for examples, message in [
        ([], "no examples"),
        ({}, "no examples"),
        ({porch: [(400, 0, 500, 90)]}, "no part of the 320x240 image"),
        ({porch: [(300, 0, 500, 90)]}, "lies outside the 320x240 image"),
        ({porch: [(0.1, 0.2, 0.4, 0.6)]}, "not as fractions"),
        ({porch: [(80, 60, 20, 140)]}, "x0 < x1"),
        ({porch: [(20, 60, math.nan, 140)]}, "covers no part"),
        ({porch: [(20, 60, 80)]}, "four numbers"),
        ({porch: ["1299"]}, "four numbers"),
        ({porch: [{"x": 1, "y": 2, "w": 30, "h": 40}]}, "four numbers"),
        ({porch: [None]}, "four numbers"),
        ({album / "hall.png": [hit_in(taught, porch)]}, "under its own image"),
        ([(porch, np.array(3))], "neither a hit nor"),
        ({porch: None}, "needs a list of boxes"),
        ({porch: np.array(3)}, "needs a list of boxes"),
        ({tmp_path / "absent.png": [LEFT]}, "absent.png"),
        ({tmp_path / "notes.png": [LEFT]}, "notes.png"),
        ([(porch, LEFT), (porch, (400, 0, 500, 90))], "no part"),
        ([porch], "neither a hit nor"),
        ([LEFT], "neither a hit nor"),
        ((porch, [LEFT, MIDDLE]), "neither a hit nor"),
        (picture(cup=LEFT), "cannot learn from Image"),
        (7, "cannot learn from int"),
        (stale, "not in this memory"),
        (tmp_path / "empty", "label"),
        (porch, "label"),
    ]:
        with pytest.raises(RoverError, match=message):
            taught.teach("gadget", examples)
    assert (taught.lessons(), results(taught)) == before


def test_a_box_may_be_any_four_numbers(untaught, album, brief_training):
    desk = album / "desk.png"
    lesson = untaught.teach("gadget", {desk: [iter(MIDDLE)]}, budget=0)
    for boxes in (np.array([MIDDLE]), MIDDLE, [hit_in(untaught, desk, "cup")]):
        assert untaught.teach("gadget", {desk: boxes}, budget=0) == lesson


def test_too_few_examples_teach_nothing(untaught, album):
    for examples in (None, {album / "shelf.png": []}):
        with pytest.raises(RoverError, match="at least one box"):
            untaught.teach("gadget", examples)
    assert untaught.lessons() == []


def test_bad_names_and_budgets_are_refused(untaught, album):
    untaught.name(hit_in(untaught, album / "desk.png", "cup"), "Anna's mug")
    for name, budget, message in [
        ("", 1, "name"),
        (None, 1, "name"),
        ("???", 1, "names no thing"),
        ("a\x00b", 1, "names no thing"),
        ("scenes", 1, "whole picture"),
        ("Anna's mug", 1, "one object"),
        ("Anna", 1, "one object"),
        ("gadget", -1, "budget"),
        ("gadget", 1.5, "budget"),
    ]:
        with pytest.raises(RoverError, match=message):
            untaught.teach(name, one_box(album), budget=budget)
    assert untaught.lessons() == []


def test_contradictions_name_the_lesson_and_change_nothing(taught, album, tmp_path):
    porch = album / "porch.png"
    (first,) = taught.lessons()
    rejection = taught.reject("gadget", hit_in(taught, porch))
    twin = tmp_path / "twin.png"
    twin.write_bytes((album / "pair.png").read_bytes())
    before = (taught.lessons(), results(taught))
    for examples, message in [
        ({album / "desk.png": []}, f"contradicts lesson {first.id}"),
        ([(album / "shelf.png", LEFT)], f"contradicts lesson {first.id}"),
        ([(porch, LEFT)], f"contradicts lesson {rejection.id}"),
        ({album / "pair.png": [LEFT], twin: [RIGHT]}, "one picture twice"),
    ]:
        with pytest.raises(RoverError, match=message):
            taught.teach("gadget", examples)
    with pytest.raises(RoverError, match=f"contradicts lesson {first.id}"):
        taught.reject("gadget", hit_in(taught, album / "desk.png"))
    assert (taught.lessons(), results(taught)) == before


def test_a_lesson_that_is_interrupted_while_it_learns_leaves_no_trace(taught, album, monkeypatch):
    before = (taught.lessons(), results(taught))
    monkeypatch.setattr(fitting, "fit_detector", interrupt)
    with pytest.raises(KeyboardInterrupt):
        taught.teach("gadget", [(album / "porch.png", LEFT)])
    assert (taught.lessons(), results(taught)) == before


def test_an_ignored_object_may_be_taught_later(untaught, album, tmp_path, brief_training):
    untaught.teach("helmet", one_box(album), budget=0)
    labels = tmp_path / "labels"
    labels.mkdir()
    picture(cup=[LEFT, RIGHT]).save(labels / "a.png")
    difficult = voc("a.png", box=LEFT, size=(320, 240), extra="<difficult>1</difficult>")
    (labels / "a.xml").write_text(difficult)
    untaught.teach("helmet", labels, budget=0)
    assert untaught.teach("helmet", [(labels / "a.png", LEFT)], budget=0).boxes == 1
    with pytest.raises(RoverError, match="contradicts"):
        untaught.teach("helmet", [(labels / "a.png", RIGHT)])


def test_a_photo_that_is_forgotten_during_the_fit_is_not_kept(untaught, album, monkeypatch):
    fit_detector = fitting.fit_detector

    def forget_and_fit(backbone, pictures):
        untaught.forget(album / "desk.png")
        return fit_detector(backbone, pictures)

    monkeypatch.setattr(fitting, "fit_detector", forget_and_fit)
    with pytest.raises(RoverError, match="just been forgotten"):
        untaught.teach("gadget", hit_in(untaught, album / "desk.png", "cup"))
    assert untaught.lessons() == []
