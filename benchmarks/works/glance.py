"""Glancing at 12-megapixel photos, and what queries find with their own looks."""

import logging
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

from common.enlarging import mosaics
from common.peers import DraftedWholeImage
from common.releases import Code
from common.scenes import Scenes, load_scenes
from common.side_by_side import search_figures
from common.timed import K, remember_and_find
from rover_agent import VisualMemory
from rover_agent.memory.photo_batch import PhotoBatch
from rover_agent.memory.photos import Done, Photo, PhotoReader
from rover_agent.store.records import SourceRecord

_TIMED = 48
_TIMED_EARLIER = 8
_ROUNDS = 3


def _glance_seconds(photos: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return remember_and_find(folder, photos, [], {"glance": True})["seconds"]


def _peer_seconds(peer: DraftedWholeImage, photos: list[str]) -> float:
    """The better of decoding in turn, and decoding ahead in a thread."""
    seconds = []
    for is_ahead in (False, True):
        start = time.perf_counter()
        with ThreadPoolExecutor(1) as pool:
            images = (pool.map if is_ahead else map)(peer.decoded, photos)
            for photo, image in zip(photos, images, strict=True):
                peer.add(photo, image)
        seconds.append((time.perf_counter() - start) / len(photos))
    return min(seconds)


def speed(photos: list[str], earlier: Code) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        before = earlier.call(remember_and_find, folder, photos[:_TIMED_EARLIER], [], {})["seconds"]
    peer = DraftedWholeImage()
    rounds = [(_glance_seconds(photos), _peer_seconds(peer, photos)) for _ in range(_ROUNDS)]
    own, theirs = map(median, zip(*rounds, strict=True))
    return {
        "seconds": {"earlier": before, "glance": own, "whole_image": theirs},
        "whole_image_precision": peer.precisions["encoder"],
        "times_as_fast": before / own,
        "times_as_fast_as_whole_image": theirs / own,
    }


def _hits(memory: VisualMemory, name: str) -> list[Any]:
    return [(hit.source, hit.box) for hit in memory.find(name, K, min_score=0)]


def _decoded_once() -> Callable[..., Photo]:
    read_again = PhotoReader.read_again
    photos: dict[str, Photo] = {}

    def read(reader: PhotoReader, record: SourceRecord, data: bytes) -> Photo:
        if record.name not in photos:
            photos[record.name] = read_again(reader, record, data)
        return photos[record.name]

    return read


def accuracy(scenes: Scenes, folder: Path) -> dict[str, Any]:
    """Each query gets a copy of the glanced memory, so that it gains nothing from the others."""
    with VisualMemory(folder / "glanced") as glanced:
        glanced.remember(scenes.images, glance=True)
    with VisualMemory(folder / "full") as full:
        full.remember(scenes.images)
        from_full = {name: _hits(full, name) for name in scenes.classes}
        backend = full._backend

        def same_look(_: PhotoBatch, photo: Photo) -> Done:
            # A look does not depend on the query, so the models need not repeat it.
            work = backend.store.objects.perceived_in_copy("default", backend.space(), photo.record)
            return Done(photo.record, work, None)

        from_glances = {}
        looks = []
        with (
            patch.object(PhotoBatch, "_from_copy", same_look),
            patch.object(PhotoReader, "read_again", _decoded_once()),
        ):
            for name in scenes.classes:
                with tempfile.TemporaryDirectory() as copy:
                    shutil.copytree(folder / "glanced", copy, dirs_exist_ok=True)
                    with VisualMemory(copy) as memory:
                        from_glances[name] = _hits(memory, name)
                        looks.append(len(scenes.images) - len(memory.glanced()))
            with VisualMemory(folder / "glanced") as deepened:
                deepened.remember(scenes.images)
                from_deepened = {name: _hits(deepened, name) for name in scenes.classes}
    return {
        "full": search_figures(from_full, scenes),
        "glanced": search_figures(from_glances, scenes),
        "glanced_then_looked_at": search_figures(from_deepened, scenes),
        "photos": len(scenes.images),
        "most_looks": max(looks),
    }


def measure(data: Path, folder: Path, earlier: Code) -> dict[str, Any]:
    logging.getLogger("rover_agent").setLevel(logging.ERROR)
    sets = {
        name: mosaics(load_scenes(data, name), 1, folder / name / "photos")
        for name in ("indoor", "coco")
    }
    results = speed(sets["coco"].images[:_TIMED], earlier)
    return results | {name: accuracy(scenes, folder / name) for name, scenes in sets.items()}
