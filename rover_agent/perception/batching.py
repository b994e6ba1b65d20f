"""Batches on an accelerator, in half precision, that shrink when its memory runs out."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from PIL import Image
from torch import Tensor

from rover_agent.errors import RoverError

T = TypeVar("T")
_GPU_BATCH, _RESIZERS = 16, 4


class Batches:
    def __init__(self, device: torch.device) -> None:
        self._device, self._is_cuda = device, device.type == "cuda"
        # One image already fills a CPU's cores.
        self.size = _GPU_BATCH if self._is_cuda else 1

    def run(
        self,
        images: Sequence[Image.Image],
        pixels_of: Callable[[Image.Image], Tensor],
        model: Callable[[Tensor], Sequence[T]],
    ) -> Iterator[T]:
        """Only neighbours of one size share a batch, since padding would change the result."""

        def staged(image: Image.Image) -> Tensor:
            return pixels_of(image).contiguous().pin_memory() if self._is_cuda else pixels_of(image)

        with ThreadPoolExecutor(_RESIZERS) as pool:  # later images are staged during a pass
            waiting = [pool.submit(staged, image) for image in images]
            while waiting:
                batch = [waiting[0].result()]
                for other in waiting[1 : self.size]:
                    if other.result().shape != batch[0].shape:
                        break
                    batch.append(other.result())
                if (results := self._attempt(batch, model)) is not None:
                    del waiting[: len(batch)]
                    yield from results
                elif self._is_cuda:
                    torch.cuda.empty_cache()

    def _attempt(
        self, batch: list[Tensor], model: Callable[[Tensor], Sequence[T]]
    ) -> Sequence[T] | None:
        try:
            with (
                torch.inference_mode(),
                torch.autocast("cuda", torch.float16, enabled=self._is_cuda),
            ):
                return model(torch.cat([one.to(self._device, non_blocking=True) for one in batch]))
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise RoverError(
                    f"{self._device} has no memory left for even one image. Free some, or use "
                    'device="cpu". What was remembered so far is kept.'
                ) from None
            self.size = len(batch) // 2
            return None
