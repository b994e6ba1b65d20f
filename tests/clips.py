"""Generated videos of the things that the fake models know."""

from fractions import Fraction

import av

from tests.fakes import picture

_CODECS = {".webm": "libvpx", ".avi": "mpeg4"}


def box_at(x, y=60):
    return x, y, x + 50, y + 70


def walk(thing="cup", frames=24, start=10, step=10, hidden=(), **still):
    return [
        picture(**still, **({} if at in hidden else {thing: box_at(start + at * step)}))
        for at in range(frames)
    ]


def write_video(path, images, rate=8, times=None, rotation=0, tags=None, options=None):
    if path.suffix == ".gif":
        marked = [image.copy() for image in images]
        marked[0].save(path, save_all=True, append_images=marked[1:], duration=1000 // rate)
        return path
    with av.open(str(path), "w", options=options) as video:
        video.metadata.update(tags or {})
        width, height = images[0].size
        stream = video.add_stream(
            _CODECS.get(path.suffix, "h264"), rate, width=width, height=height
        )
        stream.bit_rate = 2_000_000
        if rotation:
            stream.set_display_rotation(rotation)
        if times:
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        for at, image in enumerate(images):
            frame = av.VideoFrame.from_image(image)
            if times:
                frame.pts, frame.time_base = round(times[at] * 1000), Fraction(1, 1000)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path
