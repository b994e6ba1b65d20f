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
        check_byte_count(len(data), "The image")
        return cls(HANDLE_PREFIX + hashlib.sha256(data).hexdigest()[:16], data=data)

    @classmethod
    def of_image(cls, image: Image.Image) -> "Source":
        return cls.of_bytes(encode(image, "PNG", compress_level=1))

    @classmethod
    def of_file(cls, path: Path, access: Access) -> "Source":
        return cls(printable(str(path)), path=path, access=access)

    def is_footage(self) -> bool:
        """A video or a folder. A damaged file is taken for what its ending says."""
        return self._is_footage

    @cached_property
    def _is_footage(self) -> bool:
        if self.path is None:
            return False
        if os.path.isdir(self.path) or video_format(self.path):
            return True
        return self.path.suffix.lower() in VIDEO_SUFFIXES and not holds_image(self.path)

    def read(self) -> bytes:
        if self.data is not None:
            return self.data
        return self.access.read(self.path) if self.path else self.access.fetch(self.name)


def path_text(item: object) -> str | None:
    """The path, glob or handle that `item` spells, if it is one."""
    if isinstance(item, os.PathLike):
        return os.fsdecode(item)
    if not isinstance(item, str) or item[:5].lower() == "data:":
        return None
    if item[:7].lower() == "file://":
        return url2pathname(item[7:].removeprefix("localhost"))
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
    raise BadImage(f"{printable(text[:300])} was not found{where}. Check the path.")


def one_source(item: object, access: Access) -> Source:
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
    if isinstance(item, Image.Image) or hasattr(item, "__array__"):
        return Source.of_image(load_image(item))  # type: ignore[arg-type]
    if hasattr(item, "read") and isinstance(data := item.read(MAX_BYTES + 1), bytes):
        return Source.of_bytes(data)
    raise BadImage(
        "An image is a path, URL, bytes, binary file, PIL image, array or LangChain image "
        f"block; got {type(item).__name__}."
    )


def _from_url(url: str, access: Access) -> Source:
    if url[:5].lower() == "data:":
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
        return Source.of_bytes(base64.urlsafe_b64decode(raw + b"=="))
    except (binascii.Error, UnicodeError):
        raise BadImage("The image's base64 is damaged or cut off. Send it again.") from None


def is_image_block(block: object) -> bool:
    return isinstance(block, Mapping) and block.get("type") in ("image", "image_url", "input_image")


def _from_block(block: Mapping[str, Any], access: Access) -> Source:
    """LangChain's standard blocks, and the OpenAI and Anthropic shapes that it passes through."""
    inner = block.get("image_url") or block.get("source") or block
    fields = inner if isinstance(inner, Mapping) else {"url": inner}
    if isinstance(payload := fields.get("base64") or fields.get("data"), str):
        return _from_base64(payload)
    if isinstance(url := fields.get("url"), str):
        return one_source(url, access)
    raise BadImage(f"An image block needs `base64` or `url`; got the keys {list(block)}.")


def describe(item: object) -> str:
    """A short name for a report, never the image's data."""
    if (text := path_text(item)) is not None:
        return printable(text[:300])
    if isinstance(item, str) and _URL.match(item):
        try:
            return without_credentials(item)[:300]
        except ValueError:
            return "<URL>"
    return "<data URL>" if isinstance(item, str) else f"<{type(item).__name__}>"


def load_image(source: ImageLike) -> Image.Image:
    """The upright 8-bit RGB image that the models see."""
    if isinstance(source, Image.Image):
        return normalise(source, "The image")
    if hasattr(source, "__array__"):
        return from_array(np.asarray(source))
    found = one_source(source, Access())
    return decode(found.read(), found.name)
