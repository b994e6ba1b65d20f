"""The vectors of a load's new photos and names, made many at a time."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from PIL import Image

from rover_agent.errors import BadImage
from rover_agent.evidence import Box, checked_box
from rover_agent.geometry import Floats
from rover_agent.media.decode import decode, encode, reduced
from rover_agent.memory import Collection, Exemplar
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.perception.feeding import in_batches
from rover_agent.perception.perceiver import Perceiver

# The longer side, in pixels, and the JPEG quality of the copies in the store.
_KEPT_SIDE = 512
_KEPT_QUALITY = 88
_PHRASES_AT_ONCE = 64


def kept_copy(picture: Image.Image) -> bytes:
    """Return the small JPEG that is stored for reports, and for embedding with another encoder."""
    return encode(reduced(picture, _KEPT_SIDE), "JPEG", quality=_KEPT_QUALITY)


class NewPhoto(NamedTuple):
    """A photo that its product does not have yet, with the content of its file."""

    exemplar: Exemplar
    data: bytes


class _Decoded(NamedTuple):
    exemplar: Exemplar
    picture: Image.Image
    kept: bytes


class PhotoEmbedder:
    """Gives each new photo its stored copy and its vector. The same content is encoded once."""

    def __init__(self, catalog: Collection, perceiver: Perceiver) -> None:
        self._catalog = catalog
        self._perceiver = perceiver
        self._prepared: dict[tuple[str, Box | None], tuple[bytes, Floats]] = {}

    def prepare(self, photos: Iterable[NewPhoto]) -> None:
        """Encode these in batches, in place of the last ones. Bad files are left to `work_on`."""
        distinct = {_content(photo.exemplar): photo for photo in photos}
        unknown = [photo for photo in distinct.values() if self._stored_work(photo) is None]
        self._prepared = {}
        for batch in in_batches(unknown, _decoded_if_sound, self._perceiver.encoder.batch_size):
            sound = [decoded for decoded in batch if decoded is not None]
            with single_threaded_numpy():
                encoded = self._perceiver.regions_many([decoded.picture for decoded in sound])
                for (exemplar, _, kept), regions in zip(sound, encoded, strict=True):
                    self._prepared[_content(exemplar)] = (kept, regions.read_scene()[0])

    def work_on(self, photo: NewPhoto) -> tuple[bytes, Floats]:
        """Return a photo's stored copy and vector. Raises BadImage if it cannot be read."""
        work = self._prepared.get(_content(photo.exemplar)) or self._stored_work(photo)
        if work is not None:
            return work
        decoded = _decoded(photo)
        return decoded.kept, self._perceiver.read_scene(decoded.picture)

    def _stored_work(self, photo: NewPhoto) -> tuple[bytes, Floats] | None:
        return self._catalog.work_on(photo.exemplar, self._catalog.space())


def _content(exemplar: Exemplar) -> tuple[str, Box | None]:
    return exemplar.digest, exemplar.box


def _decoded(photo: NewPhoto) -> _Decoded:
    exemplar = photo.exemplar
    picture = decode(photo.data, exemplar.source)
    if exemplar.box is not None:
        x0, y0, x1, y1 = checked_box(exemplar.box, picture.size)
        picture = picture.crop((int(x0), int(y0), max(x1, x0 + 1), max(y1, y0 + 1)))
    return _Decoded(exemplar, picture, kept_copy(picture))


def _decoded_if_sound(photo: NewPhoto) -> _Decoded | None:
    try:
        return _decoded(photo)
    except BadImage:
        return None


class PhraseEmbedder:
    """Embeds a phrase together with those that will be asked for next, which a CPU gains by too."""

    def __init__(self, perceiver: Perceiver) -> None:
        self._perceiver = perceiver
        # Its keys are an ordered set.
        self._expected: dict[str, None] = {}
        self._vectors: dict[str, Floats] = {}

    def expect(self, phrases: Iterable[str]) -> None:
        """Note the phrases that will be asked for, in order."""
        self._expected = dict.fromkeys(phrases)

    def vector_of(self, phrase: str) -> Floats:
        """Return a phrase's vector, whether or not it was expected."""
        if phrase in self._expected:
            del self._expected[phrase]
            following = list(islice(self._expected, _PHRASES_AT_ONCE - 1))
            for other in following:
                del self._expected[other]
            self._embed([phrase, *following])
        elif phrase not in self._vectors:
            self._embed([phrase])
        return self._vectors.pop(phrase)

    def _embed(self, phrases: list[str]) -> None:
        vectors = self._perceiver.encoder.embed_text(phrases)
        self._vectors.update(zip(phrases, vectors, strict=True))
