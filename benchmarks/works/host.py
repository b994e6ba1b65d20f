"""What the host does for a photo when the models cost nothing, which bounds a GPU's rate."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from PIL import Image
from torch.utils._python_dispatch import TorchDispatchMode

from common.releases import Code
from common.scenes import load_scenes
from rover_agent import VisualMemory, load_image
from rover_agent.memory import photos as photo_reading
from rover_agent.perception.detr import DetrDetector, detr_pixels
from rover_agent.perception.first_look import FirstLook
from rover_agent.perception.hub import DEFAULT_DETECTOR, DEFAULT_ENCODER
from rover_agent.perception.runtime import pixel_tensor
from rover_agent.perception.siglip import SiglipEncoder

_PHOTOS = 66
_BATCH = 16


class _Replay:
    """A model that hands out recorded outputs in turn, in batches as on a GPU."""

    batch_size = _BATCH
    batches = None

    def __init__(self, model: Any, outputs: Sequence[Any]) -> None:
        self._model = model
        self._outputs = iter(outputs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def encode_many(self, images: Sequence[Image.Image]) -> list[Any]:
        return list(islice(self._outputs, len(images)))

    propose_many = encode_many


class _Clock(TorchDispatchMode):
    """Sums CPU seconds by kind of work. Within it, every tensor operation is clocked."""

    def __init__(self) -> None:
        super().__init__()
        self.spent = Counter[str]()

    def clocked(self, kind: str, work: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            start = time.thread_time()
            result = work(*arguments, **options)
            self.spent[kind] += time.thread_time() - start
            return result

        return call

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return self.clocked("tensors", func)(*args, **(kwargs or {}))


def _resizing_seconds(images: Sequence[Image.Image], side: int) -> float:
    start = time.thread_time()
    for image in images:
        pixel_tensor(image, (side, side), [0.5] * 3, [0.5] * 3)
        detr_pixels(image)
    return time.thread_time() - start


def measure(data: Path, folder: Path, earlier: Code) -> dict[str, Any]:
    paths = load_scenes(data, "coco").images[:_PHOTOS]
    images = [load_image(path) for path in paths]
    encoder = SiglipEncoder(DEFAULT_ENCODER, "cpu")
    detector = DetrDetector(DEFAULT_DETECTOR, "cpu")
    grids = encoder.encode_many(images)
    proposals = detector.propose_many(images)
    # On a GPU the whole head is tensor code. Its int8 stand-in would go unclocked.
    grids[0].head.roughly_projected = grids[0].head.projected
    clock = _Clock()
    read = FirstLook.read

    def read_clocked(look: FirstLook, views: Any) -> Any:
        with clock:
            return read(look, views)

    models = {"encoder": _Replay(encoder, grids), "detector": _Replay(detector, proposals)}
    decode = clock.clocked("decoding", photo_reading.decode_reduced)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with (
        tempfile.TemporaryDirectory() as place,
        VisualMemory(place, **models) as memory,
        patch.object(FirstLook, "read", read_clocked),
        patch.object(photo_reading, "decode_reduced", decode),
        patch.object(photo_reading, "scan", clock.clocked("barcodes", photo_reading.scan)),
    ):
        memory.remember(paths[:2])
        clock.spent.clear()
        start = time.process_time()
        memory.remember(paths[2:])
        total = time.process_time() - start
    torch.set_num_threads(threads)
    resizing = _resizing_seconds(images[2:], encoder.side)
    host = total - clock.spent.total()
    seconds = {
        "host": host,
        "host_with_resizing_for_the_models": host + resizing,
        "tensor_operations_on_one_core": clock.spent["tensors"],
        "decoding": clock.spent["decoding"],
        "decoding_barcodes": clock.spent["barcodes"],
    }
    return {"milliseconds": {kind: 1000 * own / (_PHOTOS - 2) for kind, own in seconds.items()}}
