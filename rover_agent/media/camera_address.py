"""A camera's URL, and the name under which it may be shown and stored."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from rover_agent.errors import RoverError
from rover_agent.media.access import real_path

_SCHEMES = ("rtsp", "rtsps", "http", "https")
_DIGEST_CHARACTERS = 6
# A login within a path or a query, which may change while the camera stays the same.
_LOGIN_FIELD = re.compile(
    r"(user(name)?|usr|pass(word|wd)?|pwd|token|auth)=[^&_/;]*", re.IGNORECASE
)
_BARE_LOGIN = re.compile(r":.*@")


def is_url(text: object) -> bool:
    return isinstance(text, str) and "://" in text


def is_camera_url(text: object) -> bool:
    return is_url(text) and str(text).strip().partition("://")[0].lower() in _SCHEMES


def check_no_login(text: str) -> None:
    """For a name that is about to be stored or shown, and may be a mistyped URL."""
    if _BARE_LOGIN.search(text):
        raise _malformed()


@dataclass(frozen=True)
class CameraAddress:
    """Cameras take passwords before the host, in the path and in the query. None is ever shown."""

    url: str = field(repr=False)
    # The host, and a few characters that tell its cameras apart.
    name: str

    @classmethod
    def of(cls, text: str) -> Self:
        if not is_camera_url(text):
            raise RoverError("A camera's URL starts with rtsp://, rtsps://, http:// or https://.")
        scheme, _, rest = text.strip().partition("://")
        url = f"{scheme.lower()}://{rest}"
        try:
            parts = urlsplit(url)
            place = _LOGIN_FIELD.sub("", f"{parts.port} {parts.path} {parts.query}")
        except ValueError:
            raise _malformed() from None
        # Otherwise a piece of the password would be taken for the host.
        if not parts.hostname or rest.count("@") != parts.netloc.count("@"):
            raise _malformed()
        digest = hashlib.sha256(place.encode(errors="replace")).hexdigest()
        return cls(url, f"{parts.hostname}-{digest[:_DIGEST_CHARACTERS]}")


def check_camera(camera: object) -> None:
    """Raise a RoverError unless this is a camera's URL or a file."""
    if is_url(camera):
        CameraAddress.of(str(camera))
    elif not isinstance(camera, str | os.PathLike) or not real_path(camera).is_file():
        # It is not shown: it may be a URL that lacks its beginning, and holds a password.
        raise RoverError(
            "There is no such file. Give a video file, or a camera's URL, as in rtsp://HOST/PATH."
        )


def _malformed() -> RoverError:
    return RoverError(
        "The camera's URL is not of the form rtsp://USER:PASSWORD@HOST:PORT/PATH. Within a "
        "password or a path, write @ as %40, / as %2F, # as %23, ? as %3F and [ as %5B."
    )
