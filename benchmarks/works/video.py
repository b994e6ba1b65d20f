"""Remembering the PETS video at the default rate, beside an earlier commit and ByteTrack."""

import tempfile
import time
from pathlib import Path
from typing import Any

from PIL import Image

from common.releases import TODAY, Code
from rover_agent import VisualMemory


def remember(clip: str, photo: str, folder: str) -> dict[str, Any]:
    """The seconds, and a row for each box on a person: its frame, identity and corners."""
    with VisualMemory(Path(folder) / "warm") as memory, Image.open(photo) as image:
        memory.remember(image)  # loading is not timed
    with VisualMemory(Path(folder) / "timed") as memory:
        start = time.perf_counter()
        assert memory.remember(clip).added
        seconds = time.perf_counter() - start
        people = [track for track in memory.tracks(clip) if track.label == "person"]
    rows = [[hit.frame, track.entity, *hit.box] for track in people for hit in track.sightings]
    return {"seconds": seconds, "rows": rows}


def measure(data: Path, folder: Path, earlier: Code) -> dict[str, Any]:
    # Imported here, since the earlier commit imports this module too.
    from common import footage
    from frames import PETS, detr_with_bytetrack, video
    from rover_agent.perception.detectors import DetrDetector
    from rover_agent.perception.hub import DEFAULT_DETECTOR

    clip = video(data, PETS)
    photo = min((data / "frames" / PETS).iterdir())
    truth = footage.true_boxes(data, PETS)
    results: dict[str, Any] = {}
    for name, code in (("earlier", earlier), ("today", TODAY)):
        with tempfile.TemporaryDirectory(dir=folder) as empty:
            run = code.call(remember, clip, photo, empty)
        scores = footage.identity_scores(footage.boxes_in(run["rows"]), truth)
        results[name] = {"seconds": run["seconds"], **scores}

    detector = DetrDetector(DEFAULT_DETECTOR)
    with Image.open(photo) as image:
        detector.propose(image.convert("RGB"))
    start = time.perf_counter()
    found = detr_with_bytetrack(detector, clip)
    seconds = time.perf_counter() - start
    results["detr_with_bytetrack"] = {"seconds": seconds, **footage.identity_scores(found, truth)}
    return results | {"times_as_fast": results["earlier"]["seconds"] / results["today"]["seconds"]}
