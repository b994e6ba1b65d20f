"""Models that keep their last outputs, for benchmarks that ask about a photo several times."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from PIL import Image


class Reusing:
    """`model`, with one method cached by the image's pixels."""

    def __init__(self, model: Any, method: str, kept: int) -> None:
        self._model = model
        self._kept = kept
        self._held = OrderedDict[bytes, Any]()
        setattr(self, method, self._cached(getattr(model, method)))

    def _cached(self, compute: Callable[[Image.Image], Any]) -> Callable[[Image.Image], Any]:
        def call(image: Image.Image) -> Any:
            key = hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest()
            self._held[key] = self._held.pop(key) if key in self._held else compute(image)
            if len(self._held) > self._kept:
                self._held.popitem(last=False)
            return self._held[key]

        return call

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)
