"""Times and places, as cameras and exports spell them."""

import email.utils
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from typing import Any, TypeAlias

from PIL.ExifTags import GPS

# Latitude and longitude, in degrees.
Place: TypeAlias = tuple[float, float]

_FIRST_PHOTOGRAPH_YEAR = 1826
_MOST_SECONDS_AHEAD = 366 * 86_400
# What a clock that was never set counts from: spreadsheets, NTP, QuickTime and Unix.
_EPOCHS = tuple(
    datetime(*day, tzinfo=UTC) for day in ((1899, 12, 30), (1900, 1, 1), (1904, 1, 1), (1970, 1, 1))
)
_DATE_AND_TIME = re.compile(
    r"""(?P<year>\d{4}) [-:/.]\ ? (?P<month>\d\d?) [-:/.]\ ? (?P<day>\d\d?)
    (?: [T\s:]+ (?P<hour>\d\d?) [-:.]\ ? (?P<minute>\d\d?)
        (?: [-:.]\ ? (?P<second>\d\d?) (?: [.,] (?P<fraction>\d+) )? )?
        (?: \ ? (?P<half>[AaPp])[Mm] (?![A-Za-z]) )?
    )?""",
    re.VERBOSE | re.ASCII,
)
_ZONE = re.compile(r"(?P<sign>[+-])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?", re.ASCII)


@dataclass(frozen=True)
class Capture:
    """When a picture was taken, in Unix seconds, and where. Each is None if it is unknown."""

    time: float | None = None
    place: Place | None = None


def text_of(value: object) -> str:
    """A tag's text, without the padding that cameras add."""
    if value is None:
        return ""
    text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
    return text.partition("\0")[0].strip()


def parse_zone(text: str) -> timezone | None:
    if text in ("Z", "UTC", "GMT"):
        return UTC
    if not (match := _ZONE.fullmatch(text)):
        return None
    offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
    return timezone(-offset if match["sign"] == "-" else offset)


def _hour(match: re.Match[str]) -> int:
    hour = int(match["hour"] or 0)
    if match["half"]:
        return hour % 12 + (12 if match["half"] in "Pp" else 0)
    return 0 if hour == 24 else hour  # as some phones call the hour after midnight


def parse_moment(text: str, fraction: str = "") -> datetime | None:
    """A date in the form of EXIF, ISO 8601 or e-mail. `fraction` is the digits of its seconds."""
    with suppress(ValueError, OverflowError):
        if not (match := _DATE_AND_TIME.match(text)):
            return email.utils.parsedate_to_datetime(text)
        digits = match["fraction"] or (fraction if fraction.isdecimal() else "")
        return datetime(
            int(match["year"]),
            int(match["month"]),
            int(match["day"]),
            _hour(match),
            int(match["minute"] or 0),
            int(match["second"] or 0),
            int(digits[:6].ljust(6, "0")),
            parse_zone(text[match.end() :].strip()),
        )
    return None


def plausible_time(moment: datetime | None) -> float | None:
    """Unix seconds, unless no picture was taken then. A moment without a zone is local time."""
    if moment is None or moment.year < _FIRST_PHOTOGRAPH_YEAR:
        return None
    wall_clock = moment.replace(tzinfo=UTC)
    if any(abs(wall_clock - epoch) < timedelta(days=1) for epoch in _EPOCHS):
        return None
    try:
        seconds = moment.timestamp()
    except (OSError, OverflowError, ValueError):
        return None
    return seconds if seconds < time.time() + _MOST_SECONDS_AHEAD else None


def checked_place(latitude: float, longitude: float) -> Place | None:
    # Cameras without a fix write zeros. A NaN fails the comparisons.
    valid = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude, longitude) != (0, 0)
    return (round(latitude, 7), round(longitude, 7)) if valid else None


def _exif_degrees(parts: Any, hemisphere: object) -> float:
    """Degrees, minutes and seconds, or as many of them as were written."""
    degrees, *finer = parts if isinstance(parts, tuple) else (parts,)
    size = abs(float(degrees))
    for power, part in enumerate(finer, start=1):
        # Receivers that give decimal minutes write the seconds as 0/0.
        if getattr(part, "numerator", part) != 0:
            size += abs(float(part)) / 60**power
    is_negative = text_of(hemisphere).upper().startswith(("S", "W")) or float(degrees) < 0
    return -size if is_negative else size


def exif_place(tags: Mapping[int, Any]) -> Place | None:
    try:
        latitude = _exif_degrees(tags[GPS.GPSLatitude], tags.get(GPS.GPSLatitudeRef))
        longitude = _exif_degrees(tags[GPS.GPSLongitude], tags.get(GPS.GPSLongitudeRef))
    except (KeyError, TypeError, ValueError, ArithmeticError):
        return None
    return checked_place(latitude, longitude)


def iso6709(text: str) -> Place | None:
    """The form that phones write into videos, such as "+48.8577+002.2950/"."""
    match = re.match(r"([+-][0-9]+(?:\.[0-9]+)?)([+-][0-9]+(?:\.[0-9]+)?)", text)
    return checked_place(float(match[1]), float(match[2])) if match else None
