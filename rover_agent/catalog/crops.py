"""Choosing parts of a photo, and putting them through the encoder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from rover_agent.catalog.feedback import Feedback
from rover_agent.catalog.findings import Finding
from rover_agent.evidence import Box
from rover_agent.geometry import Floats, box_area
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.protocols import Proposals
from rover_agent.perception.regions import Regions
from rover_agent.perception.tiling import Window, tiles, whole_window


@dataclass(frozen=True)
class CloseUpSettings:
    """How a product is cropped from its photo. Tuned with benchmarks/catalog.py."""

    # A product that covers this share of a photo fills it, and needs no close-up.
    fills_photo: float = 0.55
    # The room on each side of a product, as a share of its size.
    padding: float = 0.08
    # No side of a close-up is shorter than this share of the photo's shorter side...
    min_side: float = 0.2
    # ...and none is more than this many times as long as the other.
    max_aspect: float = 2.0


CLOSE_UP = CloseUpSettings()


def close_up(box: Box, size: tuple[int, int], padding: float) -> Window:
    """Return the window from which the thing in `box` is read, in a photo of this `size`."""
    padded = np.array([box.x1 - box.x0, box.y1 - box.y0]) * (1 + 2 * padding)
    min_side = max(padded.max() / CLOSE_UP.max_aspect, CLOSE_UP.min_side * min(size), 1)
    extent = np.maximum(padded, min_side)
    centre = np.array([box.x0 + box.x1, box.y0 + box.y1]) / 2
    left, top = np.floor((centre - extent / 2).clip(0))
    right, bottom = np.ceil(np.minimum(centre + extent / 2, size))
    return int(left), int(top), int(right), int(bottom)


def feedback_window(box: Box, size: tuple[int, int]) -> Window | None:
    """Return the window that a match of the product in `box` reads, or None for the whole photo."""
    width, height = size
    if box_area(box) >= CLOSE_UP.fills_photo * width * height:
        return None
    return close_up(box, size, CLOSE_UP.padding)


@dataclass(frozen=True, eq=False)
class EncodedCrop:
    """A part of a photo, or all of it, after one pass of the encoder."""

    picture: Image.Image
    window: Window
    regions: Regions
    # What the detector found in it, if that was asked as part of a batch.
    proposals: Proposals | None = None

    def in_photo(self, corners: Sequence[float] | Floats) -> Box:
        """Return the box, in pixels of the photo, whose `corners` are fractions of this crop."""
        left, top, right, bottom = self.window
        origin = np.array([left, top, left, top])
        extent = np.array([right - left, bottom - top, right - left, bottom - top])
        return Box(*np.round(origin + extent * corners, 1).tolist())


def batch_size(perceiver: Perceiver, feedback: Feedback) -> int:
    """Return how many pictures to gather for the models. Logos need no detector."""
    has_products = not feedback.candidates.is_logo.all()
    return perceiver.batch_size if has_products else perceiver.encoder.batch_size


def encode_together(
    perceiver: Perceiver, parts: Sequence[tuple[Image.Image, Window]], *, detect: bool
) -> list[EncodedCrop]:
    """Return the crop for each picture and the window that it was cut from, as one batch."""
    pictures = [picture for picture, _ in parts]
    encoded = zip(parts, perceiver.regions_many(pictures), strict=True)
    crops = [EncodedCrop(picture, window, regions) for (picture, window), regions in encoded]
    if not detect or not crops:
        return crops
    detected = zip(crops, perceiver.propose_many(pictures), strict=True)
    return [replace(crop, proposals=proposals) for crop, proposals in detected]


@dataclass(frozen=True)
class CropReader:
    """Reads parts of one photo, and compares them with one catalog."""

    perceiver: Perceiver
    feedback: Feedback
    photo: Image.Image
    # The whole photo, if it was encoded as part of a batch.
    whole: EncodedCrop | None = None

    def encode_whole(self) -> EncodedCrop:
        """Return all of the photo."""
        return self.whole or self.encode(whole_window(self.photo.size))

    def encode(self, window: Window) -> EncodedCrop:
        """Return the part of the photo in `window`, at the cost of one encoder pass."""
        picture = self.photo.crop(window)
        return EncodedCrop(picture, window, self.perceiver.regions(picture))

    def encode_close_up(self, box: Box, padding: float) -> EncodedCrop:
        """Return the close-up of `box`, with `padding` times its size on each side."""
        return self.encode(close_up(box, self.photo.size, padding))

    def encode_tiles(self, *, detect: bool = False) -> Iterator[EncodedCrop]:
        """Yield the tiles of a large photo or a panorama. Other photos have none.

        `detect` says that their proposals will be needed too.
        """
        windows = tiles(*self.photo.size)
        if batch_size(self.perceiver, self.feedback) == 1:
            yield from map(self.encode, windows)
        else:
            parts = [(self.photo.crop(window), window) for window in windows]
            yield from encode_together(self.perceiver, parts, detect=detect)

    def classify(self, crop: EncodedCrop, box: Box) -> Finding:
        """Return what `crop` shows as a whole, as a finding at `box`."""
        vector = crop.regions.read_scene()[0]
        ranking, presence = self.feedback.ranking_and_presence(vector)
        return Finding(box, ranking, presence, vector=vector, window=Box(*crop.window))
