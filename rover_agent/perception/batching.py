"""Batches on an accelerator, in half precision, that shrink when its memory runs out."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import takewhile
from typing import TypeVar

import torch
from PIL import Image
from torch import Tensor

from rover_agent.errors import RoverError

Item = TypeVar("Item")
Result = TypeVar("Result")

_GPU_BATCH = 16
_RESIZING_THREADS = 4


class Batches:
    """Runs a model on images, at most `size` at a time."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._is_cuda = device.type == "cuda"
        self._lock = threading.Lock()
        # One image already fills a CPU's cores.
        self.size = _GPU_BATCH if self._is_cuda else 1

    def turn(self) -> AbstractContextManager[object]:
        """Threads take turns on a model, unless each keeps to one core of the CPU."""
        is_alone = self._device.type == "cpu" and torch.get_num_threads() == 1
        return nullcontext() if is_alone else self._lock

    def run(
        self,
        images: Sequence[Image.Image],
        pixels_of: Callable[[Image.Image], Tensor],
        model: Callable[[Tensor], Sequence[Result]],
    ) -> Iterator[Result]:
        """Yield the model's result for each image, in order. Neighbours of one size share a batch.

        `pixels_of` turns an image into a (1, 3, height, width) tensor. `model` takes several of
        those, joined along the first axis, and returns a result for each.
        """
        return self._run(images, pixels_of, lambda batch: model(torch.cat(batch)), mixed=False)

    def run_mixed(
        self,
        images: Sequence[Image.Image],
        pixels_of: Callable[[Image.Image], Tensor],
        model: Callable[[list[Tensor]], Sequence[Result]],
    ) -> Iterator[Result]:
        """`run`, for a model that takes a list of tensors whose sizes may differ."""
        return self._run(images, pixels_of, model, mixed=True)

    def _run(
        self,
        images: Sequence[Image.Image],
        pixels_of: Callable[[Image.Image], Tensor],
        model: Callable[[list[Tensor]], Sequence[Result]],
        *,
        mixed: bool,
    ) -> Iterator[Result]:
        with ThreadPoolExecutor(_RESIZING_THREADS) as pool:  # later images are staged during a pass
            waiting = [pool.submit(partial(self._staged, pixels_of), image) for image in images]
            while waiting:
                batch = self._next_batch(waiting, mixed)
                results = self._attempt(batch, model)
                if results is not None:
                    del waiting[: len(batch)]
                    yield from results
                elif self._is_cuda:
                    torch.cuda.empty_cache()

    def _staged(self, pixels_of: Callable[[Image.Image], Tensor], image: Image.Image) -> Tensor:
        pixels = pixels_of(image)
        return pixels.contiguous().pin_memory() if self._is_cuda else pixels

    def _next_batch(self, waiting: list[Future[Tensor]], mixed: bool) -> list[Tensor]:
        shape = waiting[0].result().shape
        staged = (pixels.result() for pixels in waiting[: self.size])
        return list(takewhile(lambda pixels: mixed or pixels.shape == shape, staged))

    def _attempt(
        self, batch: list[Tensor], model: Callable[[list[Tensor]], Sequence[Result]]
    ) -> Sequence[Result] | None:
        """If memory runs out, `size` is halved and the result is None."""
        try:
            with (
                torch.inference_mode(),
                torch.autocast("cuda", torch.float16, enabled=self._is_cuda),
            ):
                return model([pixels.to(self._device, non_blocking=True) for pixels in batch])
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise _out_of_memory() from None
            self.size = len(batch) // 2
            return None


def halving(work: Callable[[Sequence[Item]], None], items: Sequence[Item]) -> None:
    """Work on all the items at once, or on each half if the device's memory runs out."""
    try:
        return work(items)
    except torch.OutOfMemoryError:
        if len(items) == 1:
            raise _out_of_memory() from None
    # Outside the handler, whose traceback holds the tensors.
    middle = len(items) // 2
    halving(work, items[:middle])
    halving(work, items[middle:])


def _out_of_memory() -> RoverError:
    return RoverError(
        "The device has no memory left for even one image. Free some, or use "
        'device="cpu". What was remembered so far is kept.'
    )
