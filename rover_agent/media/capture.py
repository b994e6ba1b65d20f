"""When and where a photo was taken, from the most trusted place that says so."""

from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import NamedTuple

from PIL.ExifTags import GPS, Base

from rover_agent.media.access import Access
from rover_agent.media.metadata import (
    Capture,
    exif_place,
    parse_moment,
    parse_zone,
    plausible_time,
    text_of,
)
from rover_agent.media.sidecars import sidecar_capture
from rover_agent.media.tags import Tags, read_tags
from rover_agent.media.xmp import read_xmp

__all__ = ["Capture", "capture_of", "sidecar_capture"]

_ZONE_STEP = timedelta(minutes=15)
_WIDEST_ZONE = timedelta(hours=14)
# A fix that is older than this says nothing about the zone.
_FRESH_FIX = timedelta(minutes=1)


class _Stamp(NamedTuple):
    """The three EXIF tags that make up one time."""

    moment: Base
    fraction: Base
    zone: Base


_ORIGINAL = _Stamp(Base.DateTimeOriginal, Base.SubsecTimeOriginal, Base.OffsetTimeOriginal)
_DIGITIZED = _Stamp(Base.DateTimeDigitized, Base.SubsecTimeDigitized, Base.OffsetTimeDigitized)
_MODIFIED = _Stamp(Base.DateTime, Base.SubsecTime, Base.OffsetTime)


def capture_of(data: bytes, path: Path | None, access: Access) -> Capture:
    """When and where the encoded image `data` was taken. It never raises.

    With `path`, the sidecars beside that file fill in what the image does not say.
    """
    tags = read_tags(data)
    xmp = read_xmp(tags.xmp)
    original = (
        _exif_time(tags, _ORIGINAL) or xmp.original or _text_time(tags, "exif:datetimeoriginal")
    )
    place = exif_place(tags.gps) or xmp.place
    sidecar = Capture() if path is None or (original and place) else sidecar_capture(path, access)
    time = (
        original
        or sidecar.time
        or _exif_time(tags, _DIGITIZED)
        or xmp.digitized
        or _text_time(tags, "exif:datetimedigitized", "creation time", "creationtime")
        or plausible_time(_gps_moment(tags))
        or _exif_time(tags, _MODIFIED)
        or xmp.modified
        or _text_time(tags, "exif:datetime", "create-date", "date:create")
    )
    return Capture(time, place or sidecar.place)


def _exif_time(tags: Tags, stamp: _Stamp) -> float | None:
    def text(tag: Base) -> str:
        return text_of(tags.exif.get(tag))

    # Some cameras write the fraction or the zone once, for the stamps that are the same.
    twins = [
        s
        for s in (stamp, _ORIGINAL, _DIGITIZED, _MODIFIED)
        if text(s.moment) in ("", text(stamp.moment))
    ]
    fraction = next(filter(None, (text(twin.fraction) for twin in twins)), "")
    moment = parse_moment(text(stamp.moment), fraction)
    if moment is not None and moment.tzinfo is None:
        stated = next(filter(None, (parse_zone(text(twin.zone)) for twin in twins)), None)
        moment = moment.replace(tzinfo=stated or _zone_by_gps(moment, tags))
    return plausible_time(moment)


def _gps_moment(tags: Tags) -> datetime | None:
    day = parse_moment(text_of(tags.gps.get(GPS.GPSDateStamp)))
    if day is None:
        return None
    try:
        hours, minutes, seconds = map(float, tags.gps[GPS.GPSTimeStamp])
        return day.replace(tzinfo=UTC) + timedelta(hours=hours, minutes=minutes, seconds=seconds)
    except (KeyError, TypeError, ValueError, ArithmeticError):
        return None


def _zone_by_gps(wall_clock: datetime, tags: Tags) -> timezone | None:
    """The satellites' time is UTC, so the camera's clock differs from it by its zone."""
    if (fix := _gps_moment(tags)) is None:
        return None
    ahead = wall_clock.replace(tzinfo=UTC) - fix
    offset = round(ahead / _ZONE_STEP) * _ZONE_STEP
    is_zone = abs(offset) <= _WIDEST_ZONE and abs(ahead - offset) <= _FRESH_FIX
    return timezone(offset) if is_zone else None


def _text_time(tags: Tags, *keywords: str) -> float | None:
    times = (plausible_time(parse_moment(text_of(tags.text.get(key)))) for key in keywords)
    return next(filter(None, times), None)
