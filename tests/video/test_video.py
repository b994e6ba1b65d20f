import json
import shutil
from datetime import UTC, datetime

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

from rover_agent import RoverError
from rover_agent.media.video import VideoFile
from rover_agent.video.pixel_cues import has_changed, thumbnail
from tests.clips import box_at, walk, write_video
from tests.fakes import LEFT, ColourEncoder, open_memory, picture
from tests.helpers import names, overlap, run_on_store, start_python, store_of

pytestmark = pytest.mark.contract

STILL = box_at(240, 160)


def follows(track, frames, step=10):
    return [hit.frame for hit in track.sightings] == list(frames) and all(
        overlap(hit.box, box_at(10 + hit.frame * step)) > 0.7 for hit in track.sightings
    )


@pytest.mark.parametrize("ending", [".mp4", ".MOV", ".avi", ".mkv", ".webm", ".gif"])
def test_each_container_gives_one_track_and_one_hit(memory, tmp_path, ending):
    clip = write_video(tmp_path / f"café 1{ending}", walk(frames=12), rate=5)
    report = memory.remember(tmp_path / "*.*")
    assert (report.added, report.failed) == ([str(clip)], [])
    (track,) = memory.tracks(clip)
    assert track.label == "cup"
    assert follows(track, range(12))
    assert [hit.time for hit in track.sightings] == pytest.approx([at / 5 for at in range(12)])
    (hit,) = memory.find("cup")
    assert (hit.entity, hit.time) == (track.entity, pytest.approx(hit.frame / 5))
    assert memory.remember(clip).unchanged == [str(clip)]


def test_a_video_is_known_by_content_and_a_playlist_is_not_followed(memory, tmp_path):
    clip = write_video(tmp_path / "a.mp4", walk(frames=4)).rename(tmp_path / "wrong.jpg")
    (tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile '{clip.name}'\n")
    (tmp_path / "empty.mkv").touch()
    report = memory.remember([clip, tmp_path / "list.mp4", tmp_path / "empty.mkv"])
    assert (names(report.added), names(report.failed)) == (["wrong.jpg"], ["list.mp4", "empty.mkv"])


def test_portrait_video_is_turned_upright(memory, tmp_path):
    sideways = [image.rotate(90, expand=True) for image in walk(frames=6)]
    memory.remember(clip := write_video(tmp_path / "phone.mp4", sideways, rotation=-90))
    assert follows(memory.tracks(clip)[0], range(6))


def test_sampling_follows_true_timestamps(memory, tmp_path):
    times = [0, 0.1, 0.2, 0.55, 0.6, 1.7, 1.8, 2.0]
    clip = write_video(tmp_path / "variable.mp4", walk(frames=8, step=4), times=times)
    assert memory.remember(clip, fps=2).failed == []
    (track,) = memory.tracks(clip)
    assert [(hit.frame, hit.time) for hit in track.sightings] == [
        (0, 0),
        (3, 0.55),
        (5, 1.7),
        (7, 2),
    ]
    assert memory.remember(clip, fps=30).added
    assert len(memory.tracks(clip)[0].sightings) == 8


def test_a_folder_is_frames_in_natural_order_only_when_it_has_a_rate(memory, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for at, image in enumerate(walk(frames=12)):
        image.save(folder / f"frame{at}.png")
    assert memory.remember(folder, frame_rate=4).added == [str(folder)]
    assert follows(memory.tracks(folder)[0], range(12))
    assert memory.remember(folder, frame_rate=4).unchanged
    assert len(memory.remember(folder, fps=4).added) == 12


@pytest.mark.parametrize("ending", [".mp4", ".mkv", ".avi"])
def test_a_cut_off_file_keeps_what_could_be_read(memory, tmp_path, ending):
    options = {"movflags": "faststart"} if ending == ".mp4" else None
    noise = np.random.default_rng(0).integers(-9, 9, (24, 240, 320, 1))
    frames = [
        Image.fromarray(np.uint8(image + grain)) for image, grain in zip(walk(), noise, strict=True)
    ]
    clip = write_video(tmp_path / f"cut{ending}", frames, options=options)
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3])
    report = memory.remember(clip)
    (track,) = memory.tracks(clip)
    assert report.added == [str(clip)]
    assert 0 < track.sightings[-1].frame < 23
    assert f"up to frame {track.sightings[-1].frame} at" in report.failed[0].reason
    assert memory.remember(clip).failed == report.failed


