"""Examples to transcripts, with the frozen vision encoder's output cached on disk."""

import hashlib
from contextlib import suppress
from pathlib import Path

from rover_agent.errors import RoverError
from rover_agent.media.access import Access
from rover_agent.media.decode import decode
from rover_agent.media.filenames import printable
from rover_agent.routing.patterns import Grounder, check_patterns, completed, write_reply
from rover_agent.routing.policy import Policy
from rover_agent.routing.trained import read_tensors, write_tensors
from rover_agent.routing.training.examples import Example
from rover_agent.routing.training.supplying import Supplier
from rover_agent.routing.transcript import ImageTokens, Transcript

MAX_CACHE_BYTES = 20 * 10**9
_KEY_CHARACTERS = 32


class _FeatureCache:
    """A file for each encoded image. Once it is full, it takes no more."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._used_bytes = sum(file.stat().st_size for file in folder.glob("*.safetensors"))

    def _file(self, key: str) -> Path:
        return self._folder / f"{key}.safetensors"

    def get(self, key: str) -> ImageTokens | None:
        try:
            tensors, metadata = read_tensors(self._file(key))
        except RoverError:  # it is missing or damaged
            return None
        return ImageTokens(tensors["features"], tuple(metadata["grid"]), tuple(metadata["size"]))

    def put(self, key: str, image: ImageTokens) -> None:
        if self._used_bytes + image.features.nbytes > MAX_CACHE_BYTES:
            return
        self._used_bytes += image.features.nbytes
        metadata = {"grid": image.grid, "size": image.size}
        with suppress(RoverError):  # a cache that cannot be written only costs time
            write_tensors(self._file(key), {"features": image.features}, metadata)


class Transcriber:
    """Turns examples into a policy's transcripts.

    An image that is not in the `cache` folder is encoded each time that it is used. `supplier`
    completes the mentions that have no box.
    """

    def __init__(
        self, policy: Policy, cache: Path | None, supplier: Supplier | None = None
    ) -> None:
        self._policy = policy
        self._supplier = supplier
        # The last example's images. One that follows with the same ones can share their pass.
        self._latest: dict[str, ImageTokens] = {}
        self._cache = None if cache is None else _FeatureCache(cache)

    def prompt(self, example: Example) -> Transcript:
        """Return the example's images and question, for the model to answer."""
        return self._transcript(example, None)

    def with_reply(self, example: Example) -> Transcript:
        """Return the example with its reasoning and answer, for the model to learn from."""
        return self._transcript(example, write_reply(example.reasoning, example.answer))

    def grounder(self, example: Example) -> Grounder | None:
        """Return what supplies the boxes in the example's images, if anything does."""
        return None if self._supplier is None else self._supplier.grounder(example.images)

    def _image(self, path: str) -> ImageTokens:
        backbone = self._policy.backbone
        content = Access().read(Path(path))
        key = hashlib.sha256(backbone.name.encode() + content).hexdigest()[:_KEY_CHARACTERS]
        cached = None if self._cache is None else self._cache.get(key)
        if cached is not None:
            return cached
        image = backbone.encode_image(decode(content, path))
        if self._cache is not None:
            self._cache.put(key, image)
        return ImageTokens(image.features.cpu(), image.grid, image.size)

    def _transcript(self, example: Example, reply: str | None) -> Transcript:
        latest = self._latest
        self._latest = {path: latest.get(path) or self._image(path) for path in example.images}
        images = [self._latest[path] for path in example.images]
        sizes = [image.size for image in images]
        question = example.question
        if (ground := self.grounder(example)) is not None:
            question = completed(question, sizes, ground)
            reply = reply and completed(reply, sizes, ground)
        what = f"The example {example.question[:80]!r} about {', '.join(example.images[:2])}"
        check_patterns(f"{question} {reply or ''}", sizes, printable(what))
        return self._policy.transcript(images, [question], reply)
