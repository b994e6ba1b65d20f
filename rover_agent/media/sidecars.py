"""The files that exports leave beside a photo or a video: Google Takeout's JSON, and XMP."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from rover_agent.errors import BadImage
from rover_agent.media.access import Access
from rover_agent.media.formats import PARSER_FAULTS
from rover_agent.media.metadata import Capture, checked_place, plausible_time
from rover_agent.media.xmp import MAX_XMP_BYTES, read_xmp

_MAX_JSON_BYTES = 1_000_000
_SUPPLEMENT = ".supplemental-metadata"
# Takeout cuts a sidecar's name to this many characters, before "(1)" and ".json".
_LONGEST_NAME = 46
# An edited copy shares its original's sidecar. The word is in the account's language.
_EDITED = re.compile(
    r"-(edited|bearbeitet|modifi(é|e\u0301)|editado|editada|ha editado|editat|modificato|bewerkt"
    r"|edytowane|redigert|redigeret|redigerad|muokattu|upraveno|изменено|編集済み)"
    r"(?=(\(\d+\))?$)",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(?P<stem>.+)(?P<number>\(\d+\))")


def sidecar_capture(path: Path, access: Access) -> Capture:
    """What the sidecars of `path` say. One that is forbidden, huge or malformed says nothing."""
    takeout = Capture()
    for content in _contents(path.parent, _takeout_names(path), access, _MAX_JSON_BYTES):
        if (takeout := _from_takeout(content)) != Capture():
            break
    names = [base + ending for base in (path.name, path.stem) for ending in (".xmp", ".XMP")]
    xmp = read_xmp(next(_contents(path.parent, names, access, MAX_XMP_BYTES), b""))
    return Capture(takeout.time or xmp.original or xmp.digitized, takeout.place or xmp.place)


def _contents(folder: Path, names: Iterable[str], access: Access, limit: int) -> Iterator[bytes]:
    for name in dict.fromkeys(names):
        with suppress(OSError, ValueError, BadImage):
            if os.path.getsize(folder / name) <= limit:
                yield access.read(folder / name)


def _takeout_names(path: Path) -> Iterator[str]:
    """The likeliest first. The second "a.jpg" in a folder is "a(1).jpg", with "a.jpg(1).json"."""
    for stem in (path.stem, _EDITED.sub("", path.stem)):
        yield from _spellings(stem, path.suffix, "")
        if numbered := _NUMBERED.fullmatch(stem):
            yield from _spellings(numbered["stem"], path.suffix, numbered["number"])


def _spellings(stem: str, suffix: str, number: str) -> Iterator[str]:
    for length in range(len(_SUPPLEMENT), -1, -1):
        yield f"{stem}{suffix}{_SUPPLEMENT[:length]}{number}.json"
    yield f"{(stem + suffix)[:_LONGEST_NAME]}{number}.json"
    # A picture that was uploaded without an extension.
    yield f"{(stem + _SUPPLEMENT)[:_LONGEST_NAME]}{number}.json"
    yield f"{stem}{number}.json"


def _from_takeout(content: bytes) -> Capture:
    try:
        fields = json.loads(content)
    except PARSER_FAULTS:
        return Capture()
    time = None
    # Its `creationTime` is that of the upload.
    with suppress(*PARSER_FAULTS):
        seconds = float(fields["photoTakenTime"]["timestamp"])
        time = plausible_time(datetime.fromtimestamp(seconds, UTC))
    place = None
    for key in ("geoData", "geoDataExif"):
        with suppress(*PARSER_FAULTS):
            point = fields[key]
            place = place or checked_place(float(point["latitude"]), float(point["longitude"]))
    return Capture(time, place)
