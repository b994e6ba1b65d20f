"""Which files and hosts a caller may read, and the reading itself."""

import hashlib
import http.client
import os
import stat
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import IO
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
_CHUNK_BYTES = 1 << 20
# Spaces and other letters are escaped, but not what is already part of a URL's syntax.
_URL_SYNTAX = "%/:=&?~#+!$,;'@()*[]"


def real_path(path: str | os.PathLike[str]) -> Path:
    """The absolute path, with `~` and links resolved, and spelled as on the disk."""
    try:
        expanded = Path(os.path.expanduser(path))
        return Path(os.path.realpath(on_disk(expanded)))
    except ValueError as fault:
        raise BadImage(f"{str(path)[:80]!r} is not a valid path ({fault}).") from None


def file_state(path: Path | None) -> tuple[str | None, float]:
    """A text that changes when the file does, and the time to use if the photo states none.

    The text is None if there is no file, or if it was written too recently to be vouched for.
    """
    now = time.time()
    if path is None:
        return None, now
    try:
        status = path.stat()
    except OSError:  # reading the file will explain it
        return None, now
    if now - max(status.st_mtime, status.st_ctime) <= _SETTLED_SECONDS:
        return None, status.st_mtime
    state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {_METADATA_VERSION}"
    return state, status.st_mtime


def content_state(state: str | None) -> str | None:
    """The size and times in a result of `file_state`."""
    return None if state is None else " ".join(state.split()[:3])


def is_same_state(stored: str | None, current: str | None) -> bool:
    """Whether two results of `file_state` vouch for the same content."""
    return stored is not None and content_state(stored) == content_state(current)


def size_in(state: str | None) -> int | None:
    """The file's size in bytes, from a result of `file_state`."""
    return None if state is None else int(state.split()[0])


def without_credentials(url: str) -> str:
    """The URL without its user name and password, fit to be shown."""
    parts = urlsplit(url)
    _, _, host = parts.netloc.rpartition("@")
    return urlunsplit(parts._replace(netloc=host))


def check_byte_count(count: int, name: str) -> None:
    """Raise BadImage if the image called `name` has too many bytes."""
    if count > MAX_BYTES:
        raise BadImage(
            f"{name} is too large: the limit is {MAX_BYTES // 10**6} MB. Save a smaller copy."
        )


@dataclass(frozen=True)
class Access:
    """The folders that may be read, and the hosts that may be fetched from.

    None allows everything, as for a developer's own code. An empty tuple allows nothing.
    """

    roots: tuple[Path, ...] | None = None
    hosts: tuple[str, ...] | None = None

    def allows(self, resolved: Path) -> bool:
        """Whether a path that `real_path` gave lies under one of the roots."""
        return self.roots is None or any(resolved.is_relative_to(root) for root in self.roots)

    def candidates(self, text: str) -> list[Path]:
        """The allowed paths that `text` may mean: from the working folder, a root or its parent."""
        paths = [Path(text)]
        for root in self.roots or ():
            paths += [root / text, root.parent / text]
        distinct = dict.fromkeys(real_path(path) for path in paths)
        return [path for path in distinct if self.allows(path)]

    def refusal(self, name: str) -> BadImage:
        """The error to raise for a path that is not allowed."""
        if not self.roots:
            return BadImage(
                f"{name} is not a remembered image, and no folder may be read (`roots` is "
                "empty). Use an image that is already remembered or attached."
            )
        folders = ", ".join(map(str, self.roots))
        return BadImage(f"{name} is outside the allowed folders. Use a path under: {folders}.")

    def read(self, path: Path) -> bytes:
        """A file's bytes. Raises BadImage if it is not allowed, too large or unreadable."""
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
        """Raise BadImage unless this is a plain http or https URL on an allowed host."""
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise BadImage(
                f"{without_credentials(url)} cannot be fetched. "
                "Give an http or https URL without a user name or password."
            )
        # A host may be listed with its port, or without.
        spellings = {parts.hostname, parts.netloc.lower()}
        if self.hosts is not None and spellings.isdisjoint(self.hosts):
            raise BadImage(
                f"The host {parts.netloc} is not allowed. URLs are fetched only from the "
                f"configured `hosts`: {', '.join(self.hosts) or 'none'}."
            )

    def fetch(self, url: str) -> bytes:
        """Download a URL, following only allowed redirects. Any failure raises BadImage."""
        try:
            self.check_url(url)
            opener = urllib.request.build_opener(_CheckedRedirects(self))
            opener.addheaders = [("User-Agent", "rover-agent")]
            with opener.open(quote(url, safe=_URL_SYNTAX), timeout=_SOCKET_SECONDS) as reply:
                return _body_of(reply, url)
        except (OSError, ValueError, http.client.HTTPException) as fault:
            raise BadImage(f"{url} could not be fetched ({fault}). Check the URL.") from fault


def _body_of(reply: http.client.HTTPResponse, url: str) -> bytes:
    """It is read in chunks, since a server may misstate its length or send it very slowly."""
    check_byte_count(int(reply.headers.get("Content-Length") or 0), url)
    deadline = time.monotonic() + _DOWNLOAD_SECONDS
    body = bytearray()
    while chunk := reply.read1(_CHUNK_BYTES):
        body += chunk
        check_byte_count(len(body), url)
        if time.monotonic() > deadline:
            raise TimeoutError("the server is too slow")
    return bytes(body)


class _CheckedRedirects(urllib.request.HTTPRedirectHandler):
    """Holds the target of each redirect to the same rules as the first URL."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def redirect_request(
        self,
        req: urllib.request.Request,
        fp: IO[bytes],
        code: int,
        msg: str,
        headers: http.client.HTTPMessage,
        newurl: str,
    ) -> urllib.request.Request | None:
        request = super().redirect_request(req, fp, code, msg, headers, newurl)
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
