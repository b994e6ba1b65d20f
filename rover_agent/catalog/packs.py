"""Comparing the words on a pack in a photo with those on a product's own photos."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from rover_agent.catalog.candidates import Candidates
from rover_agent.evidence import Box
from rover_agent.language.spelling import key_of, words_of
from rover_agent.memory import Collection
from rover_agent.perception.lines import Line
from rover_agent.perception.protocols import Reader


@dataclass(frozen=True)
class PackWordSettings:
    """Tuned with benchmarks/catalog.py."""

    # A product's words are read from this many of its photos.
    photos: int = 3
    # The confidence that a line needs there, and in the photo that is matched.
    catalog_confidence: float = 0.6
    photo_confidence: float = 0.7
    # A word is absent if only the first share of its letters is found, and there from the second.
    absent_share: float = 0.5
    present_share: float = 0.85
    # A word with this many letters counts in full, and a shorter one for less.
    full_length: int = 8
    # A word's prominence falls with its squared distance from the pack's middle, on these scales.
    reach_across: float = 0.15
    reach_down: float = 0.4
    # The summed prominence from which a pack is legible, so that a missing word counts in full.
    legible: float = 0.2


PACK_WORDS = PackWordSettings()
_SHORTEST_WORD = 3
# Misreadings are short more often than not.
_SHORTEST_FOREIGN_WORD = 4


class Disagreement(NamedTuple):
    """Each from 0 to 1."""

    # The share of the product's words that the photo lacks.
    missing: float = 0.0
    # The share of the prominent words in the photo that the product lacks.
    foreign: float = 0.0


class PackWords:
    """A catalog's photos are read when they are first needed, and kept until it changes."""

    def __init__(self, catalog: Collection, candidates: Candidates, reader: Reader) -> None:
        self.reader = reader
        self._catalog = catalog
        self._candidates = candidates
        self._by_photo: dict[int, set[str]] = catalog.derived(dict, __name__, reader.name)

    def _of_product(self, row: int) -> list[str]:
        photos = self._candidates.photos[self._candidates.photo_span(row)][: PACK_WORDS.photos]
        for photo in photos:
            if photo.id not in self._by_photo:
                lines = self.reader.read(self._catalog.picture(photo))
                clear = (line for line in lines if line.confidence >= PACK_WORDS.catalog_confidence)
                self._by_photo[photo.id] = {word for line in clear for word in _words(line.text)}
        return sorted({word for photo in photos for word in self._by_photo[photo.id]})

    def disagreement(
        self, row: int, lines: Sequence[Line], box: Box, size: tuple[int, int]
    ) -> Disagreement:
        """Compare a product with the pack in `box`, in a photo of this size with these lines."""
        prominent = _prominent_words(lines, box, size)
        total = sum(prominence for _, prominence in prominent)
        own = self._of_product(row) if total else []
        if not own:
            return Disagreement()
        keys = [key_of(line.text) for line in lines]
        weights = [min(len(word) / PACK_WORDS.full_length, 1) for word in own]
        lacked = sum(w * (1 - _presence(word, keys)) for word, w in zip(own, weights, strict=True))
        known = [*own, "".join(own), *_words(self._candidates.products[row].name)]
        foreign = sum(prominence * (1 - _presence(word, known)) for word, prominence in prominent)
        # The added terms keep one faint word from deciding.
        return Disagreement(
            missing=lacked / (sum(weights) + 0.5) * min(total / PACK_WORDS.legible, 1),
            foreign=foreign / (total + PACK_WORDS.legible / 2),
        )


def _words(text: str) -> list[str]:
    """Without numbers, which in a shop are mostly prices and dates."""
    words = (word for word in words_of(text) if word.isalpha() and len(word) >= _SHORTEST_WORD)
    return [key_of(word) for word in words]


def _prominent_words(
    lines: Sequence[Line], box: Box, size: tuple[int, int]
) -> list[tuple[str, float]]:
    """Each word, with how large, central and clear it is on the pack."""
    settings = PACK_WORDS
    # The box may be that of a part of the pack.
    width = max(box.x1 - box.x0, size[0] / 2)
    height = max(box.y1 - box.y0, size[1] / 2)
    prominent = []
    for text, (x0, y0, x1, y1), confidence, _ in lines:
        if confidence < settings.photo_confidence:
            continue
        across = (x0 + x1 - box.x0 - box.x1) / 2 / width
        down = (y0 + y1 - box.y0 - box.y1) / 2 / height
        centrality = math.exp(-(across**2) / settings.reach_across - down**2 / settings.reach_down)
        area_of_a_letter = (x1 - x0) * (y1 - y0) / (width * height) / max(len(key_of(text)), 1)
        prominent += [
            (word, math.sqrt(area_of_a_letter * len(word)) * centrality * confidence**4)
            for word in _words(text)
            if len(word) >= _SHORTEST_FOREIGN_WORD
        ]
    return prominent


def _presence(word: str, keys: Sequence[str]) -> float:
    """From 0 to 1. Curved and shiny packs are misread too often for an exact comparison."""
    found = 0
    for key in keys:
        runs = SequenceMatcher(None, word, key).get_matching_blocks()
        found = max(found, sum(run.size for run in runs if run.size > 1))
    span = PACK_WORDS.present_share - PACK_WORDS.absent_share
    return min(max((found / len(word) - PACK_WORDS.absent_share) / span, 0), 1)
