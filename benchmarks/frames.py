"""Tracking, linking across clips, idle footage and long recordings."""

import multiprocessing
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest import mock

import numpy as np
import supervision
from trackers import ByteTrackTracker

from common import command
from common.crossings import crossing_scores
from common.footage import (
    Boxes,
    Variant,
    boxes_of,
    identity_scores,
    mot_boxes,
    true_boxes,
    who_is,
    write_clip,
)
from common.metrics import MATCH_IOU, overlaps
from rover_agent import VisualMemory
from rover_agent.evidence import Box
from rover_agent.media.sampling import sampled
from rover_agent.media.video import Frame, VideoFile
from rover_agent.memory import describe_memory
from rover_agent.perception.detectors import DetrDetector
from rover_agent.perception.hub import DEFAULT_DETECTOR
from rover_agent.video import pixel_cues
from rover_agent.video.footage import DEFAULT_FPS
from rover_agent.video.pacing import DETECTOR_PACE, ENCODER_PACE

PETS = "pets09-s3mf1"
PETS_FPS = 7
STREET = "adl-rundle-6"
STREET_SIZE = (960, 540)
STREET_FPS = 30
# One run of a crowded clip says little, since a single swap moves its IDF1 by several hundredths.
VARIANTS = (
    Variant(first=2),
    Variant(is_mirrored=True),
    Variant(is_backwards=True),
    Variant(fps=4, first=1, is_mirrored=True, is_backwards=True),
    Variant(fps=5, scale=0.75),
    Variant(fps=15, first=5, is_mirrored=True, scale=0.75),
)
DAVIS_FPS = 24
# In the car video: a stretch of empty road, and one in which cars pass.
EMPTY_ROAD = range(0, 45)
TRAFFIC = range(175, 250)
IDLE_FPS = 2


def video(data: Path, name: str) -> Path:
    return data / "frames" / "videos" / f"{name}.mp4"


