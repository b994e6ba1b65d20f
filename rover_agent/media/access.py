"""Which files and hosts a caller may read, and the reading itself."""

import hashlib
import http.client
import os
import stat
import time
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit, urlunsplit

from rover_agent.errors import BadImage
from rover_agent.limits import MAX_BYTES
from rover_agent.media.filenames import on_disk as on_disk
from rover_agent.memory_files import open_user_file

# File times tick coarsely, so a file this fresh could change again without showing it.
_SETTLED_SECONDS = 2
# Part of each file's state. Raising it makes `remember` read capture times and places once more.
_METADATA_VERSION = 2
_SOCKET_SECONDS = 30
_DOWNLOAD_SECONDS = 300


def real_path(path: str | os.PathLike[str]) -> Path:
    """Absolute, with `~` and links resolved, and spelled as on the disk."""
    try:
        return Path(os.path.realpath(on_disk(Path(os.path.expanduser(path)))))
    except ValueError as fault:
        raise BadImage(f"{str(path)[:80]!r} is not a valid path ({fault}).") from None


def file_state(path: Path | None) -> tuple[str | None, float]:
    """What changes when the file does, and the time to use if the photo has none."""
    now = time.time()
    if path is not None:
        with suppress(OSError):  # reading the file will explain it
            status = path.stat()
            state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            state += f" {_METADATA_VERSION}"
            settled = now - max(status.st_mtime, status.st_ctime) > _SETTLED_SECONDS
            return state if settled else None, status.st_mtime
    return None, now


def content_state(state: str | None) -> str | None:
    """The size and times in a result of `file_state`."""
    return None if state is None else " ".join(state.split()[:3])


def is_same_state(stored: str | None, current: str | None) -> bool:
    """Whether two results of `file_state` vouch for the same content."""
    return stored is not None and content_state(stored) == content_state(current)


def size_in(state: str | None) -> int | None:
    return None if state is None else int(state.split()[0])


def without_credentials(url: str) -> str:
    parts = urlsplit(url)
    return urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2]))


def check_byte_count(count: int, name: str) -> None:
    if count > MAX_BYTES:
        raise BadImage(
            f"{name} is too large: the limit is {MAX_BYTES // 10**6} MB. Save a smaller copy."
        )


@dataclass(frozen=True)
class Access:
    """`None` allows everything, as for a developer's own code. An empty tuple allows nothing."""

    roots: tuple[Path, ...] | None = None
    hosts: tuple[str, ...] | None = None

    def allows(self, resolved: Path) -> bool:
        return self.roots is None or any(resolved.is_relative_to(root) for root in self.roots)

    def candidates(self, text: str) -> list[Path]:
        """Where a path may point: from the working folder, or from a root or beside it."""
        bases = [base for root in self.roots or () for base in (root, root.parent)]
        paths = (real_path(path) for path in (Path(text), *(base / text for base in bases)))
        return [path for path in dict.fromkeys(paths) if self.allows(path)]

    def refusal(self, name: str) -> BadImage:
        if not self.roots:
            return BadImage(
                f"{name} is not a remembered image, and no folder may be read (`roots` is "
                "empty). Use an image that is already remembered or attached."
            )
        folders = ", ".join(map(str, self.roots))
        return BadImage(f"{name} is outside the allowed folders. Use a path under: {folders}.")

    def read(self, path: Path) -> bytes:
        if not self.allows(real_path(path)):
            raise self.refusal(str(path))
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise BadImage(f"{path} is not a regular file. Give an image file.")
            check_byte_count(status.st_size, str(path))
            with open_user_file(path) as file:
                return file.read()
        except OSError as fault:
            raise BadImage(
                f"{path} cannot be read ({fault.strerror}). Check the path and its permissions."
            ) from fault

    def check_url(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise BadImage(
                f"{without_credentials(url)} cannot be fetched. "
                "Give an http or https URL without a user name or password."
            )
        if self.hosts is not None and not {parts.hostname, parts.netloc.lower()} & set(self.hosts):
            raise BadImage(
                f"The host {parts.netloc} is not allowed. URLs are fetched only from the "
                f"configured `hosts`: {', '.join(self.hosts) or 'none'}."
            )

    def fetch(self, url: str) -> bytes:
        try:
            self.check_url(url)
            opener = urllib.request.build_opener(_CheckedRedirects(self))
            opener.addheaders = [("User-Agent", "rover-agent")]
            escaped = quote(url, safe="%/:=&?~#+!$,;'@()*[]")
            with opener.open(escaped, timeout=_SOCKET_SECONDS) as reply:
                check_byte_count(int(reply.headers.get("Content-Length") or 0), url)
                body, deadline = bytearray(), time.monotonic() + _DOWNLOAD_SECONDS
                while chunk := reply.read1(1 << 20):
                    body += chunk
                    check_byte_count(len(body), url)
                    if time.monotonic() > deadline:
                        raise TimeoutError("the server is too slow")
                return bytes(body)
        except (OSError, ValueError, http.client.HTTPException) as fault:
            raise BadImage(f"{url} could not be fetched ({fault}). Check the URL.") from fault


class _CheckedRedirects(urllib.request.HTTPRedirectHandler):
    def __init__(self, access: Access) -> None:
        self._access = access

    def redirect_request(self, *arguments: Any, **keywords: Any) -> urllib.request.Request | None:
        request = super().redirect_request(*arguments, **keywords)
        if request is not None:
            self._access.check_url(request.full_url)
        return request


def content_digest(path: Path, access: Access) -> str:
    """The SHA-256 of a file of any size."""
    if not access.allows(real_path(path)):
        raise access.refusal(str(path))
    if not os.path.isfile(path):
        raise BadImage(f"{path} is not a regular file. Give an image or a video.")
    try:
        with open_user_file(path) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as fault:
        raise BadImage(f"{path} cannot be read ({fault.strerror}). Check it.") from fault
