"""Batches on an accelerator, in half precision, that shrink when its memory runs out."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch
from PIL import Image
from torch import Tensor

from rover_agent.errors import RoverError

Result = TypeVar("Result")

_GPU_BATCH = 16
_RESIZING_THREADS = 4


class Batches:
    """Runs a model on images, at most `size` at a time."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._is_cuda = device.type == "cuda"
        # One image already fills a CPU's cores.
        self.size = _GPU_BATCH if self._is_cuda else 1

    def run(
        self,
        images: Sequence[Image.Image],
        pixels_of: Callable[[Image.Image], Tensor],
        model: Callable[[Tensor], Sequence[Result]],
    ) -> Iterator[Result]:
        """Yield the model's result for each image, in order.

        `pixels_of` turns an image into a (1, 3, height, width) tensor. `model` takes several of
        those, joined along the first axis, and returns a result for each.
        """

        def staged(image: Image.Image) -> Tensor:
            pixels = pixels_of(image)
            return pixels.contiguous().pin_memory() if self._is_cuda else pixels

        with ThreadPoolExecutor(_RESIZING_THREADS) as pool:  # later images are staged during a pass
            waiting = [pool.submit(staged, image) for image in images]
            while waiting:
                batch = self._next_batch(waiting)
                results = self._attempt(batch, model)
                if results is not None:
                    del waiting[: len(batch)]
                    yield from results
                elif self._is_cuda:
                    torch.cuda.empty_cache()

    def _next_batch(self, waiting: list[Future[Tensor]]) -> list[Tensor]:
        """Only neighbours of one size share a batch, since padding would change the result."""
        batch = [waiting[0].result()]
        for other in waiting[1 : self.size]:
            pixels = other.result()
            if pixels.shape != batch[0].shape:
                break
            batch.append(pixels)
        return batch

    def _attempt(
        self, batch: list[Tensor], model: Callable[[Tensor], Sequence[Result]]
    ) -> Sequence[Result] | None:
        """If memory runs out, `size` is halved and the result is None."""
        try:
            with (
                torch.inference_mode(),
                torch.autocast("cuda", torch.float16, enabled=self._is_cuda),
            ):
                moved = [pixels.to(self._device, non_blocking=True) for pixels in batch]
                return model(torch.cat(moved))
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise RoverError(
                    f"{self._device} has no memory left for even one image. Free some, or use "
                    'device="cpu". What was remembered so far is kept.'
                ) from None
            self.size = len(batch) // 2
            return None
