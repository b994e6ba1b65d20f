"""The times and the place in an XMP packet."""

import re
from dataclasses import dataclass

from defusedxml import ElementTree

from rover_agent.media.formats import PARSER_FAULTS
from rover_agent.media.metadata import Place, checked_place, parse_moment, plausible_time

MAX_XMP_BYTES = 4_000_000
_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
# Such as "48,51.462N" or "48,51,27.7N".
_COORDINATE = re.compile(r"(\d+(?:\.\d+)?(?:,\d+(?:\.\d+)?){0,2})([NSEW])")


@dataclass(frozen=True)
class Xmp:
    original: float | None = None
    digitized: float | None = None
    modified: float | None = None
    place: Place | None = None


def read_xmp(packet: bytes) -> Xmp:
    """What a packet says. One that is malformed or too long says nothing."""
    properties = _properties(packet)

    def first_time(*names: str) -> float | None:
        times = (plausible_time(parse_moment(properties.get(name, ""))) for name in names)
        return next(filter(None, times), None)

    return Xmp(
        original=first_time("DateTimeOriginal", "DateCreated"),
        digitized=first_time("DateTimeDigitized", "CreateDate"),
        modified=first_time("DateTime", "ModifyDate"),
        place=checked_place(
            _degrees(properties.get("GPSLatitude", "")),
            _degrees(properties.get("GPSLongitude", "")),
        ),
    )


def _properties(packet: bytes) -> dict[str, str]:
    """The picture's own, by local name. Nested descriptions are of the files it was made from."""
    if len(packet) > MAX_XMP_BYTES:
        return {}
    try:
        root = ElementTree.fromstring(packet.strip(b"\0 \t\r\n"))
    except PARSER_FAULTS:
        return {}
    properties = {}
    for description in next(root.iter(f"{_RDF}RDF"), ()):
        elements = {child.tag: child.text or "" for child in description}
        for name, value in (description.attrib | elements).items():
            properties[name.rpartition("}")[2]] = value.strip()
    return properties


def _degrees(text: str) -> float:
    if not (match := _COORDINATE.fullmatch(text)):
        return float("nan")
    size = sum(float(part) / 60.0**power for power, part in enumerate(match[1].split(",")))
    return -size if match[2] in "SW" else size
