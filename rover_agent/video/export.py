"""A recording's tracks as an annotated video, a timeline, MOTChallenge text or COCO JSON."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.evidence import ENTITY_PREFIX, Evidence, Track
from rover_agent.files import draft_of
from rover_agent.media.track_drawing import annotate, timeline_picture
from rover_agent.media.video import Footage
from rover_agent.media.video_colour import Matrix
from rover_agent.store.records import Recording

_KINDS = {
    ".mp4": "an annotated video",
    ".png": "a timeline",
    ".txt": "MOTChallenge",
    ".json": "COCO",
}
_MILLISECOND = Fraction(1, 1000)


def check_ending(path: Path) -> None:
    if path.suffix.lower() not in _KINDS:
        kinds = ", ".join(f"{ending} for {kind}" for ending, kind in _KINDS.items())
        raise RoverError(f"{path.name} has no known ending. Use {kinds}.")


@dataclass(frozen=True)
class Exporter:
    recording: Recording
    tracks: Sequence[Track]
    # Opens the original, which only an annotated video needs.
    footage: Callable[[], Footage]
    crop: Callable[[Evidence], Image.Image]

    def write(self, path: Path) -> None:
        """The path's ending says what is written."""
        try:
            with draft_of(path) as draft:
                self._write_as(path.suffix.lower(), draft)
                os.replace(draft, path)
        except (OSError, av.FFmpegError) as fault:
            reason = fault.strerror
            raise RoverError(f"{path} cannot be written ({reason}). Give another.") from fault

    def _write_as(self, ending: str, path: Path) -> None:
        frames: dict[int, list[Evidence]] = defaultdict(list)
        for track in self.tracks:
            for hit in track.sightings:
                frames[hit.frame or 0].append(hit)
        if ending == ".mp4":
            _write_video(self.footage(), self.recording, frames, path)
        elif ending == ".png":
            rows = [(track, self.crop(track.evidence)) for track in self.tracks]
            timeline_picture(rows, self.recording.reached.time).save(path, "PNG")
        elif ending == ".txt":
            path.write_text(_mot(frames))
        else:
            path.write_text(json.dumps(_coco(self.tracks, frames, self.recording)))


def _number(hit: Evidence) -> int:
    return int((hit.entity or "0").removeprefix(ENTITY_PREFIX))


def _corner_and_size(hit: Evidence, origin: int = 0) -> list[float]:
    x0, y0, x1, y1 = hit.box
    return [round(value, 1) for value in (x0 + origin, y0 + origin, x1 - x0, y1 - y0)]


def _mot(frames: dict[int, list[Evidence]]) -> str:
    """MOTChallenge counts frames and pixels from 1."""
    rows = (
        [frame + 1, _number(hit), *_corner_and_size(hit, 1), round(hit.score, 3), -1, -1, -1]
        for frame in sorted(frames)
        for hit in frames[frame]
    )
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def _coco(
    found: Sequence[Track], frames: dict[int, list[Evidence]], recording: Recording
) -> dict[str, object]:
    labels = sorted({track.label for track in found})
    classes = {label: number for number, label in enumerate(labels, start=1)}
    width, height = recording.size
    images = []
    annotations: list[dict[str, object]] = []
    for frame in sorted(frames):
        images.append(
            {
                "id": frame + 1,
                "file_name": f"{frame + 1:06}.jpg",
                "width": width,
                "height": height,
                "frame_index": frame,
                "time": frames[frame][0].time,
            }
        )
        for hit in frames[frame]:
            box = _corner_and_size(hit)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": frame + 1,
                    "category_id": classes[hit.label],
                    "bbox": box,
                    "area": round(box[2] * box[3], 1),
                    "iscrowd": 0,
                    "score": hit.score,
                    "track_id": _number(hit),
                }
            )
    categories = [{"id": number, "name": label} for label, number in classes.items()]
    return {"categories": categories, "images": images, "annotations": annotations}


def _write_video(
    footage: Footage, recording: Recording, frames: dict[int, list[Evidence]], path: Path
) -> None:
    """Every frame up to the last one remembered, with the boxes of the latest sampled frame."""
    size = tuple(side + side % 2 for side in recording.size)  # H.264 needs even sides
    with path.open("wb") as file, av.open(file, "w", format="mp4") as video:
        stream = video.add_stream("h264", width=size[0], height=size[1], time_base=_MILLISECOND)
        # FFmpeg converts with this matrix. Unless told, players assume another for large frames.
        stream.codec_context.colorspace = Matrix.BT601
        shown: list[Evidence] = []
        stamp = -1
        for frame in footage.frames():
            current = [hit for hit in shown if frame.time - (hit.time or 0) < 1 / recording.fps]
            shown = frames.get(frame.position, current)
            picture = annotate(frame.load().resize((size[0], size[1])), shown)
            encoded = av.VideoFrame.from_image(picture)
            stamp = max(stamp + 1, round(frame.time * 1000))
            encoded.pts = stamp
            encoded.time_base = _MILLISECOND
            video.mux(stream.encode(encoded))
            if frame.position >= recording.reached.position:
                break
        video.mux(stream.encode())