def test_an_interrupted_ingest_resumes_with_the_same_identity(memory, tmp_path):
    def interrupt(done, total, source):
        if done > 0.6:
            raise KeyboardInterrupt

    clip = write_video(tmp_path / "long.mp4", walk(frames=40, step=6))
    with pytest.raises(KeyboardInterrupt):
        memory.remember(clip, progress=interrupt)
    (before,) = memory.tracks(clip)
    shares = []
    assert memory.remember(clip, progress=lambda done, *_: shares.append(done)).added
    (after,) = memory.tracks(clip)
    assert after.entity == before.entity
    assert min(share for share in shares if share) == pytest.approx(len(before.sightings) / 40)
    assert follows(after, range(40), step=6)


@pytest.mark.folder_only
def test_two_processes_and_a_kill_leave_one_whole_track(tmp_path):
    code = """
import sys
from tests.fakes import open_memory
memory = open_memory(sys.argv[1])
memory.remember(sys.argv[2], progress=lambda done, *_: done > 0.5 and print(flush=True))
"""
    clip = write_video(tmp_path / "long.mp4", walk(frames=60, step=4))
    with (
        start_python(code, tmp_path / "m", clip) as one,
        start_python(code, tmp_path / "m", clip) as two,
    ):
        one.stdout.readline()
        one.kill()
        two.stdout.read()
    with open_memory(tmp_path / "m") as memory:
        assert memory.remember(clip).failed == []
        (track,) = memory.tracks(clip)
    assert follows(track, range(60), step=4)


def test_unchanged_frames_cost_no_model_pass_and_no_storage(memory, encoder, tmp_path):
    idle = [picture(apple=STILL)]
    counts = []
    for length in (10, 100):
        clip = write_video(
            tmp_path / f"{length}.mp4", idle * length + walk(frames=6, apple=STILL) + idle * length
        )
        encoder.passes = 0
        memory.remember(clip)
        apple, cup = memory.tracks(clip)
        assert (len(apple.sightings), len(cup.sightings)) == (2 * length + 6, 6)
        assert encoder.passes <= 8
        counts.append(store_of(memory).sources.counts()["default"]["objects"])
    assert counts[1] == 2 * counts[0]


def test_shake_noise_and_exposure_are_no_change_but_a_small_object_is():
    scene = np.asarray(picture((960, 540), apple=(100, 100, 400, 300)), float)
    noise = np.random.default_rng(0).normal(0, 6, scene.shape)
    same = 0.85 * np.roll(scene, 3, axis=1) + noise
    visited = same.copy()
    visited[400:424, 700:710] = 30
    first, *later = (
        thumbnail(Image.fromarray(np.uint8(p.clip(0, 255)))) for p in (scene, same, visited)
    )
    assert [has_changed(first, other) for other in later] == [False, True]


def test_tracks_survive_an_occlusion_and_a_crossing(memory, tmp_path):
    frames = [
        picture(
            apple=box_at(250 - 10 * at), **({} if 10 <= at < 15 else {"cup": box_at(10 + 10 * at)})
        )
        for at in range(24)
    ]
    memory.remember(clip := write_video(tmp_path / "cross.mp4", frames))
    tracks = {track.label: track for track in memory.tracks(clip)}
    assert len(memory.tracks(clip)) == 2
    assert follows(tracks["cup"], range(24))
    assert len(tracks["apple"].sightings) == 24


def test_near_compares_paths(memory, tmp_path):
    frames = walk(frames=18, apple=box_at(240), banana=box_at(10, 165))[8:]
    memory.remember(write_video(tmp_path / "a.mp4", frames))
    (hit,) = memory.find("cup", near="apple")
    assert hit.frame == 9
    assert memory.find("cup", near="apple", until=0.2) == memory.find("apple", near="banana") == []


def test_a_track_ends_at_a_scene_cut(memory, tmp_path):
    outdoors = [
        picture(cactus=[(0, 0, 320, 50), (0, 140, 320, 240)], cup=box_at(70 + at))
        for at in range(6)
    ]
    memory.remember(clip := write_video(tmp_path / "cut.mp4", walk(frames=6) + outdoors))
    cups = [track for track in memory.tracks(clip) if track.label == "cup"]
    assert [(t.sightings[0].frame, t.sightings[-1].frame) for t in cups] == [(0, 5), (6, 11)]


