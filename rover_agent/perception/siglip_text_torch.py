"""SigLIP's text tower in transformers, for a GPU and for a model that is built unusually."""

import torch
from transformers import SiglipTextModel

from rover_agent.geometry import Floats, Ints
from rover_agent.perception.runtime import load_weights, pick_device, to_numpy

_PHRASES_PER_PASS = 32


class TorchTextTower:
    """Holds the whole text model on the device."""

    def __init__(self, model: str, device: str | None) -> None:
        self._device = pick_device(device)
        self._network = load_weights(SiglipTextModel, model, self._device)

    @torch.inference_mode()
    def __call__(self, tokens: Ints) -> Floats:
        """From ids (phrases, tokens) to vectors (phrases, width)."""
        batches = torch.split(torch.as_tensor(tokens, device=self._device), _PHRASES_PER_PASS)
        return to_numpy(torch.cat([self._network(batch).pooler_output for batch in batches]))
