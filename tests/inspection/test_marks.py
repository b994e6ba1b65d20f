"""Marking missed defects, taking marks back, and removing good images."""

from dataclasses import replace

import numpy as np
import pytest

from rover_agent import Inspector, RoverError
from rover_agent.memory import PART, copy_memory, session_of
from tests.fakes import open_memory
from tests.helpers import overlap
from tests.inspection.shades import ELSEWHERE, GOOD_IMAGES, SPOT, ShadeSurface, plate, stained

pytestmark = pytest.mark.contract


def finds_rust(inspector):
    return inspector.inspect(plate(20, rust=ELSEWHERE), remember=False).defective


def opened(memory, **model_options):
    return Inspector(memory, "plate", model=ShadeSurface(**model_options))


@pytest.fixture
def taught(enrolled, plates):
    enrolled.mark(plates / "missed.png", SPOT, "rust")
    return enrolled


def test_a_marked_defect_is_found_elsewhere_and_nothing_else_is(enrolled, plates, memory):
    assert not finds_rust(enrolled)
    (marked,) = enrolled.mark(plates / "missed.png", SPOT, "Rust")
    assert (marked.box, marked.label) == (SPOT, "rust")
    assert enrolled.marks() == [marked]
    assert memory.find("rust")[0].id == marked.id

    result = enrolled.inspect(plates / "next.png")
    assert (result.verdict, result.learned_from) == ("defective", 1)
    assert overlap(result.boxes[0], ELSEWHERE) > 0.5
    for sound in (plate(21), stained(GOOD_IMAGES), plate(22, mould=SPOT)):
        assert enrolled.inspect(sound).verdict == "good"


def test_a_defect_unlike_the_marked_ones_is_still_found(taught):
    assert taught.inspect(plate(20, hole=SPOT)).defective


@pytest.mark.parametrize("boxes", [[SPOT, ELSEWHERE, SPOT], np.array([SPOT, ELSEWHERE])])
def test_several_boxes_are_each_marked_once(enrolled, boxes):
    image = plate(20, rust=SPOT, mould=ELSEWHERE)
    first = enrolled.mark(image, boxes)
    assert [defect.box for defect in first] == [SPOT, ELSEWHERE]
    assert enrolled.mark(image, boxes) == first == enrolled.marks()
    assert enrolled.inspect(plate(21, mould=SPOT)).defective


def test_a_box_over_the_edge_is_clipped(enrolled):
    (marked,) = enrolled.mark(plate(20, rust=(0, 0, 30, 30)), (-9, -9, 30, 30))
    assert marked.box == (0, 0, 30, 30)
    assert finds_rust(enrolled)


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        ((400, 300, 450, 350), "covers no part"),
        ([ELSEWHERE, (400, 300, 450, 350)], "covers no part"),
        ((40, 40, 40, 70), "box"),
        ((70, 70, 40, 40), "box"),
        ((0.1, 0.1, 0.3, 0.3), "in pixels"),
        ((0, 0, 1, 1), "in pixels"),
        ((70, 70, 30, 30), "not a width and a height"),
        ((40, 40, float("nan"), 70), "box"),
        ((40, 40, 70), "box"),
        ("40,40,70,70", "four numbers"),
        ([], "Give the defect's box"),
        (None, "Give the defect's box"),
        ([SPOT] * 51, "up to 50"),
    ],
)
def test_a_bad_box_is_refused_and_earlier_marks_stay(taught, memory, boxes, message):
    before = (taught.marks(), memory.sources())
    with pytest.raises(RoverError, match=message):
        taught.mark(plate(20, mould=ELSEWHERE), boxes)
    assert (taught.marks(), memory.sources()) == before
    assert finds_rust(taught)


def test_contradictions_are_refused_and_earlier_marks_stay(taught, plates):
    before = taught.marks()
    for good in (plates / "good" / "0.png", stained(0)):
        with pytest.raises(RoverError, match="Unenroll it first"):
            taught.mark(good, SPOT)
    with pytest.raises(RoverError, match="Unmark that first"):
        taught.enroll(plates / "missed.png")
    with pytest.raises(RoverError, match="A mark is a defect"):
        taught.mark(plates / "next.png", ELSEWHERE, "false alarm")
    with pytest.raises(RoverError, match="folder or a video"):
        taught.mark(plates, SPOT)
    holed = plate(20, hole=SPOT)
    taught.label(taught.inspect(holed).defects[0], "false alarm")
    for box in (SPOT, (45, 45, 60, 60)):
        with pytest.raises(RoverError, match="labelled a false alarm"):
            taught.mark(holed, box)
    assert taught.marks() == before
    assert finds_rust(taught)


def test_a_box_on_sound_surface_flags_no_good_part(taught):
    taught.mark(plate(20), SPOT)
    assert taught.inspect(plate(21)).verdict == "good"
    assert finds_rust(taught)