def test_a_live_source_is_searchable_as_it_goes_and_continues_after_a_restart(memory, tmp_path):
    frames = walk()
    with memory.stream("gate") as stream:
        for at, image in enumerate(frames[:18]):
            stream.push(np.asarray(image), at / 8)
        assert memory.find("cup")[0].source == "stream:gate"
        with pytest.raises(RoverError, match="later time"):
            stream.push(frames[0], 0.5)
    with open_memory(tmp_path / "memory") as reopened, reopened.stream("gate") as stream:
        for at in range(18, 24):
            stream.push(frames[at], at / 8)
    (track,) = memory.tracks("stream:gate")
    assert follows(track, range(24))


def test_times_and_places_come_from_the_container_and_from_exif(memory, tmp_path):
    tags = {"creation_time": "2020-03-01T10:00:00Z", "location": "+48.8500-002.2500/"}
    memory.remember(write_video(tmp_path / "a.mp4", walk(), tags=tags))
    (hit,) = memory.find("cup", since="2020-03-01T10:00:02Z", until="2020-03-01T10:00:05Z")
    assert (hit.time, hit.seen_at) == (2, datetime(2020, 3, 1, 10, 0, 2, tzinfo=UTC))
    assert hit.gps == pytest.approx((48.85, -2.25), abs=1e-3)
    assert memory.find("cup", since="2020-03-01T10:00:04Z") == memory.find("cup", since=4) == []
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "S", 2: (33, 30, 0), 3: "E", 4: (151, 15, 0)})
    picture(apple=LEFT).save(tmp_path / "a.jpg", exif=exif)
    assert memory.ground("apple", tmp_path / "a.jpg")[0].gps == (-33.5, 151.25)


def test_a_sighting_is_drawn_on_its_own_frame_while_the_file_lasts(memory, tmp_path):
    memory.remember(clip := write_video(tmp_path / "a.mp4", walk()))
    (track,) = memory.tracks(clip)
    late = track.sightings[20]
    assert np.argmax(VideoFile("a", clip).picture_at(20, late.time).getpixel((235, 90))) == 2
    assert memory.show(late).tobytes() != memory.show(track.evidence).tobytes()
    clip.unlink()
    stored = track.evidence.model_copy(update={"score": late.score})
    assert memory.show(late).tobytes() == memory.show(stored).tobytes()


def test_exports(memory, tmp_path):
    memory.remember(clip := write_video(tmp_path / "a.mp4", walk(frames=8)), fps=4)
    for name in ("out.mp4", "out.png", "out.txt", "out.json"):
        memory.export(clip, tmp_path / name)
    rows = np.loadtxt(tmp_path / "out.txt", delimiter=",")
    assert rows[:, 0].tolist() == [1, 3, 5, 7]
    assert rows[0, 2:6].tolist() == pytest.approx([11, 61, 50, 70], abs=2)
    coco = json.loads((tmp_path / "out.json").read_bytes())
    assert [(a["image_id"], a["track_id"]) for a in coco["annotations"]] == list(
        map(tuple, rows[:, :2])
    )
    with av.open(str(tmp_path / "out.mp4")) as video:
        assert [frame.time for frame in video.decode(video=0)][:7] == [at / 8 for at in range(7)]
    assert Image.open(tmp_path / "out.png").width > 800
    for target, complaint in ((clip, "overwritten"), (tmp_path / "out.doc", "no known ending")):
        with pytest.raises(RoverError, match=complaint):
            memory.export(clip, target)


@pytest.mark.folder_only
def test_a_video_survives_reembedding_and_is_forgotten_whole(memory, tmp_path):
    memory.remember(clip := write_video(tmp_path / "a.mp4", walk()))
    entity = memory.name(memory.tracks(clip)[0], "a secret name")
    with open_memory(tmp_path / "memory", encoder=ColourEncoder(2)) as converted:
        converted.reembed()
        converted.remember(shutil.copy(clip, tmp_path / "b.mp4"))
        assert [hit.entity for hit in converted.find("cup")] == [entity] * 2
        converted.forget(tmp_path / "*.mp4")
    for table in ("recordings", "samples", "tracks", "points", "entities", "objects", "previews"):
        assert run_on_store(memory, f"SELECT * FROM {table}") == []
    assert b"a secret name" not in (tmp_path / "memory" / "memory.sqlite").read_bytes()
