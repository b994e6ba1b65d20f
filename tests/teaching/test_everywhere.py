"""A taught name works wherever a name does."""

from unicodedata import normalize

import pytest

from rover_agent import RoverError, ask
from rover_agent.memory.teaching.trust import TRUST
from rover_agent.perception.proposing import PROPOSING
from tests.clips import box_at, walk, write_video
from tests.fakes import LEFT, MIDDLE, RIGHT, NamingDetector, open_memory, picture
from tests.helpers import overlap, vary
from tests.teaching.gadgets import GADGETS, found, fully_marked, one_box, places
from tests.video.test_same_taught import BlindDetector


def test_it_is_found_with_relations_attributes_and_picks(taught, album):
    assert found(taught, "the Gadgets") == GADGETS
    assert found(taught, "gadget left of an apple") == [("porch.png", LEFT)]
    assert found(taught, "apple right of a gadget") == [("porch.png", MIDDLE)]
    assert found(taught, "blue gadget") == GADGETS
    assert found(taught, "red gadget") == []
    rightmost = taught.ground("gadget", album / "pair.png", pick="rightmost")
    assert places(rightmost) == [("pair.png", RIGHT)]


@pytest.mark.parametrize("spelling", ["pin-hole", "Pinhole", "the pinholes"])
def test_hyphens_and_spaces_make_no_difference(untaught, album, spelling):
    untaught.teach("pin hole", fully_marked(album))
    assert found(untaught, spelling) == GADGETS
    assert found(untaught, f"apple right of {spelling}") == [("porch.png", MIDDLE)]
    assert found(untaught, "apple", relation="right of", other=spelling) == [("porch.png", MIDDLE)]
    assert ask(untaught, f"Is there {spelling} in pair.png?").sure


