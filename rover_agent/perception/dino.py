"""DINOv2's patch features, which tell surfaces apart far better than SigLIP's."""

import threading
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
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

# Tuned with benchmarks/inspection.py. The last layer sees shapes, and an earlier one textures.
_PATCHES_ACROSS, _TEXTURE_DEPTH, _MEAN_LEVEL, _MAX_ASPECT = 40, 0.75, 115, 16
_SIGNATURE_PATCHES = 8


@cache
def shared_surface_model(name: str, device: str | None) -> "Dino":
    return Dino(name, device)


class Dino:
    def __init__(self, name: str, device: str | None = None) -> None:
        config = read_config(name)
        if (kind := config.get("model_type")) != "dinov2":
            raise RoverError(
                f"Inspection needs a DINOv2 model; {name} is of type {kind!r}. "
                "Use one such as facebook/dinov2-small."
            )
        self._name, self._patch = name, config["patch_size"]
        self._device, self._lock = pick_device(device), threading.Lock()

    @cached_property
    def fingerprint(self) -> str:
        return weights_fingerprint(self._name, f"{_PATCHES_ACROSS} {_TEXTURE_DEPTH} {_MEAN_LEVEL}")

    @cached_property
    def _model(self) -> Any:
        from transformers import Dinov2Model

        return load_weights(Dinov2Model, self._name, self._device)

    def _run(self, image: Image.Image, columns: int, rows: int) -> Any:
        # The whole picture: the model's own processor crops the centre, and hides edge defects.
        pixels = pixel_tensor(image, (columns * self._patch, rows * self._patch), *IMAGENET)
        with self._lock:
            model = self._model
            with torch.inference_mode():
                return model(pixels.to(self._device), output_hidden_states=True)

    def patches(self, image: Image.Image, across: int = _PATCHES_ACROSS) -> Floats:
        levels = np.asarray(image.convert("L"))
        gain = min(_MEAN_LEVEL / max(levels.mean(), 1), 300 / max(np.quantile(levels, 0.99), 1))
        evened = image.point(lambda level: min(255, int(level * gain)))
        stretch = float(np.clip(image.width / image.height, 1 / _MAX_ASPECT, _MAX_ASPECT)) ** 0.5
        columns, rows = round(across * stretch), round(across / stretch)
        output = self._run(evened, columns, rows)
        texture = output.hidden_states[round(_TEXTURE_DEPTH * (len(output.hidden_states) - 1))]
        layers = torch.stack([texture[0, 1:], output.last_hidden_state[0, 1:]], dim=1)
        return to_numpy(functional.normalize(layers, dim=-1)).reshape(rows, columns, 2, -1)

    def signature(self, crop: Image.Image) -> Floats:
        tokens = self._run(crop, _SIGNATURE_PATCHES, _SIGNATURE_PATCHES).last_hidden_state[0, 1:]
        middle = slice(_SIGNATURE_PATCHES // 4, -(_SIGNATURE_PATCHES // 4))
        centre = tokens.reshape(_SIGNATURE_PATCHES, _SIGNATURE_PATCHES, -1)[middle, middle]
        return to_numpy(functional.normalize(centre.mean(dim=(0, 1)), dim=-1))
