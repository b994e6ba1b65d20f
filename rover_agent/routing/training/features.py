"""Examples to transcripts, with the frozen vision encoder's output cached on disk."""

import hashlib
from contextlib import suppress
from pathlib import Path

from rover_agent.errors import RoverError
from rover_agent.media.access import Access
from rover_agent.media.decode import decode
from rover_agent.routing.patterns import find_patterns, write_reply
from rover_agent.routing.policy import Policy
from rover_agent.routing.trained import read_tensors, write_tensors
from rover_agent.routing.training.examples import Example
from rover_agent.routing.transcript import ImageTokens, Transcript

MAX_CACHE_BYTES = 20 * 10**9


class Transcriber:
    """Once the cache is full, further images are encoded each time that they are used."""

    def __init__(self, policy: Policy, cache: Path | None) -> None:
        self._policy, self._cache = policy, cache
        self._used = sum(f.stat().st_size for f in cache.glob("*.safetensors")) if cache else 0

    def _image(self, path: str) -> ImageTokens:
        backbone, content = self._policy.backbone, Access().read(Path(path))
        key = hashlib.sha256(backbone.name.encode() + content).hexdigest()
        file = self._cache / f"{key[:32]}.safetensors" if self._cache else None
        if file is not None:
            with suppress(RoverError):
                tensors, facts = read_tensors(file)
                return ImageTokens(tensors["features"], tuple(facts["grid"]), tuple(facts["size"]))
        image = backbone.encode_image(decode(content, path))
        if file is not None and self._used + image.features.nbytes <= MAX_CACHE_BYTES:
            self._used += image.features.nbytes
            with suppress(RoverError):  # a cache that cannot be written only costs time
                facts = {"grid": image.grid, "size": image.size}
                write_tensors(file, {"features": image.features}, facts)
        return ImageTokens(image.features.cpu(), image.grid, image.size)

    def prompt(self, example: Example) -> Transcript:
        return self._transcript(example, None)

    def with_reply(self, example: Example) -> Transcript:
        return self._transcript(example, write_reply(example.reasoning, example.answer))

    def _transcript(self, example: Example, reply: str | None) -> Transcript:
        images = [self._image(path) for path in example.images]
        text, sizes = f"{example.question} {example.reasoning}", [image.size for image in images]
        if len(list(find_patterns(text, sizes))) < text.count("<obj>"):
            raise RoverError(
                f"The example {example.question[:80]!r} has a pattern that is malformed or lies "
                f"outside its images, which measure {sizes}. Write it in pixels, as in "
                "<obj>the cup in image 1</obj><box>[10, 20, 110, 140]</box>."
            )
        return self._policy.transcript(images, [example.question], reply)
