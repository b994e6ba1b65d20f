"""Giving the whole `Encoder` or `Detector` interface to an object that does not subclass it.

Such an object needs only the methods for one image. It may also have `encode_many`,
`propose_many` or a surface model's `patches_many`, and a `batch_size` or a `batches.size`. Only
this module looks for them.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.geometry import Floats
from rover_agent.perception.protocols import Detector, Encoder, PatchGrid, Proposals, SurfaceModel
from rover_agent.perception.siglip import SiglipEncoder

# Two batches of photos wait in memory at their full size.
_LARGEST_BATCH = 32


def as_encoder(model: Encoder) -> Encoder:
    """Return `model` itself if it is a sound subclass of `Encoder`, and otherwise an adapter."""
    if type(model) is SiglipEncoder:  # asking for its batch size would load torch
        return model
    # Its methods are asked for when they are used: searching by words needs no `encode`.
    _require(model, "Encoder", ("name", "fingerprint"))
    size = _batch_size(model, Encoder, "encode_many")
    is_sound = Encoder in type(model).__mro__ and model.batch_size == size
    return model if is_sound else _EncoderAdapter(model, size)


def as_detector(model: Detector) -> Detector:
    """Return `model` itself if it is a sound subclass of `Detector`, and otherwise an adapter."""
    _require(model, "Detector", ("name", "classes", "propose"))
    if isinstance(model.classes, str) and model.classes:
        raise RoverError(f"The detector's `classes` is a list of names: [{model.classes!r}].")
    size = _batch_size(model, Detector, "propose_many")
    is_sound = Detector in type(model).__mro__ and model.batch_size == size
    return model if is_sound else _DetectorAdapter(model, size)


class BatchingSurfaceModel(SurfaceModel, Protocol):
    """A surface model that is faster on several images at once."""

    # How many pictures are worth gathering for one call of `patches_many`.
    batch_size: int

    def patches_many(self, images: Sequence[Image.Image]) -> Sequence[Floats]:
        """Return `patches` of each image, in order."""


def surface_batch_size(model: SurfaceModel) -> int:
    """Return how many pictures to gather for it. Over 1, it is a `BatchingSurfaceModel`."""
    return _batch_size(model, BatchingSurfaceModel, "patches_many")


def _require(model: object, protocol: str, members: Sequence[str]) -> None:
    if isinstance(model, type):
        raise RoverError(f"Give the {protocol.lower()} as an object: `{model.__name__}()`.")
    for member in members:
        if not hasattr(type(model), member) and not hasattr(model, member):
            raise RoverError(
                f"The {protocol.lower()} {type(model).__name__} has no `{member}`. Give a model's "
                f"name or folder, or an object that implements `rover_agent.{protocol}`."
            )


def _batch_size(model: object, protocol: type, batch_method: str) -> int:
    """1 for a model with no batch method of its own, whose `batch_size` may mean anything."""
    is_inherited = getattr(type(model), batch_method, None) is getattr(protocol, batch_method)
    if is_inherited or not hasattr(model, batch_method):
        return 1
    batches = getattr(model, "batches", None)
    for size in (getattr(batches, "size", None), getattr(model, "batch_size", None)):
        if isinstance(size, int | np.integer):
            return min(max(int(size), 1), _LARGEST_BATCH)
    return 1


class _EncoderAdapter(Encoder):
    def __init__(self, model: Encoder, batch_size: int) -> None:
        self._model = model
        self.name = model.name
        self.batch_size = batch_size

    @property
    def fingerprint(self) -> str:  # type: ignore[override]
        return self._model.fingerprint  # read only when needed, since it may hash weights

    def encode(self, image: Image.Image) -> PatchGrid:
        _require(self._model, "Encoder", ("encode",))
        return self._model.encode(image)

    def encode_many(self, images: Sequence[Image.Image]) -> Sequence[PatchGrid]:
        if hasattr(self._model, "encode_many"):
            return list(self._model.encode_many(images))
        return super().encode_many(images)

    def embed_text(self, phrases: Sequence[str]) -> Floats:
        _require(self._model, "Encoder", ("embed_text",))
        return self._model.embed_text(phrases)


class _DetectorAdapter(Detector):
    def __init__(self, model: Detector, batch_size: int) -> None:
        self._model = model
        self.name = model.name
        self.classes = model.classes
        self.batch_size = batch_size

    def propose(self, image: Image.Image) -> Proposals:
        return self._model.propose(image)

    def propose_many(self, images: Sequence[Image.Image]) -> Sequence[Proposals]:
        if hasattr(self._model, "propose_many"):
            return list(self._model.propose_many(images))
        return super().propose_many(images)
