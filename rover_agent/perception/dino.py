"""DINOv2's patch features, which tell surfaces apart far better than SigLIP's."""

import threading
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from rover_agent.errors import RoverError
from rover_agent.geometry import Floats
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

    def _states(self, image: Image.Image, columns: int, rows: int) -> tuple[Tensor, Tensor]:
        """The texture layer's and the last layer's states, each (rows * columns, width)."""
        # The whole picture: the model's own processor crops the centre, and hides edge defects.
        size = (columns * self._patch_size, rows * self._patch_size)
        pixels = pixel_tensor(image, size, IMAGENET.mean, IMAGENET.std)
        with self._lock:
            model = self._model
            with torch.inference_mode():
                output = model(pixels.to(self._device), output_hidden_states=True)
        depth = len(output.hidden_states) - 1
        textures = output.hidden_states[round(SURFACE_FEATURES.texture_depth * depth)]
        # The first token stands for the whole image.
        return textures[0, 1:], output.last_hidden_state[0, 1:]

    def patches(self, image: Image.Image, across: int | None = None) -> Floats:
        """Return a texture and a shape vector for each patch, as (rows, columns, 2, width).

        `across` overrides the number of patches across a square image.
        """
        if across is None:
            across = SURFACE_FEATURES.patches_across
        aspect = float(np.clip(image.width / image.height, 1 / _MAX_ASPECT, _MAX_ASPECT))
        stretch = aspect**0.5
        columns = round(across * stretch)
        rows = round(across / stretch)
        textures, shapes = self._states(_evenly_exposed(image), columns, rows)
        layers = functional.normalize(torch.stack([textures, shapes], dim=1), dim=-1)
        return to_numpy(layers).reshape(rows, columns, 2, -1)

    def signature(self, crop: Image.Image) -> Floats:
        """Return a unit vector for what is in the middle of a crop."""
        _, shapes = self._states(crop, _SIGNATURE_PATCHES, _SIGNATURE_PATCHES)
        grid = shapes.reshape(_SIGNATURE_PATCHES, _SIGNATURE_PATCHES, -1)
        margin = _SIGNATURE_PATCHES // 4
        centre = grid[margin:-margin, margin:-margin]
        return to_numpy(functional.normalize(centre.mean(dim=(0, 1)), dim=-1))


def _evenly_exposed(image: Image.Image) -> Image.Image:
    levels = np.asarray(image.convert("L"))
    wanted_gain = SURFACE_FEATURES.mean_level / max(levels.mean(), 1)
    highest_gain = _MAX_HIGHLIGHT / max(np.quantile(levels, 0.99), 1)
    gain = min(wanted_gain, highest_gain)
    return image.point(lambda level: min(255, int(level * gain)))
