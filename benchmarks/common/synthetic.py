"""Object vectors spread like real ones, and a store filled with them.

The real models read the sample photos. Each generated vector is their mean, plus a part shared by
its photo and a part of its own, both with their covariance, plus a little in every direction, plus
a lean toward one everyday name. Qualities are drawn from the real ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from skimage import data

from rover_agent import load_image
from rover_agent.evidence import Box
from rover_agent.geometry import unit
from rover_agent.perception.hub import DEFAULT_DETECTOR, DEFAULT_ENCODER
from rover_agent.perception.perceiver import Perceiver
from rover_agent.store import tables
from rover_agent.store.records import Embedding
from rover_agent.store.store import Store

OBJECTS_PER_PHOTO = 50
PHOTOS_PER_CHUNK = 400
_PHOTO_SHARE = 0.4
_OWN_SHARE = 0.45
_EVERYWHERE = 0.15
_NAME_LEAN = 0.12
# Half of the queries are everyday names. These, the others, are not.
PHRASES = (
    *("red kettle", "forklift with a pallet", "yellow raincoat", "wooden spoon", "white van"),
    *("sleeping dog", "broken window", "fire alarm", "striped shirt", "potted cactus"),
    *("price tag", "office chair", "bowl of soup", "racing bicycle", "snowy mountain"),
)


def write_real_vectors(file: Path, seed: int) -> None:
    perceiver = Perceiver(DEFAULT_ENCODER, DEFAULT_DETECTOR)
    photos = (
        data.astronaut(),
        data.coffee(),
        data.chelsea(),
        data.rocket(),
        data.stereo_motorcycle()[0],
        data.camera(),
    )
    percepts = [found for photo in photos for found in perceiver.perceive(load_image(photo))]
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


class RecordedEncoder:
    """The real encoder's vectors for the queries, so that no model is timed or held in memory."""

    name = DEFAULT_ENCODER

    def __init__(self, file: Path) -> None:
        real = np.load(file)
        self.fingerprint = str(real["fingerprint"])
        self.vectors = dict(zip(real["queries"].tolist(), real["query_vectors"], strict=True))

    def embed_text(self, phrases: Sequence[str]) -> np.ndarray:
        return np.array([self.vectors[phrase] for phrase in phrases])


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


def write_chunk(store: Store, chunk: Chunk, backgrounds: np.ndarray) -> None:
    """The rows that `remember` would write, without the pixels and the detector's guesses."""
    photos = np.unique(photo_of(chunk.ids)).tolist()
    ids = chunk.ids.tolist()
    corners = np.random.default_rng(ids[0]).integers(0, 500, (len(ids), 2)).tolist()
    sources = [
        {
            "id": photo,
            "namespace": "default",
            "name": f"/photos/{photo}.jpg",
            "digest": str(photo),
            "boxes": [],
            "tiling": True,
            "metadata": {"tenth": photo % 10, "thousandth": photo % 1000},
            "captured_at": 0,
        }
        for photo in photos
    ]
    frames = [{"id": photo, "source_id": photo, "width": 640, "height": 640} for photo in photos]
    objects = [
        {
            "id": object_id,
            "frame_id": photo_of(object_id),
            **Box(x, y, x + 120, y + 120)._asdict(),
            "label": "thing",
            "quality": quality,
            "surroundings": (),
        }
        for object_id, (x, y), quality in zip(ids, corners, chunk.qualities.tolist(), strict=True)
    ]
    with store.database.writing() as connection:
        connection.execute(tables.sources.insert(), sources)
        connection.execute(tables.frames.insert(), frames)
        connection.execute(tables.objects.insert(), objects)
        embeddings = list(map(Embedding, ids, backgrounds, chunk.vectors))
        store.vectors.add_new(store.spaces.active(), embeddings)
        for photo in photos:
            store.log.note("default", chunk.ids[photo_of(chunk.ids) == photo], removed=False)
