"""Which band of a raster is red, green, blue, near infrared or short-wave infrared."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

COLOURS = ("red", "green", "blue")
INFRARED = ("nir", "swir")
# A role, and the number of the band that has it, from 1.
Roles = dict[str, int]

_COMMON_NAMES = {
    "red": ("red", "r"),
    "green": ("green", "g"),
    "blue": ("blue", "b"),
    "nir": ("nir", "n", "nir1", "nir08", "nearinfrared", "nearir"),
    "swir": ("swir", "swir1", "swir16", "shortwaveinfrared", "shortwaveinfrared1"),
}
# Landsat 4, 5 and 7.
_THEMATIC_MAPPER = {"blue": 1, "green": 2, "red": 3, "nir": 4, "swir": 5}
_LANDSAT_8 = {"blue": 2, "green": 3, "red": 4, "nir": 5, "swir": 6}
_SENTINEL_2 = {"blue": 2, "green": 3, "red": 4, "nir": 8, "swir": 11}
_MODIS = {"blue": 3, "green": 4, "red": 1, "nir": 2, "swir": 6}
# Sentinel-2's whole stacks, in which B8A follows B8. Level 2A has no B10.
_BY_COUNT = {13: _SENTINEL_2 | {"swir": 12}, 12: _SENTINEL_2}
_FEWEST_IN_A_STACK = 6

# Such as "B4", "B04_10m", "SR_B4" or "sr_band4". A bare "Band 4" is only a position.
_DESIGNATION = re.compile(r"(?<![a-z0-9])(?:b|(?:sr|toa)_band)0?([0-9]{1,2}a?)(?![a-z0-9])")
# What surrounds the common name in "Band 4 - Red (665 nm)".
_DECORATION = re.compile(r"\(.*?[0-9].*?\)|[0-9.]+ ?[nuµ]m\b|\b(sr )?b(and)? ?[0-9]+a?\b|\bband\b")


@dataclass(frozen=True)
class Band:
    name: str = ""
    # GDAL's colour interpretation, such as "red", "alpha" or "undefined".
    colour: str = "undefined"
    scale: float = 1.0
    offset: float = 0.0


def roles_of(bands: Sequence[Band], is_deep: bool, alpha: int | None) -> Roles:
    """By the bands' names, then by their stated colours, and last by their number."""
    names = [band.name.lower() for band in bands]
    named = _by_sensor(names, is_deep) | _by_common_name(names)
    stated = {
        band.colour: number
        for number, band in enumerate(bands, start=1)
        if band.colour in _COMMON_NAMES and number not in named.values()
    }
    if not named and len(bands) >= _FEWEST_IN_A_STACK:
        return _of_a_stack(stated, len(bands))
    roles = stated | named
    spare = [n for n in range(1, len(bands) + 1) if n != alpha and n not in roles.values()]
    if all(colour in roles for colour in COLOURS) and len(spare) == 1:
        is_unnamed = not named or not names[spare[0] - 1]
        return {"nir": spare[0]} | roles if is_unnamed else roles
    if not roles and is_deep and len(spare) == len(bands) == 4:
        # Four-band satellites differ in whether red or blue is first, and agree on the rest.
        return {"green": 2, "nir": 4}
    return roles


def _of_a_stack(stated: Roles, count: int) -> Roles:
    # Writers call the first three bands red, green and blue, whatever they hold.
    if [stated.get(colour) for colour in COLOURS] == [1, 2, 3] and "nir" not in stated:
        stated = {}
    usual = (_BY_COUNT.get(count, _THEMATIC_MAPPER), _THEMATIC_MAPPER, _LANDSAT_8)
    return next((dict(order) for order in usual if stated.items() <= order.items()), stated)


def _by_common_name(names: Sequence[str]) -> Roles:
    roles: Roles = {}
    for number, name in enumerate(names, start=1):
        word = re.sub(r"[^a-z0-9]", "", _DECORATION.sub("", name[:200].replace("_", " ")))
        for role, spellings in _COMMON_NAMES.items():
            if word in spellings:
                roles.setdefault(role, number)
    return roles


def _by_sensor(names: Sequence[str], is_deep: bool) -> Roles:
    numbers: dict[str, int] = {}
    for number, name in enumerate(names, start=1):
        if match := _DESIGNATION.search(name):
            numbers.setdefault(match[1], number)
    counted = [f"b{number}" for number in range(1, len(names) + 1)]
    if not numbers or (list(names) == counted and len(names) <= _FEWEST_IN_A_STACK):
        return {}
    sensor = _sensor(" ".join(names), set(numbers), is_deep)
    if "8a" in numbers:  # the narrow near infrared stands in for the broad one
        numbers.setdefault("8", numbers["8a"])
    return {role: numbers[str(own)] for role, own in sensor.items() if str(own) in numbers}


def _sensor(text: str, present: set[str], is_deep: bool) -> Roles:
    """The same designation is another colour on each satellite, so the whole set must tell."""
    if "sur_refl" in text:
        return _MODIS
    if re.search(r"l[co]0[89]|st_b10", text):
        return _LANDSAT_8
    if re.search(r"l[te]0[457]|st_b6|vcid", text):
        return _THEMATIC_MAPPER
    has_thermal_pair = {"10", "11"} <= present
    if present & {"8a", "12"} or (present & {"8", "11"} and not has_thermal_pair):
        return _SENTINEL_2
    # The Thematic Mapper's sixth band is heat: it has no reflectance, and comes in 8 bits.
    if has_thermal_pair or ("6" in present and (is_deep or "sr_" in text)):
        return _LANDSAT_8
    # Landsat 8's first band is for haze, and is the first to be left out.
    return _THEMATIC_MAPPER if "1" in present else _LANDSAT_8
