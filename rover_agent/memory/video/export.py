"""A recording's tracks as an annotated video, a timeline, MOTChallenge text or COCO JSON."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import av

from rover_agent.errors import RoverError
from rover_agent.evidence import ENTITY_PREFIX, Evidence, Track
from rover_agent.files import draft_of
from rover_agent.media.track_drawing import annotate, timeline_picture
from rover_agent.media.video import Footage
from rover_agent.media.video_colour import Matrix
from rover_agent.memory.scope import Scope
from rover_agent.memory.video.footage import unchanged_footage
from rover_agent.memory.video.recorder import Recording, recording_of
from rover_agent.memory.video.timeline import tracks

_KINDS = {
    ".mp4": "an annotated video",
    ".png": "a timeline",
    ".txt": "MOTChallenge",
    ".json": "COCO",
}
_MILLISECOND = Fraction(1, 1000)


def export(scope: Scope, source: object, path: Path) -> None:
    if (suffix := path.suffix.lower()) not in _KINDS:
        kinds = ", ".join(f"{ending} for {kind}" for ending, kind in _KINDS.items())
        raise RoverError(f"{path.name} has no known ending. Use {kinds}.")
    known = scope.remembered(source)
    if known is None or (recording := recording_of(scope.backend, known[0], known[1].name)) is None:
        raise RoverError(f"{source} is not a remembered video. Remember it first.")
    record, found = known[1], tracks(scope, (known[1].name,))
    if scope.remembered(path):
        raise RoverError(
            f"{path} is itself remembered, and would be overwritten. Give another name."
        )
    frames: dict[int, list[Evidence]] = defaultdict(list)
    for track in found:
        for hit in track.sightings:
            frames[hit.frame or 0].append(hit)
    try:
        with draft_of(path) as draft:
            if suffix == ".mp4":
                _write_video(
                    unchanged_footage(record, recording, scope.access), recording, frames, draft
                )
            elif suffix == ".png":
                rows = [(track, scope.crop(track.evidence)) for track in found]
                timeline_picture(rows, recording.reached[1]).save(draft, "PNG")
            elif suffix == ".txt":
                draft.write_text(_mot(frames))
            else:
                draft.write_text(json.dumps(_coco(found, frames, recording)))
            os.replace(draft, path)
    except (OSError, av.FFmpegError) as fault:
        raise RoverError(f"{path} cannot be written ({fault.strerror}). Give another.") from fault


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
    classes = {label: at for at, label in enumerate(sorted({t.label for t in found}), start=1)}
    (width, height), hits = recording.size, [hit for at in sorted(frames) for hit in frames[at]]
    return {
        "categories": [{"id": number, "name": label} for label, number in classes.items()],
        "images": [
            {"id": at + 1, "file_name": f"{at + 1:06}.jpg", "width": width, "height": height}
            | {"frame_index": at, "time": frames[at][0].time}
            for at in sorted(frames)
        ],
        "annotations": [
            {"id": number, "image_id": (hit.frame or 0) + 1, "category_id": classes[hit.label]}
            | {"bbox": (box := _corner_and_size(hit)), "area": round(box[2] * box[3], 1)}
            | {"iscrowd": 0, "score": hit.score, "track_id": _number(hit)}
            for number, hit in enumerate(hits, start=1)
        ],
    }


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
            encoded.pts, encoded.time_base = stamp, _MILLISECOND
            video.mux(stream.encode(encoded))
            if frame.position >= recording.reached[0]:
                break
        video.mux(stream.encode())
