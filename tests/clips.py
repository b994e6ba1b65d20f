"""Generated videos of the things that the fake models know."""

from fractions import Fraction

import av
import numpy as np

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
                frame.pts = round(times[at] * 1000)
                frame.time_base = Fraction(1, 1000)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


def encode_video(path, frames, codec, rate=25, *, kind=None, first=0, sound=None, **settings):
    """In any container. `sound` is its start and end in seconds; `settings` are the encoder's."""
    frames = [f if isinstance(f, av.VideoFrame) else av.VideoFrame.from_image(f) for f in frames]
    with av.open(str(path), "w", format=kind) as video:
        stream = video.add_stream(codec, rate, width=frames[0].width, height=frames[0].height)
        stream.bit_rate = 2_000_000
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        if codec == "libx265":
            stream.options = {"x265-params": "log-level=none:scenecut=0", "preset": "ultrafast"}
        packets = _silence(video, *sound) if sound else []
        for at, frame in enumerate(frames, start=first):
            frame.pts = at
            frame.time_base = 1 / Fraction(rate)
            packets += stream.encode(frame)
        packets += stream.encode()
        video.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def _silence(video, start, end):
    rate = 44_100
    stream = video.add_stream("aac" if video.format.name == "flv" else "mp2", rate, layout="mono")
    frame = av.AudioFrame.from_ndarray(
        np.zeros((1, round((end - start) * rate)), np.int16), layout="mono"
    )
    frame.sample_rate = rate
    frame.pts = round(start * rate)
    frame.time_base = Fraction(1, rate)
    return stream.encode(frame) + stream.encode()


def copy_packets(source, target, *, skipped=0, shift=0):
    """Without the first `skipped` packets, and `shift` seconds later, as a lossless cut makes."""
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        packets = [packet for packet in old.demux(video=0) if packet.size]
        for packet in packets[skipped:]:
            packet.pts += round(shift / packet.time_base)
            packet.dts += round(shift / packet.time_base)
            packet.stream = stream
            new.mux(packet)
    return target


def moving(**places):
    """Each thing's left edge, or its left and top, in each frame. None hides it."""
    frames = []
    for at in range(max(map(len, places.values()))):
        now = {thing: path[at] for thing, path in places.items() if at < len(path)}
        shown = {thing: np.ravel(place) for thing, place in now.items() if place is not None}
        frames.append(picture(**{thing: box_at(*place) for thing, place in shown.items()}))
    return frames


def pushed(stream, frames, first=0, rate=8):
    """The events that pushing these frames returns."""
    pushes = (stream.push(frame, at / rate) for at, frame in enumerate(frames, start=first))
    return [event for events in pushes for event in events]
