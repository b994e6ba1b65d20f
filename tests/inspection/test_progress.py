import pytest

from rover_agent import Inspector, RoverError
from tests.clips import write_video
from tests.fakes import RIGHT, ColourSurface, picture


@pytest.fixture
def model():
    return ColourSurface()


@pytest.fixture(params=["enroll", "inspect_all"])
def run(request, memory, model):
    inspector = Inspector(memory, "plate", model=model)
    inspector.enroll(picture(cup=RIGHT))
    model.passes = 0
    return getattr(inspector, request.param)


@pytest.fixture
def clip(tmp_path):
    frames = [picture(cup=(240 - 8 * at, 60, 300, 140)) for at in range(8)]
    return write_video(tmp_path / "line.mp4", frames, rate=2)


def test_each_frame_counts_as_a_share_of_its_video(run, clip):
    calls = []
    run([picture(cup=RIGHT), clip], progress=lambda *call: calls.append(call))
    assert [done for done, _, _ in calls] == [1, 1, 1.25, 1.5, 1.75, 2]
    assert calls[-1] == (2, 2, str(clip))


def test_raising_from_progress_stops_a_video(run, clip, model):
    def cancel(done, total, source):
        raise RoverError("Cancelled.")

    with pytest.raises(RoverError, match="Cancelled"):
        run(clip, progress=cancel)
    assert model.passes == 1
