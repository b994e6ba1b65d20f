"""Which files are videos, and when their frames are shown."""

import struct
from datetime import UTC, datetime

import av
import numpy as np
import pytest
from PIL import Image

from rover_agent.media.sampling import sampled
from rover_agent.media.signatures import video_format
from rover_agent.media.video import VideoFile
from tests.clips import copy_packets, encode_video, walk, write_video
from tests.helpers import names

STEP = 4


def moving(count=50, size=(320, 240)):
    """The cup's place tells each frame's number."""
    return [image.resize(size) for image in walk(frames=count, step=STEP)]


def number_of(picture):
    row = np.asarray(picture.resize((320, 240)), int)[95]
    left = np.argmax(row[:, 2] - row[:, 0] > 100)
    return round((left - 10) / STEP)


def shown(path):
    """Each frame's number and time, having checked that `picture_at` finds the same pictures."""
    video = VideoFile(path.name, path)
    frames = list(video.frames())
    for frame in [*frames[::7], frames[-1]]:
        assert video.picture_at(frame.position, frame.time) == frame.load()
    return [number_of(frame.load()) for frame in frames], [frame.time for frame in frames]


def seconds(numbers, rate=25, start=0):
    return pytest.approx([start + number / rate for number in numbers], abs=0.002)


@pytest.mark.parametrize(
    ("name", "codec", "rate", "options"),
    [
        ("a.MTS", "h264", 25, {"kind": "mpegts"}),
        ("a.m2ts", "h264", 50, {}),
        ("a.ts", "libx265", 25, {}),
        ("a.m2t", "mpeg2video", 25, {"max_b_frames": 2}),
        ("a.mpg", "mpeg1video", 25, {}),
        ("a.vob", "mpeg2video", 25, {"max_b_frames": 2}),
        ("a.mod", "mpeg2video", 25, {"kind": "vob"}),
        ("a.m2v", "mpeg2video", 30, {"max_b_frames": 2}),
        ("a.mxf", "mpeg2video", 25, {}),
        ("a.3gp", "h263", 15, {"size": (352, 288)}),
        ("a.wmv", "wmv2", 25, {}),
        ("a.flv", "flv", 10, {}),
        ("b.flv", "h264", 25, {}),
        ("a.avi", "h264", 25, {}),
        ("b.avi", "mpeg4", 25, {"max_b_frames": 2}),
        ("a.rm", "rv20", 25, {}),
        ("a.ogv", "libvpx", 25, {}),
        ("a.ivf", "libvpx", 25, {}),
        ("a.y4m", "rawvideo", 25, {}),
        ("a.dv", "dvvideo", 25, {"size": (720, 576)}),
        ("a.h264", "h264", 10, {}),
        ("a.hevc", "libx265", 30, {}),
        ("a.m4v", "mpeg4", 10, {"kind": "m4v"}),
        ("a.mjpeg", "mjpeg", 25, {"pix_fmt": "yuvj420p"}),
        ("no ending", "h264", 25, {"kind": "h264"}),
        ("wrong.h264", "libx265", 25, {"kind": "hevc"}),
    ],
)
def test_each_format_is_read_whole_with_true_times(memory, tmp_path, name, codec, rate, options):
    options = dict(options)
    frames = moving(30, options.pop("size", (320, 240)))
    (folder := tmp_path / "clips").mkdir()
    clip = encode_video(folder / name, frames, codec, rate, **options)
    assert shown(clip) == (list(range(30)), seconds(range(30), rate))
    assert VideoFile(name, clip).facts().duration == pytest.approx(30 / rate, abs=0.11)
    report = memory.remember(folder, fps=2)
    assert (report.added, report.failed) == ([str(clip)], [])
    assert memory.find("cup")[0].source == str(clip)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.mpg", "a.flv", "a.wmv"])
