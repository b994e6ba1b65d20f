"""SigLIP as an encoder whose pooling head can be pointed at any region."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.geometry import Floats, Ints
from rover_agent.perception.calls import BuiltInEncoder
from rover_agent.perception.hub import read_config
from rover_agent.perception.protocols import PatchGrid
from rover_agent.perception.siglip_text import NumpyTextTower, TextConfig
from rover_agent.perception.siglip_tokens import Tokenize, open_tokenizer
from rover_agent.perception.weights import weights_fingerprint

if TYPE_CHECKING:
    from rover_agent.perception.siglip_images import SiglipImages

_MIN_SIDE = 384
_PROMPT = "a photo of a {}."
_PREPROCESSING = f"square {_MIN_SIDE} bilinear, {_PROMPT}"
# This many take a CPU about as long as it takes to load torch and look for a GPU.
_MANY_PHRASES = 64

# From ids (phrases, tokens) to vectors (phrases, width).
TextTower = Callable[[Ints], Floats]


class SiglipEncoder(BuiltInEncoder):
    """Each tower loads on first use. A text query loads neither the image side nor torch."""

    def __init__(self, name: str, device: str | None = None) -> None:
        config = read_config(name)
        model_type = config.get("model_type")
        if model_type != "siglip":
            raise RoverError(
                f"The encoder must be a fixed-resolution SigLIP or SigLIP 2 model; {name} is "
                f"of type {model_type!r}. Use one such as google/siglip2-base-patch16-384."
            )
        self.name = name
        self._device = device
        # A device that was asked for is checked at once.
        self._has_found_gpu = device is not None and _is_gpu(device)
        self.fingerprint = weights_fingerprint(name, _PREPROCESSING)
        self.side = max(config.get("vision_config", {}).get("image_size", 0), _MIN_SIDE)
        self._text_config = TextConfig.of(config)
        self._images: SiglipImages | None = None
        self._images_lock = threading.Lock()
        self._text_lock = threading.Lock()

    @property
    def images(self) -> "SiglipImages":
        """The image side. Asking for it loads torch, and picks the device."""
        with self._images_lock:
            if self._images is None:
                from rover_agent.perception.siglip_images import SiglipImages

                self._images = SiglipImages(self.name, self.fingerprint, self.side, self._device)
                self._has_found_gpu = _is_gpu(self._device)
            return self._images

    @property
    def batch_size(self) -> int:
        return self.images.batches.size  # less, once memory has run out

    @batch_size.setter
    def batch_size(self, size: int) -> None:
        self.images.batches.size = size

    @property
    def is_on_cpu(self) -> bool:
        return not _is_gpu(self._device)

    def encode(self, image: Image.Image) -> PatchGrid:
        return self.encode_many([image])[0]

    def encode_many(self, images: Sequence[Image.Image]) -> Sequence[PatchGrid]:
        return self.images.encode_many(images)

    def encode_scaled(self, images: Sequence[Image.Image], scale: float) -> Sequence[PatchGrid]:
        return self.images.encode_many(images, scale)

    def embed_text(self, phrases: Sequence[str]) -> Floats:
        if len(phrases) == 0:
            return np.zeros((0, self._text_config.vector_width), np.float32)
        prompts = [_PROMPT.format(phrase.lower()) for phrase in phrases]
        with self._text_lock:
            vectors = self._text_tower(len(prompts))(self._tokenize(prompts))
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    def _text_tower(self, phrase_count: int) -> TextTower:
        """Looking for a GPU takes far longer than a query does on the CPU."""
        if phrase_count >= _MANY_PHRASES and _is_gpu(self._device):
            self._has_found_gpu = True
        if self._has_found_gpu or not self._text_config.runs_in_numpy:
            return self._torch_tower
        return self._numpy_tower

    @cached_property
    def _tokenize(self) -> Tokenize:
        return open_tokenizer(self.name)

    @cached_property
    def _numpy_tower(self) -> TextTower:
        return NumpyTextTower(self.name, self._text_config)

    @cached_property
    def _torch_tower(self) -> TextTower:
        from rover_agent.perception.siglip_text_torch import TorchTextTower

        return TorchTextTower(self.name, self._device)


def _is_gpu(requested: str | None) -> bool:
    """Whether this device, or else the best there is, is other than the CPU."""
    if requested == "cpu":
        return False
    from rover_agent.perception.runtime import pick_device

    return pick_device(requested).type != "cpu"
