"""The labelled sequences, clips cut from them, and IDF1 as py-motmetrics computes it."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import motmetrics
import numpy as np
from PIL import Image, ImageOps

from common.metrics import MATCH_IOU, overlaps
from rover_agent.evidence import Box, Track, scaled_box
from rover_agent.video.footage import DEFAULT_FPS

# Each frame's boxes, by identity.
Boxes = dict[int, dict[object, Box]]


def true_boxes(data: Path, sequence: str) -> Boxes:
    labels = json.loads((data / "frames" / "labels.json").read_bytes())
    frames = {i["id"]: i["frame_index"] for i in labels["images"] if i["sequence"] == sequence}
    truth: Boxes = {index: {} for index in frames.values()}
    for note in labels["annotations"]:
        if note["image_id"] in frames:
            x, y, width, height = note["bbox"]
            truth[frames[note["image_id"]]][note["track_id"]] = Box(x, y, x + width, y + height)
    return truth


def mot_boxes(file: Path, size: tuple[int, int]) -> Boxes:
    """MOTChallenge's ground truth, clipped to the frame. Its rows count frames from 1."""
    width, height = size
    rows = []
    for frame, identity, x, y, across, down, *_ in np.loadtxt(file, delimiter=",").tolist():
        corners = max(x, 0), max(y, 0), min(x + across, width), min(y + down, height)
        rows.append([int(frame) - 1, int(identity), *corners])
    return boxes_in(rows)


def boxes_in(rows: Iterable[Sequence]) -> Boxes:
    """Each row holds a frame, an identity and four corners."""
    found: Boxes = defaultdict(dict)
    for frame, identity, *corners in rows:
        found[frame][identity] = Box(*corners)
    return found


def boxes_of(tracks: Iterable[Track]) -> Boxes:
    found: Boxes = defaultdict(dict)
    for track in tracks:
        for hit in track.sightings:
            found[hit.frame][track.entity] = hit.box
    return found


def identity_scores(found: Boxes, truth: Boxes) -> dict[str, float]:
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    numbers = {}
    for frame in sorted(truth):
        true = truth[frame]
        own = found.get(frame, {})
        shares = np.reshape(
            [overlaps(box, list(own.values())) for box in true.values()], (len(true), len(own))
        )
        ids = [numbers.setdefault(identity, len(numbers)) for identity in own]
        accumulator.update(list(true), ids, np.where(shares >= MATCH_IOU, 1 - shares, np.nan))
    summary = motmetrics.metrics.create().compute(accumulator, metrics=["idf1", "num_switches"])
    return {
        "idf1": float(summary.idf1.iloc[0]),
        "switches": int(summary.num_switches.iloc[0]),
        "identities": len(numbers),
    }


def who_is(track: Track, truth: Boxes, first_frame: int = 0, min_iou: float = MATCH_IOU) -> object:
    """The true identity under most of a track, if there is one."""
    votes = [
        identity
        for hit in track.sightings
        for identity, box in truth[hit.frame + first_frame].items()
        if overlaps(hit.box, [box])[0] >= min_iou
    ]
    return max(set(votes), key=votes.count) if 2 * len(votes) >= len(track.sightings) else None


def write_clip(
    source: Path,
    positions: Sequence[int],
    target: Path,
    quality: int = 0,
    edit: Callable[[Image.Image], Image.Image] | None = None,
) -> Path:
    """These frames of a video, in this order. The default quality is lossless."""
    with av.open(str(source)) as video:
        rate = video.streams.video[0].average_rate
        frames = {at: f for at, f in enumerate(video.decode(video=0)) if at in set(positions)}
    if edit is not None:
        frames = {at: av.VideoFrame.from_image(edit(f.to_image())) for at, f in frames.items()}
    first = frames[positions[0]]
    with av.open(str(target), "w") as clip:
        options = {"qp": str(quality), "preset": "ultrafast"}
        stream = clip.add_stream("h264", rate, options, width=first.width, height=first.height)
        for number, position in enumerate(positions):
            frame = frames[position]
            frame.pts = number
            frame.time_base = 1 / Fraction(rate)
            frame.pict_type = 0
            clip.mux(stream.encode(frame))
        clip.mux(stream.encode())
    return target


@dataclass(frozen=True)
class Variant:
    """Another way to play a labelled clip."""

    fps: float = DEFAULT_FPS
    # The frames that are left out at the start.
    first: int = 0
    is_mirrored: bool = False
    is_backwards: bool = False
    scale: float = 1.0

    def write(self, source: Path, truth: Boxes, target: Path) -> Boxes:
        """Write the clip, and return its true boxes."""
        with av.open(str(source)) as video:
            stream = video.streams.video[0]
            size = stream.width, stream.height
            positions = sorted(range(stream.frames), reverse=self.is_backwards)[self.first :]
        write_clip(source, positions, target, edit=self._picture)
        return {
            number: {who: self._box(box, size) for who, box in truth[position].items()}
            for number, position in enumerate(positions)
        }

    def _size(self, size: tuple[int, int]) -> tuple[int, int]:
        """H.264 takes only even sides."""
        width, height = (2 * round(self.scale * side / 2) for side in size)
        return width, height

    def _picture(self, image: Image.Image) -> Image.Image:
        turned = ImageOps.mirror(image) if self.is_mirrored else image
        return turned.resize(self._size(image.size))

    def _box(self, box: Box, size: tuple[int, int]) -> Box:
        mirrored = box._replace(x0=size[0] - box.x1, x1=size[0] - box.x0)
        return scaled_box(mirrored if self.is_mirrored else box, size, self._size(size))