def test_longer_sound_does_not_make_a_video_cut_off(tmp_path, name):
    codec = {"a.mpg": "mpeg2video", "a.wmv": "wmv2"}.get(name, "h264")
    clip = encode_video(tmp_path / name, moving(20), codec, sound=(0, 3))
    assert shown(clip) == (list(range(20)), seconds(range(20)))


def test_other_files_with_the_endings_of_videos_are_skipped(memory, photos):
    source = "Grid.render();\n" * 500
    for name in ("app.ts", "app.mts", "go.mod"):
        (photos / name).write_text(source)
    (photos / "genes.txt").write_text("G" * 5000)
    (photos / "song.ogg").write_bytes(b"OggS" + bytes(24) + b"\x01vorbis" + bytes(99))
    report = memory.remember(photos)
    assert (len(report.added), len(report.skipped), report.failed) == (3, 5, [])


@pytest.mark.parametrize("ending", [".ts", ".m2ts", ".mpg", ".h264", ".hevc", ".wmv", ".m3u8"])
def test_no_ending_makes_a_playlist_open_other_files(memory, tmp_path, ending):
    clip = encode_video(tmp_path / "real.ts", moving(5), "h264")
    playlist = tmp_path / f"list{ending}"
    playlist.write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{clip}\n#EXT-X-ENDLIST\n")
    report = memory.remember(playlist)
    assert (report.added, names(report.failed)) == ([], [playlist.name])


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "h264"),
        ("a.mkv", "h264"),
        ("a.ts", "h264"),
        ("b.ts", "mpeg2video"),
        ("b.mp4", "libx265"),
        ("c.mp4", "mpeg4"),
        ("a.webm", "libvpx"),
    ],
)
def test_a_clip_that_starts_before_its_first_keyframe_keeps_its_times(
    memory, tmp_path, name, codec
):
    whole = encode_video(tmp_path / f"whole {name}", moving(), codec, gop_size=25, max_b_frames=0)
    if name.endswith(".ts"):
        with av.open(str(whole)) as video:
            start = [packet.pos for packet in video.demux(video=0)][5]
        (clip := tmp_path / name).write_bytes(whole.read_bytes()[start - 100 :])
    else:
        clip = copy_packets(whole, tmp_path / name, skipped=5, shift=-0.2)
    numbers, times = shown(clip)
    assert numbers == list(range(numbers[0], 50)) and 5 < numbers[0] <= 25
    assert times == seconds(numbers, start=-0.2)
    assert memory.remember(clip).failed == []
    assert memory.tracks(clip)[0].start == times[0]


def test_frames_that_an_edit_list_trims_are_not_shown(tmp_path):
    whole = encode_video(tmp_path / "whole.mp4", moving(), "h264")
    clip = copy_packets(whole, tmp_path / "trimmed.mp4", shift=-0.8)
    assert shown(clip) == (list(range(20, 50)), seconds(range(30)))
    data = bytearray(clip.read_bytes())
    struct.pack_into(">I", data, data.index(b"elst") + 12, 400)  # the edit's milliseconds
    clip.write_bytes(data)
    assert shown(clip) == (list(range(20, 30)), seconds(range(10)))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_times_count_from_the_start_of_the_sound(tmp_path, name):
    clip = encode_video(tmp_path / name, moving(25), "h264", first=25, sound=(0, 2))
    assert shown(clip)[1] == pytest.approx([1 + at / 25 for at in range(25)], abs=0.02)
    assert VideoFile(name, clip).facts().duration == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("second_start", [0, 10, 90_000])
@pytest.mark.parametrize(("name", "codec"), [("a.ts", "h264"), ("a.vob", "mpeg2video")])
def test_joined_recordings_play_one_after_the_other(tmp_path, name, codec, second_start):
    clip = tmp_path / name
    first = encode_video(clip, moving()[:25], codec).read_bytes()
    second = encode_video(clip, moving()[25:], codec, first=second_start).read_bytes()
    clip.write_bytes(first + second)
    assert shown(clip) == (list(range(50)), seconds(range(50)))
    assert VideoFile(name, clip).facts().duration == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.m2ts"])
