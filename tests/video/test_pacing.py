"""The models see few of a video's frames, and nothing that a user gets is lost by it."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from rover_agent import RoverError
from rover_agent.evidence import Box
from rover_agent.perception.percepts import Percept
from rover_agent.perception.protocols import Proposals
from rover_agent.video import recorder
from rover_agent.video.carrying import Template
from rover_agent.video.keeping import TrackClass
from tests.clips import box_at, walk, write_video
from tests.fakes import COLOURS, ColourEncoder, NamingDetector, open_memory, picture
from tests.helpers import overlap

STILL = box_at(240, 160)


class CountingDetector(NamingDetector):
    """Knows apples and cups, and sees nothing else."""

    def __init__(self):
        super().__init__(belief=0.99)
        self.passes = 0

    def propose(self, image):
        self.passes += 1
        found = super().propose(image)
        known = found.probabilities.any(axis=1)
        return Proposals(found.boxes[known], found.objectness[known], found.probabilities[known])


class BatchDetector(CountingDetector):
    batch_size = 8

    def __init__(self):
        super().__init__()
        self.batches = []

    def propose_many(self, images):
        self.batches.append(len(images))
        return [self.propose(image) for image in images]


class BatchEncoder(ColourEncoder):
    batch_size = 8

    def __init__(self):
        super().__init__()
        self.batches = []

    def encode_many(self, images):
        self.batches.append(len(images))
        return [self.encode(image) for image in images]


@pytest.fixture
def detector():
    return CountingDetector()


@pytest.fixture
def memory(tmp_path, encoder, detector):
    with open_memory(tmp_path / "memory", encoder=encoder, detector=detector) as opened:
        yield opened


@pytest.fixture
def tracks_in(memory, tmp_path):
    def remember(frames, rate=8):
        memory.remember(clip := write_video(tmp_path / "clip.mp4", frames, rate))
        return memory.tracks(clip)

    return remember


def frames_of(track):
    return [hit.frame for hit in track.sightings]


def lies_on(track, lefts):
    """Whether it is seen, and not merely interpolated, at each of these places."""
    return all(
        overlap(hit.box, box_at(left)) > 0.8 and hit.score > 0.9
        for hit, left in zip(track.sightings, lefts, strict=True)
    )


def test_a_steady_walk_takes_few_passes_and_has_a_box_in_each_frame(tracks_in, encoder, detector):
    (cup,) = tracks_in(walk(frames=40, step=6))
    assert lies_on(cup, range(10, 250, 6))
    assert detector.passes <= 13
    assert encoder.passes <= 5


def test_a_thing_that_enters_slowly_is_shown_whole_and_not_as_it_leaves(tracks_in, memory):
    lefts = [*[-42] * 30, *range(-42, 314, 4)]
    tracks_in([picture(cup=box_at(left), serial=at) for at, left in enumerate(lefts)])
    views = memory.find("cup", k=10, min_score=0, label="cup", all_hits=True)
    widths = [hit.box.x1 - hit.box.x0 for hit in views if hit.entity]
    assert max(widths) > 45


def test_a_view_has_its_tracks_class_whatever_the_detector_said_of_its_frame():
    view = Percept(Box(*STILL), "phone", 0.9, {"phone": 0.9}, (), np.ones(4), 0.0)
    assert TrackClass("car", 0.7).given_to(view).guesses == {"phone": 0.9, "car": 0.7}
    assert TrackClass("phone", 0.7).given_to(view).guesses == {"phone": 0.9}


def test_a_live_source_is_paced_too(memory, detector):
    with memory.stream("gate") as stream:
        for at, image in enumerate(walk(frames=40, step=6)):
            stream.push(image, at / 8)
    assert lies_on(memory.tracks("stream:gate")[0], range(10, 250, 6))
    assert detector.passes <= 13


def test_a_camera_may_reuse_its_buffer(memory):
    buffer = np.empty((240, 320, 3), np.uint8)
    with memory.stream("gate") as stream:
        for at, image in enumerate([*walk(frames=6), picture()]):
            buffer[:] = image
            stream.push(buffer, at / 8)
    assert memory.find("cup")[0].entity is not None


def test_a_carried_box_follows_a_turn(tracks_in):
    lefts = [*range(10, 100, 10), *range(100, 0, -10)]
    (cup,) = tracks_in([picture(cup=box_at(left)) for left in lefts])
    assert all(overlap(hit.box, box_at(lefts[hit.frame])) > 0.6 for hit in cup.sightings)
    assert frames_of(cup) == list(range(len(lefts)))


def test_fast_motion_gets_every_pass(tracks_in, detector):
    (cup,) = tracks_in(walk(frames=7, step=40))
    assert lies_on(cup, range(10, 290, 40))
    assert detector.passes >= 5


def test_a_low_frame_rate_gets_every_pass(tracks_in, detector):
    tracks_in(walk(frames=8), rate=2)
    assert detector.passes == 8


@pytest.mark.parametrize("first", range(8, 12))
def test_a_brief_visit_has_its_true_first_and_last_frame(tracks_in, first):
    visit = range(first, first + 3)
    frames = [
        picture(cup=box_at(10 + 6 * at), **({"apple": STILL} if at in visit else {}))
        for at in range(20)
    ]
    _, apple = tracks_in(frames)
    assert frames_of(apple) == list(visit)


@pytest.mark.parametrize("moment", range(8, 12))
def test_an_untracked_thing_in_one_frame_is_found(memory, tracks_in, moment):
    frames = walk(frames=20, step=6)
    frames[moment] = picture(cup=box_at(10 + 6 * moment), banana=(200, 150, 300, 230))
    assert [track.label for track in tracks_in(frames)] == ["cup"]
    assert memory.find("banana")[0].frame == moment


@pytest.mark.parametrize("still_frames", [0, 8])
def test_what_a_change_leaves_behind_is_read(memory, tracks_in, still_frames):
    place = (200, 130, 300, 230)
    frames = [picture(), picture(banana=place), *[picture(cactus=place)] * (1 + still_frames)]
    tracks_in(frames)
    assert (memory.find("banana")[0].frame, memory.find("cactus")[0].frame) == (1, 2)


def test_a_cut_between_two_passes_ends_the_track(tracks_in):
    hedge = [(0, 0, 320, 50), (0, 140, 320, 240)]
    outdoors = [picture(cactus=hedge, cup=box_at(50 + 4 * at)) for at in range(6)]
    before, after = tracks_in(walk(frames=9, step=4) + outdoors)
    assert (frames_of(before), frames_of(after)) == (list(range(9)), list(range(9, 15)))


def rough_ground(size):
    noise = np.random.default_rng(0).integers(70, 190, (size[1] // 20, size[0] // 20), np.uint8)
    return Image.fromarray(noise).resize(size, Image.Resampling.NEAREST).convert("RGB")


@pytest.mark.parametrize("frames", [13, 20])
def test_the_ground_in_a_box_does_not_pass_for_the_thing(tracks_in, frames):
    """The box of a thin thing matches best where it was, both before it comes and once it goes."""
    visit = range(5, 12)
    images = [rough_ground((320, 240)) for _ in range(frames)]
    for at, image in enumerate(images):
        draw = ImageDraw.Draw(image)
        draw.rectangle(box_at(10 + 4 * at, 10), COLOURS["cup"])
        if at in visit:
            draw.line((180, 110, 280, 210), COLOURS["apple"], width=9)
    _, apple = tracks_in(images)
    assert frames_of(apple) == list(visit)
    assert (apple.start, apple.end) == (5 / 8, 11 / 8)


def test_large_frames_are_stored_in_shorter_chunks(memory, monkeypatch):
    monkeypatch.setattr(recorder, "_CHUNK_PIXELS", 3 * 320 * 240)
    with memory.stream("gate") as stream:
        for at, image in enumerate(walk(frames=8)):
            stream.push(image, at / 8)
        assert len(memory.tracks("stream:gate")) == 1


def test_a_pan_gets_every_detector_pass(tracks_in, detector):
    ground = rough_ground((480, 240))
    ground.paste(picture(cup=box_at(0, 0)).crop(box_at(0, 0)), (200, 60))
    (cup,) = tracks_in([ground.crop((8 * at, 0, 8 * at + 320, 240)) for at in range(12)])
    assert lies_on(cup, range(200, 104, -8))
    assert detector.passes == 12


def test_a_file_goes_to_the_models_in_batches(tmp_path):
    encoder = BatchEncoder()
    detector = BatchDetector()
    frames = [image for image in walk(frames=20) for _ in range(2)]
    frames[4:6] = [picture(cup=box_at(30), banana=STILL)] * 2
    clip = write_video(tmp_path / "clip.mp4", frames)
    with open_memory(tmp_path / "memory", encoder=encoder, detector=detector) as memory:
        memory.remember(clip)
        assert lies_on(memory.tracks(clip)[0], [10 + 10 * (at // 2) for at in range(40)])
        assert memory.find("banana")[0].frame == 4
    assert detector.batches == [8, 8, 4]
    assert max(encoder.batches) > 1
    assert encoder.passes <= 6


def test_a_live_source_waits_for_no_batch(tmp_path):
    detector = BatchDetector()
    with open_memory(tmp_path / "memory", detector=detector) as memory, memory.stream("a") as live:
        for at, image in enumerate(walk(frames=8)):
            live.push(image, at / 8)
    assert set(detector.batches) == {1}


def test_a_batch_with_too_few_answers_is_refused(tmp_path):
    class Short(BatchDetector):
        def propose_many(self, images):
            return super().propose_many(images[:1])

    clip = write_video(tmp_path / "clip.mp4", walk())
    with (
        open_memory(tmp_path / "memory", detector=Short()) as memory,
        pytest.raises(RoverError, match="Proposals for each image"),
    ):
        memory.remember(clip)


@pytest.mark.parametrize("box", [(0, 0, 1, 1), (0, 100, 320, 100.4), (300, 200, 320, 240)])
def test_a_tiny_thin_or_cornered_box_stays_where_nothing_moves(box):
    image = picture(cup=STILL)
    assert Template(image, Box(*box)).follow(image, np.zeros(2)) == (box, True)


@pytest.mark.parametrize("missed", [2, 3, 5])
def test_a_parked_thing_that_the_detector_finds_late_gets_its_view(tmp_path, missed):
    class Late(CountingDetector):
        def propose(self, image):
            found = super().propose(image)
            kept = (found.probabilities[:, 1] == 0) | (self.passes > missed)
            return Proposals(found.boxes[kept], found.objectness[kept], found.probabilities[kept])

    frames = [picture(apple=box_at(10 + 2 * step, 20), cup=STILL) for step in range(40)]
    write_video(tmp_path / "late.mp4", frames)
    with open_memory(tmp_path / "late", detector=Late()) as memory:
        assert not memory.remember(tmp_path / "late.mp4").failed
        assert sorted(seen.label for seen in memory.timeline()) == ["apple", "cup"]
