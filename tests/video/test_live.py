import logging
import socket
import time
import traceback
from contextlib import closing

import pytest

from rover_agent import RoverError
from rover_agent.media.camera import RECEPTION, Backlog, Camera, Shot
from rover_agent.media.camera_address import CameraAddress
from tests.cameras import PASSWORD, camera
from tests.clips import moving, write_video
from tests.fakes import picture
from tests.helpers import serving, vary
from tests.video.test_events import GATE, THERE


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    vary(monkeypatch, RECEPTION, first_pause=0.05)


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_a_camera_that_hangs_up_is_followed_and_its_password_is_kept_nowhere(
    memory, tmp_path, caplog, scheme
):
    caplog.set_level(logging.DEBUG)
    with camera(scheme, moving(cup=[None] * 16 + THERE + [None]), drops_at=[12]) as server:
        url = f"{server.url}?pwd={PASSWORD}"
        memory.zone("gate", GATE, source=url)
        memory.watch("cup", zone="gate", source=url)
        with memory.stream(url) as stream, closing(stream.follow(url)) as events:
            event = next(events)
        assert server.connections == 2
    assert (event.kind, event.direction) == ("cross", "right")
    assert event.source == stream.source == memory.sources()[0]
    assert len(memory.events(zone="gate", source=url)) == 1
    assert memory.timeline(source=url)
    memory.close()
    stored = b"".join(file.read_bytes() for file in (tmp_path / "memory").glob("memory.*"))
    assert PASSWORD.encode() not in stored
    assert PASSWORD not in caplog.text + event.model_dump_json()


@pytest.mark.parametrize(
    ("scheme", "wrong", "complaint"),
    [
        ("rtsp", ("admin", "guest"), "refused the user name or the password"),
        ("http", ("admin", "guest"), "refused the user name or the password"),
        ("http", ("/video", "/vidoe"), "gives no video at this address"),
    ],
)
def test_a_wrong_login_or_path_is_not_tried_again(memory, scheme, wrong, complaint):
    with (
        camera(scheme, [picture()]) as server,
        pytest.raises(RoverError, match=complaint) as raised,
    ):
        next(memory.stream("cam").follow(server.url.replace(*wrong)))
    assert server.refusals <= 2
    assert raised.value.__context__ is None
    assert PASSWORD not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "url",
    [
        f"rtsp://admin:p@x#{PASSWORD}@127.0.0.1/video",
        f"rtsp://admin:12/{PASSWORD}@127.0.0.1/video",
        f"rtsp://admin:[{PASSWORD}@127.0.0.1/video",
        f"ftp://admin:{PASSWORD}@127.0.0.1/video",
        f"admin:{PASSWORD}@127.0.0.1/video",
    ],
)
def test_a_malformed_address_is_refused_without_being_shown(memory, url):
    with pytest.raises(RoverError) as raised:
        next(memory.stream("cam").follow(url))
    with pytest.raises(RoverError) as refused:
        memory.zone("gate", GATE, source=url)
    assert PASSWORD not in "".join(traceback.format_exception(raised.value)) + str(refused.value)


def test_a_camera_goes_on_where_a_stream_is_ahead_and_is_forgotten_by_its_url(memory, caplog):
    with camera("http", moving(cup=[100])) as server, memory.stream(server.url) as stream:
        stream.push(picture(), time=600)
        memory.watch("cup")
        with closing(stream.follow(server.url)) as events:
            assert next(events).time >= 600
    assert "ahead of the clock" in caplog.text
    assert memory.forget(server.url) == [stream.source]


def test_two_cameras_of_one_host_have_two_names_whatever_the_login():
    urls = ["rtsp://a:b@nvr/1", "RTSP://c:d%40@nvr/1", "rtsp://nvr/2", "rtsp://nvr/1?channel=2"]
    first, same, *others = (CameraAddress.of(url).name for url in urls)
    assert first == same
    assert CameraAddress.of("http://nvr/?pwd=a").name == CameraAddress.of("http://nvr/?pwd=b").name
    assert len({first, *others}) == 3