def test_one_picture_is_found_without_reading_every_frame(tmp_path, monkeypatch, name):
    clip = encode_video(tmp_path / name, moving(), "h264", gop_size=10, first=100)
    video = VideoFile(name, clip)
    frames = list(video.frames())
    monkeypatch.delattr(VideoFile, "frames")
    assert [number_of(video.picture_at(f.position, f.time)) for f in frames] == list(range(50))


def test_a_gif_that_is_cut_off_anywhere_is_reported(memory, tmp_path):
    data = write_video(tmp_path / "whole.gif", moving(4)).read_bytes()
    (folder := tmp_path / "cut").mkdir()
    second = data.index(b"\x21\xf9\x04", data.index(b"\x21\xf9\x04") + 1)
    for length in {*range(8, len(data), len(data) // 20), second + 1, second + 9, len(data) - 3}:
        (folder / f"{length}.gif").write_bytes(data[:length])
    report = memory.remember(folder)
    assert sorted(names(report.failed)) == sorted(file.name for file in folder.iterdir())
    assert str(folder / f"{len(data) - 3}.gif") in report.added


def test_a_still_gif_is_a_photo_and_bytes_after_the_end_do_no_harm(memory, tmp_path):
    Image.new("RGB", (20, 20)).save(still := tmp_path / "still.gif", loop=0)
    clip = write_video(tmp_path / "a.gif", moving(4))
    clip.write_bytes(clip.read_bytes() + b"made with a web page")
    assert video_format(still) is None
    assert memory.remember([still, clip]).failed == []


@pytest.mark.parametrize("sound", [None, (0, 2)])
@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.m2ts", "h264"), ("a.vob", "mpeg2video"), ("a.flv", "flv"), ("a.wmv", "wmv2")],
)
def test_a_cut_off_recording_is_kept_and_reported(memory, tmp_path, name, codec, sound):
    clip = encode_video(tmp_path / name, moving(), codec, sound=sound)
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2 + 51])
    report = memory.remember(clip, fps=2)
    assert (report.added, names(report.failed)) == ([str(clip)], [name])


NOON = "2021-05-01T12:00:00Z"
APPLE = "com.apple.quicktime.creationdate"


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"creation_time": NOON}, "12:00:00"),
        ({"creation_time": NOON, "com.android.version": "14"}, "11:59:57"),
        ({"creation_time": NOON, "com.android.capture.fps": "8"}, "11:59:57"),
        ({"creation_time": NOON, APPLE: "2021-05-01T13:30:00+0200"}, "11:30:00"),
        ({"creation_time": NOON, APPLE: "0001-01-01T00:00:00+0200"}, "12:00:00"),
        ({"creation_time": NOON, APPLE: "9999-12-31T23:59:59-0200"}, "12:00:00"),
        ({"creation_time": "1970-01-01T00:00:09Z"}, None),
        ({"creation_time": "2236-02-07T06:28:16Z"}, None),
    ],
)
def test_the_start_of_a_recording(memory, tmp_path, tags, expected):
    options = {"movflags": "use_metadata_tags"}
    clip = write_video(tmp_path / "a.mp4", walk(), tags=tags, options=options)
    memory.remember(clip)
    start = datetime.fromtimestamp(clip.stat().st_mtime - 3, UTC)
    if expected is not None:
        start = datetime.fromisoformat(f"2021-05-01T{expected}Z")
    assert memory.tracks(clip)[0].first_seen.timestamp() == pytest.approx(
        start.timestamp(), abs=0.01
    )


def test_sampling_takes_the_first_frame_of_each_interval(tmp_path):
    clip = encode_video(tmp_path / "a.mkv", moving(31), "h264", rate=30)
    frames = sampled(VideoFile("a", clip).frames(), fps=3)
    assert [frame.position for frame in frames] == [0, 10, 20, 30]
