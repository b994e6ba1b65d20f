"""DINOv2 as a `Backbone`."""

import threading
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from PIL import Image
from torch.nn import functional

from rover_agent.errors import RoverError
from rover_agent.geometry import Floats
from rover_agent.perception.hub import DEFAULT_BACKBONE, read_config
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

# The layers that are read, as shares of the depth. Earlier ones see texture, later ones kinds.
_DEPTHS = (0.5, 0.75, 1.0)


class DinoBackbone:
    """Its weights load on first use."""

    def __init__(self, name: str, device: str | None = None) -> None:
        config = read_config(name)
        model_type = config.get("model_type")
        if model_type != "dinov2":
            raise RoverError(
                f"The backbone must be a DINOv2 model; {name} is of type {model_type!r}. "
                f"Use one such as {DEFAULT_BACKBONE}."
            )
        self._name = name
        self._patch_size = config["patch_size"]
        self._device = pick_device(device)
        self._lock = threading.Lock()

    @cached_property
    def fingerprint(self) -> str:
        return weights_fingerprint(self._name, f"bilinear {_DEPTHS}")

    @cached_property
    def _model(self) -> "Dinov2Model":
        from transformers import Dinov2Model

        model: Dinov2Model = load_weights(Dinov2Model, self._name, self._device)
        return model

    def features(self, image: Image.Image, columns: int, rows: int) -> Floats:
        size = (columns * self._patch_size, rows * self._patch_size)
        pixels = pixel_tensor(image, size, IMAGENET.mean, IMAGENET.std).to(self._device)
        with self._lock:
            model = self._model
            with torch.inference_mode(), self._reduced_precision():
                states = model(pixels, output_hidden_states=True).hidden_states
        depth = len(states) - 1
        # The first token stands for the whole image.
        layers = torch.stack([states[round(share * depth)][0, 1:] for share in _DEPTHS], dim=1)
        with torch.inference_mode():
            vectors = functional.normalize(model.layernorm(layers.float()), dim=-1)
        return to_numpy(vectors).reshape(rows, columns, len(_DEPTHS), -1)

    def _reduced_precision(self) -> torch.autocast:
        """Only where the hardware has it, since it is very slow when emulated."""
        if self._device.type == "cuda":
            return torch.autocast("cuda", torch.float16)
        is_native = self._device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        return torch.autocast("cpu", torch.bfloat16, enabled=is_native)
