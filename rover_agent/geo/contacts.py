"""The contacts between a cross-section's beds, where they meet a line from either side."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage, signal

from rover_agent.geo.scene import View, resized
from rover_agent.geo.straight_edges import Line
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask, levels


@dataclass(frozen=True)
class ContactSettings:
    """Lengths are in pixels of a `Section`, and colours are levels from 0 to 1."""

    # A section is measured with the area of a square of this side.
    side: int = 300
    # The width of the median filter that removes the beds' texture.
    grain: int = 5
    # The least change of colour at a contact.
    min_contrast: float = 0.07
    # How much a bed's colour may differ between two places.
    colour_tolerance: float = 0.15
    # A contact is followed this far from the line, and may rise by `max_slope` of that.
    followed: float = 9.0
    max_slope: float = 1.1
    # It must cross the line at this angle, in degrees, or where they meet is a guess.
    min_crossing: float = 14.0
    # Beds change colour this many times as much downward as across, in squared differences.
    min_layering: float = 1.6


SETTINGS = ContactSettings()


@dataclass(frozen=True, eq=False)
class Contact:
    # Where it would meet the line, and the rows that it drops in each column to the right.
    row: float
    slope: float
    # The colours of the two beds.
    above: np.ndarray
    below: np.ndarray
    # How many rows it was extended by to reach the line.
    extended: float = 0.0

    @property
    def contrast(self) -> float:
        return float(np.abs(self.below - self.above).max())

    def resembles(self, other: "Contact", tolerance: float | None = None) -> bool:
        gap = max(np.abs(self.above - other.above).max(), np.abs(self.below - other.below).max())
        step = self.below - self.above
        other_step = other.below - other.above
        is_alike = step @ other_step > 0.7 * np.linalg.norm(step) * np.linalg.norm(other_step)
        return bool(gap <= (tolerance or SETTINGS.colour_tolerance) and is_alike)


def is_layered(view: View) -> bool:
    """Return whether `view` is made of gently dipping bands, as a cross-section is."""
    factor = max(1, max(view.pixels.shape) // 96)
    pixels = levels(view.image.reduce(factor))
    # Capped, so that lettering and frames count no more than a faint contact.
    down = np.abs(np.diff(pixels, axis=0)).max(axis=2).clip(max=0.1)
    across = np.abs(np.diff(pixels, axis=1)).max(axis=2).clip(max=0.1)
    return bool((down**2).mean() > SETTINGS.min_layering * (across**2).mean())


class Section:
    """A view, reduced. `pixels` are as drawn, and `beds` are without texture or thin lines."""

    def __init__(self, view: View, valid: Mask) -> None:
        height, width = valid.shape
        # Its pixels to one of the scene's grid.
        self.zoom = min(1.0, SETTINGS.side / float(np.sqrt(height * width)))
        self.shape = (round(height * self.zoom), round(width * self.zoom))
        picture = view.image.resize(self.shape[::-1], Image.Resampling.BOX)
        self.pixels = levels(picture)
        self.beds = levels(picture.filter(ImageFilter.MedianFilter(SETTINGS.grain)))
        self.valid = resized(valid, self.shape) > 0.99

    def contacts(self, line: Line, distance: float) -> list[Contact]:
        """Return the contacts at `distance` from `line`, which is negative on its left."""
        near = distance * line.slant
        step = np.sign(distance) * SETTINGS.followed
        further = self._crossed(line, near + step)
        contacts = []
        # Lettering and texture have edges too, but those do not run on.
        for contact in self._crossed(line, near):
            drops = [other.row - contact.row for other in further if contact.resembles(other)]
            if not drops:
                continue
            drop = min(drops, key=abs)
            across = step + line.run * drop
            if abs(drop) >= SETTINGS.max_slope * across * np.sign(step):
                continue
            slope = drop / across
            crossing = 90 - abs(np.degrees(np.arctan(slope) + np.arctan(line.run)))
            if crossing >= SETTINGS.min_crossing:
                extended = drop * near / step
                row = contact.row - extended
                contacts.append(replace(contact, row=row, slope=slope, extended=abs(extended)))
        return contacts

    def profile(self, line: Line, shift: float) -> tuple[Floats, Mask]:
        """Return each row's colour `shift` columns right of `line`, and whether it is known."""
        height, width = self.shape
        rows = np.arange(height)
        columns = (line.at(rows) + shift).round().astype(int)
        inside = columns.clip(0, width - 1)
        is_known = ndimage.minimum_filter1d((columns == inside) & self.valid[rows, inside], 7)
        return ndimage.median_filter(self.beds[rows, inside], (7, 1)), is_known

    def _crossed(self, line: Line, shift: float) -> list[Contact]:
        """The changes of colour down a profile."""
        colours, is_known = self.profile(line, shift)
        slopes = ndimage.gaussian_filter1d(colours, 1.3, axis=0, order=1)
        steps = np.linalg.norm(slopes, axis=1)
        peaks, _ = signal.find_peaks(steps, height=SETTINGS.min_contrast / 4, distance=4)
        peaks = peaks[is_known[peaks]]
        around = colours[(peaks[:, None] + [-5, -4, -3, 3, 4, 5]).clip(0, len(colours) - 1)]
        above = np.median(around[:, :3], axis=1)
        below = np.median(around[:, 3:], axis=1)
        found = [Contact(float(row), 0, above[at], below[at]) for at, row in enumerate(peaks)]
        return [contact for contact in found if contact.contrast >= SETTINGS.min_contrast]
