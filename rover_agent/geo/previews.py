"""The reduced pictures that a verdict carries, so that it can be shown without its files."""

from typing import NamedTuple

from PIL import Image

from rover_agent.media.decode import encode, reduced
from rover_agent.media.rasters import Raster

_SIDE = 512
_QUALITY = 85


class Previews(NamedTuple):
    """Each is a JPEG, or is empty if there is no such picture."""

    edit: bytes = b""
    input: bytes = b""
    reference: bytes = b""

    @classmethod
    def of(cls, edit: Image.Image, source: Raster | None, reference: Raster | None) -> "Previews":
        """Return the previews of an aligned edit, and of its task's input and reference."""
        return cls(
            edit=_jpeg(edit),
            input=_jpeg(source.picture) if source else b"",
            reference=_jpeg(reference.picture) if reference else b"",
        )


def _jpeg(picture: Image.Image) -> bytes:
    return encode(reduced(picture, _SIDE), "JPEG", quality=_QUALITY)
