"""Where a picture was taken."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

from PIL.ExifTags import GPS

# Latitude and longitude, in degrees.
Place: TypeAlias = tuple[float, float]


def _checked(latitude: float, longitude: float) -> Place | None:
    # Cameras without a fix write zeros.
    valid = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude, longitude) != (0, 0)
    return (round(latitude, 7), round(longitude, 7)) if valid else None


def exif_place(tags: Mapping[int, Any]) -> Place | None:
    def degrees(value: GPS, hemisphere: GPS) -> float:
        size = sum(float(part) / 60**at for at, part in enumerate(tags[value]))
        return float(-size if str(tags.get(hemisphere, ""))[:1] in ("S", "W") else size)

    return _checked(
        degrees(GPS.GPSLatitude, GPS.GPSLatitudeRef), degrees(GPS.GPSLongitude, GPS.GPSLongitudeRef)
    )


def iso6709(text: str) -> Place | None:
    """The form that phones write into videos, such as "+48.8577+002.2950/"."""
    match = re.match(r"([+-][0-9]+(?:\.[0-9]+)?)([+-][0-9]+(?:\.[0-9]+)?)", text)
    return _checked(float(match[1]), float(match[2])) if match else None
