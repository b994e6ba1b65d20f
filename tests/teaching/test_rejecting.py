"""A rejected hit never returns for that name, and its look-alikes fall."""

from dataclasses import replace

import numpy as np
import pytest

from rover_agent import RoverError, ask
from rover_agent.evidence import Box
from rover_agent.memory import session_of
from rover_agent.search.feedback import Feedback
from rover_agent.search.finder import Finder
from rover_agent.search.merging import Hit
from rover_agent.search.ranking import Search
from rover_agent.store.records import Filters
from rover_agent.video.keeping import TRACK_VIEWS
from tests.clips import walk, write_video
from tests.fakes import LEFT, MIDDLE, RIGHT, NamingDetector, open_memory, picture
from tests.helpers import names, vary
from tests.teaching.gadgets import GADGETS, found, fully_marked, hit_in, places, results

PORCH = ("porch.png", LEFT)


@pytest.mark.parametrize("name", ["cup", "gadget"])
def test_it_returns_nowhere_for_that_name(taught, album, name):
    porch = album / "porch.png"
    hit = hit_in(taught, porch, name)
    lesson = taught.reject(f"the {name}s", hit)
    assert (lesson.kind, lesson.name, lesson.evidence.id) == ("rejected", name, hit.id)

    assert PORCH not in found(taught, name, min_score=0)
    assert found(taught, f"blue {name}", source=porch) == []
    assert found(taught, f"apple right of a {name}") == []
    assert ask(taught, f"How many {name}s are in porch.png?").value == 0
    assert ask(taught, f"Is there a {name} in porch.png?").value is False
    assert name not in [thing.label for thing in taught.describe(porch)]
    assert name not in [kind.name for kind in taught.inventory(porch)]
    assert taught.ground(name, porch, closely=True) == []
    assert PORCH not in places(taught.doubts(name, 50))


def test_it_still_returns_for_other_names(taught, album):
    cups = results(taught, "cup")
    taught.reject("gadget", hit_in(taught, album / "porch.png"))
    assert results(taught, "cup") == cups
    assert "cup" in [thing.label for thing in taught.describe(album / "porch.png")]


def test_it_stays_away_when_the_name_is_taught_again_and_again(untaught, album):
    untaught.reject("gadget", hit_in(untaught, album / "porch.png", "cup"))
    first = untaught.teach("gadget", [(album / "desk.png", MIDDLE)])
    assert PORCH not in found(untaught, min_score=0)
    untaught.reject("gadget", untaught.find("gadget", source=album / "pair.png", min_score=0)[0])
    in_pair = found(untaught, source=album / "pair.png", min_score=0.001)
    untaught.undo(first)
    untaught.teach("gadget", fully_marked(album))
    assert PORCH not in found(untaught, min_score=0)
    again = found(untaught, source=album / "pair.png", min_score=0.001)
    assert len({*in_pair, *again} & {("pair.png", LEFT), ("pair.png", RIGHT)}) == 1


def test_look_alikes_fall_but_examples_stand(taught, album):
    before = hit_in(taught, album / "pair.png").score
    taught.reject("gadget", hit_in(taught, album / "porch.png"))
    assert taught.find("gadget", source=album / "pair.png", min_score=0)[0].score < before
    example = hit_in(taught, album / "desk.png")
    assert (example.score, example.sure) == (1, True)
    (described,) = [hit for hit in taught.describe(album / "desk.png") if hit.label == "gadget"]
    assert described.sure


def test_no_rejection_raises_a_taught_hit(taught):
    before = taught.find("gadget", 50)
    taught.reject("gadget", before[-1])
    scores = {hit.id: hit.score for hit in before}
    after = taught.find("gadget", 50)
    assert len(after) > 2
    assert all(hit.score <= scores[hit.id] for hit in after)


