"""Samples of more than 8 bits to the 256 levels of a picture."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rover_agent.geometry import Floats

# What instruments write where they have no reading, often without declaring it.
_VOIDS = (-9999, -32767, -32768)
_LARGEST_READING = 1e30
_SAMPLED_READINGS = 10_000
_FEW_VALUES = 16


@dataclass(frozen=True)
class ContrastLimits:
    # Samples that use less than this share of their range are a sensor's, not a photo's.
    narrow_grey: float = 1 / 4
    narrow_colour: float = 1 / 6
    # The share of samples at each end that may be dead or hot pixels.
    outliers: float = 0.0005


CONTRAST = ContrastLimits()


class Stretch(NamedTuple):
    """The values that are shown as black and as white."""

    black: float
    white: float

    @property
    def span(self) -> float:
        return self.white - self.black

    def levels(self, values: Floats) -> NDArray[np.uint8]:
        """A NaN is black."""
        scaled = values - self.black
        scaled *= 255 / (self.span or 1)
        return np.asarray(np.nan_to_num(scaled, copy=False).clip(0, 255).round(), np.uint8)

    def suits(self, values: Floats) -> bool:
        """Whether another picture's values are in the same units, as far as their size tells."""
        known = values[~np.isnan(values)]
        return bool(
            known.size and self.black - self.span <= np.median(known) <= self.white + self.span
        )


def readings(samples: NDArray[Any]) -> Floats:
    """The samples as floats, with NaN where there is no reading."""
    with np.errstate(over="ignore"):
        values = samples.astype(np.float32)
    if samples.dtype.kind in "if":
        values[np.isin(values, _VOIDS) | (np.abs(values) > _LARGEST_READING)] = np.nan
    return values


def between_quantiles(known: Floats, share: float) -> Stretch:
    """Without that share at each end, unless nothing else varies."""
    low, high = np.quantile(known, [share, 1 - share], method="nearest")
    if low == high:
        return Stretch(float(known.min()), float(known.max()))
    return Stretch(float(low), float(high))


def with_contrast(known: Floats, nominal: Stretch) -> Stretch:
    """`nominal`, unless one band's values would all look alike in it."""
    used = between_quantiles(known, CONTRAST.outliers)
    return used if 0 < used.span < CONTRAST.narrow_grey * nominal.span else nominal


def stretch_for(values: Floats, are_integers: bool) -> Stretch:
    """For a grey or colour picture that says nothing of its range."""
    known = values[~np.isnan(values)]
    if not known.size:
        return Stretch(0, 1)
    used = Stretch(float(known.min()), float(known.max()))
    nominal = _nominal(used, are_integers)
    if used.black >= 0 and _were_bytes(known, used.white, are_integers):
        return nominal
    if values.ndim == 2:
        return with_contrast(_without_border(known), nominal)
    is_narrow = are_integers and 0 < used.span < CONTRAST.narrow_colour * nominal.span
    return used if is_narrow else nominal


def _without_border(known: Floats) -> Floats:
    """Zeros are often a border around readings. Among a few flat values they are one of those."""
    readings = known[known != 0]
    sample = readings[:: max(1, len(readings) // _SAMPLED_READINGS)]
    return readings if len(np.unique(sample)) > _FEW_VALUES else known


def full_range(values: Floats, are_integers: bool) -> Stretch:
    """The range of the bit depth that the values use, however little of it they fill."""
    is_known = np.isfinite(values)
    lowest = float(values.min(where=is_known, initial=0))
    highest = float(values.max(where=is_known, initial=0))
    return _nominal(Stretch(lowest, highest), are_integers)


def _nominal(used: Stretch, are_integers: bool) -> Stretch:
    """Sensors often fill 10 or 12 of 16 bits."""
    if used.black < 0:
        return Stretch(used.black, max(used.white, 0))
    if used.white <= 1 and not are_integers:
        return Stretch(0, 1)
    if used.white <= 255:
        return Stretch(0, 255)
    return Stretch(0, 2 ** int(used.white).bit_length() - 1 if are_integers else used.white)


def _were_bytes(known: Floats, highest: float, are_integers: bool) -> bool:
    """Whether this is an 8-bit picture in a wider type, whose contrast is as it was meant."""
    if are_integers:
        return highest <= 255 or not (known % 257).any() or not (known % 256).any()
    return highest <= 1 and np.allclose(known * 255, np.rint(known * 255), atol=1e-3)


def to_bytes(samples: NDArray[Any]) -> NDArray[np.uint8]:
    if samples.dtype == np.uint8:
        return samples
    values = readings(samples)
    return stretch_for(values, samples.dtype.kind in "iu").levels(values)
