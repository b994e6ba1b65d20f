"""Object vectors spread like real ones, and a store filled with them.

The real models read the sample photos. Each generated vector is their mean, plus a part shared by
its photo and a part of its own, both with their covariance, plus a little in every direction, plus
a lean toward one everyday name. Qualities are drawn from the real ones.
"""

import json
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from skimage import data

from rover_agent import load_image
from rover_agent.geometry import unit
from rover_agent.perception.first_look import perceive
from rover_agent.perception.hub import DEFAULT_DETECTOR, DEFAULT_ENCODER
from rover_agent.perception.perceiver import Perceiver
from rover_agent.store import tables
from rover_agent.store.store import Store

OBJECTS_PER_PHOTO = 50
PHOTOS_PER_CHUNK = 400
# Below the ids that a store gives out.
_DETECTOR_ID = 0
_PHOTO_SHARE = 0.4
_OWN_SHARE = 0.45
_EVERYWHERE = 0.15
_NAME_LEAN = 0.12
# Half of the queries are everyday names. These are the others. None has a part, such as a colour,
# that `find` would check in the pixels.
PHRASES = (
    *("tea kettle", "pallet truck", "raincoat", "wooden spoon", "delivery van"),
    *("guide dog", "shop window", "fire alarm", "polo shirt", "potted cactus"),
    *("price tag", "office chair", "bowl of soup", "racing bicycle", "ski slope"),
)


def sample_photos() -> list[Image.Image]:
    arrays = (
        data.astronaut(),
        data.coffee(),
        data.chelsea(),
        data.rocket(),
        data.stereo_motorcycle()[0],
        data.camera(),
    )
    return [load_image(array) for array in arrays]


def write_real_vectors(file: Path, seed: int) -> None:
    perceiver = Perceiver(DEFAULT_ENCODER, DEFAULT_DETECTOR)
    percepts = [found for photo in sample_photos() for found in perceive(perceiver, photo)]
    queries = [
        *PHRASES,
        *np.random.default_rng(seed).choice(perceiver.names, len(PHRASES), replace=False),
    ]
    np.savez(
        file,
        vectors=[found.vector for found in percepts],
        qualities=[found.quality for found in percepts],
        queries=queries,
        query_vectors=[perceiver.embed_query(str(query)) for query in queries],
        fingerprint=perceiver.encoder.fingerprint,
    )


@dataclass(frozen=True)
class Chunk:
    ids: np.ndarray
    vectors: np.ndarray
    qualities: np.ndarray


def generated(file: Path, names: np.ndarray, count: int, seed: int) -> Iterator[Chunk]:
    real = np.load(file)
    random = np.random.default_rng(seed)
    mean = real["vectors"].mean(axis=0)
    width = real["vectors"].shape[1]
    _, spread, axes = np.linalg.svd(real["vectors"] - mean, full_matrices=False)
    factors = (axes * spread[:, None] / len(real["vectors"]) ** 0.5)[:256]
    everywhere = float(_EVERYWHERE * np.square(factors).sum() / width) ** 0.5
    leans = unit(names - names.mean(axis=0)) * np.float32(_NAME_LEAN)
    for start in range(0, count, step := OBJECTS_PER_PHOTO * PHOTOS_PER_CHUNK):
        size = min(step, count - start)
        shared, own = (
            random.standard_normal((n, len(factors)), "f") for n in (PHOTOS_PER_CHUNK, size)
        )
        mix = (
            _PHOTO_SHARE**0.5 * shared.repeat(OBJECTS_PER_PHOTO, axis=0)[:size]
            + _OWN_SHARE**0.5 * own
        )
        vectors = mean + mix @ factors + everywhere * random.standard_normal((size, width), "f")
        vectors += leans[random.integers(len(leans), size=size)] * random.random((size, 1), "f")
        yield Chunk(
            np.arange(start, start + size) + 1,
            unit(vectors),
            random.choice(real["qualities"], size),
        )


def photo_of(ids: np.ndarray) -> np.ndarray:
    return (ids - 1) // OBJECTS_PER_PHOTO + 1


# Each table's columns, and its rows as they are stored.
Rows = dict[str, tuple[str, list[tuple[Any, ...]]]]


def rows_of(chunk: Chunk, backgrounds: np.ndarray, space_id: int) -> Rows:
    """The rows that `remember` would write, without the pixels and the detector's guesses."""
    ids = chunk.ids.tolist()
    frames = photo_of(chunk.ids).tolist()
    photos = sorted(set(frames))
    corners = np.random.default_rng(ids[0]).integers(0, 500, (len(ids), 2)).tolist()
    sources = [
        (photo, "default", f"/photos/{photo}.jpg", str(photo), "[]", True, _metadata(photo), 0)
        for photo in photos
    ]
    objects = [
        (object_id, frame, x, y, x + 120, y + 120, "thing", quality, "[]")
        for object_id, frame, (x, y), quality in zip(
            ids, frames, corners, chunk.qualities.tolist(), strict=True
        )
    ]
    vectors = [
        (object_id, space_id, background, vector.tobytes())
        for object_id, background, vector in zip(
            ids, backgrounds.tolist(), chunk.vectors.astype("<f2"), strict=True
        )
    ]
    changes = [
        ("default", secrets.token_hex(8), False, first, min(first + OBJECTS_PER_PHOTO - 1, ids[-1]))
        for first in ids[::OBJECTS_PER_PHOTO]
    ]
    # A photo with no detector would count as only glanced at.
    detectors = {"detectors": ("id model classes", [(_DETECTOR_ID, DEFAULT_DETECTOR, "[]")])}
    return (detectors if ids[0] == 1 else {}) | {
        "sources": (
            "id namespace name digest boxes tiling metadata captured_at detector_id",
            [(*source, _DETECTOR_ID) for source in sources],
        ),
        "frames": ("id source_id width height", [(photo, photo, 640, 640) for photo in photos]),
        "objects": ("id frame_id x0 y0 x1 y1 label quality surroundings", objects),
        "vectors": ("object_id space_id background vector", vectors),
        "changes": ("namespace token removed first_object last_object", changes),
    }


def _metadata(photo: int) -> str:
    return json.dumps({"tenth": photo % 10, "thousandth": photo % 1000})


def write_chunk(store: Store, chunk: Chunk, backgrounds: np.ndarray) -> None:
    space = store.spaces.active()
    mark = "%s" if store.database.folder is None else "?"
    with store.database.writing() as connection:
        for name, (columns, rows) in rows_of(chunk, backgrounds, space.id).items():
            names = columns.split()
            marks = ", ".join([mark] * len(names))
            statement = f"INSERT INTO {name} ({', '.join(names)}) VALUES ({marks})"
            connection.exec_driver_sql(statement, rows)
        store.vectors.make_searchable(space, chunk.ids)
        if store.database.folder is None:  # a server does not notice the ids that it is given
            last = int(chunk.ids[-1])
            store.database.skip_ids(tables.objects, last)
            store.database.skip_ids(tables.frames, photo_of(last))
            store.database.skip_ids(tables.sources, photo_of(last))