def test_what_is_most_like_a_rejected_hit_falls_beside_right_ones(untaught, album):
    cup_id = hit_in(untaught, album / "porch.png", "cup").id
    (cup,) = session_of(untaught)._finder.objects_where(Filters(object_ids=(cup_id,)))

    def turned(degrees):
        vector = np.float32([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
        percept = replace(cup.percept, vector=vector)
        return replace(cup, id=degrees, frame_id=degrees, percept=percept, entity=None)

    feedback = Feedback([turned(0)], [turned(30)], {})
    nearer_wrong, nearer_right = feedback.factors([turned(10), turned(25)])
    assert nearer_wrong < 1 < nearer_right


def test_an_example_stands_though_all_its_look_alikes_are_rejected(taught, album):
    for hit in taught.find("gadget", 50, source=[album / "pair.png", album / "porch.png"]):
        taught.reject("gadget", hit)
    examples = taught.find("gadget", 50)
    assert places(examples) == GADGETS[:2]
    assert all(hit.sure for hit in examples)


def test_a_rejected_description_holds_wherever_it_is_a_part(untaught, album):
    porch = album / "porch.png"
    untaught.reject("blue cup", hit_in(untaught, porch, "cup"))
    for query in ("blue cup", "blue cup left of an apple", "apple right of a blue cup"):
        assert found(untaught, query, source=porch) == [], query
    assert found(untaught, "cup", source=porch) == [PORCH]


def test_a_pick_passes_over_what_was_rejected(untaught, album):
    pair = album / "pair.png"
    untaught.reject("blue cup", hit_in(untaught, pair, "leftmost cup"))
    assert found(untaught, "leftmost blue cup", source=pair) == [("pair.png", RIGHT)]


def test_what_is_no_antique_cup_is_still_a_cup(untaught, album):
    porch = album / "porch.png"
    lesson = untaught.reject("antique cup", hit_in(untaught, porch, "antique cup"))
    assert found(untaught, "antique cup", source=porch) == []
    assert found(untaught, "cup") == GADGETS
    assert untaught.lessons("antique cups") == [lesson]


def test_rejecting_twice_is_one_lesson_and_bad_hits_are_refused(untaught, album):
    hit = hit_in(untaught, album / "porch.png", "cup")
    lesson = untaught.reject("cup", hit)
    assert untaught.reject("cups", hit) == lesson
    for name, wrong, message in [
        ("cup", [hit], "one hit"),
        ("cup", hit.id, "one hit"),
        ("cup", hit.model_copy(update={"id": 99_999}), "not in this memory"),
        (" ", hit, "name"),
    ]:
        with pytest.raises(RoverError, match=message):
            untaught.reject(name, wrong)
    assert untaught.lessons() == [lesson]


def test_doubts_are_unsure_hits_that_nobody_has_judged(tmp_path, brief_training):
    for serial in range(3):
        picture(cup=LEFT, serial=serial).save(tmp_path / f"{serial}.png")
    with open_memory(tmp_path / "memory", detector=NamingDetector(mistaken=True)) as memory:
        memory.remember(tmp_path / "*.png")
        assert len(memory.doubts("cup", 2)) == 2
        doubts = memory.doubts("cups", 10)
        assert sorted(names(doubts)) == ["0.png", "1.png", "2.png"]
        assert not any(hit.sure for hit in doubts)
        memory.teach("cup", doubts[0])
        memory.reject("cup", doubts[1])
        assert not set(places(doubts[:2])) & set(places(memory.doubts("cup", 10)))
        with pytest.raises(RoverError, match="k"):
            memory.doubts("cup", 0)


@pytest.mark.parametrize("words", ["Anna's mug", "Anna"])
def test_a_wrong_link_goes_and_the_named_object_stays(untaught, album, words):
    untaught.name(hit_in(untaught, album / "desk.png", "cup"), "Anna's mug")
    before = results(untaught, "Anna's mug")
    wrong = hit_in(untaught, album / "hall.png", "Anna's mug")
    lesson = untaught.reject(words, wrong)
    others = [result for result in before if result[0] != wrong.source]
    assert results(untaught, "Anna's mug") == results(untaught, "Anna") == others
    assert {seen.source for seen in untaught.timeline("Anna")} == {one[0] for one in others}
    assert untaught.lessons("Anna") == [lesson]
    untaught.undo(lesson)
    assert results(untaught, "Anna's mug") == before


def test_a_readers_rejection_outlasts_the_owners_next_head(taught, album):
    guest = replace(session_of(taught), namespace="guest", shared=("default",))
    lesson = guest.teacher.reject("gadget", hit_in(taught, album / "porch.png"))
    taught.forget(album / "shelf.png")
    assert guest.teacher.lessons() == [lesson]
    assert PORCH not in places(guest.find("gadget", 50, min_score=0.01))
    assert PORCH in found(taught)


@pytest.mark.contract
def test_summarising_a_track_keeps_its_rejection(memory, tmp_path, monkeypatch):
    vary(monkeypatch, TRACK_VIEWS, new_view_cosine=2)  # each chunk stores a further view
    clip = write_video(tmp_path / "clip.mp4", walk())
    memory.remember(clip)
    views = [one for one in session_of(memory).objects_in(clip) if one.track is not None]
    assert len(views) > 1
    faintest = min(reversed(views), key=lambda view: view.percept.quality)
    lesson = memory.reject("cup", faintest.evidence(1))
    assert memory.summarise(keep_days=0) == 1
    assert memory.lessons() == [lesson]
    assert memory.find("cup") == []


def test_no_example_goes_with_another_view_of_its_entity(untaught, album):
    untaught.name(hit_in(untaught, album / "desk.png", "cup"), "Anna's mug")
    example, sure, unsure = (
        hit_in(untaught, album / name, "Anna's mug")
        for name in ("desk.png", "hall.png", "pair.png")
    )
    assert (sure.sure, unsure.sure) == (True, False)
    lesson = untaught.teach("gadget", example)
    with pytest.raises(RoverError, match=f"contradicts lesson {lesson.id}.*desk.png"):
        untaught.reject("gadget", sure)
    untaught.reject("gadget", unsure)
    assert ("desk.png", MIDDLE) in found(untaught)
    assert places([unsure])[0] not in found(untaught, min_score=0)


def cups_in_one_photo(memory, album, monkeypatch, boxes_and_scores):
    """Make these the only candidates for any name, with the first one rejected."""
    cup_id = hit_in(memory, album / "porch.png", "cup").id
    (cup,) = session_of(memory)._finder.objects_where(Filters(object_ids=(cup_id,)))
    hits = {}
    for number, (box, score) in enumerate(boxes_and_scores):
        # Unlike vectors, so that none falls as a look-alike.
        vector = np.eye(len(cup.percept.vector), dtype=np.float32)[number]
        percept = replace(cup.percept, box=Box(*box), vector=vector, guesses=None)
        hits[number] = Hit(replace(cup, id=number, percept=percept, entity=None), score)
    monkeypatch.setattr(Search, "_scored", lambda *_: hits)
    monkeypatch.setattr(Finder, "feedback", lambda *_: Feedback([hits[0].found], [], {}))


def test_a_rejection_makes_no_other_hit_seen(untaught, album, monkeypatch):
    around = ((0, 0, 100, 100), 0.6)
    faint = ((200, 0, 240, 40), 0.25)
    cups_in_one_photo(untaught, album, monkeypatch, [((10, 10, 50, 50), 0.9), around, faint])
    assert untaught.find("cup") == []


def test_a_box_around_a_rejected_part_moves_up(untaught, album, monkeypatch):
    around = ((0, 0, 100, 100), 0.4)
    apart = ((200, 0, 300, 100), 0.3)
    cups_in_one_photo(untaught, album, monkeypatch, [((10, 10, 50, 50), 0.9), around, apart])
    assert [hit.box for hit in untaught.find("cup", min_score=0)] == [around[0], apart[0]]
