"""Files that an earlier release stored, and that today's readers take differently."""

import pytest
from PIL import ImageOps

from rover_agent import RoverError
from rover_agent.errors import BadImage
from rover_agent.media.decode import decode
from rover_agent.video.recorder import Recorder
from tests.clips import walk, write_video
from tests.fakes import ColourEncoder, open_memory


def test_a_file_that_can_no_longer_be_decoded_is_reembedded_from_its_copy(
    filled, photos, tmp_path, monkeypatch
):
    def without_png(data, name):
        if data.startswith(b"\x89PNG"):
            raise BadImage("This needs an extra.")
        return decode(data, name)

    monkeypatch.setattr("rover_agent.memory.pictures.decode", without_png)
    with open_memory(tmp_path / "memory", encoder=ColourEncoder(2)) as converted:
        assert converted.reembed() == 3


def test_old_boxes_are_not_drawn_on_frames_that_are_read_differently(memory, tmp_path, monkeypatch):
    clip = write_video(tmp_path / "clip.mp4", walk())
    add = Recorder.add
    with monkeypatch.context() as earlier:
        earlier.setattr(
            Recorder, "add", lambda own, at, time, image: add(own, at, time, ImageOps.flip(image))
        )
        memory.remember(clip)
    (track,) = memory.tracks(clip)
    assert memory.show(track.sightings[-1]).tobytes() == (
        memory.show(
            track.evidence.model_copy(update={"score": track.sightings[-1].score})
        ).tobytes()
    )
    with pytest.raises(RoverError, match="remember it again"):
        memory.export(clip, tmp_path / "tracked.mp4")
