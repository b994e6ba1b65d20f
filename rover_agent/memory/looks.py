"""Examining remembered photos again where a question points, and keeping what is found."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from PIL import Image

from rover_agent.evidence import Evidence
from rover_agent.geometry import Mask
from rover_agent.language.structure import Description
from rover_agent.media.access import Access
from rover_agent.memory.pictures import Gallery
from rover_agent.perception.tiling import to_fractions, whole_window
from rover_agent.search.finder import Finder
from rover_agent.search.queries import Query
from rover_agent.store.records import Filters

# A quick look uses the memory's own two models. A close one adds the segmenter.
Look: TypeAlias = Literal["quick", "close"]


@dataclass(frozen=True)
class Looks:
    finder: Finder
    access: Access
    namespace: str

    def take(
        self, look: Look, description: Description, filters: Filters, like: Query | None = None
    ) -> None:
        """Examine the most promising photos."""

    def outline(self, hit: Evidence) -> Mask:
        gallery = Gallery(self.finder, self.access)
        image, size = gallery.best(gallery.held(hit))
        box = to_fractions(np.array([hit.box], np.float32), whole_window(size))
        (logits,) = self.finder.backend.perceiver.segmenter.encode(image).in_boxes(box).logits
        return np.asarray(Image.fromarray(logits).resize(size, Image.Resampling.BILINEAR)) > 0
