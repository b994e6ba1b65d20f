"""Everything that a caller may give as an image, as one type."""

import base64
import binascii
import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any, TypeAlias
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import url2pathname

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rover_agent.errors import BadImage
from rover_agent.limits import MAX_BYTES
from rover_agent.media.access import Access, check_byte_count, without_credentials
from rover_agent.media.decode import decode, encode, from_array, normalise
from rover_agent.media.filenames import printable as printable
from rover_agent.media.signatures import VIDEO_SUFFIXES, holds_image, video_format

ImageLike: TypeAlias = (
    str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | NDArray[Any] | Mapping[str, Any]
)

HANDLE_PREFIX = "image:"
_HANDLE_DIGITS = 16
# A message quotes no more of a name than this.
_SHOWN_CHARACTERS = 300
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """One image, under the name by which the memory knows it. It is read on demand."""

    name: str
    path: Path | None = None
    data: bytes | None = None
    access: Access = field(default_factory=Access)
    # Its pixels are to be had only from the memory.
    is_remembered: bool = False

    @classmethod
    def of_bytes(cls, data: bytes) -> "Source":
        """An encoded image, named by a handle that is made from its content."""
        check_byte_count(len(data), "The image")
        digest = hashlib.sha256(data).hexdigest()
        return cls(HANDLE_PREFIX + digest[:_HANDLE_DIGITS], data=data)

    @classmethod
    def of_image(cls, image: Image.Image) -> "Source":
        return cls.of_bytes(encode(image, "PNG", compress_level=1))

    @classmethod
    def of_file(cls, path: Path, access: Access) -> "Source":
        return cls(printable(str(path)), path=path, access=access)

    def is_footage(self) -> bool:
        """Whether it is a video or a folder. A damaged file is taken for what its ending says."""
        return self._is_footage

    @cached_property
    def _is_footage(self) -> bool:
        if self.path is None:
            return False
        if os.path.isdir(self.path) or video_format(self.path):
            return True
        return self.path.suffix.lower() in VIDEO_SUFFIXES and not holds_image(self.path)

    def read(self) -> bytes:
        """The encoded bytes, from memory, the file or the URL. A failure raises BadImage."""
        if self.data is not None:
            return self.data
        return self.access.read(self.path) if self.path else self.access.fetch(self.name)


def is_pixels(item: object) -> bool:
    """Whether `item` is already decoded: a PIL image, or anything that converts to an array."""
    return isinstance(item, Image.Image) or hasattr(item, "__array__")


def _has_scheme(text: str, scheme: str) -> bool:
    """Only the start is lowered, since a data URL may be very long."""
    return text[: len(scheme)].lower() == scheme


def path_text(item: object) -> str | None:
    """The path, glob or handle that `item` spells, if it is one."""
    if isinstance(item, os.PathLike):
        return os.fsdecode(item)
    if not isinstance(item, str) or _has_scheme(item, "data:"):
        return None
    if _has_scheme(item, "file://"):
        _, _, location = item.partition("://")
        return url2pathname(location.removeprefix("localhost"))
    return None if _URL.match(item) else item


def locate(text: str, access: Access) -> Path:
    """The existing file or folder that `text` names."""
    if not text.strip():
        raise BadImage("The source is empty. Give the path of an image or a folder.")
    if text.startswith(HANDLE_PREFIX) and not os.path.exists(text):
        raise BadImage(f"No image has the handle {text}. Check it, or attach the image again.")
    candidates = access.candidates(text)
    if not candidates:
        raise access.refusal(text)
    for path in candidates:
        if os.path.exists(path):
            return path
    where = f" under {', '.join(map(str, access.roots))}" if access.roots else ""
    raise BadImage(f"{printable(text[:_SHOWN_CHARACTERS])} was not found{where}. Check the path.")


def one_source(item: object, access: Access) -> Source:
    """The source for one image in any form. Raises BadImage for a folder or an unknown form."""
    if (text := path_text(item)) is not None:
        path = locate(text, access)
        if path.is_dir():
            raise BadImage(f"{text} is a folder. Give one image.")
        return Source.of_file(path, access)
    if isinstance(item, str):
        return _from_url(item, access)
    if isinstance(item, Mapping):
        return _from_block(item, access)
    if isinstance(item, bytes | bytearray | memoryview):
        return Source.of_bytes(bytes(item))
    if is_pixels(item):
        return Source.of_image(_from_pixels(item))
    if hasattr(item, "read"):
        data = item.read(MAX_BYTES + 1)  # one more, so that a file over the limit is noticed
        if isinstance(data, bytes):
            return Source.of_bytes(data)
    raise BadImage(
        "An image is a path, URL, bytes, binary file, PIL image, array or LangChain image "
        f"block; got {type(item).__name__}."
    )


def _from_pixels(pixels: object) -> Image.Image:
    if isinstance(pixels, Image.Image):
        return normalise(pixels, "The image")
    return from_array(np.asarray(pixels))


def _from_url(url: str, access: Access) -> Source:
    if _has_scheme(url, "data:"):
        header, _, payload = url.partition(",")
        data = unquote_to_bytes(payload)
        return _from_base64(data) if header.lower().endswith(";base64") else Source.of_bytes(data)
    try:
        urlsplit(url)
    except ValueError as fault:
        raise BadImage(f"The URL is malformed ({fault}). Check it.") from None
    access.check_url(url)
    return Source(url, access=access)


def _from_base64(payload: str | bytes) -> Source:
    check_byte_count(len(payload) * 3 // 4, "The image")
    try:
        raw = payload.encode("ascii") if isinstance(payload, str) else payload
        # Senders often leave the padding out, and too much of it does no harm.
        return Source.of_bytes(base64.urlsafe_b64decode(raw + b"=="))
    except (binascii.Error, UnicodeError):
        raise BadImage("The image's base64 is damaged or cut off. Send it again.") from None


def is_image_block(block: object) -> bool:
    """Whether a part of a chat message is an image."""
    return isinstance(block, Mapping) and block.get("type") in ("image", "image_url", "input_image")


def _from_block(block: Mapping[str, object], access: Access) -> Source:
    """LangChain's standard blocks, and the OpenAI and Anthropic shapes that it passes through."""
    inner = block.get("image_url") or block.get("source") or block
    fields = inner if isinstance(inner, Mapping) else {"url": inner}
    payload = fields.get("base64") or fields.get("data")
    if isinstance(payload, str):
        return _from_base64(payload)
    url = fields.get("url")
    if isinstance(url, str):
        return one_source(url, access)
    raise BadImage(f"An image block needs `base64` or `url`; got the keys {list(block)}.")


def describe(item: object) -> str:
    """A short name for a report, never the image's data."""
    if (text := path_text(item)) is not None:
        return printable(text[:_SHOWN_CHARACTERS])
    if isinstance(item, str) and _URL.match(item):
        try:
            return without_credentials(item)[:_SHOWN_CHARACTERS]
        except ValueError:
            return "<URL>"
    return "<data URL>" if isinstance(item, str) else f"<{type(item).__name__}>"


def load_image(source: ImageLike) -> Image.Image:
    """Return the upright 8-bit RGB image that the models see.

    `source` is a path, URL, bytes, binary file, PIL image, array or LangChain image block. One that
    cannot be read raises BadImage.
    """
    if is_pixels(source):
        return _from_pixels(source)
    found = one_source(source, Access())
    return decode(found.read(), found.name)
