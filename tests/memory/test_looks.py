"""Quick and close looks: what they find, what they cost, and what they leave alone."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from rover_agent import RoverError, VisualMemory, ask
from rover_agent.geometry import areas
from rover_agent.memory import session_of
from rover_agent.memory.looks import BUDGET
from rover_agent.perception.protocols import Proposals
from rover_agent.perception.tiling import corner_zooms, zoom_on
from tests.clips import walk, write_video
from tests.fakes import (
    LEFT,
    BlobDetector,
    BlobSegmenter,
    ColourEncoder,
    NamingDetector,
    open_memory,
    picture,
)
from tests.helpers import overlap, store_of, vary

SMALL = (200, 90, 240, 135)


class ShortSighted(NamingDetector):
    """It frames every blob, but can name only those that take up a twentieth of its view."""

    def __init__(self):
        super().__init__()
        self.passes = 0

    def propose(self, image):
        self.passes += 1
        found = super().propose(image)
        is_large = areas(found.boxes) > 0.05
        return replace(found, probabilities=found.probabilities * is_large[:, None])


class Blind(BlobDetector):
    def propose(self, image):
        return Proposals(np.zeros((0, 4), "f"), np.zeros(0, "f"), np.zeros((0, 0), "f"))


@pytest.fixture
def detector():
    return ShortSighted()


@pytest.fixture
def segmenter():
    return BlobSegmenter()


@pytest.fixture
def looking(tmp_path, encoder, detector, segmenter):
    with open_memory(tmp_path / "memory", "default", encoder, detector, segmenter) as memory:
        yield memory


@pytest.fixture
def photo(looking, tmp_path):
    path = tmp_path / "small.png"
    picture(apple=LEFT, cup=SMALL).save(path)
    looking.remember(path)
    return path


@pytest.mark.contract
def test_a_quick_look_settles_a_doubt_and_is_kept(looking, photo, encoder, detector, segmenter):
    (before,) = looking.find("cup")
    assert not before.sure
    assert (encoder.passes, detector.passes) == (1, 1)

    (after,) = looking.ground("cup", photo)
    assert after.sure
    assert (after.id, after.box) == (before.id, before.box)
    assert (encoder.passes, detector.passes, segmenter.passes) == (2, 3, 0)

    assert looking.ground("cup", photo) == looking.find("cup") == [after]
    assert (encoder.passes, detector.passes) == (2, 3)


def test_nothing_in_doubt_costs_no_look(looking, photo, encoder):
    assert looking.ground("apple", photo)[0].sure
    assert ask(looking, "Is there an apple?").sure
    assert encoder.passes == 1


def test_an_unsure_answer_takes_a_quick_look(looking, photo):
    answer = ask(looking, "Is there a cup?")
    assert answer.text.startswith("Yes")
    assert answer.sure


def test_the_other_thing_of_a_relation_is_looked_at_too(looking, photo):
    assert not looking.find("apple left of the cup")[0].sure
    assert looking.ground("apple left of the cup", photo)[0].sure


def test_a_question_keeps_to_its_budget_however_often_it_is_asked(looking, encoder):
    looking.remember([picture(cup=SMALL, serial=serial) for serial in range(5)])
    for _ in range(3):
        answer = ask(looking, "How many cups are there?")
        assert encoder.passes == 5 + BUDGET.quick
        assert sum(hit.sure for hit in answer.evidence) == BUDGET.quick
        assert not answer.sure


@pytest.mark.contract
@pytest.mark.parametrize("is_file_gone", [False, True])
def test_a_close_look_finds_what_the_detector_missed(tmp_path, segmenter, encoder, is_file_gone):
    path = tmp_path / "large.png"
    box = (1000, 500, 1130, 640)
    picture((1600, 1200), cactus=box).save(path)
    with open_memory(tmp_path / "memory", "default", encoder, Blind(), segmenter) as memory:
        memory.remember(path)
        assert not any(hit.sure for hit in memory.find("cactus"))
        if is_file_gone:
            path.unlink()
        (hit,) = memory.find("cactus", closely=True)
        assert hit.sure
        assert overlap(hit.box, box) > 0.8
        spent = (encoder.passes, segmenter.passes)
        assert memory.find("cactus", closely=True) == memory.find("cactus") == [hit]
        assert (encoder.passes, segmenter.passes) == spent


def test_a_close_look_surveys_only_the_most_promising(looking, segmenter, monkeypatch):
    vary(monkeypatch, BUDGET, surveyed=2, pointed=0)
    looking.remember([picture(cup=LEFT, serial=serial) for serial in range(3)])
    looking.remember(picture(banana=LEFT))
    for _ in range(2):
        assert len(looking.find("cup", closely=True)) == 3
        assert segmenter.passes == 2
    # Photos that have been surveyed cost nothing, so the next question reaches others.
    looking.find("banana", closely=True)
    assert segmenter.passes == 4


def test_a_users_box_and_a_named_object_are_not_displaced(looking, tmp_path):
    given = (22, 62, 78, 138)
    (source,) = looking.remember(picture(apple=LEFT, cup=SMALL), boxes=[given]).added
    (cup,) = looking.find("cup")
    looking.name(cup.id, "Mabel")
    session = session_of(looking)
    before = {found.id: found.percept for found in session.objects_in(source)}
    looking.describe(source, closely=True)
    for found in session.objects_in(source):
        if found.id not in before:
            assert max(overlap(found.percept.box, box) for box in (given, cup.box)) <= 0.5
        elif found.percept.box == given:
            assert found.percept.guesses == before[found.id].guesses
            assert np.array_equal(found.percept.vector, before[found.id].vector)
    assert [hit.name for hit in looking.find("cup")] == ["Mabel"]


def test_a_look_by_another_detector_keeps_the_first_ones_guesses(looking, photo, tmp_path):
    before = [found.percept.guesses for found in session_of(looking).objects_in(photo)]
    with open_memory(tmp_path / "memory") as other:
        other.describe(photo, closely=True)
    after = [found.percept.guesses for found in session_of(looking).objects_in(photo)]
    assert after[: len(before)] == before
    assert after[len(before) :] == [None] * (len(after) - len(before))


@pytest.mark.contract
def test_forgetting_takes_the_looks_along(looking, photo, segmenter):
    looking.find("cup", closely=True)
    looking.forget(photo)
    assert looking.find("cup", min_score=0) == []
    looking.remember(photo)
    assert not looking.find("cup")[0].sure


def test_a_photo_that_is_forgotten_during_its_look_stays_forgotten(looking, photo, detector):
    propose = detector.propose

    def forget_first(image):
        detector.propose = propose
        looking.forget(photo)
        return propose(image)

    detector.propose = forget_first
    assert looking.ground("cup", photo) == []
    assert looking.sources() == []


def test_threads_that_ask_at_once_share_one_look(looking, photo, encoder):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: looking.ground("cup", photo), range(4)))
    assert all(hits[0].sure for hits in results)
    assert encoder.passes == 2


def test_a_shared_photo_is_not_written_to(looking, photo, encoder):
    guest = replace(session_of(looking), namespace="guest", shared=("default",))
    cup = guest.description("cup")
    assert not guest.ground(cup, photo, 5).hits[0].sure
    assert encoder.passes == 1
    with pytest.raises(RoverError, match="only videos or shared photos"):
        guest.ground(cup, photo, 5, look="close")


def test_a_close_look_at_videos_alone_is_refused(memory, tmp_path):
    assert memory.find("cup", closely=True) == []
    memory.remember(write_video(tmp_path / "clip.mp4", walk(frames=4)))
    with pytest.raises(RoverError, match="only videos"):
        memory.find("cup", closely=True)


def test_a_read_only_memory_answers_from_the_first_look(looking, photo, monkeypatch):
    monkeypatch.setattr(store_of(looking).database, "is_read_only", True)
    assert not looking.ground("cup", photo)[0].sure
    with pytest.raises(RoverError, match="read-only"):
        looking.ground("cup", photo, closely=True)


def test_a_detector_that_cannot_be_loaded_leaves_the_first_look(looking, photo, tmp_path, caplog):
    absent = tmp_path / "no-model"
    absent.mkdir()
    with (
        VisualMemory(tmp_path / "memory", encoder=ColourEncoder(), detector=absent) as memory,
        caplog.at_level(logging.WARNING),
    ):
        assert not memory.ground("cup", photo)[0].sure
    assert "No second look" in caplog.text


def test_an_outline_has_the_full_size_even_from_the_reduced_copy(memory, tmp_path):
    path = tmp_path / "large.png"
    picture((1600, 1200), cup=(400, 300, 800, 700)).save(path)
    (hit,) = memory.ground("cup", path)
    truth = np.zeros((1200, 1600), bool)
    truth[300:700, 400:800] = True
    for _ in range(2):
        mask = memory.outline(hit)
        assert mask.dtype == bool
        assert (mask & truth).sum() / (mask | truth).sum() > 0.95
        path.unlink(missing_ok=True)


def test_a_sighting_is_outlined_in_its_own_frame(memory, tmp_path):
    clip = write_video(tmp_path / "clip.mp4", walk())
    memory.remember(clip)
    (track,) = memory.tracks(clip)
    (view,) = memory.find("cup")
    sighting = max(track.sightings, key=lambda seen: abs(seen.frame - view.frame))
    rows, columns = np.nonzero(memory.outline(sighting))
    assert overlap((columns.min(), rows.min(), columns.max(), rows.max()), sighting.box) > 0.7
    clip.unlink()
    with pytest.raises(RoverError, match="not stored"):
        memory.outline(sighting)


def test_zooms_hold_their_box_and_are_finer_where_there_is_detail():
    assert zoom_on((300, 200, 320, 220), (640, 480)) == (85, 64, 469, 352)
    left, _, right, _ = zoom_on((300, 200, 320, 220), (4000, 3000))
    assert (left, right) == (0, 1200)
    assert zoom_on((0, 0, 500, 100), (640, 480)) is None
    assert corner_zooms((1, 1)) == [(0, 0, 1, 1)] * 4


def test_asking_again_examines_only_photos_that_were_added(looking, segmenter, monkeypatch):
    vary(monkeypatch, BUDGET, surveyed=2, pointed=0)
    looking.remember([picture(cup=LEFT, serial=serial) for serial in range(3)])
    looking.find("cup", closely=True)
    looking.remember(picture(cup=SMALL))
    for _ in range(2):
        assert all(hit.sure for hit in looking.find("cup", closely=True))
        assert segmenter.passes == 3


def test_further_questions_store_no_copies_of_a_mask(looking, photo):
    sizes = []
    for thing in ("kettle", "piano", "guitar", "ladder", "drum"):
        looking.ground(thing, photo, closely=True)
        sizes.append(len(session_of(looking).objects_in(photo)))
    assert len(set(sizes[2:])) == 1


def test_after_reembedding_a_photo_is_looked_at_afresh(looking, photo, tmp_path, segmenter):
    looking.describe(photo, closely=True)
    with open_memory(tmp_path / "memory", "default", ColourEncoder(2), None, segmenter) as memory:
        memory.reembed()
        memory.describe(photo, closely=True)
    assert segmenter.passes == 2


def test_a_close_look_starts_again_if_another_process_looked(looking, photo, detector, tmp_path):
    propose = detector.propose

    def look_elsewhere_first(image):
        detector.propose = propose
        with open_memory(tmp_path / "memory", detector=ShortSighted()) as other:
            other.ground("cup", photo)
        return propose(image)

    detector.propose = look_elsewhere_first
    looking.describe(photo, closely=True)
    passes = detector.passes
    looking.ground("apple", photo, closely=True)
    assert detector.passes == passes