@pytest.mark.parametrize(("given", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_an_accent_may_be_stored_apart_from_its_letter(untaught, album, given, typed):
    untaught.teach(normalize(given, "crème pot"), fully_marked(album))
    name = normalize(typed, "crème pot")
    assert found(untaught, name) == GADGETS
    assert found(untaught, f"apple right of the {name}") == [("porch.png", MIDDLE)]
    assert ask(untaught, f"Is there a {name} in pair.png?").sure
    apple = untaught.find("apple")[0]
    untaught.name(apple, normalize(given, "Zoë's apple"))
    for words in ("Zoë's apple", "Zoë"):
        assert untaught.find(normalize(typed, words))[0].id == apple.id


def test_a_hit_unlike_the_examples_is_unsure_however_it_scores(untaught, album, monkeypatch):
    vary(monkeypatch, TRUST, sure=0.2, highest_sure=0.2)
    lesson = untaught.teach("gadget", fully_marked(album))
    assert all(hit.sure for hit in untaught.find("gadget", 50))
    untaught.undo(lesson)
    vary(monkeypatch, TRUST, likeness_margin=-1)
    untaught.teach("gadget", fully_marked(album))
    hits = untaught.find("gadget", 50)
    assert places(hits) == GADGETS
    assert places([hit for hit in hits if hit.sure]) == GADGETS[:2]
    described = untaught.describe(album / "porch.png")
    assert [hit.sure for hit in described if hit.label == "gadget"] == [False]
    assert not ask(untaught, "Is there a gadget in porch.png?").sure


def test_an_owner_that_nobody_named_is_not_checked(untaught):
    hits = untaught.find("Anna's cup")
    assert {(hit.sure, hit.unchecked) for hit in hits} == {(False, ("anna's",))}
    assert not ask(untaught, "Is there Anna's cup?").sure


def test_a_box_without_a_vector_is_not_said_to_have_a_material(tmp_path, album, monkeypatch):
    vary(monkeypatch, PROPOSING, traced=0)
    with open_memory(tmp_path / "memory", detector=BlindDetector()) as memory:
        memory.remember(album / "desk.png")
        memory.teach("gadget", one_box(album))
        for query in ("wooden gadget", "gadget that is not wooden"):
            assert [hit.sure for hit in memory.find(query)] == [False], query
        assert found(memory, "red gadget") == []


def test_it_is_counted_and_asked_about(taught):
    assert ask(taught, "How many gadgets are there?").value == len(GADGETS)
    assert ask(taught, "How many gadgets are in pair.png?").value == 2
    assert ask(taught, "Is there a gadget in shelf.png?").value is False
    assert ask(taught, "What colour is the gadget?").text.startswith("The gadget is blue")
    present = ask(taught, "Is there a gadget?")
    assert (present.value, present.sure) == (True, True)


def test_it_is_described_and_listed_in_place_of_the_everyday_name(taught, album):
    labels = [hit.label for hit in taught.describe(album / "porch.png")]
    assert [labels.count(name) for name in ("gadget", "cup", "apple")] == [1, 0, 1]
    kinds = {kind.name: kind.count for kind in taught.inventory(album / "porch.png")}
    assert [kinds.get(name) for name in ("gadget", "cup", "apple")] == [1, None, 1]
    (kind,) = [kind for kind in taught.inventory() if kind.name == "gadget"]
    assert places(kind.evidence) == GADGETS


def test_no_one_object_takes_the_name_of_its_kind(taught):
    hit = taught.find("gadget")[0]
    with pytest.raises(RoverError, match="taught as a kind"):
        taught.name(hit, "Gadget")
    taught.name(hit, "Anna's gadget")
    assert found(taught) == GADGETS


def test_other_names_find_what_they_did(untaught, album):
    queries = ("cup", "apple", "something blue", "kettle")
    before = [[hit.id for hit in untaught.find(query, 50)] for query in queries]
    untaught.teach("gadget", fully_marked(album))
    assert [[hit.id for hit in untaught.find(query, 50)] for query in queries] == before


@pytest.mark.parametrize(
    ("name", "plural"),
    [("red cell", "red cells"), ("Hard_Hat", "hard hats"), ("one way sign", "one way signs")],
)
def test_a_name_of_several_words_stays_whole(untaught, album, name, plural):
    untaught.teach(name, one_box(album))
    assert found(untaught, name) == GADGETS
    assert found(untaught, f"apple right of the {plural}") == [("porch.png", MIDDLE)]
    assert ask(untaught, f"How many {plural} are there?").value == len(GADGETS)


def test_an_irregular_plural_is_found_with_a_capital(untaught, album):
    untaught.teach("lens", one_box(album))
    assert found(untaught, "Lenses") == GADGETS


@pytest.mark.parametrize("detector", [BlindDetector(), NamingDetector()], ids=["blind", "naming"])
def test_it_is_tracked_in_a_later_video(tmp_path, album, detector):
    clip = write_video(tmp_path / "clip.mp4", walk(frames=6))
    with open_memory(tmp_path / "memory", detector=detector) as memory:
        memory.teach("gadget", one_box(album))
        memory.remember(clip)
        (track,) = memory.tracks(clip)
        (seen,) = memory.timeline("gadget")
        assert seen.entity == track.entity
        assert overlap(track.sightings[-1].box, box_at(60)) > 0.5
        assert ask(memory, "How many gadgets are there?").value == 1
        assert memory.lessons()[0].remaining == 0


@pytest.mark.parametrize("detector", [BlindDetector(), NamingDetector()], ids=["blind", "naming"])
def test_one_thing_in_an_earlier_video_counts_once(tmp_path, album, detector):
    # Each newcomer has a further frame stored, in which the gadget has moved on.
    frames = [picture(cup=box_at(10 + 12 * at)) for at in range(5)]
    frames += [picture(cup=box_at(70 + 12 * at), apple=(0, 150, 320, 240)) for at in range(5)]
    clip = write_video(tmp_path / "clip.mp4", frames)
    with open_memory(tmp_path / "memory", detector=detector) as memory:
        memory.remember(clip)
        memory.teach("gadget", one_box(album))
        assert len(memory.find("gadget", 50)) == 1
        assert ask(memory, "How many gadgets are there?").value == 1


@pytest.mark.contract
def test_an_undone_lesson_leaves_no_name_on_a_track(tmp_path, album):
    clip = write_video(tmp_path / "clip.mp4", walk(frames=6))
    with open_memory(tmp_path / "memory", detector=NamingDetector(belief=0.6)) as memory:
        lesson = memory.teach("gadget", one_box(album))
        memory.remember(clip)
        assert [track.label for track in memory.tracks(clip)] == ["gadget"]
        assert len(memory.find("gadget")) == 1
        memory.undo(lesson)
        assert [track.label for track in memory.tracks(clip)] == ["cup"]
        assert [kind.name for kind in memory.inventory()] == ["cup"]
        memory.teach("gadget", [(album / "desk.png", LEFT)])
        assert memory.find("gadget") == []


def test_a_hit_in_a_video_is_an_example_and_goes_with_it(memory, tmp_path, brief_training):
    clip = write_video(tmp_path / "clip.mp4", walk(frames=6))
    memory.remember(clip)
    with pytest.raises(RoverError, match="Teach from hits in it"):
        memory.teach("gadget", {clip: [LEFT]})
    (cup,) = memory.find("cup")
    memory.teach("gadget", cup)
    assert memory.find("gadget")[0].entity == cup.entity
    memory.forget(clip)
    assert memory.lessons() == []


def test_a_rejected_track_is_gone_from_every_view(tmp_path, album):
    clip = write_video(tmp_path / "clip.mp4", walk(frames=6))
    with open_memory(tmp_path / "memory") as memory:
        memory.teach("gadget", one_box(album))
        memory.remember(clip)
        memory.reject("gadget", memory.find("gadget")[0])
        assert memory.find("gadget", all_hits=True, min_score=0.01) == []
        assert memory.timeline("gadget") == []
        assert "gadget" not in [hit.label for hit in memory.describe(clip)]
