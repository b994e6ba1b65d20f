"""Pictures to an MP4, and a short one back to pictures."""

import io
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import BinaryIO

import av
from PIL import Image

from rover_agent.media.video_colour import Matrix

_MILLISECOND = Fraction(1, 1000)


def write_mp4(
    file: BinaryIO, pictures: Iterable[tuple[float, Image.Image]], size: tuple[int, int]
) -> None:
    """Each picture comes with the seconds at which it is shown, and is scaled to `size`."""
    width, height = (side + side % 2 for side in size)  # H.264 needs even sides
    with av.open(file, "w", format="mp4") as video:
        stream = video.add_stream("h264", width=width, height=height, time_base=_MILLISECOND)
        stream.options = {"preset": "veryfast"}
        # FFmpeg converts with this matrix. Unless told, players assume another for large frames.
        stream.codec_context.colorspace = Matrix.BT601
        stamp = -1
        for seconds, picture in pictures:
            frame = av.VideoFrame.from_image(picture.resize((width, height)))
            stamp = max(stamp + 1, round(seconds * 1000))
            frame.pts = stamp
            frame.time_base = _MILLISECOND
            video.mux(stream.encode(frame))
        video.mux(stream.encode())


def read_mp4(data: bytes) -> Iterator[tuple[float, Image.Image]]:
    """What `write_mp4` was given."""
    with av.open(io.BytesIO(data), "r", format="mp4") as video:
        for frame in video.decode(video=0):
            yield frame.time, frame.to_image()
