"""A decoded frame as a player shows it: in true colours, in its true shape, and upright."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from av import VideoFrame, VideoStream
from PIL import Image

from rover_agent.media.decode import check_size
from rover_agent.media.video_colour import srgb_pixels

# No camera's pixels are further from square. A header that says so is wrong.
_MOST_STRETCH = 8


@dataclass(frozen=True)
class Display:
    """What a stream says about showing its frames. It outlasts the open file."""

    name: str
    # A pixel's width over its height.
    pixel_aspect: float
    transfer: int
    primaries: int

    @classmethod
    def of(cls, stream: VideoStream, name: str) -> Self:
        aspect = float(stream.sample_aspect_ratio or 1)
        if not 1 / _MOST_STRETCH <= aspect <= _MOST_STRETCH:
            aspect = 1.0
        codec = stream.codec_context
        return cls(name, aspect, codec.color_trc, codec.color_primaries)

    def picture(self, frame: VideoFrame) -> Image.Image:
        size = max(round(frame.width * self.pixel_aspect), 1), frame.height
        check_size(*size, self.name)
        pixels = srgb_pixels(frame, self.transfer, self.primaries)
        if frame.interlaced_frame:
            # The two fields are of different moments, and together they comb whatever moves.
            pixels = pixels[::2]
        picture = Image.fromarray(pixels)
        if picture.size != size:
            picture = picture.resize(size, Image.Resampling.BICUBIC)
        return _upright(picture, frame)


def _upright(picture: Image.Image, frame: VideoFrame) -> Image.Image:
    """Any display matrix is a turn, with or without a mirroring before it."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    if stored is None:
        return picture
    # Its rows say where the picture's x and y axes point on the screen.
    matrix = np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2].astype(float)
    if np.linalg.det(matrix) < 0:
        picture = picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    across, down = matrix[0]
    anticlockwise = -round(math.degrees(math.atan2(down, across)))
    return picture.rotate(anticlockwise, expand=True) if anticlockwise else picture
