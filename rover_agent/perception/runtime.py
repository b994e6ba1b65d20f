"""Devices, and loading transformers models onto them."""

import ctypes
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError
from transformers.utils import logging as transformers_logging

from rover_agent.errors import RoverError
from rover_agent.geometry import Floats
from rover_agent.perception.hub import how_to_repair, model_folder
from rover_agent.perception.weights import weights_fingerprint as weights_fingerprint

# from_pretrained changes process-wide state, so two threads must not load at once.
LOADING = threading.RLock()


class Normalisation(NamedTuple):
    """The mean and the standard deviation of the red, green and blue that a model expects."""

    mean: tuple[float, float, float]
    std: tuple[float, float, float]


IMAGENET = Normalisation(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


def pick_device(requested: str | None = None) -> torch.device:
    """Return the requested device, or else the best there is: CUDA, MPS or the CPU."""
    if requested is None:
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        return torch.zeros(1, device=requested).device
    except (RuntimeError, AssertionError, ImportError) as fault:
        raise RoverError(
            f"The device {requested!r} is not available here. Use cpu, cuda or mps, "
            "or leave it out to have one picked."
        ) from fault


@contextmanager
def _quiet() -> Iterator[None]:
    """Loading one tower of a model lists all the other tower's weights as unexpected."""
    verbosity = transformers_logging.get_verbosity()
    had_bars = transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if had_bars:
            transformers_logging.enable_progress_bar()


def load_pretrained(kind: Any, model: str, **options: Any) -> Any:
    """Return `kind.from_pretrained` of a hub name or folder. `kind` is any transformers class."""
    folder = model_folder(model)
    with LOADING, _quiet():
        try:
            return kind.from_pretrained(folder, local_files_only=True, **options)
        except (OSError, ValueError, RuntimeError, SafetensorError) as fault:
            cause = str(fault).partition(". ")[0][:300]
            raise RoverError(
                f"The model {model} could not be loaded ({cause}). Check that it is of a "
                f"supported kind. {how_to_repair(model)}"
            ) from fault


def load_weights(
    kind: Any, model: str, device: torch.device, dtype: torch.dtype = torch.float32, **options: Any
) -> Any:
    """Return the network of a hub name or folder on `device`, frozen and ready for inference."""
    network, report = load_pretrained(
        kind, model, dtype=dtype, use_safetensors=True, output_loading_info=True, **options
    )
    # transformers fills missing weights with noise, and says so only in the silenced report.
    missing = sorted(report["missing_keys"])
    if missing:
        raise RoverError(f"The model {model} lacks weights such as {missing[0]}. Use another.")
    return network.to(device).eval().requires_grad_(False)


def pixel_tensor(
    image: Image.Image, size: tuple[int, int], mean: Sequence[float], std: Sequence[float]
) -> torch.Tensor:
    """Return an image resized to `size` and normalised, with the shape (1, 3, height, width)."""
    # Always Pillow: processors resize with whatever is installed.
    resized = image.resize(size, Image.Resampling.BILINEAR)
    # Channels first, since arithmetic along an axis of three is several times slower.
    pixels = np.asarray(resized).transpose(2, 0, 1).astype(np.float32, order="C")
    pixels /= 255
    pixels -= np.array(mean, np.float32)[:, None, None]
    pixels /= np.array(std, np.float32)[:, None, None]
    return torch.from_numpy(pixels)[None]


def return_freed_memory() -> None:
    """Hand freed memory back to the system, where the C library is glibc.

    Kernels cached for each input size pin its heap, which grows by 45 MB a size.
    """
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        if hasattr(libc, "malloc_trim"):
            libc.malloc_trim(0)


def to_numpy(tensor: torch.Tensor) -> Floats:
    """Return a tensor on any device as a float32 array."""
    return tensor.float().cpu().numpy()
