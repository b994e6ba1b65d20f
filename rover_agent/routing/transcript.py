"""What a model reads and writes, before it becomes embeddings."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from rover_agent.evidence import Box


@dataclass(frozen=True, eq=False)
class ImageTokens:
    """An image after its one pass through the vision encoder."""

    features: Tensor  # (rows * columns, width)
    grid: tuple[int, int]  # rows, columns
    size: tuple[int, int]  # the width and height that boxes refer to

    def overlapping(self, box: Box) -> NDArray[np.bool_]:
        """Return which tokens the box touches, as (rows * columns,). It touches at least one."""
        rows, columns = self.grid
        width, height = self.size
        down = _cells(box.y0, box.y1, rows, height)
        across = _cells(box.x0, box.x1, columns, width)
        inside = np.zeros(self.grid, bool)
        inside[down, across] = True
        return inside.ravel()


def _cells(low: float, high: float, count: int, length: int) -> slice:
    """Of `count` cells along `length` pixels, those that the pixels `low` to `high` touch."""
    first = min(math.floor(low * count / length), count - 1)
    end = max(first + 1, math.ceil(high * count / length))
    return slice(first, end)


@dataclass(frozen=True, eq=False)
class Event:
    """A routing event: the plug-in's tokens for this box go here."""

    image: ImageTokens
    box: Box
    phrase: str = ""


@dataclass(frozen=True, eq=False)
class Recalled:
    """A routing event for a remembered object, whose image is not in the prompt."""

    sift: Tensor  # (width,)
    phrase: str = ""


class Supplied(int):
    """A text token that the memory puts into a reply. The model neither writes nor learns it."""


# An int is a text token.
Item: TypeAlias = int | ImageTokens | Event | Recalled


@dataclass(frozen=True)
class Transcript:
    """One turn of a conversation. The reply is empty until it is generated or given."""

    prompt: list[Item]
    reply: list[Item]
    # Sift vectors that start the working space. Weave reads them, and they cost no tokens.
    preloaded: tuple[Recalled, ...] = ()

    @property
    def images(self) -> list[ImageTokens]:
        """The prompt's images, in order."""
        return [item for item in self.prompt if isinstance(item, ImageTokens)]

    @property
    def sizes(self) -> list[tuple[int, int]]:
        """The width and height of each image, in the pixels that boxes refer to."""
        return [image.size for image in self.images]

    @property
    def events(self) -> list[Event | Recalled]:
        """The routing events of the prompt and the reply, in order."""
        return [item for item in self.prompt + self.reply if isinstance(item, Event | Recalled)]

    @property
    def entries(self) -> list[Event | Recalled]:
        """What the working space holds: the preloaded objects, and then the events."""
        return [*self.preloaded, *self.events]

    @property
    def reply_ids(self) -> list[int]:
        """The tokens of the reply that the model writes."""
        return [item for item in self.reply if type(item) is int]
