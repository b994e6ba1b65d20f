"""Upright frames from video files."""

from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from rover_agent.errors import BadImage, missing_extra


def evenly_spaced_frames(path: Path, count: int) -> Iterator[Image.Image]:
    with missing_extra("train"):
        import av

    try:
        # Counted, since many files do not state their length.
        with path.open("rb") as file, av.open(file, "r") as video:
            total = sum(packet.size > 0 for packet in video.demux(video=0))
        wanted = {int((number + 0.5) * total / count) for number in range(count)}
        with path.open("rb") as file, av.open(file, "r") as video:
            for position, frame in enumerate(video.decode(video=0)):
                if position in wanted:
                    picture = Image.fromarray(frame.to_ndarray(format="rgb24"))
                    yield picture.rotate(frame.rotation, expand=True)
    except (OSError, IndexError, av.FFmpegError) as fault:
        raise BadImage(f"{path} cannot be read as a video ({fault}). Check it.") from fault
    if not total:
        raise BadImage(f"{path} holds no frames. Check it.")
