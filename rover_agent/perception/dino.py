"""DINOv2's patch features, which tell surfaces apart far better than SigLIP's."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from rover_agent.errors import RoverError
from rover_agent.geometry import Floats
from rover_agent.perception.batching import Batches
from rover_agent.perception.hub import read_config
from rover_agent.perception.runtime import (
    IMAGENET,
    load_weights,
    pick_device,
    pixel_tensor,
    to_numpy,
    weights_fingerprint,
)

if TYPE_CHECKING:
    from transformers import Dinov2Model

# A thinner image is stretched to this shape.
_MAX_ASPECT = 16
# Brightening stops where the brightest hundredth of the pixels would pass this grey level.
_MAX_HIGHLIGHT = 300
# A crop is read as a square of this many patches across, of which the middle half is kept.
_SIGNATURE_PATCHES = 8


@dataclass(frozen=True)
class SurfaceFeatureSettings:
    """How a surface is read. Tuned with benchmarks/inspection.py, and part of the fingerprint."""

    # A square image has this many patches across, and any other about as many in all.
    patches_across: int = 40
    # The last layer sees shapes, and the one at this share of the depth sees textures.
    texture_depth: float = 0.75
    # Every image is brightened or darkened to this mean grey level.
    mean_level: int = 115


SURFACE_FEATURES = SurfaceFeatureSettings()


@cache
def shared_surface_model(name: str, device: str | None) -> "Dino":
    """Return this process's one copy of the model on that device."""
    return Dino(name, device)


class Dino:
    """A DINOv2 checkpoint as a `SurfaceModel`. Its weights load on first use."""

    def __init__(self, name: str, device: str | None = None) -> None:
        config = read_config(name)
        model_type = config.get("model_type")
        if model_type != "dinov2":
            raise RoverError(
                f"Inspection needs a DINOv2 model; {name} is of type {model_type!r}. "
                "Use one such as facebook/dinov2-small."
            )
        self._name = name
        self._patch_size = config["patch_size"]
        self._device = pick_device(device)
        self._lock = threading.Lock()
        self.batches = Batches(self._device)

    @property
    def batch_size(self) -> int:
        """How many pictures are worth gathering for one call of `patches_many`."""
        return self.batches.size

    @cached_property
    def fingerprint(self) -> str:
        settings = SURFACE_FEATURES
        preprocessing = f"{settings.patches_across} {settings.texture_depth} {settings.mean_level}"
        return weights_fingerprint(self._name, preprocessing)

    @cached_property
    def _model(self) -> "Dinov2Model":
        from transformers import Dinov2Model

        model: Dinov2Model = load_weights(Dinov2Model, self._name, self._device)
        return model

    def _layers(
        self, images: Sequence[Image.Image], pixels_of: Callable[[Image.Image], Tensor]
    ) -> list[Tensor]:
        """For each image, the texture layer's and the last layer's (rows, columns, 2, width)."""
        with self._lock:
            return list(self.batches.run(images, pixels_of, partial(self._run, self._model)))

    def _run(self, model: "Dinov2Model", pixels: Tensor) -> list[Tensor]:
        # pixels: (images, 3, height, width)
        # Always in float32: a defect is a small difference between two patches.
        with torch.autocast(pixels.device.type, enabled=False):
            output = model(pixels.float(), output_hidden_states=True)
        depth = len(output.hidden_states) - 1
        textures = output.hidden_states[round(SURFACE_FEATURES.texture_depth * depth)]
        layers = torch.stack([textures, output.last_hidden_state], dim=2)
        rows = pixels.shape[2] // self._patch_size
        # The first token stands for the whole image.
        return list(torch.unflatten(layers[:, 1:], 1, (rows, -1)))

    def _pixels(self, image: Image.Image, columns: int, rows: int) -> Tensor:
        # The whole picture: the model's own processor crops the centre, and hides edge defects.
        size = (columns * self._patch_size, rows * self._patch_size)
        return pixel_tensor(image, size, IMAGENET.mean, IMAGENET.std)

    def _surface_pixels(self, across: int, image: Image.Image) -> Tensor:
        aspect = float(np.clip(image.width / image.height, 1 / _MAX_ASPECT, _MAX_ASPECT))
        stretch = aspect**0.5
        columns = round(across * stretch)
        rows = round(across / stretch)
        return self._pixels(_evenly_exposed(image), columns, rows)

    def patches(self, image: Image.Image, across: int | None = None) -> Floats:
        """Return a texture and a shape vector for each patch, as (rows, columns, 2, width).

        `across` overrides the number of patches across a square image.
        """
        return self.patches_many([image], across)[0]

    def patches_many(
        self, images: Sequence[Image.Image], across: int | None = None
    ) -> list[Floats]:
        """Return `patches` of each image. Neighbours of one shape share a pass."""
        if across is None:
            across = SURFACE_FEATURES.patches_across
        grids = self._layers(images, partial(self._surface_pixels, across))
        return [to_numpy(functional.normalize(grid, dim=-1)) for grid in grids]

    def signature(self, crop: Image.Image) -> Floats:
        """Return a unit vector for what is in the middle of a crop."""
        pixels_of = partial(self._pixels, columns=_SIGNATURE_PATCHES, rows=_SIGNATURE_PATCHES)
        (grid,) = self._layers([crop], pixels_of)
        margin = _SIGNATURE_PATCHES // 4
        shapes = grid[margin:-margin, margin:-margin, 1]
        return to_numpy(functional.normalize(shapes.mean(dim=(0, 1)), dim=-1))


def _evenly_exposed(image: Image.Image) -> Image.Image:
    levels = np.asarray(image.convert("L"))
    wanted_gain = SURFACE_FEATURES.mean_level / max(levels.mean(), 1)
    highest_gain = _MAX_HIGHLIGHT / max(np.quantile(levels, 0.99), 1)
    gain = min(wanted_gain, highest_gain)
    return image.point(lambda level: min(255, int(level * gain)))
