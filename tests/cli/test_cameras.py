import json
import signal

import pytest

from tests.cameras import PASSWORD, camera
from tests.clips import moving, write_video
from tests.fakes import open_memory
from tests.helpers import start_python
from tests.video.test_events import GATE, THERE

pytestmark = pytest.mark.usefixtures("fake_models")


def test_zones_events_clips_and_cuts(cli, tmp_path):
    write_video(tmp_path / "dock.mp4", moving(cup=THERE))
    assert cli("zone", "gate", "160,0", "160,240", "--source", "dock.mp4").code == 0
    cli("remember", "dock.mp4")
    assert cli("zone", "--json").json[0]["points"] == [[160, 0], [160, 240]]
    listed = cli("events", "cup", "--zone", "gate", "--clips", "clips")
    assert "1 crossing (1 going right)" in listed.out
    assert len(list((tmp_path / "clips").glob("*-cross.mp4"))) == 1
    (event,) = cli("events", "--zone", "gate", "--json").json["events"]
    assert "From then on" in cli("split", event["evidence"]["id"], "--at", "1").out
    assert "X,Y" in cli("zone", "gate", "160,0", "160", "--source", "dock.mp4").err
    assert "Removed" in cli("zone", "gate", "--remove", "--source", "dock.mp4").out


def test_a_watch_is_tried_on_a_file_listed_and_removed(cli, tmp_path):
    write_video(tmp_path / "dock.mp4", moving(cup=THERE))
    cli("zone", "gate", "160,0", "160,240", "--source", "cam")
    command = ("watch", "dock.mp4", "--name", "cam", "--for", "cup", "--zone", "gate")
    (line,) = cli(*command).out.splitlines()
    assert json.loads(line)["direction"] == "right"
    assert cli(*command).out == ""
    assert cli("alerts", "--json").json["events"] == [json.loads(line)]
    assert cli("unwatch", 1).code == 0
    assert "No watch applies" in cli("watch", "dock.mp4").err


WATCH = """
import sys
from rover_agent.cli.app import main
from rover_agent.perception import perceiver
from tests.fakes import BlobDetector, ColourEncoder

perceiver._shared_encoder = lambda *_: ColourEncoder()
perceiver._shared_detector = lambda *_: BlobDetector()
sys.stderr = open(sys.argv.pop(), "a")
main()
"""


def test_a_killed_process_repeats_no_event_and_misses_none(tmp_path):
    low = [(x, 150) for x in THERE]
    frames = moving(cup=[None] * 8 + THERE[:21] + [THERE[20]] * 80, apple=[None] * 76 + low)
    with open_memory(tmp_path / "memory") as memory:
        memory.zone("gate", GATE, source="cam")
        memory.watch(zone="gate")
    labels = []
    with camera("rtsp", frames) as server:
        for ending in (signal.SIGKILL, signal.SIGTERM):
            options = ("--name", "cam", "-m", tmp_path / "memory", tmp_path / "log")
            with start_python(WATCH, "watch", server.url, *options) as process:
                lines = [process.stdout.readline()]
                process.send_signal(ending)
                lines += process.stdout.readlines()
            labels.append([json.loads(line)["evidence"]["label"] for line in lines])
    assert labels == [["cup"], ["apple"]]
    assert process.returncode == 0
    assert PASSWORD not in (tmp_path / "log").read_text()