def test_a_camera_that_is_off_is_waited_for(monkeypatch, caplog):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"rtsp://admin:{PASSWORD}@127.0.0.1:{unheard.getsockname()[1]}/video"
        away = Camera(CameraAddress.of(url))
        pauses = []

        def pause(seconds):
            pauses.append(seconds)
            if len(pauses) == 3:
                away._stopped.set()

        monkeypatch.setattr(away._stopped, "wait", pause)
        assert list(away.shots(8)) == []
    assert pauses == [0.05, 0.1, 0.2]
    assert caplog.text.count("Trying again") == 1
    assert PASSWORD not in caplog.text


def test_a_reader_that_is_behind_gets_fewer_frames_and_no_old_ones():
    backlog = Backlog(fps=8)
    for at in range(300):
        backlog.put(Shot(at / 30, True, picture))
    taken = [shot.time for shot in iter(lambda: backlog.take(0), None)]
    assert taken[0] >= 10 - RECEPTION.longest_delay - 0.2
    assert taken[-1] > 9.8
    assert 5 < len(taken) < 20
    for at in range(300, 330):
        backlog.put(Shot(at / 30, True, picture))
        taken.append(getattr(backlog.take(0), "time", None))
    assert sum(seconds is not None for seconds in taken[-30:]) == 8


def test_a_slow_reader_keeps_up_with_the_camera(monkeypatch):
    vary(monkeypatch, RECEPTION, longest_delay=0.3)
    with (
        camera("http", [picture()]) as server,
        closing(Camera(CameraAddress.of(server.url)).shots(8)) as shots,
    ):
        first = next(shots)
        sent = server.next_picture
        while server.next_picture < sent + 16:
            time.sleep(0.05)
        assert next(shots).time > first.time + 0.5


def test_a_finished_video_at_a_url_loses_no_frame_when_it_breaks_off(memory, tmp_path):
    frames = moving(cup=THERE + THERE[::-1])
    clip = write_video(tmp_path / "a.mp4", frames, options={"movflags": "faststart"}).read_bytes()
    lengths = [len(clip) * 2 // 3]

    def respond(path, body):
        return 200, {"Content-Length": len(clip)}, clip[: lengths.pop()] if lengths else clip

    memory.zone("gate", GATE, source="cam")
    memory.watch("cup", zone="gate")
    with serving(respond) as host:
        assert len(list(memory.stream("cam").follow(f"http://{host}/a.mp4"))) == 1
        assert list(memory.stream("cam").follow(f"http://{host}/a.mp4")) == []
    (track,) = memory.tracks("stream:cam")
    assert [hit.time for hit in track.sightings] == [at / 8 for at in range(len(frames))]


def test_a_video_at_a_url_that_is_cut_off_ends_with_an_error(memory, tmp_path):
    clip = write_video(tmp_path / "a.mp4", moving(cup=THERE), options={"movflags": "faststart"})
    half = clip.read_bytes()[: clip.stat().st_size * 2 // 3]
    with serving(lambda *_: (200, {}, half)) as host, pytest.raises(RoverError, match="cut off"):
        list(memory.stream("cam").follow(f"http://{host}/a.mp4"))


def test_a_playlist_cannot_name_a_file(memory, tmp_path):
    secret = write_video(tmp_path / "secret.ts", moving(cup=THERE))
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:3,\nfile://{secret}\n#EXT-X-ENDLIST\n"
    headers = {"Content-Type": "application/vnd.apple.mpegurl"}
    with (
        serving(lambda *_: (200, headers, playlist.encode())) as host,
        pytest.raises(RoverError, match="gives no video"),
    ):
        list(memory.stream("cam").follow(f"http://{host}/list.m3u8"))
    assert memory.sources() == []