def in_new_process(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def remember(folder: Path, source: Path, fps: float | None = None) -> dict[str, float]:
    with VisualMemory(folder) as memory:
        assert not memory.remember(source, fps=fps).failed
        counts = describe_memory(folder, counts=True).namespaces["default"]
        tracks = len(memory.timeline())
    return {"peak_gb": command.peak_gigabytes(), "vectors": counts["objects"], "tracks": tracks}


def sampled_frames(path: Path, fps: float) -> Iterator[Frame]:
    return sampled(VideoFile(path.name, path).frames(), fps)


def detr_with_bytetrack(detector: DetrDetector, path: Path, fps: float = DEFAULT_FPS) -> Boxes:
    # On sampled frames the peer keeps its own defaults.
    tracker = ByteTrackTracker() if fps == DEFAULT_FPS else ByteTrackTracker(frame_rate=fps)
    found = defaultdict(dict)
    for frame in sampled_frames(path, fps):
        image = frame.load()
        proposals = detector.propose(image)
        scores = proposals.probabilities[:, detector.classes.index("person")]
        boxes = proposals.boxes[scores > 0.7] * np.float32(image.size * 2)
        tracked = tracker.update(supervision.Detections(boxes, confidence=scores[scores > 0.7]))
        for box, identity in zip(tracked.xyxy, tracked.tracker_id, strict=True):
            if identity >= 0:
                found[frame.position][identity] = Box(*box)
    return found


def scores_on(found: Boxes, truth: Boxes, clip: Path, fps: float) -> dict[str, float]:
    """Only the sampled frames are scored."""
    positions = [frame.position for frame in sampled_frames(clip, fps)]
    return identity_scores(found, {position: truth[position] for position in positions})


def remembered_people(clip: Path, folder: Path, fps: float) -> Boxes:
    with VisualMemory(folder) as memory:
        memory.remember(clip, fps=fps)
        return boxes_of(track for track in memory.tracks(clip) if track.label == "person")


def people(clip: Path, truth: Boxes, folder: Path, fps: float = DEFAULT_FPS) -> dict[str, Any]:
    own = remembered_people(clip, folder, fps)
    peer = detr_with_bytetrack(DetrDetector(DEFAULT_DETECTOR), clip, fps)
    return {
        "rover": scores_on(own, truth, clip, fps),
        "detr_with_bytetrack": scores_on(peer, truth, clip, fps),
        "crossings": crossing_scores(folder, truth),
    }


def street_truth(data: Path) -> Boxes:
    return mot_boxes(data / "frames" / f"{STREET}.txt", STREET_SIZE)


def pets(data: Path, folder: Path) -> dict[str, Any]:
    return people(video(data, PETS), true_boxes(data, PETS), folder / "pets")


def street(data: Path, folder: Path) -> dict[str, Any]:
    return people(video(data, STREET), street_truth(data), folder / "street")


def full_rate(data: Path, folder: Path) -> dict[str, Any]:
    return people(video(data, STREET), street_truth(data), folder / "full-rate", STREET_FPS)


def variants(data: Path, folder: Path) -> dict[str, Any]:
    results = {}
    for name, truth in ((STREET, street_truth(data)), (PETS, true_boxes(data, PETS))):
        scores = []
        shares = []
        for number, variant in enumerate(VARIANTS):
            clip = folder / f"{name}-{number}.mp4"
            its_truth = variant.write(video(data, name), truth, clip)
            found = remembered_people(clip, clip.with_suffix(""), variant.fps)
            scores.append(scores_on(found, its_truth, clip, variant.fps)["idf1"])
            crossings = crossing_scores(clip.with_suffix(""), its_truth)
            shares.append(crossings["random_lines_within_one"])
        results[name] = {
            "mean_idf1": fmean(scores),
            "worst_idf1": min(scores),
            "random_lines_within_one": fmean(shares),
        }
    return results


def davis(data: Path, folder: Path) -> dict[str, Any]:
    results = {}
    # The rider's label covers the bicycle too, so a person's box overlaps it less.
    for name, label, min_iou in (
        ("davis-car-shadow", "car", 0.5),
        ("davis-bmx-trees", "person", 0.25),
    ):
        truth = true_boxes(data, name)
        frames = data / "frames" / name
        with VisualMemory(folder / name) as memory:
            memory.remember(frames, frame_rate=DAVIS_FPS)
            own = [
                t
                for t in memory.tracks(frames)
                if t.label == label and who_is(t, truth, 0, min_iou)
            ]
        spanned = sum(track.end - track.start for track in own) * DAVIS_FPS
        results[name] = {
            "identities": len({t.entity for t in own}),
            "share_followed": spanned / len(truth),
        }
    return results


def linking(data: Path, folder: Path, cut: int = 50, run: Any = in_new_process) -> dict[str, int]:
    truth = true_boxes(data, PETS)
    location = folder / f"clips-{cut}"
    spans = range(cut), range(cut + PETS_FPS, len(truth))
    clips = [
        write_clip(video(data, PETS), span, folder / f"{span[0]}-{span[-1]}.mp4") for span in spans
    ]
    for clip in clips:
        run(remember, location, clip)
    with VisualMemory(location) as memory:
        first, second = (
            [
                (t.entity, who_is(t, truth, span[0]))
                for t in memory.tracks(clip)
                if t.label == "person"
            ]
            for clip, span in zip(clips, spans, strict=True)
        )
        cars = write_clip(video(data, "car-detection"), TRAFFIC, folder / "cars.mp4")
        memory.remember(cars, fps=IDLE_FPS)
        traffic = {track.entity for track in memory.tracks(cars)}
    pairs = {(a, b) for entity, a in first for other, b in second if entity == other}
    in_both = set.intersection(*({who for at in span for who in truth[at]} for span in spans))
    return {
        "people_in_both": len(in_both),
        "linked": len({a for a, b in pairs if a == b and a is not None}),
        "wrong_links": sum(a != b for a, b in pairs),
        "cars_linked_to_people": len(traffic & {entity for entity, _ in first + second}),
    }


def idle_road(data: Path, target: Path, repeats: int) -> Path:
    """Traffic between stretches of the real empty road, played to and fro."""
    idle = [*EMPTY_ROAD, *reversed(EMPTY_ROAD)] * 2
    return write_clip(video(data, "car-detection"), [*idle, *TRAFFIC, *idle] * repeats, target, 20)


@contextmanager
def both_models_on_every_frame() -> Iterator[None]:
    with (
        mock.patch.object(pixel_cues, "has_changed", return_value=True),
        mock.patch.dict(vars(DETECTOR_PACE), seconds=0),
        mock.patch.dict(vars(ENCODER_PACE), busy_seconds=0, quiet_seconds=0),
    ):
        yield


def idle(data: Path, folder: Path) -> dict[str, Any]:
    clip = idle_road(data, folder / "idle.mp4", 1)
    seconds = {}
    tracks = {}
    with VisualMemory(folder / "warm") as memory:
        memory.remember(np.zeros((432, 768, 3), np.uint8))  # loading is not timed
    for name, pace in (("gated", nullcontext), ("every_frame", both_models_on_every_frame)):
        with VisualMemory(folder / name) as memory, pace():
            start = time.perf_counter()
            memory.remember(clip, fps=IDLE_FPS)
            seconds[name] = time.perf_counter() - start
            tracks[name] = memory.tracks(clip)
    fast = boxes_of(tracks["gated"])
    missed = [
        track.label
        for track in tracks["every_frame"]
        if not any(
            max(overlaps(h.box, list(fast[h.frame].values())), default=0) >= MATCH_IOU
            for h in track.sightings
        )
    ]
    speedup = seconds["every_frame"] / seconds["gated"]
    return {"speedup": speedup, "objects": len(tracks["every_frame"]), "missed": missed}


def length(data: Path, folder: Path) -> dict[str, Any]:
    runs = {
        f"times_{n}": in_new_process(
            remember, folder / f"long-{n}", idle_road(data, folder / f"long-{n}.mp4", n), 1
        )
        for n in (1, 10)
    }
    return runs | {"memory_growth": runs["times_10"]["peak_gb"] / runs["times_1"]["peak_gb"] - 1}


def main() -> None:
    every = pets, street, full_rate, variants, davis, linking, idle, length
    parts = {part.__name__: part for part in every}
    parser = command.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    options = parser.parse_args()
    with command.workspace(options.keep) as folder:
        folder.mkdir(parents=True, exist_ok=True)
        results = {name: parts[name](options.data, folder) for name in options.parts}
    command.report(results, options.json)


if __name__ == "__main__":
    main()
