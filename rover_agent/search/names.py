"""The names that a user gave: which of them some words mean, and how sure their views are."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from rover_agent.geometry import Floats, inside
from rover_agent.language.inflection import singular
from rover_agent.language.names import ANIMALS, PEOPLE
from rover_agent.language.words import LEXICON
from rover_agent.media.filenames import composed
from rover_agent.perception.vocabulary import everyday_names
from rover_agent.search.matches import Match
from rover_agent.search.merging import MERGING
from rover_agent.search.queries import NamedQuery
from rover_agent.store.records import StoredObject
from rover_agent.store.tracks import Tracks

_WORD = re.compile(r"(\w[\w-]*)('s\b|(?<=s)'(?!\w))?", re.IGNORECASE)
_ARTICLES = frozenset({"a", "an", "the", "my", "any"})
# In "the mug by the door", what follows one of these is not the thing itself.
_PREPOSITIONS = frozenset(
    {"of", "for", "from", "to", "at", "in", "on", "by", "with", "near", "under", "behind", "beside"}
)
# No view that a NamedQuery scores has less.
_LEAST_NAMED_SCORE = 0.9


@dataclass(frozen=True)
class SureLink:
    """Tuned with benchmarks/instances.py."""

    # The score from which an automatic link is sure.
    score: float = 0.9


SURE_LINK = SureLink()


def is_weak(link_score: float | None) -> bool:
    """Whether a track is only thought to belong to its entity."""
    return link_score is not None and link_score < SURE_LINK.score


class EntityQuery(NamedQuery):
    """For an entity's views. Those that a weak link gave it come last, and are unsure."""

    def __init__(self, width: int, tracks: Tracks) -> None:
        super().__init__(width)
        self._tracks = tracks

    def scores(self, objects: Sequence[StoredObject]) -> Floats:
        spans = self._tracks.spans({found.track for found in objects if found.track is not None})
        weak = {span.id: span.link_score for span in spans if is_weak(span.link_score)}
        links = np.array([weak.get(found.track or 0, np.nan) for found in objects], np.float64)
        firm = np.maximum(super().scores(objects).astype(np.float64), _LEAST_NAMED_SCORE)
        return np.asarray(np.where(np.isnan(links), firm, _LEAST_NAMED_SCORE * links))

    def sure_from(self, searched: int) -> float:
        return _LEAST_NAMED_SCORE


class _Word(NamedTuple):
    # In lower case and in the singular, without "'s".
    stem: str
    is_possessive: bool
    is_capitalised: bool
    follows_article: bool

    @property
    def is_proper(self) -> bool:
        """Whether it is someone's or something's own name, as "Anna" is and "Red" is not."""
        # "anna's cup" is Anna's, but "the pump's valve" is nobody's.
        is_owner = self.is_possessive and not self.follows_article
        return (is_owner or self.is_capitalised) and self.stem not in _common_words()


@cache
def _common_words() -> frozenset[str]:
    words = (word for name in everyday_names() for word in name.split())
    return frozenset(map(singular, [*words, *LEXICON, *PEOPLE, *ANIMALS]))


@lru_cache(4096)
def _words(text: str) -> tuple[_Word, ...]:
    words = []
    follows_article = False
    for word, ending in _WORD.findall(composed(text).replace("\u2019", "'")):
        is_article = word.casefold() in _ARTICLES
        if not is_article:
            stem = singular(word.casefold())
            words.append(_Word(stem, bool(ending), word[0].isupper(), follows_article))
        follows_article = is_article
    return tuple(words)


def _kind_words(name: str) -> list[_Word]:
    """The words that say what the named thing is: "bag" in "Anna's bag of apples"."""
    words = _words(name)
    phrase = [*words[:1], *takewhile(lambda word: word.stem not in _PREPOSITIONS, words[1:])]
    ending = " ".join(word.stem for word in phrase[-2:])
    # A hot dog is no dog.
    is_one_name = bool(phrase) and phrase[-1].stem in ANIMALS and ending in everyday_names()
    return phrase[-2:] if is_one_name else phrase[-1:]


def _shared_words(text: str, name: str) -> list[tuple[_Word, _Word]]:
    """Each word of `text` with its twin in `name`. Empty unless all are there, in that order."""
    remaining = iter(_words(name))
    pairs = []
    for word in _words(text):
        own = next((own for own in remaining if own.stem == word.stem), None)
        if own is None:
            return []
        pairs.append((word, own))
    return pairs


def singled_out(text: str, names: Mapping[int, str]) -> list[int]:
    """The entities that part of a name can only mean, as "Anna" does "Anna's red backpack"."""
    # A bare "Anna's" is the start of a phrase, and must not stand in for "Anna's blue backpack".
    if any(word.is_possessive for word in _words(text)[-1:]):
        return []
    return [
        entity
        for entity, name in names.items()
        if any(_singles_out(word, own) for word, own in _shared_words(text, name))
    ]


def _singles_out(word: _Word, own: _Word) -> bool:
    """In "the chef's long knife", "chef's" singles it out, but "chef" means any chef."""
    if own.is_possessive:
        return own.is_proper or word.is_possessive
    return own.is_proper and word.is_capitalised


def among_others(text: str, names: Mapping[int, str]) -> list[int]:
    """The entities that part of a name means along with other things, as "backpack" does."""
    return [entity for entity, name in names.items() if _fits_among_others(text, name)]


def _fits_among_others(text: str, name: str) -> bool:
    shared = [own for _, own in _shared_words(text, name)]
    if not shared:
        return False
    return any(own.is_proper for own in shared) or set(_kind_words(name)) <= set(shared)


def with_named(matches: Sequence[Match], named: Sequence[Match]) -> list[Match]:
    """`matches`, and those of `named` that they do not show already."""
    added = [one for one in named if not any(_shows(match.found, one.found) for match in matches)]
    return [*matches, *added]


def _shows(hit: StoredObject, view: StoredObject) -> bool:
    if hit.source == view.source and hit.entity == view.entity:
        return True
    if hit.frame_id != view.frame_id:
        return False
    boxes = np.array([hit.percept.box, view.percept.box], np.float32)
    shares = inside(boxes, boxes)
    return bool(max(shares[0, 1], shares[1, 0]) > MERGING.nested_share)