def test_unmarking_restores_the_earlier_scores(enrolled, plates, memory):
    before = enrolled.inspect(plates / "next.png")
    (marked,) = enrolled.mark(plates / "missed.png", SPOT, "rust")
    assert enrolled.unmark(f"#{marked.id}") == marked
    assert enrolled.inspect(plates / "next.png") == before
    assert enrolled.marks() == []
    assert [kind.name for kind in memory.inventory()] == ["cup"]
    with pytest.raises(RoverError, match="no mark or label"):
        enrolled.unmark(marked)
    with pytest.raises(RoverError, match="no remembered defect"):
        enrolled.unmark(987654)
    enrolled.mark(plates / "missed.png", SPOT)
    assert finds_rust(enrolled)


def test_a_false_alarm_overrules_what_marks_taught(taught, plates, memory):
    (found,) = taught.inspect(plates / "next.png").defects
    taught.label(found, "false alarm")
    assert not finds_rust(taught)
    assert "false alarm" not in [kind.name for kind in memory.inventory()]
    taught.unmark(found)
    assert finds_rust(taught)


def test_a_mask_hides_learned_defects_too(taught):
    taught.mask([(130, 160, 180, 210)])
    assert not finds_rust(taught)
    assert taught.inspect(plate(21, rust=SPOT)).defective


def test_marks_change_no_verdict_against_a_template(taught):
    result = taught.inspect(plate(20), plate(21))
    assert (result.verdict, result.learned_from) == ("good", 0)


def test_forgetting_the_image_takes_its_lesson(taught, memory, plates):
    memory.forget(plates / "missed.png")
    assert taught.marks() == []
    assert not finds_rust(taught)


def test_marks_last_without_their_files_in_a_copy_and_with_another_model(taught, plates, tmp_path):
    plates.rename(tmp_path / "gone")
    copy_memory(tmp_path / "memory", tmp_path / "copy")
    for folder in ("memory", "copy"):
        with open_memory(tmp_path / folder) as memory:
            model = ShadeSurface()
            again = Inspector(memory, "plate", model=model)
            assert again.marks() == taught.marks()
            assert finds_rust(again)
            assert model.passes == 1
            assert finds_rust(opened(memory, fingerprint="another"))


def test_a_label_from_before_marks_existed_teaches(taught, memory):
    collection = session_of(memory).collection(PART, "plate")
    collection.remove(held.id for held in collection.exemplars() if held.key != "good")
    assert finds_rust(opened(memory))


def test_marks_belong_to_their_part_and_namespace(taught, memory, plates, tmp_path):
    other_part = Inspector(memory, "bowl", model=ShadeSurface())
    with open_memory(tmp_path / "memory", "ann") as theirs:
        for other in (other_part, opened(theirs)):
            other.enroll(plates / "good")
            assert other.marks() == []
            assert not finds_rust(other)
            with pytest.raises(RoverError, match="no remembered defect"):
                other.unmark(taught.marks()[0])


def test_a_guest_learns_from_a_shared_part_but_cannot_change_it(taught, memory, plates):
    guest = opened(replace(session_of(memory), namespace="guest", shared=("default",)))
    guest.mark(plate(20, mould=SPOT), SPOT)
    mouldy = plate(21, mould=ELSEWHERE)
    assert finds_rust(guest)
    assert guest.inspect(mouldy).defective
    assert not taught.inspect(mouldy).defective
    with pytest.raises(RoverError, match="in this namespace"):
        guest.unenroll(plates / "good")
    with pytest.raises(RoverError, match="no remembered defect"):
        guest.unmark(taught.marks()[0])


def test_marking_a_part_without_good_images_warns(enrolled, memory, caplog):
    enrolled.mark(plate(20, rust=SPOT), SPOT)
    assert "no good images" not in caplog.text
    Inspector(memory, "plaet", model=ShadeSurface()).mark(plate(21, rust=SPOT), SPOT)
    assert "'plaet' has no good images" in caplog.text


def test_unenrolling_a_flawed_image_lets_its_defect_be_found(enrolled, plates):
    flawed = plates / "flawed.png"
    plate(20, hole=SPOT).save(flawed)
    (name,) = enrolled.enroll(flawed).unusual
    assert not enrolled.inspect(plate(21, hole=ELSEWHERE)).defective
    flawed.unlink()
    assert enrolled.unenroll(flawed) == [name]
    assert enrolled.inspect(plate(21, hole=ELSEWHERE)).defective


def test_a_good_image_is_unenrolled_by_its_pixels_and_can_then_be_marked(enrolled, plates):
    assert enrolled.unenroll(stained(2)) == [str(plates / "good" / "2.png")]
    assert len(enrolled.mark(stained(2), (100, 20, 130, 50))) == 1


def test_unenrolling_an_image_that_is_not_enrolled_removes_none(taught, plates):
    for sources in ([plates / "good", plates / "next.png"], plates / "absent.png", []):
        with pytest.raises(RoverError, match="Nothing was unenrolled"):
            taught.unenroll(sources)
    assert len(taught.enroll(plates / "good").unchanged) == GOOD_IMAGES


def test_marks_outlast_all_the_good_images(taught, plates):
    assert len(taught.unenroll(plates / "good" / "[1-9].png")) == GOOD_IMAGES - 1
    assert taught.inspect(stained(0)).verdict == "good"
    taught.unenroll(plates / "good")
    with pytest.raises(RoverError, match="no good images"):
        finds_rust(taught)
    taught.enroll(plates / "good")
    assert finds_rust(taught)
